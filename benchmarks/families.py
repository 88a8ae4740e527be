"""Simulated streams for fitting and checking the choice of scale. Each seed draws other parameters.

A family gives values, with a column for each channel, and each row's true regime.
"""

import numpy as np
from scipy.signal import lfilter


def between(rng, low, high):
    """Evenly on a logarithmic scale."""
    return np.exp(rng.uniform(np.log(low), np.log(high)))


def smooth_noise(rng, rows, memory):
    keep = np.exp(-1 / memory)
    return lfilter([np.sqrt(1 - keep**2)], [1, -keep], rng.normal(size=rows))


def periodic(rng, turns):
    """A random waveform, after these numbers of turns."""
    harmonics = np.arange(1, rng.integers(2, 5))
    heights, phases = rng.uniform(0.3, 1, len(harmonics)) / harmonics, rng.random(len(harmonics))
    return np.sin(2 * np.pi * (turns[:, None] * harmonics + phases)) @ heights


def _bursts(rng, rows):
    return (rng.random(rows) < between(rng, 0.02, 0.6)) * rng.gamma(between(rng, 0.5, 3), size=rows)


def _sampled_slowly(rng, rows):
    return rng.normal(size=rows)[np.arange(rows) // rng.integers(2, 10)]


def _cycle(rng, rows):
    turns = np.arange(rows) / between(rng, 12, 400)
    return periodic(rng, turns) + between(rng, 0.02, 0.3) * rng.normal(size=rows)


def bumps(rng, count):
    """The places, widths and heights of a beat's bumps."""
    return np.array([rng.random(count), np.exp(rng.uniform(-4.2, -1.6, count)), rng.normal(size=count)])


def beats(rng, shapes, period):
    """Rows that go through each shape of bumps in turn. No two beats are quite alike."""
    lengths = np.ceil(period * np.exp(between(rng, 0.005, 0.1) * rng.normal(size=len(shapes)))).astype(int)
    swell = np.exp(between(rng, 0.01, 0.2) * smooth_noise(rng, len(shapes), between(rng, 2, 30)))
    shapes = shapes * np.exp(between(rng, 0.02, 0.3) * rng.normal(size=shapes.shape) * [[0.2], [1], [1]])
    beat = np.arange(len(shapes)).repeat(lengths)
    phase = (np.arange(len(beat)) - (lengths.cumsum() - lengths)[beat]) / lengths[beat]
    places, widths, heights = shapes[beat].transpose(1, 0, 2)
    distances = np.abs((phase[:, None] - places + 0.5) % 1 - 0.5) / widths
    values = swell[beat] * (heights * np.exp(-(distances ** rng.uniform(1, 2.5)))).sum(axis=1)
    return values + between(rng, 0.003, 0.1) * rng.normal(size=len(beat)), beat


def _pulse(rng, rows):
    period = between(rng, 25, 300)
    return beats(rng, np.tile(bumps(rng, rng.integers(2, 7)), (int(2 * rows / period), 1, 1)), period)[0][
        :rows
    ]


def _drift_in_noise(rng, rows):
    return smooth_noise(rng, rows, between(rng, 20, 400)) + between(rng, 0.2, 1.2) * rng.normal(size=rows)


# One channel in which nothing ever changes.
STEADY = {
    "normal": lambda rng, rows: rng.normal(size=rows),
    "heavy": lambda rng, rows: rng.standard_t(rng.uniform(1.5, 5), rows),
    "skewed": lambda rng, rows: np.exp(rng.uniform(0.5, 2.2) * rng.normal(size=rows)),
    "bursts": _bursts,
    "counts": lambda rng, rows: rng.poisson(between(rng, 0.03, 20), rows),
    "coin": lambda rng, rows: rng.random(rows) < rng.uniform(0.05, 0.5),
    "rounded": lambda rng, rows: np.round(between(rng, 0.25, 2) * rng.normal(size=rows) + rng.random()),
    "sampled slowly": _sampled_slowly,
    "smooth": lambda rng, rows: smooth_noise(rng, rows, between(rng, 2, 300)),
    "drift in noise": _drift_in_noise,
    "walk": lambda rng, rows: rng.normal(size=rows).cumsum(),
    "cycle": _cycle,
    "pulse": _pulse,
    "ramp": lambda rng, rows: between(rng, 0.003, 3) * np.arange(rows) + rng.normal(size=rows),
}


def steady(rng, kind, rows):
    channels = rng.choice([1, 1, 1, 2, 5])
    return np.column_stack([STEADY[kind](rng, rows) for _ in range(channels)]).astype(float), np.zeros(
        rows, int
    )


def path(rng, shortest, longest, regimes):
    """Visits of about one usual length, each to another regime than the last."""
    usual = between(rng, shortest, longest)
    visits = int(np.clip(between(rng, 2000, 20_000) / usual, 4, 400))
    lengths = np.ceil(usual * rng.uniform(0.6, 1.5, visits)).astype(int)
    return np.repeat(np.r_[0, rng.integers(1, regimes, visits - 1)].cumsum() % regimes, lengths)


def _levels(rng):
    labels, channels = path(rng, 15, 1500, rng.integers(2, 7)), rng.choice([1, 1, 1, 2, 4, 8, 40])
    regimes = labels.max() + 1
    means = np.column_stack([rng.permutation(regimes) for _ in range(channels)])
    spreads = rng.uniform(0.7, 1.4, means.shape)
    noise = spreads[labels] * rng.normal(size=(len(labels), channels))
    return between(rng, 2.5, 30) / np.sqrt(channels) * means[labels] + noise, labels


def _markov(rng, widths=(1, 2, 3, 6, 10), longest=400):
    """Visits that end at random, to levels that may overlap."""
    rows, regimes, channels = (
        int(between(rng, 3000, 30_000)),
        rng.integers(3, 9),
        rng.choice(widths),
    )
    labels = (
        np.cumsum((rng.random(rows) < 1 / between(rng, 12, longest)) * rng.integers(1, regimes, rows))
        % regimes
    )
    means = rng.uniform(3, 5) / np.sqrt(channels) * rng.normal(size=(regimes, channels))
    spreads = rng.uniform(0.6, 1.5, means.shape)
    return means[labels] + spreads[labels] * rng.normal(size=(rows, channels)), labels


def _flicker(rng):
    labels = path(rng, 5, 25, rng.integers(2, 4))
    return between(rng, 8, 200) * labels + rng.normal(size=len(labels)), labels


def _one_step(rng):
    labels = np.repeat([0, 1], [int(between(rng, 20, 20_000)), int(between(rng, 100, 2000))])
    values = rng.normal(size=(len(labels), rng.choice([1, 1, 3, 8])))
    values[:, 0] += between(rng, 1.8, 30) * labels
    return values, labels


def _after_a_calm(rng):
    """A plain step that ends the stream soon after, so that only a prompt choice finds it."""
    labels = np.repeat([0, 1], [int(between(rng, 100, 40_000)), int(between(rng, 3, 30))])
    values = rng.normal(size=(len(labels), rng.choice([1, 1, 3]))) * (rng.random() < 0.75)
    values[:, 0] += between(rng, 5, 100) * labels
    return values, labels


def _switch(rng):
    """Set points or a flag, with no noise at all."""
    labels = path(rng, 10, 5000, rng.integers(2, 5))
    return rng.permutation(10)[labels], labels


def _errors(rng):
    """A model that begins to make more mistakes."""
    labels = np.repeat([0, 1], [int(between(rng, 500, 6000)), int(between(rng, 500, 6000))])
    return rng.random(len(labels)) < rng.uniform(0.03, 0.2) + rng.uniform(0.2, 0.4) * labels, labels


def _plateaus(rng):
    """Levels that wander a little, behind a slow sensor."""
    labels = path(rng, 25, 600, rng.integers(2, 4))[: int(between(rng, 300, 10_000))]
    wander = smooth_noise(rng, len(labels), between(rng, 2, 30))
    keep = rng.uniform(0, 0.6)
    return lfilter([1 - keep], [1, -keep], between(rng, 5, 20) * labels + wander), labels


def _spread(rng):
    labels = path(rng, 200, 2000, 2)
    noise = STEADY[rng.choice(["normal", "heavy", "skewed"])](rng, len(labels))
    return between(rng, 3, 12) ** labels * noise, labels


def _rate(rng):
    labels = path(rng, 400, 3000, 2)
    if rng.random() < 0.5:
        return rng.random(len(labels)) < rng.uniform(0.05, 0.15) + rng.uniform(0.25, 0.5) * labels, labels
    return rng.poisson(between(rng, 0.15, 5) * rng.uniform(3, 7) ** labels), labels


def _rhythm(rng):
    labels = path(rng, 600, 2500, rng.integers(2, 4))
    turns = np.cumsum(rng.choice([1, rng.uniform(1.4, 2)], p=[0.3, 0.7]) ** labels / between(rng, 15, 90))
    waves = [periodic(rng, turns) + 0.4 * regime * np.sin(4 * np.pi * turns) for regime in range(3)]
    return np.choose(labels, waves) + between(rng, 0.02, 0.15) * rng.normal(size=len(labels)), labels


def _shapes(rng):
    """A few long visits, each to a beat of its own shape."""
    count, period = rng.integers(2, 7), between(rng, 25, 300)
    usual, difference = bumps(rng, count), rng.uniform(0.3, 0.8)
    kinds = np.array([usual + difference * (bumps(rng, count) - usual) for _ in range(4)])
    visits = np.r_[0, rng.integers(1, 4, rng.integers(1, 5))].cumsum() % 4
    labels = visits.repeat(np.ceil(between(rng, 10, 80) * rng.uniform(0.5, 1.5, len(visits))).astype(int))
    values, beat = beats(rng, kinds[labels], period)
    return values, labels[beat]


def _shape_feature(rng):
    labels = path(rng, 500, 2500, 2)
    memories = rng.permutation([0.1, between(rng, 3, 20)])
    return np.choose(labels, [smooth_noise(rng, len(labels), memory) for memory in memories]), labels


def _coupling(rng):
    labels = path(rng, 200, 1500, 2)
    first, second = rng.normal(size=(2, len(labels)))
    link = np.array([rng.uniform(0.8, 0.95), rng.uniform(-0.9, 0)])[labels]
    return np.c_[first, link * first + np.sqrt(1 - link**2) * second], labels


def _among_others(rng):
    labels = path(rng, 50, 800, 2)
    others = [
        STEADY[kind](rng, len(labels)) for kind in rng.choice(["walk", "ramp", "normal"], rng.integers(1, 4))
    ]
    return np.column_stack([*others, between(rng, 4, 15) * labels + rng.normal(size=len(labels))]), labels


def _room(rng):
    """A switch, and slow channels that follow it and the weather."""
    labels = path(rng, 200, 900, 2)
    rows, channels = len(labels), []
    for _ in range(rng.integers(1, 5)):
        keep = np.exp(-1 / between(rng, 50, 500))
        weather = lfilter([0.05], [1, -0.95], smooth_noise(rng, rows, between(rng, 300, 3000)))
        jitter = 0.02 * np.exp(0.7 * smooth_noise(rng, rows, 500)) * rng.normal(size=rows)
        channels.append(rng.normal() * lfilter([1 - keep], [1, -keep], labels) + weather + jitter)
    stray = np.maximum(smooth_noise(rng, rows, between(rng, 50, 500)) - 0.5, 0)
    switch = labels * (1 + 0.02 * rng.normal(size=rows)) + rng.uniform(0, 0.3) * stray
    return np.column_stack([*channels, switch]).round(2), labels


def _movements(rng):
    """Limbs that swing about a posture, at a pace that is never quite even."""
    regimes = rng.integers(3, 7)
    labels = path(rng, 700, 1500, regimes)
    pace = between(rng, 40, 200) * rng.uniform(0.5, 1.5, regimes)[labels]
    turns, channels = np.cumsum(np.exp(0.1 * smooth_noise(rng, len(labels), 200)) / pace), []
    for _ in range(rng.integers(2, 6)):
        swings = [rng.normal() + between(rng, 0.2, 2) * periodic(rng, turns) for _ in range(regimes)]
        channels.append(lfilter([0.2], [1, -0.8], np.choose(labels, swings)))
    return np.column_stack(channels) + 0.005 * rng.normal(size=(len(labels), len(channels))), labels


def _after_idling(rng):
    """A constant, or a sensor that sticks, and then levels."""
    values, labels = _levels(rng)
    before, idle = rng.choice([0, np.argmax(labels > 0)]), int(between(rng, 100, 20_000))
    stuck = np.tile(values[0] if before else values.min(axis=0) - 3, (idle, 1))
    opening = np.full(before + idle, 0 if before else labels.max() + 1)
    return np.r_[values[:before], stuck, values], np.r_[opening, labels]


def _interruptions(rng):
    """Brief visits away from a usual level."""
    usual, brief = between(rng, 150, 1500), between(rng, 15, 100)
    lengths = np.ceil(np.tile([usual, brief], 8) * rng.uniform(0.6, 1.5, 16)).astype(int)
    labels = np.repeat(np.arange(16) % 2, lengths)
    return between(rng, 3.5, 15) * labels[:, None] + rng.normal(
        size=(len(labels), rng.choice([1, 2, 4]))
    ), labels


def _appliance(rng):
    """Off, and then a programme of a heater and a motor that stops and starts."""
    labels = np.repeat(np.tile([0, 1, 2], 7), rng.integers([500, 80, 200], [3000, 250, 700], (7, 3)).ravel())
    motor = rng.gamma(8, 15, len(labels)) * (rng.random(len(labels)) < rng.uniform(0.5, 1))
    return np.round((labels > 0) * (2 + motor) + (labels == 1) * rng.uniform(800, 2500)), labels


# Regimes that anyone can see.
CHANGING = {
    "levels": _levels,
    "markov": _markov,
    "flicker": _flicker,
    "one step": _one_step,
    "after a calm": _after_a_calm,
    "switch": _switch,
    "errors": _errors,
    "plateaus": _plateaus,
    "spread": _spread,
    "rate": _rate,
    "rhythm": _rhythm,
    "shapes": _shapes,
    "shape_feature": _shape_feature,
    "coupling": _coupling,
    "among others": _among_others,
    "room": _room,
    "movements": _movements,
    "after idling": _after_idling,
    "interruptions": _interruptions,
    "appliance": _appliance,
    "crowded": lambda rng: _markov(rng, widths=(1, 1, 2), longest=80),
}


def logged_on_change(rng):
    """A compressor whose power falls through each run, written when it has moved. Also gives times."""
    lengths = np.ceil([between(rng, 100, 900), between(rng, 40, 300)] * rng.uniform(0.8, 1.2, (30, 2)))
    lengths = lengths.astype(int).ravel()
    labels, ages = (np.arange(60) % 2).repeat(lengths), np.concatenate([np.arange(one) for one in lengths])
    surge = between(rng, 10, 50) * np.exp(-ages / between(rng, 3, 40))
    watts = np.round(
        labels * (between(rng, 80, 300) + surge + rng.uniform(0.3, 1) * rng.normal(size=len(ages)))
    )
    kept = [0]
    for row in range(len(watts)):
        kept += [row] * int(abs(watts[row] - watts[kept[-1]]) >= 3)
    return watts[kept, None], labels[kept], np.array(kept, float)


def changing(rng, kind):
    values, labels = CHANGING[kind](rng)
    return values.reshape(len(labels), -1).astype(float), labels
