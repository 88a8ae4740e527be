"""`seenbefore forecast`: track the files in memory, and write the path ahead. No state is changed."""

import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from seenbefore._utils.checks import Floats
from seenbefore._utils.errors import InputError
from seenbefore._utils.lengths import seconds_in
from seenbefore._utils.limits import MAX_FORECAST_STEPS
from seenbefore.cli import pictures
from seenbefore.cli.request import Request, require_places
from seenbefore.cli.source import open_source
from seenbefore.cli.state_file import Key, Pipeline
from seenbefore.cli.terminal import warn
from seenbefore.forecast.distribution import checked_levels
from seenbefore.forecast.paths import times_to_come
from seenbefore.io.arrays import padded
from seenbefore.io.frames import require_apart
from seenbefore.io.keys import group, key_columns
from seenbefore.io.rows import relayed, require_numbers
from seenbefore.io.times.future import as_times
from seenbefore.run import Run
from seenbefore.state import envelope
from seenbefore.tables import Block, open_table, open_writer
from seenbefore.tracker.tracker import Tracker

_STEPS = 24
_PAST_SHOWN, _LEAST_PAST = 4, 100  # The rows in a plot before the forecast: for each step, and at least.


@dataclass(kw_only=True)
class ForecastRequest(Request):
    output: str = "-"
    steps: Any
    levels: list[float]
    future: str | None

    def check(self) -> None:
        if not self.files and self.state is None:
            raise InputError("there is nothing to forecast from; give a file, or a --state")
        if self.state is not None and not os.path.exists(self.state):
            raise InputError(f"{self.state} does not exist; first track some rows with that --state")
        checked_levels(self.levels)
        if not (self.steps is None or type(self.steps) is int):
            seconds_in("--steps, unless it is a whole number,", str(self.steps))
        pictures.require_format(self.plot)
        targets = {flag: path for flag, path in self.targets.items() if flag != "--state"}
        require_places(targets, [*self.files, self.state, self.future])


def run(request: ForecastRequest) -> None:
    if request.state is None and request.files and envelope.is_state(request.files[0]):
        request = replace(request, state=request.files[0], files=request.files[1:])
    request.check()
    state = Pipeline.open(request)
    pasts = _track_files(request, state)
    coming = _inputs_to_come(request, state)
    paths = {key: _path(key, one, request, coming) for key, one in state.trackers.items() if one.rows}
    if not paths:
        raise InputError("there is nothing to forecast from, as there were no rows")
    with open_writer(request.output) as writer:
        writer.write(_joined(paths, request.by or ["key"]))
        if request.plot is not None:
            _draw(request, state.trackers, pasts, paths)


def _track_files(request: ForecastRequest, state: Pipeline) -> dict[Key, Floats]:
    """Gives each key's latest rows, if they are to be drawn."""
    pasts: dict[Key, Floats] = {}
    warned: set[str] = set()
    for index in range(len(request.files)):
        with open_source(request, state, index, warned) as source:
            for tracked in map(source.track, source.blocks()):
                if request.plot is not None:
                    pasts |= {key: _with_run(pasts.get(key), run) for key, run in tracked.runs.items()}
        for line in source.notes():
            warn(line)
    return pasts


def _with_run(past: Floats | None, run: Run) -> Floats:
    """The latest rows, each as its time, its number and its values."""
    seconds = np.full(len(run), np.nan) if run.stamps is None else run.stamps.seconds
    rows = np.column_stack([seconds, run.first_row + np.arange(len(run)), run.values])
    if past is not None:
        rows = np.vstack([padded(past, rows.shape[1]), rows])
    return rows[-_PAST_SHOWN * MAX_FORECAST_STEPS :].copy()


def _inputs_to_come(request: ForecastRequest, state: Pipeline) -> dict[Key, Floats]:
    """By key, or under None for every key."""
    names = state.model.options["inputs"]
    if bool(names) != (request.future is not None):
        raise InputError(
            f"a forecast needs the inputs to come; give --future with a file that has {', '.join(names)}"
            if names
            else "--future gives the inputs to come, so name them with --inputs"
        )
    if request.future is None:
        return {}
    reading = {name: request.reading[name] for name in ("by", "decimal", "missing")}
    with open_table(request.future, columns=names, **reading) as table:
        block = Block.joined(list(table.blocks()))
    require_numbers(relayed(block.values, *block.heading))
    if block.keys is None:
        return {None: block.values}
    return {key: block.values[rows] for key, rows in group(block.keys).items()}


def _path(key: Key, tracker: Tracker, request: ForecastRequest, coming: Mapping[Key, Floats]) -> pl.DataFrame:
    inputs = coming.get(key, coming.get(None))
    try:
        if coming and inputs is None:
            raise InputError(f"{request.future} has no rows for it")
        steps = _steps(tracker, request.steps, _STEPS if inputs is None else len(inputs))
        frame: pl.DataFrame = tracker.forecast_many(
            steps, request.levels, None if inputs is None else inputs[:steps]
        )
    except InputError as error:
        raise InputError(error if key is None else f"key {key!r}: {error}") from None
    return frame


def _steps(tracker: Tracker, asked: int | str | None, otherwise: int) -> int:
    if not isinstance(asked, str):
        return otherwise if asked is None else asked
    state, timeline, clock = tracker.stream.state, tracker.timeline, tracker.stream.clock
    if state is None or math.isnan(step := times_to_come(state, timeline, clock, 1).step):
        raise InputError(f"--steps {asked} needs times; give a number of rows")
    steps = math.ceil(seconds_in("--steps", asked) / step - 1e-6)
    if steps > MAX_FORECAST_STEPS:
        raise InputError(
            f"--steps {asked} is {steps:,} rows, and the limit is {MAX_FORECAST_STEPS:,}; try --every"
        )
    # The schedule may leave some out.
    ahead = times_to_come(state, timeline, clock, max(steps, 1)).seconds - timeline.settled_time
    return max(int(np.count_nonzero(ahead < (steps + 0.5) * step)), 1)


def _joined(paths: Mapping[Key, pl.DataFrame], by: Sequence[str]) -> dict[str, pl.Series]:
    """A key that has had too few times to show its step has rows without any, unless no key has one."""
    kind = next((path["time"].dtype for path in paths.values() if not path["time"].dtype.is_integer()), None)
    blank = pl.lit(None, kind).alias("time")
    frame = pl.concat(
        path if kind in (None, path["time"].dtype) else path.with_columns(blank) for path in paths.values()
    )
    columns = frame.fill_nan(None).to_dict()
    if None in paths:
        return columns
    keys = pl.Series([key or None for key, path in paths.items() for _ in range(len(path))], dtype=pl.String)
    require_apart(by, columns)
    return {"time": columns["time"]} | dict(zip(by, key_columns(keys, len(by)), strict=True)) | columns


def _draw(
    request: ForecastRequest,
    trackers: Mapping[Key, Tracker],
    pasts: Mapping[Key, Floats],
    paths: Mapping[Key, pl.DataFrame],
) -> None:
    from seenbefore.report.plotting import Lane, plot_forecast

    lanes = []
    for key, path in paths.items():
        tracker, times = trackers[key], path["time"]
        past = padded(pasts.get(key, np.empty((0, 2))), 2 + len(tracker.channels))
        past = past[-max(_PAST_SHOWN * len(path), _LEAST_PAST) :]
        if times.dtype.is_integer():
            past_times: Any = past[:, 1]
        else:
            past = past[~np.isnan(past[:, 0])]
            past_times = as_times(past[:, 0], tracker.timeline.reading.kind).to_numpy()
        for index, channel in enumerate(tracker.channels):
            quantiles = {level: path[f"{channel}_q{level}"].to_numpy() for level in request.levels}
            title, mean = channel if key is None else f"{key}: {channel}", path[f"{channel}_mean"].to_numpy()
            lanes.append(Lane(title, past_times, past[:, 2 + index], times.to_numpy(), mean, quantiles))
    pictures.save(plot_forecast(lanes), str(request.plot))
