"""The blocks that a live feed has answered since its state was last saved, in a folder beside the state.

A block is written here before it is answered. Tracking is deterministic, so after a kill these blocks bring
the saved state up to the last answer. Saving the state for each answer instead would be too slow for a fleet.
"""

import io
import json
import os
import stat
import zipfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple, Self

from seenbefore._utils.files import writing_to
from seenbefore.tables import Block
from seenbefore.tables.appending import Addition
from seenbefore.tables.options import Heading


class Position(NamedTuple):
    """Names an entry. A state holds the position of the first entry that it has not seen."""

    feed: int
    """Drawn at random by each run, so that no state takes up the entries of another."""
    number: int

    def moved(self, entries: int) -> Self:
        return self._replace(number=self.number + entries)


class Entry(NamedTuple):
    """A block, how it was tracked, and what it adds to the output files."""

    block: Block
    learn: bool
    alert_settings: dict[str, Any] | None
    additions: list[Addition]
    is_timed: bool = True
    """False if the times are only to be shown."""
    forgotten: Sequence[str] = ()
    """The keys that were dropped after it."""

    def to_bytes(self) -> bytes:
        """A zip archive, in which a torn or damaged entry shows."""
        places = [(addition.path, addition.offset) for addition in self.additions]
        buffer = io.BytesIO()
        with zipfile.ZipFile(buffer, "w") as archive:
            channels, words, left_out = self.block.heading
            about = [channels, self.learn, self.alert_settings, places, self.is_timed, self.forgotten]
            archive.writestr("about", json.dumps([*about, words, left_out]))
            archive.writestr("block", self.block.to_bytes())
            for index, addition in enumerate(self.additions):
                archive.writestr(str(index), addition.data)
        return buffer.getvalue()

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            channels, learn, alert_settings, places, *more = json.loads(archive.read("about"))
            additions = [
                Addition(path, offset, archive.read(str(index)))
                for index, (path, offset) in enumerate(places)
            ]
            defaults: list[Any] = [True, (), {}, ()]  # For what earlier releases did not write.
            is_timed, forgotten, words, left_out = more + defaults[len(more) :]
            heading = Heading(tuple(channels), {name: tuple(words[name]) for name in words}, tuple(left_out))
            block = Block.from_bytes(archive.read("block"), heading)
        return cls(block, learn, alert_settings, additions, is_timed, forgotten)


class Journal:
    """One file for each entry, so that old ones can be dropped while new ones are written."""

    def __init__(self, state_path: str) -> None:
        self._state = Path(os.path.realpath(state_path))
        self._folder = self._state.with_name(f"{self._state.name[:200]}.journal")

    def create(self) -> None:
        """The entries hold raw rows, so they are as private as the state."""
        mode = stat.S_IMODE(self._state.stat().st_mode) if self._state.exists() else 0o666
        self._folder.mkdir(mode | (mode & 0o444) >> 2, exist_ok=True)  # Whoever may read may enter.

    def write(self, position: Position, entry: Entry) -> None:
        with writing_to(self._folder):
            self._path(position).write_bytes(entry.to_bytes())

    def read(self, position: Position) -> Entry | None:
        """None for an entry that is absent, or that is torn and so was never answered."""
        try:
            return Entry.from_bytes(self._path(position).read_bytes())
        except (FileNotFoundError, zipfile.BadZipFile):
            return None

    def keep_from(self, position: Position | None) -> None:
        """Drop what a state at `position` does not need. With None that is the whole journal."""
        for path in self._folder.glob("*-*.entry"):
            feed, _, number = path.stem.partition("-")
            if position is None or feed != str(position.feed) or int(number) < position.number:
                path.unlink(missing_ok=True)
        if position is None:
            with suppress(OSError):
                self._folder.rmdir()

    def _path(self, position: Position) -> Path:
        return self._folder / f"{position.feed}-{position.number}.entry"
