"""The memory of incidents: which channels went which way, how far, and for how long."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple, Self

from seenbefore._utils.errors import InputError
from seenbefore.io.row_times import decode_time, encode_time

MOST_UNNAMED = 64
FAULT = "\0"  # In a direction, it begins the words for a fault, in place of a channel's name.
# Two incidents are alike if the cosine of their directions is this, and their sizes and lengths are within
# these factors. Of patterns whose cosines are this close, the oldest is taken.
_ALIKE, _SIZES, _LENGTHS, _TIE = 0.8, 5.0, 8.0, 0.05
_FAR_WORSE = 3.0  # Times as large or as long as usual.
_ROUTINE_COUNT, _ROUTINE_ROWS = 5, 32
_BRIEF_ROWS = 3  # Shorter incidents count as this long.


class Signature(NamedTuple):
    direction: dict[str, float]
    """By channel. The squares add up to one."""
    size: float
    """In standard deviations."""
    rows: float


def unit_length(weights: Mapping[str, float]) -> dict[str, float]:
    """Only the eight largest are kept."""
    largest = sorted(weights.items(), key=lambda pair: -abs(pair[1]))[:8]
    length = math.hypot(*(weight for _, weight in largest))
    return {channel: weight / length for channel, weight in largest if weight}


@dataclass
class Pattern:
    """A kind of incident.

    Example:
        >>> import numpy as np, seenbefore as sb
        >>> watts, alerts = np.random.default_rng(0).normal(5, 1, 1000), sb.Alerts()
        >>> watts[900] = 120
        >>> _ = alerts.update(sb.Tracker().update_many(watts, channels=["watts"]))
        >>> alerts.patterns[0].count, alerts.patterns[0].description
        (1, 'watts up')
    """

    id: int
    signature: Signature
    count: int = 0
    """Its incidents that have closed."""
    last_time: Any = None
    name: str | None = None
    is_muted: bool = False

    @property
    def description(self) -> str:
        """The channels that move most."""
        moves = (pair for pair in self.signature.direction.items() if abs(pair[1]) > 0.25)
        return ", ".join(
            name[1:] if name[:1] == FAULT else f"{name} {'up' if way > 0 else 'down'}" for name, way in moves
        )

    @property
    def is_kept(self) -> bool:
        return self.is_muted or self.name is not None

    def _excess(self, seen: Signature) -> tuple[float, float]:
        own = self.signature
        return seen.size / own.size, max(seen.rows, _BRIEF_ROWS) / max(own.rows, _BRIEF_ROWS)

    def likeness(self, seen: Signature, is_over: bool) -> float:
        size, length = self._excess(seen)
        if not (1 / _SIZES <= size <= _SIZES and is_over / _LENGTHS <= length <= _LENGTHS):
            return 0.0
        return self._cosine(seen)

    def _cosine(self, seen: Signature) -> float:
        return sum(way * self.signature.direction.get(name, 0.0) for name, way in seen.direction.items())

    def covers(self, seen: Signature) -> bool:
        """Whether an incident could be one of its own so far, and is not far worse."""
        return self._cosine(seen) >= _ALIKE and max(self._excess(seen)) <= _FAR_WORSE

    @property
    def is_routine(self) -> bool:
        """Whether it has often come and stayed, as a machine's cycle does. One with a name never is."""
        return self.count >= _ROUTINE_COUNT and self.signature.rows >= _ROUTINE_ROWS and self.name is None


class Patterns(Mapping[int, Pattern]):
    """Each `Pattern` by its id. The `Alerts` of several streams may share one.

    It keeps those that are named or muted, and the latest 64 others.

    Example:
        >>> import seenbefore as sb
        >>> patterns = sb.Patterns()
        >>> alerts = {host: sb.Alerts(patterns=patterns) for host in ("web1", "web2")}
    """

    def __init__(self) -> None:
        self._patterns: dict[int, Pattern] = {}  # The one seen last comes last.
        self._next_id = 0

    def __getitem__(self, id: int) -> Pattern:
        return self._patterns[id]

    def __iter__(self) -> Iterator[int]:
        return iter(sorted(self._patterns))

    def __len__(self) -> int:
        return len(self._patterns)

    def _known(self, id: int) -> Pattern:
        if not any(id == known for known in self._patterns):
            raise InputError(f"there is no pattern {id!r}; there are {', '.join(map(str, self)) or 'none'}")
        return self._patterns[id]

    def name(self, pattern: int, name: str | None) -> None:
        """None takes its name away."""
        if not (name is None or (isinstance(name, str) and name.strip())):
            raise InputError(f"a pattern's name must be some text, not {name!r}")
        self._known(pattern).name = name

    def mute(self, pattern: int, muted: bool = True) -> None:
        """Its incidents are still recorded, but raise no alert unless they are far worse than usual."""
        self._known(pattern).is_muted = bool(muted)

    def match(self, seen: Signature, founded: int | None, is_over: bool) -> tuple[Pattern, bool]:
        """An incident's pattern so far, and whether that is new. `founded` is one that it made earlier."""
        own = self._patterns.get(-1 if founded is None else founded)
        own = None if own is None or own.count else own
        others = () if own is not None and own.is_kept else self._patterns.values()
        likeness = {one.id: one.likeness(seen, is_over) for one in others if one is not own}
        least = max(_ALIKE, max(likeness.values(), default=0.0) - _TIE)
        if alike := [id for id, cosine in likeness.items() if cosine >= least]:
            if own is not None:
                del self._patterns[own.id]
            return self._patterns[min(alike)], False
        if own is None:
            own = self._patterns[self._next_id] = Pattern(self._next_id, seen)
            self._next_id += 1
            for id in [one.id for one in self._patterns.values() if not one.is_kept][:-MOST_UNNAMED]:
                del self._patterns[id]
        own.signature = seen
        return own, True

    def learn(self, pattern: Pattern, seen: Signature, time: Any) -> None:
        """Count an incident that has closed."""
        pattern.count, pattern.last_time = pattern.count + 1, time
        (direction, size, rows), share = pattern.signature, 1 / pattern.count
        mixed = {
            name: (1 - share) * direction.get(name, 0.0) + share * seen.direction.get(name, 0.0)
            for name in direction | seen.direction
        }
        size, rows = size * (seen.size / size) ** share, rows * (seen.rows / rows) ** share
        pattern.signature = Signature(unit_length(mixed), size, rows)
        self._patterns[pattern.id] = self._patterns.pop(pattern.id)

    def to_json(self) -> dict[str, Any]:
        listed = [asdict(one) | {"last_time": encode_time(one.last_time)} for one in self._patterns.values()]
        return {"next_id": self._next_id, "patterns": listed}

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> Self:
        found = cls()
        found._next_id = int(saved["next_id"])
        for one in saved["patterns"]:
            direction, size, rows = one["signature"]
            signature = Signature(
                {name: float(way) for name, way in direction.items()}, float(size), float(rows)
            )
            id, count, name = int(one["id"]), int(one["count"]), one["name"] and str(one["name"])
            if not (0 <= id < found._next_id and count >= 0 and min(signature.size, signature.rows) >= 1):
                raise ValueError("its patterns are impossible")
            found._patterns[id] = Pattern(
                id, signature, count, decode_time(one["last_time"]), name, bool(one["is_muted"])
            )
        return found
