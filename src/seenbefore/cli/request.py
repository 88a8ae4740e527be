"""What a command was asked to do, checked before anything is read or written."""

import os
import stat
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

from seenbefore._utils import defaults
from seenbefore._utils.errors import InputError
from seenbefore.alerts.alerts import Alerts
from seenbefore.tables import require_distinct
from seenbefore.tables.options import TableOptions

STANDARD_OUTPUT = ("-", "/dev/stdout", "/dev/fd/1")


@dataclass(kw_only=True)
class Request(TableOptions):
    """Each field is a flag. Those that some command lacks have defaults."""

    files: tuple[str, ...]
    state: str | None
    options: dict[str, Any]
    """The tracker's options that were given."""
    restart: bool = False
    every: Any = None
    rate: Sequence[str] = ()
    output: str | None = None
    events: str | None = None
    segments: str | None = None
    alerts: str | None = None
    incidents: str | None = None
    report: str | None = None
    plot: str | None = None
    template: str | None = None
    forget_after: Any = None
    no_learn: bool = False
    quantiles: Sequence[float] = ()
    alert_on: Sequence[str] = ()
    alert_threshold: float = defaults.ALERT_THRESHOLD
    alert_quiet: int | str = defaults.ALERT_QUIET
    alert_warm_up: int | str = "auto"
    metrics_port: int | None = None
    metrics_host: str | None = None

    @cached_property
    def targets(self) -> dict[str, str]:
        """The files to write, by flag."""
        names = ("output", "events", "segments", "alerts", "incidents", "report", "state", "plot")
        return {f"--{name}": path for name in names if (path := getattr(self, name)) is not None}

    @cached_property
    def piped(self) -> list[str]:
        """The flags whose data go to standard output."""
        return [flag for flag, path in self.targets.items() if path in STANDARD_OUTPUT]

    @cached_property
    def live(self) -> bool:
        kinds = [stat.S_IFIFO if path == "-" else stat.S_IFMT(os.stat(path).st_mode) for path in self.files]
        return any(kind not in (stat.S_IFREG, stat.S_IFDIR) for kind in kinds)

    @property
    def reading(self) -> dict[str, Any]:
        """The options of `open_table`. A column that is constant here may move in another file or run."""
        given = {field.name: getattr(self, field.name) for field in fields(TableOptions)}
        inputs = self.options.get("inputs", [])
        if self.columns:
            given["columns"] = list(dict.fromkeys([*self.columns, *inputs]))
        given["keep_constants"] = bool(self.state or self.template or inputs) or len(self.files) > 1
        return given

    @property
    def alert_settings(self) -> dict[str, Any]:
        limits = {"threshold": self.alert_threshold, "quiet": self.alert_quiet, "warm_up": self.alert_warm_up}
        return limits | ({"on": self.alert_on} if self.alert_on else {})

    @property
    def wants_alerts(self) -> bool:
        return self.alerts is not None or self.metrics_port is not None

    @property
    def wants_incidents(self) -> bool:
        """The page shows them, and a fleet is ranked by them."""
        return bool(self.wants_alerts or self.incidents or self.report or self.by)

    def check(self) -> None:
        if self.live and len(self.files) > 1:
            raise InputError("a pipe must be the only input; track the files first, with the same --state")
        if len(self.piped) > 1:
            raise InputError(f"only one of {' and '.join(self.piped)} can go to standard output")
        if self.piped in (["--state"], ["--report"]):
            raise InputError(f"{self.piped[0]} needs the name of a file")
        if self.forget_after is not None and not self.by:
            raise InputError("--forget-after drops a fleet's keys, so give --by too")
        if self.quantiles and self.output is None:
            raise InputError("--quantiles adds columns to --output, so give that too")
        if self.quantiles:
            from seenbefore.forecast.distribution import checked_levels

            checked_levels(self.quantiles)
        if self.no_learn and not (self.template or (self.state and os.path.exists(self.state))):
            raise InputError(
                "--no-learn needs a --state that exists; first track normal data with that --state"
            )
        require_places(self.targets, [*self.files, self.template])
        self._check_alerts()

    def _check_alerts(self) -> None:
        Alerts(**self.alert_settings)
        if self.alert_on and not self.wants_alerts:
            raise InputError("--alert-on chooses among alerts, so give --alerts or --metrics-port too")
        if self.metrics_port is not None and not self.live:
            raise InputError("--metrics-port serves a live feed, and a run on files ends with them")
        if self.metrics_host is not None and self.metrics_port is None:
            raise InputError("--metrics-host says where to open --metrics-port, so give that too")
        if self.metrics_host == "":
            raise InputError("--metrics-host needs an address, such as 0.0.0.0")


def require_places(targets: Mapping[str, str], sources: Sequence[str | None] = ()) -> None:
    """Refuse now a file that could not be written at the end of a long run, or that has another use."""
    for flag, path in targets.items():
        _require_writable(flag, path)
    for path in filter(None, sources):
        require_distinct(path, targets)


def _require_writable(flag: str, path: str) -> None:
    if not path:
        raise InputError(f"{flag} needs the name of a file")
    folder = os.path.dirname(os.path.realpath(path))
    if path not in STANDARD_OUTPUT and not os.access(path if os.path.exists(path) else folder, os.W_OK):
        cause = "permission denied" if os.path.isdir(folder) else "there is no such folder"
        raise InputError(f"{flag} {path}: cannot write there: {cause}")
