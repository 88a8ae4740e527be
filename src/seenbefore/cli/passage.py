"""One input's rows on their way to the tracker, and what their times say of the input as a whole."""

from seenbefore.base.column_names import names_calendar_field
from seenbefore.base.errors import InputError
from seenbefore.cli.request import Request
from seenbefore.cli.saved import ONLY_KEY, Answer, Saved
from seenbefore.cli.terminal import warn
from seenbefore.rows.keys import group
from seenbefore.tables import Block, Table
from seenbefore.times.stamps import Stamps
from seenbefore.wording import counted


class Passage:
    def __init__(self, request: Request, state: Saved, table: Table, index: int) -> None:
        self.is_timed = request.time is not None or not names_calendar_field(table.time or "")
        """A column such as `hour`, if it is only a guess, says nothing of the rows' order."""
        self._request, self._state, self._table, self._index = request, state, table, index
        self._label = "standard input" if request.files[index] == "-" else request.files[index]
        self._rows = self._skipped = 0
        self._skipped_keys: set[str] = set()
        self._is_skipping = False

    def track(self, block: Block) -> Answer:
        request, stamps = self._request, self._open(block) if not self._rows else self._stamps(block)
        try:
            answer = self._state.track(
                block,
                stamps,
                learn=not request.no_learn,
                quantiles=request.quantiles or None,
            )
        except InputError as error:
            raise InputError(f"{self._label}: {error}") from None
        self._rows, self._skipped = self._rows + len(block), self._skipped + answer.skipped
        if self._skipped == self._rows:
            self._skipped_keys.update(_keys(block))
        if request.live and answer.skipped and not self._is_skipping:
            warn("skipping rows no later than the last one tracked; --restart begins another recording")
        self._is_skipping = answer.skipped > 0
        return answer

    def _stamps(self, block: Block) -> Stamps | None:
        """A feed is never stopped for its order."""
        stamps = self._state.stamps(block, is_timed=self.is_timed)
        if stamps is None or self._request.live:
            return stamps
        return stamps._replace(extent="part", opens_file=not self._rows)

    def _open(self, block: Block) -> Stamps | None:
        """Each file after the first is a new recording, unless it goes over the last one again."""
        if self._request.restart or (self._index and not self._overlaps(block)):
            self._state.restart()
        stamps = self._stamps(block)
        if stamps is not None and stamps.is_unread and self.is_timed and not self._request.live:
            warn(f"{self._label}: the times cannot be read for certain, so rows are counted instead")
        return stamps

    def _overlaps(self, block: Block) -> bool:
        stamps = self._stamps(block)
        if stamps is None or self._request.no_learn:
            return False
        firsts = ((self._state.timeline(key), stamps.seconds[row]) for key, row in _keys(block).items())
        return any(timeline is not None and timeline.is_overlapped_from(time) for timeline, time in firsts)

    def finish(self) -> list[str]:
        """Refuse a file that never reached the rows in the state. Gives lines for the summary."""
        timelines = filter(None, map(self._state.timeline, self._skipped_keys))
        is_older = 0 < self._rows == self._skipped and all(one.order.ties_ahead for one in timelines)
        if is_older and not self._request.live:
            raise InputError(
                f"{self._label}: its rows are all older than the last one tracked; give --restart if it is "
                "another recording, or --no-learn to score it"
            )
        skipped = f"{self._label}: skipped {counted(self._skipped, 'row')} no later than the last one tracked"
        return [skipped] if self._skipped else []


def _keys(block: Block) -> dict[str, int]:
    """Each with its first row."""
    if block.keys is None:
        return {ONLY_KEY: 0}
    return {key: int(rows[0]) for key, rows in group(block.keys).items()}
