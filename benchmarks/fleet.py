"""A fleet's speed and memory, beside one stream of as many rows. Each job has a process of its own.

python benchmarks/fleet.py [--keys 10000] [--rows 1000] [--cores 1]
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

FEED_ROWS = 20  # For each key. They come a row for each key at a time.
MORE_ROWS = 30
CALLS = ["update_many, one stream", "sb.track", "Fleet.update_many", "Fleet.save", "Fleet.load"]
COMMANDS = {
    "command, one stream": "single.csv",
    "command, --by": "fleet.csv --by machine",
    "the same, --state --alerts": "fleet.csv --by machine --state command.state --alerts alerts.jsonl",
}
MORE = "more.csv --by machine --state command.state --alerts alerts.jsonl -o out.csv"
FEED = "- --by machine --alerts alerts.jsonl -o -"
TRACK = ["-m", "seenbefore", "track"]
MAXRSS_BYTES = 1 if sys.platform == "darwin" else 1024


def write_tables(keys, rows):
    import numpy as np
    import polars as pl

    from seenbefore.simulate import recurring

    values, ticks = recurring(keys * rows, channels=1).values[:, 0], np.arange(keys * rows)
    single = pl.DataFrame({"time": ticks, "level": values})
    names = pl.Series([f"machine {key}" for key in range(keys)]).gather(ticks % keys)
    fleet = single.with_columns(machine=names, level=values.reshape(keys, rows).T.ravel())
    single.write_csv("single.csv")
    fleet.write_csv("fleet.csv")
    fleet[:MORE_ROWS].with_columns(pl.col("time") + len(fleet)).write_csv("more.csv")
    fleet[: keys * FEED_ROWS].write_csv("feed.csv")


def call(name):
    """Prints the seconds of the call alone."""
    import polars as pl

    import seenbefore as sb

    keyed = {"by": "machine", "time": "time"}
    sb.track(pl.read_csv("feed.csv", n_rows=10), **keyed)
    fleet = sb.Fleet.load("fleet.state") if name == "Fleet.save" else sb.Fleet()
    frame = pl.read_csv("single.csv" if name == CALLS[0] else "fleet.csv") if name in CALLS[:3] else None
    jobs = {
        "update_many, one stream": lambda: sb.Tracker().update_many(frame["level"].to_numpy()),
        "sb.track": lambda: sb.track(frame, **keyed),
        "Fleet.update_many": lambda: fleet.update_many(frame, **keyed),
        "Fleet.save": lambda: fleet.save("again.state"),
        "Fleet.load": lambda: sb.Fleet.load("fleet.state"),
    }
    started = time.perf_counter()
    jobs[name]()
    print(time.perf_counter() - started)
    if name == "Fleet.update_many":
        fleet.save("fleet.state")


def spawn(*arguments, ticks=()):
    """Gives what it printed, its seconds and its peak memory in MB. Each tick is answered first."""
    summary = subprocess.DEVNULL if ticks else None  # A feed prints its own to standard error.
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": summary}
    started, child = time.perf_counter(), subprocess.Popen([sys.executable, *arguments], **pipes)
    with child.stdin, ThreadPoolExecutor(1) as writer:
        for lines in ticks:
            writer.submit(child.stdin.write, b"".join(lines))
            writer.submit(child.stdin.flush)
            for _ in lines:
                child.stdout.readline()
    printed = child.stdout.read()
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        sys.exit(f"{' '.join(arguments)} failed")
    return printed, time.perf_counter() - started, usage.ru_maxrss * MAXRSS_BYTES / 1e6


def measure(script, keys, rows):
    """Yields each job's name, rows, seconds and peak memory."""
    spawn(script, "--keys", str(keys), "--rows", str(rows), "--job", "tables")
    for name in CALLS:
        printed, _, peak = spawn(script, "--job", name)
        yield name, keys * rows, float(printed), peak
    for name, line in COMMANDS.items():
        yield name, keys * rows, *spawn(*TRACK, *line.split(), "-o", "out.csv")[1:]
    yield f"{MORE_ROWS} more rows for that state", MORE_ROWS, *spawn(*TRACK, *MORE.split())[1:]
    lines = Path("feed.csv").read_bytes().splitlines(keepends=True)
    ticks = [lines[: 1 + keys], *(lines[at : at + keys] for at in range(1 + keys, len(lines), keys))]
    yield "live feed, --by --alerts", len(lines) - 1, *spawn(*TRACK, *FEED.split(), ticks=ticks)[1:]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--keys", type=int, default=10_000)
    parser.add_argument("--rows", type=int, default=1000, help="rows for each key")
    parser.add_argument("--cores", type=int, default=1, help="where the system lets a process choose")
    parser.add_argument("--job", help=argparse.SUPPRESS)
    keys, rows, cores, job = vars(parser.parse_args()).values()
    if job is not None:
        return write_tables(keys, rows) if job == "tables" else call(job)
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[-cores:])
    script, rates = os.path.abspath(__file__), []
    print(f"{'':28}{'seconds':>8}{'rows a second':>14}{'of the first':>14}{'peak MB':>9}")
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        for name, count, seconds, peak in measure(script, keys, rows):
            rates.append(count / seconds)
            print(
                f"{name:28}{seconds:8.1f}{rates[-1]:14,.0f}{rates[-1] / rates[0]:14.3f}{peak:9,.0f}",
                flush=True,
            )
    return None


if __name__ == "__main__":
    main()
