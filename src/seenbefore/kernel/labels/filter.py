"""The filter behind `regime` and `probability`.

Bank 0 holds candidates, of which one is born from the prior at every row. The other banks hold the
remembered regimes, in the ledger's order, as the states of a hidden Markov chain. Each hypothesis also
carries the weight of its best path and the row where that path entered it, which dates a change.
"""

import math

import numpy as np

from seenbefore.base.compiling import inlined, outlined
from seenbefore.kernel.labels import levels
from seenbefore.kernel.labels.ledger import LEDGER
from seenbefore.kernel.labels.levels import LEVELS
from seenbefore.kernel.row import is_sampled
from seenbefore.kernel.simd import beam
from seenbefore.kernel.simd.elementary import exp
from seenbefore.kernel.simd.lanes import (
    WIDTH,
    Lanes,
    at_least,
    at_most,
    lanes,
    largest,
    smallest,
    store,
    total,
    where,
)
from seenbefore.kernel.simd.memory import FLAG, LANES, Record, Records, array_of, part, record, view

# The switch rate is a running mean of confirmed changes, begun as if from this rate over this many rows.
FIRST_SWITCH_RATE = 0.003
_FIRST_RATE_ROWS = 3000.0
_RATE_HORIZON = 1e5
# New regimes are rare beside returns, and grow rarer. The opening rows say too little to found one.
_BIRTH_WEIGHT = 1e-5
_BIRTH_ROWS = 400.0
_OPENING_ROWS = 13.0
# The most nats that one row can prove: about what a switch costs, so that a spike changes nothing.
_MOST_EVIDENCE = 6.5
# A regime with this many observations learns from sampled rows only, and lets the candidates rest. They
# wake for some rows when it fits badly, and stay awake while they outweigh a newborn by this factor.
_MATURE = 300.0
_WAKING_ROWS = 8
_STIRRING = 100.0
_LEAST_WEIGHT = 1e-200
_LEAST_SHARE = 1e-3
# Weights lag behind a change, so a regime does not learn a row that proves all it can against it.
_LEAST_FIT = math.exp(0.1 - _MOST_EVIDENCE)

BANK = record(
    weight=LANES,
    best_path=LANES,
    start=LANES,
    held=LANES,  # One in the lanes that hold a remembered regime.
    fit=LANES,
    levels=LEVELS,
)
LABELS = record(
    banks=array_of("label_banks", BANK),
    ledger=LEDGER,
    banks_in_use=np.int64,
    held=np.int64,
    awake_until=np.int64,
    is_resting=FLAG,  # The candidates skipped the current row.
    switch_rate=np.float64,
    switch_rate_is_fixed=FLAG,
)


@inlined
def in_use(labels: Record) -> Records:
    return part(view(labels.banks), 0, labels.banks_in_use)


@inlined
def bank_of(slot: int) -> int:
    """The bank that holds a slot of the ledger, in lane `slot % WIDTH`."""
    return 1 + slot // WIDTH


@inlined
def probability(labels: Record) -> float:
    current = labels.ledger.current
    return float(min(1.0, view(labels.banks)[bank_of(current)].weight[current % WIDTH]))


@inlined
def novelty(labels: Record) -> float:
    """The probability that the stream is in none of the remembered regimes."""
    return float(total(lanes(view(labels.banks)[0].weight)))


@inlined
def distances(labels: Record) -> tuple[float, float]:
    """The row's squared distance from the nearest remembered regime, and from the current one."""
    banks, nearest, current = in_use(labels), lanes(np.inf), labels.ledger.current
    for index in range(1, len(banks)):
        bank = banks[index]
        nearest = at_most(where(lanes(bank.held) > 0.0, lanes(bank.levels.distance), np.inf), nearest)
    return smallest(nearest), banks[bank_of(current)].levels.distance[current % WIDTH]


@inlined
def unprepare(labels: Record) -> None:
    """Have every prediction made anew, as the priors or time scales have changed."""
    banks = in_use(labels)
    for index in range(len(banks)):
        banks[index].levels.is_prepared = False


@inlined
def learn_switch_rate(labels: Record, row: Record, changed: bool) -> None:
    if row.learning and not labels.switch_rate_is_fixed:
        labels.switch_rate += (changed - labels.switch_rate) / min(
            row.index + _FIRST_RATE_ROWS, _RATE_HORIZON
        )


@inlined
def _birth_weight(labels: Record, row: Record) -> float:
    ramp = min(1.0, (row.index + 1) * (1 / _OPENING_ROWS)) if labels.switch_rate else 0.0
    return float(_BIRTH_WEIGHT * _BIRTH_ROWS / (row.index + _BIRTH_ROWS) * ramp**4)


@inlined
def _arrive(bank: Record, row: Record, stay: Lanes, arrival: Lanes) -> None:
    """One step of the Markov chain."""
    staying = stay * lanes(bank.best_path)
    store(bank.weight, stay * lanes(bank.weight) + arrival)
    store(bank.start, where(arrival > staying, row.index, lanes(bank.start)))
    store(bank.best_path, at_least(arrival, staying))


@inlined
def _give_birth(labels: Record, row: Record) -> None:
    young = view(labels.banks)[0]
    victim, heir = beam.nearest_in_age(lanes(young.weight), young.start, row.index)
    if young.best_path[victim] > young.best_path[heir]:
        victim, heir = heir, victim
    levels.clear(young.levels, victim, row)
    born = beam.only(victim)
    store(young.weight, lanes(young.weight) + where(beam.only(heir), young.weight[victim], 0.0))
    _arrive(
        young, row, where(born, 0.0, 1 - labels.switch_rate), where(born, _birth_weight(labels, row), 0.0)
    )


@inlined
def _score(bank: Record, row: Record) -> Lanes:
    fit = where(lanes(bank.weight) > 0.0, levels.score(bank.levels, row, lanes(bank.weight)), -np.inf)
    store(bank.fit, fit)
    return fit


@inlined
def _may_rest(labels: Record, row: Record) -> bool:
    """Whether the candidates may skip this row, because a mature regime explains the recent ones."""
    banks, nearest = in_use(labels), lanes(np.inf)
    for index in range(1, len(banks)):
        known = banks[index].levels
        oddest = at_least(lanes(known.distance), lanes(known.drift))
        oddest = where(lanes(known.usual_distance) < 0.25 * row.width, np.inf, oddest)  # Too quiet.
        mature = lanes(banks[index].held) * lanes(known.observations) > _MATURE
        nearest = at_most(where(mature, oddest, np.inf), nearest)
    # Three standard deviations, by Fisher's approximation to chi-squared.
    if smallest(nearest) > 0.5 * (3 + math.sqrt(max(2 * row.width - 1, 1))) ** 2:
        labels.awake_until = row.index + _WAKING_ROWS
    is_calm = row.index >= labels.awake_until and novelty(labels) < _STIRRING * _birth_weight(labels, row)
    return bool(is_calm and row.least_share > 0.5 and not is_sampled(row))


@inlined
def _weigh(banks: Records, top: float) -> None:
    """Bayes' rule."""
    sums = lanes(0.0)
    for index in range(len(banks)):
        bank = banks[index]
        store(bank.fit, exp(at_least(lanes(bank.fit) - top, -_MOST_EVIDENCE)))
        sums += lanes(bank.fit) * lanes(bank.weight)
    scale = 1 / total(sums)
    for index in range(len(banks)):
        bank = banks[index]
        weight = lanes(bank.weight) * lanes(bank.fit) * scale
        store(bank.weight, where(weight > _LEAST_WEIGHT, weight, 0.0))
        store(bank.best_path, at_least(lanes(bank.best_path) * lanes(bank.fit) * scale, _LEAST_WEIGHT))


@inlined
def _learn(labels: Record, row: Record) -> None:
    """A candidate learns as if it were right, and a remembered regime as far as it is."""
    banks = in_use(labels)
    for index in range(labels.is_resting, len(banks)):
        known, share = banks[index].levels, lanes(banks[index].weight) if index else lanes(1.0)
        if index:
            share = where(lanes(banks[index].fit) < _LEAST_FIT, 0.0, share)
        if index and not is_sampled(row):
            share = where(lanes(known.observations) > _MATURE, 0.0, share)
        if largest(share) > _LEAST_SHARE:
            levels.learn(known, row, where(share > _LEAST_SHARE, share, 0.0))


@outlined
def step(labels: Record, row: Record) -> None:
    banks = in_use(labels)
    inflow, tops = labels.switch_rate / labels.held, lanes(-np.inf)
    for index in range(1, len(banks)):
        _arrive(banks[index], row, lanes(1 - labels.switch_rate), inflow * lanes(banks[index].held))
        tops = at_least(_score(banks[index], row), tops)
    labels.is_resting = _may_rest(labels, row)
    if not labels.is_resting:
        _give_birth(labels, row)
        tops = at_least(_score(banks[0], row), tops)
    _weigh(part(banks, labels.is_resting, len(banks) - labels.is_resting), largest(tops))
    if row.learning:
        _learn(labels, row)
