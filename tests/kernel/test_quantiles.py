"""Quantiles and probabilities from the compiled loop, against SciPy and against a call for each row."""

import numpy as np
import pytest
from scipy import stats
from streams import live, visiting

import seenbefore as sb
from seenbefore.forecast.mixture import summarised
from seenbefore.state.memory.prediction import Components

LEVELS = np.array([0.001, 0.01, 0.1, 0.5, 0.7, 0.99, 0.999])
# Hill's formula is 0.4% out at the outer levels, where there are only three degrees of freedom.
TOLERANCES = np.array([5e-3, 1e-3, 1e-3, 1e-3, 1e-3, 1e-3, 5e-3])


@pytest.mark.parametrize("unit", [1e-100, 1, 1e100])
@pytest.mark.parametrize("count", [1, 3, 8, 21])
def test_the_mass_beyond_a_quantile_is_right_to_one_part_in_a_thousand(count, unit):
    generator = np.random.default_rng(count)
    for _ in range(300):
        weights = generator.dirichlet(np.full(count, generator.choice([0.1, 1])))
        degrees = 2 + 10 ** generator.uniform(0, 4, count)
        locations = unit * generator.normal(size=count) * 10 ** generator.uniform(-1, 4)
        scales = unit * 10 ** generator.normal(0, generator.choice([0.1, 2]), count)
        mixture = Components(weights, degrees, locations[:, None], scales[:, None, None] ** 2, weights < 0)
        mean, *found = summarised(mixture, LEVELS)
        assert mean == pytest.approx(weights @ locations, abs=1e-9 * unit)
        below = stats.t.cdf(found, degrees, locations, scales) @ weights
        np.testing.assert_array_less(np.abs(below - LEVELS) / np.minimum(LEVELS, 1 - LEVELS), TOLERANCES)


def test_rows_one_at_a_time_give_what_a_whole_array_does():
    rows = np.tile(visiting([0, 5, 0, 12, 5], width=2), (5, 1))
    rows[620:660], rows[900] = np.nan, 1e100
    times = np.arange(len(rows)) + 5000 * (np.arange(len(rows)) > 1500)
    asked = {"quantiles": [0.01, 0.9], "probabilities": True}
    whole, tracker = sb.Tracker().update_many(rows, time=times, **asked), sb.Tracker()
    np.testing.assert_array_equal(live(whole), live(plain := sb.Tracker().update_many(rows, time=times)))
    assert list(map(str, whole.events)) == list(map(str, plain.events))
    np.testing.assert_array_equal(whole.hindsight, plain.hindsight)
    for row in range(len(rows)):
        expected = tracker.forecast().quantile([0.01, 0.9])[:, 1] if row > 1 and row % 7 == 0 else None
        run = tracker.update_many(rows[row : row + 1], time=times[row : row + 1], **asked)
        for name, column in whole.predictions.items():
            np.testing.assert_array_equal(run.predictions[name], column[row])
        for id, column in whole.probabilities.items():
            assert run.probabilities.get(id, [0])[0] == pytest.approx(column[row], abs=1e-12)
        if expected is not None:
            found = [run.predictions[name][0] for name in ("x1_q0.01", "x1_q0.9")]
            assert found == pytest.approx(expected)
