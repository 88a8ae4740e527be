"""One file or feed on its way through the pipeline, with its checks and warnings."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from seenbefore._utils.errors import InputError
from seenbefore._utils.wording import counted
from seenbefore.cli.request import Request
from seenbefore.cli.signals import Stopped
from seenbefore.cli.state_file import Pipeline, Tracked, positions
from seenbefore.cli.terminal import warn
from seenbefore.io.cells import quoted
from seenbefore.io.column_names import names_calendar_field
from seenbefore.io.rows import default_names
from seenbefore.io.time_warnings import set_back_notice
from seenbefore.io.times.stamps import Stamps
from seenbefore.io.times.timeline import Timeline
from seenbefore.tables import Block, Table, open_table
from seenbefore.tables.names import find, listed

_BACKLOG = 50  # So many lines at once are not live, and more will follow without a wait.
# Each call to a key's tracker has a fixed cost, so a fleet's blocks are joined until that is small.
_ROWS_A_KEY = 1000
_MOST_JOINED_CELLS = 24_000_000
_CELLS_BESIDE_CHANNELS = 7  # A row's time, key and results.


@contextmanager
def open_source(request: Request, state: Pipeline, index: int, warned: set[str]) -> Iterator["Source"]:
    """Opens one of `request.files`. `warned` holds what has been said of the earlier ones' channels."""
    options: dict[str, Any] = request.reading | {"known": state.heading}
    may_add = not request.pivot  # There, to name one tag is to leave out the others.
    if may_add and (asked := options["columns"]):
        options["columns"] = [*asked, *state.absent_totals(asked)]
    with open_table(request.files[index], on_malformed=warn, **options) as table:
        if not (absent := state.absent_totals([*table.channels, *state.heading.channels])):
            yield Source(request, state, table, index, warned)
            return
        if table.live or not may_add:
            columns = [*table.channels, *table.skipped, *filter(None, [table.time]), *table.key_columns]
            raise InputError(
                f"--rate needs a channel, and {find(absent[0], columns)!r} was not taken for one; "
                "name the channels with --columns"
            )
    options["columns"] = [*table.channels, *absent]  # Unasked, a large total can pass for a time.
    with open_table(request.files[index], on_malformed=warn, **options) as table:
        yield Source(request, state, table, index, warned)


class Source:
    def __init__(self, request: Request, state: Pipeline, table: Table, index: int, warned: set[str]) -> None:
        self.table, self.rows, self.skipped = table, 0, 0
        self.is_timed = request.time is not None or not names_calendar_field(table.time or "")
        """A column such as `hour`, if it is only a guess, says nothing of the rows' order."""
        self._request, self._state, self._index, self._warned = request, state, index, warned
        self._how: dict[str, Any] = {"learn": not request.no_learn, "quantiles": request.quantiles or None}
        self._set_back: list[Any] = []
        self._is_skipping = False
        self._check_channels()

    def _check_channels(self) -> None:
        """Refuse what is likely the wrong file."""
        request, own, given = self._request, self._state.model.columns, set(self.table.channels)
        if not own or given == set(own):
            return
        if given.isdisjoint(own) and own == default_names(len(own)):  # It was given arrays.
            fault = None if len(own) == len(given) else f"choose {len(own)} with --columns"
        elif given.isdisjoint(own):
            fault = "rename its columns if they are the same"
        elif all(re.fullmatch(r"column_\d+", name) for name in given) and not request.columns:
            fault = "give it a header that says which is which"
        else:
            fault = None
            self._warn_once([name for name in own if name not in given], "is absent, and counts as missing")
        if fault:
            origin = request.template or (request.state if self._state.resumed else request.files[0])
            raise InputError(
                f"{origin} has the channels {listed(own)}, and {self.table.label} has "
                f"{listed(self.table.channels)}; {fault}, or track them apart"
            )

    def _warn_once(self, channels: Iterable[str], words: str) -> None:
        for name in channels:
            if (message := f"{quoted(name)} {words}") not in self._warned:
                self._warned.add(message)
                warn(f"{self.table.label}: {message}")

    def blocks(self) -> Iterator[Block]:
        """The first block waits for as long as the next could show its rows to be old."""
        is_joined = self.table.key_columns and not self._request.live
        blocks = self._joined_blocks() if is_joined else self.table.blocks()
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

    def _joined_blocks(self) -> Iterator[Block]:
        most = _MOST_JOINED_CELLS // (len(self.table.channels) + _CELLS_BESIDE_CHANNELS)
        waiting: list[Block] = []
        keys = 0
        for block in self.table.blocks():
            waiting.append(block)
            keys = max(keys, 0 if block.keys is None else block.keys.n_unique())
            if sum(map(len, waiting)) >= min(most, _ROWS_A_KEY * keys):
                yield Block.joined(waiting)
                waiting = []
        if waiting:
            yield Block.joined(waiting)

    def track(self, block: Block) -> Tracked:
        stamps = self._stamps(block) if self.rows else self._begin(block)
        earlier = self._state.heading.channels
        try:
            tracked = self._state.track(block, stamps, **self._how)
        except InputError as error:
            raise InputError(f"{self.table.label}: {error}") from None
        self.rows, self.skipped = self.rows + len(block), self.skipped + tracked.skipped
        times = tracked.block.times
        set_back = [] if times is None else [times[row] for row in tracked.result.set_back]
        if not self._request.live:
            self._set_back.extend(set_back)
        elif set_back:
            warn(set_back_notice(set_back))
        if self._request.live and tracked.skipped and not self._is_skipping:
            warn("skipping rows that are already tracked; --restart would track them again")
        self._is_skipping = tracked.skipped > 0
        known = self._state.heading.channels
        self._warn_once(known[len(earlier) :] if earlier else (), "joined the channels")
        if known and self._request.no_learn:
            unknown = (name for name in block.heading.channels if name not in known)
            self._warn_once(unknown, "is no channel yet, and --no-learn adds none")
        return tracked

    def finish_grid(self) -> Tracked | None:
        return self._state.finish_grid(**self._how)

    def _stamps(self, block: Block) -> Stamps | None:
        """A feed is never stopped for its order."""
        stamps = self._state.stamps(block, is_timed=self.is_timed, opens=not self.rows)
        return stamps if stamps is None or self._request.live else stamps._replace(extent="part")

    def _begin(self, block: Block) -> Stamps | None:
        """Each file after the first is a new recording, unless it opens with rows already tracked."""
        if self._request.restart or (self._index and not any(overlaps for _, overlaps in self._trial(block))):
            self._state.restart(skip_seen=not self._request.restart)
        stamps = self._stamps(block)
        if stamps is not None and stamps.is_unread and self.is_timed and not self._request.live:
            warn(f"{self.table.label}: the times cannot be read for certain, so rows are counted instead")
        return stamps

    def _trial(self, block: Block) -> Iterator[tuple[Timeline, bool]]:
        """Each known key's timeline as these rows would leave it, and whether the first would be skipped."""
        if self._request.no_learn or self._request.restart or not (self._state.resumed or self._index):
            return
        if (stamps := self._stamps(block)) is None:
            return
        values = self._state.as_compared(block)
        for key, rows in positions(block).items():
            if (timeline := self._state.timeline(key)) is not None:
                with suppress(InputError):  # Tracking them will say so.
                    kept = (trial := timeline.copy()).admit(stamps.at(rows, None), values[rows], True).kept
                    yield trial, kept is not None and not kept[0]

    def notes(self) -> list[str]:
        """Lines for the summary."""
        lines = [f"skipped {counted(self.skipped, 'row')} already tracked"] if self.skipped else []
        lines += [set_back_notice(self._set_back)] if self._set_back else []
        return [f"{self.table.label}: {line}" for line in lines]
