"""Why a row alerts: the reasons that a user can ask for, and which events give them."""

import math
from collections.abc import Iterable
from typing import Any

from seenbefore._utils.errors import InputError
from seenbefore.events.events import Event, Move
from seenbefore.events.protocols import RunLike

SPIKE, SHIFT, DRIFT, NEW_REGIME, OVERDUE, ENTER = "spike", "shift", "drift", "new regime", "overdue", "enter:"
DEPARTURES, FAULTS = (SPIKE, SHIFT), ("missing", "stuck")
DEFAULT = (*DEPARTURES, DRIFT, *FAULTS, NEW_REGIME, OVERDUE)
_KNOWN = (*DEFAULT, "gap")
_OF_KIND = {"new": NEW_REGIME, "overdue": OVERDUE, "gap": "gap"}

# A new regime is a surprise if there had been none for half the stream's life, within these limits,
_LEAST_CALM, _MOST_CALM = 2000, 100_000
# and for this many times as long as it took to tell. A subtle one is more often the labels' own doing.
_CALM_PER_DELAY = 10
# Where visits are regular, one is overdue before it is this many times the usual length.
_REGULAR = 2.5


def checked(on: Any) -> tuple[str, ...]:
    listed = [on] if isinstance(on, str) or not isinstance(on, Iterable) else list(on)
    for reason in listed:
        is_entry = isinstance(reason, str) and reason.startswith(ENTER) and reason[len(ENTER) :].strip()
        if not (is_entry or (isinstance(reason, str) and reason in _KNOWN)):
            choices = ", ".join(map(repr, _KNOWN))
            raise InputError(f"a reason to alert must be {choices} or '{ENTER}NAME', not {reason!r}")
    if not listed:
        raise InputError("there must be at least one reason to alert")
    return tuple(dict.fromkeys(listed))


def of_event(event: Event) -> list[str]:
    """Moving between two regimes of one name is not entering it."""
    enters = event.is_change and event.name not in (None, event.previous_name)
    return [_OF_KIND.get(event.kind, ""), f"{ENTER}{event.name}" if enters else ""]


def is_surprising(event: Event, last_new: int) -> bool:
    """`last_new` is the row at which the new regime before this event was confirmed."""
    if event.is_scheduled and event.kind in ("new", "overdue"):
        return False  # The season says what to expect, and a departure from that is a shift.
    if event.kind == "new":
        needed = min(max(event.start // 2, _LEAST_CALM), _MOST_CALM)
        return event.start - last_new >= max(needed, _CALM_PER_DELAY * (event.detected - event.start))
    if event.kind == "overdue":
        length: Any = event.elapsed or event.detected - event.start + 1
        usual: Any = event.usual_time if event.elapsed else event.usual_duration
        return bool(length <= _REGULAR * usual)
    return True


def moves_of_change(event: Event, run: RunLike) -> tuple[Move, ...]:
    """Regimes' means lack the inputs' effect, so each move is shifted to end at the row's value."""
    if not run.has_inputs:
        return event.channels
    values = dict(zip(run.channels, run.values[event.detected - run.first_row].tolist(), strict=True))
    return tuple(
        move
        if math.isnan(value := values[move.channel]) or math.isnan(move.after) or move.words
        else move._replace(before=value - (move.after - move.before), after=value)
        for move in event.channels
    )
