"""The filter behind `log_density`: past posteriors mixed at a fixed cost.

Bank 0 holds the candidates (see `beam`). The other banks hold the prior and then the stored posteriors.
Between rows, every hypothesis gives up the switch rate's share of its weight, and the prior and the stored
ones receive it in proportion to how often each was entered. A row may also be an outlier, drawn from the
prior, which moves no weight and teaches nothing.
"""

import math

import numpy as np

from seenbefore._utils.compiler import inlined, outlined
from seenbefore.kernel.channels import breadth, typical_noise
from seenbefore.kernel.density import births, gaussians
from seenbefore.kernel.density.gaussians import GAUSSIANS, PRIOR_DEGREES
from seenbefore.kernel.row import is_sampled
from seenbefore.kernel.simd import beam
from seenbefore.kernel.simd.elementary import exp
from seenbefore.kernel.simd.fields import COUNT, DEGREES, PROBABILITY, Field, flag, real, setting, whole
from seenbefore.kernel.simd.lanes import WIDTH, Mask, any_lane, at_least, lanes, largest, store, total, where
from seenbefore.kernel.simd.memory import LANES, Record, Records, array_of, record, view
from seenbefore.kernel.simd.spans import part

# Hypotheses are numbered through the banks. This one is as wide as the whole stream, and never learns.
PRIOR = WIDTH
# A candidate is born at each row that the prior explains best, and at this interval for smaller changes.
_BIRTH_INTERVAL = 16
# A newborn is either fresh, and remembers long, or a copy of the leader with the other horizon.
# The short one follows drift.
LONG_HORIZON = 3000.0
_SHORT_HORIZON = 30.0
# The candidates' joint weight at which the best is stored, and the use that proves it was worth it.
_PROMOTION = 0.8
_FALSE_START_ROWS = 100.0
# A posterior with this many rows is mature. While mature ones lead, candidates get only the first
# rows of each round to show promise: that is, to outweigh a switch by this factor.
_MATURE = 1000.0
_ROUND, _TRIAL, _PROMISE = 128, 20, 10.0
# The rates are running means of their own posteriors, which correct an error slowly. So they span only a
# tenth of the stream, between these limits. A nudge keeps them from reaching zero.
_RATE_NUDGE = 0.01
_FIRST_RATE_ROWS = 100.0
_RATE_HORIZON = 3000.0
_ENTRY_HORIZON = 200.0
# Smaller weights are rounded to zero, and smaller shares of a row teach nothing.
_LEAST_WEIGHT = 1e-60
_LEAST_SHARE = 0.005

BANK = record(
    weight=Field(LANES, PROBABILITY, "posteriors.probability"),  # For the next row. Zero in an empty lane.
    likelihood=LANES,
    entries=Field(LANES, COUNT, "posteriors.entries"),  # How often it was switched to.
    rows=Field(LANES, COUNT, "posteriors.use"),  # A candidate's age, or the rows explained lately.
    horizon=Field(LANES, DEGREES, "posteriors.horizon", first=LONG_HORIZON),
    gaussians=GAUSSIANS,
)
DENSITY = record(
    banks=array_of("density_banks", BANK, "posteriors"),
    stored=np.int64,
    capacity=setting(np.int64),
    rows=whole(COUNT, "density.rows"),
    switch_rate=real(PROBABILITY, "density.switch_rate", first=0.01),
    switch_rate_is_fixed=setting(np.int64),
    outlier_rate=real((0, 1 - 1e-9), "density.outlier_rate", first=0.005),
    is_resting=flag(),  # There is no candidate.
    was_surprised=flag(),
    trusts_row=flag(),  # The last row was no lone surprise.
    lags_are_stale=flag(restart=1),  # They are from another recording.
)


@inlined
def banks_in_use(density: Record) -> Records:
    return part(view(density.banks), 0, 1 + beam.bank_number(PRIOR + density.stored))


@inlined
def _is_prior(bank: int) -> Mask:
    return beam.only(PRIOR - WIDTH * bank)


@outlined
def _refresh_prior(density: Record, row: Record) -> None:
    prior, channels = view(density.banks)[1].gaussians, view(row.channels)
    for index in range(len(channels)):
        channel = channels[index]
        if channel.rounding > 0:
            spread = breadth(channel)
            births.start_level(prior, PRIOR % WIDTH, index, channel.centre, spread)
            births.start_noise(prior, PRIOR % WIDTH, index, spread)


@outlined
def start_channel(density: Record, row: Record, index: int) -> None:
    """Bring in a channel that has just varied for the first time."""
    banks = view(density.banks)
    for at in range(len(banks) * WIDTH):
        births.start_channel(banks[at // WIDTH].gaussians, at % WIDTH, index, view(row.channels)[index])
    _refresh_prior(density, row)


@inlined
def _leader(density: Record) -> int:
    banks, leader, most = banks_in_use(density), 0, 0.0
    for index in range(len(banks)):
        weight = lanes(banks[index].weight)
        if largest(weight) > most:
            leader, most = index * WIDTH + beam.leading(weight), largest(weight)
    return leader


@outlined
def _give_birth(density: Record, row: Record, weight: float, fresh: bool) -> None:
    banks = view(density.banks)
    candidates = banks[0]
    lane = beam.weakest(candidates.weight, candidates.rows)
    horizon = LONG_HORIZON
    if fresh:
        births.start_lane(candidates.gaussians, lane, row, PRIOR_DEGREES)
        _refresh_prior(density, row)
    else:
        leader = _leader(density)
        bank, source = banks[leader // WIDTH], leader % WIDTH
        births.copy_lane(bank.gaussians, source, candidates.gaussians, lane)
        horizon = _SHORT_HORIZON if bank.horizon[source] == LONG_HORIZON else LONG_HORIZON
    # The floor lets even a switch rate of zero yield to overwhelming evidence.
    candidates.weight[lane] = max(weight, 2 * _LEAST_WEIGHT)
    candidates.rows[lane], candidates.horizon[lane] = 1.0, horizon
    density.is_resting = False


@outlined
def _promote(density: Record) -> None:
    """Store the best candidate. When memory is full, the least used posterior goes."""
    banks, unused = view(density.banks), PRIOR + 1 + density.stored
    candidates = banks[0]
    best = beam.leading(lanes(candidates.weight))
    place, fewest = unused, np.inf
    for at in range(PRIOR + 1, unused):
        rows = banks[at // WIDTH].rows
        if rows[at % WIDTH] < fewest:
            place, fewest = at, rows[at % WIDTH]
        # Use fades with each rival, not with time, so a quiet period erases nothing.
        rows[at % WIDTH] *= 1 - 1 / density.capacity
    # Each bank costs time, so another is opened only when those in use hold no false start.
    if density.stored < density.capacity and (unused % WIDTH or fewest > _FALSE_START_ROWS):
        place = unused
        density.stored += 1
    bank, lane = banks[place // WIDTH], place % WIDTH
    births.copy_lane(candidates.gaussians, best, bank.gaussians, lane)
    bank.horizon[lane], bank.rows[lane] = candidates.horizon[best], candidates.rows[best]
    bank.weight[lane], bank.entries[lane] = total(lanes(candidates.weight)), 1.0
    store(candidates.weight, 0.0)


@inlined
def _predict(density: Record, row: Record) -> tuple[float, float]:
    """The row's density as a logarithm and a factor. Leaves the likelihoods, in the factor's scale."""
    banks, tops, weighted = banks_in_use(density), lanes(-np.inf), lanes(0.0)
    for index in range(density.is_resting, len(banks)):
        bank = banks[index]
        score = gaussians.score(bank.gaussians, row)
        # One with no weight must not set the scale, or all that count could round to nothing.
        score = where(_is_prior(index), score, where(lanes(bank.weight) > 0.0, score, -np.inf))
        store(bank.likelihood, score)
        tops = at_least(score, tops)
    top = largest(tops)
    for index in range(density.is_resting, len(banks)):
        likelihood = exp(lanes(banks[index].likelihood) - top)
        store(banks[index].likelihood, likelihood)
        weighted += lanes(banks[index].weight) * likelihood
    wide = banks[1].likelihood[PRIOR % WIDTH]
    return top, (1 - density.outlier_rate) * total(weighted) + density.outlier_rate * wide


@inlined
def _entries(banks: Records) -> float:
    entries = lanes(0.0)
    for index in range(1, len(banks)):
        entries += lanes(banks[index].entries)
    return float(total(entries))


@inlined
def _learn(density: Record, row: Record, scale: float, outlier: float) -> None:
    """Update the posteriors and rates. `scale` makes a likelihood relative to the row's density."""
    banks, entered = banks_in_use(density), lanes(0.0)
    inflow, fade = density.switch_rate / _entries(banks), density.switch_rate * (1 / _ENTRY_HORIZON)
    for index in range(density.is_resting, len(banks)):
        bank = banks[index]
        likelihood = scale * lanes(bank.likelihood)
        if index == 0:  # A candidate learns as if it were right, unless it takes the row for an outlier.
            share = likelihood / at_least(likelihood + outlier, 1e-300)
            store(bank.rows, lanes(bank.rows) + 1.0)
        else:
            arrivals = lanes(bank.entries) * inflow * (likelihood + outlier)
            entered += arrivals
            # The prior's entries never fade below one, so that a new regime stays affordable.
            store(
                bank.entries, (1 - fade) * lanes(bank.entries) + arrivals + where(_is_prior(index), fade, 0.0)
            )
            share = where(_is_prior(index), 0.0, lanes(bank.weight) * likelihood)
            store(bank.rows, lanes(bank.rows) + share * share)
            if not is_sampled(row.index):
                share = where(lanes(bank.gaussians.count) > _MATURE, 0.0, share)
        if any_lane(share > _LEAST_SHARE):
            # A lane that learns nothing must not fade either, whatever its neighbours do.
            learns = share > _LEAST_SHARE
            horizon = where(learns, lanes(bank.horizon), np.inf)
            gaussians.learn(bank.gaussians, row, where(learns, share, 0.0), horizon)
    density.rows += 1
    rate = 1 / min(_FIRST_RATE_ROWS + 0.1 * density.rows, _RATE_HORIZON)
    density.outlier_rate += rate * (outlier + _RATE_NUDGE * rate - density.outlier_rate)
    if not density.switch_rate_is_fixed:
        density.switch_rate += rate * (total(entered) + _RATE_NUDGE * rate - density.switch_rate)


@inlined
def _is_calm(density: Record) -> bool:
    banks, mature = banks_in_use(density), lanes(0.0)
    for index in range(1, len(banks)):
        mature += where(lanes(banks[index].gaussians.count) > _MATURE, lanes(banks[index].weight), 0.0)
    promise = total(lanes(banks[0].weight))
    return bool(
        density.rows % _ROUND >= _TRIAL and total(mature) > 0.5 and promise < _PROMISE * density.switch_rate
    )


@inlined
def _renew(density: Record, row: Record, newborn: float, surprised: bool) -> None:
    """`surprised` says that the row more likely came from the prior than from any posterior."""
    candidates, phase = view(density.banks)[0], density.rows % _BIRTH_INTERVAL
    if not density.is_resting and density.capacity > 0 and total(lanes(candidates.weight)) > _PROMOTION:
        _promote(density)
    fresh = surprised or phase == 0
    if surprised or phase % (_BIRTH_INTERVAL // 4) == 0:
        if not surprised and _is_calm(density):
            store(candidates.weight, 0.0)
            density.is_resting = True
        elif fresh or phase == _BIRTH_INTERVAL // 2:
            # A newborn stands for all the rows at which none was born.
            weight = newborn * (1 if surprised else _BIRTH_INTERVAL) if fresh else density.switch_rate
            _give_birth(density, row, weight, fresh)


@inlined
def _mix(density: Record, rate: float) -> None:
    """Turn posterior weights, in any scale, into weights for the next row."""
    banks, weights = banks_in_use(density), lanes(0.0)
    for index in range(density.is_resting, len(banks)):
        weights += lanes(banks[index].weight)
    # When the prior alone had weight and left no newborn, a switch is certain.
    held = total(weights)
    stay = (1 - rate) / held if held > 0 else 0.0
    inflow = (rate if held > 0 else 1.0) / _entries(banks)
    for index in range(density.is_resting, len(banks)):
        weight = stay * lanes(banks[index].weight) + inflow * lanes(banks[index].entries)
        store(banks[index].weight, where(weight > _LEAST_WEIGHT, weight, 0.0))


@outlined
def _shift_lags(density: Record, row: Record, trusted: bool) -> None:
    banks = banks_in_use(density)
    for index in range(density.is_resting, len(banks)):
        posteriors = banks[index].gaussians
        for _ in range(posteriors.order if density.lags_are_stale else 1):
            gaussians.shift_lags(posteriors, row, trusted or density.lags_are_stale != 0)
    density.lags_are_stale &= row.width == 0


@outlined
def exchange_regressor(density: Record, row: Record, index: int) -> None:
    """A channel's seasonal regressor is taking the place of its oldest lag, or giving it back."""
    banks = view(density.banks)
    for at in range(len(banks)):
        births.restart_oldest_lag(banks[at].gaussians, index, typical_noise(view(row.channels)[index]))


@inlined
def take_seasonal_regressors(density: Record, row: Record) -> None:
    banks = banks_in_use(density)
    if banks[0].gaussians.order:
        for index in range(density.is_resting, len(banks)):
            gaussians.take_seasonal_regressors(banks[index].gaussians, view(row.channels))


@outlined
def step(density: Record, row: Record) -> float:
    """Score a row, learn from it, and return its log density."""
    banks = banks_in_use(density)
    top, evidence = _predict(density, row)
    scale = (1 - density.outlier_rate) * (1 / evidence)
    wide = banks[1].likelihood[PRIOR % WIDTH] * (1 / evidence)
    newborn, outlier = banks[1].weight[PRIOR % WIDTH] * wide, density.outlier_rate * wide
    is_strange = wide > max(1 - (1 - density.outlier_rate) * newborn - outlier, 1e-12)
    if row.learning:
        _learn(density, row, scale, outlier)
    for index in range(density.is_resting, len(banks)):
        weight = lanes(banks[index].weight) * (scale * lanes(banks[index].likelihood) + outlier)
        store(banks[index].weight, where(_is_prior(index), 0.0, weight))
    # A lone surprise is kept out of the lags. A second in a row is how the stream now is.
    surprised = newborn + outlier > 0.5
    density.trusts_row, density.was_surprised = density.was_surprised != 0 or not surprised, surprised
    if banks[0].gaussians.order:
        _shift_lags(density, row, density.trusts_row != 0)
    if row.learning:
        _renew(density, row, newborn, is_strange)
    _mix(density, density.switch_rate)
    return top + math.log(evidence)


@outlined
def skip(density: Record, row: Record) -> None:
    """Let a row pass with nothing to score."""
    banks = banks_in_use(density)
    for index in range(len(banks)):
        gaussians.predict(banks[index].gaussians)
    _shift_lags(density, row, row.width > 0)
    _mix(density, density.switch_rate)


@outlined
def resume(density: Record, missed: float) -> None:
    """An outage has ended, in which the stream could have switched at any of `missed` rows."""
    _mix(density, 1 - (1 - min(density.switch_rate, 1.0)) ** missed)
    density.lags_are_stale = True
