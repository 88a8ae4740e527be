"""`--metrics-port`: where each key of a live feed has got to, for Prometheus."""

import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from seenbefore._utils.errors import InputError
from seenbefore._utils.extras import needing
from seenbefore.alerts.alerts import Alert
from seenbefore.cli.state_file import Key
from seenbefore.run import Run

with needing("prometheus"):
    from prometheus_client import CollectorRegistry, start_http_server
    from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

_LOOPBACK = "127.0.0.1"
_GAUGES = {
    "regime": "The id of the regime at the latest row.",
    "probability": "The probability of that regime.",
    "anomaly": "-log10 of how often a row as surprising as the latest is expected.",
}


class _Latest(NamedTuple):
    regime: int
    probability: float
    anomaly: float
    in_named: dict[str, bool]


@dataclass(frozen=True)
class _Status:
    """It is replaced and never changed, so that a scrape can read it while the feed goes on."""

    alerts: dict[str, int]
    rows: int = 0
    latest: _Latest | None = None


class Metrics:
    """A collector that holds one status for each tracker, however long the feed runs.

    Counts are served from zero, since Prometheus sees no increase in a series that begins at one.
    """

    def __init__(self, keys: Iterable[Key], reasons: Iterable[str]) -> None:
        self._fresh = _Status(dict.fromkeys(reasons, 0))
        self._statuses = dict.fromkeys(keys, self._fresh)
        self._lock = threading.Lock()

    def add(self, runs: Mapping[Any, Run], alerts: Sequence[tuple[Key, Alert]]) -> None:
        with self._lock:
            for key, run in runs.items():
                status = self._statuses.get(key, self._fresh)
                self._statuses[key] = replace(status, rows=status.rows + len(run), latest=_latest(run))
            for key, alert in alerts:
                status = self._statuses[key]
                counts = status.alerts | {alert.reason: status.alerts[alert.reason] + 1}
                self._statuses[key] = replace(status, alerts=counts)

    def forget(self, key: Key) -> None:
        with self._lock:
            self._statuses.pop(key, None)

    def collect(self) -> Iterable[Metric]:
        with self._lock:
            statuses = list(self._statuses.items())
        rows = CounterMetricFamily("seenbefore_rows", "Rows tracked by this process.", labels=["key"])
        alerts = CounterMetricFamily(
            "seenbefore_alerts", "Alerts raised by this process.", labels=["key", "reason"]
        )
        named = GaugeMetricFamily(
            "seenbefore_in_regime", "1 while in a regime of this name, and else 0.", labels=["key", "name"]
        )
        gauges = {
            field: GaugeMetricFamily(f"seenbefore_{field}", meaning, labels=["key"])
            for field, meaning in _GAUGES.items()
        }
        for key, status in statuses:
            rows.add_metric(_labels(key), status.rows)
            for reason, count in status.alerts.items():
                alerts.add_metric(_labels(key, reason), count)
            if status.latest is not None:
                for field, gauge in gauges.items():
                    gauge.add_metric(_labels(key), getattr(status.latest, field))
                for name, is_current in status.latest.in_named.items():
                    named.add_metric(_labels(key, name), is_current)
        return [*gauges.values(), named, rows, alerts]


def _latest(run: Run) -> _Latest:
    regime = run.regime.item(-1)
    in_named = {name: name == run.names.get(regime) for name in run.names.values()}
    return _Latest(regime, run.probability.item(-1), run.anomaly.item(-1), in_named)


def _labels(*texts: str | None) -> list[str]:
    """The client escapes quotes and line ends, but a name that is not UTF-8 would fail every scrape."""
    return [(text or "").encode(errors="backslashreplace").decode() for text in texts]


@contextmanager
def serving(metrics: Metrics, host: str | None, port: int) -> Iterator[str]:
    """Gives the address at which they are served. The client's own default is every interface."""
    host = host or _LOOPBACK
    registry = CollectorRegistry(auto_describe=True)  # Without it, a scrape that names metrics gets none.
    registry.register(metrics)
    try:
        server, _ = start_http_server(port, host, registry)
    except (OSError, UnicodeError) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"the metrics cannot be served on port {port} of {host}: {cause}") from None
    try:
        yield f"http://{f'[{host}]' if ':' in host else host}:{server.server_port}/metrics"
    finally:
        server.shutdown()
        server.server_close()
