"""The whole path ahead: from its history for each channel that has a season, and else the mixture's."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from seenbefore._utils.checks import Floats
from seenbefore._utils.errors import InputError
from seenbefore._utils.limits import MAX_FORECAST_STEPS
from seenbefore.forecast import history, marginals, mixture
from seenbefore.forecast.marginals import Support
from seenbefore.forecast.mixture import VisitModel
from seenbefore.io.row_times import Clock
from seenbefore.io.rows import read_inputs
from seenbefore.io.times.future import Schedule, schedule
from seenbefore.io.times.timeline import Timeline
from seenbefore.kernel.step import OFFSET, TIME
from seenbefore.state.memory import State, prediction, seasons
from seenbefore.state.memory.prediction import Components, Prospect


class Future(NamedTuple):
    """What is known of the rows to come, and what the density makes of that."""

    state: State
    rows: Floats
    """As the kernel takes them, with their inputs and times."""
    step: float
    effects: Floats
    """The inputs', as (channel, row)."""
    prospect: Prospect
    visits: VisitModel | None


def times_to_come(state: State, timeline: Timeline, clock: Clock, steps: int) -> Schedule:
    is_timed = state.shape.has_seasons and not state[seasons.COUNTS_ROWS]
    earlier = seasons.seasonal_history(state).times if is_timed else np.empty(0)
    return schedule(timeline, steps, clock.reader()(state.rows - 1), earlier, state.shape.options.holidays)


def foreseen(state: State | None, timeline: Timeline, clock: Clock, steps: int, given: Any) -> Future:
    """`given` holds the inputs to come, as the caller passed them."""
    if not isinstance(steps, Integral) or not 1 <= steps <= MAX_FORECAST_STEPS:
        raise InputError(f"steps must be a whole number from 1 to {MAX_FORECAST_STEPS:,}, not {steps!r}")
    if state is None:
        raise InputError("there is nothing to forecast from; give the tracker rows first")
    shape, coming = state.shape, times_to_come(state, timeline, clock, steps)
    rows = np.full((steps, shape.columns + 2), np.nan)
    rows[:, shape.inputs] = read_inputs(given, shape.options.inputs or (), steps)
    rows[:, shape.columns + TIME], rows[:, shape.columns + OFFSET] = coming.seconds, coming.offsets
    # Predicting leaves working figures in the memory, which would show in the saved bytes.
    scratch = state.copy()
    effects = prediction.foresee(scratch, rows).T
    visits = mixture.visit_model(scratch, coming.step) if steps > 1 else None
    return Future(state, rows, coming.step, effects, prediction.prospect(scratch, goes_on=steps > 1), visits)


def _by_mixture(future: Future, steps: int, levels: Sequence[float]) -> Floats:
    return mixture.path(future.prospect, future.visits, steps, levels) + future.effects[:, :steps]


def tables(future: Future) -> dict[int, Floats]:
    """Those of `marginals`, by row, for the channels that are forecast from their history."""
    found, shares = history.tables(future.state, future.rows, future.step)
    if found and (soon := int(np.count_nonzero(shares < 1))):
        mixed = _by_mixture(future, soon, marginals.LEVELS.tolist())
        for channel, table in found.items():
            table[:, :soon] += (1 - shares[:soon]) * (mixed[:, channel] - table[:, :soon])
    return found


def _reservoir(state: State, channel: int) -> tuple[Floats, int]:
    """A channel's reservoir sample in order of time, and the number of values that it stands for."""
    values = state["labels.reservoir.samples.values"][channel][state["labels.reservoir.rows"].argsort()]
    rows = min(int(state["labels.reservoir.offered"]), int(state["row.channels.seen"][channel]))
    return values[~np.isnan(values)], rows


def _cap(state: State, channel: int, highest: float, values: Floats, is_whole: bool) -> float:
    """Either sample may show it: the seasonal history's `values`, or the reservoir's."""
    drawn, rows = _reservoir(state, channel)
    if highest == 1 and (marginals.is_flag(values, len(values)) or marginals.is_flag(drawn, rows)):
        return 1.0
    # The reservoir repeats a missing channel's last value, so repeats in a row count as one.
    spells = drawn[np.diff(drawn, prepend=np.nan) != 0]
    return min(marginals.cap(highest, sample, is_whole) for sample in (values, spells))


def support(state: State) -> Support:
    highest, is_whole, caps = prediction.highest(state), prediction.steps_by_one(state), []
    shape = state.shape
    samples = seasons.seasonal_history(state).samples if shape.has_seasons else np.empty((0, shape.columns))
    for channel, values in enumerate(samples[:, shape.channel_columns].T):
        if len(values := values[~np.isnan(values)]):
            is_whole[channel] = not (values % 1).any()
            highest[channel] = np.fmax(highest[channel], values.max())
        caps.append(_cap(state, channel, highest[channel], values, is_whole[channel]))
    return Support(prediction.lowest(state), np.array(caps), is_whole)


def path(future: Future, levels: Sequence[float]) -> Floats:
    """(mean then levels, channel, row)."""
    fitted, steps, kept_to = tables(future), len(future.rows), support(future.state)
    is_mixed = len(fitted) < future.state.width
    result = (
        _by_mixture(future, steps, levels) if is_mixed else np.empty((1 + len(levels), len(fitted), steps))
    )
    for channel, table in fitted.items():
        result[0, channel], result[1:, channel] = table[0], marginals.at_levels(table, levels)
    result[0] = result[0].T.clip(kept_to.lowest, kept_to.highest).T
    result[1:] = kept_to.respected(result[1:].mT).mT
    return result


def components(future: Future) -> Components:
    """The mixture for the last row."""
    found = mixture.components(future.prospect, future.visits, len(future.rows))
    return found._replace(locations=found.locations + future.effects[:, -1])
