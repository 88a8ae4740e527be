"""The whole path ahead: the seasons' forecast for the channels that have one, and else the mixture's."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from seenbefore._utils.checks import Floats
from seenbefore._utils.errors import InputError
from seenbefore._utils.limits import MAX_FORECAST_STEPS
from seenbefore.forecast import mixture, seasonal
from seenbefore.forecast.clock_jumps import spliced
from seenbefore.forecast.mixture import VisitModel
from seenbefore.forecast.regression import Past
from seenbefore.forecast.seasonal import Layout
from seenbefore.io.row_times import Clock
from seenbefore.io.rows import read_inputs
from seenbefore.io.times.future import schedule
from seenbefore.io.times.timeline import Timeline
from seenbefore.kernel.step import OFFSET, TIME
from seenbefore.state.memory import State, prediction, seasons
from seenbefore.state.memory.prediction import Components, Prospect

_BAND = (0.1, 0.5, 0.9)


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


def foreseen(state: State | None, timeline: Timeline, clock: Clock, steps: int, given: Any) -> Future:
    """`given` holds the inputs to come, as the caller passed them."""
    if not isinstance(steps, Integral) or not 1 <= steps <= MAX_FORECAST_STEPS:
        raise InputError(f"steps must be a whole number from 1 to {MAX_FORECAST_STEPS:,}, not {steps!r}")
    if state is None:
        raise InputError("there is nothing to forecast from; give the tracker rows first")
    shape, coming = state.shape, schedule(timeline, steps, clock.reader()(state.rows - 1))
    rows = np.full((steps, shape.columns + 2), np.nan)
    rows[:, shape.inputs] = read_inputs(given, shape.options.inputs or (), steps)
    rows[:, shape.columns + TIME], rows[:, shape.columns + OFFSET] = coming.seconds, coming.offset
    # Predicting leaves working figures in the memory, which would show in the saved bytes.
    scratch = state.copy()
    effects = prediction.foresee(scratch, rows).T
    visits = mixture.visit_model(scratch, coming.step) if steps > 1 else None
    return Future(state, rows, coming.step, effects, prediction.prospect(scratch, goes_on=steps > 1), visits)


def _seasonal_times(state: State, future: Future) -> tuple[Floats, float]:
    """The rows' times and their step, as the seasons count them."""
    if state[seasons.COUNTS_ROWS]:
        return state.rows + np.arange(len(future.rows), dtype=float), 1.0
    stamps = future.rows[:, state.shape.columns :]
    return stamps[:, TIME] + stamps[:, OFFSET], future.step


def _by_seasons(state: State, future: Future, levels: Sequence[float]) -> tuple[dict[int, Floats], Floats]:
    """The forecasts that the seasonal history gives, by channel, and their share in each row's."""
    shape, (times, step) = state.shape, _seasonal_times(state, future)
    if not len(helped := seasons.helped(state)) or (layout := Layout.of(shape.seasons, step)) is None:
        return {}, np.zeros(len(times))
    history, causes, found = seasons.seasonal_history(state), list(shape.inputs), {}
    columns = [shape.channel_columns[channel] for channel in helped]
    levels_so_far = np.vstack([history.means[:, columns], np.full(len(columns), np.nan)])
    course = spliced(np.append(history.times, times[0]), levels_so_far, shape.seasons, layout.length, step)[
        :-1
    ]
    if np.isnan(course).all():
        return {}, np.zeros(len(times))
    layout = layout.ending_at(course[~np.isnan(course)][-1], step)
    places, slopes = layout.places(times), prediction.input_slopes(state)
    given = [
        np.append(layout.past(course, history.means[:, at]), layout.future(places, future.rows[:, at]))
        for at in causes
    ]
    # The regressions see only each cell's mean input. Its moves within a cell go by the tracker's own slopes.
    strays = np.nan_to_num(history.samples[:, causes] - history.means[:, causes]) @ slopes.T
    coming = [future.rows[:, at] - layout.at(cells, places) for at, cells in zip(causes, given, strict=True)]
    effects = slopes @ np.nan_to_num(np.reshape(coming, (len(causes), len(times))))
    for channel, column in zip(helped, columns, strict=True):
        means, samples = history.means[:, column], history.samples[:, column] - strays[:, channel]
        past = Past(layout.past(course, means), layout.past(course, samples), given)
        if (path := seasonal.path(past, layout.grid, places, levels)) is not None:
            found[channel] = path + effects[channel]
    # Within a cell the mixture knows better, as it has seen the very last rows.
    return found, np.minimum(np.arange(1, len(times) + 1) * step / (0.9 * layout.length), 1)


def _unfloored(future: Future, levels: Sequence[float]) -> Floats:
    state, steps = future.state, len(future.rows)
    fitted, shares = _by_seasons(state, future, levels)
    mixed = steps if len(fitted) < state.width else int(np.count_nonzero(shares < 1))
    result = np.zeros((1 + len(levels), state.width, steps))
    result[..., :mixed] = (
        mixture.path(future.prospect, future.visits, mixed, levels) + future.effects[:, :mixed]
    )
    for channel, found in fitted.items():
        result[:, channel] = (1 - shares) * result[:, channel] + shares * found
    return result


def path(future: Future, levels: Sequence[float]) -> Floats:
    """(mean then levels, channel, row)."""
    return np.maximum(_unfloored(future, levels), prediction.lowest(future.state)[:, None])


def components(future: Future) -> Components:
    """The mixture for the last row. Past the first, it takes its middle and its width from the path."""
    steps = len(future.rows)
    found = mixture.components(future.prospect, future.visits, steps)
    found = found._replace(locations=found.locations + future.effects[:, -1])
    if steps == 1 or not len(seasons.helped(future.state)):
        return found
    _, low, middle, high = mixture.summarised(found, _BAND)
    _, new_low, new_middle, new_high = _unfloored(future, _BAND)[..., -1]
    stretch = np.divide(
        new_high - new_low, high - low, np.ones(len(low)), where=(high > low) & (new_high > new_low)
    )
    return found._replace(
        locations=new_middle + stretch * (found.locations - middle),
        scales=found.scales * np.outer(stretch, stretch),
    )
