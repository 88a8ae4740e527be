import json
from pathlib import Path

import polars as pl
import pytest

import seenbefore as sb


def read_alerts(text):
    return [json.loads(line, parse_constant=pytest.fail) for line in text.splitlines()]


@pytest.fixture
def dead(pump):
    """The pump, whose pressure is missing from row 2,500. Saved as dead.csv."""
    frame = pump.with_columns(pressure=pl.when(pl.int_range(pl.len()) < 2500).then("pressure"))
    frame.write_csv("dead.csv")
    return frame


@pytest.mark.parametrize("on", [None, ["missing"], ["spike", "new regime"]])
def test_the_reasons_are_those_asked_for(dead, command, on):
    flags = ["--alert-on", ",".join(on)] if on else []
    found = read_alerts(command("track dead.csv --alerts -", *flags).stdout)
    expected = sb.Alerts(on=on).update(sb.Tracker().update_many(dead))
    assert expected
    assert [(one["row"], one["description"]) for one in found] == [
        (one.row, one.description) for one in expected
    ]


def test_a_missing_channel_is_named_and_has_no_value(dead, command):
    (alert,) = read_alerts(command("track dead.csv --alerts - --alert-on missing").stdout)
    move = {
        "channel": "pressure",
        "before": dead["pressure"][2499],
        "after": None,
        "size": None,
        "description": None,
    }
    assert (alert["description"], alert["channels"]) == ("missing: pressure", [move])
    command("track dead.csv --alerts alerts.csv --alert-on missing")
    table = pl.read_csv("alerts.csv")
    assert table.columns == list(sb.Alert._fields) and json.loads(table["channels"][0]) == [move]


def test_entering_a_named_regime_alerts_and_an_unknown_name_is_reported(pump, command):
    command("track pump.csv --state state")
    command(f"regimes state --name {sb.Tracker.load('state').regimes[0].id}=idle")
    line = "track pump.csv --state state --no-learn --alerts alerts.jsonl --alert-on enter:idle,enter:idel"
    warnings = command(line).stderr
    assert "no regime is named 'idel'" in warnings and "'idle'" not in warnings
    found = read_alerts(Path("alerts.jsonl").read_text())
    assert {(one["reason"], one["name"]) for one in found} == {("enter:idle", "idle")}


@pytest.mark.parametrize(
    ("flags", "message"),
    [("--alert-on spikes --alerts -", "not 'spikes'"), ("--alert-on spike", "give --alerts")],
)
def test_reasons_that_can_raise_nothing_are_refused(pump, command, flags, message):
    assert message in command(f"track pump.csv {flags}", status=1).stderr
