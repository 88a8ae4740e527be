import doctest
import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from mpp_references import EDGE_SCHEMES, SCHEMES, expert_weights, scheme_name
from numpy.testing import assert_allclose
from scipy.special import entr, softmax

from seenbefore._utils.errors import InputError
from seenbefore.mpp import ExpertMPP, experts

each_scheme = pytest.mark.parametrize("scheme", SCHEMES + EDGE_SCHEMES, ids=scheme_name)
LOSSES = np.random.default_rng(0).exponential(size=(40, 5))


def weights_after(model, losses):
    history = []
    for loss in losses:
        model.update(loss)
        history.append(model.weights)
    return np.array(history)


def weights_before(model, losses):
    return np.vstack([model.weights, weights_after(model, losses)[:-1]])


def test_docstring_example():
    assert doctest.testmod(experts) == (0, 4)


@each_scheme
def test_weights_equal_the_sum_over_all_past_posteriors(scheme):
    weights = weights_after(ExpertMPP(5, 0.7, **scheme), LOSSES)
    assert_allclose(weights, expert_weights(LOSSES, 0.7, scheme), rtol=1e-11)


@each_scheme
@pytest.mark.parametrize("learning_rate", [0.7, "auto"])
def test_arrays_give_what_single_trials_do(scheme, learning_rate):
    single, batched = (ExpertMPP(5, learning_rate, **scheme) for _ in range(2))
    found = [batched.update_many(part) for part in np.split(LOSSES, [0, 1, 25])]
    assert_allclose(np.vstack(found), weights_before(single, LOSSES), rtol=1e-13)
    assert_allclose(batched.weights, single.weights, rtol=1e-13)
    assert repr(batched) == repr(single)


@pytest.mark.parametrize("mixing", ["static", "decaying"])
@pytest.mark.parametrize(
    ("losses", "message"),
    [
        ([1, 2], "shape"),
        ([[1, 2], [np.nan, 1]], r"losses\[1, 0\]"),
        ([[1, 2], [np.inf] * 2, [1, 2]], "row 1"),
    ],
)
def test_a_refused_array_changes_nothing(mixing, losses, message):
    model = ExpertMPP(2, mixing=mixing)
    before = pickle.dumps(model)
    with pytest.raises(InputError, match=message):
        model.update_many(losses)
    assert pickle.dumps(model) == before


def test_geometric_mixing_equals_sleeping_specialists():
    alpha, theta = 0.1, 0.03
    awake, asleep = np.full(5, theta), np.full(5, alpha)
    model = ExpertMPP(5, mixing="geometric", switch_rate=alpha, wake_rate=theta)
    for loss in LOSSES:
        updated = awake * np.exp(-loss)
        updated *= awake.sum() / updated.sum()
        awake, asleep = (1 - alpha) * updated + theta * asleep, alpha * updated + (1 - theta) * asleep
        model.update(loss)
        assert_allclose(model.weights, awake / awake.sum(), rtol=1e-11)


@pytest.mark.parametrize("mixing", ["static", "start", "uniform", "decaying", "geometric"])
@pytest.mark.parametrize("handicap", [0.3, 3.0, 50.0])
def test_regret_bounds(mixing, handicap):
    """With a large handicap only the comparator predicts well, and the bounds are nearly reached."""
    n, trials = 200, 240
    m, k = (1, 0) if mixing == "static" else (3, 11)
    comparator = np.repeat(np.arange(k + 1) % m, trials // (k + 1))
    losses = np.random.default_rng(1).uniform(size=(trials, n)) + handicap
    losses[np.arange(trials), comparator] -= handicap

    alpha = k / (trials - 1)
    switching = (trials - 1) * (entr(alpha) + entr(1 - alpha))
    bound, theta = m * np.log(n) + switching, 0.0
    if mixing == "start":
        bound = (k + 1) * np.log(n) + switching
    elif mixing == "uniform":
        bound += k * np.log(trials - 1)
    elif mixing == "decaying":
        bound += k * np.log((trials - 1) * (m - 1) / k) + k * np.log(np.log(np.e * trials))
    elif mixing == "geometric":
        theta = (k - m + 1) / ((m - 1) * (trials - 2))
        bound += (m - 1) * (trials - 2) * (entr(theta) + entr(1 - theta))

    weights = weights_before(ExpertMPP(n, mixing=mixing, switch_rate=alpha, wake_rate=theta), losses)
    mix_loss = -np.log((weights * np.exp(-losses)).sum(axis=1)).sum()
    regret = mix_loss - losses[np.arange(trials), comparator].sum()
    assert regret <= bound + 1e-9
    if handicap == 50:
        assert regret > 0.6 * bound


@each_scheme
def test_a_huge_loss_shared_by_all_changes_nothing(scheme):
    plain = weights_after(ExpertMPP(5, 10.0, **scheme), [*LOSSES[:3], np.zeros(5)])
    huge = weights_after(ExpertMPP(5, 10.0, **scheme), [*LOSSES[:3], np.full(5, 1e308)])
    assert_allclose(huge, plain, rtol=1e-12)


def test_an_expert_comes_back_from_a_weight_too_small_for_a_float():
    weights = weights_after(ExpertMPP(2, mixing="static"), [[0, 1e6], [1e6 + 1, 0]])
    assert_allclose(weights, [[1, 0], softmax([0, 1])])


def test_a_small_loss_of_a_hopeless_expert_keeps_the_others_apart():
    weights = weights_after(ExpertMPP(3, mixing="static"), [[0, 1, 1e30], [1e20, 1e20, 0]])
    assert_allclose(weights[-1], [*softmax([1, 0]), 0])


def test_an_infinite_loss_leaves_only_the_share_from_the_past():
    assert_allclose(weights_after(ExpertMPP(2, switch_rate=0.1), [[np.inf, 3]]), [[0.05, 0.95]])
    static = ExpertMPP(2, mixing="static")
    static.update([np.inf, 3])
    with pytest.raises(InputError, match="infinite loss"):
        static.update([0, np.inf])


@settings(max_examples=150, deadline=None, derandomize=True)
@given(
    losses=arrays(float, (6, 3), elements=st.floats(-1e300, 1e300)),
    learning_rate=st.sampled_from([1e-9, 1.0, 1e12, "auto"]),
    scheme=st.sampled_from(SCHEMES + EDGE_SCHEMES),
)
def test_weights_are_a_distribution_whatever_the_losses(losses, learning_rate, scheme):
    assert_allclose(weights_after(ExpertMPP(3, learning_rate, **scheme), losses).sum(axis=1), 1)


def test_auto_with_static_mixing_is_adahedge():
    totals, gap, weights = np.zeros(5), 0.0, np.full(5, 0.2)
    model = ExpertMPP(5, "auto", "static")
    for loss in LOSSES:
        mix_loss = -np.log(weights @ np.exp(-np.log(5) / gap * loss)) * gap / np.log(5) if gap else loss.min()
        gap += weights @ loss - mix_loss
        totals += loss
        weights = softmax(-np.log(5) / gap * totals)
        model.update(loss)
        assert_allclose(model.weights, weights, rtol=1e-9)
        assert model.learning_rate == pytest.approx(np.log(5) / gap)


@pytest.mark.parametrize("scheme", SCHEMES, ids=scheme_name)
@pytest.mark.parametrize("scale", [1e-200, 1e-6, 1e9, 1e200])
def test_auto_ignores_the_scale_and_origin_of_losses(scheme, scale):
    expected = weights_after(ExpertMPP(5, "auto", **scheme), LOSSES)
    assert_allclose(weights_after(ExpertMPP(5, "auto", **scheme), scale * (LOSSES - 7)), expected, rtol=1e-9)


def test_auto_recovers_from_a_wild_loss():
    best = np.arange(1000) // 100 % 3
    on_the_best = []
    for seed in range(10):
        losses = np.random.default_rng(seed).uniform(size=(1000, 10)) + (np.arange(10) != best[:, None])
        losses[50, 7] = 1e9
        on_the_best.append(weights_before(ExpertMPP(10, "auto"), losses)[np.arange(1000), best][600:])
    assert np.mean(on_the_best) > 0.9


def test_auto_waits_for_losses_to_differ():
    assert weights_after(ExpertMPP(1, "auto"), [[3], [5]]) == pytest.approx(1)
    model = ExpertMPP(2, "auto")
    assert weights_after(model, [[3, 3], [0, 0]]) == pytest.approx(0.5)
    assert model.learning_rate == np.inf


def test_predict_weighs_numbers_and_arrays():
    model = ExpertMPP(2, switch_rate=0.5)
    model.update([0, np.inf])
    assert model.predict([4, 8]) == pytest.approx(5)
    assert_allclose(model.predict([[4, 0, 1], [8, 4, 1]]), [5, 1, 1])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_experts": 0}, "n_experts"),
        ({"n_experts": 2.5}, "n_experts"),
        ({"learning_rate": 0}, "learning_rate"),
        ({"learning_rate": np.inf}, "learning_rate"),
        ({"learning_rate": "fast"}, "learning_rate"),
        ({"mixing": "fixed"}, "'uniform'"),
        ({"switch_rate": 1.5}, "switch_rate"),
        ({"switch_rate": "auto"}, "switch_rate"),
        ({"wake_rate": np.nan}, "wake_rate"),
        ({"decay": -1}, "decay"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(InputError, match=message):
        ExpertMPP(**{"n_experts": 2, **options})


@pytest.mark.parametrize("learning_rate", [1.0, "auto"])
@pytest.mark.parametrize("method", ["update", "predict"])
@pytest.mark.parametrize("values", [1, [1], [1, np.nan], [1, -np.inf], [np.inf] * 2, ["a", "b"], [1, None]])
def test_a_refused_call_changes_nothing(learning_rate, method, values):
    model = ExpertMPP(2, learning_rate)
    model.update([1, 2])
    before = pickle.dumps(model)
    with pytest.raises(InputError):
        getattr(model, method)(values)
    assert pickle.dumps(model) == before


def test_repr_shows_the_options_in_force():
    assert repr(ExpertMPP(3, "auto", "geometric", wake_rate=0.2)) == (
        "<ExpertMPP n_experts=3, learning_rate='auto', mixing='geometric', switch_rate=0.05, "
        "wake_rate=0.2, trials=0>"
    )
