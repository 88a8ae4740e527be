"""A tracker that has had a recording's rows, with the regimes that were found in place of its own."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from seenbefore._utils.checks import Floats
from seenbefore.events.events import Segment
from seenbefore.events.visits import Wholes
from seenbefore.kernel.channels import WILD
from seenbefore.run import Run
from seenbefore.state.durable import NO_NAME, Learned
from seenbefore.state.memory import State
from seenbefore.tracker.stream import Stream
from seenbefore.tracker.teaching import scales
from seenbefore.tracker.teaching.examples import LEAST_BLOCKS, Example, moments, tamed


def _lengths(ids: Wholes, lengths: Any, count: int) -> tuple[Any, Any]:
    """The mean and the variance of each regime's."""
    visits = np.maximum(np.bincount(ids, minlength=count), 1)
    means = np.bincount(ids, lengths, count) / visits
    return means, np.bincount(ids, (lengths - means[ids]) ** 2, count) / visits


def without_error_codes(values: Floats) -> Floats:
    """One regime's rows, with NaN for each value that a tracker would leave out of its figures."""
    usual = moments(tamed(values))
    is_wild = (usual.variances > 0) & (np.abs(values - usual.means) > WILD * np.sqrt(usual.variances))
    return np.where(is_wild, np.nan, values)


def _of_visits(learned: Learned, visits: Sequence[Segment], seconds: Any) -> Learned:
    """`seconds` is each row's time, or None."""
    columns = np.array([(one.regime, one.start, one.end, one.complete) for one in visits])
    ids, starts, ends, is_complete = *columns.T[:3], columns[:, 3] > 0
    count, is_change = len(learned["regimes.id"]), ids[1:] != ids[:-1]
    pairs, last_seen = (ids[:-1] * count + ids[1:])[is_change], np.full(count, -1)
    np.maximum.at(last_seen, ids, ends - 1)
    duration, variance = _lengths(ids[is_complete], (ends - starts)[is_complete], count)
    found = {
        "regimes.name": np.full(count, NO_NAME),
        "regimes.rows": np.bincount(ids, ends - starts, count).astype(np.int64),
        "regimes.visits": np.bincount(ids[np.append(True, is_change)], minlength=count),
        "regimes.last_seen": last_seen,
        "regimes.timed_visits": np.bincount(ids[is_complete], minlength=count),
        "regimes.duration": duration,
        "regimes.duration_variance": variance,
        "regimes.transitions": np.bincount(pairs, minlength=count**2).reshape(count, count),
        "visit.regime": ids[-1],
        "visit.start": starts[-1],
        "visit.is_cut": np.int64(len(visits) == 1 or not is_change[-1]),
        "visit.is_piece": np.int64(0),
        "visit.is_overdue": np.int64(0),
    }
    if "regimes.time" in learned:
        is_followed = np.append(is_change & (starts[1:] == ends[:-1]), False)
        times = seconds[np.where(is_followed, ends, ends - 1)] - seconds[starts]
        usual, variance = _lengths(ids[is_complete], times[is_complete], count)
        found |= {"regimes.time": np.bincount(ids, times, count), "visit.time": times[-1]}
        found |= {"regimes.usual_time": usual, "regimes.time_variance": variance}
    return {name: np.asarray(array) for name, array in found.items()}


def hand_over(stream: Stream, run: Run, labels: Wholes) -> None:
    """`run` is the stream's only one, and has these labels in hindsight. Its timescale is a number."""
    if (state := stream.state) is None:
        return
    size, has_value = state.scales[0].size, ~np.isnan(run.values).all(axis=1)
    given, figures = [], []
    for id in range(int(labels.max()) + 1):
        values = run.values[has_value & (labels == id)]
        figures.append(moments(without_error_codes(values)))
        # A regime whose visits were cut down to less than two blocks must still be known.
        given.append(Example(np.resize(values, (max(len(values), LEAST_BLOCKS * size), values.shape[1])), id))
    learned = scales.learned_at(state.shape, 0, state.learned(), given)
    learned |= zip(
        ("regimes.counts", "regimes.means", "regimes.variances"), np.swapaxes(figures, 0, 1), strict=True
    )
    taught = State(state.shape)
    taught.rebuild(learned | _of_visits(learned, run.visits, run.seconds))
    stream.set_state(taught)
    if run.times is not None:
        stream.clock.add(0, run.times, taught.rows_in_play)
