"""The pipeline of grid, rates, trackers and alerts, and the state file that holds it."""

import base64
import heapq
import io
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from operator import itemgetter
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple, NoReturn, Self

import numpy as np
import polars as pl

from seenbefore._utils.atomic import replacing
from seenbefore._utils.checks import Floats
from seenbefore._utils.errors import InputError
from seenbefore._utils.lengths import seconds_in
from seenbefore.alerts.alerts import Alerts
from seenbefore.alerts.patterns import Patterns
from seenbefore.alerts.turn import Step, Turn
from seenbefore.cli.journal import Journal, Position
from seenbefore.cli.request import Request
from seenbefore.events.visits import Wholes
from seenbefore.fleet import Fleet, FleetRun
from seenbefore.io import alignment
from seenbefore.io.keys import group
from seenbefore.io.rows import relayed
from seenbefore.io.times.reading import PLAIN, Reading
from seenbefore.io.times.stamps import Stamps
from seenbefore.io.times.timeline import Timeline
from seenbefore.preprocessing.counters import Rates
from seenbefore.preprocessing.grid import Grid, Gridded
from seenbefore.run import Run
from seenbefore.state import envelope
from seenbefore.state.memory import records
from seenbefore.tables import Block
from seenbefore.tables.appending import Addition
from seenbefore.tables.names import listed, matching
from seenbefore.tables.options import Heading
from seenbefore.tracker.tracker import Tracker

Key = str | None  # None stands for the only stream.
ONLY_KEY = ""  # What a grid knows it by.


class Tracked(NamedTuple):
    block: Block
    """The rows that `result` is about, which have been through the grid and the rates."""
    result: Run | FleetRun
    skipped: int

    @property
    def runs(self) -> Mapping[Any, Run]:
        """Those that have rows."""
        runs: Mapping[Any, Run] = (
            self.result.runs if isinstance(self.result, FleetRun) else {None: self.result}
        )
        return {key: run for key, run in runs.items() if len(run)}

    def place(self, key: Key, row: int) -> int:
        """Where a key's row stands among all the block's."""
        if not isinstance(self.result, FleetRun):
            return row
        return int(self.result.positions[str(key)].item(row - self.result.runs[str(key)].first_row))

    def times_at(self, key: Key, places: Wholes) -> pl.Series | None:
        """The times at these places among a key's rows."""
        if self.block.times is None:
            return None
        if isinstance(self.result, FleetRun):
            return self.block.times.gather(self.result.positions[str(key)][places])
        return self.block.times.gather(
            np.flatnonzero(self.result.kept)[places] if self.result.skipped else places
        )


@dataclass
class Pipeline:
    model: Tracker | Fleet
    resumed: bool = False
    grid: Grid | None = None
    rates: Rates | None = None
    """They come after the grid, so that a total which is logged on change has the rate 0 while it holds."""
    alerts: dict[Key, Alerts] = field(default_factory=dict)
    patterns: Patterns = field(default_factory=Patterns)
    alert_settings: dict[str, Any] | None = None
    """None when no alerts are wanted."""
    position: Position | None = None
    """Where the journal goes on, unless the last feed came to an orderly end."""
    interrupted: Sequence[Addition] = ()
    """That feed's last additions to its files, which it may not have finished."""

    @property
    def trackers(self) -> Mapping[Any, Tracker]:
        return self.model if isinstance(self.model, Fleet) else {None: self.model}

    @property
    def names(self) -> set[str]:
        """Those of every key's regimes, and of the template that new keys start from."""
        template = self.model.template if isinstance(self.model, Fleet) else None
        trackers = [*self.trackers.values(), *([] if template is None else [template])]
        return {name for tracker in trackers for name in tracker.stream.name_of.values()}

    @property
    def latest_times(self) -> dict[Key, float]:
        """NaN for a key that has had no time."""
        return {key: float(tracker.timeline.clock["latest"]) for key, tracker in self.trackers.items()}

    @property
    def heading(self) -> Heading:
        return heading_of(self.model)

    def absent_totals(self, channels: Sequence[str]) -> list[str]:
        """The columns of `--rate` that are not among these channels."""
        return [name for name in self.rates.columns if not matching(name, channels)] if self.rates else []

    def timeline(self, key: str) -> Timeline | None:
        """That of whatever a key's rows reach first."""
        if (front := self.grid or self.rates) is not None:
            return front.timeline(key)
        tracker = self.model.get(key) if isinstance(self.model, Fleet) else self.model
        return None if tracker is None else tracker.timeline

    def as_compared(self, block: Block) -> Floats:
        """A block's values, in the order and the codes that those timelines have."""
        front = self.model.schema if self.grid is None else self.grid.channels
        rows, known = alignment.accepted(relayed(block.values, *block.heading), front, True)
        return self.rates.compared(rows.values, known.names) if self.rates and not self.grid else rows.values

    def stamps(self, block: Block, *, is_timed: bool, opens: bool) -> Stamps | None:
        """A block's times, which nothing may refuse unless the caller says otherwise."""
        if block.times is None:
            return None
        front = self.model if self.grid is None else self.grid
        reading = front.timeline.reading if isinstance(front, Tracker) else front.reading
        return (Stamps.read if is_timed else Stamps.as_labels)(block.times, reading)._replace(
            extent="unchecked", opens=opens
        )

    def restart(self, *, skip_seen: bool) -> None:
        for part in (self.model, self.grid, self.rates):
            if part is not None:
                part.restart(skip_seen=skip_seen)

    def track(self, block: Block, stamps: Stamps | None, *, learn: bool, quantiles: Any = None) -> Tracked:
        if self.grid is None:
            return self._track_rows(block, stamps, learn, quantiles)
        keys = np.full(len(block), ONLY_KEY) if block.keys is None else block.keys
        points = self.grid.update(relayed(block.values, *block.heading), by=keys, time=stamps, learn=learn)
        tracked = self._track_points(points, self.grid, learn, quantiles)
        if isinstance(self.model, Fleet) and not learn and not self.model.has_template:
            self.grid.forget(key for key in group(keys) if key not in self.model)
        return tracked

    def finish_grid(self, *, learn: bool, quantiles: Any) -> Tracked | None:
        """Track the grid's points that wait for more rows at their stamp, if there are any."""
        if self.grid is None or not len((points := self.grid.finish()).values):
            return None
        return self._track_points(points, self.grid, learn, quantiles)

    def _track_points(self, points: Gridded, grid: Grid, learn: bool, quantiles: Any) -> Tracked:
        keys = points.keys if isinstance(self.model, Fleet) else None
        heading = Heading(grid.columns, grid.channels.words, grid.channels.left_out)
        block = Block(points.values, points.times, keys, heading)
        reading = Reading.of_unit(PLAIN).of_kind(grid.reading.kind)  # There may be no point to show the kind.
        stamps = Stamps.read(block.times, reading)._replace(extent="unchecked", are_new=True)
        return self._track_rows(block, stamps, learn, quantiles)._replace(skipped=points.skipped)

    def _track_rows(self, block: Block, stamps: Stamps | None, learn: bool, quantiles: Any) -> Tracked:
        # In the model's order and codes from the start, so that rates see only channels added.
        rows, known = alignment.accepted(relayed(block.values, *block.heading), self.model.schema, learn)
        left_out, length = block.heading.left_out, len(block)
        block = replace(block, values=rows.values)
        if self.rates is not None:
            values, kept = self.rates.follow(rows.values, known.names, positions(block), stamps, learn=learn)
            times, keys = (None if part is None else part.filter(kept) for part in (block.times, block.keys))
            block = Block(values[kept], times, keys)
            if stamps is not None:
                stamps = stamps._replace(extent="unchecked", are_new=True).at(kept, times)
        how: dict[str, Any] = {"time": stamps, "learn": learn, "quantiles": quantiles}
        rows = relayed(block.values, known.names, rows.words, left_out)
        if isinstance(self.model, Fleet):
            result: Any = self.model.update_many(rows, by=block.keys, **how)
            if self.rates is not None and not learn:  # Keys that get no tracker must not fill the memory.
                self.rates.forget(key for key in result.positions if key not in self.model)
        else:
            result = self.model.update_many(rows, **how)
        return Tracked(block, result, length - len(block) + result.skipped)

    def forget(self, keys: Sequence[str]) -> None:
        for part in (self.model, self.grid, self.rates):
            if isinstance(part, Fleet | Grid | Rates):
                part.forget(keys)
        for key in keys:
            self.alerts.pop(key, None)

    def set_alerts(self, settings: dict[str, Any] | None) -> None:
        """Go on with these settings from where each key's alerts left off."""
        if settings is not None and settings != self.alert_settings:
            for key, earlier in self.alerts.items():
                self.alerts[key] = Alerts(**settings, patterns=self.patterns)
                self.alerts[key].resume(earlier.to_json())
        self.alert_settings = settings

    def find_incidents(self, tracked: Tracked) -> dict[Key, Turn]:
        """Keys share their patterns, so their incidents are taken in the order in which their rows came."""
        if self.alert_settings is None:
            return {}

        def placed(key: Key, steps: Iterator[Step]) -> Iterator[Step]:
            return ((tracked.place(key, row), take) for row, take in steps)

        turns = {}
        for key, run in tracked.runs.items():
            if key not in self.alerts:
                self.alerts[key] = Alerts(**self.alert_settings, patterns=self.patterns)
            turns[key] = self.alerts[key].turn(run)
        for _, take in heapq.merge(
            *(placed(key, turn.steps()) for key, turn in turns.items()), key=itemgetter(0)
        ):
            take()
        return turns

    def write_to(self, file: BinaryIO) -> None:
        alerts = [[key, alerts.to_json()] for key, alerts in self.alerts.items()]
        parts = {
            "alerts": alerts,
            "patterns": self.patterns.to_json() if self.patterns else None,
            "journal": self.position,
            "grid": _as_text(self.grid),
            "rates": _as_text(self.rates),
        }
        self.model.write_to(file, {name: value for name, value in parts.items() if value})

    def save(self, path: str) -> None:
        with replacing(path) as file:
            self.write_to(file)

    def _catch_up(self, journal: Journal, position: Position) -> None:
        """Track again what a feed answered after this state was saved."""
        last = journal.read(position.moved(-1))
        while (entry := journal.read(position)) is not None:
            self.set_alerts(entry.alert_settings)
            stamps = self.stamps(entry.block, is_timed=entry.is_timed, opens=False)
            self.find_incidents(self.track(entry.block, stamps, learn=entry.learn))
            self.forget(entry.forgotten)
            last, position = entry, position.moved(1)
        self.position, self.interrupted = position, () if last is None else last.additions

    @classmethod
    def load(cls, path: str) -> Self:
        with envelope.opened(path) as file:
            header, body = envelope.read(file)
            kind = Fleet if header.get("holds") == "fleet" else Tracker
            saved = cls(kind.read_from(header, body), resumed=True)
            with envelope.refusing_damage():
                places = dict(header.get("alerts", ()))
                if "patterns" in header:
                    saved.patterns = Patterns.from_json(header["patterns"])
                position = Position(*map(int, header["journal"])) if "journal" in header else None
                grid, rates = (base64.b64decode(header.get(part, "")) for part in ("grid", "rates"))
            saved.grid = _read_grid(grid) if grid else None
            saved.rates = Rates.from_bytes(rates) if rates else None
            for key, place in places.items():
                saved.alerts.setdefault(key, Alerts(patterns=saved.patterns)).resume(place)
            if position is not None:
                saved._catch_up(Journal(path), position)
        return saved

    @classmethod
    def open(cls, request: Request) -> Self:
        """Resume from `--state` if it exists, or else begin from `--template`, or else afresh."""
        path, every, rate = request.state, request.every, request.rate
        if path is not None and os.path.exists(path):
            saved = cls.load(path)
            saved._require_same(path, request)
            if request.files and bool(request.by) != isinstance(saved.model, Fleet):
                fault = "one stream, so leave out --by" if request.by else "a fleet, so give --by"
                raise InputError(f"{path} holds {fault}, or name another --state")
            if request.template and isinstance(saved.model, Fleet) and not saved.model.has_template:
                raise InputError(
                    f"{path} was saved without --template; leave it out, or name another --state"
                )
            return saved
        if request.template is None:
            model = Fleet(**request.options) if request.by else Tracker(**request.options)
        else:
            template = cls.load(request.template)
            if not isinstance(template.model, Tracker):
                raise InputError(
                    f"--template needs the state of one stream, and {request.template} holds a fleet"
                )
            template._require_same(request.template, request)
            model = Fleet(template=template.model) if request.by else template.model.as_template()
            # Its regimes mean the same only on the same grid, and for the same rates.
            every, rate = (
                template.grid and template.grid.every,
                template.rates.columns if template.rates else (),
            )
        grid = None if every is None else Grid(every, model.options["max_gap"], model.options["time_unit"])
        return cls(model, grid=grid, rates=Rates(rate) if rate else None)

    def _require_same(self, path: str, request: Request) -> None:
        """Refuse a flag that differs from what this state has learned under."""

        def refuse(flag: str, how: str) -> NoReturn:
            raise InputError(f"{path} was saved {how}; leave out {flag}, or name another --state")

        rate, every = request.rate, request.every
        totals = self.rates.columns if self.rates else ()
        if rate and (self.absent_totals(rate) or not all(matching(name, totals) for name in rate)):
            refuse("--rate", f"with --rate {listed(totals)}" if totals else "without --rate")
        if every is not None and (self.grid is None or self.grid.every != seconds_in("--every", every)):
            refuse("--every", f"with --every {self.grid.every:g}" if self.grid else "without --every")
        asked = type(self.model)(**request.options).options
        for name, given in request.options.items():
            if (earlier := self.model.options[name]) != asked[name]:
                flag = f"--{name.replace('_', '-')}"
                refuse(flag, f"with {flag} {earlier}, not {given}")


def heading_of(model: Tracker | Fleet) -> Heading:
    """What it has made of earlier tables. One that was given arrays has no names to match."""
    known = model.schema
    return Heading(known.names, known.words, known.left_out) if known.are_named else Heading()


def _read_grid(data: bytes) -> Grid:
    """0.2.0 saved each key's last time and values, and a fleet that had followed the rows."""
    header, body = envelope.read(io.BytesIO(data))
    if "places" not in header:
        return Grid.read_from(header, body)
    with envelope.refusing_damage():
        fleet = Fleet.from_bytes(body.read(body.left))
        grid = Grid(header["every"], fleet.options["max_gap"])
        grid.reading, grid.channels = fleet.reading, fleet.schema
        for key, tracker in fleet.items():
            if key in header["places"] and tracker.stream.state is not None:
                time, held = header["places"][key]
                record = records.grid_stream_from(tracker.stream.state, grid.blank, time, grid.every)
                grid.resume(key, tracker.timeline, record, held)
    return grid


def _as_text(part: envelope.Saveable | None) -> str | None:
    return None if part is None else base64.b64encode(part.to_bytes()).decode()


def positions(block: Block) -> Mapping[str, Any]:
    """The places of each key's rows."""
    return {ONLY_KEY: np.arange(len(block))} if block.keys is None else group(block.keys)


@contextmanager
def reserved(path: str | None) -> Iterator[None]:
    """Keep a second command off a state file, since one of the two would undo the other's work."""
    if path is None or os.name != "posix":
        yield
        return
    import fcntl

    target = Path(os.path.realpath(path))
    marker = target.with_name(f".{target.name[:200]}.lock")
    if not os.access(target.parent, os.W_OK):
        raise InputError(f"{path}: its folder does not exist or cannot be written to")
    with open(marker, "ab") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            if not os.fstat(file.fileno()).st_nlink:  # Its last holder has just removed it.
                raise BlockingIOError
        except BlockingIOError:
            raise InputError(f"{path} is in use by another seenbefore; stop that one first") from None
        try:
            yield
        finally:
            with suppress(OSError):
                marker.unlink()
