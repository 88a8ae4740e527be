"""The first pass: the filter runs at every scale, and gives its blocks, its weights and its own labels."""

from typing import NamedTuple

import numpy as np

from seenbefore._utils.checks import Floats
from seenbefore._utils.defaults import REMEMBER
from seenbefore.events.change_log import ChangeLog, Identities, gathered
from seenbefore.events.visits import Path
from seenbefore.segmentation import hmm
from seenbefore.state.memory import State, labeller, summaries
from seenbefore.state.memory.block import Shape
from seenbefore.state.options import Auto, Options
from seenbefore.tracker.batch import Batch
from seenbefore.tracker.teaching.examples import usual_range

FEWEST_JUDGED_BLOCKS = 4
_FIRST_FLOOR = 1e-4


class Blocks(NamedTuple):
    size: int
    values: Floats
    """By block, the summaries that count, each with mean 0 and variance 1. NaN where one is missing."""
    weights: Floats
    path: Path
    """The filter's visits in hindsight, by row."""
    floors: Floats
    """What is added to every regime's variance, for each summary."""


def scales_for(values: Floats, timescale: float | Auto) -> list[Blocks]:
    """Those of each scale that has something to tell regimes by. Every row must have a value."""
    options = Options(REMEMBER, "auto", lags=0, timescale=timescale, switch_rate="auto", season=None)
    state = State(Shape(options, values.shape[1]))
    labeller.keep_every_scale(state)
    openings, batch = state.serials(), Batch(state, values, None, True)
    wanted = [
        index for index, one in enumerate(state.scales) if 0 < FEWEST_JUDGED_BLOCKS * one.size <= len(values)
    ]
    tables, found = batch.summarise(wanted), []
    change_log, limits = ChangeLog(openings, [gathered(batch.steps)], 0, {}, None), _limits(values)
    for index, table in zip(wanted, tables, strict=True):
        weights = summaries.weights(state, index)
        table[:, : values.shape[1]] = table[:, : values.shape[1]].clip(*limits)
        counts = (weights > 0) & (np.fmax.reduce(table) > np.fmin.reduce(table))
        if counts.any():
            path = change_log.path(0, index, Identities({})).joined()
            standard, floors = _standard(table.compress(counts, axis=1)), np.full(counts.sum(), _FIRST_FLOOR)
            found.append(Blocks(state.scales[index].size, standard, weights[counts], path, floors))
    return found


def _limits(values: Floats) -> tuple[Floats, Floats]:
    """As in the filter, a level is cut down to within one width of the channel's usual range."""
    low, high = usual_range(values)
    width = np.where(high > low, high - low, np.inf)
    return low - width, high + width


def _standard(table: Floats) -> Floats:
    """In place."""
    table -= _means(table)[0]
    table /= np.fmax(np.fmax.reduce(table), -np.fmin.reduce(table))  # Or squares could overflow.
    table /= np.sqrt(_means(table)[1])
    return table


def _means(table: Floats) -> Floats:
    """Of each column's values, and of their squares."""
    counts, *totals = hmm.sums_of(table, np.zeros(len(table), np.uint8), 1)
    return np.concatenate(totals) / counts
