"""Each regime's probability, and the transitions."""

import numpy as np
import pytest
from streams import live, noise, visiting

import seenbefore as sb

MOVES = np.array([[0, 0.8, 0.2], [0.3, 0, 0.7], [1, 0, 0]])


def chain(seed, gap, visits=80):
    """Rows of a Markov chain with levels `gap` apart, and its states."""
    generator, states = np.random.default_rng(seed), [0]
    for _ in range(visits):
        states.append(generator.choice(3, p=MOVES[states[-1]]))
    truth = np.repeat(states, 10 + generator.geometric(1 / 60, len(states)))
    return gap * truth + generator.normal(size=len(truth)), truth


def test_they_change_no_other_output_and_agree_with_probability():
    rows = np.tile(visiting([0, 5, 0, 12, 5]), (10, 1))
    rows[620:660] = np.nan
    run = sb.Tracker().update_many(rows, probabilities=True, quantiles=[0.5])
    np.testing.assert_array_equal(live(run), live(sb.Tracker().update_many(rows)))
    own = [run.probabilities[id][row] for row, id in enumerate(run.regime.tolist())]
    np.testing.assert_array_equal(own, run.probability)
    table = np.array(list(run.probabilities.values()))
    assert table.min() >= 0
    assert table.sum(axis=0).max() <= 1 + 1e-9


def test_they_do_not_look_ahead():
    rows = visiting([0, 5, 0, 12, 5])
    whole, part = (
        sb.Tracker().update_many(each, probabilities=True).probabilities for each in (rows, rows[:250])
    )
    for id, chances in whole.items():
        np.testing.assert_array_equal(chances[:250], part.get(id, np.zeros(250)))


def test_the_remainder_is_for_a_regime_that_it_does_not_know():
    tracker = sb.Tracker(timescale=1)
    tracker.update_many(visiting([0, 10, 0, 10]))
    run = tracker.update_many(5 + noise(50), learn=False, probabilities=True)
    assert np.median(sum(run.probabilities.values())) < 0.1


@pytest.mark.parametrize("gap", [2, 4])
def test_probability_is_calibrated(gap):
    stated, is_right = [], []
    for seed in range(20):
        rows, truth = chain(seed, gap)
        run = sb.Tracker(timescale=1).update_many(rows)
        half = len(rows) // 2
        meaning = {id: np.bincount(truth[run.regime == id]).argmax() for id in np.unique(run.regime)}
        stated.append(run.probability[half:])
        is_right.append((np.array([meaning[id] for id in run.regime]) == truth)[half:])
    stated, is_right = np.concatenate(stated), np.concatenate(is_right)
    bins = np.digitize(stated, [0.3, 0.7, 0.9, 0.99])
    counts, errors = np.bincount(bins), np.abs(np.bincount(bins, is_right - stated))
    assert errors.sum() / len(stated) < 0.03
    assert (errors / counts)[3:].max() < 0.03
    # It falls a little late at a change, so the few rows in doubt are overrated. They are still in order.
    assert (np.diff(np.bincount(bins, is_right) / counts)[1:] > 0).all()


def test_transitions_are_those_of_the_events_and_survive_saving(reopened):
    rows, truth = chain(0, 10, visits=400)
    tracker = sb.Tracker(timescale=1)
    run = tracker.update_many(rows)
    pairs = [(one.regime, other.regime) for one, other in zip(run.visits, run.visits[1:], strict=False)]
    found = reopened(tracker).transitions()
    assert found.columns == ["previous", "regime", "count", "probability"]
    assert {(a, b): count for a, b, count, _ in found.rows()} == {pair: pairs.count(pair) for pair in pairs}
    state = {id: np.bincount(truth[run.hindsight == id]).argmax() for id in np.unique(run.hindsight)}
    assert found["probability"].to_list() == pytest.approx(
        [MOVES[state[a], state[b]] for a, b, *_ in found.rows()], abs=0.12
    )


def test_transitions_take_regimes_of_one_name_as_one():
    tracker = sb.Tracker(timescale=1)
    assert tracker.transitions("pandas").empty
    tracker.update_many(visiting([0, 20, 30] * 3))
    tracker.name([1, 2], "on")
    assert tracker.transitions().rows() == [(0, 1, 3, 1.0, None, "on"), (1, 0, 2, 1.0, "on", None)]
