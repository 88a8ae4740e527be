import numpy as np
import pandas as pd
from sklearn.model_selection import GridSearchCV, TimeSeriesSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import seenbefore as sb
from seenbefore.sklearn import RegimeEstimator

SEQUENTIAL = dict.fromkeys(
    ["check_methods_sample_order_invariance", "check_methods_subset_invariance"],
    "a row is scored given the rows before it",
)
TRUTH = np.tile([0, 1], 4).repeat(200)
ROWS = 8 * TRUTH[:, None] + np.random.default_rng(0).normal(size=(len(TRUTH), 2))


@parametrize_with_checks([RegimeEstimator()], expected_failed_checks=lambda _: SEQUENTIAL)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_partial_fits_equal_one_fit_and_one_tracker():
    frame, tracker = pd.DataFrame(ROWS, columns=["a", "b"]), sb.Tracker()
    run = tracker.update_many(frame)
    parts = RegimeEstimator().partial_fit(frame[:700]).partial_fit(frame[700:])
    assert parts.tracker_.to_bytes() == tracker.to_bytes()
    np.testing.assert_array_equal(parts.fit(frame).labels_, run.hindsight)
    assert parts.tracker_.to_bytes() == tracker.to_bytes()


def test_scoring_finds_the_regimes_and_changes_nothing():
    model = RegimeEstimator().fit(ROWS[:1200])
    saved, rows = model.tracker_.to_bytes(), ROWS[1200:].copy()
    rows[100] = 60
    assert np.mean(model.predict(rows) == model.labels_[[100, 300]][TRUTH[1200:]]) > 0.9
    assert model.score_samples(rows).argmin() == 100
    assert model.tracker_.to_bytes() == saved


def test_a_search_over_a_pipeline_prefers_memory():
    pipeline = make_pipeline(StandardScaler(), RegimeEstimator())
    search = GridSearchCV(pipeline, {"regimeestimator__remember": [0, 8]}, cv=TimeSeriesSplit(2)).fit(ROWS)
    assert search.best_params_ == {"regimeestimator__remember": 8}


def test_fit_predict_gives_the_labels_in_a_pipeline_too():
    labels = make_pipeline(StandardScaler(), RegimeEstimator()).fit_predict(ROWS)
    np.testing.assert_array_equal(labels, RegimeEstimator().fit(StandardScaler().fit_transform(ROWS)).labels_)
    assert np.mean(labels == TRUTH) > 0.99


def test_probabilities_line_up_with_the_ids_even_for_rows_that_fit_none():
    levels = np.repeat([0, 8, 16, 24] * 3, 100)
    rows = (levels + np.random.default_rng(0).normal(size=len(levels)))[:, None]
    model = RegimeEstimator(timescale=1).fit(rows)
    model.tracker_.merge([0, 1])
    saved, later = model.tracker_.to_bytes(), np.vstack([rows[:400], [[np.nan]] * 50, rows[:2000] + 1e6])
    found = model.predict_proba(later)
    assert model.classes_.tolist() == [0, 2, 3]
    assert found[[50, 150, 250, 350]].round(1).tolist() == np.eye(3)[[0, 0, 1, 2]].tolist()
    np.testing.assert_allclose(found.sum(axis=1), 1)
    np.testing.assert_array_equal(model.predict(later), model.classes_[found.argmax(axis=1)])
    assert model.tracker_.to_bytes() == saved


def test_a_stream_with_one_regime_is_surely_in_it():
    assert RegimeEstimator().fit(np.ones((50, 1))).predict_proba([[1], [900]]).tolist() == [[1], [1]]
