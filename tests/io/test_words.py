"""Channels that hold words."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest

import seenbefore as sb

BOTH = ["heat", "mode"]


def boiler(new_word_at=None):
    modes = np.tile(np.repeat(["idle", "heating", "cooling"], 100), 5).tolist()
    if new_word_at:
        modes[new_word_at] = "E42"
    return pl.DataFrame({"heat": np.random.default_rng(0).normal(size=1500), "mode": modes})


@pytest.mark.parametrize(
    "form",
    [
        lambda rows: rows,
        lambda rows: rows.cast({"mode": pl.Categorical}),
        lambda rows: pd.DataFrame(rows.to_dict(as_series=False)),
        pl.DataFrame.to_dicts,
    ],
)
def test_words_found_regimes_and_a_new_one_is_a_spike_that_names_it(form):
    tracker = sb.Tracker()
    run = tracker.update_many(form(boiler(1250)), channels=BOTH)
    assert tracker.words == {"mode": {"idle": 0, "heating": 1, "cooling": 2, "E42": 3}}
    changes = [event.descriptions["mode"] for event in run.events if event.is_change]
    assert changes[-3:] == ["cooling to idle", "idle to heating", "heating to cooling"]
    assert changes[:2] == ["idle to heating", "heating to cooling"]
    (alert,) = (one for one in sb.Alerts().update(run) if one.row == 1250)
    assert pickle.loads(pickle.dumps(alert)).description == "spike: mode is E42, after idle"


@pytest.mark.parametrize("learn", [True, False])
@pytest.mark.parametrize(("count", "stay"), [(2, 100), (5, 20), (8, 1), (15, 1), (15, 20)])
def test_a_new_word_is_odd_however_the_others_alternate(count, stay, learn):
    for seed in range(8):
        codes = np.random.default_rng(seed).integers(count, size=2000).repeat(stay)[:2000]
        tracker = sb.Tracker()
        tracker.update_many(pl.DataFrame({"mode": [f"w{code}" for code in codes]}), channels=["mode"])
        known = tracker.words
        run = tracker.update_many([{"mode": "E42"}], learn=learn)
        assert [alert.channels[0].words[1] for alert in sb.Alerts().update(run)] == ["E42"]
        assert learn or tracker.words == known


@pytest.mark.parametrize("words", [["off", "heat", "cool"], ["a", "b", "c", "d", "e"]])
def test_each_word_is_a_regime(words):
    rows = pl.DataFrame({"mode": np.tile(np.repeat(words, 30), 4)})
    for seed in range(8):
        heat = np.random.default_rng(seed).normal(size=len(rows))
        run = sb.Tracker().update_many(rows.with_columns(heat=heat), channels=BOTH)
        assert (
            len(set(zip(run.hindsight, rows["mode"], strict=True))) == len(set(run.hindsight)) == len(words)
        )


def test_saving_and_single_rows_make_no_difference():
    rows, tracker = boiler(1250), sb.Tracker()
    tracker.update_many(rows[:150], channels=BOTH)
    tracker = sb.Tracker.from_bytes(tracker.to_bytes())
    anomalies = [tracker.update(row).anomaly for row in rows[150:].to_dicts()]
    np.testing.assert_array_equal(anomalies, sb.Tracker().update_many(rows, channels=BOTH).anomaly[150:])


def test_a_named_column_that_begins_empty_may_prove_to_hold_either():
    tracker = sb.Tracker()
    tracker.update_many([{"a": None, "b": None, "c": "off"}], channels=["a", "b", "c"])
    tracker.update({"a": 2.5, "b": "E42", "c": "heat"})
    assert tracker.words == {"b": {"E42": 0}, "c": {"off": 0, "on": 1, "heat": 2}}


def test_a_fleet_shares_its_words():
    fleet = sb.Fleet()
    fleet.update_many(boiler(), by=["a"] * 1500, channels=BOTH)
    fleet.update_many(boiler(5).reverse(), by=["b"] * 1500)
    fleet = sb.Fleet.from_bytes(fleet.to_bytes())
    assert fleet["a"].words == fleet["b"].words == fleet.words
    (alert,) = sb.Alerts().update(fleet.update_many([{"mode": "E42"}], by=["a"]).runs["a"])
    assert "E42" in alert.description


@pytest.mark.parametrize(
    ("row", "words"),
    [
        ({"heat": "ERR", "mode": "idle"}, "'ERR' is not a number"),
        ({"heat": 1.0, "mode": 1}, "is a number, in a column of words"),
        ([1.0, 1.0], "holds words like 'idle'"),
        ({"heat": 1.0, "mode": "x" * 81}, "free text"),
    ],
)
def test_words_and_numbers_do_not_mix(row, words):
    tracker = sb.Tracker()
    tracker.update_many(boiler(), channels=BOTH)
    before = tracker.to_bytes()
    with pytest.raises(sb.InputError, match=words):
        tracker.update(row)
    assert tracker.to_bytes() == before


@pytest.mark.parametrize(
    ("cells", "words"),
    [
        (["ERR", "1.5", "2.5"], "'ERR' is not a number"),
        (["ERR"] * 50 + ["1.5"], "'ERR' is not a number"),
        ([f"remark {index}x" for index in range(17)], "at most 16 different words"),
    ],
)
def test_stray_words_and_free_text_are_refused(cells, words):
    with pytest.raises(sb.InputError, match=words):
        sb.Tracker().update_many(pl.DataFrame({"a": cells}), channels=["a"])


def test_words_are_no_input_and_no_total():
    with pytest.raises(sb.InputError, match="not a number"):
        sb.Tracker(inputs=["mode"]).update_many(boiler(), channels=BOTH)
    with pytest.raises(sb.InputError, match="holds words"):
        sb.Rates(["mode"]).update(boiler())


def test_unnamed_text_gets_advice_that_works():
    with pytest.raises(sb.InputError, match=r"channels=\['heat', 'mode'\]"):
        sb.Tracker().update_many(boiler())


def test_a_grid_gives_words_back():
    logged = pl.DataFrame({"time": [0, 15, 30], "mode": ["idle", "heating", "idle"]})
    assert sb.on_grid(logged, 10, channels=["mode"])["mode"].to_list() == ["idle", "idle", "heating", "idle"]
