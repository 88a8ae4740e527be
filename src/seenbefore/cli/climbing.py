"""Channels that only climb, which are likely to be running totals."""

import shlex
from collections.abc import Mapping
from typing import Any

import numpy as np

from seenbefore._utils.checks import Floats
from seenbefore.run import Run
from seenbefore.tables.names import matching

_LEAST_RISES = 30
_RISES_A_FALL = 20  # A total may be reset now and then.
_TELLING_FALLS = 100  # With this many more, a channel is watched no longer, as watching takes time.


class Climbing:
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

    def notes(self, rated: tuple[str, ...]) -> list[str]:
        """Lines for the summary, about all but the channels that are rates already."""
        return [
            f"Note: {channel} only climbs{', apart from resets' if falls else ''}. "
            f"If it is a running total, track its rate with --rate {_as_argument(channel)}"
            for channel, (rises, falls) in self._moves.items()
            if rises >= max(_LEAST_RISES, _RISES_A_FALL * falls) and not matching(channel, rated)
        ]


def _as_argument(channel: str) -> str:
    """The flag takes a list, so a name with a comma goes in double quotes."""
    return shlex.quote('"' + channel.replace('"', '""') + '"' if "," in channel else channel)
