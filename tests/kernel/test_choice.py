"""The choice of scale keeps its word: ids keep their meaning, and old changes are no news."""

import numpy as np
import pytest
from rescaling import rescaled
from streams import changes, noise, rate

import seenbefore as sb


@pytest.fixture(scope="module")
def streams():
    return rescaled(8)


def test_a_move_names_the_ids_that_it_retires_and_they_never_come_back(streams):
    retiring = 0
    for values in streams:
        tracker, ended = sb.Tracker(), set()
        held = {0}
        for value in values:
            step = tracker.update(value)
            if step.events:
                before, held = held, {regime.id for regime in tracker.regimes}
            for event in step.events:
                if event.kind == "rescale":
                    merged = {other.previous for other in step.events if other.kind == "merge"}
                    assert before - held <= {*event.retired, *merged}
                    assert ("retires" in event.description) == bool(event.retired)
                    ended |= set(event.retired)
            assert step.regime not in ended
        retiring += bool(ended)
    assert retiring >= 6


def test_an_id_for_one_job_does_not_come_to_mean_the_whole_shift():
    def holds(seed):
        row = np.arange(24_000)
        is_cutting = (row // 1500 % 2 == 1) & (row // 25 % 2 == 1)
        values = np.where(row // 1500 % 2, 4.0, 0.0) + 10 * is_cutting + 0.3 * noise(len(row), seed=seed)
        live = sb.Tracker().update_many(values).regime
        cutting = np.bincount(live[:3000][is_cutting[:3000]]).argmax()
        return np.mean(is_cutting[live == cutting]) > 0.85

    assert rate(holds, 10) == 1


def test_no_move_leads_back_to_nothing(streams):
    for values in streams:
        run = sb.Tracker().update_many(np.r_[values, 0.1 * noise(20_000)])
        assert None not in {event.timescale for event in run.events if event.kind == "rescale"}


def test_a_move_announces_no_change_that_began_long_ago(streams):
    for values in streams:
        run = sb.Tracker().update_many(values)
        moves = {event.detected for event in run.events if event.kind == "rescale"}
        for event in changes(run):
            assert event.detected not in moves or event.detected - event.start <= max(
                8 * event.timescale, 100
            )


def test_one_spike_does_not_change_the_story():
    def holds(seed):
        values = np.repeat(4 * noise(14, seed=seed + 100), 280) + noise(14 * 280, seed=seed)
        spiked = np.where(np.arange(len(values)) == 3000, 500, values)
        clean, dirty = (len(sb.Tracker().update_many(rows).visits) for rows in (values, spiked))
        return abs(clean - dirty) <= 2

    assert rate(holds) >= 0.9
