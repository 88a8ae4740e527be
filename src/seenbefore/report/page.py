"""Gathers runs, and writes the page."""

import html
import json
import os
from collections.abc import Hashable, Mapping, Sequence
from importlib.resources import files
from string import Template
from typing import Any

from seenbefore.base.atomic import replacing
from seenbefore.regimes import Regime
from seenbefore.report.content import describe
from seenbefore.report.recording import Recording
from seenbefore.report.subjects import RunLike, TrackerLike

MOST_KEYS = 12
_SCRIPTS = ("text.js", "timeline.js", "page.js")


class Report:
    """Give it each block's `Run` in order, then write it. Its memory is bounded, however long the stream.

    Of a fleet it shows the first `MOST_KEYS` keys that it is given.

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

    def add(self, run: RunLike, key: Hashable = None) -> None:
        if len(run) and key not in self._recordings and len(self._recordings) < MOST_KEYS:
            self._recordings[key] = Recording(run)
        if len(run) and key in self._recordings:
            self._recordings[key].add(run)

    def write(self, path: str | os.PathLike[str], trackers: Mapping[Any, TrackerLike]) -> None:
        """`trackers` holds each key's tracker, or is `{None: tracker}`. More runs may be added after."""
        regimes: dict[Hashable, Sequence[Regime]] = {key: trackers[key].regimes for key in self._recordings}
        streams = [
            {"key": None if key is None else str(key)} | describe(recording, regimes[key], len(regimes))
            for key, recording in self._recordings.items()
        ]
        with replacing(path) as file:
            file.write(_render(self.title, {"streams": streams, "keys": len(trackers)}))


def _render(title: str, content: dict[str, Any]) -> bytes:
    from plotly.offline import get_plotlyjs

    def asset(name: str) -> str:
        return files(__package__).joinpath(name).read_text(encoding="utf-8")

    page = Template(asset("page.html")).substitute(
        title=html.escape(title),
        style=asset("page.css"),
        # With no "<" in it, no name can end the element that holds it.
        content=json.dumps(content, separators=(",", ":"), allow_nan=False).replace("<", "\\u003c"),
        plotly=get_plotlyjs(),
        script="\n".join(map(asset, _SCRIPTS)),
    )
    return page.encode(errors="replace")  # A file's name need not be Unicode.
