"""`seenbefore forecast`: track the files in memory, and write the path ahead. No state is changed."""

import io
import math
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from seenbefore._utils.atomic import replacing
from seenbefore._utils.checks import Floats
from seenbefore._utils.errors import InputError
from seenbefore._utils.lengths import seconds_in
from seenbefore._utils.limits import MAX_FORECAST_STEPS
from seenbefore.cli.channels import ChannelWatch
from seenbefore.cli.rates import open_with_totals
from seenbefore.cli.request import Request, require_place
from seenbefore.cli.source import Passage
from seenbefore.cli.state_file import Key, Saved, runs_of
from seenbefore.cli.terminal import warn
from seenbefore.forecast.distribution import checked_levels
from seenbefore.io.arrays import padded
from seenbefore.io.keys import group, key_columns
from seenbefore.io.rows import relayed, require_numbers
from seenbefore.io.times.future import as_times, schedule
from seenbefore.run import Run
from seenbefore.state import envelope
from seenbefore.tables import open_table, open_writer, require_distinct
from seenbefore.tables.appending import write_all
from seenbefore.tracker.tracker import Tracker

_STEPS = 24
_PICTURES = ("png", "svg", "pdf")
_PAST_SHOWN, _LEAST_PAST = 4, 100  # The rows in a plot before the forecast: for each step, and at least.


@dataclass(frozen=True)
class Wish:
    """What was asked for, beside how to read and track the files."""

    steps: Any
    levels: list[float]
    future: str | None
    output: str
    plot: str | None

    def check(self, request: Request) -> None:
        checked_levels(self.levels)
        if not (self.steps is None or type(self.steps) is int):
            seconds_in("--steps, unless it is a whole number,", str(self.steps))
        if self.plot is not None and self.picture_format not in _PICTURES:
            raise InputError(f"--plot takes a .png, .svg or .pdf file, not {self.plot}")
        targets = {"--output": self.output} | ({} if self.plot is None else {"--plot": self.plot})
        for flag, path in targets.items():
            require_place(flag, path)
        for path in filter(None, (*request.files, request.state, self.future)):
            require_distinct(path, targets)

    @property
    def picture_format(self) -> str:
        return os.path.splitext(self.plot or "")[1][1:].lower()


def run(request: Request, wish: Wish) -> None:
    if request.state is None and request.files and envelope.is_state(request.files[0]):
        request = replace(request, state=request.files[0], files=request.files[1:])
    if not request.files and request.state is None:
        raise InputError("there is nothing to forecast from; give a file, or a --state")
    if request.state is not None and not os.path.exists(request.state):
        raise InputError(f"{request.state} does not exist; first track some rows with that --state")
    wish.check(request)
    if wish.plot is not None:
        _require_matplotlib()
    keyed = bool(request.by) if request.files else _holds_fleet(str(request.state))
    state = Saved.open(request.state, request.options, keyed=keyed, every=request.every, rate=request.rate)
    pasts: dict[Key, Floats] = {}
    for key, found in _runs(request, state):
        if wish.plot is not None:
            pasts[key] = _with_run(pasts.get(key), found)
    coming = _inputs_to_come(request, wish, state)
    paths = {
        key: _path(key, tracker, wish, coming) for key, tracker in state.trackers.items() if tracker.rows
    }
    if not paths:
        raise InputError("there is nothing to forecast from, as there were no rows")
    with open_writer(wish.output) as writer:
        writer.write(_joined(paths, request.by or ["key"]))
        if wish.plot is not None:
            _draw(wish, state.trackers, pasts, paths)


def _holds_fleet(path: str) -> bool:
    with envelope.opened(path) as file:
        return envelope.read(file)[0].get("holds") == "fleet"


def _require_matplotlib() -> None:
    try:
        import seenbefore.report.fan  # noqa: F401
    except ModuleNotFoundError as error:
        raise InputError(str(error)) from None


def _runs(request: Request, state: Saved) -> Iterator[tuple[Key, Run]]:
    channels = ChannelWatch(request, state)
    for index, path in enumerate(request.files):
        reading = request.reading | {"known": state.heading}
        with open_with_totals(path, state.rates, on_malformed=warn, **reading) as table:
            channels.open(table, path)
            passage = Passage(request, state, table, index)
            for block in passage.held_back(table.blocks()):
                yield from runs_of(passage.track(block).result).items()
                channels.follow(block)
        for line in passage.finish():
            warn(line)


def _with_run(past: Floats | None, run: Run) -> Floats:
    """The latest rows, each as its time, its number and its values."""
    seconds = np.full(len(run), np.nan) if run.stamps is None else run.stamps.seconds
    rows = np.column_stack([seconds, run.first_row + np.arange(len(run)), run.values])
    return (rows if past is None else np.vstack([padded(past, rows.shape[1]), rows]))[
        -_PAST_SHOWN * MAX_FORECAST_STEPS :
    ].copy()


def _inputs_to_come(request: Request, wish: Wish, state: Saved) -> dict[Key, Floats]:
    """By key, or under None for every key."""
    names = state.model.options["inputs"]
    if bool(names) != (wish.future is not None):
        raise InputError(
            f"a forecast needs the inputs to come; give --future with a file that has {', '.join(names)}"
            if names
            else "--future gives the inputs to come, so name them with --inputs"
        )
    if wish.future is None:
        return {}
    reading = {name: request.reading[name] for name in ("by", "decimal", "missing")}
    with open_table(wish.future, columns=names, **reading) as table:
        blocks, order = list(table.blocks()), [list(table.channels).index(name) for name in names]
    require_numbers(relayed(np.empty(0), *table.heading))
    if not blocks:
        raise InputError(f"{wish.future} has no rows")
    values = np.concatenate([block.values for block in blocks])[:, order]
    if keys := [block.keys for block in blocks if block.keys is not None]:
        return {key: values[rows] for key, rows in group(pl.concat(keys)).items()}
    return {None: values}


def _path(key: Key, tracker: Tracker, wish: Wish, coming: Mapping[Key, Floats]) -> pl.DataFrame:
    inputs = coming.get(key, coming.get(None))
    try:
        if coming and inputs is None:
            raise InputError(f"{wish.future} has no rows for it")
        steps = _steps(tracker, wish.steps, _STEPS if inputs is None else len(inputs))
        frame: pl.DataFrame = tracker.forecast_many(
            steps, wish.levels, None if inputs is None else inputs[:steps]
        )
    except InputError as error:
        raise InputError(error if key is None else f"key {key!r}: {error}") from None
    return frame


def _steps(tracker: Tracker, asked: int | str | None, otherwise: int) -> int:
    if not isinstance(asked, str):
        return otherwise if asked is None else asked
    if math.isnan(step := schedule(tracker.timeline, 1, None).step):
        raise InputError(f"--steps {asked} needs times; give a number of rows")
    steps = math.ceil(seconds_in("--steps", asked) / step - 1e-6)
    if steps > MAX_FORECAST_STEPS:
        raise InputError(
            f"--steps {asked} is {steps:,} rows, and the limit is {MAX_FORECAST_STEPS:,}; try --every"
        )
    return max(steps, 1)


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
    if taken := [name for name in by if name in columns]:
        raise InputError(f"the column {taken[0]!r} has the name of a result; rename it")
    return {"time": columns["time"]} | dict(zip(by, key_columns(keys, len(by)), strict=True)) | columns


def _draw(
    wish: Wish,
    trackers: Mapping[Key, Tracker],
    pasts: Mapping[Key, Floats],
    paths: Mapping[Key, pl.DataFrame],
) -> None:
    from seenbefore.report.fan import Lane, plot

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
            quantiles = {level: path[f"{channel}_q{level}"].to_numpy() for level in wish.levels}
            title, mean = channel if key is None else f"{key}: {channel}", path[f"{channel}_mean"].to_numpy()
            lanes.append(Lane(title, past_times, past[:, 2 + index], times.to_numpy(), mean, quantiles))
    picture = io.BytesIO()
    plot(lanes).savefig(picture, format=wish.picture_format)
    with replacing(str(wish.plot)) as file:
        write_all(file, picture.getvalue())
