"""One scale's visit statistics: its regimes, their visits and durations, and the transitions between them."""

import math

import numpy as np

from seenbefore._utils.compiler import inlined, outlined
from seenbefore.kernel.labels import typical
from seenbefore.kernel.labels.typical import TYPICAL, pooled
from seenbefore.kernel.simd import factor
from seenbefore.kernel.simd.fields import (
    ANY_WORD,
    COUNT,
    FINITE,
    SQUARED_COUNT,
    VARIANCE,
    flag,
    real,
    setting,
    whole,
)
from seenbefore.kernel.simd.memory import Record, Records, array_of, record, view
from seenbefore.kernel.simd.spans import part
from seenbefore.kernel.timing import clock_at

NEW, RETURN, MERGE, OVERDUE, RESCALE, FORGET, GAP = range(7)
NONE = -1

# A visit is overdue this many standard deviations past the mean length, and never before half as long
# again. Visits that end at random, as memoryless ones do, pass that about twice in a thousand.
_OVERDUE_DEVIATIONS = 5.0
_OVERDUE_FACTOR = 1.5
_LEAST_TIMED_VISITS = 4
_DURATION_HORIZON = 200
# A pair of slots has one word: the changes to the lower slot, and above them those to the higher.
TRANSITION_BITS = 31
MOST_CHANGES = (1 << TRANSITION_BITS) - 1

REGIME = record(
    serial=whole(first=NONE),  # Counts the regimes that this scale has founded. NONE in an empty slot.
    id=whole(saved="regimes.id", first=NONE),  # What the user knows it by, while this scale is the one shown.
    name=whole(saved="regimes.name", first=NONE),  # An index into the tracker's names, or NONE.
    is_part=flag(),  # It shares its id with other slots. Each keeps its own posterior, so none is refound.
    rows=whole(COUNT, "regimes.rows"),
    visits=whole(COUNT, "regimes.visits"),
    first_seen=whole(COUNT),
    last_seen=whole(saved="regimes.last_seen"),
    timed_visits=whole(COUNT, "regimes.timed_visits"),  # Those seen from start to end.
    duration=real(COUNT, "regimes.duration"),
    duration_variance=real(SQUARED_COUNT, "regimes.duration_variance"),
    # The same as the rows and the two above, by the stream's clock. Zero while it has none.
    time=real(VARIANCE, "regimes.time"),
    usual_time=real(VARIANCE, "regimes.usual_time"),
    time_variance=real(VARIANCE, "regimes.time_variance"),
    typical=TYPICAL,
    members=whole(ANY_WORD),  # Its rows in the reservoir sample, a bit for each.
)
VISIT_STATISTICS = record(
    regimes=array_of("regimes", REGIME, "regimes"),
    # For each pair of slots, how many changes there were each way.
    transitions=array_of("transitions", record(count=whole((0, 1 << 2 * TRANSITION_BITS)))),
    remember=setting(np.int64),
    held=whole(first=1),
    founded=whole(first=1),
    inherited=np.int64,  # The regimes with lower serials were taught, or found by another model.
    merges=whole(COUNT),
    returns=whole(COUNT),
    counted=np.int64,  # The rows before this one are in the regimes' counts.
    counted_time=real(FINITE),  # Likewise, on the clock that runs while learning.
    current=whole(COUNT),  # A slot.
    entered=np.int64,  # The row at which that slot was entered, which may be after the visit began.
    visit_start=whole(COUNT, "visit.start"),
    visit_clock=real(FINITE),
    visit_is_cut=flag("visit.is_cut", first=1, restart=1),  # It began with the recording.
    visit_is_piece=flag("visit.is_piece"),  # It has since proved to be the end of a longer visit.
    joined_rows=whole(COUNT, restart=0),  # The rest of that visit, if its length is known.
    joined_time=real(VARIANCE),
    visit_is_overdue=flag("visit.is_overdue", restart=0),
    # What was known when the current visit began.
    previous=np.int64,  # The serial of the regime that ended.
    nearest=np.int64,  # For a new regime, the serial of the one most like it.
    earlier_visits=np.int64,
    last_seen=np.int64,
)


@inlined
def changes(visits: Record) -> int:
    return int(visits.founded - 1 + visits.returns)


@inlined
def has_regimes(visits: Record) -> bool:
    return bool(visits.founded - visits.merges > 1)


@inlined
def slots_in_use(visits: Record) -> Records:
    """The first empty slot is always the one filled, so those after these have never been."""
    regimes = view(visits.regimes)
    return part(regimes, 0, min(visits.founded, len(regimes)))


@inlined
def _pair(one: int, other: int) -> int:
    return factor.row_start(max(one, other) + 1) + min(one, other)


@inlined
def _transitions(visits: Record, source: int, target: int) -> int:
    word = view(visits.transitions)[_pair(source, target)].count
    return int((word >> TRANSITION_BITS * (target > source)) & MOST_CHANGES)


@inlined
def _add_transitions(visits: Record, source: int, target: int, count: int) -> None:
    count = min(count, MOST_CHANGES - _transitions(visits, source, target))
    view(visits.transitions)[_pair(source, target)].count += count << TRANSITION_BITS * (target > source)


@inlined
def is_kept(regime: Record) -> bool:
    """Whether the user has named it or merged it."""
    return bool(regime.name != NONE or regime.is_part)


@inlined
def continues(visits: Record, kind: int, slot: int) -> bool:
    """Whether the visit goes on through a change to `slot`, as the user takes the two for one."""
    old, new = view(visits.regimes)[visits.current], view(visits.regimes)[slot]
    is_same = (new.name != NONE and new.name == old.name) or (new.is_part != 0 and new.id == old.id)
    return bool(is_same and kind == RETURN)


@inlined
def catch_up(visits: Record, end: int, learning: bool) -> None:
    """Count the rows before `end` to the current visit."""
    regime = view(visits.regimes)[visits.current]
    if end > visits.counted:
        regime.rows += (end - visits.counted) * learning
        regime.last_seen, visits.counted = end - 1, end


@inlined
def pass_over(visits: Record, row: Record) -> None:
    """Count the current row to no regime."""
    catch_up(visits, row.index, row.learning)
    visits.counted = row.index + 1


@inlined
def start_timing(visits: Record, row: Record, step: float) -> None:
    """Turn what is known in rows into time, at the stream's pace.

    The first step counts to no regime, as there was no usual step by which to tell it from an outage.
    """
    catch_up(visits, row.index, row.learning)
    regimes, pace = view(visits.regimes), row.timing.pace
    for slot in range(len(regimes)):
        regime = regimes[slot]
        regime.time, regime.usual_time = pace * regime.rows, pace * regime.duration
        regime.time_variance = pace * pace * regime.duration_variance
        lengths = regime.typical
        lengths.time, lengths.time_variance = pace * lengths.rows, pace * pace * lengths.rows_variance
    regimes[visits.current].time = max(regimes[visits.current].time - step, 0.0)
    visits.visit_clock, visits.joined_time = pace * visits.visit_start, pace * visits.joined_rows


@inlined
def _longest_usual(visits: int, mean: float, variance: float) -> float:
    if visits < _LEAST_TIMED_VISITS:
        return np.inf
    deviation = math.sqrt(variance) * (1 + 2 / visits)
    return max(_OVERDUE_FACTOR * mean, mean + _OVERDUE_DEVIATIONS * deviation)


@inlined
def _elapsed(visits: Record, timing: Record) -> float:
    """The time for which the current visit has been observed without a break."""
    return float(timing.clock - max(visits.visit_clock, timing.resumed_clock) + timing.margin)


@inlined
def times_of_visit(visits: Record, row: Record) -> tuple[float, float]:
    """How long the current visit usually lasts, and has so far."""
    regime = view(visits.regimes)[visits.current]
    if not row.timing.is_running:
        return np.nan, np.nan
    return regime.usual_time if regime.timed_visits else np.nan, max(_elapsed(visits, row.timing), 0.0)


@inlined
def has_become_overdue(visits: Record, row: Record, delay: int) -> bool:
    """`delay` is the rows that it takes to see that a visit has ended. Those are not held against it."""
    regime, timing = view(visits.regimes)[visits.current], row.timing
    rows = float(row.index - max(visits.visit_start, timing.resumed) + 1)
    if timing.is_running:
        length, mean, variance = _elapsed(visits, timing), regime.usual_time, regime.time_variance
    else:
        length, mean, variance = rows, regime.duration, regime.duration_variance
    may_be_overdue = length > _OVERDUE_FACTOR * mean and not visits.visit_is_overdue
    may_be_overdue &= length * (rows - delay) > mean * rows
    return bool(may_be_overdue and length > _longest_usual(regime.timed_visits, mean, variance))


@inlined
def _add_visits(regime: Record, visits: int, rows: tuple[float, float], time: tuple[float, float]) -> None:
    """`rows` and `time` are each the mean and variance of their lengths."""
    regime.timed_visits += visits
    share = min(1.0, visits / min(regime.timed_visits, _DURATION_HORIZON))
    regime.duration, regime.duration_variance = pooled(
        regime.duration, regime.duration_variance, share, rows[0], rows[1]
    )
    regime.usual_time, regime.time_variance = pooled(
        regime.usual_time, regime.time_variance, share, time[0], time[1]
    )


@inlined
def _add_visit(regime: Record, rows: float, time: float) -> None:
    """One overlong visit must not make the next one look usual."""
    rows = min(rows, _longest_usual(regime.timed_visits, regime.duration, regime.duration_variance))
    if regime.usual_time > 0:  # Under coarse stamps every visit so far may have taken no time.
        time = min(time, _longest_usual(regime.timed_visits, regime.usual_time, regime.time_variance))
    _add_visits(regime, 1, (rows, 0.0), (time, 0.0))


@inlined
def _end_in_time(visits: Record, row: Record, start: int) -> tuple[float, float]:
    """Gives the clock at row `start`, and the time since, which passes on to the next regime."""
    timing, old = row.timing, view(visits.regimes)[visits.current]
    if not timing.is_running:
        return visits.visit_clock, 0.0
    began = min(max(clock_at(timing, start, row.index), visits.visit_clock), timing.clock)
    old.time += timing.taught - visits.counted_time
    moved = min(timing.clock - began, old.time) * row.learning
    old.time, visits.counted_time = old.time - moved, timing.taught
    return began, moved


@inlined
def _end_visit(visits: Record, row: Record, start: int, clock: float) -> None:
    old = view(visits.regimes)[visits.current]
    if row.learning and not visits.visit_is_cut and visits.visit_start > row.timing.resumed:
        rows, time = float(start - visits.visit_start), clock - visits.visit_clock
        if visits.joined_rows:
            _add_visit(old, rows + visits.joined_rows, time + visits.joined_time)
        elif not visits.visit_is_piece:
            _add_visit(old, rows, time)
            typical.learn(old.typical, rows, time)
    visits.visit_is_piece, visits.joined_rows = start == visits.visit_start, 0
    old.visits = max(old.visits - (start == 0), 0)  # The stream did not open in it after all.
    visits.visit_start, visits.visit_clock = start, clock
    visits.visit_is_cut = visits.visit_is_overdue = False


@outlined
def change(visits: Record, row: Record, kind: int, slot: int, start: int) -> None:
    """End the current visit before row `start`, and begin one to `slot`. None begins before an outage."""
    catch_up(visits, row.index, row.learning)
    old, new, timing = view(visits.regimes)[visits.current], view(visits.regimes)[slot], row.timing
    # A visit has at least one row, unless a new recording proves to have begun in another regime.
    is_first_of_all = visits.visit_start == 0 and visits.inherited == 0
    earliest = visits.visit_start + (not visits.visit_is_cut or is_first_of_all)
    start = min(max(start, earliest, visits.entered, timing.resumed), row.index)
    is_visit = not continues(visits, kind, slot)
    is_transition = is_visit and start > visits.visit_start
    moved = min(row.index - start, old.rows) if row.learning else 0
    old.last_seen = timing.interrupted if start == timing.resumed else start - 1
    old.rows -= moved
    clock, moved_time = _end_in_time(visits, row, start)
    if is_visit:
        _end_visit(visits, row, start, clock)
    visits.entered = start
    visits.previous = old.serial  # Now, as with a memory of one the new regime takes its slot.
    if kind == NEW:
        visits.held += new.serial == NONE
        new.serial, new.id, new.name, new.last_seen = visits.founded, NONE, NONE, NONE
        new.rows = new.visits = new.timed_visits = new.members = new.is_part = new.typical.visits = 0
        new.time, new.first_seen = 0.0, start
        visits.founded += 1
        for other in range(len(view(visits.regimes))):
            view(visits.transitions)[_pair(slot, other)].count = 0
    _add_transitions(visits, visits.current, slot, row.learning * is_transition)
    visits.returns += kind == RETURN and row.learning
    visits.earlier_visits, visits.last_seen = new.visits, new.last_seen
    new.rows, new.visits, visits.current = new.rows + moved, new.visits + row.learning * is_visit, slot
    new.time += moved_time


@inlined
def may_merge(visits: Record, slot: int, other: int) -> bool:
    """A merge never changes what a name or a user's merge means, nor joins two inherited regimes."""
    one, another = view(visits.regimes)[slot], view(visits.regimes)[other]
    if (one.is_part and one.id >= another.id) or (another.is_part and another.id >= one.id):
        return False
    return bool(one.name == another.name and max(one.serial, another.serial) >= visits.inherited)


@inlined
def _time_between(row: Record, start: int, end: int) -> float:
    if not row.timing.is_running or end <= start:
        return 0.0
    return max(clock_at(row.timing, end, row.index) - clock_at(row.timing, start, row.index), 0.0)


@inlined
def _join_pieces(visits: Record, row: Record, kept: Record, retired: Record, joins: int) -> None:
    """Visits that met are one, and those that met the stream's first or the current one are not complete."""
    regimes, opening_end, start = slots_in_use(visits), row.index, row.timing.resumed
    for slot in range(len(regimes)):
        other = regimes[slot]
        if other.serial != NONE and other.serial != kept.serial and other.serial != retired.serial:
            opening_end, start = min(opening_end, other.first_seen), max(start, other.last_seen + 1)
    is_any_forgotten = visits.founded - visits.merges > visits.held
    opening = opening_end if is_any_forgotten else min(max(kept.first_seen, retired.first_seen), opening_end)
    end = max(visits.visit_start - visits.joined_rows, start)
    rows = kept.timed_visits * kept.duration - (opening_end - opening) - (end - start)
    time = kept.timed_visits * kept.usual_time
    time -= _time_between(row, opening, opening_end) + _time_between(row, start, end)
    if end > start:
        visits.visit_is_piece = True
        visits.joined_rows = (visits.visit_start - start) * (start > row.timing.resumed)
        visits.joined_time = _time_between(row, start, visits.visit_start)
    count = kept.timed_visits - joins
    kept.timed_visits = count if 0 < count <= rows and time >= 0 else 0
    if kept.timed_visits:  # Whole visits are taken to vary as much, for their length, as their pieces did.
        kept.duration_variance *= (rows / count / kept.duration) ** 2
        kept.time_variance *= (time / count / kept.usual_time) ** 2 if time else 0.0
        kept.duration, kept.usual_time = rows / count, time / count


@outlined
def merge(visits: Record, row: Record, kept_slot: int, retired_slot: int) -> None:
    kept, retired = view(visits.regimes)[kept_slot], view(visits.regimes)[retired_slot]
    kept.last_seen = max(kept.last_seen, retired.last_seen)
    kept.rows += retired.rows
    kept.time += retired.time
    joined = _transitions(visits, kept_slot, retired_slot) + _transitions(visits, retired_slot, kept_slot)
    kept.visits = max(kept.visits + retired.visits - joined, 1)
    for other in range(len(view(visits.regimes))):
        _add_transitions(visits, kept_slot, other, _transitions(visits, retired_slot, other))
        _add_transitions(visits, other, kept_slot, _transitions(visits, other, retired_slot))
    typical.merge(kept.typical, retired.typical, joined)
    if retired.timed_visits:
        rows = retired.duration, retired.duration_variance
        _add_visits(kept, retired.timed_visits, rows, (retired.usual_time, retired.time_variance))
    if joined:
        _join_pieces(visits, row, kept, retired, joined)
    kept.first_seen = min(kept.first_seen, retired.first_seen)
    retired.serial = retired.id = retired.name = NONE
    visits.held, visits.merges = visits.held - 1, visits.merges + 1
    if visits.current == retired_slot:
        visits.current = kept_slot


@inlined
def count_names(visits: Record) -> int:
    """A merged regime counts as named."""
    regimes, named = view(visits.regimes), 0
    for slot in range(len(regimes)):
        named += is_kept(regimes[slot])
    return named


@inlined
def id_of(visits: Record, serial: int) -> int:
    regimes = view(visits.regimes)
    for slot in range(len(regimes)):
        if regimes[slot].serial == serial:
            return int(regimes[slot].id)
    return NONE


@outlined
def slot_for_new(visits: Record, row: Record) -> int:
    """An empty slot, or when memory is full that of the least useful regime without a name."""
    regimes, named = view(visits.regimes), count_names(visits)
    empty, victim, lowest = NONE, visits.current, np.inf
    for slot in range(len(regimes) - 1, -1, -1):
        regime = regimes[slot]
        if regime.serial == NONE:
            empty = slot
            continue
        use = regime.visits * min(regime.rows, 1000) / (row.index - regime.last_seen + 1) ** 0.25
        if not is_kept(regime) and slot != visits.current and use < lowest:
            victim, lowest = slot, use
    # However many regimes have names, two slots stay free for those that have none.
    return empty if visits.held < max(visits.remember, named + 2 if named else 1) else victim
