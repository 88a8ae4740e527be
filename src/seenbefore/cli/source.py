"""One input's rows on their way to the tracker, and what their times say of the input as a whole."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np

from seenbefore._utils.errors import InputError
from seenbefore._utils.wording import counted
from seenbefore.cli.request import Request
from seenbefore.cli.signals import Stopped
from seenbefore.cli.state_file import ONLY_KEY, Answer, Saved
from seenbefore.cli.terminal import warn
from seenbefore.io.column_names import names_calendar_field
from seenbefore.io.keys import group
from seenbefore.io.time_warnings import set_back_notice
from seenbefore.io.times.stamps import Stamps
from seenbefore.io.times.timeline import Timeline
from seenbefore.tables import Block, Table

_BACKLOG = 50  # So many lines at once are not live, and more will follow without a wait.


class Passage:
    def __init__(self, request: Request, state: Saved, table: Table, index: int) -> None:
        self.is_timed = request.time is not None or not names_calendar_field(table.time or "")
        """A column such as `hour`, if it is only a guess, says nothing of the rows' order."""
        self.rows = self.skipped = 0
        self._request, self._state, self._table, self._index = request, state, table, index
        self._label = "standard input" if request.files[index] == "-" else request.files[index]
        self._set_back: list[Any] = []
        self._is_skipping = False

    def held_back(self, blocks: Iterator[Block]) -> Iterator[Block]:
        """The same blocks, but the first waits for as long as the next could show its rows to be old."""
        held: list[Block] = []
        try:
            for block in blocks:
                held.append(block)
                if self._request.live and len(block) < _BACKLOG:
                    break
                is_due = self._request.live or len(held).bit_count() == 1  # A file's trials stay linear.
                if is_due and not any(one.awaits_rows for one, _ in self._trial(Block.joined(held))):
                    break
        except Stopped:
            yield from [Block.joined(held)] if held else []
            raise
        yield from [Block.joined(held)] if held else []
        held.clear()
        yield from blocks

    def track(self, block: Block) -> Answer:
        request, stamps = self._request, self._open(block) if not self.rows else self._stamps(block)
        try:
            answer = self._state.track(
                block,
                stamps,
                learn=not request.no_learn,
                quantiles=request.quantiles or None,
            )
        except InputError as error:
            raise InputError(f"{self._label}: {error}") from None
        self.rows, self.skipped = self.rows + len(block), self.skipped + answer.skipped
        times = answer.block.times
        set_back = [] if times is None else [times[row] for row in answer.result.set_back]
        if not request.live:
            self._set_back.extend(set_back)
        elif set_back:
            warn(set_back_notice(set_back))
        if request.live and answer.skipped and not self._is_skipping:
            warn("skipping rows that are already tracked; --restart would track them again")
        self._is_skipping = answer.skipped > 0
        return answer

    def _stamps(self, block: Block) -> Stamps | None:
        """A feed is never stopped for its order."""
        stamps = self._state.stamps(block, is_timed=self.is_timed, opens=not self.rows)
        return stamps if stamps is None or self._request.live else stamps._replace(extent="part")

    def _open(self, block: Block) -> Stamps | None:
        """Each file after the first is a new recording, unless it opens with rows already tracked."""
        if self._request.restart or (self._index and not any(overlaps for _, overlaps in self._trial(block))):
            self._state.restart(skip_seen=not self._request.restart)
        stamps = self._stamps(block)
        if stamps is not None and stamps.is_unread and self.is_timed and not self._request.live:
            warn(f"{self._label}: the times cannot be read for certain, so rows are counted instead")
        return stamps

    def _trial(self, block: Block) -> Iterator[tuple[Timeline, bool]]:
        """Each known key's timeline as these rows would leave it, and whether the first would be skipped."""
        if self._request.no_learn or self._request.restart or not (self._state.resumed or self._index):
            return
        if (stamps := self._stamps(block)) is None:
            return
        values = self._state.as_compared(block)
        positions = {ONLY_KEY: np.arange(len(block))} if block.keys is None else group(block.keys)
        for key, rows in positions.items():
            if (timeline := self._state.timeline(key)) is not None:
                with suppress(InputError):  # Tracking them will say so.
                    kept = (trial := timeline.copy()).admit(stamps.at(rows, None), values[rows], True).kept
                    yield trial, kept is not None and not kept[0]

    def finish(self) -> list[str]:
        """Lines for the summary."""
        lines = [f"skipped {counted(self.skipped, 'row')} already tracked"] if self.skipped else []
        lines += [set_back_notice(self._set_back)] if self._set_back else []
        return [f"{self._label}: {line}" for line in lines]
