"""A fleet keeps its trackers packed, and reads a saved key only when it is wanted. Neither may show."""

import gc
import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from seasonal import office

import seenbefore as sb
from seenbefore.simulate import recurring

VALUES, TIMES = office(0, 30)
VALUES = VALUES + 40 * (np.arange(len(VALUES)) // 100 % 2)


@settings(max_examples=15)
@given(
    st.lists(st.tuples(st.sampled_from([1, 5, 60, 150]), st.sampled_from("-slrn")), min_size=2, max_size=8)
)
def test_a_key_is_a_tracker_whatever_happens_between_its_calls(calls):
    fleet, tracker, start = sb.Fleet(), sb.Tracker(), 0
    for count, between in calls:
        values, times = VALUES[start : start + count], TIMES[start : start + count]
        if not len(values):
            break
        run, start = fleet.update_many(values, time=times, by=["a"] * len(values)).runs["a"], start + count
        alone = tracker.update_many(values, time=times)
        np.testing.assert_array_equal(run.results, alone.results)
        assert (run.events, run.names) == (alone.events, alone.names)
        if between == "s":  # The second time, the key has not been read.
            fleet = sb.Fleet.from_bytes(sb.Fleet.from_bytes(fleet.to_bytes()).to_bytes())
        elif between == "l":
            assert fleet["a"].timescale == tracker.timescale
        elif between == "r":
            fleet.restart(), tracker.restart()
        elif between == "n":
            for one in (fleet["a"], tracker):
                one.name(one.regimes[0].id, "first")
            fleet = sb.Fleet.from_bytes(fleet.to_bytes())
    assert fleet["a"].rows == tracker.rows
    assert fleet["a"].forecast_many(3).equals(tracker.forecast_many(3))


def test_keys_without_rows_are_saved_again_unread(monkeypatch):
    fleet = sb.Fleet()
    fleet.update_many(VALUES[:600], time=TIMES[:600], by=np.repeat(["a", "b"], 300))
    saved = fleet.to_bytes()
    monkeypatch.setattr("seenbefore.state.tiers.Saved.unpacked", None)
    loaded = sb.Fleet.from_bytes(saved)
    assert loaded["b"].rows == 300 and loaded.to_bytes() == saved


@pytest.mark.parametrize(("is_timed", "most"), [(False, 80_000), (True, 165_000)])
def test_the_memory_of_a_key_of_one_channel(is_timed, most):
    keys = np.arange(20).repeat(1000)
    values, times = recurring(len(keys), channels=1).values, np.tile(office(0, 42)[1][:1000], 20)
    sb.Fleet().update_many(values[:1000], by=keys[:1000], time=times[:1000] if is_timed else None)
    tracemalloc.start()
    (fleet := sb.Fleet()).update_many(values, by=keys, time=times if is_timed else None)
    fleet.restart(skip_seen=True)
    gc.collect()
    taken = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert taken / len(fleet) < most
