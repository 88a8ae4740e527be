"""Our speed beside the peers', and through every interface, in one run on one thread.

    pip install ".[benchmark]"      # polars-online needs Python 3.12
    python benchmarks/speed.py [peers] [calls] [streams] [interfaces] [--real FILE.csv ...]

The standard stream has four regimes, 3 standard deviations apart in each channel, with visits of 150 to
250 rows. Regret is nats a row lost against knowing each row's regime. Each time is the best of three.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

import seenbefore as sb

WIDTHS = (1, 2, 8, 32)


def stream(rows, width, visits=(150, 250), regimes=4):
    """Values, and each row's log density under its own regime."""
    rng = np.random.default_rng(width)
    lengths = rng.integers(*visits, rows // visits[0] + 1, endpoint=True)
    path = rng.integers(1, max(regimes, 2), len(lengths)).cumsum() % regimes
    noise = rng.normal(size=(rows, width))
    return 3 * (path.repeat(lengths)[:rows, None] - 1.5) + noise, -(noise**2 + np.log(2 * np.pi)).sum(
        axis=1
    ) / 2


def timed(job, repeats=3):
    """The least seconds that a job took, and what it gave."""
    best = np.inf
    for _ in range(repeats):
        started = time.perf_counter()
        result = job()
        best = min(best, time.perf_counter() - started)
    return best, result


def table(*headings):
    print(f"\n| {' | '.join(headings)} |\n{'|---' * len(headings)}|")
    return lambda *cells: print(f"| {' | '.join(map(str, cells))} |", flush=True)


def thousands(rows, seconds):
    return f"{rows / seconds / 1000:,.0f}"


def as_frame(values):
    return pl.DataFrame(values, schema=[f"x{index}" for index in range(values.shape[1])])


def peer_bank(names, kind):
    """polars-online at its defaults, or at its fastest setting that costs no accuracy."""
    import polars_online

    tuned = {
        "hazard": 200,
        "covariance_type": kind,
        "prune_below": 1e-3,
        "mean_prior": [0.0] * len(names),
        "mean_precision_prior": 0.1,
        "covariance_prior": [2.0],
        "degrees_of_freedom_prior": len(names) + 2.0 if kind == "full" else 2.0,
    }
    spec = polars_online.spec.bocpd("m", features=names, **({} if kind == "defaults" else tuned))
    return polars_online.ModelBank([spec], threads=1)


def ours(values, kind="defaults"):
    options = {} if kind == "defaults" else {"covariance": kind, "lags": 0, "timescale": 1}
    return sb.Tracker(**options).update_many(values).log_density


def theirs(frame, kind):
    return peer_bank(frame.columns, kind).fit_predict(frame).unnest("m")["loglik"].to_numpy()


def peers(_):
    line = table(
        "Rows", "Channels", "Our setting", "Ours", "Peer's setting", "Peer", "Ratio", "Regret", "Peer's"
    )
    for rows in (1_000_000, 1000):
        for width in WIDTHS:
            values, truth = stream(rows, width)
            frame, rivals = as_frame(values), {}
            for kind in ("diag", "full", "defaults"):
                rival = "full" if kind == "defaults" and width > 2 else kind
                if rival not in rivals:
                    rivals[rival] = timed(partial(theirs, frame, rival))
                (seconds, found), (peer_seconds, peer_found) = (
                    timed(partial(ours, values, kind)),
                    rivals[rival],
                )
                regrets = (f"{np.nanmean((truth - scores)[50:]):.3f}" for scores in (found, peer_found))
                speeds = (kind, thousands(rows, seconds), rival, thousands(rows, peer_seconds))
                line(f"{rows:,}", width, *speeds, f"{peer_seconds / seconds:.1f}", *regrets)


def each(make, rows):
    """Seconds a row, for a fresh object's method called on each."""

    def job():
        call = make()
        for row in rows:
            call(row)

    return timed(job)[0] / len(rows)


def calls(_):
    import cpd

    line = table("Channels", "A row is", "Ours", "Peer", "Its speed", "Ratio")
    for width in WIDTHS:
        values = stream(100_000, width)[0]
        frame = as_frame(values)
        forms = {"an array": list(values), "a dict": frame.to_dicts()}
        if width == 1:
            forms = {"a number": values[:, 0].tolist()} | forms
            peer = "changepoint-doctor"
            rival = each(lambda: cpd.Bocpd(hazard=1 / 200, max_run_length=256).update, forms["a number"])
        else:
            peer, frames = "polars-online", list(frame[:3000].iter_slices(1))
            rival = each(lambda names=frame.columns: peer_bank(names, "diag").fit_predict, frames)
        for form, rows in forms.items():
            seconds = each(lambda: sb.Tracker().update, rows)
            line(width, form, thousands(1, seconds), peer, thousands(1, rival), f"{rival / seconds:.1f}")


def streams(arguments):
    line = table("Stream", "Channels", "Defaults", "Slowdown", "diag", "Slowdown", "full", "Slowdown")
    rows, cases = 200_000, []
    for width in WIDTHS:
        cases.append(("unchanging", stream(rows, width, regimes=1)[0]))
        cases.append(("visits of 5 to 15 rows", stream(rows, width, visits=(5, 15))[0]))
        cases.append(
            ("random walk", stream(rows, width, regimes=1)[0].cumsum(axis=0) + 4.5 * np.arange(rows)[:, None])
        )
    for path in arguments.real:
        values = pl.read_csv(path, infer_schema_length=None).drop("time", "label", "anomaly", strict=False)
        cases.append((path.stem, np.ascontiguousarray(values.to_numpy(), float)))
    for name, values in cases:
        standard, cells = stream(rows, values.shape[1])[0], []
        for kind in ("defaults", "diag", "full"):
            seconds, usual = (timed(partial(ours, data, kind))[0] / len(data) for data in (values, standard))
            cells += [thousands(1, seconds), f"{seconds / usual:.1f}"]
        line(name, values.shape[1], *cells)


def command(folder, *arguments, source=os.devnull, environment=None):
    with open(Path(folder, source)) as feed:
        line = [sys.executable, "-m", "seenbefore", *arguments]
        subprocess.run(
            line,
            cwd=folder,
            env=environment,
            stdin=feed,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            check=True,
        )


def bulk_interfaces(folder, rows):
    values = stream(rows, 1)[0]
    frame = as_frame(values).with_columns(time=np.datetime64("2024-01-01", "ms") + 1000 * np.arange(rows))
    frame.write_csv(f"{folder}/{rows}.csv")
    frame.write_parquet(f"{folder}/{rows}.parquet")
    track = partial(command, folder, "track")
    return {
        "`update_many`, array": lambda: sb.Tracker().update_many(values),
        "`update_many`, frame to frame": lambda: sb.Tracker().update_many(frame).to_frame(),
        "Command, CSV to CSV": lambda: track(f"{rows}.csv", "--output", "out.csv"),
        "Command, Parquet to Parquet": lambda: track(f"{rows}.parquet", "--output", "out.parquet"),
        "Command, pipe to pipe": lambda: track("-", "--output", "-", source=f"{rows}.csv"),
        "Command, CSV to report page": lambda: track(f"{rows}.csv", "--report", "out.html"),
    }


def interfaces(_):
    from seenbefore.river import AnomalyDetector
    from seenbefore.sklearn import RegimeEstimator

    with tempfile.TemporaryDirectory() as folder:
        line = table("Interface, one channel", "1,000 rows", "5,000,000 rows", "Of `update_many`'s rate")
        small, large = (bulk_interfaces(folder, rows) for rows in (1000, 5_000_000))
        seconds = {name: timed(job)[0] for name, job in large.items()}
        for name, job in small.items():
            share = next(iter(seconds.values())) / seconds[name]
            line(name, f"{timed(job)[0]:.3f} s", f"{seconds[name]:.2f} s", f"{share:.2f}")

        values, tracker, detector = stream(1000, 2)[0], sb.Tracker(), AnomalyDetector()
        tracker.update_many(values)
        state, dicts = tracker.to_bytes(), as_frame(values).to_dicts()
        grid = np.dstack(np.meshgrid(*[np.linspace(-6, 6, 30)] * 2)).reshape(-1, 2)
        fresh = os.environ | {"NUMBA_CACHE_DIR": f"{folder}/cache"}
        jobs = {
            "`forecast(1)`": tracker.forecast,
            "`forecast(100)`": lambda: tracker.forecast(100),
            "`to_bytes`": tracker.to_bytes,
            "`from_bytes`": lambda: sb.Tracker.from_bytes(state),
            "`update_many` with two quantiles, 1,000 rows": lambda: tracker.update_many(
                values, quantiles=[0.01, 0.99]
            ),
            "River, score and learn, 1,000 rows": lambda: [
                (detector.score_one(x), detector.learn_one(x)) for x in dicts
            ],
            "scikit-learn, fit and score, 1,000 rows": lambda: (
                RegimeEstimator().fit(values).score_samples(values)
            ),
            "`GaussianMPP`, exact, 20 rows": lambda: sb.GaussianMPP().update_many(values[:20]),
            "`GaussianMPP`, Reduce, 1,000 rows": lambda: sb.GaussianMPP(reduce="weight").update_many(values),
            "`GridMPP`, 900 points, 1,000 rows": lambda: sb.GridMPP(grid).update_many(values),
            "`ExpertMPP`, 2 experts, 1,000 rows": lambda: list(map(sb.ExpertMPP(2).update, values**2)),
            "`seenbefore --help`": lambda: command(folder, "--help"),
        }
        line = table("Call, two channels", "Milliseconds")
        for name, job in jobs.items():
            line(name, f"{1000 * timed(job)[0]:,.2f}")
        first = timed(lambda: command(folder, "track", "1000.csv", environment=fresh), repeats=1)[0]
        line("The first run ever, which compiles", f"{1000 * first:,.0f}")


def main():
    parts = {part.__name__: part for part in (peers, calls, streams, interfaces)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--real", nargs="*", type=Path, default=[], help="recordings to time as well")
    arguments = parser.parse_args()
    print("Speeds are thousands of rows a second.")
    for name in arguments.parts:
        parts[name](arguments)


if __name__ == "__main__":
    main()
