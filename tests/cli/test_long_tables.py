"""Long tables, several keys and the reading flags, through the command."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest


def melted(frame, *keys):
    return frame.unpivot(index=["time", *keys], variable_name="tag").sort("time", maintain_order=True)


def outputs(command, line, **how):
    for path in Path().glob("out_*"):
        path.unlink()
    command(f"track {line} --output out_rows.csv --events out_events.csv", **how)
    return [pl.read_csv(f"out_{name}.csv").rows() for name in ("rows", "events")]


@pytest.mark.slow
@pytest.mark.parametrize("order", ["time", "tag"])
@pytest.mark.parametrize("flags", ["", "--every 30s"])
def test_a_melted_file_gives_the_wide_results(command, pump, small_blocks, order, flags):
    melted(pump).sort(order, maintain_order=True).write_csv("long.csv")
    assert outputs(command, f"long.csv --pivot tag {flags}") == outputs(command, f"pump.csv {flags}")


def test_pivot_combines_with_by(command, plant):
    melted(plant, "machine").sort("tag", "machine", "time").write_csv("long.csv")
    got = outputs(command, "long.csv --pivot tag --by machine --columns flow,pressure")
    assert got == outputs(command, "plant.csv --by machine")


def test_a_long_table_is_refused_and_nothing_is_written(command, pump, small_blocks):
    melted(pump).sort("tag", "time").rename({"tag": "what"}).write_csv("long.csv")
    result = command("track long.csv --output rows.csv --state long.state", status=1)
    assert "--pivot what" in result.output and "--by what" in result.output
    assert not list(Path().glob("*.state")) + list(Path().glob("rows*"))


def test_every_aligns_tags_of_different_rates(command, pump):
    slow = pump[::6].select(
        time=pl.col("time").str.replace("0$", "3"), tag=pl.lit("pressure"), value="pressure"
    )
    long = pl.concat([pump.select("time", tag=pl.lit("flow"), value="flow"), slow]).sort("time")
    long.write_csv("long.csv")
    assert len(outputs(command, "long.csv --pivot tag")[0]) == 3500
    from_file = outputs(command, "long.csv --pivot tag --every 1m")
    assert len(from_file[0]) == 500
    assert outputs(command, "- --pivot tag --every 1m", feed=long.write_csv()) == from_file


def test_a_feed_resumes_with_the_tags_of_its_state(command, pump):
    long = melted(pump)
    first = outputs(command, "- --pivot tag --state s.state", feed=long[:3000].write_ndjson())
    more = pl.concat([long[3000:], long[-1:].with_columns(tag=pl.lit("other"))])
    second = outputs(command, "- --pivot tag --state s.state --ignore other", feed=more.write_ndjson())
    assert first[0] + second[0] == outputs(command, "pump.csv")[0]


@pytest.mark.parametrize("order", ["time", "tag", "pipe"])
def test_the_autumn_change_of_clocks_gives_the_wide_results(command, pump, order):
    times = pl.Series(np.datetime64("2024-10-26T21:00", "us") + 10_000_000 * np.arange(len(pump)))
    wide = pump.with_columns(time=times.dt.convert_time_zone("Europe/Berlin").dt.to_string("%F %T"))
    wide.write_csv("wide.csv")
    long = wide.with_row_index().unpivot(index=["index", "time"], variable_name="tag")
    long.sort("tag" if order == "tag" else "index", maintain_order=True).drop("index").write_csv("long.csv")
    path = "-" if order == "pipe" else "long.csv"
    got = outputs(command, f"{path} --pivot tag", feed=Path("long.csv").read_text())
    assert got == outputs(command, "wide.csv")


@pytest.mark.parametrize("flags", ["--by site,unit", "--by site --by unit", "--by site,unit --every 10s"])
def test_several_columns_of_keys(command, pump, flags):
    sites = [("north, old", "01"), ("north, old", "02"), ("south", "01"), ("south", None)]
    parts = [pump[:600].with_columns(site=pl.lit(site), unit=pl.lit(unit, pl.String)) for site, unit in sites]
    pl.concat(parts).write_csv("sites.csv")
    command(f"track sites.csv {flags} --state s.state --output r.jsonl --events e.jsonl --segments v.jsonl")
    for path in ("r.jsonl", "e.jsonl", "v.jsonl"):
        found = pl.read_ndjson(path, infer_schema_length=None).group_by("site", "unit").len()
        assert (set(found["site", "unit"].rows()), found["len"].n_unique()) == (set(sites), 1)
    assert "south,01: " in command("regimes s.state --key south,01").output


def test_a_feed_with_several_keys_names_them_in_its_alerts(command, pump):
    feed = pump.with_columns(site=pl.lit("north"), unit=7).write_ndjson()
    result = command("track - --by site,unit --state s.state --alerts -", feed=feed)
    assert {json.loads(line)["key"] for line in result.stdout.splitlines()} == {"north,7"}


def test_the_reading_flags(command, pump):
    frame = pump[:400].rename({"flow": "Расход"}).with_columns(pressure=pl.col("pressure").shift())
    frame.write_csv("clean.csv")
    text = "1\t2\t3\n" * 300 + frame.write_csv(separator="\t", null_value="-9999")
    Path("odd.txt").write_bytes(text.encode("cp1251"))
    flags = "--separator tab --skip 300 --missing ERR,-9999 --columns Расход,pressure"
    assert outputs(command, f"odd.txt {flags} --encoding cp1251") == outputs(command, "clean.csv")
    assert "--encoding" in command("track odd.txt --skip 300").output
    assert "--encoding must be" in command("track odd.txt --encoding klingon", status=1).output


def test_a_constant_is_tracked_only_where_later_rows_may_differ(command, pump):
    pump.with_columns(limit=80).write_csv("limit.csv")
    assert "limit (constant)" in command("track limit.csv").output
    assert "flow, pressure, limit" in command("track limit.csv --state s.state").output


def test_events_carry_the_date_and_the_clock(command):
    rows = np.arange(400)
    watts = 50 * (rows // 100 % 2) + np.random.default_rng(0).normal(size=400)
    clock = [f"{6 + row // 60:02}:{row % 60:02}:00" for row in rows]
    pl.DataFrame({"Date": "21/03/2025", "Time": clock, "watts": watts}).write_csv("a.txt", separator=";")
    command("track a.txt --events e.csv")
    assert pl.read_csv("e.csv")["start_time"].to_list() == [
        f"21/03/2025 {clock[row]}" for row in (100, 200, 300)
    ]
