import mpp_references as references
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from mpp_references import EDGE_SCHEMES, SCHEMES, scheme_name
from numpy.testing import assert_allclose
from scipy.stats import multivariate_normal

from seenbefore._utils.errors import InputError
from seenbefore.mpp import GaussianMPP, GridMPP, gaussian

each_scheme = pytest.mark.parametrize("scheme", SCHEMES + EDGE_SCHEMES, ids=scheme_name)


def problem(n_rows, n_channels, seed=0):
    """Rows from two regimes, and a model with full covariances that do not commute."""
    generator = np.random.default_rng(seed)
    noise, prior = generator.normal(size=(2, n_channels, n_channels))
    model = {
        "covariance": 0.1 * noise @ noise.T + 0.2 * np.eye(n_channels),
        "prior_mean": generator.normal(size=n_channels) / 2,
        "prior_covariance": 0.3 * prior @ prior.T + np.eye(n_channels),
    }
    means = np.where(np.arange(n_rows) // 2 % 2, 1.0, -1.0)[:, None]
    return means + generator.multivariate_normal(np.zeros(n_channels), model["covariance"], n_rows), model


@each_scheme
@pytest.mark.parametrize("n_channels", [1, 3])
def test_equals_the_enumeration_of_subsets(scheme, n_channels):
    rows, model = problem(7, n_channels)
    log_density = GaussianMPP(**model, **scheme).update_many(rows).log_density
    assert_allclose(log_density, references.enumerate_subsets(rows, model, scheme), rtol=0, atol=1e-9)


@each_scheme
def test_equals_a_fine_grid_with_the_same_prior(scheme):
    rows, model = problem(10, 2)
    axis = np.arange(-10, 10, 0.15)
    grid = np.stack(np.meshgrid(axis, axis), axis=-1).reshape(-1, 2)
    prior_weights = multivariate_normal.pdf(grid, model["prior_mean"], model["prior_covariance"])
    on_grid = GridMPP(grid, model["covariance"], prior_weights, **scheme)
    exact = GaussianMPP(**model, **scheme)
    assert_allclose(exact.update_many(rows).log_density, on_grid.update_many(rows).log_density, atol=1e-7)
    assert_allclose(exact.posterior.weights @ exact.posterior.means, on_grid.weights @ grid, atol=1e-7)


def slack_of_the_best_partition(scheme, seed):
    rows, model = problem(7, 2, seed)
    rows *= 4
    cost = {
        trials: -references.log_marginal(rows[np.array(trials) - 1], **model)
        - references.log_path(trials, scheme)
        for trials in references.subsets(7)[1:]
    }
    bounds = [sum(map(cost.get, regimes)) for regimes in references.partitions(7)]
    loss = -GaussianMPP(**model, **scheme).update_many(rows).log_density.sum()
    assert len(bounds) == 877
    return min(bounds) - loss


@pytest.mark.parametrize("scheme", SCHEMES, ids=scheme_name)
def test_loss_is_within_the_bound_of_every_partition_and_near_the_best(scheme):
    slacks = [slack_of_the_best_partition(scheme, seed) for seed in range(12)]
    assert min(slacks) > -1e-9
    assert np.mean(slacks) < 4


@each_scheme
@pytest.mark.parametrize("reduce", ["weight", "density"])
def test_reduce_equals_its_plain_statement(scheme, reduce):
    rows, model = problem(12, 2)
    log_density = GaussianMPP(**model, **scheme, reduce=reduce).update_many(rows).log_density
    assert_allclose(log_density, references.reduced(rows, model, scheme, reduce), rtol=0, atol=1e-9)


@pytest.mark.parametrize(
    ("options", "counts"),
    [
        ({"mixing": "static"}, [1, 1, 1, 1, 1]),
        ({"mixing": "start"}, [1, 2, 3, 4, 5]),
        ({"mixing": "uniform"}, [1, 2, 4, 8, 16]),
        ({"mixing": "decaying"}, [1, 2, 4, 8, 16]),
        ({"mixing": "geometric"}, [1, 2, 4, 8, 16]),
        ({"reduce": "weight"}, [1, 2, 4, 6, 8]),
        ({"reduce": "weight", "mixing": "start"}, [1, 2, 3, 3, 3]),
        ({"switch_rate": 0}, [1, 1, 1, 1, 1]),
    ],
)
def test_number_of_components(options, counts):
    model = GaussianMPP(**options)
    for row, count in enumerate(counts):
        assert model.n_components == count
        model.update(row)


@each_scheme
@pytest.mark.parametrize("reduce", [None, "weight"])
def test_posterior_gives_the_next_density(scheme, reduce):
    rows, model = problem(6, 3)
    estimator = GaussianMPP(**model, **scheme, reduce=reduce)
    for row in rows:
        mixture = estimator.posterior
        densities = [
            multivariate_normal.pdf(row, mean, covariance + model["covariance"])
            for mean, covariance in zip(mixture.means, mixture.covariances, strict=True)
        ]
        assert mixture.weights.sum() == pytest.approx(1)
        assert estimator.update(row).log_density == pytest.approx(np.log(mixture.weights @ densities))


def test_units_shift_the_density_by_their_jacobian():
    rows, model = problem(8, 4)
    units = np.array([1e-12, 1e15, 1.0, 1e-6])
    scaled = GaussianMPP(
        model["covariance"] * np.outer(units, units),
        model["prior_mean"] * units,
        model["prior_covariance"] * np.outer(units, units),
    )
    expected = GaussianMPP(**model).update_many(rows).log_density - np.log(units).sum()
    assert_allclose(scaled.update_many(rows * units).log_density, expected, rtol=0, atol=1e-9)


@settings(max_examples=100, deadline=None, derandomize=True)
@given(
    rows=arrays(float, (6, 2), elements=st.floats(-1e140, 1e140)),
    scheme=st.sampled_from(SCHEMES + EDGE_SCHEMES),
    reduce=st.sampled_from([None, "weight", "density"]),
)
def test_weights_are_a_distribution_whatever_the_rows(rows, scheme, reduce):
    model = GaussianMPP(**scheme, reduce=reduce)
    assert np.isfinite(model.update_many(rows).log_density).all()
    assert model.posterior.weights.sum() == pytest.approx(1)


def test_too_many_rows_are_refused_before_any_is_learned():
    model = GaussianMPP()
    with pytest.raises(InputError, match=r"limit is 22 rows.*reduce.*Tracker"):
        model.update_many(np.zeros(23))
    assert model.n_components == 1


@pytest.mark.parametrize(
    ("options", "most_rows"), [({}, 4), ({"mixing": "start"}, 15), ({"reduce": "weight"}, 8)]
)
def test_the_limit_is_reached_but_not_passed(monkeypatch, options, most_rows):
    monkeypatch.setattr(gaussian, "MAX_COMPONENTS", 16)
    model = GaussianMPP(**options)
    model.update_many(np.zeros(most_rows))
    with pytest.raises(InputError, match="Tracker"):
        model.update(0)
    assert model.n_components == 16


def test_single_numbers_stand_for_any_number_of_channels():
    rows, _ = problem(5, 3)
    expected = GaussianMPP(0.1 * np.eye(3), [1, 1, 1], [2, 2, 2]).update_many(rows).log_density
    model = GaussianMPP(0.1, 1, 2)
    with pytest.raises(InputError):
        model.update([1e200, 0])
    assert_allclose(model.update_many(rows).log_density, expected)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"covariance": 0}, "covariance must be positive"),
        ({"covariance": [[1, 2], [2, 1]]}, "positive definite"),
        ({"covariance": [[1, 0.5], [0, 1]]}, "symmetric"),
        ({"covariance": "auto"}, "real numbers"),
        ({"covariance": []}, "empty"),
        ({"covariance": np.eye(2), "prior_mean": [0, 0, 0]}, r"prior_mean .* \(2,\)"),
        ({"prior_mean": [0, 0], "prior_covariance": np.eye(3)}, r"prior_covariance .* \(2, 2\)"),
        ({"prior_mean": np.nan}, "prior_mean must be finite"),
        ({"covariance": 1e-200, "prior_covariance": 1e200}, "prior_covariance must be less"),
        ({"reduce": True}, "'weight', 'density'"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(InputError, match=message):
        GaussianMPP(**options)
