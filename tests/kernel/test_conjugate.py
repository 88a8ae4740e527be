"""One lane of the compiled algebra, against the textbook posteriors and SciPy's densities."""

import numba
import numpy as np
import pytest
from scipy import stats

import seenbefore as sb
from seenbefore.kernel.density import births, gaussians
from seenbefore.kernel.simd.lanes import lanes, total
from seenbefore.kernel.simd.memory import record_at, view
from seenbefore.kernel.step import STATE

PRIOR_DEGREES, PRIOR_VARIANCE = 5.0, 0.7


@numba.njit
def score_and_learn(address, rows):
    state = record_at(address, STATE)
    row, posterior = state.row, view(state.density.banks)[0].gaussians
    channels, scores = view(row.channels), np.empty(len(rows))
    for at in range(len(rows)):
        row.width = 0
        for index in range(len(channels)):
            channel = channels[index]
            channel.value, channel.present = rows[at, index], not np.isnan(rows[at, index])
            channel.noise, channel.rounding = PRIOR_VARIANCE, 0.0
            row.width += channel.present
        row.gaps = row.width < len(channels)
        if at == 0:
            for lane in range(8):
                births.start_lane(posterior, lane, row, PRIOR_DEGREES)
            continue
        scores[at] = total(gaussians.score(posterior, row)) / 8
        gaussians.learn(posterior, row, lanes(1.0), lanes(1e12))
        gaussians.shift_lags(posterior, row, True)
    return scores


def compiled_scores(rows, **options):
    tracker = sb.Tracker(**options)
    tracker.update(rows[0])
    return score_and_learn(tracker.stream.state.address, rows)


def correlated_rows(count, width):
    rng = np.random.default_rng(width)
    return 10 + rng.normal(size=(count, width)) @ rng.normal(size=(width, width))


def predictive(past):
    """Normal-inverse-Wishart, with a flat prior on the mean: location, scale matrix and degrees."""
    count, centred = len(past), past - past.mean(axis=0)
    degrees = PRIOR_DEGREES + count - 1
    scatter = PRIOR_DEGREES * PRIOR_VARIANCE * np.eye(past.shape[1]) + centred.T @ centred
    return past.mean(axis=0), scatter * (1 + 1 / count) / degrees, degrees


@pytest.mark.parametrize("width", [2, 3, 8])
def test_full_covariance_is_a_multivariate_student(width):
    rows = correlated_rows(40, width)
    expected = [stats.multivariate_t(*predictive(rows[:at])).logpdf(rows[at]) for at in range(1, 40)]
    np.testing.assert_allclose(compiled_scores(rows, covariance="full", lags=0)[1:], expected, atol=1e-7)


@pytest.mark.parametrize("width", [1, 5])
def test_diagonal_covariance_is_a_product_of_students(width):
    rows = correlated_rows(40, width)
    for at, found in enumerate(compiled_scores(rows, covariance="diag", lags=0)[1:], 1):
        mean, scale, degrees = predictive(rows[:at])
        expected = stats.t(degrees, mean, np.sqrt(np.diag(scale))).logpdf(rows[at]).sum()
        assert found == pytest.approx(expected, abs=1e-7)


@pytest.mark.parametrize("present", [[0], [3], [1, 2], [0, 2, 3]])
def test_missing_channels_give_the_marginal(present):
    rows = correlated_rows(30, 4)
    rows[-1, np.setdiff1d(range(4), present)] = np.nan
    mean, scale, degrees = predictive(rows[:-1])
    expected = stats.multivariate_t(mean[present], scale[np.ix_(present, present)], degrees).logpdf(
        rows[-1, present]
    )
    assert compiled_scores(rows, covariance="full", lags=0)[-1] == pytest.approx(expected, abs=1e-7)


def test_known_covariance_is_a_gaussian():
    rows, covariance = correlated_rows(20, 2), np.array([[2, 0.5], [0.5, 1]])
    for at, found in enumerate(compiled_scores(rows, covariance=covariance, lags=0)[1:], 1):
        expected = stats.multivariate_normal(rows[:at].mean(axis=0), covariance * (1 + 1 / at)).logpdf(
            rows[at]
        )
        assert found == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("order", [2, 3])
def test_autoregression_is_ridge_regression(order):
    rng, values = np.random.default_rng(0), [0.0] * order
    for _ in range(300):
        values.append(np.dot([0.5, -0.4, 0.6][:order], values[: -order - 1 : -1]) + rng.normal())
    values = np.array(values)
    design = np.array([[1, *values[at - order : at][::-1]] for at in range(order, len(values))])
    # The compiled lane begins with its first row as every lag.
    design, targets = np.r_[[[1] + [0] * order], design], values[order - 1 :]
    gram = design[:-1].T @ design[:-1] + np.diag([0] + [4 * PRIOR_VARIANCE] * order)
    location = design[-1] @ np.linalg.solve(gram, design[:-1].T @ targets[:-1])
    variance = 1 + design[-1] @ np.linalg.solve(gram, design[-1])
    found = compiled_scores(targets[:, None].copy(), covariance=1.0, lags=order)[-1]
    assert found == pytest.approx(stats.norm(location, np.sqrt(variance)).logpdf(targets[-1]), abs=1e-6)
