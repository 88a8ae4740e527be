"""A bounded history of the rows tracked, which shows whether rows are being given again.

It keeps the time and a checksum of each recent row, and of fewer and fewer older ones. A running total of
the checksums vouches for the forgotten rows between two entries.
"""

from typing import Any, NamedTuple

import numpy as np

from seenbefore._utils.checks import Floats
from seenbefore._utils.compiler import inlined, outlined

RECENT_ROWS = 1024
_ENTRIES_A_DOUBLING = 16  # Of a row's distance from the nearer end of the history.
# Rows can be equal by chance where values repeat, as while a machine is idle. This many changes of value
# in step with the history cannot, and this many rows show whether the values repeat.
_TELLING = 16

ENTRY = np.dtype([("time", "<f8"), ("checksum", "<u8"), ("number", "<i8"), ("total", "<u8")])
HISTORY = [
    ("entries", "<i8"),
    ("values_repeat", "<i8"),
    ("times_repeat", "<i8"),
    ("sorted_above", "<f8"),  # Entries with later times than this are in order, and at the end.
    # The replay under way: the number of the row that should come next or 0, and its evidence so far.
    ("expected", "<i8"),
    ("shown", "<i8"),
    ("changes", "<i8"),
    ("has_missed", "<i8"),
    ("awaits_rows", "<i8"),  # The rows that follow could yet show the last call's to be a replay.
]


class Replay(NamedTuple):
    """Given rows that go over the history again."""

    end: int
    expected: int
    """The number of the tracked row that comes after them."""
    shown: int
    """Those that an entry or a total vouches for."""
    changes: int
    """Those shown whose values differ from the row's before."""
    is_guessed: bool
    """Some only have the times of forgotten rows."""
    is_altered: bool
    """It ends at forgotten rows, which are given with other values."""


@inlined
def _mixed(bits: Any) -> Any:
    """SplitMix64's finaliser."""
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@inlined
def checksum(values: Floats) -> Any:
    """Missing values add nothing, so a channel that joins later changes no checksum."""
    total = np.uint64(0)
    for column in range(len(values)):
        if values[column] == values[column]:
            total += _mixed(np.float64(values[column] + 0.0).view(np.uint64) + _mixed(np.uint64(column + 1)))
    return total


@inlined
def _term(row: Any) -> Any:
    """What a row adds to the running total."""
    time = np.float64(row.time if row.time == row.time else 0.0)
    return _mixed(time.view(np.uint64) ^ _mixed(row.checksum))


@inlined
def _are_same(one: Any, other: Any) -> bool:
    are_untimed = one.time != one.time and other.time != other.time
    return bool(one.checksum == other.checksum and (one.time == other.time or are_untimed))


@inlined
def append(history: Any, entries: Any, row: Any) -> None:
    count = history.entries
    entry, last = entries[count], entries[max(count - 1, 0)]
    entry.number, entry.total = (last.number + 1, last.total) if count else (0, np.uint64(0))
    entry.time, entry.checksum, entry.total = row.time, row.checksum, entry.total + _term(row)
    for earlier in range(max(count - _TELLING, 0), 0 if history.values_repeat else count):
        history.values_repeat |= entries[earlier].checksum == row.checksum
    history.times_repeat |= count > 0 and row.time == last.time
    _note_fall(history, entries, count)
    history.entries += 1
    if history.expected and not history.has_missed:  # A replay outlasts one revised row.
        history.expected, history.has_missed = history.expected + 1, True
    else:
        _end_replay(history)


@inlined
def _end_replay(history: Any) -> None:
    history.expected = history.shown = history.changes = history.has_missed = 0


@inlined
def _note_fall(history: Any, entries: Any, index: int) -> None:
    """A row without a time hides whether the next one falls, so it counts as a fall itself."""
    if index and not entries[index].time >= entries[index - 1].time:
        history.sorted_above = np.fmax(history.sorted_above, entries[index - 1].time)


@inlined
def thin(history: Any, entries: Any) -> None:
    count = history.entries
    rows, history.entries, history.sorted_above = entries[count - 1].number + 1 if count else 0, 0, -np.inf
    for entry in entries[:count]:
        stride = 1
        while 2 * stride * _ENTRIES_A_DOUBLING <= min(entry.number, rows - entry.number):
            stride *= 2
        if rows - entry.number <= RECENT_ROWS or entry.number % stride == 0:
            entries[history.entries] = entry
            _note_fall(history, entries, history.entries)
            history.entries += 1


@inlined
def _forgotten_before(entries: Any, index: int) -> int:
    return int(entries[index].number - entries[index - 1].number - 1) if index else 0


@inlined
def _may_precede(entries: Any, index: int, time: float) -> bool:
    """Whether a row that was forgotten just before this entry can have had this time. Some came late."""
    before, after = entries[max(index - 2, 0)].time, entries[min(index + 1, len(entries) - 1)].time
    start, end = entries[index - 1].time, entries[index].time
    is_early = end >= start and time < np.fmin(before, start)
    return not (is_early or time > np.fmax(np.fmax(start, end), after))


@inlined
def _is_repeated(rows: Any, position: int) -> bool:
    for earlier in range(position - 1, max(position - 2 * RECENT_ROWS, 0) - 1, -1):
        if _are_same(rows[earlier], rows[position]):
            return True
    return False


@outlined
def _vouched_for(entries: Any, index: int, rows: Any, start: int) -> int:
    """Where this entry's row is, if the rows up to it from `start` make up its total. Otherwise -1.

    Rows that the input repeats may have been skipped the first time, so it is tried without them too.
    """
    forgotten = _forgotten_before(entries, index)
    for skips_repeats in (False, True):
        total, position, counted = entries[index - 1].total, start, 0
        while position < len(rows) and counted <= forgotten:
            may_repeat = skips_repeats and position and not rows[position].time > rows[position - 1].time
            while may_repeat and position < len(rows) - 1 and _is_repeated(rows, position):
                position += 1
            total, position, counted = total + _term(rows[position]), position + 1, counted + 1
        if total == entries[index].total:
            return position - 1
    return -1


@inlined
def _within(entries: Any, index: int, rows: Any, start: int) -> int:
    """The end of the rows from `start` that may have been forgotten before this entry, or repeat those."""
    position, limit = start, min(start + 2 * _forgotten_before(entries, index), len(rows))
    while position < limit and _may_precede(entries, index, rows[position].time):
        position += 1
    return position


@inlined
def _place_of(entries: Any, index: int, rows: Any, start: int, likeliest: int) -> int:
    """Where this entry's row is, with only forgotten rows between `start` and there. Otherwise -1."""
    if likeliest < len(rows) and _are_same(rows[likeliest], entries[index]):
        return likeliest
    for place in range(start, min(_within(entries, index, rows, start) + 1, len(rows))):
        if _are_same(rows[place], entries[index]):
            return place
    return -1


@outlined
def _follow(entries: Any, index: int, rows: Any, replay: Replay) -> Replay:
    """Carry a replay on for as long as the rows agree with the entries, from this one."""
    position, number, shown, changes, is_guessed, _ = replay
    while index < len(entries) and position < len(rows):
        entry = entries[index]
        place = position + entry.number - number
        is_whole = place > position and number == entries[index - 1].number + 1
        if is_whole:
            found = _vouched_for(entries, index, rows, position)
        else:
            found = _place_of(entries, index, rows, position, place)
        if found < 0:
            end = _within(entries, index, rows, position)
            if is_whole and place <= end and place < len(rows):
                return Replay(position, number, shown, changes, is_guessed, True)
            end = end if end == len(rows) else min(end, place)
            number, is_guessed = min(number + end - position, entry.number), is_guessed or end > position
            return Replay(end, number, shown, changes, is_guessed, False)
        for at in range(position if is_whole else found, found + 1):
            # Recordings often open alike, so the very first row is no evidence.
            changes += entry.number > 0 and (at == 0 or rows[at].checksum != rows[at - 1].checksum)
            shown += 1
        is_guessed |= found > position and not is_whole
        position, number, index = found + 1, entry.number + 1, index + 1
    return Replay(position, number, shown, changes, is_guessed, False)


class Arrival(NamedTuple):
    """The row that may begin a replay."""

    position: int
    latest: float
    """The time that the stream had reached."""
    opens: bool
    """Whether it is the first of a file, a feed or a call."""


@outlined
def _holds(history: Any, entries: Any, rows: Any, arrival: Arrival, replay: Replay) -> bool:
    """Whether the rows agree by more than chance. One will do, in a stream whose values never repeat."""
    time, is_complete = rows[arrival.position].time, replay.expected > entries[-1].number
    are_unique = len(entries) >= _TELLING and not history.values_repeat
    if replay.end == arrival.position:
        return False
    if time == arrival.latest and not (arrival.opens or history.expected):
        # A line that comes twice running is a repeated stamp, so that results line up with such a table.
        return are_unique and is_complete and replay.end > arrival.position + 1
    if replay.changes >= (1 if are_unique else _TELLING):
        return True
    # With less evidence, the rows must be all that the clock went back for.
    is_telling = len(entries) >= (_TELLING if history.values_repeat else 2)
    repeats_last = time == arrival.latest and is_telling and not history.times_repeat
    # A tracked row that lies ahead of the clock is from before the clock was set back.
    goes_back = time < arrival.latest or are_unique or repeats_last or history.expected > 0
    catches_up = is_complete or replay.end == len(rows) or rows[replay.end].time >= arrival.latest
    return bool(
        goes_back and catches_up and (is_complete or replay.shown >= _TELLING or not replay.is_guessed)
    )


@outlined
def _search(history: Any, entries: Any, rows: Any, arrival: Arrival) -> Replay:
    """The longest convincing replay from a row, which may be a forgotten one that leads up to an entry."""
    position, time = arrival.position, rows[arrival.position].time
    best = Replay(position, 0, 0, 0, False, False)
    if history.expected:
        index = len(entries)
        while index and entries[index - 1].number >= history.expected:
            index -= 1
        so_far = Replay(position, history.expected, history.shown, history.changes, False, False)
        going_on = _follow(entries, index, rows, so_far)
        if going_on.is_altered or _holds(history, entries, rows, arrival, going_on):
            return going_on
    may_be_forgotten = time <= arrival.latest or arrival.opens
    for index in range(len(entries) - 1 if time == time else -1, -1, -1):
        if entries[index].time < time and time > history.sorted_above:
            break
        end = _within(entries, index, rows, position) if may_be_forgotten else position
        history.awaits_rows |= end == len(rows)
        for place in range(position, min(end + 1, len(rows))):
            if _are_same(rows[place], entries[index]):
                start = Replay(place, entries[index].number, 0, 0, place > position, False)
                found = _follow(entries, index, rows, start)
                if found.end >= best.end and _holds(history, entries, rows, arrival, found):
                    best = found
    return best


@inlined
def replay_from(history: Any, entries: Any, rows: Any, arrival: Arrival) -> Replay:
    """The rows to skip from here, which the history takes note of."""
    entries, time = entries[: history.entries], rows[arrival.position].time
    if not history.expected and (not len(entries) or entries[-1].time < time > history.sorted_above):
        return Replay(arrival.position, 0, 0, 0, False, False)
    replay = _search(history, entries, rows, arrival)
    if replay.end > arrival.position:
        history.expected, history.shown, history.changes = replay.expected, replay.shown, replay.changes
        history.has_missed = history.awaits_rows = False
        if replay.expected > entries[-1].number:
            _end_replay(history)
    return replay
