"""A run as a Matplotlib figure."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from seenbefore.base.errors import InputError
from seenbefore.base.extras import needing
from seenbefore.report import colours
from seenbefore.report.axis import Axis
from seenbefore.report.content import MOST_ANOMALIES, MOST_LANES
from seenbefore.report.envelope import Envelope
from seenbefore.report.history import Hindsight
from seenbefore.report.recording import Recording
from seenbefore.report.subjects import RunLike
from seenbefore.wording import judged

with needing("plot"):
    from matplotlib import dates, pyplot
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
    from matplotlib.patches import Patch

_MOST_POINTS = 4000
_LONGEST_LABEL = 60
_MILLISECONDS_A_DAY = 86_400_000
_EVENT_MARKERS = {"new": "D", "return": "|", "overdue": "s", "rescale": "^"}

Place = Callable[[Any], Any]


def plot(run: RunLike) -> Figure:
    """The first channels, shaded by hindsight regime, above the anomaly score."""
    if not len(run):
        raise InputError("there is nothing to plot, as the run has no rows")
    recording = Recording(run)
    recording.add(run)
    hindsight = recording.history.hindsight()
    peaks = recording.strongest(MOST_ANOMALIES, hindsight)
    axis = Axis(recording, [(peak.row, peak.time) for peak in peaks])

    def place(rows: Any) -> Any:
        if axis.kind != "date":
            return axis(rows)
        return axis(rows) / _MILLISECONDS_A_DAY + dates.date2num(np.datetime64("1970-01-01"))  # type: ignore[no-untyped-call]

    channels = run.channels[:MOST_LANES]
    heights = [0.25, *[max(0.9, 2.6 / len(channels))] * len(channels), 0.9]
    figure, (ribbon, *lanes, scores) = pyplot.subplots(
        len(heights),
        sharex=True,
        height_ratios=heights,
        figsize=(11, sum(heights) + 1.4),
        layout="constrained",
    )
    for at, (lane, channel) in enumerate(zip(lanes, channels, strict=True)):
        _draw(lane, recording.values, at, recording.start, place, colours.LINE)
        _title(lane, channel)
    _draw(scores, recording.anomaly, 0, recording.start, place, colours.ALARM)
    _title(scores, "anomaly score")
    ring = {"marker": "o", "facecolors": "none", "edgecolors": colours.ALARM, "label": "anomaly"}
    if peaks:
        scores.scatter(place([peak.row for peak in peaks]), [peak.anomaly for peak in peaks], **ring)
    patches = _shade(ribbon, [*lanes, scores], hindsight, recording.end, run.names, place)
    _mark_events(ribbon, run, place)
    lanes[0].set_title(judged(hindsight.timescale), loc="right", fontsize=9, pad=3)

    hidden = len(run.channels) - len(channels)
    scores.set_xlabel(axis.title + (f"; {hidden} more channels are not shown" if hidden else ""))
    scores.set_xlim(place([recording.start, recording.end]))
    if axis.kind == "date":
        scores.xaxis_date()
        scores.xaxis.set_major_formatter(dates.ConciseDateFormatter(scores.xaxis.get_major_locator()))  # type: ignore[no-untyped-call]
    handles = [*patches, *ribbon.get_legend_handles_labels()[0], *scores.get_legend_handles_labels()[0]]
    legend = figure.legend(handles, [""] * len(handles), loc="outside upper center", ncols=7, frameon=False)
    # Set afterwards, since a legend would drop a name that begins with an underscore.
    for text, handle in zip(legend.get_texts(), handles, strict=True):
        text.set(text=str(handle.get_label())[:_LONGEST_LABEL], parse_math=False, usetex=False, fontsize=9)
    return figure


def _title(lane: Axes, text: str) -> None:
    lane.set_title(text[:_LONGEST_LABEL], loc="left", fontsize=9, pad=3, parse_math=False, usetex=False)
    lane.spines[["top", "right"]].set_visible(False)


def _draw(lane: Axes, envelope: Envelope, column: int, start: int, place: Place, colour: str) -> None:
    group = -(-len(envelope.times) // _MOST_POINTS)
    low, high = (extremes[:, column] for extremes in envelope.extremes(group))
    places = place(start + np.arange(len(low)) * group * envelope.size)
    # A stroke from each bucket's low to its high. Dots show values whose neighbours are missing.
    lane.plot(places.repeat(2), np.column_stack([low, high]).ravel(), color=colour, linewidth=0.7)
    missing = np.pad(np.isnan(low), 1, constant_values=True)
    alone = missing[:-2] & missing[2:]
    lane.plot(places[alone], high[alone], ".", color=colour, markersize=2)


def _shade(
    ribbon: Axes, lanes: list[Axes], hindsight: Hindsight, end: int, names: Mapping[int, str], place: Place
) -> list[Patch]:
    """Shades every lane, and returns the legend's entries."""
    rows = hindsight.rows
    colour_of = colours.assign(rows)
    stripes = hindsight.stripes.thinned(end, _MOST_POINTS)
    edges = place(np.append(stripes.starts, end))
    spans = list(zip(edges[:-1], np.diff(edges), strict=True))
    fills = [colour_of.get(regime, colours.OTHER) for regime in stripes.regimes.tolist()]
    for lane in (ribbon, *lanes):
        shading = lane.broken_barh([], (0, 1), transform=lane.get_xaxis_transform(), linewidth=0, zorder=0)
        shading.set_verts([[(x, 0), (x, 1), (x + width, 1), (x + width, 0)] for x, width in spans])
        shading.set(facecolor=fills, alpha=1 if lane is ribbon else 0.25)
    patches = [Patch(color=colour, label=names.get(id, f"regime {id}")) for id, colour in colour_of.items()]
    return patches + [Patch(color=colours.OTHER, label="other regimes")] * (len(rows) > len(colour_of))


def _mark_events(ribbon: Axes, run: RunLike, place: Place) -> None:
    ribbon.set_axis_off()
    ribbon.set_ylim(0, 1)
    for kind, marker in _EVENT_MARKERS.items():
        rows = [
            event.start if event.is_change else event.detected for event in run.events if event.kind == kind
        ]
        if rows:
            style: dict[str, Any] = {"color": colours.LINE, "markerfacecolor": "white", "markersize": 5}
            ribbon.plot(place(rows), np.full(len(rows), 0.5), marker, label=kind, **style)
