"""Forecasts from the seasonal history: by experts where a row is a day or more, and else by analogues."""

from collections.abc import Sequence

import numpy as np

from seenbefore._utils.checks import Floats
from seenbefore._utils.lengths import DAY, MONTH, WEEK, YEAR, to_sunday
from seenbefore.forecast import experts, seasonal
from seenbefore.forecast.clock_jumps import spliced
from seenbefore.forecast.decomposition import Calendar
from seenbefore.forecast.regression import Past
from seenbefore.forecast.seasonal import Layout
from seenbefore.io.times.holidays import are_holidays
from seenbefore.kernel.channels import WILD
from seenbefore.kernel.seasons.seasonal_history import ENTRIES
from seenbefore.kernel.step import OFFSET, TIME
from seenbefore.state.memory import State, prediction, seasons

_FEW_ROWS = 12  # A season of rows that has no more, or has a year's weeks, is the calendar's.
_FURTHEST_CELL = 100_000


def tables(state: State, rows: Floats, step: float) -> tuple[dict[int, Floats], Floats]:
    """Those of `marginals` for the rows to come, by channel, and their share in each row's forecast."""
    shape, stamps = state.shape, rows[:, state.shape.columns :]
    times, has_clock = stamps[:, TIME] + stamps[:, OFFSET], bool(state["row.has_clock"])
    if shape.has_seasons and state[seasons.COUNTS_ROWS]:
        times, step, has_clock = state.rows + np.arange(len(rows), dtype=float), 1.0, False
    if not (shape.has_seasons and step > 0):
        return {}, np.zeros(len(rows))
    holidays, cycle = shape.options.holidays if has_clock else None, shape.seasons[0] / step
    if (step >= DAY) if has_clock else (cycle <= _FEW_ROWS or 52 <= cycle <= 53):
        months = round(step / MONTH) * MONTH
        length = months if has_clock and months and abs(step - months) < 3 * DAY else step
        lengths = (WEEK, YEAR) if shape.options.season == "auto" else shape.seasons
        return _by_experts(state, rows, times, length, lengths, holidays), np.ones(len(rows))
    return _by_analogues(state, rows, times, step, holidays)


def _without_error_codes(series: Floats) -> Floats:
    low, middle, high = np.nanquantile(series, [0.02, 0.5, 0.98], method="nearest")
    is_wild = np.abs(series - middle) > (WILD * (high - low) / 4 or np.inf)
    is_level = np.convolve(np.convolve(is_wild, np.ones(3)) == 3, np.ones(3), "valid") > 0  # Three in a row.
    return np.where(is_wild & ~is_level, np.nan, series)


def _calendar(times: Floats, inputs: Floats, periods: Sequence[float], holidays: str | None) -> Calendar:
    """For an even grid of local times. An input that is missing keeps its last value."""
    cells, causes = np.arange(len(times)), []
    for column in inputs.T:
        if len(known := np.flatnonzero(~np.isnan(column))):
            causes.append(column[known[np.maximum(known.searchsorted(cells, "right") - 1, 0)]])
    is_holiday = are_holidays(holidays, times) & (times[1] - times[0] == DAY)
    if is_holiday.any():
        causes += [is_holiday, *(np.roll(is_holiday, side) & ~is_holiday for side in (-1, 1))]
    sundays = np.minimum(cells + is_holiday * to_sunday(times) // DAY, cells[-1]).astype(np.intp)
    return Calendar(tuple(periods), np.reshape(causes, (len(causes), len(times))).T.astype(float), sundays)


def _by_experts(
    state: State, rows: Floats, times: Floats, length: float, lengths: Sequence[float], holidays: str | None
) -> dict[int, Floats]:
    """A cell has the `length` of a step, and cell zero has the last entry."""
    history, shape, found = seasons.seasonal_history(state), state.shape, {}
    if not (is_earlier := history.times < times[0]).any():
        return {}
    origin = history.times[is_earlier][-1]
    cells, wanted = (
        np.round((one - origin) / length).clip(-ENTRIES, _FURTHEST_CELL) for one in (history.times, times)
    )
    kept, wanted = is_earlier & (cells > -ENTRIES) & (cells <= 0), np.maximum(wanted, 1).astype(np.intp)
    grid = np.full((ENTRIES + wanted.max() + 7, shape.columns), np.nan)
    grid[cells[kept].astype(int) + ENTRIES - 1] = history.means[kept]
    grid[wanted + ENTRIES - 1] = rows[:, : shape.columns]
    periods = [one / length for one in lengths if one > 1.9 * length]
    for channel, column in enumerate(shape.channel_columns):
        if len(known := np.flatnonzero(~np.isnan(grid[:ENTRIES, column]))):
            series = _without_error_codes(grid[known[0] : known[-1] + 1, column])
            grid_times = origin + length * np.arange(known[0] + 1 - ENTRIES, len(grid) + 1 - ENTRIES)
            calendar = _calendar(grid_times, grid[known[0] :, list(shape.inputs)], periods, holidays)
            if (table := experts.path(series, calendar, wanted + ENTRIES - 1 - known[-1])) is not None:
                found[channel] = table
    return found


def _by_analogues(
    state: State, rows: Floats, times: Floats, step: float, holidays: str | None
) -> tuple[dict[int, Floats], Floats]:
    shape, nothing = state.shape, (dict[int, Floats](), np.zeros(len(times)))
    if not len(helped := seasons.helped(state)) or (layout := Layout.of(shape.seasons, step)) is None:
        return nothing
    history, causes, found = seasons.seasonal_history(state), list(shape.inputs), {}
    columns = [shape.channel_columns[channel] for channel in helped]
    levels_so_far = np.vstack([history.means[:, columns], np.full(len(columns), np.nan)])
    times_so_far = np.append(history.times, times[0])
    course = spliced(times_so_far, levels_so_far, shape.seasons, layout.length, step)[:-1]
    if np.isnan(course).all():
        return nothing
    layout = layout.ending_at(course[~np.isnan(course)][-1], step)
    # A holiday says nothing of other days, and is forecast as its week's Sunday.
    course = np.where(are_holidays(holidays, course), np.nan, course)
    places = layout.places(times + are_holidays(holidays, times) * to_sunday(times))
    slopes = prediction.input_slopes(state)
    given = [
        np.append(layout.past(course, history.means[:, at]), layout.future(places, rows[:, at]))
        for at in causes
    ]
    # The regressions see only each cell's mean input. Its moves within a cell go by the tracker's own slopes.
    strays = np.nan_to_num(history.samples[:, causes] - history.means[:, causes]) @ slopes.T
    coming = [rows[:, at] - layout.at(cells, places) for at, cells in zip(causes, given, strict=True)]
    effects = slopes @ np.nan_to_num(np.reshape(coming, (len(causes), len(times))))
    for channel, column in zip(helped, columns, strict=True):
        means, samples = history.means[:, column], history.samples[:, column] - strays[:, channel]
        past = Past(layout.past(course, means), layout.past(course, samples), given)
        if (path := seasonal.path(past, layout.grid, places)) is not None:
            found[channel] = path + effects[channel]
    # Within a cell the mixture knows better, as it has seen the very last rows.
    return found, np.minimum(np.arange(1, len(times) + 1) * step / (0.9 * layout.length), 1)
