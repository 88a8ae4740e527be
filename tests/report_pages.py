"""Streams for the page's tests, and its content as Python."""

import base64
import json
import re

import numpy as np

import seenbefore as sb
from seenbefore.report import Report

START = np.datetime64("2024-03-01T00:00")


def cycles(rows=1200, width=1, visit=200):
    return 10 * (np.arange(rows) // visit % 2)[:, None] + np.random.default_rng(0).normal(size=(rows, width))


def minutes(rows, gap_at=None, days=15):
    found = START + np.arange(rows)
    if gap_at is not None:
        found[gap_at:] += np.timedelta64(days * 1440 - 1, "m")
    return found


def calm(rows, seed=0):
    """Noise with no tails and no drift, in which there is nothing to find."""
    levels = np.tile(np.linspace(39, 41, 16), (rows // 16 + 1, 1))
    return np.random.default_rng(seed).permuted(levels, axis=1).ravel()[:rows]


def hosts(count=30, rows=1200):
    """Calm hosts and one that cycles. Each of the last five has a trouble of its own."""
    found = {f"host {at}": [calm(rows, at), minutes(rows)] for at in range(count - 6)}
    found["cycling"] = [cycles(rows)[:, 0], minutes(rows)]
    found |= {key: [calm(rows), minutes(rows)] for key in ("gap", "once", "spike", "silent", "new")}
    found["gap"] = [np.delete(column, slice(500, 800)) for column in found["gap"]]
    found["once"][0][600:700] += 30
    found["spike"][0][900] = 500
    found["silent"] = [column[:600] for column in found["silent"]]
    found["new"][0][1000:] += 30
    return found


CHANNELS = ["cpu", "latency", "errors"]


def servers(count, seed, rows=2016):
    """A healthy week at five minutes, with a daily cycle, skewed latency and errors that may be rare."""
    random, found = np.random.default_rng(seed), {}
    for at in range(count):
        load = np.sin(2 * np.pi * (np.arange(rows) / 288 - random.uniform(0.3, 0.4))) / 2 + 0.5
        cpu = random.uniform(15, 35) + random.uniform(10, 30) * load + random.normal(0, 2, rows)
        latency = (30 + 15 * load) * random.lognormal(0, random.uniform(0.05, 0.2), rows)
        errors = random.poisson(10 ** random.uniform(-3, 0.5) * (0.2 + load))
        found[f"web{at}"] = [np.c_[cpu, latency, errors], START + 5 * np.arange(rows)]
    return found


def write(path, rows, blocks=1, tracker=None, time=None, **keywords):
    tracker, report = sb.Tracker(timescale=1) if tracker is None else tracker, Report()
    for part in np.array_split(np.arange(len(rows)), blocks):
        chosen = slice(part[0], part[-1] + 1) if len(part) else slice(0)
        report.add(tracker.update_many(rows[chosen], time=None if time is None else time[chosen], **keywords))
    report.write(path, {None: tracker})
    return tracker


def write_fleet(path, streams, title="Hosts", **options):
    report, trackers = Report(title), {key: sb.Tracker(timescale=1, **options) for key in streams}
    for key, (values, times) in streams.items():
        report.add(trackers[key].update_many(values, time=times), key)
    report.write(path, trackers)


def merging():
    """A run in which a regime that seemed new proves to be a known one."""
    for seed in range(200):
        rng = np.random.default_rng(seed)
        levels = np.repeat(rng.choice([0, 3, 12], 40) + rng.normal(0, 0.4, 40), rng.integers(20, 120, 40))
        values = levels + rng.normal(size=len(levels))
        if any(event.kind == "merge" for event in sb.Tracker(timescale=1).update_many(values).events):
            return values
    raise AssertionError("these streams no longer make the tracker merge")


def read(path):
    return json.loads(re.search(r'type="application/json">(.*?)</script>', path.read_text("utf-8"))[1])


def unpacked(text, kind="<f8"):
    return np.frombuffer(base64.b64decode(text), kind)
