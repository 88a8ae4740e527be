"""Real processes, pipes and signals."""

import gzip
import os
import random
import select
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from waiting import PATIENCE, wait_until

import seenbefore as sb
from seenbefore.cli.state_file import Pipeline

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")


def read_line(process):
    assert select.select([process.stdout], [], [], PATIENCE)[0], "no answer"
    return process.stdout.readline().decode()


def flood(process, frame, pause=0):
    """Feed rows until the process ends."""

    def feed():
        with suppress(OSError, ValueError):
            process.stdin.write(frame[:0].write_csv().encode())
            while True:
                for part in frame.iter_slices(50):
                    process.stdin.write(part.write_csv(include_header=False).encode())
                    time.sleep(pause)

    threading.Thread(target=feed, daemon=True).start()


def test_help_imports_nothing_heavy():
    code = "import sys, seenbefore.cli; print({'numpy', 'numba', 'polars', 'rich'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


@pytest.mark.slow
def test_each_line_is_answered_and_an_idle_feed_is_saved(pump, start, command):
    process = start("track - -o - --state state")
    header, *lines = pump[:5].write_csv().encode().splitlines(keepends=True)
    process.stdin.write(header)
    for row, line in enumerate(lines):
        process.stdin.write(line)
        if row == 0:
            assert read_line(process) == "time,log_density,regime,probability,anomaly\n"
        assert read_line(process).startswith(pump["time"][row])
    wait_until(lambda: Path("state").exists() and sb.Tracker.load("state").rows == 5)
    assert "in use" in command("regimes state --name 0=idle", status=1).stderr
    process.send_signal(signal.SIGINT)
    assert process.wait(PATIENCE) == 0
    assert b"Tracked 5 rows" in process.stderr.read()
    assert sorted(os.listdir()) == ["pump.csv", "state"]


@pytest.mark.slow
@pytest.mark.parametrize("ending", ["SIGINT", "SIGTERM"])
def test_a_signal_leaves_state_and_output_in_agreement(pump, start, ending):
    process = start("track - -o out.csv --state state")
    flood(process, pump)
    wait_until(Path("state").exists)
    time.sleep(0.1)
    process.send_signal(getattr(signal, ending))
    assert process.wait(PATIENCE) == 0
    assert b"Traceback" not in process.stderr.read()
    assert Path("out.csv").read_bytes().count(b"\n") - 1 == sb.Tracker.load("state").rows > 0


def test_a_consumer_of_standard_output_sees_one_stream_across_a_kill(pump, start, command):
    line, (header, *lines) = (
        "track - --columns flow,pressure -o -",
        pump.write_csv().splitlines(keepends=True),
    )
    process = start(f"{line} --state state")
    process.stdin.write(header.encode())
    answers = []
    for first in range(0, 600, 20):
        process.stdin.write("".join(lines[first : first + 20]).encode())
        answers += [read_line(process) for _ in range(20 if first else 21)]
    process.kill()
    process.wait()
    _, *rest = command(f"{line} --state state", feed=pump[600:].write_csv()).stdout.splitlines(keepends=True)
    assert answers + rest == command(line, feed=pump.write_csv()).stdout.splitlines(keepends=True)


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a device that is always full")
@pytest.mark.parametrize("flags", ["-o -", ""], ids=["rows", "summary"])
def test_a_full_standard_output_is_one_message(pump, flags):
    pump[:5].write_csv("short.csv")
    with open("/dev/full", "wb") as full:
        line = [sys.executable, "-m", "seenbefore", "track", "short.csv", *flags.split()]
        result = subprocess.run(line, stdout=full, stderr=subprocess.PIPE, text=True)
    assert (result.returncode, result.stderr) == (1, "Error: standard output: No space left on device\n")


def test_a_closed_pipe_ends_a_feed_with_its_state_saved(pump, start):
    process = start("track - -o - --state state")
    flood(process, pump)
    read_line(process)
    process.stdout.close()
    assert process.wait(PATIENCE) == 0
    assert b"Error" not in process.stderr.read()
    assert sb.Tracker.load("state").rows > 0


@pytest.mark.slow
@pytest.mark.parametrize("ending", ["signal", "closed pipe"])
def test_an_unfinished_file_run_changes_no_file(pump, start, command, ending):
    command("track pump.csv --state state --events events.csv")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    process = start("track pump.csv --state state --restart --events events.csv -o -")
    read_line(process)  # The rest is more than a pipe holds, so the run cannot finish.
    if ending == "signal":
        process.terminate()
        process.stdout.read()
    else:
        process.stdout.close()
    assert process.wait(PATIENCE) == (143 if ending == "signal" else 141)
    assert process.stderr.read().endswith(b"no file was changed\n")
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


@pytest.mark.slow
@pytest.mark.parametrize("by", ["", "--by machine"])
def test_kills_at_random_moments_contradict_no_answer(plant, start, command, by):
    """Set SEENBEFORE_KILLS for a longer trial."""
    flags = f"{by} --columns flow,pressure --alert-threshold 2 --alert-warm-up 50"
    files = "-o {0}.csv.gz --events {0}.csv --alerts {0}.jsonl --state {0}.state"
    line = f"track - {flags} {files.format('broken')} --segments -"
    moments, visits = random.Random(0), []

    def endless(first, rows):
        places = np.arange(first, first + rows)
        return plant[places % len(plant)].with_columns(time=places)

    def rows_taken():
        return sum(tracker.rows for tracker in Pipeline.load("broken.state").trackers.values())

    taken = 0
    for _ in range(int(os.environ.get("SEENBEFORE_KILLS", 2))):
        process = start(line)
        flood(process, endless(taken, 100_000), pause=0.002)
        if not taken or moments.random() < 0.75:  # Otherwise it may die while it recovers.
            read_line(process)
        time.sleep(moments.choice([0.02, 0.5, 2.5]) * moments.random())
        process.kill()
        assert process.wait() == -signal.SIGKILL
        visits += process.stdout.read().splitlines()
        taken = rows_taken()
    visits += command(line, feed=endless(taken, 500).write_csv()).stdout_bytes.splitlines()

    command(f"track - {flags} {files.format('unbroken')}", feed=endless(0, taken + 500).write_csv())
    for suffix, opener in (("csv.gz", gzip.open), ("csv", open), ("jsonl", open)):
        with opener(f"broken.{suffix}", "rb") as broken, opener(f"unbroken.{suffix}", "rb") as unbroken:
            assert broken.readlines() == unbroken.readlines() != []
    visits = [visit for visit in visits if b"duration" not in visit]  # Each run writes a header.
    assert len(set(visits)) == len(visits) > 0
    assert not Path("broken.state.journal").exists()
