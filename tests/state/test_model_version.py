"""The kernel may not change unless MODEL_VERSION does, or a working tier would be read by another model.

After raising it, run `python tests/state/test_model_version.py` to record what the new model does.
"""

import json
import sys
from pathlib import Path

import numpy as np
import pytest

import seenbefore as sb
from seenbefore.state.memory.dump import MODEL_VERSION
from seenbefore.state.memory.state import model_of

RECORD = Path(__file__).with_name("model.json")
ADVICE = "The model has changed. Raise MODEL_VERSION, and run python tests/state/test_model_version.py"
START = np.datetime64("2025-01-01T00:00:00")


def noise(*shape):
    """NumPy promises that this generator's numbers never change."""
    return np.random.RandomState(0).normal(size=shape)


def levels(length, visits, width=1):
    return np.repeat(np.resize([0, 9, 0, 4, 15], visits), length)[:, None] + noise(length * visits, width)


def faulty_channels():
    tracker, rows = sb.Tracker(remember=3), levels(120, 12, 3)
    rows[:, 1] += 0.8 * rows[:, 0]
    rows[300, 0], rows[500:560, 1], rows[900:1000, 2] = 1e3, np.nan, 2.5
    runs = [tracker.update_many(rows)]
    tracker.name(0, "idle")
    tracker.restart()
    return tracker, [*runs, tracker.update_many(rows[:400], learn=False)]


def rhythms():
    tracker, phases = sb.Tracker(), np.cumsum(2 * np.pi / np.repeat([31, 9] * 3, 1000))
    return tracker, [tracker.update_many(np.sin(phases) + 0.1 * noise(6000))]


def settling():
    tracker = sb.Tracker(lags=0)
    return tracker, [tracker.update_many(levels(250, 140))]


def given_options():
    tracker = sb.Tracker(covariance=1.0, timescale=3, switch_rate=0.01, lags=1)
    return tracker, [tracker.update_many(levels(100, 8, 2))]


def seasons_inputs_and_an_outage():
    tracker, hours, rows = sb.Tracker(inputs=["load"]), np.r_[:400, 500:900], levels(100, 8, 2)
    rows[:, 1] += rows[:, 0] + 20 * np.sin(2 * np.pi * hours / 24)
    return tracker, [tracker.update_many(rows, channels=["load", "heat"], time=START + 3600 * hours)]


def logged_on_change():
    tracker, steps = sb.Tracker(), np.resize([1, 2, 1, 400, 3, 900, 1], 500)
    values = np.cumsum(np.r_[0, steps[1:] > 9]) % 2 * 50 + noise(500)
    return tracker, [tracker.update_many(np.roll(values, -1), time=START + steps.cumsum())]


def rebuilt():
    tracker, rows = sb.Tracker(), levels(100, 15)
    tracker.update_many(rows[:450])
    tracker.stream.state.rebuild(tracker.stream.state.copy().learned())
    return tracker, [tracker.update_many(rows[450:])]


CASES = [
    *(faulty_channels, rhythms, settling, given_options),
    *(seasons_inputs_and_an_outage, logged_on_change, rebuilt),
]


def size_of(values):
    """One number that moves with any of these, but hardly with their rounding."""
    return float(f"{np.log1p(np.abs(values[np.isfinite(values)].astype(float))).sum():.9g}")


def observed(case):
    """Fields go by their places in memory, so their names make no difference."""
    tracker, runs = case()
    state = tracker.stream.state
    fields = sorted((state[path] for path in state.paths if state[path].size), key=lambda f: f.ctypes.data)
    results = [each for run in runs for each in (run.log_density, run.regime, run.probability, run.anomaly)]
    return {
        "layout": model_of(state.shape)["layout"],
        "events": [size_of(np.array([event.start for event in run.events])) for run in runs],
        "results": list(map(size_of, results)),
        "memory": list(map(size_of, fields)),
    }


@pytest.mark.parametrize("case", CASES)
def test_the_model_is_the_one_that_its_version_names(case):
    record = json.loads(RECORD.read_text())
    assert record["version"] == MODEL_VERSION, "Run python tests/state/test_model_version.py"
    found, expected = observed(case), record[case.__name__]
    assert found.pop("layout") == expected["layout"], ADVICE
    for part, values in found.items():
        # Processors differ in the last digits.
        np.testing.assert_allclose(values, expected[part], rtol=1e-6, atol=1e-6, err_msg=ADVICE)


if __name__ == "__main__":
    if RECORD.exists() and json.loads(RECORD.read_text())["version"] >= MODEL_VERSION:
        sys.exit(f"Raise MODEL_VERSION first. If only the cases here have changed, delete {RECORD}.")
    lines = [f'"{case.__name__}":{json.dumps(observed(case), separators=(",", ":"))}' for case in CASES]
    RECORD.write_text(f'{{"version":{MODEL_VERSION},\n' + ",\n".join(lines) + "}\n")
