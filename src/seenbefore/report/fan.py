"""A forecast as a Matplotlib figure."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from seenbefore._utils.checks import Floats
from seenbefore._utils.extras import needing
from seenbefore.report import colours
from seenbefore.report.content import MOST_LANES

with needing("plot"):
    from matplotlib import dates
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_LONGEST_TITLE = 80
_CALENDAR = np.array(["0100", "9900"], "M8[D]")  # Matplotlib fails at a margin or a tick that has no date.
_FORECAST = "#0072b2"


class Lane(NamedTuple):
    """One channel of one stream. Times are NumPy's datetimes, or numbers."""

    title: str
    past_times: Any
    past: Floats
    times: Any
    mean: Floats
    quantiles: Mapping[float, Floats]


def plot(lanes: Sequence[Lane]) -> Figure:
    """The first lanes' latest rows, and then their forecasts, with a band for each pair of levels."""
    shown = lanes[:MOST_LANES]
    figure = Figure(figsize=(11, 1 + max(3, 1.8 * len(shown))), layout="constrained")
    for axes, lane in zip(figure.subplots(len(shown), squeeze=False)[:, 0], shown, strict=True):
        _draw(axes, lane)
    if hidden := len(lanes) - len(shown):
        figure.axes[-1].set_xlabel(f"{hidden} more are not shown")
    figure.legend(
        *figure.axes[0].get_legend_handles_labels(), loc="outside upper right", ncols=6, frameon=False
    )
    return figure


def _draw(axes: Axes, lane: Lane) -> None:
    levels, marker = sorted(lane.quantiles), "o" if len(lane.mean) == 1 else None
    axes.plot(lane.past_times, lane.past, color=colours.LINE, linewidth=0.8, label="seen")
    axes.plot(lane.times, lane.mean, color=_FORECAST, linewidth=1.2, marker=marker, label="mean")
    for depth, (low, high) in enumerate(zip(levels[: len(levels) // 2], reversed(levels), strict=False)):
        label = None if depth else f"{100 * low:g} to {100 * high:g}%"
        band = lane.quantiles[low], lane.quantiles[high]
        axes.fill_between(lane.times, *band, color=_FORECAST, alpha=0.2, label=label)
    if len(levels) % 2:
        level = levels[len(levels) // 2]
        style: dict[str, Any] = {"color": _FORECAST, "linewidth": 0.8, "linestyle": "--"}
        axes.plot(lane.times, lane.quantiles[level], label=f"{100 * level:g}%", **style)
    axes.set_title(lane.title[:_LONGEST_TITLE], loc="left", fontsize=9, parse_math=False, usetex=False)
    axes.spines[["top", "right"]].set_visible(False)
    if np.issubdtype(lane.times.dtype, np.datetime64):
        axes.set_xlim(*np.clip(np.array(axes.get_xlim()), *dates.date2num(_CALENDAR)))  # type: ignore[no-untyped-call]
        axes.xaxis.set_major_formatter(dates.ConciseDateFormatter(axes.xaxis.get_major_locator()))  # type: ignore[no-untyped-call]
