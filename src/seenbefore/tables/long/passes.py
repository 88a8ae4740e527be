"""The passes of a file's clock: the stretches between its steps back, which sorting must not mix."""

import math
from collections import deque
from collections.abc import Iterator
from typing import Any, TypeAlias

import polars as pl

Step: TypeAlias = dict[str, Any]
Start: TypeAlias = tuple[int, int, float, int]  # Whose pass begins, at which line and moment, and its number.

_LEAST_RISES = 3  # For each fall. With fewer, the lines are shuffled or newest first, which sorting mends.
_TELLING_FALLS = 10_000
_STARTS = {"clock": pl.UInt64, "start": pl.Int64, "moment": pl.Float64, "pass": pl.Int64}


class Passes:
    """Watches a file's readings for steps back, and then tells the pass of each.

    A series steps back if its times rise, fall, and rise again over the same ground. A lone time that is
    out of place is no step.
    """

    def __init__(self, keys: list[str]) -> None:
        owner = pl.struct(pl.col(keys).cast(pl.String)).hash() if keys else pl.lit(0, pl.UInt64)
        self._clocks = {"owner": owner, "series": owner ^ pl.col("channel").hash()}
        self._tail: list[pl.DataFrame] = []
        self._steps: list[Step] = []
        self._rises = self._falls = 0

    def watch(self, readings: pl.DataFrame) -> None:
        if self._falls > _TELLING_FALLS and not self._has_order():
            return
        moment, line = pl.col("moment"), pl.col("line")
        rows = pl.concat([*self._tail, readings.select("line", "moment", "turn", **self._clocks)])
        rows = rows.with_columns(rise=moment.diff().over("series")).filter(pl.col("rise").ne_missing(0))
        self._tail = [rows.drop("rise").group_by("series").tail(3).select(rows.columns[:-1]).sort("line")]
        rises = rows["rise"].filter(rows["line"] >= readings["line"].min())
        self._rises, self._falls = self._rises + int((rises > 0).sum()), self._falls + int((rises < 0).sum())
        if not (rows["rise"] < 0).any():
            return
        earlier, high, later = (moment.shift(places).over("series") for places in (2, 1, -1))
        steps = rows.with_columns(
            high=high,
            before=line.shift().over("series"),
            fall=pl.when(moment.diff() < 0).then(line).forward_fill().over("owner").fill_null(line),
            takes_turns=(pl.col("turn").shift(2) != pl.col("turn").shift(-1)).over("series"),
            is_step=earlier.is_between(moment, high, "left") & later.is_between(moment, high, "right"),
        )
        self._steps += steps.filter("is_step").to_dicts()

    def _has_order(self) -> bool:
        return self._rises >= _LEAST_RISES * self._falls

    def settle(self) -> bool:
        """Place the passes, once every reading has been watched. The result says if there are several."""
        if not (self._steps and self._has_order()):
            return False
        steps: dict[int, list[Step]] = {}
        for step in sorted(self._steps, key=lambda step: step["line"]):
            steps.setdefault(step["owner"], []).append(step)
        if 2 * sum(step["takes_turns"] for step in self._steps) > len(self._steps):
            self._clock, starts = "owner", [start for own in steps.values() for start in _by_line(own)]
        else:
            series = dict(self._tail[0].group_by("owner").agg(pl.col("series").unique()).iter_rows())
            self._clock = "series"
            starts = [start for owner, own in steps.items() for start in _by_time(own, series[owner])]
        self._starts = pl.DataFrame(starts, _STARTS, orient="row")
        return True

    def number(self, readings: pl.DataFrame) -> pl.Series:
        """The pass of each of these readings, which are in order of moment."""
        how: dict[str, Any] = {"check_sortedness": False}
        rows = (
            readings.select("line", "moment", clock=self._clocks[self._clock]).with_row_index().sort("line")
        )
        lines = self._starts["clock", "start"].sort("start")
        rows = rows.join_asof(lines, left_on="line", right_on="start", by="clock", **how).sort("index")
        starts = self._starts.sort("moment", "pass")
        rows = rows.join_asof(starts, on="moment", by=["clock", "start"], **how)
        return rows["pass"].fill_null(0)


def _by_line(steps: list[Step]) -> Iterator[Start]:
    """Where a key's tags take turns, a pass begins for all of them at the line whose time fell."""
    start, number = -1, 0
    for step in steps:
        if step["before"] >= start:  # Otherwise another tag has shown this step.
            start, number = max(step["fall"], step["before"] + 1), number + 1
            yield step["owner"], start, -math.inf, number


def _by_time(steps: list[Step], series: list[int]) -> Iterator[Start]:
    """Where they follow one another, steps over the same times are one. A tag without it joins after it."""
    waiting: dict[int, deque[Step]] = {name: deque() for name in series}
    for step in steps:
        waiting[step["series"]].append(step)
    starts, number = dict.fromkeys(series, (-1, -math.inf)), 0
    while True:
        yield from ((name, *start, number) for name, start in starts.items())
        if not (heads := [own[0] for own in waiting.values() if own]):
            return
        earliest, number = min(step["high"] for step in heads), number + 1
        shared = [waiting[step["series"]].popleft() for step in heads if step["moment"] <= earliest]
        end = math.nextafter(max(step["high"] for step in shared), math.inf)
        starts = {name: (line, max(moment, end)) for name, (line, moment) in starts.items()}
        starts |= {step["series"]: (step["line"], -math.inf) for step in shared}
