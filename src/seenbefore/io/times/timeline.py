"""What one stream knows of its times: how to read them, where its clock stands, and which rows it has had."""

import base64
import datetime
import logging
from typing import Any, NamedTuple, Self, cast
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from seenbefore._utils.checks import Floats
from seenbefore._utils.errors import InputError
from seenbefore._utils.limits import FAR_LEAP_SECONDS, FAR_LEAP_STEPS
from seenbefore.io.times import admission, clock
from seenbefore.io.times.admission import LEARNS, MAY_REFUSE, OPENS, ROW, SET_BACK, SKIPPED, SKIPS, STATE
from seenbefore.io.times.history import ENTRY, RECENT_ROWS
from seenbefore.io.times.reading import Kind, Reading
from seenbefore.io.times.stamps import Stamps

_LOG = logging.getLogger("seenbefore")
_LONGEST_TIMEDELTA = 8e13
UNFOLLOWED = (Kind.NONE, Kind.TIME_OF_DAY)  # Without a date, any time may be the next.
_NO_VALUES, _NO_ROWS, _NO_ENTRIES = np.empty((0, 0)), np.empty(0, ROW), np.empty(0, ENTRY)
# The arrays are always of the compiled types, so Numba need not look at them on each call.
_admit = cast(Any, admission.admit).get_overload(cast(Any, admission.admit).signatures[0])
_STEPS_SHOWN = 32
_FORMAT_2_ROWS = 1 << 40  # That format did not count a recording's rows, so they may be any number.

_BLANK = np.zeros(1, STATE)
_BLANK["sorted_above"], _BLANK["is_learning"] = -np.inf, True
clock.start(_BLANK)


class Admission(NamedTuple):
    kept: NDArray[np.bool_] | None
    """None if no row was skipped. The other fields are of those kept."""
    stamps: Stamps
    """With the times as followed: a late row has the latest."""
    seconds: Floats
    """The same, but going on evenly where the clock was set back."""
    offsets: Floats | float
    """What to add to `seconds` for the time that tells the season."""
    set_back: list[int]
    """The rows, among those given, at which the clock proved to have been set back."""


class Timeline:
    def __init__(self, reading: Reading | None = None) -> None:
        self.reading = reading or Reading()
        self._state, self._entries = _BLANK.copy(), _NO_ENTRIES
        self._has_crc = False  # See `_migrate`.

    def copy(self) -> Self:
        twin = type(self)(self.reading)
        twin._state, twin._entries, twin._has_crc = self._state.copy(), self._entries.copy(), self._has_crc
        return twin

    def restart(self, skip_seen: bool = False) -> None:
        self.reading = self.reading.restarted()
        if not skip_seen:
            self._state, self._has_crc = _BLANK.copy(), False
        clock.start(self._state)

    @property
    def clock(self) -> Any:
        return self._state[0]

    @property
    def origin(self) -> float | None:
        """The time of the recording's first row."""
        origin = float(self.clock["origin"])
        return origin if origin == origin else None

    @property
    def settled_time(self) -> float:
        """The latest time, unless the last row alone has leapt far from the one before. NaN for none."""
        clock = self.clock
        before, latest = float(clock["before_leap"]), float(clock["latest"])
        if clock["since_leap"] or not (latest - before > FAR_LEAP_SECONDS and self.tells_season(before)):
            return latest
        return before + self.step if latest - before > FAR_LEAP_STEPS * self.step else latest

    @property
    def step(self) -> float:
        """The usual one of late. NaN until there have been two different times."""
        times = self.recent_times
        return float(np.median(np.diff(times)) if len(times) > 1 else self.clock["step"])

    @property
    def recent_times(self) -> Floats:
        """The different times of the last few rows learned, in order."""
        entries = self._entries[: self.clock["entries"]][-_STEPS_SHOWN:]
        times = entries["time"][entries["number"] > entries["number"].max(initial=0) - _STEPS_SHOWN]
        return np.unique(times[~np.isnan(times)])

    @property
    def awaits_rows(self) -> bool:
        """Whether the last rows admitted would have been skipped, had more followed to show them tracked."""
        return bool(self.clock["awaits_rows"])

    def admit(self, stamps: Stamps, values: Floats, learn: bool) -> Admission:
        """A refusal changes nothing."""
        if stamps.reading.kind in UNFOLLOWED or not len(values):
            self.reading = stamps.reading
            return Admission(None, stamps, stamps.seconds, stamps.offsets, [])
        rows = np.empty(len(values), ROW)
        rows["time"], self._state["awaits_rows"] = stamps.seconds, False
        how = OPENS * stamps.opens | MAY_REFUSE * (stamps.extent != "unchecked")
        how |= learn * (LEARNS if stamps.are_new else LEARNS | SKIPS)
        trial = self.copy() if how & MAY_REFUSE else self
        if not trial.take(rows, values, how):
            remedy = "give --restart" if stamps.extent == "part" else "call restart() first"
            raise InputError(
                "the rows go over rows tracked long ago, but some have been added, removed or revised, and "
                f"it is not known which; leave out the old rows, or {remedy} to track them all again"
            )
        vars(self).update(vars(trial), reading=stamps.reading)
        kept, set_back = None, []
        if rows["outcome"].any():
            set_back = np.flatnonzero(rows["outcome"] == SET_BACK).tolist()
            if not (is_kept := rows["outcome"] != SKIPPED).all():
                kept, rows, stamps = is_kept, rows[is_kept], stamps.at(is_kept, None)
        stamps = stamps._replace(seconds=rows["followed"].copy())
        if not (shift := rows["shift"]).any():
            return Admission(kept, stamps, stamps.seconds, stamps.offsets, set_back)
        offsets = stamps.offsets - shift * self.tells_season(stamps.seconds)
        return Admission(kept, stamps, stamps.seconds + shift, offsets, set_back)

    def tells_season(self, times: Any) -> Any:
        """Otherwise the clock has lost the time, and the seasons go on from when it did."""
        return (times >= clock.RESET_ERA) | (not self.reading.has_clock)

    def take(self, rows: Any, values: Floats, how: int) -> bool:
        """`admit` without its conveniences. False if the rows are refused."""
        if self._has_crc:
            self._replace_crc(rows, values)
        position = 0
        while (position := _admit(self._state, self._entries, rows, values, position, how)) < len(rows):
            if position == admission.ALTERED:
                return False
            if len(self._entries) < 2 * RECENT_ROWS or self._thinned_size() > len(self._entries) * 0.9:
                room = min(max(len(rows) - position, len(self._entries), 16), RECENT_ROWS)
                self._entries = np.concatenate([self._entries, np.empty(room, ENTRY)], dtype=ENTRY)
        return True

    def _thinned_size(self) -> int:
        _admit(self._state, self._entries, _NO_ROWS, _NO_VALUES, 0, 0)
        return int(self.clock["entries"])

    def to_json(self) -> dict[str, Any]:
        saved: dict[str, Any] = {} if self.reading == Reading() else {"reading": self.reading}
        if self._state.tobytes() == _BLANK.tobytes():
            return saved
        twin = self.copy()
        twin._state["awaits_rows"], entries = False, twin._entries[: twin._thinned_size()]
        fields = {
            name: value
            for name, value in zip(STATE.names or (), twin._state.item(), strict=True)
            if value == value
        }
        del fields["sorted_above"]
        return saved | {"timeline": fields | {"entries": base64.b64encode(entries.tobytes()).decode()}}

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> Self:
        timeline = cls(Reading.from_json(saved["reading"]) if "reading" in saved else None)
        if "order" in saved:
            timeline._migrate(saved["order"])
        elif "timeline" in saved:
            entries = np.frombuffer(base64.b64decode(saved["timeline"]["entries"]), ENTRY)
            timeline._restore(saved["timeline"], entries)
        return timeline

    def _restore(self, fields: dict[str, Any], entries: Any) -> None:
        for name, value in (fields | {"entries": len(entries)}).items():
            self._state[name] = value
        self._entries, numbers = entries.copy(), entries["number"]
        is_numbered = (np.diff(numbers, prepend=-1) > 0).all() and numbers.max(initial=0) < 2**53
        is_finite = not np.isinf(
            np.append(entries["time"], [self.clock[name] for name, _ in clock.CLOCK])
        ).any()
        if not (is_numbered and is_finite and 0 <= self.clock["expected"] < 2**53 and not numbers[:1].any()):
            raise ValueError("its latest times are impossible")
        self._has_crc = bool(((numbers == _FORMAT_2_ROWS) & (entries["checksum"] < 2**32)).any())
        self._thinned_size()

    def _migrate(self, order: dict[str, Any]) -> None:
        """Format 2 gives a first row and a last, which has a CRC-32 for its checksum."""
        (first, _), (last, checksum), latest = order["first"], order["recent"][-1], order["latest"]
        entries = np.array([(first, 0, 0, 0), (last, checksum, _FORMAT_2_ROWS, 0)], ENTRY)
        steps = np.diff(np.unique([time for time, _ in order["recent"]]))
        fields = {"origin": first, "latest": latest, "step": np.median(steps) if len(steps) else np.nan}
        self._restore(fields | {"times_repeat": len(steps) < len(order["recent"]) - 1}, entries)

    def _replace_crc(self, rows: Any, values: Floats) -> None:
        """If that last row is among these, give it today's checksum."""
        last, scratch = self._entries[1], Timeline()
        for at in np.flatnonzero(rows["time"] == last["time"]).tolist():
            if crc32(values[at].tobytes()) == last["checksum"]:
                scratch.take(found := rows[at : at + 1].copy(), values[at : at + 1], LEARNS)
                last["checksum"], self._has_crc = found["checksum"][0], False


def as_length(seconds: float, kind: Kind) -> datetime.timedelta | float | None:
    """A timedelta, or a number where the times are plain numbers. None for NaN."""
    if seconds != seconds:
        return None
    return seconds if kind is Kind.NUMBER else datetime.timedelta(seconds=min(seconds, _LONGEST_TIMEDELTA))


def warn_of_skipping(rows: str) -> None:
    _LOG.warning("seenbefore: skipping %s already tracked; restart() would let them be tracked again", rows)


def warn_of_unread(time: Any) -> None:
    _LOG.warning("seenbefore: times like %.60r cannot be read for certain, so rows are counted instead", time)
