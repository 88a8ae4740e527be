import numpy as np
import pytest
from matplotlib import colors, dates, pyplot
from report_pages import minutes
from rescaling import rescaled

import seenbefore as sb
from seenbefore.report.colours import PALETTE


@pytest.fixture(autouse=True)
def no_windows():
    pyplot.switch_backend("agg")
    yield
    pyplot.close("all")


def cycles(rows):
    return 10 * (np.arange(rows) // 200 % 2) + np.random.default_rng(0).normal(size=rows)


def test_each_visit_is_shaded_in_its_regimes_colour():
    run = sb.Tracker().update_many(cycles(1200))
    shading = run.plot().axes[1].collections[0]
    ids = sorted(set(run.hindsight))
    drawn = [(path.vertices[:, 0].min(), path.vertices[:, 0].max()) for path in shading.get_paths()]
    assert drawn == [(visit.start, visit.end) for visit in run.visits]
    fills = [colors.to_hex(fill).upper() for fill in shading.get_facecolor()]
    assert fills == [PALETTE[ids.index(visit.regime)] for visit in run.visits]


def test_after_a_rescale_the_shading_and_the_marks_are_the_last_scales():
    tracker = sb.Tracker()
    run = tracker.update_many(rescaled(1)[0])
    ribbon, lane, _ = run.plot().axes
    assert [path.vertices[:, 0].min() for path in lane.collections[0].get_paths()] == [
        v.start for v in run.visits
    ]
    marks = [row for line in ribbon.lines if line.get_label() != "overdue" for row in line.get_xdata()]
    assert sorted(marks) == [visit.start for visit in run.visits[1:]]
    assert lane.get_title("right") == f"judged in blocks of {tracker.timescale} rows"


def test_a_long_run_is_drawn_with_few_points_and_keeps_its_spike():
    values, times = cycles(200_000), np.datetime64("2024-01-01T00:00:00") + np.arange(200_000)
    values[123_456] = 300
    _, lane, scores = sb.Tracker().update_many(values, time=times).plot().axes
    assert len(lane.lines[0].get_ydata()) < 10_000
    assert lane.lines[0].get_ydata().max() == 300
    marked = np.array([path.vertices[0, 0] for path in scores.collections[0].get_paths()])
    assert np.abs(marked - dates.date2num(times[123_456])).min() < 0.1 / 86_400


@pytest.mark.parametrize("rows", [1200, 50_000])
def test_a_gap_is_hatched_and_no_line_crosses_it(rows):
    times = minutes(rows, gap_at=701)
    figure = sb.Tracker().update_many(cycles(rows), time=times).plot()
    ends = dates.date2num(times[700:702])
    for lane in figure.axes[1:]:
        (cover,) = [one for one in lane.collections if one.get_hatch()]
        assert np.unique(cover.get_paths()[0].vertices[:, 0]) == pytest.approx(ends, abs=1e-6)
        places = lane.lines[0].get_xdata()
        assert np.nanmax(np.diff(places)) < 1
        assert np.nanmin(places) < ends[0] < ends[1] < np.nanmax(places)
    assert "gap" in [text.get_text() for text in figure.legends[0].get_texts()]


def test_the_band_does_not_set_the_scale():
    run = sb.Tracker().update_many(values := np.arange(600) % 2)
    assert np.nanmax(run.expected + 2 * run.spread) > 1.5 > run.plot().axes[1].get_ylim()[1] > values.max()


def test_times_are_drawn_as_the_clock_showed_them():
    times = [f"2024-01-01T{hour:02}:00+05:30" for hour in range(10)]
    scores = sb.Tracker().update_many(cycles(10), time=times).plot().axes[-1]
    assert scores.get_xlabel() == "time (UTC+05:30)"
    assert scores.get_xlim()[0] == dates.date2num(np.datetime64("2024-01-01T00:00"))
    figure = sb.Tracker().update_many(cycles(6), time=[f"{hour % 24:02}:00" for hour in range(21, 27)]).plot()
    figure.canvas.draw()
    assert {"22:00:00", "1:00:00\nday 2"} < {label.get_text() for label in figure.axes[-1].get_xticklabels()}


def test_names_stay_text():
    name, tracker = r"_$\broken{$", sb.Tracker()
    tracker.update_many(cycles(400), channels=[name])
    tracker.name(0, name)
    figure = tracker.update_many(cycles(400)).plot()
    figure.canvas.draw()  # As mathematics, the name would not parse.
    assert figure.axes[1].get_title("left") == figure.legends[0].get_texts()[0].get_text() == name


def test_channels_left_out_are_counted():
    figure = sb.Tracker().update_many(np.ones((1, 11))).plot()
    assert "3 more channels" in figure.axes[-1].get_xlabel()


def test_an_empty_run_is_refused():
    with pytest.raises(sb.InputError, match="no rows"):
        sb.Tracker().update_many([]).plot()
