"""What earlier releases saved opens whole, and goes on to recognise its regimes."""

import io
import json
import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import envelopes
import numpy as np
import pandas as pd
import polars as pl
import pytest
from click.testing import CliRunner
from states import make
from streams import changes, interrupted, noise, rate

import seenbefore as sb
from seenbefore._utils.limits import MAX_FLEET_BYTES
from seenbefore.cli import main
from seenbefore.cli.state_file import Pipeline

STATES = Path(make.__file__).parent
CONTENTS = [
    (path.parent, json.loads(line))
    for path in sorted(STATES.glob("*/contents.jsonl"))
    for line in path.read_text().splitlines()
]
# These have not had the three levels of the rest, and each has a test of its own.
OTHERS = {f"{name}.state" for name in ("with_seasons", "with_inputs", "merged", "young")}
WITH_LEVELS = [(folder, entry) for folder, entry in CONTENTS if entry["rows"] and entry["file"] not in OTHERS]
RELEASES = sorted({folder for folder, _ in CONTENTS})
every_release = pytest.mark.parametrize("release", RELEASES, ids=lambda folder: folder.name)
later_releases = pytest.mark.parametrize("release", RELEASES[1:], ids=lambda folder: folder.name)


def label(value):
    return value.name if isinstance(value, Path) else value["file"] + value["key"]


def opened(path):
    return pickle.loads(path.read_bytes()) if path.suffix == ".pickle" else Pipeline.load(path).model


@pytest.mark.parametrize(("folder", "entry"), CONTENTS, ids=label)
def test_everything_that_a_user_can_read_is_as_it_was(folder, entry):
    tracker = make.trackers_of(opened(folder / entry["file"]))[entry["key"]]
    for found in map(make.described, (tracker, sb.Tracker.from_bytes(tracker.to_bytes()))):
        assert all(found[field] == entry[field] for field in ("channels", "rows"))
        assert found["options"] == sb.Tracker().options | entry["options"]
        for regime, expected in zip(found["regimes"], entry["regimes"], strict=True):
            np.testing.assert_allclose(regime["covariance"], expected["covariance"], rtol=1e-9)
            assert all(regime[field] == expected[field] for field in expected if field != "covariance")


@pytest.mark.parametrize("learn", [True, False])
@pytest.mark.parametrize(("folder", "entry"), WITH_LEVELS, ids=label)
def test_the_regimes_are_recognised_and_predicted(folder, entry, learn):
    successes = 0
    for seed in range(10, 20):
        tracker = make.trackers_of(opened(folder / entry["file"]))[entry["key"]]
        width = len(tracker.channels)
        run = tracker.update_many(make.rows([12, 0, 24, 12], width, seed), learn=learn)
        found = [(event.kind, event.regime) for event in changes(run)]
        successes += found == [("return", 0), ("return", 2), ("return", 1)]
        # Standard normal rows have -1.42. A tracker that had forgotten the levels would be far below.
        assert run.log_density[150:160].mean() / width > -2.8
        assert run.log_density.mean() / width > -1.65
    assert successes >= 9


@pytest.mark.parametrize("learn", [True, False])
@pytest.mark.parametrize("trait", ["spread", "correlation"])
@every_release
def test_regimes_with_the_same_means_are_recognised(release, trait, learn):
    successes = 0
    for seed in range(10, 30):
        tracker = sb.Tracker.load(release / f"{trait}.state")
        saved = {regime.id for regime in tracker.regimes}
        ids = [regime.id for regime in tracker.regimes if regime.visits > 1]  # One file has a stray third.
        run = tracker.update_many(make.unlike_in(trait, 4, seed), learn=learn)
        is_all_known = set(ids) <= {regime.id for regime in tracker.regimes} <= saved
        successes += run.regime[300::400].tolist() == 2 * ids and is_all_known
    assert successes >= 17


def test_a_stray_regime_still_merges_as_it_would_have():
    def merges(seed):
        tracker = sb.Tracker.load(STATES / "0.2.0" / "correlation.state")
        before = len(tracker.regimes)
        tracker.update_many(make.unlike_in("correlation", 4, seed + 10))
        return (before, len(tracker.regimes)) == (3, 2)

    assert rate(merges) >= 0.85


@every_release
def test_events_after_opening_know_the_names_visits_and_times_before(release):
    tracker = sb.Tracker.load(release / "correlated.state")
    (event,) = changes(tracker.update_many(make.rows([12, 24], 3, seed=5)))
    assert (event.name, event.visits, event.last_seen, event.usual_duration) == ("überlastet", 2, 1049, 150)
    assert event.last_seen_time == make.START + 1049
    assert changes(tracker.update_many(make.rows([-40], 3)))[0].regime == 3


@every_release
def test_anomalies_are_judged_by_the_rows_before_the_save(release):
    tracker = sb.Tracker.load(release / "one_channel.state")
    assert tracker.update(12.0).anomaly < 1 and tracker.update(18.0).anomaly > 2.5


@every_release
def test_a_channel_that_would_not_be_chosen_today_is_still_tracked(release):
    tracker = sb.Tracker.load(release / "calendar_channel.state")
    assert tracker.update_many(pd.DataFrame({"load": [12, 13], "hour": [11, 12]})).values.tolist() == [
        [11, 12],
        [12, 13],
    ]
    assert tracker.update({"load": 12, "hour": 60}).anomaly > 2.5


@every_release
def test_the_commands_alerts_go_on_from_where_they_were(release):
    saved = Pipeline.load(release / "command.state")
    spikes = make.rows([12], seed=3)
    spikes[[10, 120], 0] = 1e3, 1e5  # The first is in the quiet period of an alert before the save.
    (alert,) = saved.alerts[None].update(saved.model.update_many(spikes))
    assert alert.row == 1320
    saved.write_to(file := io.BytesIO())
    assert envelopes.unpack(file.getvalue())[0]["alerts"][0][1]["last_alert"] == 1320


@every_release
def test_a_header_can_be_added_to_in_either_format(release):
    header, body = envelopes.unpack((release / "one_channel.state").read_bytes())
    data = envelopes.pack(header | {"note": 1}, body)
    assert envelopes.unpack(data)[0]["note"] == 1
    assert sb.Tracker.from_bytes(data).rows == 1200


@every_release
def test_pickled_adapters_go_on(release):
    anomalies, drift, estimator = (
        opened(release / f"{name}.pickle") for name in ("river_anomaly", "river_drift", "sklearn")
    )
    assert anomalies.score_one({"flow": 12}) < 1 < anomalies.score_one({"flow": 60})
    assert drift.step.events[0].channels[0].after == pytest.approx(12, abs=2)
    for value in make.rows([24])[:, 0]:
        drift.update(value)
    assert drift.step.regime == 2
    assert estimator.predict(make.rows([0]))[-1] == 0


@later_releases
def test_the_seasons_still_give_the_forecast(release):
    forecast = sb.Tracker.load(release / "with_seasons.state").forecast_many(24, backend="polars")
    assert (forecast["time"].to_numpy() == make.hourly(1, first=21)[1]).all()
    np.testing.assert_allclose(forecast["load_mean"], 50 + 20 * np.sin(np.arange(24) * np.pi / 12), atol=1.5)


@later_releases
def test_the_inputs_still_have_their_effect(release):
    tracker = sb.Tracker.load(release / "with_inputs.state")
    load = make.rows([12, 24, 0], seed=7)[:, 0]
    run = tracker.update_many(pl.DataFrame({"load": load, "heat": 2 * load + noise(450, seed=8)}))
    assert run.log_density.mean() > -1.6 and run.log_density[[150, 300]].min() > -6
    assert tracker.update({"load": 0, "heat": 24}).anomaly > 2.5


def visited(tracker, levels, seed):
    """The regime in the middle of each of these visits."""
    return tracker.update_many(make.rows(levels, seed=seed)).regime[75::150].tolist()


@later_releases
@pytest.mark.parametrize(
    ("file", "expected"), [("taught", [1, 0, 2, 1]), ("merged", [1, 0, 1, 1]), ("young", [1, 0, 2, 1])]
)
def test_taught_merged_and_young_regimes_are_recognised(release, file, expected):
    path = release / f"{file}.state"
    assert rate(lambda seed: visited(sb.Tracker.load(path), [12, 0, 24, 12], seed + 20) == expected) >= 0.9


@later_releases
def test_a_taught_tracker_still_has_its_examples(release):
    trackers = sb.Tracker.load(release / "taught.state"), make.taught()
    for tracker in trackers:
        tracker.teach(make.rows([24], seed=24), "hot")
    found, expected = ([(each.name, *each.mean.round(6)) for each in one.regimes] for one in trackers)
    assert found == expected and [name for name, _ in found] == ["idle", "busy", "hot"]


@later_releases
def test_a_fleet_still_gives_new_keys_its_template(release):
    fleet = sb.Fleet.load(release / "from_template.state")
    run = fleet.update_many(make.rows([24, 12], seed=5), by=["west"] * 300).runs["west"]
    assert [(visit.regime, visit.name) for visit in run.visits] == [(2, None), (1, "busy")]


@later_releases
def test_pickled_results_can_be_read(release):
    found = opened(release / "results.pickle")
    alert, event, regime = found["alert"], found["event"], found["regime"]
    assert (alert.reason, alert.row, alert.time) == ("spike", 1180, make.START + 1180)
    assert (alert.channels[0].channel, alert.channels[0].after) == ("flow", 90)
    assert (event.kind, event.regime, event.start, event.channels[0].channel) == ("new", 1, 150, "flow")
    assert found["segment"].row(0)[:3] == (0, 0, 150)
    assert (found["explanation"].kind, found["explanation"].channel) == ("odd", "flow")
    assert (regime.id, regime.rows, regime.visits) == (0, 450, 3)
    assert found["forecast"].quantile(0.5) == pytest.approx([12], abs=0.5)
    assert found["forecast"].log_density([12]) > found["forecast"].log_density([18])
    assert (found["outlook"].regime, found["outlook"].following) == (1, {0: 1})
    assert (found["step"].regime, found["step"].events) == (1, ())
    assert all(repr(each) and str(each) for each in found.values())


@later_releases
def test_pickled_alerts_and_rates_go_on(release):
    found, tracker, spikes = opened(release / "results.pickle"), make.fed(1), make.rows([12], seed=3)
    spikes[[10, 120], 0] = 90, 1e5  # The first is in the quiet period of the pickled alert.
    assert [alert.row for alert in found["alerts"].update(tracker.update_many(spikes))] == [1320]
    rates = found["rates"].update(pl.read_csv(make.meters(40, 60).encode()), by="meter")
    assert rates["total"].to_list() == 10 * [5, 7]


def go_on(release, folder, file, flags, feed):
    """The model that the command saves, and the rows that it answers. It works on a copy."""
    shutil.copytree(release, folder, dirs_exist_ok=True)
    arguments = ["track", "-", "--state", str(folder / file), "--output", str(folder / "rows.csv"), *flags]
    result = CliRunner().invoke(main, arguments, input=feed, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return Pipeline.load(folder / file).model, pl.read_csv(folder / "rows.csv", try_parse_dates=True)


@later_releases
def test_a_killed_feed_has_the_rows_of_its_journal(release, tmp_path):
    shutil.copytree(release, copy := tmp_path / "loaded")
    assert sb.Tracker.load(copy / "killed.state").rows == 50
    assert Pipeline.load(copy / "killed.state").model.rows == 60
    feed = "time,flow\n" + "".join(f"{make.START + row},{row * 7 % 5}.5\n" for row in range(45, 70))
    tracker, answers = go_on(release, tmp_path, "killed.state", [], feed)
    assert tracker.rows == 70
    assert answers["time"].to_list() == (make.START + np.arange(60, 70)).tolist()


@later_releases
@pytest.mark.parametrize(("file", "flags", "rows"), [("rates", [], 300), ("grid", ["--every", "20s"], 150)])
def test_rates_and_grids_go_on_and_skip_the_overlap(release, tmp_path, file, flags, rows):
    flags = ["--by", "meter", "--rate", "total", *flags]
    fleet, answers = go_on(release, tmp_path, f"{file}.state", flags, make.meters(150, 300))
    assert answers["time"].min() == make.START + 2000
    for key, per_second in (("a", 5), ("b", 7)):
        (regime,) = fleet[key].regimes
        assert (fleet[key].rows, regime.mean[0], regime.covariance[0, 0]) == pytest.approx(
            (rows, per_second, 0)
        )


def test_a_state_of_two_named_channels_goes_on():
    """The file holds the first 1,400 rows below."""
    tracker = sb.Tracker.load(STATES / "format1.state")
    assert (tracker.rows, tracker.channels) == (1400, ("flow", "pressure"))
    assert [(regime.name, regime.visits) for regime in tracker.regimes] == [(None, 4), ("fault", 4)]
    rows, starts = interrupted(2)
    run = tracker.update_many(rows[1400:], time=range(1400, len(rows)))
    assert [(event.kind, event.regime, event.start) for event in run.events] == [
        ("return", regime, start) for regime, start in zip([0, 1, 0], starts[7:], strict=True)
    ]
    assert run.events[0].last_seen_time == 1379
    assert run.log_density.mean() > -3


def test_the_migration_imports_nothing_of_the_kernel():
    script = "import sys, seenbefore.state.format1; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert [name for name in modules if name.startswith(("seenbefore.kernel", "numba"))] == []


def test_a_fleet_may_hold_as_many_keys_as_the_first_manual_allowed(monkeypatch):
    monkeypatch.setattr("seenbefore.fleet.fleet.MAX_FLEET_BYTES", MAX_FLEET_BYTES // 1000)
    assert len(sb.Fleet().update_many(np.zeros(80), by=np.arange(80)).runs) == 80
