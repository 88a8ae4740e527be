"""Full disks, closed pipes, and feeds that die at the worst moment."""

import errno
import gzip
import os
import shutil
import stat
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

import pytest

import seenbefore as sb
from seenbefore.cli.checkpoints import Checkpoints
from seenbefore.cli.state_file import Pipeline
from seenbefore.tables import open_writer, writers

posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX files")
NAMES = ["out.csv", "out.csv.gz", "out.jsonl"]


class Killed(BaseException):
    pass


def text(name):
    data = Path(name).read_bytes()
    return gzip.decompress(data) if name.endswith(".gz") else data


def rows_taken():
    return Pipeline.load("state").model.rows


@contextmanager
def files_limited_to(size):
    import resource

    earlier = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, earlier[1]))
    try:
        with mock.patch.object(sys, "dont_write_bytecode", True):  # Python would keep a truncated .pyc.
            yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, earlier)


@pytest.fixture
def killed(command, small_blocks, monkeypatch):
    """Runs a feed that dies with a share of one block written, and no checkpoint since its first block."""

    def run(line, frame, *, block=5, share=0.5):
        blocks = iter(range(block))

        def tear(file, data):
            is_last = next(blocks, None) is None
            file.write(data[: int(len(data) * share)] if is_last else data)
            if is_last:
                raise Killed

        with monkeypatch.context() as patch, pytest.raises(Killed):
            patch.setattr(writers, "append_or_undo", tear)
            patch.setattr(Checkpoints, "_keep_saving", lambda _: None)
            command(line, feed=frame.write_csv())

    return run


@pytest.mark.slow
@pytest.mark.parametrize(("block", "share"), [(0, 0), (0, 0.5), (5, 0), (5, 0.5), (5, 1)])
@pytest.mark.parametrize("name", NAMES)
def test_a_resumed_feed_completes_the_block_in_hand(pump, command, killed, name, block, share):
    killed(f"track - -o {name} --state state", pump, block=block, share=share)
    command(f"track - -o {name} --state state", feed=pump[rows_taken() :].write_csv())
    command(f"track pump.csv -o unbroken.{name}")
    assert text(name) == text(f"unbroken.{name}")


def test_alerts_keep_their_quiet_period_across_a_kill(pump, command, killed):
    line = "track - --alert-threshold 1 --alert-warm-up 50 --alert-quiet 400 -o out.csv --alerts"
    killed(f"{line} broken.jsonl --state state", pump, block=10)
    command(f"{line} broken.jsonl --state state", feed=pump[rows_taken() :].write_csv())
    command(f"{line} unbroken.jsonl", feed=pump.write_csv())
    assert text("broken.jsonl") == text("unbroken.jsonl") != b""


def test_a_killed_feed_that_was_not_learning_learns_nothing_afterwards(pump, command, killed):
    command("track pump.csv --state state")
    expected = sb.Tracker.load("state")
    killed("track - -o out.csv --state state --no-learn", pump)
    expected.update_many(pump[: rows_taken() - len(pump)], learn=False)
    assert Pipeline.load("state").model.to_bytes() == expected.to_bytes()


def test_naming_after_a_kill_loses_nothing(pump, command, killed):
    killed("track - -o out.jsonl --state state", pump)
    checkpoint = sb.Tracker.load("state").rows
    command("regimes state --name 0=idle")
    taken = sb.Tracker.load("state").rows
    assert taken == rows_taken() > checkpoint
    command("track - -o out.jsonl --state state", feed=pump[taken:].write_csv())
    assert text("out.jsonl").count(b"}\n") == len(pump)


def test_a_torn_entry_is_not_replayed(pump, killed):
    killed("track - -o out.csv --state state", pump, share=0)
    (last,) = Path("state.journal").glob("*-5.entry")
    os.truncate(last, last.stat().st_size // 2)
    assert rows_taken() == text("out.csv").count(b"\n") - 1


def test_a_journal_serves_only_its_own_state(pump, command, killed):
    command("track pump.csv --state backup")
    killed("track - -o out.csv --state state", pump)
    shutil.copy("backup", "state")
    command("track - --state state --restart", feed=pump[:10].write_csv())
    assert rows_taken() == len(pump) + 10
    assert not Path("state.journal").exists()


@pytest.mark.parametrize("change", ["edited", "not asked for"])
def test_only_an_untouched_output_of_this_run_is_completed(pump, command, killed, change):
    killed("track - -o out.csv --state state", pump)
    if change == "edited":
        Path("out.csv").write_bytes(text("out.csv")[:-1] + b"#")
    before = text("out.csv")
    flags = "-o out.csv" if change == "edited" else ""
    command(f"track - {flags} --state state", feed=pump[-1:].write_csv())
    assert text("out.csv").startswith(before)
    assert text("out.csv")[len(before) :].count(b"\n") == (2 if flags else 0)


@posix
def test_the_journal_is_as_private_as_the_state(pump, command, killed):
    command("track pump.csv --state state")
    os.chmod("state", 0o600)
    killed("track - -o out.csv --state state --restart", pump)
    assert stat.S_IMODE(os.stat("state.journal").st_mode) == 0o700


def test_a_torn_gzip_file_is_not_added_to(pump, command, small_blocks):
    line, feed = "track - -o out.csv.gz --state state", pump.write_csv()
    command(line, feed=feed)
    os.truncate("out.csv.gz", os.path.getsize("out.csv.gz") - 20)
    assert "out.csv.gz: cannot add to it" in command(line, feed=feed, status=1).stderr


@posix
@pytest.mark.parametrize("name", NAMES)
def test_a_full_disk_leaves_a_whole_file_that_a_resumed_feed_completes(pump, command, small_blocks, name):
    # With one scale and no times the state is smaller than the output, which so meets the limit first.
    (pump := pump.drop("time")).write_csv("pump.csv")
    command(f"track pump.csv -o unbroken.{name} --state unbroken.state --timescale 1")
    line = f"track - -o {name} --state state --timescale 1"
    with files_limited_to(
        max(os.path.getsize("unbroken.state"), os.path.getsize(f"unbroken.{name}") * 3 // 4)
    ):
        assert command(line, feed=pump.write_csv(), status=1).stderr.endswith(f"{name}: File too large\n")
    assert text(name).endswith(b"\n")
    command(line, feed=pump[rows_taken() :].write_csv())
    assert text(name) == text(f"unbroken.{name}")


@posix
def test_a_block_that_cannot_be_recorded_is_not_answered(pump, command):
    with files_limited_to(1000):
        result = command("track - -o - --state state", feed=pump.write_csv(), status=1)
    assert result.stderr.endswith("state.journal: File too large\n")
    assert not result.stdout


@posix
@pytest.mark.parametrize(
    ("flags", "named"),
    [
        ("-o out.csv", "out.csv"),
        ("--events out.jsonl.gz", "out.jsonl.gz"),
        ("--report out.html", "out.html"),
        ("--state state", "state"),
        ("-o out.parquet", tempfile.gettempdir()),
        ("--segments out.csv", tempfile.gettempdir()),
        ("--reverse", tempfile.gettempdir()),
    ],
)
def test_a_full_disk_is_named_and_changes_no_file(pump, command, flags, named):
    with files_limited_to(200):
        result = command(f"track pump.csv {flags}", status=1)
    assert result.stderr == f"Error: {named}: File too large\n"
    assert os.listdir() == ["pump.csv"]


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a device that is always full")
@pytest.mark.parametrize("source", ["pump.csv", "-"])
@pytest.mark.parametrize("name", ["full.parquet", "full.csv"])
def test_the_one_full_output_is_named(pump, command, source, name):
    os.symlink("/dev/full", name)
    result = command(f"track {source} -o {name} --events events.csv", feed=pump.write_csv(), status=1)
    assert result.stderr.endswith(f"Error: {name}: No space left on device\n")
    assert source == "-" or not Path("events.csv").exists()


@pytest.mark.parametrize("format", ["csv", "parquet"])
@pytest.mark.parametrize(("platform", "expected"), [("win32", BrokenPipeError), ("linux", OSError)])
def test_a_closed_pipe_on_windows_counts_as_one(monkeypatch, platform, expected, format):
    class Closed:
        buffer = property(lambda self: self)

        def write(self, data):
            raise OSError(errno.EINVAL, "Invalid argument")

    with monkeypatch.context() as patch, pytest.raises(OSError) as caught:
        patch.setattr(sys, "stdout", Closed())
        patch.setattr(sys, "platform", platform)
        with open_writer("-", default_format=format) as writer:
            writer.write({"x": [1]})
    assert (caught.type, caught.value.filename) == (expected, "standard output")
