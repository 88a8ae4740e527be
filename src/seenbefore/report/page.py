"""Gathers runs, and writes the page."""

import html
import json
import os
from collections.abc import Hashable, Mapping
from importlib.resources import files
from string import Template
from typing import Any

from seenbefore._utils.atomic import replacing
from seenbefore.alerts.ranking import Standing, ranked
from seenbefore.events.protocols import RunLike, TrackerLike
from seenbefore.report import colours
from seenbefore.report.content import Content, describe
from seenbefore.report.overview import key_text, overview
from seenbefore.report.recording import FLEET_PAGE, Recording, budget_in_memory, budgets_on_page

# Keys in detail. Wide streams get fewer, so that each still has buckets enough to be worth opening.
FEWEST_DETAILED, MOST_DETAILED = 12, 50
_WORTHWHILE_BUCKETS = 200
_SCRIPTS = (
    *("text", "clock", "address", "series", "traces", "ticks", "drawing", "overlay", "timeline"),
    *("gestures", "readout", "captions", "picker", "cards", "tables", "detail", "overview", "page"),
)


class Report:
    """Give it each block's `Run` in order, then write it. Its memory is bounded, however long the stream.

    A fleet's page opens on its keys, ranked by their need of attention, and has the first in detail.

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

    def add(self, run: RunLike, key: Hashable = None, standing: Standing | None = None) -> None:
        """`standing` is for a caller that finds the key's incidents itself."""
        if not len(run):
            return
        if key not in self._recordings:
            self._admit(key, run, standing)
        self._recordings[key].add(run)

    def forget(self, key: Hashable) -> None:
        self._recordings.pop(key, None)

    def _admit(self, key: Hashable, run: RunLike, standing: Standing | None) -> None:
        keys = len(self._recordings)
        each = budget_in_memory(keys + 1)
        if keys and each != budget_in_memory(keys):
            for recording in self._recordings.values():
                recording.shrink(each)
        self._recordings[key] = Recording(run, each, standing)

    def write(self, path: str | os.PathLike[str], trackers: Mapping[Any, TrackerLike]) -> None:
        """`trackers` holds each key's tracker, or is `{None: tracker}`. More runs may be added after."""
        page = _render(self.title, self._content(trackers))
        with replacing(path) as file:
            file.write(page)

    def _content(self, trackers: Mapping[Any, TrackerLike]) -> Content:
        recordings = self._recordings
        ranking = ranked({key: recording.standing for key, recording in recordings.items()})
        widest = max((recording.numbers_a_bucket for recording in recordings.values()), default=1)
        fitting = FLEET_PAGE.numbers // (widest * _WORTHWHILE_BUCKETS)
        detailed = ranking[: min(max(fitting, FEWEST_DETAILED), MOST_DETAILED)]
        return {
            "colours": {
                "fills": colours.FILLS,
                "line": colours.LINE,
                "alarm": colours.ALARM,
                "band": colours.BAND,
            },
            "fleet": overview(ranking, recordings) if len(ranking) > 1 else None,
            "streams": [
                {"key": key_text(key)} | describe(recordings[key], trackers[key], own)
                for (key, *_), own in zip(detailed, budgets_on_page(len(detailed)), strict=True)
            ],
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
