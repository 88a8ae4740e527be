"""A run, or a forecast, as a Matplotlib figure."""

import datetime
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from seenbefore._utils.checks import Floats
from seenbefore._utils.errors import InputError
from seenbefore._utils.extras import needing
from seenbefore._utils.lengths import DAY
from seenbefore._utils.wording import judged, with_codes
from seenbefore.events.change_log import Hindsight
from seenbefore.events.protocols import RunLike
from seenbefore.report import colours
from seenbefore.report.axis import Axis
from seenbefore.report.buckets import BAND_WORDS, Buckets
from seenbefore.report.content import MOST_LANES
from seenbefore.report.recording import recorded
from seenbefore.report.story import Mark
from seenbefore.report.times import Outage

with needing("plot"):
    from matplotlib import dates
    from matplotlib.axes import Axes
    from matplotlib.collections import PolyCollection
    from matplotlib.figure import Figure
    from matplotlib.patches import Patch

_MOST_POINTS = 4000
_LONGEST_LABEL, _LONGEST_FORECAST_TITLE = 60, 80
_CALENDAR = np.array(["0100", "9900"], "M8[D]")  # Matplotlib fails at a margin or a tick that has no date.
_FORECAST = "#0072b2"
_EVENT_MARKERS = {"new": "D", "return": "|", "overdue": "s"}
_GAP_STYLE: dict[str, Any] = {
    "facecolor": "white",
    "edgecolor": colours.OTHER,
    "hatch": "////",
    "linewidth": 0,
}

Place = Callable[[Any], Floats]


def plot(run: RunLike) -> Figure:
    """The first channels, shaded by hindsight regime, above the anomaly score."""
    from matplotlib import pyplot  # It is slow to import, and a forecast needs no window.

    if not len(run):
        raise InputError("there is nothing to plot, as the run has no rows")
    recording = recorded(run)
    axis, outages = Axis(recording), recording.time_log.outages
    hindsight = recording.story.history.hindsight().within(_MOST_POINTS)
    offset = recording.time_log.offsets[0][1] if recording.time_log.offsets else None

    def place(rows: Any) -> Floats:
        if axis.kind not in ("date", "clock"):
            return axis(rows)
        return (axis(rows) + (offset or 0)) / DAY + _unix_epoch()

    channels = run.channels[:MOST_LANES]
    heights = [0.25, *[max(0.9, 2.6 / len(channels))] * len(channels), 0.9]
    figure, (ribbon, *lanes, scores) = pyplot.subplots(
        len(heights),
        sharex=True,
        height_ratios=heights,
        figsize=(11, sum(heights) + 1.4),
        layout="constrained",
    )
    pen = _Pen(recording.buckets(recording.downsampler.size_within(_MOST_POINTS)), outages, place)
    for at, (lane, channel) in enumerate(zip(lanes, channels, strict=True)):
        pen.draw(lane, pen.buckets.low[:, at], pen.buckets.high[:, at], colours.LINE)
        _title(lane, with_codes(channel, run.words.get(channel, ())))
    pen.draw(scores, pen.buckets.anomaly, pen.buckets.anomaly, colours.ALARM)
    _title(scores, "anomaly score")
    if spans := [(one.start, one.end or recording.end) for one in recording.incidents]:
        _spans(scores, place(spans), color=colours.ALARM, alpha=0.35, linewidth=1.5, label="incident")
    patches = _shade(ribbon, [*lanes, scores], hindsight, recording.end, run.names, place)
    patches.append(pen.expect(lanes))
    if outages:
        patches.append(_cover([ribbon, *lanes, scores], place([axis.rows_of(outage) for outage in outages])))
    _mark_events(ribbon, recording.story.marks(hindsight, {}, _MOST_POINTS)[0], place)
    lanes[0].set_title(judged(hindsight.timescale), loc="right", fontsize=9, pad=3)

    scores.set_xlim(*place([recording.start, recording.end]))
    _label(scores, axis, offset, len(run.channels) - len(channels))
    _add_legend(
        figure, [*patches, *ribbon.get_legend_handles_labels()[0], *scores.get_legend_handles_labels()[0]]
    )
    return figure


def _unix_epoch() -> float:
    return float(dates.date2num(np.datetime64("1970-01-01")))  # type: ignore[no-untyped-call]


def _label(lane: Axes, axis: Axis, offset: float | None, hidden: int) -> None:
    zone = f" ({datetime.timezone(datetime.timedelta(seconds=offset))})" if offset is not None else ""
    more = f"; {hidden} more channels are not shown" if hidden else ""
    lane.set_xlabel(axis.title + (zone if axis.kind == "date" else "") + more)
    if axis.kind in ("date", "clock"):
        lane.xaxis_date()
        _show_dates(lane)
    if axis.kind == "clock":
        lane.xaxis.set_major_formatter(lambda days, _: _clock_text(round((days - _unix_epoch()) * DAY, 3)))


def _show_dates(lane: Axes) -> None:
    lane.xaxis.set_major_formatter(dates.ConciseDateFormatter(lane.xaxis.get_major_locator()))  # type: ignore[no-untyped-call]


def _clock_text(seconds: float) -> str:
    days, rest = divmod(seconds, DAY)
    text = str(datetime.timedelta(seconds=rest))
    return (text.rstrip("0") if "." in text else text) + (f"\nday {days + 1:,.0f}" if days else "")


def _add_legend(figure: Figure, handles: Sequence[Any]) -> None:
    legend = figure.legend(handles, [""] * len(handles), loc="outside upper center", ncols=7, frameon=False)
    # Set afterwards, since a legend would drop a name that begins with an underscore.
    for text, handle in zip(legend.get_texts(), handles, strict=True):
        text.set(text=str(handle.get_label())[:_LONGEST_LABEL], parse_math=False, usetex=False, fontsize=9)


def _title(lane: Axes, text: str, longest: int = _LONGEST_LABEL, pad: float | None = 3) -> None:
    lane.set_title(text[:longest], loc="left", fontsize=9, pad=pad, parse_math=False, usetex=False)
    lane.spines[["top", "right"]].set_visible(False)


class _Pen:
    """Draws a column of the buckets, and lifts at each outage."""

    def __init__(self, buckets: Buckets, outages: Sequence[Outage], place: Place) -> None:
        self.buckets = buckets
        self._breaks = buckets.rows.searchsorted([outage.after.row for outage in outages])
        self._places = self._broken(place(buckets.rows))

    def _broken(self, column: Floats) -> Floats:
        return np.insert(column, self._breaks, np.nan)

    def draw(self, lane: Axes, low: Floats, high: Floats, colour: str) -> None:
        places, low, high = self._places, self._broken(low), self._broken(high)
        # A stroke from each bucket's low to its high. Dots show values whose neighbours are missing.
        lane.plot(places.repeat(2), np.column_stack([low, high]).ravel(), color=colour, linewidth=0.7)
        missing = np.pad(np.isnan(low), 1, constant_values=True)
        alone = missing[:-2] & missing[2:]
        lane.plot(places[alone], high[alone], ".", color=colour, markersize=2)

    def expect(self, lanes: Sequence[Axes]) -> Patch:
        style: dict[str, Any] = {"color": colours.BAND, "alpha": 0.25, "linewidth": 0, "label": BAND_WORDS}
        for at, lane in enumerate(lanes):
            # A band can be far wider than the readings, and must not flatten them.
            lane.set_ylim(lane.get_ylim())
            low, high = self.buckets.expected_low[:, at], self.buckets.expected_high[:, at]
            lane.fill_between(self._places, self._broken(low), self._broken(high), **style)
        return Patch(**style)


def _spans(lane: Axes, ends: Floats, **style: Any) -> None:
    """A bar of the lane's height for each pair of ends."""
    bars = [[(start, 0), (start, 1), (end, 1), (end, 0)] for start, end in ends]
    lane.add_collection(PolyCollection(bars, transform=lane.get_xaxis_transform(), **style), autolim=False)


def _cover(lanes: Sequence[Axes], gaps: Floats) -> Patch:
    for lane in lanes:
        _spans(lane, gaps, zorder=0.5, label="_gaps", **_GAP_STYLE)
    return Patch(label="gap", **_GAP_STYLE)


def _shade(
    ribbon: Axes, lanes: list[Axes], hindsight: Hindsight, end: int, names: Mapping[int, str], place: Place
) -> list[Patch]:
    """Shades every lane, and returns the legend's entries."""
    rows = hindsight.rows
    colour_of = colours.assign(rows)
    stripes = hindsight.stripes
    edges = place(np.append(stripes.starts, end))
    fills = np.array([colour_of.get(regime, colours.OTHER) for regime in stripes.regimes.tolist()])
    ends = np.column_stack([edges[:-1], edges[1:]])
    for lane in (ribbon, *lanes):
        _spans(lane, ends, facecolors=fills, alpha=1 if lane is ribbon else 0.25, linewidth=0, zorder=0)
    if len(alike := edges[1:-1][fills[:-1] == fills[1:]]):
        ribbon.vlines(alike, 0, 1, colors=colours.LINE, linewidth=0.4, zorder=0.2)
    patches = [Patch(color=colour, label=names.get(id, f"regime {id}")) for id, colour in colour_of.items()]
    return patches + [Patch(color=colours.OTHER, label="other regimes")] * (len(rows) > len(colour_of))


def _mark_events(ribbon: Axes, marks: Sequence[Mark], place: Place) -> None:
    ribbon.set_axis_off()
    ribbon.set_ylim(0, 1)
    for kind, marker in _EVENT_MARKERS.items():
        rows = [mark.row for mark in marks if mark.kind == kind]
        if rows:
            style: dict[str, Any] = {"color": colours.LINE, "markerfacecolor": "white", "markersize": 5}
            ribbon.plot(place(rows), np.full(len(rows), 0.5), marker, label=kind, **style)


class Lane(NamedTuple):
    """One channel of one stream. Times are NumPy's datetimes, or numbers."""

    title: str
    past_times: Any
    past: Floats
    times: Any
    mean: Floats
    quantiles: Mapping[float, Floats]


def plot_forecast(lanes: Sequence[Lane]) -> Figure:
    """The first lanes' latest rows, and then their forecasts, with a band for each pair of levels."""
    shown = lanes[:MOST_LANES]
    figure = Figure(figsize=(11, 1 + max(3, 1.8 * len(shown))), layout="constrained")
    for axes, lane in zip(figure.subplots(len(shown), squeeze=False)[:, 0], shown, strict=True):
        _draw_forecast(axes, lane)
    if hidden := len(lanes) - len(shown):
        figure.axes[-1].set_xlabel(f"{hidden} more are not shown")
    figure.legend(
        *figure.axes[0].get_legend_handles_labels(), loc="outside upper right", ncols=6, frameon=False
    )
    return figure


def _draw_forecast(axes: Axes, lane: Lane) -> None:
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
    _title(axes, lane.title, _LONGEST_FORECAST_TITLE, pad=None)
    if np.issubdtype(lane.times.dtype, np.datetime64):
        axes.set_xlim(*np.clip(np.array(axes.get_xlim()), *dates.date2num(_CALENDAR)))  # type: ignore[no-untyped-call]
        _show_dates(axes)
