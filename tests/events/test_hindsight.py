"""Everything that looks back agrees, through merges, evictions and moves between scales."""

import io
from collections import Counter
from itertools import groupby, pairwise
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rescaling import rescaled, rescaling

import seenbefore as sb
from seenbefore.cli.segments import HindsightSegmenter
from seenbefore.events.change_log import ChangeLog, History, Identities
from seenbefore.events.visits import Span, VisitBuilder
from seenbefore.kernel.labels.records import STEP
from seenbefore.kernel.labels.visit_statistics import FORGET, MERGE, NEW, RETURN

SHOWN = 1


def steps_of(*steps):
    """Each is a kind, a serial, the other serial or id, and a start. Another scale's step lies beside it."""
    found = np.zeros(2 * len(steps), STEP)
    for at, (kind, *fields) in enumerate(steps):
        found[["kind", "scale", "regime", "other", "start"]][2 * at] = (kind, SHOWN, *fields)
        found[["kind", "start"]][2 * at + 1] = (RETURN, fields[-1])
    return found


def acted(script):
    """Blocks of ten rows, each with its change log, and every row's id as found by relabelling the rows."""
    labels, alive, ids, blocks = np.zeros(10 * len(script) + 10, int), [0], {}, [(0, steps_of())]
    for at, (kind, pick) in enumerate(script, 1):
        current, other, start, steps = labels[-1], alive[pick % len(alive)], 10 * at + pick - 5, []
        if kind == NEW or (kind == RETURN and other != current):
            regime = labels[start:] = at if kind == NEW else other
            alive, steps = sorted({*alive, regime}), [(kind, regime, current, start)]
        elif kind == MERGE and other != current:
            kept, retired = (current, other) if pick % 2 else (other, current)
            labels[labels == retired], steps = kept, [(MERGE, kept, retired, start)]
            alive.remove(retired)
        elif kind == FORGET and other != current:
            alive.remove(other)
            if pick % 2:  # Otherwise it has no id, and leaves no step.
                ids[other], steps = 100 + other, [(FORGET, other, 100 + other, start)]
        blocks.append((current, steps_of(*steps)))
    held = {serial: 100 + serial for serial in alive}
    change_logs = [ChangeLog([0, opening], [steps], 0, {0: 0}, None) for opening, steps in blocks]
    change_logs[-1] = change_logs[-1]._replace(shown=SHOWN, ids=held)
    return change_logs, [(ids | held).get(serial, -2 - serial) for serial in labels.tolist()]


@settings(derandomize=True, deadline=None, max_examples=200)
@given(st.lists(st.tuples(st.sampled_from([NEW, RETURN, MERGE, FORGET]), st.integers(0, 9)), max_size=25))
def test_runs_segments_and_pages_equal_relabelling_every_row(script):
    change_logs, expected = acted(script)
    visits = [(id, len(list(rows))) for id, rows in groupby(expected)]
    whole = (
        change_logs[-1]
        ._replace(openings=[0, 0], steps=[change_log.steps[0] for change_log in change_logs])
        .hindsight(0)
    )
    assert list(zip(whole.regimes, whole.durations(len(expected)), strict=True)) == visits

    segmenter, history = HindsightSegmenter(io.BytesIO()), History(0, change_logs[0], 20_000)
    for at, change_log in enumerate(change_logs):
        span = Span(0, 10 * at, 10 * at + 10, None, None)
        run = SimpleNamespace(
            change_log=change_log, span=span, first_row=span.start, names={}, time_of={}.get, gaps=[]
        )
        segmenter.add(0, {None: run}, lambda *_: None)
        history.add(change_log, span.end)
        if at % 3 == 0:
            history.hindsight()
    segments = [visit for found in segmenter.finish() for *_, visit in found]
    assert [(visit.regime, visit.duration) for visit in segments] == visits
    assert [visit.complete for visit in segments] == [0 < at < len(visits) - 1 for at in range(len(visits))]
    found = history.hindsight()
    np.testing.assert_array_equal(found.stripes, whole)
    assert found.rows == Counter(expected)
    assert found.follows == Counter(pairwise(id for id, _ in visits))


def test_an_id_forgotten_unshown_and_then_handed_over_names_one_regime():
    identities = Identities({3: 0})
    identities.rewind(steps_of((FORGET, 0, 0, 5)))
    assert identities.of(np.array([0, 3])).tolist() == [-2, 0]


@pytest.mark.parametrize("serials", [3, 10**9])
def test_history_is_bounded(serials):
    found = History(0, ChangeLog([0], [], 0, {}, 1), 20_000)
    for first in range(1, 45_000, 1000):
        count = np.arange(first, min(first + 1000, 45_000))
        steps = np.zeros((len(count), 2), STEP)
        steps["kind"], steps["start"] = [FORGET if serials > 3 else RETURN, RETURN], 7 * count[:, None]
        steps["regime"] = steps["other"] = (count[:, None] - [serials > 3, 0]) % serials
        found.add(
            ChangeLog([0], [steps.ravel()], 0, {0: 0, 1: 1, 2: 2} if serials == 3 else {44_999: 44_999}, 1),
            7 * count[-1] + 7,
        )
    hindsight = found.hindsight()
    assert max(map(len, (hindsight.stripes.starts, hindsight.rows, hindsight.follows))) <= 20_000
    assert hindsight.exact_from > 0
    assert hindsight.is_pruned == (serials > 3)
    if serials == 3:
        assert hindsight.rows == dict.fromkeys(range(3), 7 * 15_000)
        assert hindsight.follows.total() == 44_999
    else:
        assert min(hindsight.rows) >= 0


def test_a_live_visit_ends_at_a_rescale_unless_its_id_is_kept():
    builder = VisitBuilder(Span(0, 0, 100, None, None), {})
    events = [("new", 1, 0, 10, 12), ("rescale", 1, 1, 15, 15), ("return", 0, 1, 20, 22)]
    events += [("rescale", 2, 0, 30, 30), ("new", 3, 2, 40, 42), ("merge", 0, 3, 45, 45)]
    events += [("new", 4, 0, 50, 52), ("rescale", 5, 4, 60, 60), ("new", 6, 5, 55, 62)]
    visits = [*builder.follow(sb.Event(*event) for event in events), builder.close()]
    assert [(visit.regime, visit.start, visit.end, visit.complete) for visit in visits] == [
        *[(0, 0, 10, False), (1, 10, 20, True), (0, 20, 30, False), (2, 30, 40, False)],
        *[(0, 40, 50, True), (4, 50, 60, False), (6, 60, 100, False)],
    ]


@pytest.mark.parametrize("remember", [20, 2, 0])
def test_the_regimes_count_the_rows_and_visits_of_hindsight(remember):
    for values in rescaled(5, remember=remember):
        tracker = sb.Tracker(remember=remember)
        run = tracker.update_many(values)
        rows, visits = Counter(run.hindsight.tolist()), Counter(visit.regime for visit in run.visits)
        merges = sum(
            (steps["kind"] == MERGE)[steps["scale"] == run.change_log.shown].sum()
            for steps in run.change_log.steps
        )
        assert run.hindsight[-1] == run.regime[-1]
        for regime in tracker.regimes:
            assert regime.rows == rows[regime.id]
            # A merge joins neighbouring visits in hindsight, and the regime still counts both.
            assert regime.visits >= visits[regime.id] if merges else regime.visits == visits[regime.id]


def test_events_and_the_tracker_say_their_scale():
    tracker = sb.Tracker()
    assert tracker.timescale is None
    steps = [(tracker.update(value), tracker.timescale) for value in rescaled(1)[0]]
    events = [(step.events[-1], timescale) for step, timescale in steps if step.events]
    assert all(event.timescale == timescale for event, timescale in events)
    assert len({timescale for _, timescale in events}) > 1
    rescale = [event for step, _ in steps for event in step.events if event.kind == "rescale"][-1]
    assert rescale.description.startswith(f"now judged in blocks of {tracker.timescale} rows")
    assert not (rescale.is_change or rescale.channels)


def test_a_number_pins_the_scale():
    tracker = sb.Tracker(timescale=24)
    assert tracker.timescale == 24
    assert {event.timescale for event in tracker.update_many(rescaling(0)).events} == {24}


def test_a_rescale_alone_raises_no_alert():
    alone = 0
    for values in rescaled(5):
        run = sb.Tracker().update_many(values)
        alerts = sb.Alerts(on=["new regime", "overdue"], quiet=0, warm_up=0).update(run)
        rows = {event.detected for event in run.events if event.kind in ("new", "overdue")}
        assert {alert.row for alert in alerts} == rows
        alone += sum(event.kind == "rescale" and event.detected not in rows for event in run.events)
    assert alone
