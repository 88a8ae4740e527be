"""An alert and an incident as users see them, and their words."""

import datetime
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from seenbefore._utils.wording import counted, told_apart
from seenbefore.alerts.reasons import DRIFT, FAULTS
from seenbefore.events.events import Move


def _description(reason: str, moves: Sequence[Move]) -> str:
    if not moves:
        return reason
    if reason in FAULTS:
        return f"{reason}: {', '.join(move.channel for move in moves)}"
    channel, before, after, _ = moves[0]
    if words := moves[0].words:
        return f"{reason}: {channel} is {words[1]}" + f", after {words[0]}" * (words[0] != words[1])
    expected, value = told_apart(before, after)
    if reason == DRIFT:
        return f"{reason}: {channel} has crept from {expected} to {value}"
    return f"{reason}: {channel} is {value}, where {expected} was expected"


class Incident(NamedTuple):
    """A stretch of odd rows, or a channel that is missing or stuck.

    Example:
        >>> import numpy as np, seenbefore as sb
        >>> latency = np.random.default_rng(0).normal(40, 2, 5000)
        >>> latency[2000:2030] = latency[4000:4020] = 160
        >>> alerts = sb.Alerts()
        >>> _ = alerts.update(sb.Tracker().update_many(latency))
        >>> [(one.start, one.end, one.pattern, one.seen_before) for one in alerts.incidents]
        [(2000, 2030, 0, 0), (4000, 4020, 0, 1)]
    """

    reason: str
    start: int
    end: int | None
    """The first row after it, or None while it is open."""
    start_time: Any
    end_time: Any
    peak: float
    """Its highest score, at `peak_row`. NaN for a missing or stuck channel, which was raised at that row."""
    peak_row: int
    channels: tuple[Move, ...]
    """Those that were away at the peak: what was expected (`before`) and what came (`after`)."""
    pattern: int
    """An id that its recurrences share. It may change while the incident is open."""
    name: str | None = None
    seen_before: int = 0
    last_seen_time: Any = None
    is_muted: bool = False
    is_routine: bool = False
    """Whether it is a slight return of a pattern that has often come and stayed, and has no name."""
    is_new_normal: bool = False
    """Whether it ended because the change had lasted, and not because the stream came back."""

    @property
    def description(self) -> str:
        """In a few words for a person."""
        return (
            _description(self.reason, self.channels) + self.history + "; the new normal" * self.is_new_normal
        )

    @property
    def needs_attention(self) -> bool:
        return not (self.is_muted or self.is_routine)

    @property
    def history(self) -> str:
        """Its name and earlier occurrences, as they follow a description."""
        parts, last = [self.name] if self.name else [], self.last_seen_time
        if isinstance(last, str):  # As times from a file are.
            with suppress(ValueError):
                last = datetime.datetime.fromisoformat(last)
        if self.seen_before:
            parts.append(f"seen {counted(self.seen_before, 'time')} before")
        if self.seen_before and last is not None:
            parts.append(
                f"last on {last.day} {last:%B}" if isinstance(last, datetime.date) else f"last at {last}"
            )
        return f"; {', '.join(parts)}" if parts else ""


class _Alert(NamedTuple):
    reason: str
    row: int
    time: Any
    regime: int
    name: str | None
    anomaly: float
    channels: tuple[Move, ...]


class Alert(_Alert):
    """A row that is worth a look, and why.

    `channels` give what was expected (`before`) and what came (`after`). A spike, a shift or a change has
    every channel, the one that raised it first. `missing`, `stuck` and `drift` have those at fault.

    Example:
        >>> import numpy as np, seenbefore as sb
        >>> watts = np.random.default_rng(0).normal(5, 1, 1000)
        >>> watts[900] = 120
        >>> run = sb.Tracker().update_many(watts, channels=["watts"])
        >>> (alert,) = sb.Alerts(threshold=5).update(run)
        >>> alert.reason, alert.row, alert.channels[0].channel, round(alert.channels[0].before)
        ('spike', 900, 'watts', 5)
    """

    incident: Incident | None = None
    """The one that it opens, as it stood at this row."""

    @property
    def description(self) -> str:
        """In a few words for a person."""
        return _description(self.reason, self.channels) + (self.incident.history if self.incident else "")
