"""The whole path ahead: the seasons' forecast for the channels that have one, and else the mixture's."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from seenbefore._utils.checks import Floats
from seenbefore.forecast import mixture, seasonal
from seenbefore.forecast import transitions as visiting
from seenbefore.forecast.clock_jumps import spliced
from seenbefore.forecast.horizons import Past
from seenbefore.forecast.seasonal import Layout
from seenbefore.forecast.transitions import Visiting
from seenbefore.kernel.step import OFFSET, TIME
from seenbefore.state.memory import State, prediction, seasons
from seenbefore.state.memory.prediction import Components, Prospect

_BAND = (0.1, 0.5, 0.9)


class Future(NamedTuple):
    """What is known of the rows to come, and what the density makes of that."""

    rows: Floats
    """As the kernel takes them, with their inputs and times."""
    step: float
    effects: Floats
    """The inputs', as (channel, row)."""
    prospect: Prospect
    visiting: Visiting | None


def foreseen(state: State, rows: Floats, step: float) -> Future:
    # Predicting leaves working figures in the memory, which would show in the saved bytes.
    state = state.copy()
    effects = prediction.foresee(state, rows)
    goes_on = len(rows) > 1
    visits = visiting.of(state, step) if goes_on else None
    return Future(rows, step, effects.T, prediction.prospect(state, goes_on=goes_on), visits)


def _seasonal_times(state: State, future: Future) -> tuple[Floats, float]:
    """The rows' times and their step, as the seasons count them."""
    if state[seasons.COUNTS_ROWS]:
        return state.rows + np.arange(len(future.rows), dtype=float), 1.0
    stamps = future.rows[:, state.shape.columns :]
    return stamps[:, TIME] + stamps[:, OFFSET], future.step


def _by_seasons(state: State, future: Future, levels: Sequence[float]) -> tuple[dict[int, Floats], Floats]:
    """The forecasts that the seasonal history gives, by channel, and their share in each row's."""
    shape, (times, step) = state.shape, _seasonal_times(state, future)
    if not len(helped := seasons.helped(state)):
        return {}, np.zeros(len(times))
    seasonal_history, causes, found = seasons.seasonal_history(state), list(shape.inputs), {}
    if (layout := Layout.of(shape.seasons, step)) is None:
        return {}, np.zeros(len(times))
    columns = [shape.channel_columns[channel] for channel in helped]
    levels_so_far = np.vstack([seasonal_history.means[:, columns], np.full(len(columns), np.nan)])
    course = spliced(
        np.append(seasonal_history.times, times[0]), levels_so_far, shape.seasons, layout.length, step
    )[:-1]
    if np.isnan(course).all():
        return {}, np.zeros(len(times))
    seasonal_history, layout = (
        seasonal_history._replace(times=course),
        layout.ending_at(course[~np.isnan(course)][-1], step),
    )
    places, slopes = layout.places(times), prediction.input_slopes(state)
    given = [
        np.append(
            layout.past(seasonal_history.times, seasonal_history.means[:, at]),
            layout.future(places, future.rows[:, at]),
        )
        for at in causes
    ]
    # The regressions see only each cell's mean input. Its moves within a cell go by the tracker's own slopes.
    strays = np.nan_to_num(seasonal_history.samples[:, causes] - seasonal_history.means[:, causes]) @ slopes.T
    coming = [future.rows[:, at] - layout.at(cells, places) for at, cells in zip(causes, given, strict=True)]
    effects = slopes @ np.nan_to_num(np.reshape(coming, (len(causes), len(times))))
    for channel, column in zip(helped, columns, strict=True):
        means, samples = (
            seasonal_history.means[:, column],
            seasonal_history.samples[:, column] - strays[:, channel],
        )
        past = Past(
            layout.past(seasonal_history.times, means), layout.past(seasonal_history.times, samples), given
        )
        if (path := seasonal.path(past, layout.grid, places, levels)) is not None:
            found[channel] = path + effects[channel]
    # Within a cell the mixture knows better, as it has seen the very last rows.
    return found, np.minimum(np.arange(1, len(times) + 1) * step / (0.9 * layout.length), 1)


def _unfloored(state: State, future: Future, levels: Sequence[float]) -> Floats:
    steps, (fitted, shares) = len(future.rows), _by_seasons(state, future, levels)
    mixed = steps if len(fitted) < state.width else int(np.count_nonzero(shares < 1))
    result = np.zeros((1 + len(levels), state.width, steps))
    result[..., :mixed] = (
        mixture.path(future.prospect, future.visiting, mixed, levels) + future.effects[:, :mixed]
    )
    for channel, found in fitted.items():
        result[:, channel] = (1 - shares) * result[:, channel] + shares * found
    return result


def path(state: State, future: Future, levels: Sequence[float]) -> Floats:
    """(mean then levels, channel, row)."""
    return np.maximum(_unfloored(state, future, levels), prediction.lowest(state)[:, None])


def components(state: State, future: Future) -> Components:
    """The mixture for the last row. Past the first, it takes its middle and its width from the path."""
    steps = len(future.rows)
    found = mixture.components(future.prospect, future.visiting, steps)
    found = found._replace(locations=found.locations + future.effects[:, -1])
    if steps == 1 or not len(seasons.helped(state)):
        return found
    _, low, middle, high = mixture.summarised(found, _BAND)
    _, new_low, new_middle, new_high = _unfloored(state, future, _BAND)[..., -1]
    stretch = np.divide(
        new_high - new_low, high - low, np.ones(len(low)), where=(high > low) & (new_high > new_low)
    )
    return found._replace(
        locations=new_middle + stretch * (found.locations - middle),
        scales=found.scales * np.outer(stretch, stretch),
    )
