"""Regimes from examples, before a stream and during it."""

import numpy as np
import polars as pl
import pytest
from streams import changes, noise, rate, rhythms, visiting

import seenbefore as sb

LEVELS = {"idle": 0, "wash": 8, "heat": 20}


def taught(seed=0, **options):
    tracker = sb.Tracker(**options)
    for at, (name, level) in enumerate(LEVELS.items()):
        assert tracker.teach(level + noise(200, seed=1000 + 3 * seed + at), name) == at
    return tracker


def named(run):
    return np.array([run.names.get(id) for id in run.hindsight.tolist()])


def stream(names, seed=0):
    return visiting([LEVELS[name] for name in names], seed=seed), np.repeat(names, 100)


def test_examples_are_no_part_of_the_stream():
    tracker = taught()
    assert tracker.rows == 0
    assert [(each.name, each.rows, each.visits) for each in tracker.regimes] == [
        (name, 0, 0) for name in LEVELS
    ]
    assert [each.mean[0] for each in tracker.regimes] == pytest.approx(list(LEVELS.values()), abs=0.3)
    assert [each.spread[0] for each in tracker.regimes] == pytest.approx([1, 1, 1], abs=0.2)
    assert len(tracker.transitions()) == 0


@pytest.mark.parametrize("learn", [True, False])
def test_a_stream_is_named_from_its_first_row(learn, reopened):
    def holds(seed):
        rows, truth = stream(["heat", "idle", "wash", "heat"], seed)
        run = reopened(taught(seed)).update_many(rows, learn=learn)
        is_scored = np.isfinite(run.log_density).all() and np.isfinite(run.anomaly).all()
        return is_scored and [visit.name for visit in run.visits] == truth[::100].tolist()

    assert rate(holds) >= 0.9


def test_the_opening_visit_counts_to_the_regime_that_it_proves_to_be():
    tracker = taught()
    run = tracker.update_many(stream(["heat", "wash"])[0])
    assert [each.visits for each in tracker.regimes] == [0, 1, 1]
    assert [event.last_seen for event in changes(run)] == [None, None]
    assert tracker.transitions().select("previous_name", "name").rows() == [("heat", "wash")]


@pytest.mark.slow
def test_rhythms_take_a_scale_that_shows_them_even_across_a_save(reopened):
    def holds(seed):
        tracker = sb.Tracker()
        for period in (7, 11, 23):
            tracker.teach(rhythms([period], 600, seed=seed + period), f"every {period}")
            tracker = reopened(tracker)
        run = tracker.update_many(rhythms([23, 7, 11, 7], 500, seed=seed), learn=False)
        truth = np.repeat([f"every {period}" for period in (23, 7, 11, 7)], 500)
        return tracker.timescale >= 16 and np.mean(named(run) == truth) > 0.9

    assert rate(holds, 10) >= 0.9


def test_plain_levels_take_a_fine_scale():
    assert rate(lambda seed: taught(seed).timescale <= 4, 10) >= 0.9


def test_a_label_for_each_row_teaches_every_name():
    rows, truth = stream(["wash", "idle", "heat", "idle"])
    labels = pl.Series([None if 40 <= at < 60 else name for at, name in enumerate(truth.tolist())])
    rows[40:60] = 500
    tracker = sb.Tracker()
    assert tracker.teach(pl.DataFrame({"watts": rows[:, 0]}), labels) == {"wash": 0, "idle": 1, "heat": 2}
    assert tracker.channels == ("watts",)
    assert tracker.regimes[0].mean == pytest.approx([8], abs=0.4)


@pytest.mark.parametrize(
    "form", [pl.DataFrame.to_pandas, pl.DataFrame.lazy, pl.DataFrame.to_arrow, pl.DataFrame.to_dicts]
)
@pytest.mark.parametrize("names", [("wash", "idle"), (7, 0), (7.0, 0.5)])
def test_a_column_of_labels_is_taught_and_is_never_a_channel(form, names):
    labels = [names[0]] * 90 + [None] * 10 + [names[1]] * 100
    frame = pl.DataFrame({"label": labels, "watts": visiting([8, 0])[:, 0]})
    tracker, by_rows = sb.Tracker(), sb.Tracker()
    assert tracker.teach(form(frame), "label") == {str(names[0]).removesuffix(".0"): 0, str(names[1]): 1}
    by_rows.teach(frame.drop("label"), labels)
    run = tracker.update_many(form(frame))
    assert tracker.channels == ("watts",)
    np.testing.assert_array_equal(run.results, by_rows.update_many(frame.drop("label")).results)


def test_a_regime_may_be_called_after_a_channel_if_that_is_plain():
    frame = pl.DataFrame({"heat": [0, 1] * 50, "flow": noise(100)})
    assert sb.Tracker().teach(frame["heat"], "heat") == 0
    tracker = sb.Tracker()
    tracker.update_many(frame)
    with pytest.raises(sb.InputError, match="list the column in channels="):
        tracker.teach(frame, "heat")
    id = tracker.teach(frame, "heat", channels=["heat", "flow"])
    assert {each.id: each.name for each in tracker.regimes}[id] == "heat"


def levels_of(regimes, rows, seed):
    return visiting(np.array([0, 8, 20])[regimes], rows, seed=seed)


def rhythms_of(regimes, rows, seed):
    return rhythms(np.array([40, 17, 7])[regimes], rows, seed=seed)


@pytest.mark.parametrize("learn", [True, False])
@pytest.mark.parametrize(
    ("make", "timescale", "rows"),
    [
        (levels_of, 64, 2),
        (levels_of, 64, 20),
        (levels_of, 64, 100),
        (rhythms_of, "auto", 24),
        (rhythms_of, 64, 40),
    ],
)
def test_an_example_shorter_than_the_blocks_is_recognised_and_the_others_stay(make, timescale, rows, learn):
    def holds(seed):
        tracker, visit = sb.Tracker(timescale=timescale), 640
        first, second = tracker.update_many(make([0, 1, 0, 1, 0], visit, seed)).hindsight[[200, visit + 200]]
        scale, id = tracker.timescale, tracker.teach(make([2], rows, 100 + seed), "short")
        run = tracker.update_many(make([0, 2, 1, 2, 0], visit, 200 + seed), learn=learn)
        is_right = run.hindsight == np.repeat([first, id, second, id, first], visit)
        return rows < 2 * scale == 2 * tracker.timescale and is_right.mean() > 0.9

    assert rate(holds) >= 0.8


@pytest.mark.parametrize("timescale", [2, 3, 16, 100, 512])
@pytest.mark.parametrize("visit", [2, 3, 20])
def test_labelled_visits_shorter_than_a_pinned_block_are_all_taught(timescale, visit, reopened):
    tracker = sb.Tracker(timescale=timescale)
    with pytest.raises(sb.InputError, match=f"needs {2 * timescale:,} consecutive rows"):
        tracker.teach(visiting([20], 2 * timescale - 1, width=2), "heat")
    tracker.teach(visiting([20], 2 * timescale + 20, width=2), "heat")
    ids = tracker.teach(visiting([0, 8] * 5, visit, width=2), np.repeat(["idle", "wash"] * 5, visit))
    assert ids == {"idle": 1, "wash": 2}
    assert [each.mean[0] for each in reopened(tracker).regimes] == pytest.approx([20, 0, 8], abs=1)


def test_unlike_examples_of_one_name_are_one_regime_that_knows_both():
    tracker = taught()
    assert tracker.teach(-15 + noise(200), "heat") == 2
    run = tracker.update_many(visiting([20, -15, 0, 8]), learn=False)
    assert len(tracker.regimes) == 3
    assert [visit.name for visit in run.visits] == ["heat", "idle", "wash"]


def test_one_name_is_not_given_to_whatever_comes_first(reopened):
    def holds(seed):
        tracker = sb.Tracker()
        tracker.teach(20 + noise(400, seed=100 + seed), "heat")
        run = reopened(tracker).update_many(visiting([0, 20], 400, seed=seed))
        return np.mean(named(run) == np.repeat([None, "heat"], 400)) > 0.9

    assert rate(holds) >= 0.9


def test_during_a_stream_an_example_names_the_regime_like_it_or_founds_one():
    def holds(seed):
        tracker = sb.Tracker()
        run = tracker.update_many(visiting([0, 8, 0, 8, 0], 200, seed=seed), time=np.arange(1000))
        before = [(each.id, each.rows, each.visits) for each in tracker.regimes]
        wash, heat = (tracker.teach(LEVELS[name] + noise(200, seed=99), name) for name in ("wash", "heat"))
        after = [(each.id, each.rows, each.visits) for each in tracker.regimes]
        later = tracker.update_many(visiting([20, 0, 8], 200, seed=50 + seed), time=np.arange(1000, 1600))
        is_kept = wash == run.hindsight[300] and after == [*before, (heat, 0, 0)] and later.first_row == 1000
        return is_kept and [event.name for event in changes(later)] == ["heat", None, "wash"]

    assert rate(holds) >= 0.85


def test_a_stream_that_has_had_one_regime_takes_the_scale_that_tells_the_example_from_it():
    def holds(seed):
        tracker = sb.Tracker()
        tracker.update_many(rhythms([7], 2000, seed=seed))
        tracker.teach(rhythms([23], 600, seed=seed), "slow")
        run = tracker.update_many(rhythms([7, 23, 7], 500, seed=100 + seed))
        return np.mean(named(run) == np.repeat([None, "slow", None], 500)) > 0.9

    assert rate(holds, 10) >= 0.8


def test_gaps_and_an_error_code_in_an_example_do_little():
    rows = noise(300, 2) + np.array([5, 50])
    rows[10:20], rows[::7, 0], rows[100, 1] = np.nan, np.nan, 9999
    tracker = sb.Tracker()
    tracker.teach(rows, "on")
    assert tracker.regimes[0].mean == pytest.approx([5, 50], abs=0.3)


def test_constant_examples_are_told_apart():
    tracker = sb.Tracker()
    tracker.teach(np.zeros(50), "off")
    tracker.teach(np.full(50, 100), "on")
    run = tracker.update_many(np.repeat([100, 0, 100], 50), learn=False)
    assert [visit.name for visit in run.visits] == ["on", "off", "on"]


def test_what_inputs_explain_is_not_taught():
    def rows(level, load, seed):
        loads = load + noise(400, seed=seed)
        return pl.DataFrame({"heat": level + 3 * loads + 0.3 * noise(400, seed=seed + 1), "load": loads})

    tracker = sb.Tracker(inputs=["load"])
    tracker.teach(rows(0, 0, 0), "sound")
    tracker.teach(rows(9, 0, 2), "worn")
    run = tracker.update_many(pl.concat([rows(0, 3, 4), rows(9, -3, 6)]), learn=False)
    assert np.mean(named(run) == np.repeat(["sound", "worn"], 400)) > 0.9


def test_clock_times_keep_what_was_taught():
    rows, truth = stream(["heat", "idle"])
    run = taught().update_many(rows, time=np.datetime64("2024-01-01T00:00") + np.arange(200))
    assert np.mean(named(run) == truth) > 0.95


def test_examples_are_saved_only_until_the_first_row():
    tracker = taught()
    assert b"examples.values" in tracker.to_bytes()
    tracker.update(0.0)
    assert b"examples.values" not in tracker.to_bytes()


@pytest.mark.parametrize("rows_first", [0, 300])
@pytest.mark.parametrize(
    ("rows", "name", "fault"),
    [
        (noise(100), " ", "not blank"),
        (noise(100), None, "a label for each"),
        (noise(100), ["a", "b"], "a label for each"),
        (noise(100), [None] * 100, "nothing to teach"),
        (noise(1), "short", "needs 2 rows"),
        (np.full(100, np.nan), "empty", "needs 2 rows"),
        (pl.DataFrame({"x0": noise(100), "heat": noise(100)}), "heat", "varies too much"),
        (pl.DataFrame({"x0": noise(100), "label": [None] * 100}), "label", "nothing to teach"),
        (noise(100, 2), "wide", "channel"),
        (np.full(100, np.inf), "wild", "row 0"),
        (50 + noise(100), "fourth", "remember=3"),
    ],
)
def test_a_refused_example_changes_nothing(rows, name, fault, rows_first):
    tracker = taught(timescale=16, remember=3)
    tracker.update_many(noise(rows_first))
    before = tracker.to_bytes()
    with pytest.raises(sb.InputError, match=fault):
        tracker.teach(rows, name)
    assert tracker.to_bytes() == before
