"""One scale's record of its regimes and their visits."""

import math

import numpy as np

from seenbefore._utils.compiler import inlined, outlined
from seenbefore.kernel.labels import typical
from seenbefore.kernel.labels.typical import TYPICAL, pooled
from seenbefore.kernel.simd import factor
from seenbefore.kernel.simd.memory import FLAG, Record, Records, array_of, record, view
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
# A border is one word: the changes to the lower slot, and above them those to the higher.
BORDER_BITS = 31
MOST_CHANGES = (1 << BORDER_BITS) - 1

REGIME = record(
    serial=np.int64,  # Counts the regimes that this scale has founded. NONE in an empty slot.
    id=np.int64,  # What the user knows it by, while this scale is the one shown.
    name=np.int64,  # An index into the tracker's names, or NONE.
    is_part=FLAG,  # It shares its id with other slots. Each keeps its own posterior, so none is found anew.
    rows=np.int64,
    visits=np.int64,
    last_seen=np.int64,
    timed_visits=np.int64,  # Those seen from start to end.
    duration=np.float64,
    duration_variance=np.float64,
    # The same as the rows and the two above, by the stream's clock. Zero while it has none.
    time=np.float64,
    usual_time=np.float64,
    time_variance=np.float64,
    typical=TYPICAL,
    witnesses=np.int64,
)
LEDGER = record(
    regimes=array_of("regimes", REGIME),
    # For each pair of slots, how many changes there were each way.
    borders=array_of("borders", record(count=np.int64)),
    remember=np.int64,
    held=np.int64,
    founded=np.int64,
    inherited=np.int64,  # The regimes with lower serials were taught, or found by another model.
    merges=np.int64,
    returns=np.int64,
    counted=np.int64,  # The rows before this one are in the regimes' counts.
    counted_time=np.float64,  # Likewise, on the clock that runs while learning.
    current=np.int64,  # A slot.
    entered=np.int64,  # The row at which that slot was entered, which may be after the visit began.
    visit_start=np.int64,
    visit_clock=np.float64,
    visit_is_cut=FLAG,  # It began with the recording, so its true start is unknown.
    visit_is_piece=FLAG,  # It has since proved to be the end of a longer visit.
    visit_is_overdue=FLAG,
    # What was known when the current visit began.
    previous=np.int64,  # The serial of the regime that ended.
    nearest=np.int64,  # For a new regime, the serial of the one most like it.
    earlier_visits=np.int64,
    last_seen=np.int64,
)


@inlined
def changes(ledger: Record) -> int:
    return int(ledger.founded - 1 + ledger.returns)


@inlined
def slots_in_use(ledger: Record) -> Records:
    """The first empty slot is always the one filled, so those after these have never been."""
    regimes = view(ledger.regimes)
    return part(regimes, 0, min(ledger.founded, len(regimes)))


@inlined
def _border(one: int, other: int) -> int:
    return factor.row_start(max(one, other) + 1) + min(one, other)


@inlined
def _transitions(ledger: Record, source: int, target: int) -> int:
    word = view(ledger.borders)[_border(source, target)].count
    return int((word >> BORDER_BITS * (target > source)) & MOST_CHANGES)


@inlined
def _add_transitions(ledger: Record, source: int, target: int, count: int) -> None:
    count = min(count, MOST_CHANGES - _transitions(ledger, source, target))
    view(ledger.borders)[_border(source, target)].count += count << BORDER_BITS * (target > source)


@inlined
def is_kept(regime: Record) -> bool:
    """Whether the user has named it or merged it."""
    return bool(regime.name != NONE or regime.is_part)


@inlined
def continues(ledger: Record, kind: int, slot: int) -> bool:
    """Whether the visit goes on through a change to `slot`, as the user takes the two for one."""
    old, new = view(ledger.regimes)[ledger.current], view(ledger.regimes)[slot]
    is_same = (new.name != NONE and new.name == old.name) or (new.is_part != 0 and new.id == old.id)
    return bool(is_same and kind == RETURN)


@inlined
def catch_up(ledger: Record, end: int, learning: bool) -> None:
    """Count the rows before `end` to the current visit."""
    regime = view(ledger.regimes)[ledger.current]
    if end > ledger.counted:
        regime.rows += (end - ledger.counted) * learning
        regime.last_seen, ledger.counted = end - 1, end


@inlined
def pass_over(ledger: Record, row: Record) -> None:
    """Count the current row to no regime."""
    catch_up(ledger, row.index, row.learning)
    ledger.counted = row.index + 1


@inlined
def start_timing(ledger: Record, row: Record, step: float) -> None:
    """Turn what is known in rows into time, at the stream's pace.

    The first step counts to no regime, as there was no habit by which to tell it from an outage.
    """
    catch_up(ledger, row.index, row.learning)
    regimes, pace = view(ledger.regimes), row.timing.pace
    for slot in range(len(regimes)):
        regime = regimes[slot]
        regime.time, regime.usual_time = pace * regime.rows, pace * regime.duration
        regime.time_variance = pace * pace * regime.duration_variance
        lengths = regime.typical
        lengths.time, lengths.time_variance = pace * lengths.rows, pace * pace * lengths.rows_variance
    regimes[ledger.current].time = max(regimes[ledger.current].time - step, 0.0)
    ledger.visit_clock = pace * ledger.visit_start


@inlined
def _longest_usual(visits: int, mean: float, variance: float) -> float:
    if visits < _LEAST_TIMED_VISITS:
        return np.inf
    deviation = math.sqrt(variance) * (1 + 2 / visits)
    return max(_OVERDUE_FACTOR * mean, mean + _OVERDUE_DEVIATIONS * deviation)


@inlined
def _elapsed(ledger: Record, timing: Record) -> float:
    """The time for which the current visit has been watched without a break."""
    return float(timing.clock - max(ledger.visit_clock, timing.resumed_clock) + timing.margin)


@inlined
def times_of_visit(ledger: Record, row: Record) -> tuple[float, float]:
    """How long the current visit usually lasts, and has so far."""
    regime = view(ledger.regimes)[ledger.current]
    if not row.timing.is_running:
        return np.nan, np.nan
    return regime.usual_time if regime.timed_visits else np.nan, max(_elapsed(ledger, row.timing), 0.0)


@inlined
def has_become_overdue(ledger: Record, row: Record) -> bool:
    regime, timing = view(ledger.regimes)[ledger.current], row.timing
    if timing.is_running:
        length, mean, variance = _elapsed(ledger, timing), regime.usual_time, regime.time_variance
    else:
        length = float(row.index - max(ledger.visit_start, timing.resumed) + 1)
        mean, variance = regime.duration, regime.duration_variance
    may_be_overdue = length > _OVERDUE_FACTOR * mean and not ledger.visit_is_overdue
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
def _end_in_time(ledger: Record, row: Record, start: int) -> tuple[float, float]:
    """Gives the clock at row `start`, and the time since, which passes on to the next regime."""
    timing, old = row.timing, view(ledger.regimes)[ledger.current]
    if not timing.is_running:
        return ledger.visit_clock, 0.0
    began = min(max(clock_at(timing, start, row.index), ledger.visit_clock), timing.clock)
    old.time += timing.taught - ledger.counted_time
    moved = min(timing.clock - began, old.time) * row.learning
    old.time, ledger.counted_time = old.time - moved, timing.taught
    return began, moved


@inlined
def _end_visit(ledger: Record, row: Record, start: int, clock: float) -> None:
    old = view(ledger.regimes)[ledger.current]
    if row.learning and not ledger.visit_is_cut and ledger.visit_start > row.timing.resumed:
        rows, time = float(start - ledger.visit_start), clock - ledger.visit_clock
        if ledger.visit_start:  # Not the one that a taught tracker's stream proved to open in.
            _add_visit(old, rows, time)
        if not ledger.visit_is_piece:
            typical.learn(old.typical, rows, time)
    ledger.visit_is_piece = start == ledger.visit_start
    old.visits = max(old.visits - (start == 0), 0)  # The stream did not open in it after all.
    ledger.visit_start, ledger.visit_clock = start, clock
    ledger.visit_is_cut = ledger.visit_is_overdue = False


@outlined
def change(ledger: Record, row: Record, kind: int, slot: int, start: int) -> None:
    """End the current visit before row `start`, and begin one to `slot`. None begins before an outage."""
    catch_up(ledger, row.index, row.learning)
    old, new, timing = view(ledger.regimes)[ledger.current], view(ledger.regimes)[slot], row.timing
    # A visit has at least one row, unless a new recording proves to have begun in another regime.
    is_first_of_all = ledger.visit_start == 0 and ledger.inherited == 0
    earliest = ledger.visit_start + (not ledger.visit_is_cut or is_first_of_all)
    start = min(max(start, earliest, ledger.entered, timing.resumed), row.index)
    is_visit = not continues(ledger, kind, slot)
    is_transition = is_visit and start > ledger.visit_start
    moved = min(row.index - start, old.rows) if row.learning else 0
    old.last_seen = timing.interrupted if start == timing.resumed else start - 1
    old.rows -= moved
    clock, moved_time = _end_in_time(ledger, row, start)
    if is_visit:
        _end_visit(ledger, row, start, clock)
    ledger.entered = start
    ledger.previous = old.serial  # Now, as with a memory of one the new regime takes its slot.
    borders = view(ledger.borders)
    if kind == NEW:
        ledger.held += new.serial == NONE
        new.serial, new.id, new.name, new.last_seen = ledger.founded, NONE, NONE, NONE
        new.rows = new.visits = new.timed_visits = new.witnesses = new.is_part = new.typical.visits = 0
        new.time = 0.0
        ledger.founded += 1
        for other in range(len(view(ledger.regimes))):
            borders[_border(slot, other)].count = 0
    _add_transitions(ledger, ledger.current, slot, row.learning * is_transition)
    ledger.returns += kind == RETURN and row.learning
    ledger.earlier_visits, ledger.last_seen = new.visits, new.last_seen
    new.rows, new.visits, ledger.current = new.rows + moved, new.visits + row.learning * is_visit, slot
    new.time += moved_time


@inlined
def may_merge(ledger: Record, slot: int, other: int) -> bool:
    """A merge never changes what a name or a user's merge means, nor joins two inherited regimes."""
    one, another = view(ledger.regimes)[slot], view(ledger.regimes)[other]
    if (one.is_part and one.id >= another.id) or (another.is_part and another.id >= one.id):
        return False
    return bool(one.name == another.name and max(one.serial, another.serial) >= ledger.inherited)


@outlined
def merge(ledger: Record, kept_slot: int, retired_slot: int) -> None:
    kept, retired = view(ledger.regimes)[kept_slot], view(ledger.regimes)[retired_slot]
    kept.last_seen = max(kept.last_seen, retired.last_seen)
    kept.rows += retired.rows
    kept.time += retired.time
    joined = _transitions(ledger, kept_slot, retired_slot) + _transitions(ledger, retired_slot, kept_slot)
    kept.visits = max(kept.visits + retired.visits - joined, 1)
    for other in range(len(view(ledger.regimes))):
        _add_transitions(ledger, kept_slot, other, _transitions(ledger, retired_slot, other))
        _add_transitions(ledger, other, kept_slot, _transitions(ledger, other, retired_slot))
    typical.merge(kept.typical, retired.typical, joined)
    ledger.visit_is_piece |= ledger.previous == kept.serial or ledger.previous == retired.serial
    if retired.timed_visits:
        rows = retired.duration, retired.duration_variance
        _add_visits(kept, retired.timed_visits, rows, (retired.usual_time, retired.time_variance))
    retired.serial = retired.id = retired.name = NONE
    ledger.held, ledger.merges = ledger.held - 1, ledger.merges + 1
    if ledger.current == retired_slot:
        ledger.current = kept_slot


@inlined
def count_names(ledger: Record) -> int:
    """A merged regime counts as named."""
    regimes, named = view(ledger.regimes), 0
    for slot in range(len(regimes)):
        named += is_kept(regimes[slot])
    return named


@inlined
def id_of(ledger: Record, serial: int) -> int:
    regimes = view(ledger.regimes)
    for slot in range(len(regimes)):
        if regimes[slot].serial == serial:
            return int(regimes[slot].id)
    return NONE


@outlined
def slot_for_new(ledger: Record, row: Record) -> int:
    """An empty slot, or when memory is full that of the least useful regime without a name."""
    regimes, named = view(ledger.regimes), count_names(ledger)
    empty, victim, lowest = NONE, ledger.current, np.inf
    for slot in range(len(regimes) - 1, -1, -1):
        regime = regimes[slot]
        if regime.serial == NONE:
            empty = slot
            continue
        use = regime.visits * min(regime.rows, 1000) / (row.index - regime.last_seen + 1) ** 0.25
        if not is_kept(regime) and slot != ledger.current and use < lowest:
            victim, lowest = slot, use
    # However many regimes have names, two slots stay free for those that have none.
    return empty if ledger.held < max(ledger.remember, named + 2 if named else 1) else victim
