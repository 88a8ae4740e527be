"""`seenbefore demo`: a short tour, on a simulated pump."""

import os
from itertools import count
from typing import Any

import numpy as np

from seenbefore import simulate
from seenbefore._utils.checks import Floats
from seenbefore._utils.wording import counted, number
from seenbefore.alerts.alerts import Alerts
from seenbefore.cli import summary
from seenbefore.cli.request import require_places
from seenbefore.cli.terminal import Screen
from seenbefore.report.recording import recorded
from seenbefore.run import Run
from seenbefore.tracker.tracker import Tracker

_CHANNELS = ("flow", "pressure", "temperature")
_DAY = 144  # Rows, ten minutes apart.
_ROWS, _SPIKE, _OUTAGE = 28 * _DAY, 22 * _DAY + 80, slice(15 * _DAY, 15 * _DAY + 60)
_EXAMPLE_ROWS, _EVENTS_SHOWN = 2 * _DAY, 3


def _pump(seed: int) -> tuple[Floats, Any, Any]:
    """The readings, their times and their true regimes."""
    stream = simulate.recurring(_ROWS, regimes=3, duration=100, separation=8, seed=seed)
    rows, noise = np.arange(_ROWS), np.random.default_rng(seed).normal(0, 0.5, _ROWS)
    temperature = 40 - 3 * np.cos(2 * np.pi * (rows / _DAY - 1 / 8)) + noise
    values = np.column_stack([stream.values * (2, 0.1) + (10, 2), temperature])
    values[_SPIKE, 1] += 2.5
    times = np.datetime64("2025-03-03T00:00") + 10 * rows
    return np.delete(values, _OUTAGE, 0), np.delete(times, _OUTAGE), np.delete(stream.labels, _OUTAGE)


def run(page: str | None, seed: int) -> None:
    if page is None:
        names = (f"seenbefore-demo{f'-{copy}' if copy > 1 else ''}.html" for copy in count(1))
        page = next(name for name in names if not os.path.lexists(name))
    require_places({"--report": page})
    values, times, labels = _pump(seed)
    tracker, screen = Tracker(), Screen()
    found = tracker.update_many(values, time=times, channels=_CHANNELS)
    screen.say("A simulated pump, read every ten minutes for four weeks. Three regimes take turns.")
    screen.say("It warms by day, and has one spike and one outage. The tracker is told none of this.")

    is_idle = labels == labels[values[:, 0].argmin()]
    idle = tracker.teach(values[is_idle][:_EXAMPLE_ROWS], "idle")
    summary.show_trackers(screen, {None: tracker}, brief=True)
    screen.say(f"An example of 'idle', taught afterwards, gave regime {idle} its name.")
    summary.show_events(screen, {None: recorded(found).story}, {None: tracker}, _EVENTS_SHOWN)
    _show_alerts(screen, found)
    _show_forecast(screen, tracker)
    _show_gain(screen, found, Tracker(remember=0).update_many(values, time=times))

    found.report(page, tracker, "A simulated pump")
    screen.say()
    screen.say(f"Wrote {page}. For your own data, run: seenbefore track FILE --report page.html")


def _show_alerts(screen: Screen, found: Run) -> None:
    alerts = Alerts(on=["spike", "shift", "gap"]).update(found)
    screen.heading(counted(len(alerts), "alert"))
    screen.table(["when", "why"], [[str(one.time), one.description] for one in alerts], words=[0, 1])


def _show_forecast(screen: Screen, tracker: Tracker) -> None:
    path = tracker.forecast_many(_DAY, [0.1, 0.9]).gather_every(_DAY // 4, _DAY // 8)
    columns = path["time", "temperature_mean", "temperature_q0.1", "temperature_q0.9"]
    rows = [[str(time), *map(number, figures)] for time, *figures in columns.rows()]
    screen.heading("Tomorrow's temperature, from the daily cycle that it found")
    screen.table(["when", "mean", "10%", "90%"], rows, words=[0])


def _show_gain(screen: Screen, remembering: Run, forgetting: Run) -> None:
    rows = []
    for label, result in (("with memory", remembering), ("without (--remember 0)", forgetting)):
        regimes, visits = len(np.unique(result.hindsight)), 1 + np.count_nonzero(np.diff(result.hindsight))
        rows.append([label, str(regimes), str(visits - regimes), f"{-np.nanmean(result.log_density):.3f}"])
    screen.heading("What memory gains")
    screen.table(["tracker", "regimes", "returns recognised", "log loss a row"], rows, words=[0])
