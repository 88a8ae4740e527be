"""Regimes that the user takes for one, by a merge or by a name."""

import numpy as np
import pytest
from streams import changes, live, rate, visiting

import seenbefore as sb

CYCLE = [0, 20, 30]


def learned(seed=0, **options):
    tracker = sb.Tracker(timescale=1, **options)
    tracker.update_many(visiting([*CYCLE * 6, 0], seed=seed))
    return tracker


def by_merge(tracker):
    tracker.merge([1, 2])


def by_name(tracker):
    tracker.name([1, 2], "on")


@pytest.mark.parametrize("unite", [by_merge, by_name])
def test_they_give_one_visit_and_no_event_between_them(unite, reopened):
    def holds(seed):
        tracker = learned(seed)
        unite(tracker)
        run = reopened(tracker).update_many(visiting([20, 30, 0] * 6, seed=100 + seed))
        kinds = [event.kind for event in run.events]
        return (
            kinds == ["return"] * 12 and [round(visit.duration, -1) for visit in run.visits] == [200, 100] * 6
        )

    assert rate(holds) >= 0.9


def test_a_shared_name_leaves_each_row_its_own_id():
    tracker = learned()
    by_name(tracker)
    run = tracker.update_many(visiting([20, 30, 0], seed=1))
    assert run.hindsight.tolist() == [1] * 100 + [2] * 100 + [0] * 100
    assert [(visit.regime, visit.name) for visit in run.visits] == [(1, "on"), (0, None)]


def test_a_merged_regime_has_the_rows_of_both_and_their_joined_visits(reopened):
    tracker = learned()
    assert tracker.merge([2, 1]) == 1
    _, merged = reopened(tracker).regimes
    assert (merged.id, merged.rows, merged.visits, merged.usual_duration) == (1, 1200, 6, None)
    assert merged.mean == pytest.approx([25], abs=0.3)
    assert merged.spread == pytest.approx([26**0.5], abs=0.3)
    tracker.update_many(visiting([20, 30, 0] * 2, seed=1), time=np.arange(600) * 2)
    merged = tracker.regimes[1]
    assert (merged.visits, merged.usual_duration, merged.usual_time) == (8, 200, 400)


def test_the_probability_is_that_of_all_the_parts():
    tracker = learned()
    by_merge(tracker)
    run = tracker.update_many(visiting([20, 30, 20, 30], seed=1), learn=False, probabilities=True)
    assert set(run.regime[5:]) == {1}
    assert run.probabilities.keys() == {0, 1}
    assert np.quantile(run.probability, 0.05) > 0.9


def test_a_merge_outlasts_a_full_memory():
    tracker = learned(remember=4)
    by_merge(tracker)
    tracker.update_many(visiting([-20, 50, -40, 80, 10, -70, 120, 0], seed=1))
    run = tracker.update_many(visiting([20, 30], seed=2))
    assert set(run.hindsight[5:]) == {1}


def test_a_merge_passes_on_a_name_and_keeps_the_scale():
    tracker = sb.Tracker()
    run = tracker.update_many(visiting(CYCLE * 4))
    ids, scale = run.hindsight[[150, 250]], tracker.timescale
    tracker.name(ids[1], "on")
    kept = tracker.merge(ids)
    assert {regime.id: regime.name for regime in tracker.regimes}[kept] == "on"
    run = tracker.update_many(visiting(CYCLE * 4, seed=1))
    assert tracker.timescale == scale
    assert len(changes(run)) == 8


@pytest.mark.parametrize(
    ("ids", "fault"),
    [
        ([1], "two regimes"),
        ([1, 1], "two regimes"),
        ([1, 7], "no regime 7"),
        ("12", "no regime"),
        ([0, 1], "names"),
    ],
)
def test_a_refused_merge_changes_nothing(ids, fault):
    tracker = learned()
    tracker.name(0, "off")
    tracker.name(1, "on")
    before = tracker.to_bytes()
    with pytest.raises(sb.InputError, match=fault):
        tracker.merge(ids)
    assert tracker.to_bytes() == before


def test_merged_regimes_count_against_the_room_for_names():
    tracker = learned(remember=3)
    by_merge(tracker)
    tracker.name(0, "off")
    tracker.update_many(visiting([-30], seed=1))
    with pytest.raises(sb.InputError, match="remember=3"):
        tracker.name(tracker.regimes[-1].id, "reverse")


def test_a_saved_merge_resumes_bit_for_bit():
    tracker, rows = learned(), visiting([20, 30, 0, 30], seed=1)
    by_merge(tracker)
    tracker.update_many(rows[:150])
    twin = sb.Tracker.from_bytes(tracker.to_bytes())
    np.testing.assert_array_equal(live(twin.update_many(rows[150:])), live(tracker.update_many(rows[150:])))
