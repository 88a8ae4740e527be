"""A state from another model is rebuilt from its durable tier, and loses nothing that a user can name."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import envelopes
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import adjusted_rand_score
from states import make
from streams import autoregressive, changes, noise, rate, rhythms, visiting

import seenbefore as sb
from seenbefore.kernel.density import gaussians
from seenbefore.state import durable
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
    header, body = envelopes.unpack(tracker.to_bytes())
    return sb.Tracker.from_bytes(envelopes.pack(header | {"model": "another"}, body))


def durable_tier(tracker):
    header, body = envelopes.unpack(tracker.to_bytes())
    return durable.decode(header["arrays"], body)[0]


def assert_opens_both_ways(tracker):
    data = tracker.to_bytes()
    assert sb.Tracker.from_bytes(data).to_bytes() == data  # So it kept its working tier.
    assert [regime.rows for regime in rebuilt(tracker).regimes] == [regime.rows for regime in tracker.regimes]


@pytest.mark.parametrize("options", OPTIONS, ids=str)
def test_rebuilding_keeps_the_whole_durable_tier(options):
    tracker = sb.Tracker(**options)
    tracker.update_many(make.rows(make.LEVELS, 3))
    tracker.name(tracker.regimes[-1].id, "last")
    before, after = durable_tier(tracker), durable_tier(rebuilt(tracker))
    names = list(durable.ARRAYS)
    if tracker.timescale is None:  # It has no blocks to describe. A name keeps any other scale.
        assert after["timescale"] == 0
        of_blocks = ("timescale", "summaries", "level", "blocks")
        names = [name for name in names if not any(word in name for word in of_blocks)]
    for name in names:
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
        # The saved one is still free to move to another scale, which may change its ids.
        found, expected = ([event.kind for event in changes(run)] for run in runs)
        same += found == expected and runs[0].regime[250] == runs[0].regime[1750]
    assert same >= 27


@pytest.mark.parametrize("learn", [True, False])
def test_a_rebuilt_tracker_recognises_rhythms(learn):
    successes = 0
    for seed in range(20):
        tracker = sb.Tracker()
        ids = tracker.update_many(rhythms([31, 9] * 3, 1000, seed)).hindsight[[500, 1500]].tolist()
        run = rebuilt(tracker).update_many(rhythms([31, 9] * 2, 1000, seed + 99), learn=learn)
        successes += ids[0] != ids[1] and run.regime[700::1000].tolist() == 2 * ids
    assert successes >= 18


def test_summaries_that_the_saving_model_lacked_found_no_second_copy_of_a_regime():
    successes = 0
    for seed in range(20):
        tracker = sb.Tracker(timescale=16)
        tracker.update_many(visiting([0, 9] * 3, 800, seed=seed))
        learned = durable_tier(tracker)
        of_each = [name for name in learned if "summaries" in name]
        listed, body = durable.encode(learned | {name: learned[name][..., :1] for name in of_each})
        header = envelopes.unpack(tracker.to_bytes())[0] | {"arrays": listed, "model": "another"}
        opened = sb.Tracker.from_bytes(envelopes.pack(header, body))
        run = opened.update_many(visiting([0, 9] * 2, 800, seed=seed + 99))
        successes += [event.kind for event in changes(run)] == 4 * ["return"]
    assert successes >= 17


def test_a_lone_regime_leaves_the_scale_free():
    quiet = found = 0
    for seed in range(20):
        tracker = sb.Tracker()
        tracker.update_many(np.exp(noise(3000, seed=seed)))
        quiet += not changes(rebuilt(tracker).update_many(np.exp(noise(3000, seed=seed + 99))))
        tracker = sb.Tracker()
        tracker.update_many(rhythms([31], 3000, seed))
        run = rebuilt(tracker).update_many(rhythms([31, 9] * 3, 1000, seed + 99))
        found += run.regime[3700] == run.regime[5700] != run.regime[4700]
    assert quiet >= 15 and found >= 15


def pulses(periods, seed):
    """Visits of 1,000 rows to square waves. At first, single rows take their two levels for regimes."""
    phases = np.cumsum(2 * np.pi / np.repeat(periods, 1000))
    return np.sign(np.sin(phases)) + 0.1 * noise(len(phases), seed=seed)


def misled(seed=0):
    tracker, rows = sb.Tracker(), pulses([24, 8] * 4, seed)
    tracker.update_many(rows[:60])
    assert (tracker.timescale, len(tracker.regimes)) == (1, 2)
    return tracker, rows[60:]


@pytest.mark.parametrize("rebuilds", [1, 2])
def test_a_young_tracker_is_free_to_leave_a_wrong_scale(rebuilds):
    def finds_the_rhythms(seed):
        tracker, rows = misled(seed)
        for _ in range(rebuilds):
            tracker = rebuilt(tracker)
        return adjusted_rand_score(np.arange(60, 8000) // 1000 % 2, tracker.update_many(rows).hindsight) > 0.9

    assert rate(finds_the_rhythms) >= 0.9


def named():
    tracker, _ = misled()
    tracker.name(0, "high")
    return tracker


def merged():
    tracker, _ = misled()
    tracker.merge([0, 1])
    return tracker


def from_a_template():
    tracker = misled()[0].as_template()
    tracker.update_many(pulses([24], 1)[:60])
    return tracker


def settled():
    tracker = sb.Tracker()
    tracker.update_many(0.1 * visiting([-10, 10] * 60, 300))
    return tracker


@pytest.mark.parametrize(
    "pinned", [named, merged, from_a_template, settled, make.taught, lambda: make.fed(1, timescale=4)]
)
def test_a_pinned_tracker_stays_so(pinned):
    saved = pinned()
    tracker = rebuilt(saved)
    assert tracker.stream.state["labels.is_pinned"]
    run = tracker.update_many(pulses([24, 8] * 4, 2))
    assert tracker.timescale == saved.timescale and "rescale" not in {event.kind for event in run.events}


STREAMS = {
    "levels": lambda visits, seed: visiting(np.multiply(visits, 6), 400, seed=seed),
    "spreads": lambda visits, seed: (
        noise(600 * len(visits), seed=seed) * np.repeat(visits, 600).choose([1, 4])
    ),
    "rhythms": lambda visits, seed: rhythms(np.choose(visits, [31, 9]), 1000, seed),
}


@pytest.mark.slow
@pytest.mark.parametrize("later", [[1] * 30, [0, 1] * 6], ids=["staying", "changing"])
@pytest.mark.parametrize("kind", STREAMS)
def test_the_loss_of_its_evidence_moves_no_tracker(kind, later):
    def keeps_its_regimes(seed):
        tracker = sb.Tracker()
        tracker.update_many(STREAMS[kind]([0, 1] * 3, seed))
        tracker, before = rebuilt(tracker), {regime.id for regime in tracker.regimes}
        run = tracker.update_many(STREAMS[kind](later, seed + 99))
        has_moved = any(event.kind == "rescale" for event in run.events)
        return len(before) > 1 and before <= {regime.id for regime in tracker.regimes} and not has_moved

    assert rate(keeps_its_regimes) >= 0.9


@pytest.mark.parametrize("part", ["version", "layout"])
def test_only_the_same_version_and_layout_restore_a_working_tier(part):
    tracker = make.fed(1)
    header, body = envelopes.unpack(data := tracker.to_bytes())
    other = envelopes.pack(header | {"model": header["model"] | {part: 0}}, body)
    assert sb.Tracker.from_bytes(other).to_bytes() == rebuilt(tracker).to_bytes() != data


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


@pytest.mark.slow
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
    assert_opens_both_ways(tracker)


def wild_rows(seed):
    """Held values from both ends of the allowed range, and then noise."""
    generator, width = np.random.default_rng(seed), 1 + seed % 3
    cells = [0, 1, -2.5, np.nan, 1e9, 1e120, -1e120, 1e-120, -1e-120]
    held = generator.choice(cells, (25, width)).repeat(generator.integers(1, 40, 25), axis=0)
    return np.r_[held, noise(100, width, seed=seed)]


@pytest.mark.slow
@pytest.mark.parametrize("options", [{}, {"covariance": "full"}, {"switch_rate": 0}], ids=str)
def test_wild_rows_make_nothing_overflow(options):
    for seed in range(100):
        tracker = sb.Tracker(**options)
        run = tracker.update_many(wild_rows(seed))
        assert np.isfinite(run.log_density[-97:]).all(), seed
        assert_opens_both_ways(tracker)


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


@pytest.mark.slow
def test_a_state_opens_after_a_kernel_constant_and_a_field_have_changed(tmp_path):
    """A copy of the package is edited and compiled. Its version is not raised, so the layout must tell."""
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
        assert events == [["return", saved.regimes[at].id] for at in (0, 2)]
