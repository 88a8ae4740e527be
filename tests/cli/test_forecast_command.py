"""`seenbefore forecast`, and the flags `--season` and `--inputs`."""

import io
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from seasonal import LEVELS, clock, heated, office

import seenbefore as sb


@pytest.fixture
def shop():
    values, times = office(0, 21)
    frame = pl.DataFrame({"time": times.astype("M8[ms]"), "visits": values})
    frame.write_csv("shop.csv")
    return frame


@pytest.fixture
def oven():
    heat, load = heated(0, 1600).T
    frame = pl.DataFrame({"time": clock(1600, 10).astype("M8[ms]"), "load": load, "heat": heat})
    frame.write_csv("oven.csv")
    pl.DataFrame({"load": [0, 3, 1]}).write_csv("plan.csv")
    return frame


def table(result):
    return pl.read_csv(io.StringIO(result.stdout), try_parse_dates=True)


@pytest.mark.parametrize(
    ("flag", "season"), [("auto", "auto"), ("none", None), ("24,168", [24, 168]), ("1d", "1d")]
)
def test_it_gives_the_librarys_path(shop, command, flag, season):
    tracker = sb.Tracker(season=season)
    tracker.update_many(shop)
    found = table(command(f"forecast shop.csv --steps 2d --season {flag}"))
    expected = tracker.forecast_many(48, LEVELS)
    assert (found.columns, found["time"].to_list()) == (expected.columns, expected["time"].to_list())
    np.testing.assert_allclose(found.drop("time"), expected.drop("time"))


def test_a_state_serves_alone_or_with_later_rows_and_is_not_changed(shop, command):
    shop[:400].write_csv("early.csv")
    command("track early.csv --state early.state")
    command("track shop.csv --state whole.state")
    before, expected = Path("early.state").read_bytes(), command("forecast shop.csv").stdout
    for line in ("--state whole.state", "whole.state", "shop.csv --state early.state"):
        assert command(f"forecast {line}").stdout == expected
    assert Path("early.state").read_bytes() == before


def test_inputs_are_tracked_saved_and_forecast_with(oven, command):
    oven[:800].write_csv("early.csv")
    command("track early.csv --inputs load --columns heat --state oven.state")
    command("track oven.csv --state oven.state --report page.html --alerts alerts.jsonl")
    assert len(sb.Tracker.load("oven.state").regimes) == 1
    for source in ("oven.state", "oven.csv --inputs load"):
        found = table(command(f"forecast {source} --future plan.csv"))
        np.testing.assert_allclose(found["heat_q0.5"], [40, 76, 52], atol=0.5)


def test_the_inputs_to_come_match_in_any_letter_case(oven, command):
    pl.read_csv("plan.csv").rename({"load": "Load"}).write_csv("plan.csv")
    found = table(command("forecast oven.csv --inputs load --future plan.csv"))
    np.testing.assert_allclose(found["heat_q0.5"], [40, 76, 52], atol=0.5)


def test_each_key_has_its_own_path_and_inputs(oven, command):
    hotter = oven.with_columns(pl.col("heat") + 100, unit=pl.lit("b"))
    pl.concat([oven.with_columns(unit=pl.lit("a")), hotter]).write_csv("ovens.csv")
    pl.DataFrame({"unit": ["b", "a"], "load": [1, 2]}).write_csv("plans.csv")
    found = table(command("forecast ovens.csv --by unit --inputs load --future plans.csv --plot ahead.svg"))
    assert dict(found["unit", "heat_mean"].rows()) == pytest.approx({"a": 64, "b": 152}, abs=0.5)
    assert "b: heat" in Path("ahead.svg").read_text()


@pytest.mark.parametrize("is_timed", [True, False])
def test_the_plot(shop, command, is_timed):
    (shop if is_timed else shop.drop("time")).write_csv("rows.csv")
    command("forecast rows.csv --plot ahead.png -o ahead.parquet")
    assert Path("ahead.png").read_bytes().startswith(b"\x89PNG")
    assert len(pl.read_parquet("ahead.parquet")) == 24


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("", "nothing to forecast from"),
        ("--state absent.state", "does not exist"),
        ("oven.csv --steps 0", "steps"),
        ("oven.csv --steps 1.5", "--steps"),
        ("oven.csv --steps 7d", "limit is 10,000"),
        ("plan.csv --steps 1d", "needs times"),
        ("oven.csv --quantiles 2", "between 0 and 1"),
        ("oven.csv --plot ahead.html", ".png"),
        ("oven.csv -o oven.csv", "oven.csv"),
        ("oven.csv --season soon", "season"),
        ("oven.csv --inputs speed --future plan.csv", "speed"),
        ("oven.csv --inputs load", "--future"),
        ("oven.csv --future plan.csv", "--inputs"),
        ("oven.csv --inputs load --future plan.csv --steps 5", "each of 5"),
    ],
)
def test_mistakes_get_a_message(oven, command, line, words):
    assert words in command(f"forecast {line}", status=1).output


def test_a_running_total_is_forecast_as_its_rate(command):
    pl.DataFrame({"served": np.random.default_rng(0).poisson(50, 500).cumsum()}).write_csv("totals.csv")
    found = table(command("forecast totals.csv --rate served"))
    np.testing.assert_allclose(found["served_q0.5"], 50, atol=3)
