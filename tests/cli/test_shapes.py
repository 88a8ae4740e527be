"""Files and feeds whose columns change, and columns of words."""

import io
import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from seenbefore.cli.journal import Entry
from seenbefore.cli.state_file import Pipeline
from seenbefore.tables import open_table


@pytest.fixture
def hot(pump):
    return pump.with_columns(heat=np.random.default_rng(1).normal(60, 1, len(pump)))


@pytest.fixture
def boiler(pump):
    modes = np.tile(np.repeat(["idle", "heating", "cooling"], 100), 10).tolist()
    modes[2450] = "E42"
    frame = pump.select("time", flow=np.random.default_rng(1).normal(size=3000), mode=pl.Series(modes))
    frame.write_csv("boiler.csv")
    return frame


def model(path="s.state"):
    return Pipeline.load(path).model


def alerts(path="alerts.jsonl"):
    return [json.loads(line) for line in Path(path).read_text().splitlines()]


@pytest.mark.parametrize("by", ["", "--by machine"])
def test_several_files_with_every_output(command, hot, by):
    rows = hot.with_columns(machine=pl.Series(["a"] * 2500 + ["b"] * 500).reverse()) if by else hot
    rows[:1000].drop("heat").write_csv("a.csv")
    rows[1000:2000].drop("pressure").write_csv("b.csv")
    rows[2000:].drop("pressure").write_csv("c.csv")
    outputs = "--output o.jsonl --events e.csv --segments g.csv --alerts a.jsonl --report r.html"
    said = command(f"track a.csv b.csv c.csv {by} --state s.state --quantiles 0.1,0.9 {outputs}").stderr
    assert (
        said.count("b.csv: 'heat' joined") == said.count("'heat'") == said.count("'pressure' is absent") == 1
    )
    assert model().channels == ("flow", "pressure", "heat")
    assert pl.read_ndjson("o.jsonl", infer_schema_length=None)["heat_mean"][-1] == pytest.approx(60, abs=1)
    assert "missing: pressure" in [alert["description"] for alert in alerts("a.jsonl")]


def test_a_table_keeps_its_header_and_a_feed_can_add_to_it(command, hot):
    line = "track - --state s.state --quantiles 0.5 --output o.csv"
    feed = hot[:500].drop("heat").write_csv() + hot[500:1000].write_csv()
    assert "began without 'heat_mean'" in command(line, feed=feed).stderr
    command(line, feed=hot[1000:].write_csv())
    rows = pl.read_csv("o.csv")
    assert (len(rows), rows.columns[-1]) == (3000, "pressure_q0.5")


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize("turn", [3, 50, 1500])
@pytest.mark.parametrize("order", [["time", "pressure", "flow"], ["heat", "pressure", "time", "flow"]])
@pytest.mark.parametrize("source", ["-", "joined.csv"])
def test_a_repeated_header_is_followed_by_name(command, hot, turn, order, source):
    text = hot[:turn].drop("heat").write_csv() + hot[turn:2500].select(order).write_csv()
    text += hot[2500:].drop("heat").write_csv()
    Path("joined.csv").write_text(text)
    command(f"track {source} --state s.state --output o.csv", feed=text)
    assert pl.read_csv("o.csv")["time"].equals(hot["time"])
    assert model().channels == ("flow", "pressure", "heat")[: len(order) - 1]
    with open_table("joined.csv") as table:
        values = np.concatenate([block.values[:, :2] for block in table.blocks()])
    np.testing.assert_array_equal(values, hot.select("flow", "pressure"))


def test_a_header_that_was_cut_short_costs_no_row(command, pump):
    feed = pump[:500].write_csv() + "time,flow\n" + pump[500:].write_csv(include_header=False)
    rows = pl.read_csv(io.StringIO(command("track - --output -", feed=feed).stdout))
    assert rows["log_density"][10:].count() == 2990


@pytest.mark.usefixtures("small_blocks")
def test_a_later_key_joins_a_feed(command, hot):
    later = hot[1000:].with_columns(note=pl.lit("fine")).write_ndjson()
    said = command("track - --state s.state", feed=hot[:1000].drop("heat").write_ndjson() + later).stderr
    assert said.count("'heat' joined") == said.count("'note' is new, and is left out as text") == 1
    assert model().channels == ("flow", "pressure", "heat")


@pytest.mark.parametrize("source", ["-", "b.csv"])
def test_what_adds_no_channel(command, hot, source):
    hot[:1000].drop("heat").write_csv("a.csv")
    hot[1000:].write_csv("b.csv")
    feed = hot[1000:].write_csv()
    command("track a.csv --columns flow --state s.state")
    assert "adds none" in command(f"track {source} --state s.state --no-learn", feed=feed).stderr
    assert model().channels == ("flow",)
    command(f"track {source} --state s.state", feed=feed)
    assert model().channels == ("flow", "heat")


def test_columns_may_name_a_channel_that_has_gone(command, pump):
    pump[:1000].write_csv("a.csv")
    pump[1000:].drop("flow").write_csv("b.csv")
    assert "'flow' is absent" in command("track a.csv b.csv --columns flow,pressure").stderr


def test_the_wrong_file_is_refused(command, pump, hot):
    hot.select("time", "heat").write_csv("other.csv")
    assert "rename its columns" in command("track pump.csv other.csv", status=1).stderr
    pump.drop("time").write_csv("two.csv", include_header=False)
    hot.drop("time").write_csv("three.csv", include_header=False)
    assert "give it a header" in command("track two.csv three.csv", status=1).stderr


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize("source", ["boiler.csv", "boiler.parquet", "-", "boiler.csv --every 10s"])
def test_users_read_words(command, boiler, source):
    boiler.write_parquet("boiler.parquet")
    line = f"track {source} --columns flow,mode --alerts alerts.jsonl --events e.jsonl --report r.html"
    said = command(line, feed=boiler.write_ndjson()).stdout
    assert "mode: heating to cooling" in said
    assert {"idle", "heating", "cooling"} <= {line.split()[-1] for line in said.splitlines() if "%" in line}
    (spike,) = (alert for alert in alerts() if alert["row"] == 2450)
    assert spike["description"] == "spike: mode is E42, after idle"
    assert spike["channels"][0]["description"] == "idle to E42"
    assert "mode (0 idle, 1 heating, 2 cooling, 3 E42)" in Path("r.html").read_text()


@pytest.mark.parametrize("flag", ["", "--no-learn"])
def test_the_state_keeps_the_words(command, boiler, flag):
    boiler[:2200].drop("time", "flow").write_csv("a.csv")
    boiler[2200:].drop("time", "flow").write_csv("b.csv")
    command("track a.csv --columns mode --state s.state")
    command(f"track b.csv --state s.state --alerts alerts.jsonl {flag}")
    assert "spike: mode is E42, after idle" in [alert["description"] for alert in alerts()]
    assert list(model().words["mode"]) == ["idle", "heating", "cooling", "E42"][: 3 if flag else 4]


def test_a_journal_keeps_channels_and_words(boiler):
    with open_table("boiler.csv", columns=["mode"]) as table:
        (block,) = table.blocks()
    assert block.heading.left_out == ("flow",)
    assert Entry.from_bytes(Entry(block, True, None, []).to_bytes()).block.heading == block.heading


def test_stray_words_and_free_text_are_refused(command):
    Path("a.csv").write_text("a,b\n" + "".join(f"{'ERR' if n < 30 else n / 7},text{n}\n" for n in range(40)))
    assert "'ERR' is not a number" in command("track a.csv --columns a", status=1).stderr
    assert "line 18, column 'b'" in command("track a.csv --columns b", status=1).stderr


def test_a_feed_whose_first_value_is_a_stray_word_still_holds_numbers(command):
    command("track - --columns a --state s.state", feed='{"a": "ERR"}\n')
    command("track - --state s.state", feed='{"a": 1.5}\n{"a": 2.5}\n')
    assert model().words == {}
    assert model().stream.state.latest() == [2.5]
