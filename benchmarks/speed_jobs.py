"""What `speed.py` times. Each group takes a size and gives its jobs by name, as calls without arguments.

A job does nothing until it is called, so that an older version fails only on those that it lacks.
"""

import os
import subprocess
import sys
import tempfile
from functools import cache, partial
from pathlib import Path

import numpy as np
import polars as pl

import seenbefore as sb

LEVELS = [0.01, 0.99]
DAY = 96  # Rows are a quarter of an hour apart.
FOLDER = tempfile.TemporaryDirectory()


def stream(rows, width, visits=(150, 250), regimes=4):
    """Values, and each row's log density under its own regime."""
    rng = np.random.default_rng(width)
    lengths = rng.integers(*visits, rows // visits[0] + 1, endpoint=True)
    path = rng.integers(1, max(regimes, 2), len(lengths)).cumsum() % regimes
    noise = rng.normal(size=(rows, width))
    truth = -(noise**2 + np.log(2 * np.pi)).sum(axis=1) / 2
    return 3 * (path.repeat(lengths)[:rows, None] - 1.5) + noise, truth


def clock(rows):
    return np.datetime64("1990-01-01", "ms") + np.arange(rows) * np.timedelta64(15, "m")


def with_season(values):
    return values + 8 * np.sin(2 * np.pi / DAY * np.arange(len(values)))[:, None]


def as_frame(values):
    return pl.DataFrame(values, schema=[f"x{index}" for index in range(values.shape[1])])


def track(rows, **arguments):
    return sb.Tracker().update_many(rows, **arguments)


def tracked(rows, **arguments):
    tracker = sb.Tracker()
    tracker.update_many(rows, **arguments)
    return tracker


def each(call, rows):
    for row in rows:
        call(row)


def settings(rows, width):
    values = stream(rows, width)[0]

    def like_the_peer(covariance):
        return sb.Tracker(covariance=covariance, lags=0, timescale=1).update_many(values)

    return {kind: partial(like_the_peer, kind) for kind in ("diag", "full")} | {
        "defaults": partial(track, values)
    }


def streams(rows, width):
    noise = stream(rows, width, regimes=1)[0]
    found = {
        "Standard": stream(rows, width)[0],
        "Unchanging": noise,
        "Visits of 5 to 15 rows": stream(rows, width, visits=(5, 15))[0],
        "Random walk": (noise - noise.mean(axis=0)).cumsum(axis=0),
    }
    return {name: partial(track, values) for name, values in found.items()}


def recording(path):
    frame = pl.read_csv(path, infer_schema_length=None).drop("time", "label", "anomaly", strict=False)
    values = np.ascontiguousarray(frame.to_numpy(), float)
    return {"Standard": partial(track, stream(*values.shape)[0]), "Recording": partial(track, values)}


def features(rows, width):
    values, times = stream(rows, width)[0], clock(rows)
    seasonal, frame = with_season(values), as_frame(values)
    load = np.random.default_rng(0).normal(size=(rows, 1))
    loaded, learned = np.hstack([load, values + load]), tracked(stream(10_000, width)[0])
    return {
        "Plain": partial(track, values),
        "Frame to frame": lambda: track(frame).to_frame(),
        "Clock times": partial(track, values, time=times),
        "An input": lambda: sb.Tracker(inputs=["x0"]).update_many(loaded),
        "From a template": lambda: learned.as_template().update_many(values),
        "Alerts": lambda: sb.Alerts().update(track(values)),
        "Probabilities": partial(track, values, probabilities=True),
        "Two quantiles": partial(track, values, quantiles=LEVELS),
        "Seasonal, without times": partial(track, seasonal),
        "Seasonal, with times": partial(track, seasonal, time=times),
        "Seasonal, with times and two quantiles": partial(track, seasonal, time=times, quantiles=LEVELS),
    }


def calls(rows, width):
    values, times = stream(rows, width)[0], clock(rows).tolist()
    plain, dicts = (values[:, 0] if width == 1 else values).tolist(), as_frame(values).to_dicts()

    def with_times():
        update = sb.Tracker().update
        for row, time in zip(dicts, times, strict=True):
            update(row, time=time)

    def river():
        from seenbefore.river import AnomalyDetector

        detector = AnomalyDetector()
        for row in dicts:
            detector.score_one(row)
            detector.learn_one(row)

    return {
        "`update`, a dict": lambda: each(sb.Tracker().update, dicts),
        "`update`, a number or a list": lambda: each(sb.Tracker().update, plain),
        "`update`, a dict and a time": with_times,
        "River, score and learn": river,
    }


def questions(rows, width):
    values = stream(rows, width)[0]
    tracker, seasonal = tracked(values), tracked(with_season(values), time=clock(rows))
    state, labels = tracker.to_bytes(), tracked(values[:2000]).update_many(values).hindsight
    return {
        "`forecast(1)`": tracker.forecast,
        "`forecast(100)`": partial(tracker.forecast, 100),
        "`forecast_many(96)`, two quantiles": lambda: tracker.forecast_many(DAY, LEVELS),
        "The same with seasons": lambda: seasonal.forecast_many(DAY, LEVELS),
        "`teach`, a label for each row": lambda: sb.Tracker().teach(values, labels),
        "`as_template`": lambda: tracker.as_template(),
        "`to_bytes`": tracker.to_bytes,
        "`from_bytes`": partial(sb.Tracker.from_bytes, state),
    }


def experts(trials, count):
    losses, values = np.random.default_rng(0).exponential(size=(trials, count)), stream(trials, 1)[0]
    return {
        "`ExpertMPP.update`": lambda: each(sb.ExpertMPP(count).update, losses),
        "`ExpertMPP.update_many`": lambda: sb.ExpertMPP(count).update_many(losses),
        "`GridMPP`": lambda: sb.GridMPP(np.linspace(-6, 6, count)).update_many(values),
    }


def command(line, source=os.devnull, environment=None):
    with open(Path(FOLDER.name, source)) as feed:
        subprocess.run(
            [sys.executable, "-m", "seenbefore", *line.split()],
            cwd=FOLDER.name,
            env=environment,
            stdin=feed,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            check=True,
        )


@cache
def written(rows):
    """The stem of some files that each have so many rows."""
    values, stem = stream(rows, 1)[0], f"{FOLDER.name}/{rows}"
    frame = as_frame(values).with_columns(time=np.datetime64("2024-01-01", "ms") + 1000 * np.arange(rows))
    frame.write_csv(f"{stem}.csv")
    frame.write_parquet(f"{stem}.parquet")
    tags = pl.Series(["flow", "heat", "load", "speed"]).gather(np.arange(rows) % 4)
    frame.with_columns(time=frame["time"].gather(np.arange(rows) // 4), tag=tags).write_csv(
        f"{stem}-long.csv"
    )
    tracked(frame[:10_000]).save(f"{stem}.state")
    return rows


def commands(rows):
    stem = written(rows)
    lines = {
        "CSV to CSV": f"{stem}.csv --output out.csv",
        "Parquet to Parquet": f"{stem}.parquet --output out.parquet",
        "Pipe to pipe": "- --output -",
        "`--report`": f"{stem}.csv --report out.html",
        "`--alerts`": f"{stem}.csv --output out.csv --alerts out.jsonl",
        "`--quantiles`, two": f"{stem}.csv --output out.csv --quantiles 0.01,0.99",
        "`--template`": f"{stem}.csv --output out.csv --template {stem}.state",
        "`--every`, five rows to one": f"{stem}.csv --output out.csv --every 5s",
        "`--pivot`, four rows to one": f"{stem}-long.csv --output out.csv --pivot tag",
    }
    return {name: partial(command, f"track {line}", f"{stem}.csv") for name, line in lines.items()}


def first_runs():
    """They share a cache that starts empty, so each is to be run once, and in this order."""
    line, fresh = f"track {written(1000)}.csv", os.environ | {"NUMBA_CACHE_DIR": f"{FOLDER.name}/cache"}
    lines = {"The first run": line, "Then the first with quantiles": f"{line} -o out.csv --quantiles 0.5"}
    return {name: partial(command, line, environment=fresh) for name, line in lines.items()}
