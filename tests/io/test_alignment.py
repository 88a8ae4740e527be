"""Channels that join a stream or leave it."""

import copy
import logging

import numpy as np
import polars as pl
import pytest

import seenbefore as sb
from seenbefore.simulate import recurring


def frame(width=3, rows=2000, seed=0):
    values = recurring(rows, channels=width, regimes=3, duration=150, separation=8, seed=seed).values
    return pl.DataFrame(values, schema=[f"c{index}" for index in range(width)])


def facts(tracker):
    return [(one.id, one.name, one.rows, one.visits, one.mean[0]) for one in tracker.regimes]


@pytest.mark.parametrize(
    ("width", "options"),
    [
        (2, {}),
        (3, {"timescale": 32}),
        (5, {}),
        (9, {"season": 50}),
        (3, {"inputs": ["c1"], "season": 50}),
        (3, {"covariance": 0.6}),
        (65, {"timescale": 16}),
    ],
)
def test_a_widened_tracker_goes_on_as_if_the_channel_had_been_missing(width, options):
    rows = frame(width)
    last = rows.columns[-1]
    widened, always = sb.Tracker(**options), sb.Tracker(**options)
    widened.update_many(rows[:1000].drop(last))
    always.update_many(rows[:1000].with_columns(pl.lit(np.nan).alias(last)))
    ours, theirs = (one.update_many(rows[1000:]) for one in (widened, always))
    assert widened.columns == always.columns
    assert np.mean(ours.regime == theirs.regime) > 0.99
    assert np.median(np.abs(ours.anomaly - theirs.anomaly)) < 0.01
    if width not in (5, 65):  # These rows have fewer lags, or no correlations, only once they are wider.
        assert np.median(np.abs(ours.log_density - theirs.log_density)) < 0.05
    assert np.isfinite(ours.log_density).all()
    assert sb.Tracker.from_bytes(widened.to_bytes()).to_bytes() == widened.to_bytes()


def test_joining_keeps_ids_names_visits_and_seasons():
    rows = frame().with_columns(pl.col("c0") + 5 * np.sin(np.arange(2000) * np.pi / 25))
    tracker = sb.Tracker(season=50)
    tracker.update_many(rows.drop("c2"))
    tracker.name(tracker.regimes[0].id, "idle")
    twin, row = copy.copy(tracker), rows.row(-1, named=True)
    tracker.update({"c2": 1.0, **row})
    twin.update({name: row[name] for name in twin.channels})
    assert tracker.channels == ("c0", "c1", "c2")
    assert facts(tracker) == facts(twin)
    ours, theirs = (one.stream.state.learned()["seasons.usual"] for one in (tracker, twin))
    np.testing.assert_array_equal(ours[:, :2], theirs)


@pytest.mark.parametrize("follows_regimes", [False, True])
def test_a_new_channel_seldom_founds_a_regime_or_raises_an_alert_and_is_of_use(follows_regimes):
    false_regimes = false_spikes = found = 0
    for seed in range(30):
        values, labels = recurring(5000, regimes=3, duration=200, separation=6, seed=seed)[:2]
        random = np.random.default_rng(seed)
        late = 50 + random.normal(size=5000) + follows_regimes * 4 * random.normal(size=3)[labels]
        late[4600:] += 30
        rows = pl.DataFrame({"a": values[:, 0], "b": values[:, 1], "late": late})
        tracker, alerts = sb.Tracker(), sb.Alerts()
        alerts.update(tracker.update_many(rows[:3000].drop("late")))
        without = copy.copy(tracker).update_many(rows[3000:4600].drop("late"))
        run, shifted = tracker.update_many(rows[3000:4600]), tracker.update_many(rows[4600:])
        false_regimes += not set(run.regime) <= set(without.regime)
        spikes = [one for one in alerts.update(run) if one.reason == "spike" and one.row < 3500]
        false_spikes += any(one.channels[0].channel == "late" for one in spikes)
        found += shifted.anomaly[0] > 4 and any(event.kind == "new" for event in shifted.events)
    assert false_regimes <= 3
    assert (false_spikes, found) == (0, 30)


def test_dicts_one_by_one_give_what_a_batch_does():
    rows = frame()
    dicts = [*rows[:900].drop("c2").to_dicts(), *rows[900:].to_dicts()]
    one, many = sb.Tracker(), sb.Tracker()
    anomalies = [one.update(row).anomaly for row in dicts]
    runs = [many.update_many(part) for part in (dicts[:900], dicts[900:])]
    np.testing.assert_array_equal(anomalies, np.concatenate([run.anomaly for run in runs]))


def test_each_change_of_shape_is_said_once(caplog):
    rows, tracker = frame(), sb.Tracker()
    tracker.update_many(rows.drop("c2"))
    with caplog.at_level(logging.WARNING):
        runs = [tracker.update_many(rows.select("c2", "c0")) for _ in range(2)]
    assert [message.split()[1:3] for message in caplog.messages] == [["'c2'", "joined"], ["'c1'", "did"]]
    np.testing.assert_array_equal(runs[0].values, rows.with_columns(c1=np.nan).to_numpy())


def test_what_adds_no_channel():
    rows, tracker = frame(5), sb.Tracker()
    tracker.update_many(rows.select("c0", "c1"), channels=["c0"])
    tracker.update_many(rows.select("c0", "c2"), channels=["c0"])
    tracker = sb.Tracker.from_bytes(tracker.to_bytes())
    tracker.update_many(rows.select("c0", "c1", "c2"))
    tracker.update_many(rows.select("c0", "c3"), learn=False)
    tracker.update({"c0": 1.0, "c4": None})
    assert tracker.channels == ("c0",)
    tracker.update_many(rows, channels=["c1", "c0"])
    assert tracker.channels == ("c0", "c1")


@pytest.mark.parametrize(
    ("options", "rows", "words"),
    [
        ({}, pl.DataFrame({"other": [1.5, 2.5]}), "have none of them"),
        ({}, [{"other": 1.5}], "have none of them"),
        ({}, np.ones((2, 3)), "name a row's columns"),
        ({}, [{"c0": 1.0} | {f"k{index}": 0.5 for index in range(255)}], "limit is 256"),
        ({"covariance": [1, 2]}, frame(), "cannot join"),
    ],
)
def test_a_refusal_changes_nothing(options, rows, words):
    tracker = sb.Tracker(**options)
    tracker.update_many(frame(2), time=np.arange(2000))
    before = tracker.to_bytes()
    with pytest.raises(sb.InputError, match=words):
        tracker.update_many(rows, time=5000 + np.arange(len(rows)))
    assert tracker.to_bytes() == before


def test_the_advice_for_arrays_works():
    tracker = sb.Tracker()
    tracker.update_many(np.ones((5, 2)))
    tracker.update_many(np.ones((5, 1)), channels=["x1"])
    tracker.update_many(np.ones((5, 3)), channels=["x0", "x1", "heat"])
    assert tracker.channels == ("x0", "x1", "heat")


def test_a_channel_joins_every_key_and_the_template():
    rows, template = frame(), sb.Tracker()
    template.teach(rows[:100].drop("c2"), "idle")
    template.teach(rows[:100], "idle")
    assert template.channels == ("c0", "c1", "c2")
    fleet = sb.Fleet(template=template)
    fleet.update_many(rows, by=["a", "b"] * 1000)
    fleet.update_many(rows.with_columns(more=pl.col("c0") * 2), by=["a"] * 2000)
    fleet = sb.Fleet.from_bytes(fleet.to_bytes())
    fleet.update_many(rows, by=["c"] * 2000)
    assert {one.channels for one in (fleet, fleet.template, *fleet.values())} == {("c0", "c1", "c2", "more")}
    assert all(one.regimes[0].name == "idle" for one in fleet.values())
    with pytest.raises(sb.InputError, match="give new ones to the fleet"):
        fleet["b"].update({"c0": 1.0, "own": 2.0})
    copy.copy(fleet["b"]).update({"c0": 1.0, "own": 2.0})


def test_an_earlier_run_can_be_reported_after_a_channel_has_joined(tmp_path):
    rows, tracker = frame(), sb.Tracker()
    run = tracker.update_many(rows.drop("c2"))
    tracker.update_many(rows)
    run.report(tmp_path / "page.html", tracker)
    assert "c2" in (tmp_path / "page.html").read_text()
