"""`--metrics-port`: where each key of a live feed has got to, for Prometheus."""

import threading
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from seenbefore._utils.errors import InputError
from seenbefore._utils.extras import needing
from seenbefore.alerts import Alert, Alerts, Incident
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


class Metrics:
    """A collector whose memory does not grow with the feed.

    Counts are served from zero, since Prometheus sees no increase in a series that begins at one.
    """

    def __init__(self, keys: Iterable[Key], reasons: Iterable[str], policies: Mapping[Key, Alerts]) -> None:
        self._open: dict[Key, list[Incident]] = {key: one.open_incidents for key, one in policies.items()}
        self._reasons = dict.fromkeys(reasons)
        self._rows = Counter(dict.fromkeys(keys, 0))
        self._alerts: Counter[tuple[Key, str]] = Counter()
        self._latest: dict[Key, tuple[list[float], Mapping[int, str]]] = {}
        """Each key's gauges, and its regimes' names."""
        self._lock = threading.Lock()

    def add(
        self, runs: Mapping[Any, Run], alerts: Sequence[tuple[Key, Alert]], policies: Mapping[Key, Alerts]
    ) -> None:
        with self._lock:
            for key, run in runs.items():
                self._rows[key] += len(run)
                self._latest[key] = [getattr(run, field).item(-1) for field in _GAUGES], run.names
                self._open[key] = policies[key].open_incidents
            self._alerts.update((key, alert.reason) for key, alert in alerts)

    def forget(self, key: Key) -> None:
        with self._lock:
            del self._rows[key]
            self._latest.pop(key, None)
            self._open.pop(key, None)
            for reason in self._reasons:
                del self._alerts[key, reason]

    def collect(self) -> Iterable[Metric]:
        with self._lock:  # Copies, so that the feed goes on during a scrape.
            row_counts, alert_counts, latest = self._rows.copy(), self._alerts.copy(), self._latest.copy()
            opened = self._open.copy()
        incidents = GaugeMetricFamily(
            "seenbefore_open_incidents",
            "Open incidents, by their pattern's name. Those that are muted or routine are left out.",
            labels=["key", "name"],
        )
        for key, own in opened.items():
            counts = Counter({"": 0})
            counts.update(incident.name or "" for incident in own if incident.needs_attention)
            for name, count in counts.items():
                incidents.add_metric(_labels(key, name), count)
        rows = CounterMetricFamily("seenbefore_rows", "Rows tracked by this process.", labels=["key"])
        alerts = CounterMetricFamily(
            "seenbefore_alerts", "Alerts raised by this process.", labels=["key", "reason"]
        )
        named = GaugeMetricFamily(
            "seenbefore_in_regime", "1 while in a regime of this name, and else 0.", labels=["key", "name"]
        )
        gauges = [
            GaugeMetricFamily(f"seenbefore_{name}", text, labels=["key"]) for name, text in _GAUGES.items()
        ]
        for key, count in row_counts.items():
            rows.add_metric(_labels(key), count)
            for reason in self._reasons:
                alerts.add_metric(_labels(key, reason), alert_counts[key, reason])
        for key, (values, names) in latest.items():
            for gauge, value in zip(gauges, values, strict=True):
                gauge.add_metric(_labels(key), value)
            for name in dict.fromkeys(names.values()):
                named.add_metric(_labels(key, name), name == names.get(int(values[0])))
        return [*gauges, named, incidents, rows, alerts]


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
