"""The summary of a run, and the tables of regimes in it."""

from collections.abc import Mapping, Sequence
from itertools import islice, starmap
from typing import Any

import numpy as np

from seenbefore._utils.checks import Floats
from seenbefore._utils.wording import counted, held_still, judged, number, word
from seenbefore.alerts.patterns import Patterns
from seenbefore.alerts.ranking import ranked
from seenbefore.alerts.standing import Standing
from seenbefore.cli.state_file import Key
from seenbefore.cli.terminal import Screen
from seenbefore.io.cells import as_flag
from seenbefore.preprocessing.counters import Rates
from seenbefore.regimes import Regime, usual_visit
from seenbefore.report.story import Story
from seenbefore.run import Run
from seenbefore.tables import Table
from seenbefore.tables.names import listed, matching
from seenbefore.tracker.tracker import Tracker

LATEST_EVENTS = 8
_MOST_REGIMES = 12
_MOST_KEYS = 20
MOST_KEYS_IN_FULL = 4
_LEAST_RISES = 30
_RISES_A_FALL = 20  # A total may be reset now and then.
_TELLING_FALLS = 100  # With this many more, a channel is watched no longer, as watching takes time.


class CounterDetector:
    """Finds the channels that only climb, which are likely to be running totals."""

    def __init__(self) -> None:
        self._moves: dict[str, list[int]] = {}
        """The rises and falls of each channel that may yet be a total."""
        self._cleared: set[str] = set()
        self._latest: dict[tuple[Any, str], float] = {}

    def watch(self, runs: Mapping[Any, Run]) -> None:
        for key, run in runs.items():
            for place, channel in enumerate(run.channels):
                if channel not in self._cleared and not run.words.get(channel):
                    self._count(key, channel, run.values[:, place])

    def _count(self, key: Any, channel: str, values: Floats) -> None:
        values = np.append(self._latest.get((key, channel), np.nan), values[~np.isnan(values)])
        self._latest[key, channel], steps = values[-1], np.diff(values)
        moves = self._moves.setdefault(channel, [0, 0])
        moves[0] += int(np.count_nonzero(steps > 0))
        moves[1] += int(np.count_nonzero(steps < 0))
        if moves[1] > _TELLING_FALLS + moves[0] / _RISES_A_FALL:
            self._cleared.add(channel)
            del self._moves[channel]

    def notes(self, rates: Rates | None) -> list[str]:
        """Lines about the channels that are tracked as rates, and about those that perhaps should be."""
        rated = rates.columns if rates else ()
        lines = [f"Rates{f' per {rates.per}' if rates.per else ''}: {', '.join(rated)}"] if rates else []
        return lines + [
            f"Note: {channel} only climbs{', apart from resets' if falls else ''}. "
            f"If it is a running total, track its rate with --rate {as_flag([channel])}"
            for channel, (rises, falls) in self._moves.items()
            if rises >= max(_LEAST_RISES, _RISES_A_FALL * falls) and not matching(channel, rated)
        ]


def columns_taken(table: Table, inputs: Sequence[str] | None) -> list[str]:
    lines = [f"Channels: {', '.join(name for name in table.channels if name not in (inputs or ()))}"]
    if inputs:
        lines.append(f"Inputs: {', '.join(inputs)}")
    lines.append(f"Time: {table.time or 'none, so rows are counted'}")
    if table.by is not None:
        lines.append(f"Key: {table.by}")
    reasons: dict[str, list[str]] = {}
    for name, reason in table.skipped.items():
        reasons.setdefault(reason, []).append(name)
    if reasons:
        lines.append(
            "Left out: " + "; ".join(f"{', '.join(names)} ({why})" for why, names in reasons.items())
        )
    return lines + [f"Note: {note}" for note in table.notes]


def show_trackers(
    screen: Screen,
    trackers: Mapping[Any, Tracker],
    *,
    brief: bool,
    standings: Mapping[Any, Standing] | None = None,
) -> None:
    """With `standings`, keys come in the page's order."""
    ranking, shared = ranked(standings or {}, trackers)
    reasons: dict[Any, str] = {entry.key: "; ".join(entry.reasons) for entry in ranking}
    for words, keys in shared:
        screen.say(f"{words}: {listed(map(str, keys))}")
    trackers = {key: trackers[key] for key in (*reasons, *trackers)}
    if brief and len(trackers) > MOST_KEYS_IN_FULL:
        _show_keys(screen, trackers, reasons)
        return
    for key, tracker in trackers.items():
        regimes = tracker.regimes
        owner = "" if key is None else f"{_key(key)}: "
        extent = f"{counted(len(regimes), 'regime')} in {counted(tracker.rows, 'row')}"
        screen.heading(f"{owner}{extent}, {judged(tracker.timescale)}")
        if reasons.get(key):
            screen.say(f"Needs attention: {reasons[key]}")
        largest = sorted(regimes, key=lambda regime: -regime.share)[: _MOST_REGIMES if brief else None]
        _show_regimes(screen, tracker, [regime for regime in regimes if regime in largest])
        if rest := [regime for regime in regimes if regime not in largest]:
            screen.say(f"and {len(rest)} more, with {_share(rest)} of the time")
        if inputs := tracker.options["inputs"]:
            screen.say(held_still(inputs))


def _share(regimes: Sequence[Regime]) -> str:
    return f"{sum(regime.share for regime in regimes):.1%}"


def _show_regimes(screen: Screen, tracker: Tracker, shown: Sequence[Regime]) -> None:
    """Channels that do not fit beside the counts go on in further tables."""
    if not shown:
        return
    labels = ["regime", *(_label(regime.id, regime.name) for regime in shown)]
    is_timed = any(regime.usual_time is not None for regime in shown)
    tables = [
        [
            labels,
            ["share", *(_share([regime]) for regime in shown)],
            ["visits", *(f"{regime.visits:,}" for regime in shown)],
            ["usual time" if is_timed else "usual visit", *(usual_visit(one) or "-" for one in shown)],
        ]
    ]
    for index, channel in enumerate(tracker.channels):
        moments = ((regime.mean[index], regime.spread[index], regime.period[index]) for regime in shown)
        if vocabulary := tracker.schema.words.get(channel):
            column = [channel, *(word(vocabulary, mean, spread) for mean, spread, _ in moments)]
        else:
            column = [channel, *(starmap(_spread_about, moments))]
        if sum(max(map(len, cells)) + 3 for cells in (*tables[-1], column)) > screen.width:
            tables.append([labels])
        tables[-1].append(column)
    for place, columns in enumerate(tables):
        if place:
            screen.say()
        header, *rows = zip(*columns, strict=True)
        screen.table(header, rows, words=[0])


def _spread_about(mean: float, spread: float, period: float) -> str:
    cycle = f", cycle {period:,.0f}" if period > 0 else ""
    return f"{number(mean, spread)} ± {number(spread)}{cycle}" if mean == mean else "-"


def _show_keys(screen: Screen, trackers: Mapping[str, Tracker], reasons: Mapping[Any, str]) -> None:
    concerned = sum(map(bool, reasons.values()))
    needing = f", of which {concerned:,} {'needs' if concerned == 1 else 'need'} attention" if reasons else ""
    screen.heading(counted(len(trackers), "key") + needing)
    rows = []
    for key, tracker in islice(trackers.items(), _MOST_KEYS):
        regimes = tracker.regimes
        latest = max(regimes, key=lambda regime: regime.last_seen)
        counts = (tracker.rows, len(regimes), sum(regime.visits for regime in regimes))
        cells = [_key(key), *(f"{count:,}" for count in counts), _label(latest.id, latest.name)]
        rows.append(cells + [reasons.get(key, "")] * bool(concerned))
    header = ["key", "rows", "regimes", "visits", "now in"] + ["what needs attention"] * bool(concerned)
    screen.table(header, rows, words=[0, 4, 5])
    if len(trackers) > _MOST_KEYS:
        screen.say(f"and {len(trackers) - _MOST_KEYS:,} more")


def show_patterns(screen: Screen, patterns: Patterns) -> None:
    screen.heading(counted(len(patterns), "pattern"))
    rows = [
        [
            str(id),
            one.name or "",
            f"{one.count:,}",
            str(one.last_time or ""),
            "muted" if one.is_muted else "routine" * one.is_routine,
            one.description,
        ]
        for id, one in patterns.items()
    ]
    if rows:
        screen.table(["id", "name", "seen", "last", "", "what happens"], rows, words=[1, 3, 4, 5])


def show_events(
    screen: Screen, stories: Mapping[Key, Story], trackers: Mapping[Any, Tracker], most: int = LATEST_EVENTS
) -> None:
    """As the page tells them: in hindsight."""
    rows, total = [], 0
    for key, story in stories.items():
        regimes, times = {regime.id: regime for regime in trackers[key].regimes}, story.times
        marks, count = story.marks(story.history.hindsight(), regimes, 2 * most)
        total += count
        for row, kind, regime, previous, words in marks[-(most // len(stories)) :]:
            ids = [regime] if previous is None else [previous, regime]
            known = list(map(regimes.get, ids))
            if previous is not None:
                parts = (f"{story.channels[at]}: {words}" for at, words in story.difference(*known))
                words = "; ".join(parts) or ("a slight change" if all(known) else "")
            labels = (
                _label(id, None if one is None else one.name) for id, one in zip(ids, known, strict=True)
            )
            cells = [str(times.get(row, f"row {row:,}")), kind, " to ".join(labels), words]
            rows.append(cells if key is None else [_key(key), *cells])
    if not rows:
        screen.heading("No events")
        return
    screen.heading(counted(total, "event") if total == len(rows) else f"The latest of {total:,} events")
    screen.table(["key", "when", "event", "regime", "what changed"][-len(rows[0]) :], rows, words=range(5))


def _key(key: str) -> str:
    return key or "(no key)"


def _label(id: int, name: str | None) -> str:
    if id < 0:
        return "a forgotten one"
    return str(id) if name is None else f"{id} {name}"
