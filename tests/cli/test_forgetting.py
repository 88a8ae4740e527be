"""Keys come and go."""

import json

import numpy as np
import polars as pl
import pytest
from streams import noise
from timed import every

import seenbefore as sb
from seenbefore.cli.state_file import Pipeline


@pytest.fixture
def pods():
    """`old` stops after 100 minutes of 600."""
    times = np.datetime_as_string(every(60, 600).repeat(3))
    frame = pl.DataFrame({"time": times, "pod": ["old", "web", "db"] * 600, "load": noise(1800)})
    return frame.filter((pl.col("pod") != "old") | (pl.int_range(1800) < 300))


def test_a_forgotten_key_starts_afresh(pods):
    fleet = sb.Fleet()
    fleet.update_many(pods, by="pod")
    fleet.forget("old")
    fleet.forget(["db", "unknown"])
    assert list(sb.Fleet.from_bytes(fleet.to_bytes())) == ["web"]
    assert fleet.update_many(pods[:3], by="pod").runs["old"].first_row == 0
    fleet.forget(fleet.keys())
    assert not fleet


@pytest.mark.slow
@pytest.mark.parametrize("source", ["pods.csv", "-"])
@pytest.mark.parametrize("flags", ["", "--every 1m", "--rate load"])
def test_silent_keys_leave_the_state(command, pods, small_blocks, source, flags):
    pods.write_csv("pods.csv")
    outputs = "--alerts a.jsonl --segments visits.csv --report page.html -o rows.csv"
    command(f"track {source} --by pod --forget-after 2h --state s {flags} {outputs}", feed=pods.write_csv())
    saved = Pipeline.load("s")
    assert set(saved.model) == set(saved.alerts) == {"web", "db"} and saved.timeline("old") is None
    assert len(pl.read_csv("rows.csv")) == len(pods)
    assert pl.read_csv("visits.csv").filter(pod="old")["end"].to_list() == [100]


@pytest.mark.parametrize("lines", [1, 5])
def test_a_wild_clock_makes_no_key_look_silent(command, pods, lines):
    command("track - --by pod --state s", feed=pods[:300].write_csv())
    wild = pods[300:330].with_columns(pl.col("time").str.replace("2024", "2099")).filter(pod="web")[:lines]
    command("track - --by pod --state s --forget-after 2h", feed=pl.concat([pods[302:303], wild]).write_csv())
    assert len(sb.Fleet.load("s")) == 3


def test_forgetting_needs_keys_and_times(command, pods):
    pods.drop("time").write_csv("pods.csv")
    assert "--by" in command("track pods.csv --forget-after 1h", status=1).output
    assert "needs times" in command("track pods.csv --by pod --forget-after 1h", status=1).output


def test_a_message_with_no_value_founds_no_key(command):
    lines = [{"time": 1.7e9 + row, "topic": "pump", "payload": {"watts": row % 7}} for row in range(20)]
    lines.insert(5, {"time": 1.7e9 + 4.5, "topic": "pump/status", "payload": {"state": "online"}})
    feed = "".join(json.dumps(line) + "\n" for line in lines)
    result = command("track - --by topic --columns payload.watts --state s -o -", feed=feed)
    assert list(sb.Fleet.load("s")) == ["pump"]
    assert [json.loads(line)["regime"] for line in result.stdout.splitlines()][4:7] == [0, None, 0]


def test_running_out_of_memory_is_an_error_that_changes_no_file(command, pods, folder, monkeypatch):
    def allocate(*_):
        raise MemoryError

    pods.write_csv("pods.csv")
    monkeypatch.setattr("seenbefore.kernel.simd.memory.Layout.allocate", allocate)
    assert "not enough memory" in command("track pods.csv --by pod --state s -o rows.csv", status=1).output
    assert [path.name for path in folder.iterdir()] == ["pods.csv"]
