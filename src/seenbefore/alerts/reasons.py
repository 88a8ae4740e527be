"""Why a row alerts: the reasons that a user can ask for, and the channels' moves that show each."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from seenbefore._utils.checks import Floats
from seenbefore._utils.errors import InputError
from seenbefore._utils.wording import word
from seenbefore.events.events import Event, Move
from seenbefore.events.explanations import Explanation
from seenbefore.run import Run

SPIKE, NEW_REGIME, OVERDUE, ENTER = "spike", "new regime", "overdue", "enter:"
DEFAULT = (SPIKE, NEW_REGIME, OVERDUE, "missing", "stuck")
_KNOWN = (*DEFAULT, "gap")
_OF_KIND = {"new": NEW_REGIME, "overdue": OVERDUE, "gap": "gap"}

# A new regime is a surprise if there had been none for half the stream's life, within these limits,
_LEAST_CALM, _MOST_CALM = 2000, 100_000
# and for this many times as long as it took to tell. A subtle one is more often the labels' own doing.
_CALM_PER_DELAY = 10
# Where visits are regular, one is overdue before it is this many times the usual length.
_REGULAR = 2.5
# The baseline is this many rows, whose anomaly is below this.
_ROWS, _ORDINARY_ANOMALY = 32, 2.0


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
    if event.kind == "new":
        needed = min(max(event.start // 2, _LEAST_CALM), _MOST_CALM)
        return event.start - last_new >= max(needed, _CALM_PER_DELAY * (event.detected - event.start))
    if event.kind == "overdue":
        length: Any = event.elapsed or event.detected - event.start + 1
        usual: Any = event.usual_time if event.elapsed else event.usual_duration
        return bool(length <= _REGULAR * usual)
    return True


class Baseline:
    """The latest ordinary rows in a run and before it. Without odd rows, no fault becomes the norm."""

    def __init__(self, earlier: Floats, run: Run, threshold: float) -> None:
        self._earlier, self._run = np.full((len(earlier), len(run.channels)), np.nan), run
        if len(earlier):  # Channels may have joined since.
            self._earlier[:, : earlier.shape[1]] = earlier
        self._ordinary = (run.anomaly < min(_ORDINARY_ANOMALY, threshold)).nonzero()[0]

    def before(self, index: int) -> Floats:
        latest = self._ordinary[: self._ordinary.searchsorted(index)][-_ROWS:]
        return np.concatenate([self._earlier, self._run.values.take(latest, 0)])[-_ROWS:]

    def moves(self, index: int) -> list[Move]:
        """Each channel that has a value and had some before, the furthest from them first."""
        moves, row = [], self._run.values[index].tolist()
        for channel, value, earlier in zip(self._run.channels, row, self.before(index).T, strict=True):
            earlier = earlier[~np.isnan(earlier)]
            if len(earlier) and value == value:
                mean = float(earlier.mean())
                # Counting the row itself keeps the spread above zero on a channel that had been constant.
                spread = float(
                    (earlier if np.ptp(earlier) else np.append(earlier - mean, value - mean)).std()
                )
                moves.append(Move(channel, mean, value, (value - mean) / spread if spread else 0.0))
        return sorted(moves, key=lambda move: -abs(move.size))


def moves_of_row(
    reason: str, explanations: Iterable[Explanation], run: Run, baseline: Baseline, index: int
) -> tuple[Move, ...]:
    """The channels at fault. After those of a spike come the others, against the baseline."""
    moves = [_move(explanation) for explanation in explanations]
    if reason == SPIKE:
        named = {move.channel for move in moves}
        moves += [move for move in baseline.moves(index) if move.channel not in named]
    return tuple(_in_words(move, run, baseline, index) for move in moves)


def _in_words(move: Move, run: Run, baseline: Baseline, index: int) -> Move:
    """A mean of codes is no word, so the latest ordinary one stands for what was expected."""
    if not (vocabulary := run.words.get(move.channel)):
        return move
    earlier = baseline.before(index)[:, run.channels.index(move.channel)]
    before = next((code for code in earlier.tolist()[::-1] if code == code), move.before)
    return move._replace(before=before).in_words(word(vocabulary, before), word(vocabulary, move.after))


def moves_of_change(event: Event, run: Run, index: int) -> tuple[Move, ...]:
    """Regimes' means lack the inputs' effect, so each move is shifted to end at the row's value."""
    if not run.has_inputs:
        return event.channels
    values = dict(zip(run.channels, run.values[index].tolist(), strict=True))
    return tuple(
        move
        if math.isnan(value := values[move.channel]) or math.isnan(move.after) or move.words
        else move._replace(before=value - (move.after - move.before), after=value)
        for move in event.channels
    )


def _move(found: Explanation) -> Move:
    if found.kind == "missing":
        return Move(found.channel, found.value, math.nan, math.nan)
    return Move(found.channel, found.expected, found.value, found.size)
