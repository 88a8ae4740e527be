"""The few things in a stream that are worth a person's attention."""

from collections.abc import Iterable
from typing import Any

from seenbefore._utils.checks import is_number
from seenbefore._utils.defaults import ALERT_QUIET, ALERT_THRESHOLD
from seenbefore._utils.errors import InputError
from seenbefore.alerts import reasons
from seenbefore.alerts.memory import Memory
from seenbefore.alerts.patterns import Patterns
from seenbefore.alerts.periods import checked_period
from seenbefore.alerts.records import Alert, Incident
from seenbefore.alerts.turn import Policy, Turn
from seenbefore.events.protocols import RunLike
from seenbefore.state.envelope import refusing_damage


class Alerts:
    """Finds the incidents and alerts in one stream's runs. How the stream is split makes no difference.

    Args:
        on: The reasons to alert: "spike", "shift", "drift", "missing", "stuck", "new regime", "overdue",
            "gap", and "enter:NAME" for a named regime. The default is the first seven, with only those new
            regimes and overdue visits that are a surprise.
        threshold: The score at which a row or a shift opens an incident.
        quiet: How many rows after an alert raise no other of its kind, unless that is clearly worse.
            Where rows have times, this and `warm_up` may instead be a length of time, such as "10m".
        warm_up: How many of the tracker's first rows raise none, since at first everything is new.
            "auto" is 500, or four weeks and 50 rows if that is sooner.
        patterns: The memory of incidents, if it is shared with other streams.

    Example:
        >>> import numpy as np, seenbefore as sb
        >>> watts = np.random.default_rng(0).normal(5, 1, 1000)
        >>> watts[900] = 120
        >>> tracker, alerts = sb.Tracker(), sb.Alerts(threshold=5)
        >>> for block in np.split(watts, 2):
        ...     print([alert.row for alert in alerts.update(tracker.update_many(block))])
        []
        [900]
    """

    def __init__(
        self,
        *,
        on: str | Iterable[str] | None = None,
        threshold: float = ALERT_THRESHOLD,
        quiet: Any = ALERT_QUIET,
        warm_up: Any = "auto",
        patterns: Patterns | None = None,
    ) -> None:
        if not (is_number(threshold) and threshold > 0):
            raise InputError(f"the alert threshold must be a number above 0, not {threshold!r}")
        if not isinstance(patterns, Patterns | None):
            raise InputError(f"patterns must be an sb.Patterns, not {patterns!r}")
        self.on = None if on is None else reasons.checked(on)
        self.threshold, self.quiet, self.warm_up = threshold, quiet, warm_up
        self._policy()
        self.patterns, self._is_shared = Patterns() if patterns is None else patterns, patterns is not None
        self._memory = Memory()

    def __repr__(self) -> str:
        on = "" if self.on is None else f"on={list(self.on)}, "
        return f"Alerts({on}threshold={self.threshold}, quiet={self.quiet!r}, warm_up={self.warm_up!r})"

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "patterns" not in state:
            settings = {name: state.get(name) for name in ("on", "threshold", "quiet", "warm_up")}
            state = vars(Alerts(**settings)) | {"_memory": Memory.from_pickle(state)}  # type: ignore[arg-type]
        self.__dict__.update(state)

    def _policy(self) -> Policy:
        is_auto = isinstance(self.warm_up, str) and self.warm_up == "auto"
        warm_up = None if is_auto else checked_period("warm-up", self.warm_up)
        return Policy(self.on, self.threshold, checked_period("quiet period", self.quiet), warm_up)

    def update(self, run: RunLike) -> list[Alert]:
        """The alerts in the stream's next run."""
        return self.turn(run).taken().alerts if len(run) else []

    def turn(self, run: RunLike) -> Turn:
        """`update`, for a caller that takes its steps among those of other streams."""
        if (width := self._memory.width) > len(run.channels):
            raise InputError(
                f"the alerts have followed {width} channels, and this run has {len(run.channels)}"
            )
        return Turn(run, self._policy(), self._memory, self.patterns)

    @property
    def open_incidents(self) -> list[Incident]:
        return [self.named(one.incident._replace(end=None, end_time=None)) for one in self._memory.open]

    @property
    def incidents(self) -> list[Incident]:
        """In order of their starts: those that are open, those of the last run, and up to 1,000 before."""
        return sorted(
            [*map(self.named, self._memory.closed), *self.open_incidents], key=lambda one: one.start
        )

    @property
    def new_normal(self) -> Incident | None:
        """The last incident that closed as the new normal, if the stream is still there."""
        return self._memory.new_normal

    def named(self, incident: Incident) -> Incident:
        """The same incident, with the name that its pattern has now."""
        pattern = self.patterns.get(incident.pattern)
        return incident._replace(name=None if pattern is None else pattern.name)

    def name(self, pattern: int, name: str | None) -> None:
        """Name a pattern, for its incidents and their alerts. None takes its name away."""
        self.patterns.name(pattern, name)

    def mute(self, pattern: int, muted: bool = True) -> None:
        """Its incidents are still recorded, but raise no alert unless they are far worse than usual."""
        self.patterns.mute(pattern, muted)

    def to_json(self) -> dict[str, Any]:
        """What `resume` needs to go on where this left off. Shared patterns have their own `to_json`."""
        return self._memory.to_json() | ({} if self._is_shared else {"patterns": self.patterns.to_json()})

    def resume(self, saved: dict[str, Any]) -> None:
        with refusing_damage():
            self._memory = Memory.from_json(saved)
            if "patterns" in saved and not self._is_shared:
                self.patterns = Patterns.from_json(saved["patterns"])
