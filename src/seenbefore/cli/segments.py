"""The visits of `--segments`, from a stream that comes in blocks, in bounded memory."""

import os
import pickle
from collections.abc import Callable, Iterator, Mapping
from typing import IO, Any

import polars as pl

from seenbefore.cli.state_file import Key
from seenbefore.events.change_log import Identities, gathered
from seenbefore.events.events import Segment
from seenbefore.events.visits import Path, Span, VisitBuilder, Wholes
from seenbefore.io.row_times import plain
from seenbefore.run import Run

Visits = list[tuple[int, Key, Segment]]  # Each with its file and its key.
TimesAt = Callable[[Key, Wholes], pl.Series | None]  # The times at these places among a key's rows.


class Segmenter:
    """Follows a live feed's events, and gives each visit when it ends."""

    def __init__(self) -> None:
        self._builders: dict[Key, VisitBuilder] = {}
        self._ended: Visits = []

    def add(self, file: int, runs: Mapping[Any, Run], times_at: TimesAt) -> Visits:
        visits, self._ended = self._ended, []
        for key, run in runs.items():
            visits += [(file, key, one) for one in self._builder(key, run.span, run.names).follow(run.events)]
        return visits

    def forget(self, key: Key) -> None:
        """Its last visit goes out with the next block."""
        if key in self._builders:
            self._ended.append((0, key, self._builders.pop(key).close()))

    def finish(self) -> Iterator[Visits]:
        yield self._ended + self._close(0)

    def _builder(self, key: Key, span: Span, names: Mapping[int, str]) -> VisitBuilder:
        if key not in self._builders:
            self._builders[key] = VisitBuilder(span, names)
        self._builders[key].span = span
        return self._builders[key]

    def _close(self, file: int) -> Visits:
        builders, self._builders = self._builders, {}
        return [(file, key, builder.close()) for key, builder in builders.items()]


class HindsightSegmenter(Segmenter):
    """Gives the visits that `Run.segments` would give for each whole recording.

    The scale and the ids are known only at the end, so blocks wait in `spool`. A backward pass over them
    settles their ids, and a forward pass builds the visits.
    """

    def __init__(self, spool: IO[bytes]) -> None:
        super().__init__()
        self._spool = spool
        self._blocks: list[tuple[int, int]] = []
        """Each one's file, and its offset in the spool."""
        self._names: dict[Key, Mapping[int, str]] = {}

    def add(self, file: int, runs: Mapping[Any, Run], times_at: TimesAt) -> Visits:
        block = []
        for key, run in runs.items():
            self._names[key], steps = run.names, gathered(run.change_log.steps)
            places = steps["start"] - run.first_row
            times = times_at(key, places.clip(0)) if len(steps) else None
            earlier_times = {row: run.time_of(row) for row in set(steps["start"][places < 0].tolist())}
            block.append(
                (key, run.span, run.gaps, run.change_log._replace(steps=[steps]), times, earlier_times)
            )
        self._blocks.append((file, self._store(block)))
        return []

    def finish(self) -> Iterator[Visits]:
        endings: dict[Key, tuple[int, Identities]] = {}
        settled = [(file, self._store(self._settle(offset, endings))) for file, offset in self._blocks[::-1]]
        latest_file = 0
        for file, offset in reversed(settled):
            visits, latest_file = self._close(latest_file) if file != latest_file else [], file
            for key, span, gaps, changes, times in self._load(offset):
                ended = self._builder(key, span, self._names[key]).change(changes, times.get, gaps)
                visits += [(file, key, visit) for visit in ended]
            yield visits
        yield self._close(latest_file)

    def _settle(self, offset: int, endings: dict[Key, tuple[int, Identities]]) -> list[Any]:
        """Each key's changes at the scale that was shown in the end, under their final ids."""
        block = []
        for key, span, gaps, log, step_times, times in self._load(offset):
            if key not in endings:
                endings[key] = log.shown, Identities(log.ids)
            (steps,), (shown, identities) = log.steps, endings[key]
            starts, ids = log.path(span.start, shown, identities)
            if step_times is not None:
                is_shown = steps["scale"] == shown
                cells = map(plain, step_times.filter(is_shown).to_list())
                times = dict(zip(steps["start"][is_shown].tolist(), cells, strict=True)) | times
            block.append((key, span._replace(regime=int(ids[0])), gaps, Path(starts[1:], ids[1:]), times))
        return block

    def _store(self, block: list[Any]) -> int:
        offset = self._spool.seek(0, os.SEEK_END)
        self._spool.write(pickle.dumps(block))
        return offset

    def _load(self, offset: int) -> Any:
        self._spool.seek(offset)
        return pickle.load(self._spool)
