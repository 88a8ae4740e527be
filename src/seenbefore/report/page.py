"""Gathers runs, and writes the page."""

import html
import json
import os
from collections.abc import Hashable, Mapping
from importlib.resources import files
from string import Template
from typing import Any

from seenbefore._utils.atomic import replacing
from seenbefore.alerts import Alerts, Patterns
from seenbefore.alerts.ranking import Ranking, ranked
from seenbefore.alerts.standing import Standing
from seenbefore.events.change_log import ChangeLog
from seenbefore.events.protocols import RunLike, TrackerLike
from seenbefore.report import colours
from seenbefore.report.axis import Axis
from seenbefore.report.buckets import BAND_WORDS
from seenbefore.report.content import Content, describe, labelling
from seenbefore.report.overview import MOST_LISTED, key_text, overview
from seenbefore.report.recording import (
    FLEET_PAGE,
    Recording,
    budget_in_memory,
    budgets_on_page,
    coarse_budget,
)

# Keys in detail. Wide streams get fewer, so that each still has buckets enough to be worth opening.
FEWEST_DETAILED, MOST_DETAILED = 12, 50
_WORTHWHILE_BUCKETS = 200
_SCRIPTS = (
    *("text", "clock", "address", "series", "folds", "traces", "ticks", "drawing", "overlay", "timeline"),
    *("gestures", "readout", "captions", "picker", "cards", "tables", "detail", "overview", "page"),
)


class Report:
    """Give it each block's `Run` in order, then write it. Its memory is bounded, however long the stream.

    A fleet's page opens on its keys, ranked by their need of attention, and has each one's timeline.

    Example:
        >>> import numpy as np
        >>> import seenbefore as sb
        >>> watts = np.repeat([5, 120, 5, 120], 200) + np.random.default_rng(0).normal(0, 3, 800)
        >>> tracker, report = sb.Tracker(), Report("A pump")
        >>> for block in np.split(watts, 2):
        ...     report.add(tracker.update_many(block))
        >>> report.write("pump.html", {None: tracker})
    """

    def __init__(self, title: str = "Regimes") -> None:
        self.title = title
        self._recordings: dict[Hashable, Recording] = {}
        self._alternatives: dict[Hashable, list[tuple[ChangeLog, TrackerLike]]] = {}
        self._patterns = Patterns()

    def add(self, run: RunLike, key: Hashable = None, standing: Standing | None = None) -> None:
        """`standing` is for a caller that finds the key's incidents itself, and has given it this run."""
        if not len(run):
            return
        if key not in self._recordings:
            self._admit(key, run, standing or Standing(Alerts(patterns=self._patterns)))
        recording = self._recordings[key]
        recording.require_next(run)
        if standing is None:
            recording.standing.add(run, recording.standing.alerts.turn(run).taken())
        recording.add(run)

    def add_alternative(self, labels: ChangeLog, tracker: TrackerLike, key: Hashable = None) -> None:
        """Other regimes for all of a key's rows, to which the reader can switch."""
        self._alternatives.setdefault(key, []).append((labels, tracker))

    def forget(self, key: Hashable) -> None:
        self._recordings.pop(key, None)

    def _admit(self, key: Hashable, run: RunLike, standing: Standing) -> None:
        keys = len(self._recordings)
        each = budget_in_memory(keys + 1)
        if keys and each != budget_in_memory(keys):
            for recording in self._recordings.values():
                recording.shrink(each)
        self._recordings[key] = Recording(run, each, standing)

    def write(
        self,
        path: str | os.PathLike[str],
        trackers: Mapping[Any, TrackerLike],
        standings: Mapping[Any, Standing] | None = None,
    ) -> None:
        """`trackers` holds each key's tracker, or is `{None: tracker}`. More runs may be added after.

        A key with a tracker and no run is listed too, as silent. `standings` is as for `add`.
        """
        if standings is None:
            standings = {key: recording.standing for key, recording in self._recordings.items()}
            standings |= {key: Standing(Alerts()) for key in trackers if standings and key not in standings}
        page = _render(self.title, self._content(ranked(standings, trackers), trackers))
        with replacing(path) as file:
            file.write(page)

    def _content(self, ranking: Ranking, trackers: Mapping[Any, TrackerLike]) -> Content:
        recordings = self._recordings
        drawn = [entry for entry in ranking.keys[:MOST_LISTED] if entry.key in recordings]
        drawn = drawn or [entry for entry in ranking.keys if entry.key in recordings][:1]
        axes = {entry.key: Axis(recordings[entry.key]) for entry in drawn}
        widest = max((recording.numbers_a_bucket for recording in recordings.values()), default=1)
        fitting = FLEET_PAGE.numbers // (widest * _WORTHWHILE_BUCKETS)
        budgets = budgets_on_page(min(max(fitting, FEWEST_DETAILED), MOST_DETAILED, len(drawn)))
        budgets += [coarse_budget(len(drawn) or 1)] * (len(drawn) - len(budgets))
        streams, lists = [], dict[tuple[str, ...], int]()
        for (key, _, concerns), budget in zip(drawn, budgets, strict=True):
            recording, wanted = recordings[key], [one.incident for one in concerns if one.incident]
            stream = describe(recording, trackers[key], budget, axes[key], wanted) | {"key": key_text(key)}
            stream["channels"] = lists.setdefault(tuple(stream["channels"]), len(lists))
            others = () if budget.is_coarse else self._alternatives.get(key, ())
            own = budget.part(1 / (len(others) or 1))
            stories = (
                (recording.story.relabelled(labels, own.stripes), tracker) for labels, tracker in others
            )
            stream["alternatives"] = [
                labelling(recording, story, tracker, own, axes[key])[0] for story, tracker in stories
            ]
            streams.append(stream)
        return {
            "colours": {
                "fills": colours.FILLS,
                "line": colours.LINE,
                "alarm": colours.ALARM,
                "band": colours.BAND,
            },
            "band": BAND_WORDS,
            "channels": list(lists),
            "fleet": overview(ranking, recordings, axes) if len(ranking.keys) > 1 else None,
            "streams": streams,
        }


def _render(title: str, content: Content) -> bytes:
    def asset(name: str) -> str:
        return files(__package__).joinpath("web", name).read_text(encoding="utf-8")

    page = Template(asset("page.html")).substitute(
        title=html.escape(title),
        style=asset("page.css"),
        # With no "<" in it, no name can end the element that holds it.
        content=json.dumps(content, separators=(",", ":"), allow_nan=False).replace("<", "\\u003c"),
        script="\n".join(asset(f"{name}.js") for name in _SCRIPTS),
    )
    return page.encode(errors="replace")  # A file's name need not be Unicode.
