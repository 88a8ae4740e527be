"""`segment`, and what it returns."""

import os
from collections.abc import Sequence
from functools import cached_property
from numbers import Integral
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from seenbefore._utils.checks import Floats
from seenbefore._utils.defaults import REMEMBER
from seenbefore._utils.errors import InputError
from seenbefore._utils.wording import counted
from seenbefore.events.change_log import ChangeLog
from seenbefore.events.visits import Wholes
from seenbefore.io import frames
from seenbefore.io.keys import key_text
from seenbefore.io.rows import Rows
from seenbefore.run import Run, visit_columns
from seenbefore.segmentation import boundaries, choice, clustering, handover, hmm
from seenbefore.segmentation.clustering import MOST_REGIMES, Fit
from seenbefore.segmentation.recordings import Recordings
from seenbefore.segmentation.scales import FEWEST_JUDGED_BLOCKS, Blocks, scales_for
from seenbefore.state.options import Auto
from seenbefore.tracker import Tracker, updates

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_ALTERNATIVES = 5


class _Search(NamedTuple):
    recordings: Recordings
    scales: list[Blocks]
    fits: list[Fit]
    options: dict[str, Any]


def segment(
    rows: Any,
    *,
    time: Any = None,
    channels: Sequence[str] | None = None,
    by: Any = None,
    n_regimes: int | None = None,
    timescale: float | Auto = "auto",
    max_gap: Any = "auto",
    time_unit: str = "auto",
) -> "Segmentation":
    """Find the regimes in a whole recording. It looks ahead, so keep it out of back-tests.

    Args:
        rows: An array of shape (n,) or (n, channels), a data frame, or a list of dicts.
        time: The name of a column to order the rows by, or a time for each row. A frame's is found unasked.
        channels: Names for an array's columns, or which columns of a frame or of dicts to use.
        by: The columns that tell recordings apart, or a key for each row. All share one set of labels.
        n_regimes: How many regimes there are, if you know. Up to 32.
        timescale: The rows in a block. Like `max_gap` and `time_unit`, it is as for `Tracker`.

    Example:
        >>> import numpy as np, seenbefore as sb
        >>> watts = np.repeat([5, 120, 5, 60], 200) + np.random.default_rng(0).normal(0, 3, 800)
        >>> sb.segment(watts).labels[[199, 200, 400, 600]].tolist()
        [0, 1, 0, 2]
    """
    if not (n_regimes is None or (isinstance(n_regimes, Integral) and 1 <= n_regimes <= MOST_REGIMES)):
        raise InputError(f"n_regimes must be a whole number from 1 to {MOST_REGIMES}, not {n_regimes!r}")
    blank = Tracker(timescale=timescale, max_gap=max_gap, time_unit=time_unit)
    recordings = Recordings(rows, time, channels, by, blank)
    if timescale != "auto" and len(recordings.values) < (least := FEWEST_JUDGED_BLOCKS * round(timescale)):
        raise InputError(f"a timescale of {timescale:g} needs {least:,} rows with values; give a smaller one")
    scales = [] if n_regimes == 1 else scales_for(recordings.values, "auto")
    tried = scales if timescale == "auto" or not scales else scales_for(recordings.values, timescale)
    judges = list({one.size: one for one in (*scales, *tried)}.values())
    found = choice.ranked(tried, choice.Panel(judges, len(recordings.values)), n_regimes) if tried else []
    if (n_regimes or 1) > (most := found[0].fit.regimes if found else 1):
        raise InputError(
            f"the rows are too few or too alike for {n_regimes} regimes; at most {most} can be told apart"
        )
    best = found[0].fit if found and (n_regimes or found[0].is_real) else None
    return Segmentation(_Search(recordings, scales, [one.fit for one in found], blank.options), best)


class Segmentation:
    """The regimes of a whole recording, numbered from 0 in the order in which they first appear.

    Example:
        >>> import numpy as np, seenbefore as sb
        >>> watts = np.repeat([5, 120, 5], 200) + np.random.default_rng(0).normal(0, 3, 600)
        >>> found = sb.segment(watts, channels=["watts"])
        >>> found.segments()["watts_mean"].round().to_list()
        [5.0, 120.0, 5.0]
    """

    def __init__(self, search: _Search, fit: Fit | None) -> None:
        self._search, self._recordings, self._fit = search, search.recordings, fit
        self.timescale = None if fit is None else fit.blocks.size
        """The rows in the blocks that were judged. None if there is only one regime."""
        self.n_regimes = 1 if fit is None else fit.regimes
        self.labels: Wholes = np.zeros(len(self._recordings.places), np.int64)
        """One for each row given. A row without values has a neighbour's."""
        if fit is not None:
            size, ends = fit.blocks.size, self._recordings.ends
            self._edges = boundaries.edges_of(fit.labels, size, search.scales, ends)
            labels = self._by_row(fit.labels)
            present, firsts = np.unique(labels, return_index=True)
            self._order = present[firsts.argsort()]
            self.labels = np.argsort(self._order)[labels]

    def __len__(self) -> int:
        return len(self.labels)

    def __repr__(self) -> str:
        scale = f", on blocks of {self.timescale:,}" if self.timescale else ""
        return f"<Segmentation: {counted(len(self), 'row')}, {counted(self.n_regimes, 'regime')}{scale}>"

    def _by_row(self, by_block: Any) -> Any:
        return by_block.repeat(np.diff(self._edges), axis=0)[self._recordings.places]

    @cached_property
    def probabilities(self) -> dict[int, Floats]:
        """Each regime's at each row, given the whole recording. A block's rows share them."""
        if self._fit is None:
            return {0: np.ones(len(self))}
        blocks, labels, sums, _ = self._fit
        likelihoods = np.exp(hmm.evidence(blocks.values, clustering.gaussians(blocks, sums)).T.copy())
        smoothed = hmm.forward_backward(likelihoods, clustering.cost_of_change(labels))
        return {id: self._by_row(smoothed[:, own]) for id, own in enumerate(self._order)}

    @cached_property
    def alternatives(self) -> list["Segmentation"]:
        """The other scales' answers, best first."""
        others = (one for one in self._search.fits if one is not self._fit)
        return [Segmentation(self._search, one) for one in others]

    def _tracked(self, rows: Rows, labels: Wholes, timescale: int | None) -> tuple[Tracker, Run]:
        options: dict[str, Any] = {
            "timescale": timescale or "auto",
            "remember": max(REMEMBER, self.n_regimes),
        }
        tracker = Tracker(**self._search.options | options)
        run = updates.track(tracker.stream, rows, self._recordings.channels, True, None)
        return tracker, run.relabelled(labels, self.timescale)

    def _run(self, key: str) -> Run:
        labels = self.labels[self._recordings.positions[key]]
        return self._tracked(self._recordings.of(key), labels, self.timescale)[1]

    @cached_property
    def tracker(self) -> Tracker:
        """It knows these regimes by their labels, and goes on from the last row. With `by`, a template."""
        recordings = self._recordings
        joined = Rows(recordings.rows.values[recordings.order], recordings.rows.channels)
        rows, labels = joined if recordings.keys else recordings.of(""), self.labels[recordings.order]
        tracker, run = self._tracked(rows, labels, self.timescale)
        if tracker.timescale != self.timescale:  # It found regimes where there is to be one.
            tracker, run = self._tracked(rows, labels, tracker.timescale)
        if tracker.timescale:
            handover.hand_over(tracker.stream, run, labels)
        return tracker.as_template() if recordings.keys else tracker

    def to_frame(self, backend: str | None = None) -> Any:
        """Each row's `regime` and its `probability`, with the index or time column that went in."""
        own = np.zeros(len(self))
        for id, probabilities in self.probabilities.items():
            np.copyto(own, probabilities, where=self.labels == id)
        rows, columns = self._recordings.rows, {"regime": self.labels, "probability": own}
        return frames.aligned(columns, rows.frame, rows.time_name, rows.times, backend).to_native()

    def segments(self, backend: str | None = None) -> Any:
        """A row for each visit: any keys, the columns of `Run.segments`, and each channel's mean."""
        recordings, visits, means, counts = self._recordings, [], [], []
        for run in map(self._run, recordings.positions):
            visits += run.visits
            means.append(_means(run))
            counts.append(len(run.visits))
        columns = visit_columns(visits, has_names=False, has_times=recordings.rows.times is not None)
        for channel, column in zip(recordings.channels.names, np.vstack(means).T, strict=True):
            if not recordings.channels.words.get(channel):
                columns[f"{channel}_mean"] = column
        frames.require_apart(recordings.keys, columns)
        owners = np.arange(len(counts)).repeat(counts)
        keys = {name: [cells[at] for at in owners] for name, cells in recordings.keys.items()}
        return frames.build(keys | columns, recordings.rows.frame, backend).to_native()

    def plot(self, key: Any = None) -> "Figure":
        """Draw the channels shaded by regime: with `by`, those of one key. Needs the `plot` extra."""
        keys = list(self._recordings.positions)
        if (wanted := keys[0] if key is None and len(keys) == 1 else key_text(key)) not in keys:
            raise InputError(f"name a key to plot, such as {keys[0]!r}")
        return self._run(wanted).plot()

    def report(self, path: str | os.PathLike[str], title: str = "Regimes", names: Sequence[str] = ()) -> None:
        """Write a page, on which the reader can switch to the other scales' answers.

        With `by`, `names` may stand in for the keys, in the order in which they first appear.
        """
        from seenbefore.report import Report

        report, positions = Report(title), self._recordings.positions
        keys = list(names or positions) if self._recordings.keys else [None]
        for key, (own, places) in zip(keys, positions.items(), strict=True):
            report.add(self._run(own), key)
            for other in self.alternatives[:_MOST_ALTERNATIVES]:
                labels = ChangeLog.of_labels(other.labels[places], 0, other.timescale)
                report.add_alternative(labels, other.tracker, key)
        report.write(path, dict.fromkeys(keys, self.tracker))


def _means(run: Run) -> Floats:
    """From each visit's start to the next. The rows of an outage, which are in no visit, have no values."""
    values, starts = run.values.copy(), [visit.start for visit in run.visits]
    for regime in np.unique(run.regime):
        values[run.regime == regime] = handover.without_error_codes(values[run.regime == regime])
    counts = np.add.reduceat(~np.isnan(values), starts, dtype=np.int64)
    return np.asarray(np.add.reduceat(np.nan_to_num(values), starts) / np.where(counts, counts, np.nan))
