"""A live feed's checkpoints: each block goes to the journal, and the whole state to disk now and then."""

import os
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Self

from seenbefore._utils.atomic import replacing
from seenbefore.cli.journal import Entry, Journal, Position
from seenbefore.cli.state_file import Pipeline
from seenbefore.cli.terminal import warn

_CHECKPOINT_SECONDS = 2.0
_CHECKPOINT_SHARE = 0.05  # The most of its time that a large fleet spends on checkpoints.


class Checkpoints:
    """Saves from a thread of its own, so that a slow disk delays no answer and an idle feed is saved too."""

    def __init__(self, path: str | None, state: Pipeline) -> None:
        self.whole = False
        """Whether the latest block was both tracked and answered."""
        self._path, self._state = path, state
        self._next: Position | None = None
        self._lock, self._changed, self._ended = threading.Lock(), threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._keep_saving, daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._ended.set()
        self._changed.set()
        self._thread.join()
        self._state.position = None  # No entry will follow.
        self._save()

    @contextmanager
    def changing(self) -> Iterator[None]:
        """A stretch in which state and outputs disagree. If it fails, what is on disk stands."""
        with self._lock:
            self.whole = False
            yield
            self.whole = True
        self._changed.set()

    def record(self, entry: Entry) -> None:
        """Make a tracked block outlast the process. Call it while `changing`, before answering."""
        if self._path is None:
            return
        journal, is_first = Journal(self._path), self._next is None
        position = self._next or Position(int.from_bytes(os.urandom(6)), 0)
        if is_first:
            journal.create()
        journal.write(position, entry)
        self._next = self._state.position = position.moved(1)
        if is_first:  # No state on disk leads to this run's entries yet.
            self._state.save(self._path)

    def _keep_saving(self) -> None:
        while self._changed.wait() and not self._ended.is_set():
            self._changed.clear()
            started = time.monotonic()
            try:
                self._save()
            except OSError as error:
                warn(f"{self._path}: the state was not saved: {error.strerror}")
            if self._ended.wait(max(_CHECKPOINT_SECONDS, (time.monotonic() - started) / _CHECKPOINT_SHARE)):
                return

    def _save(self) -> None:
        # The file closes after the lock is let go, so no answer waits for it to reach the disk.
        with ExitStack() as closing, self._lock:
            if self._path is None or not self.whole:
                return
            self._state.write_to(closing.enter_context(replacing(self._path)))
            position = self._state.position
        Journal(self._path).keep_from(position)
