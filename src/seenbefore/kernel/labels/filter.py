"""The labelling filter, which every scale runs on its own blocks.

A candidate is born from the prior at every block. The remembered regimes are the states of a hidden Markov
chain. Each hypothesis also carries the weight of its best path and the row where that path entered it,
which dates a change.
"""

import math

import numpy as np

from seenbefore._utils.compiler import inlined, outlined
from seenbefore.kernel.labels import regimes, visit_statistics
from seenbefore.kernel.labels.records import in_use
from seenbefore.kernel.simd import beam
from seenbefore.kernel.simd.elementary import exp
from seenbefore.kernel.simd.lanes import WIDTH, Lanes, any_lane, at_least, lanes, largest, store, total, where
from seenbefore.kernel.simd.memory import Record, Records, view

# The switch rate is the mean number of changes for each block, begun as if from these.
_FIRST_CHANGES, _FIRST_BLOCKS = 3.0, 200.0
# The most nats that one block can prove: about what a switch costs, so that a spike changes nothing.
_MOST_EVIDENCE = 6.0
# Weights lag behind a change, so a regime does not learn a block that proves all it can against it.
LEAST_FIT = math.exp(0.1 - _MOST_EVIDENCE)
_LEAST_WEIGHT = 1e-200
_LEAST_SHARE = 1e-3


@inlined
def novelty(scale: Record) -> float:
    """The probability that the stream is in none of the remembered regimes."""
    return float(total(lanes(view(scale.banks)[0].weight)))


@inlined
def _switch_rate(scale: Record) -> float:
    if scale.switch_rate == scale.switch_rate:
        return float(scale.switch_rate)
    changes = visit_statistics.changes(scale.visits)
    return float(min((changes + _FIRST_CHANGES) / (scale.blocks + _FIRST_BLOCKS), 0.5))


@inlined
def _chance_of_new(visits: Record) -> float:
    """Laplace's rule. A stream that keeps founding regimes is slow to be believed when it seems to return."""
    return float(visits.founded / (visits.founded + visits.returns + 1))


@inlined
def transition(bank: Record, start: int, stay: Lanes, arrival: Lanes) -> None:
    """One step of the Markov chain."""
    staying = stay * lanes(bank.best_path)
    store(bank.weight, stay * lanes(bank.weight) + arrival)
    store(bank.start, where(arrival > staying, start, lanes(bank.start)))
    store(bank.best_path, at_least(arrival, staying))


@inlined
def _give_birth(labels: Record, scale: Record, row: Record, rate: float) -> None:
    candidates = view(scale.banks)[0]
    victim, heir = beam.nearest_in_age(lanes(candidates.weight), candidates.start, row.index)
    if candidates.best_path[victim] > candidates.best_path[heir]:
        victim, heir = heir, victim
    regimes.clear(labels, scale, victim)
    born = beam.only(victim)
    inherited = where(beam.only(heir), candidates.weight[victim], 0.0)
    store(candidates.weight, lanes(candidates.weight) + inherited)
    arrival = where(born, rate * _chance_of_new(scale.visits), 0.0)
    transition(candidates, scale.block_start, where(born, 0.0, 1 - rate), arrival)


@inlined
def _weigh(banks: Records, top: float) -> int:
    """Bayes' rule. Returns the heaviest hypothesis."""
    sums = lanes(0.0)
    for index in range(len(banks)):
        bank = banks[index]
        store(bank.fit, exp(at_least(lanes(bank.fit) - top, -_MOST_EVIDENCE)))
        sums += lanes(bank.fit) * lanes(bank.weight)
    scale, leader, most = 1 / total(sums), 0, 0.0
    for index in range(len(banks)):
        bank = banks[index]
        gain, is_alive = lanes(bank.fit) * scale, lanes(bank.weight) > 0.0
        weight = where(is_alive, at_least(lanes(bank.weight) * gain, _LEAST_WEIGHT), 0.0)
        store(bank.weight, weight)
        store(bank.best_path, where(is_alive, at_least(lanes(bank.best_path) * gain, _LEAST_WEIGHT), 0.0))
        if largest(weight) > most:
            leader, most = index * WIDTH + beam.leading(weight), largest(weight)
    return leader


@inlined
def _learn(labels: Record, scale: Record, importance: float) -> None:
    """A candidate learns as if it were right, and a remembered regime as far as it is."""
    banks = in_use(scale)
    for index in range(len(banks)):
        weight = lanes(banks[index].weight)
        share = (
            where(lanes(banks[index].fit) > LEAST_FIT, weight, 0.0)
            if index
            else where(weight > 0.0, 1.0, 0.0)
        )
        if any_lane(share > _LEAST_SHARE):
            regimes.learn(
                labels, scale, index, where(share > _LEAST_SHARE, share, 0.0) * (importance if index else 1.0)
            )


@outlined
def step(labels: Record, scale: Record, row: Record, importance: float) -> None:
    banks, visits, rate = in_use(scale), scale.visits, _switch_rate(scale)
    inflow = rate * (1 - _chance_of_new(visits)) / max(visits.held - 1, 1)
    for index in range(1, len(banks)):
        weight = lanes(banks[index].weight)
        arrival = where(weight > 0.0, inflow * at_least(1.0 - weight, 0.0), 0.0)
        transition(banks[index], scale.block_start, lanes(1 - rate), arrival)
    _give_birth(labels, scale, row, rate)
    tops = lanes(-np.inf)
    for index in range(len(banks)):
        fit = where(lanes(banks[index].weight) > 0.0, regimes.score(labels, scale, index), -np.inf)
        store(banks[index].fit, fit)
        tops = at_least(fit, tops)
    scale.leader = _weigh(banks, largest(tops))
    if row.learning:
        _learn(labels, scale, importance)
