"""What earlier releases saved opens whole, and goes on to recognise its regimes."""

import io
import json
import pickle
import subprocess
import sys
from pathlib import Path

import envelopes
import numpy as np
import pandas as pd
import pytest
from states import make
from streams import changes, interrupted

import seenbefore as sb
from seenbefore.base.limits import MAX_FLEET_BYTES
from seenbefore.cli.saved import Saved

STATES = Path(make.__file__).parent
FIRST = STATES / "0.1.0"
CONTENTS = [
    (path.parent, json.loads(line))
    for path in sorted(STATES.glob("*/contents.jsonl"))
    for line in path.read_text().splitlines()
]
WITH_ROWS = [(folder, entry) for folder, entry in CONTENTS if entry["rows"]]


def label(value):
    return value.name if isinstance(value, Path) else value["file"] + value["key"]


def opened(path):
    return pickle.loads(path.read_bytes()) if path.suffix == ".pickle" else Saved.load(path).model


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
@pytest.mark.parametrize(("folder", "entry"), WITH_ROWS, ids=label)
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
def test_regimes_with_the_same_means_are_recognised(trait, learn):
    successes = 0
    for seed in range(10, 30):
        tracker = sb.Tracker.load(FIRST / f"{trait}.state")
        ids = [regime.id for regime in tracker.regimes]
        run = tracker.update_many(make.unlike_in(trait, 4, seed), learn=learn)
        successes += run.regime[300::400].tolist() == 2 * ids == 2 * [regime.id for regime in tracker.regimes]
    assert successes >= 17


def test_events_after_opening_know_the_names_visits_and_times_before():
    tracker = sb.Tracker.load(FIRST / "correlated.state")
    (event,) = changes(tracker.update_many(make.rows([12, 24], 3, seed=5)))
    assert (event.name, event.visits, event.last_seen, event.usual_duration) == ("überlastet", 2, 1049, 150)
    assert event.last_seen_time == make.START + 1049
    assert changes(tracker.update_many(make.rows([-40], 3)))[0].regime == 3


def test_anomalies_are_judged_by_the_rows_before_the_save():
    tracker = sb.Tracker.load(FIRST / "one_channel.state")
    assert tracker.update(12.0).anomaly < 1 and tracker.update(18.0).anomaly > 2.5


def test_a_channel_that_would_not_be_chosen_today_is_still_tracked():
    tracker = sb.Tracker.load(FIRST / "calendar_channel.state")
    assert tracker.update_many(pd.DataFrame({"load": [12, 13], "hour": [11, 12]})).values.tolist() == [
        [11, 12],
        [12, 13],
    ]
    assert tracker.update({"load": 12, "hour": 60}).anomaly > 2.5


def test_the_commands_alerts_go_on_from_where_they_were():
    saved = Saved.load(FIRST / "command.state")
    spikes = make.rows([12], seed=3)
    spikes[[10, 120], 0] = 1e3, 1e5  # The first is in the quiet period of an alert before the save.
    (alert,) = saved.alerts[None].update(saved.model.update_many(spikes))
    assert alert.row == 1320
    saved.write_to(file := io.BytesIO())
    assert envelopes.unpack(file.getvalue())[0]["alerts"][0][1]["last_alert"] == 1320


def test_a_header_can_be_added_to_in_either_format():
    header, body = envelopes.unpack((FIRST / "one_channel.state").read_bytes())
    data = envelopes.pack(header | {"note": 1}, body)
    assert envelopes.unpack(data)[0]["note"] == 1
    assert sb.Tracker.from_bytes(data).rows == 1200


def test_pickled_adapters_go_on():
    anomalies, drift, estimator = (
        opened(FIRST / f"{name}.pickle") for name in ("river_anomaly", "river_drift", "sklearn")
    )
    assert anomalies.score_one({"flow": 12}) < 1 < anomalies.score_one({"flow": 60})
    assert drift.step.events[0].channels[0].after == pytest.approx(12, abs=2)
    for value in make.rows([24])[:, 0]:
        drift.update(value)
    assert drift.step.regime == 2
    assert estimator.predict(make.rows([0]))[-1] == 0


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
    monkeypatch.setattr("seenbefore.fleet.MAX_FLEET_BYTES", MAX_FLEET_BYTES // 1000)
    assert len(sb.Fleet().update_many(np.zeros(80), by=np.arange(80)).runs) == 80
