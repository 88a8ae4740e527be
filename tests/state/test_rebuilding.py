"""A state from another model is rebuilt from its durable tier, and loses nothing that a user can name."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from states import make
from streams import autoregressive, changes, noise, visiting

import seenbefore as sb
from seenbefore.kernel.density import gaussians
from seenbefore.state import durable, saving
from seenbefore.state.memory import state

OPTIONS = [
    {},
    {"remember": 0},
    {"remember": 2, "switch_rate": 0},
    {"covariance": "full", "lags": 1, "timescale": 3},
    {"covariance": "diag", "lags": 0},
    {"covariance": 1.0, "switch_rate": 0.01},
]


def rebuilt(tracker):
    header, body = saving.unpack(tracker.to_bytes())
    return sb.Tracker.from_bytes(saving.pack(header | {"model": "another"}, body))


def durable_tier(tracker):
    header, body = saving.unpack(tracker.to_bytes())
    return durable.decode(header["arrays"], body)[0]


@pytest.mark.parametrize("options", OPTIONS, ids=str)
def test_rebuilding_keeps_the_whole_durable_tier(options):
    tracker = sb.Tracker(**options)
    tracker.update_many(make.rows(make.LEVELS, 3))
    tracker.name(tracker.regimes[-1].id, "last")
    before, after = durable_tier(tracker), durable_tier(rebuilt(tracker))
    for name in durable.ARRAYS:
        np.testing.assert_allclose(after[name], before[name], rtol=1e-8, atol=1e-10, err_msg=name)


@pytest.mark.parametrize("options", OPTIONS, ids=str)
def test_a_rebuilt_tracker_predicts_as_the_saved_one_did(options):
    gaps = []
    for seed in range(20):
        rows = np.c_[autoregressive(1300, seed=seed), noise(1300, seed=seed + 99)] @ make.MIXING[:2, :2]
        rows += np.repeat([0, 30] * 6 + [0], 100)[:, None]
        tracker = sb.Tracker(**options)
        tracker.update_many(rows[:1050])
        runs = [one.update_many(rows[1050:]) for one in (rebuilt(tracker), tracker)]
        gaps.append(runs[0].log_density - runs[1].log_density)
    assert np.median(np.abs(gaps)[:, 0]) < 1e-4
    assert np.mean(gaps) > -0.01


@pytest.mark.parametrize("coefficient", [0, 0.9])
def test_a_rebuilt_tracker_finds_the_changes_that_the_saved_one_would_have(coefficient):
    same = 0
    for seed in range(30):
        rows = autoregressive(6000, coefficient, seed) * np.sqrt(1 - coefficient**2)
        rows += np.repeat([0, 8, 16] * 4, 500)
        tracker = sb.Tracker()
        tracker.update_many(rows[:4200])
        runs = [one.update_many(rows[4200:]) for one in (rebuilt(tracker), tracker)]
        found, expected = ([(event.kind, event.regime) for event in changes(run)] for run in runs)
        same += found == expected
    assert same >= 27


@st.composite
def awkward_rows(draw):
    """Channels at the ends of the allowed scales, with copies, constants, wild values and gaps."""
    width, seed = draw(st.integers(1, 4)), draw(st.integers(0, 99))
    rows = visiting([0, 9, 0, 20], draw(st.sampled_from([1, 3, 60, 400])), width, seed)
    for column in range(width):
        x, at = rows[:, column], np.arange(len(rows))
        shapes = [x, rows[:, 0], x.round(), 0 * x, np.nan * x, x.cumsum(), np.sin(at / 9), 1.05**at, x > 5]
        scale = draw(st.sampled_from([1, 1, 1e-128, 1e117]))
        with np.errstate(over="ignore"):
            rows[:, column] = (scale * draw(st.sampled_from(shapes))).clip(-1e120, 1e120)
    for _ in range(draw(st.integers(0, 3))):
        start, length = draw(st.integers(0, len(rows) - 1)), draw(st.sampled_from([1, 2, 900]))
        rows[start : start + length, draw(st.integers(0, width - 1))] = draw(
            st.sampled_from([np.nan, 1e120, -1e120, 0])
        )
    return rows


@settings(max_examples=150)
@given(
    awkward_rows(),
    st.sampled_from(OPTIONS),
    st.lists(st.sampled_from(["learn", "score", "restart"]), max_size=4),
)
def test_no_state_that_a_tracker_reaches_is_refused(rows, options, steps):
    tracker = sb.Tracker(**options)
    for step, part in zip(["learn", *steps], np.array_split(rows, len(steps) + 1), strict=True):
        tracker.update_many(part, learn=step != "score")
        if step == "restart":
            tracker.restart()
    for opened in (sb.Tracker.from_bytes(tracker.to_bytes()), rebuilt(tracker)):
        assert [regime.rows for regime in opened.regimes] == [regime.rows for regime in tracker.regimes]


def test_a_tracker_whose_posteriors_have_overflowed_still_opens():
    tracker = make.fed(2)
    tracker._state["density.banks.gaussians.noise.scatter"][0] = tracker._state["density.outlier_rate"] = (
        np.nan
    )
    opened = sb.Tracker.from_bytes(tracker.to_bytes())
    assert [regime.visits for regime in opened.regimes] == [3, 3, 2]
    assert np.isfinite(opened.update_many(noise(50, 2)).log_density).all()


@pytest.mark.parametrize("order", [1, 12])
def test_the_number_of_lags_can_change(order, monkeypatch, request):
    rows, tracker = autoregressive(2300, 0.95), sb.Tracker()
    tracker.update_many(rows[:2000])
    data = tracker.to_bytes()
    expected = tracker.update_many(rows[2000:]).log_density
    monkeypatch.setattr(gaussians, "LONG_ORDER", order)
    for cached in (state._template, state._dump):
        cached.cache_clear()
        request.addfinalizer(cached.cache_clear)
    changed = sb.Tracker.from_bytes(data)
    assert durable_tier(changed)["density.recent"].shape == (1, order)
    assert np.abs(changed.update_many(rows[2000:]).log_density - expected)[:20].mean() < 0.1


def test_a_state_opens_after_a_kernel_constant_and_a_field_have_changed(tmp_path):
    """A copy of the package is edited and compiled, as a later release would be."""
    package = tmp_path / "seenbefore"
    shutil.copytree(Path(sb.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__"))
    source = package / "kernel" / "density" / "gaussians.py"
    text, fields = re.subn(r"(?m)^NOISE = record\(", r"\g<0>added=LANES, ", source.read_text())
    text, constants = re.subn(r"(?m)^(.*LONG_ORDER = .*)\d$", r"\g<1>5", text)
    assert (fields, constants) == (1, 1)
    source.write_text(text)

    tracker = make.correlated()
    tracker.save(tmp_path / "named.state")
    make.fed(3).save(tmp_path / "lags.state")
    script = """
import json, make, seenbefore as sb
for name in ("named.state", "lags.state"):
    tracker = sb.Tracker.load(name)
    found = make.described(tracker)
    run = tracker.update_many(make.rows([12, 0, 24], 3, seed=1))
    print(json.dumps([sb.__file__, found, [(event.kind, event.regime) for event in run.events]]))
"""
    path = os.pathsep.join([str(tmp_path), str(Path(make.__file__).parent)])
    printed = subprocess.check_output(
        [sys.executable, "-c", script], cwd=tmp_path, env=os.environ | {"PYTHONPATH": path}, text=True
    )
    for line, saved in zip(printed.splitlines(), (tracker, make.fed(3)), strict=True):
        (home, found, events), expected = json.loads(line), make.described(saved)
        assert Path(home).parent == package
        for regime, other in zip(found["regimes"], expected["regimes"], strict=True):
            np.testing.assert_allclose(regime.pop("covariance"), other.pop("covariance"), rtol=1e-9)
        assert found == expected
        assert events == [["return", 0], ["return", 2]]
