"""GridMPP, and the behaviour that it shares with GaussianMPP."""

import pickle

import numpy as np
import pandas as pd
import pytest
from mpp_references import SCHEMES, expert_weights, scheme_name
from numpy.testing import assert_allclose
from scipy.stats import norm

from seenbefore._utils.errors import InputError
from seenbefore.mpp import GaussianMPP, GridMPP

ROWS = np.random.default_rng(0).normal(size=(8, 2))


@pytest.fixture(params=["grid", "exact", "reduce"])
def model(request):
    if request.param == "grid":
        return GridMPP([[0, 0], [1, 0], [0, 1]], mixing="decaying")
    return GaussianMPP(prior_mean=[0, 0], reduce="weight" if request.param == "reduce" else None)


@pytest.mark.parametrize("scheme", SCHEMES, ids=scheme_name)
def test_a_grid_is_experts_under_log_loss(scheme):
    grid, rows = np.linspace(-2, 2, 9), ROWS[:, 0]
    losses = -norm.logpdf(rows[:, None], grid, 0.5)
    weights = np.vstack([np.full(9, 1 / 9), expert_weights(losses, 1, scheme)[:-1]])
    expected = np.log((weights * np.exp(-losses)).sum(axis=1))
    assert_allclose(GridMPP(grid, 0.25, **scheme).update_many(rows).log_density, expected)


@pytest.mark.parametrize("row", [1e3, 1e20, 1e140])
def test_a_wild_row_favours_the_nearest_point(row):
    model = GridMPP([0, 1, 2], 1, mixing="static")
    assert model.update(row).log_density == pytest.approx(norm.logpdf(row, 2) - np.log(3))
    assert_allclose(model.weights, [0, 0, 1])


def test_a_point_without_prior_weight_never_gains_any():
    model = GridMPP([0, 1000], 1, prior_weights=[5, 0])
    assert_allclose(model.update_many([1000, 1000]).log_density, norm.logpdf(1000))
    assert_allclose(model.weights, [1, 0])


@pytest.mark.parametrize(
    "options",
    [
        {"grid": []},
        {"grid": [0, np.nan]},
        {"grid": np.zeros((2, 2, 2))},
        {"covariance": np.eye(2)},
        {"prior_weights": [1]},
        {"prior_weights": [1, -1]},
        {"prior_weights": [0, 0]},
    ],
)
def test_bad_grid_options_are_named(options):
    with pytest.raises(InputError, match=next(iter(options))):
        GridMPP(**{"grid": [0, 1], **options})


def test_rows_one_by_one_in_batches_and_after_pickling_agree(model):
    expected = pickle.loads(pickle.dumps(model)).update_many(ROWS).log_density
    first = [model.update(list(row)).log_density for row in ROWS[:3]]
    assert model.update_many([]).log_density.shape == (0,)
    rest = pickle.loads(pickle.dumps(model)).update_many(pd.DataFrame(ROWS[3:])).log_density
    assert_allclose([*first, *rest], expected, rtol=1e-12)
    assert "trials=3" in repr(model)


@pytest.mark.parametrize(
    ("method", "rows", "message"),
    [
        ("update", 1.0, "2 channel"),
        ("update", [[1, 2]], "update_many"),
        ("update", [1, np.inf], r"row\[1\] is inf"),
        ("update", [1, 2j], "real numbers"),
        ("update", np.ma.array([1, 2], mask=[0, 1]), "finite"),
        ("update_many", [1, 2], "2 channel"),
        ("update_many", [[1, 2], [3]], "rectangular"),
        ("update_many", [[1, 2], [np.nan, 4]], r"rows\[1, 0\] is nan"),
        ("update_many", [[1, 2], [1e200, 4]], "standard deviations"),
    ],
)
def test_a_refused_call_changes_nothing(model, method, rows, message):
    model.update(ROWS[0])
    before = pickle.dumps(model)
    with pytest.raises(InputError, match=message):
        getattr(model, method)(rows)
    assert pickle.dumps(model) == before
