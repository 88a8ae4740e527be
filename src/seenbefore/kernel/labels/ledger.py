"""The record of regimes and their visits, and the events that it reports."""

import math

import numpy as np

from seenbefore.base.compiling import inlined, outlined
from seenbefore.kernel.simd.memory import FLAG, Record, array_of, record, view

NEW, RETURN, MERGE, OVERDUE = range(4)
NONE = -1
EVENTS_PER_ROW = 3  # A change, a merge and an overdue.

# A visit is overdue this many standard deviations past the mean length, and never before half as long
# again. Visits that end at random, as memoryless ones do, pass that about twice in a thousand.
_OVERDUE_DEVIATIONS = 5.0
_OVERDUE_FACTOR = 1.5
_LEAST_TIMED_VISITS = 4
_DURATION_HORIZON = 200

REGIME = record(
    id=np.int64,  # NONE in an empty slot.
    name=np.int64,  # An index into the tracker's names, or NONE.
    rows=np.int64,
    visits=np.int64,
    last_seen=np.int64,
    timed_visits=np.int64,  # Those seen from start to end.
    duration=np.float64,
    duration_variance=np.float64,
)
EVENT = record(
    kind=np.int64,
    regime=np.int64,
    previous=np.int64,
    start=np.int64,
    detected=np.int64,
    name=np.int64,
    previous_name=np.int64,
    visits=np.int64,
    last_seen=np.int64,
    nearest=np.int64,
    usual_duration=np.float64,
    moves=array_of("moves", record(before=np.float64, after=np.float64, size=np.float64)),
)
LEDGER = record(
    regimes=array_of("regimes", REGIME),
    events=array_of("events", EVENT),  # Waiting for the caller to collect them.
    waiting=np.int64,
    remember=np.int64,
    next_id=np.int64,
    current=np.int64,  # A slot.
    visit_start=np.int64,
    visit_is_cut=FLAG,  # It began with the recording, so its true start is unknown.
    visit_is_overdue=FLAG,
)


@inlined
def _name_previous(ledger: Record, slot: int) -> None:
    event, regime = view(ledger.events)[ledger.waiting], view(ledger.regimes)[slot]
    event.previous, event.previous_name = regime.id, regime.name


@outlined
def _report(ledger: Record, kind: int, slot: int, detected: int) -> None:
    """Complete the next event in the queue."""
    event, regime = view(ledger.events)[ledger.waiting], view(ledger.regimes)[slot]
    event.kind, event.detected, event.start = (
        kind,
        detected,
        detected if kind == MERGE else ledger.visit_start,
    )
    event.regime, event.name, event.visits, event.last_seen = (
        regime.id,
        regime.name,
        regime.visits,
        regime.last_seen,
    )
    event.usual_duration = regime.duration if regime.timed_visits else np.nan
    ledger.waiting += 1


@inlined
def _longest_usual(regime: Record) -> float:
    if regime.timed_visits < _LEAST_TIMED_VISITS:
        return np.inf
    deviation = math.sqrt(regime.duration_variance) * (1 + 2 / regime.timed_visits)
    return float(max(_OVERDUE_FACTOR * regime.duration, regime.duration + _OVERDUE_DEVIATIONS * deviation))


@inlined
def _add_durations(regime: Record, visits: int, duration: float, variance: float) -> None:
    regime.timed_visits += visits
    share, gap = min(1.0, visits / min(regime.timed_visits, _DURATION_HORIZON)), duration - regime.duration
    regime.duration += share * gap
    regime.duration_variance = (1 - share) * (regime.duration_variance + share * gap * gap) + share * variance


@outlined
def _change(ledger: Record, row: Record, kind: int, slot: int, start: int) -> None:
    """End the current visit before row `start`, and begin one to `slot`."""
    old, new = view(ledger.regimes)[ledger.current], view(ledger.regimes)[slot]
    # A visit has at least one row, unless a new recording proves to have begun in another regime.
    earliest = ledger.visit_start + (not ledger.visit_is_cut or ledger.visit_start == 0)
    start = min(max(start, earliest), row.index)
    moved = min(row.index - start, old.rows) if row.learning else 0
    old.last_seen, old.rows = start - 1, old.rows - moved
    if row.learning and not ledger.visit_is_cut:
        # One overlong visit must not make the next one look usual.
        _add_durations(old, 1, min(start - ledger.visit_start, _longest_usual(old)), 0.0)
    ledger.visit_start, ledger.visit_is_cut, ledger.visit_is_overdue = start, False, False
    _name_previous(ledger, ledger.current)  # Now, as with a memory of one the new regime takes its slot.
    if kind == NEW:
        new.id, new.name, new.last_seen = ledger.next_id, NONE, NONE
        new.rows = new.visits = new.timed_visits = 0
        ledger.next_id += 1
    _report(ledger, kind, slot, row.index)
    new.rows, new.visits, ledger.current = new.rows + moved, new.visits + row.learning, slot


@inlined
def found(ledger: Record, row: Record, slot: int, start: int, nearest_slot: int) -> None:
    nearest = NONE if nearest_slot == NONE else view(ledger.regimes)[nearest_slot].id
    view(ledger.events)[ledger.waiting].nearest = nearest
    _change(ledger, row, NEW, slot, start)


@inlined
def return_to(ledger: Record, row: Record, slot: int, start: int) -> None:
    _change(ledger, row, RETURN, slot, start)


@inlined
def stay(ledger: Record, row: Record, probability: float) -> None:
    """Count the row to the current visit."""
    regime = view(ledger.regimes)[ledger.current]
    length = row.index - ledger.visit_start + 1
    may_be_overdue = length > _OVERDUE_FACTOR * regime.duration and not ledger.visit_is_overdue
    if may_be_overdue and probability > 0.5 and length > _longest_usual(regime):
        ledger.visit_is_overdue = True
        _name_previous(ledger, ledger.current)
        _report(ledger, OVERDUE, ledger.current, row.index)
    regime.rows += row.learning
    regime.last_seen = row.index


@inlined
def may_merge(one: Record, other: Record) -> bool:
    """The user has the last word: regimes with different names stay apart."""
    return bool(one.name == other.name or min(one.name, other.name) == NONE)


@outlined
def merge(ledger: Record, row: Record, kept_slot: int, retired_slot: int) -> None:
    kept, retired = view(ledger.regimes)[kept_slot], view(ledger.regimes)[retired_slot]
    kept.name, kept.last_seen = max(kept.name, retired.name), max(kept.last_seen, retired.last_seen)
    kept.rows += retired.rows
    kept.visits += retired.visits
    if retired.timed_visits:
        _add_durations(kept, retired.timed_visits, retired.duration, retired.duration_variance)
    _name_previous(ledger, retired_slot)
    _report(ledger, MERGE, kept_slot, row.index)
    retired.id = NONE
    if ledger.current == retired_slot:
        ledger.current = kept_slot


@outlined
def slot_for_new(ledger: Record, row: Record) -> int:
    """An empty slot, or when memory is full that of the least useful regime without a name."""
    regimes = view(ledger.regimes)
    empty, victim, lowest, held, named = NONE, ledger.current, np.inf, 0, 0
    for slot in range(len(regimes) - 1, -1, -1):
        regime = regimes[slot]
        if regime.id == NONE:
            empty = slot
            continue
        held, named = held + 1, named + (regime.name != NONE)
        use = regime.visits * min(regime.rows, 1000) / (row.index - regime.last_seen + 1) ** 0.25
        if regime.name == NONE and slot != ledger.current and use < lowest:
            victim, lowest = slot, use
    # However many regimes have names, two slots stay free for those that have none.
    return empty if held < max(ledger.remember, named + 2 if named else 1) else victim
