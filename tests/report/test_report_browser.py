import re

import numpy as np
import polars as pl
import pytest
from browsing import ENTER, ESCAPE, LEFT, PHONE_WIDTH, RIGHT, SHIFT, TAB, driver, page  # noqa: F401
from report_pages import calm, cycles, hosts, merging, minutes, servers, write, write_fleet
from rescaling import rescaled

import seenbefore as sb
from seenbefore._utils.wording import judged
from seenbefore.report import Report
from seenbefore.simulate import recurring

# ruff: noqa: F811
pytestmark = pytest.mark.browser

SPIKE = "tr[data-mark^='incident-1900']"


def wide():
    """Twelve channels. The last cycles, and the one before has a spike."""
    rows = np.column_stack([calm(2000, seed) for seed in range(12)])
    rows[:, 11], rows[1900, 10] = 3 * cycles(2000, visit=250)[:, 0], 80
    return rows


def drag(page):
    held = page.actions().move_to_element(page.find("#stage")).click_and_hold()
    held.move_by_offset(40, 0).move_by_offset(40, 0).release().perform()


def test_dragging_zooms_to_every_row_and_a_double_click_zooms_out(page):
    page.show(cycles(10_000), time=minutes(10_000))
    whole = page.range
    assert [end[:16] for end in whole] == ["2024-03-01 00:00", "2024-03-07 22:39"]
    assert "lowest and highest" in page.find("#resolution").text

    drag(page)
    assert "every row" in page.find("#resolution").text
    assert all(end.startswith("2024-03-04") for end in page.range)
    page.actions().move_by_offset(5, 0).perform()
    assert page.find("#readout").text.startswith("2024-03-04")

    page.actions().double_click().perform()
    assert page.range == whole
    assert "from=" not in page.driver.current_url


def test_the_buttons_zoom_and_move_within_the_stream(page):
    page.show(cycles(1800))
    ranges = []
    for button in ("closer", "later", "later", "later", "earlier", "wider"):
        page.find(f"#{button}").click()
        ranges.append([round(end) for end in page.range])
    assert ranges == [[600, 1200], [900, 1500], [1200, 1800], [1200, 1800], [900, 1500], [0, 1800]]


def test_the_keyboard_reads_values_zooms_and_moves(page):
    values = cycles(1800)
    page.show(values)
    page.tab_to("#stage")
    assert page.find("#shortcuts").is_displayed()
    page.press("++" + RIGHT * 3 + LEFT)
    assert page.range == pytest.approx([800, 1000])
    row, regime, reading, _ = page.find("#readout").text.splitlines()
    assert (row, regime) == ("row 901", "Regime 0")
    assert float(reading.split()[1]) == pytest.approx(values[901, 0], rel=1e-3)
    page.actions().key_down(SHIFT).send_keys(RIGHT).key_up(SHIFT).perform()
    assert page.range == pytest.approx([900, 1100])
    page.press("0")
    assert page.range == [0, 1800]


def test_tab_passes_through_the_cards_and_keys_press_them(page):
    page.show(cycles())
    page.tab_to(".card button")
    page.press(" ")
    assert len(set(page.each(".shading", "one.getAttribute('fill')"))) == 1
    assert re.fullmatch(r"Only the visits to\sRegime \d\sare shaded.", page.find("#caption p").text)
    page.press(TAB + ENTER)
    assert page.texts("[aria-pressed=true]") == page.texts(".card button")[1:]
    page.tab_to("#events button")
    page.press(ENTER)
    assert page.find("#caption").text.startswith("Return at row 1,000")
    page.press(ESCAPE)
    assert not page.find("#caption").is_displayed()


def test_a_chosen_incident_is_drawn_marked_captioned_and_in_view(page):
    page.show(wide(), time=minutes(2000))
    page.find("#picker summary").click()
    page.find("#picker label:nth-child(11) input").click()
    assert "x10" not in page.texts(".lane")
    whole = page.range
    page.find(f"{SPIKE} button").click()

    words = r"Incident at 2024-03-02 07:40 for 60 s · x10 was 80, expected (39|40)"
    assert re.match(words, page.find("#caption").text)
    assert page.find(SPIKE).get_attribute("aria-current") == "true"
    assert "x10" in page.texts(".lane")
    assert all(map(page.is_in_view, ("#caption", "#labels .mark")))
    (expected,) = [trace for trace in page.traces("expected") if trace["x"]]
    assert expected == {"x": ["2024-03-02 07:40:00.000"], "y": [pytest.approx(40, abs=1)]}

    zoomed = page.range
    page.driver.refresh()
    page.wait_for_drawing()
    assert page.range == zoomed != whole
    assert re.match(words, page.find("#caption").text)
    page.driver.back()
    page.wait(lambda: page.range == whole)
    assert not page.find("#caption").is_displayed()


def test_a_marker_on_the_plot_can_be_clicked(page):
    page.show(cycles())
    page.actions().click(page.find("#timeline .event")).perform()
    assert page.find("#caption").text.startswith("New regime at row 200")
    assert page.range == [0, 1200]


def test_important_events_stand_out_and_a_filter_says_when_nothing_matches(page):
    page.show(3 * cycles(12_000, visit=100))
    assert page.texts("#events tr.important .urgent") == ["new"]
    assert not page.texts("#events tr.routine")
    page.find("#kind option:first-child").click()
    assert len(page.texts("#events tr.routine")) == 100
    page.find("#more").click()
    assert len(page.texts("#events tbody tr")) == 119
    page.choose("#kind", "gap")
    assert (page.find("#events-note").text, page.texts("#events tr")) == ("No gap events.", [])


@pytest.mark.parametrize("rows", [1200, 100_000])
def test_a_gap_is_folded_and_nothing_is_drawn_across_it(page, rows):
    times = minutes(rows, gap_at=701)
    page.show(cycles(rows), time=times)
    assert page.find("#labels .gap").text == "15 days" and 30 < page.box("#labels .gap")["width"] < 100
    middle = str(times[700] + 7 * 1440).replace("T", " ")
    for trace in [*page.traces("readings"), *page.traces("scores"), *page.traces("band")]:
        assert not any(
            a and b and min(a, b) < middle < max(a, b)
            for a, b in zip(trace["x"], trace["x"][1:], strict=False)
        )
    gap = page.box("#labels .gap")
    shaded = page.each(".shading", "one.getAttribute('d')")
    centre = gap["left"] + gap["width"] / 2 - page.box("#stage")["left"]
    spans = re.findall(r"M([\d.]+),[\d.]+H([\d.]+)", "".join(shaded))
    assert spans
    assert not any(float(start) < centre < float(end) for start, end in spans)
    page.actions().move_to_element(page.find("#labels .gap")).perform()
    assert page.find("#readout").text.startswith("No values for 15 days\nfrom 2024-03-01 11:40")


def swapped(times):
    times[[50, 51]] = times[[51, 50]]
    return times


@pytest.mark.parametrize(
    ("times", "when", "title"),
    [
        (minutes(1200).astype("M8[s]").astype(int), "2024-03-01 16:40", "time (UTC)"),
        ([f"{time}-05:00" for time in minutes(1200)], "2024-03-01 16:40", "time (UTC\N{MINUS SIGN}05:00)"),
        ([str(time)[11:] for time in minutes(1200)], "16:40", "time"),
        ([str(time)[11:] for time in minutes(1200) + 600], "day 2, 02:40", "time"),
        (swapped(minutes(1200)), "2024-03-01 16:40", "time"),
    ],
    ids=["unix", "offset", "clock", "past midnight", "swapped"],
)
def test_the_axis_the_events_and_the_readout_show_the_same_clock_times(page, times, when, title):
    page.show(3 * cycles(), time=times)
    assert page.texts("#events button")[0] == when
    assert all("usually 3.33 hours" in card for card in page.texts(".card"))
    page.find("#events button").click()
    page.press("+" + RIGHT)
    assert page.find("#readout").text.startswith(f"{when} row 1,000")
    assert page.find("#resolution").text.startswith(f"horizontal axis: {title} ·")
    ticks = page.each(".tick", "[one.textContent, one.firstChild.getBoundingClientRect()]")
    places = [box["left"] + box["width"] / 2 for _, box in ticks]
    clocks = [re.search(r"(\d\d):(\d\d)", text).groups() for text, _ in ticks]
    read = np.interp(
        page.box("#labels .mark")["left"], places, [60 * int(hour) + int(minute) for hour, minute in clocks]
    )
    assert read == pytest.approx(60 * int(when[-5:-3]) + int(when[-2:]), abs=0.5)


@pytest.mark.parametrize(
    ("step", "labels"),
    [
        ("ms", ["00:00:00", "1 Mar 2024", "00:00:00.100"]),
        ("h", ["7 Mar", "2024", "14 Mar"]),
        ("D", ["Apr", "2024", "Jul"]),
        ("M", ["2030", "2040", "2050"]),
    ],
)
def test_ticks_are_round_at_every_length_of_time(page, step, labels):
    page.show(cycles(), time=np.datetime64("2024-03-01", step) + np.arange(1200))
    assert page.each(".tick text", "one.textContent")[:3] == labels


def test_ticks_stay_at_round_local_times_when_the_clocks_change(page):
    times = pl.Series(minutes(1200).astype("M8[ms]") + np.timedelta64(30 * 24 - 8, "h"))
    page.show(cycles(), time=times.dt.replace_time_zone("UTC").dt.convert_time_zone("Europe/Paris"))
    ticks = dict(
        page.each(".tick", "[one.children[1].textContent, one.firstChild.getBoundingClientRect().left]")
    )
    assert (ticks["04:00"] - ticks["00:00"]) / (ticks["08:00"] - ticks["04:00"]) == pytest.approx(
        3 / 4, abs=0.01
    )


def test_after_merges_every_regime_that_is_named_has_a_card(page):
    page.show(merging())
    assert set(re.findall(r"Regime \d+", page.find("body").text)) == set(page.texts(".card button"))


def test_two_grey_regimes_have_a_boundary(page):
    lengths = [300] * 9 + [100, 100]
    values = np.repeat(50 * np.array([0, 10, 5, 1, 8, 3, 6, 9, 4, 7, 2]), lengths) + calm(sum(lengths))
    page.show(values)
    assert len(page.texts("#labels .boundary")) == 1
    first, last = (page.box("#stage")[side] for side in ("left", "right"))
    assert (page.box("#labels .boundary")["left"] - first) / (last - first) == pytest.approx(
        2800 / 2900, abs=0.02
    )


def test_the_band_is_named_and_read_out(page):
    page.show(10 + cycles(visit=1200))
    assert "expected ± 2 standard deviations" in page.find("#legend").text
    page.actions().move_to_element_with_offset(page.find("#stage"), 100, 0).perform()
    low, high = re.search(r"expected (\S+) to (\S+)", page.find("#readout").text).groups()
    assert 7 < float(low) < 9 < 11 < float(high) < 13


def recurring_incidents():
    values = np.column_stack([calm(6000), calm(6000, 1)])
    for start, channel in [(1000, 0), (2000, 1), (3000, 0), (4500, 0)]:
        values[start : start + 40, channel] += 40
    return values


def test_incidents_are_spans_grouped_by_pattern_and_an_earlier_one_is_a_click_away(page):
    page.show(recurring_incidents(), time=minutes(6000))
    assert sorted(page.texts("tr.pattern")) == ["x0 up pattern 0, 3 times", "x1 up pattern 1, 1 time"]
    widths = page.each("#labels .incident", "one.getBoundingClientRect().width / detail.timeline.pixels")
    assert widths == pytest.approx([40 / 6000] * 4, rel=0.1)
    page.find("tr[data-mark='incident-4500'] button").click()
    assert page.texts(".occurrence") == ["2024-03-01 16:40", "2024-03-03 02:00"]
    page.find(".occurrence").click()
    assert page.find("#caption").text.startswith("Incident at 2024-03-01 16:40 for 40 min")
    assert page.range[0] < "2024-03-01 16:40" < "2024-03-01 17:20" < page.range[1] < "2024-03-02"


def test_no_click_in_the_list_is_lost_after_the_keyboard_was_on_the_timeline(page):
    page.show(recurring_incidents())
    for row in (1000, 3000, 4500, 2000):
        button = page.find(f"tr[data-mark='incident-{row}'] button")
        page.run("arguments[0].scrollIntoView({block: 'center'})", button)
        page.actions().click_and_hold(button).pause(0.1).release().perform()
        assert page.find("#caption").text.startswith(f"Incident at row {row:,}")
        page.press(RIGHT)


def test_escape_and_back_clear_a_card_and_back_undoes_a_drag(page):
    page.show(cycles())
    for clear in (lambda: page.press(ESCAPE), page.driver.back):
        page.find(".card button").click()
        assert len(set(page.each(".shading", "one.getAttribute('fill')"))) == 1
        clear()
        page.wait(lambda: not page.texts("[aria-pressed=true]"))
        assert len(set(page.each(".shading", "one.getAttribute('fill')"))) == 2
    drag(page)
    assert page.range != [0, 1200]
    page.driver.back()
    page.wait(lambda: page.range == [0, 1200])


def test_the_keyboard_keeps_its_place_in_the_list(page):
    page.show(cycles())
    page.tab_to("#events button")
    page.press(ENTER + TAB + ENTER)
    assert page.find("#caption").text.startswith("Return at row 800") and page.is_in_view("#caption")
    page.press(ESCAPE)
    assert page.is_in_view("#events button:focus")


def test_a_segmentations_page_switches_between_its_answers(page):
    found = sb.segment(recurring(4000, regimes=3, duration=150, seed=1).values)
    found.report(page.path)
    page.open()
    page.find("#closer").click()
    zoomed, other = page.range, found.alternatives[2]
    page.choose("#answer", page.texts("#answer option")[3])
    page.wait(lambda: page.find("#extent").text.endswith(judged(other.timescale)))
    assert page.texts("#summary dd")[:2] == [
        str(other.n_regimes),
        str(np.count_nonzero(np.diff(other.labels))),
    ]
    assert len(page.texts(".card")) == other.n_regimes and page.range == zoomed


def test_another_host_opens_on_the_same_hours_and_channels_however_far_down_it_is(page):
    streams = servers(70, 0)
    streams["web3"][0][1500:1530, 1] *= 5
    write_fleet(page.path, streams)
    page.open()
    page.find("#keys a.reason").click()
    page.wait_for_drawing("web3")
    assert page.driver.title == "web3 · Hosts" and "x1 was" in page.find("#caption").text
    page.find("#picker summary").click()
    page.find("#picker input").click()
    hours, last = page.range, page.texts("#key option")[-1]
    assert hours[0] < "2024-03-06 05:00" < hours[1] < "2024-03-08"
    page.choose("#key", last)
    page.wait_for_drawing(last)
    assert (page.range, page.texts(".lane")) == (hours, ["x1", "x2", "anomaly score"])
    page.open(f"#key={last}")
    assert page.highest() == pytest.approx(streams[last][0].max(), rel=1e-6)


def test_a_fleet_opens_on_its_ranked_keys_and_back_returns_there(page):
    write_fleet(page.path, hosts(130))
    page.open()
    assert page.texts("#summary dd")[:2] == ["130", "4"]
    assert page.texts("#keys td:first-child")[:4] == ["new", "silent", "once", "spike"]
    assert len(page.texts("#keys canvas")) == 100
    page.find("#more-keys").click()
    assert len(page.texts("#keys canvas")) == 130
    page.find("#search").send_keys("SPIKES")
    assert page.find("#keys-note").text == "No key matches “SPIKES”."
    page.press("\ue003" + TAB + ENTER)
    page.wait_for_drawing("spike")
    assert page.highest() == 500
    assert page.find("#reasons").text.endswith("x0 was 500, expected 40")
    page.driver.back()
    page.wait(lambda: page.find("#keys").is_displayed())
    assert page.texts("#summary dd")[0] == "130"


def test_back_from_another_page_shows_the_chosen_key_and_its_zoom(page):
    write_fleet(page.path, hosts(8))
    page.open("#key=new")
    page.choose("#key", "spike")
    page.wait_for_drawing("spike")
    page.find("#closer").click()
    page.find("#later").click()
    zoomed = page.range
    page.driver.get("about:blank")
    page.driver.back()
    page.wait_for_drawing("spike")
    assert (page.texts("#key :checked"), page.highest(), page.range) == (["spike"], 500, zoomed)
    page.driver.back()
    page.wait_for_drawing("new")
    assert page.texts("#key :checked") == ["new"]
    assert page.highest() < 100


@pytest.mark.parametrize(
    "address", ["#key=nobody", "#key=new&from=x&to=1&mark=none", "#key=new&from=-9e99&to=9e99", "#%"]
)
def test_an_address_that_names_nothing_gives_the_whole_view(page, address):
    write_fleet(page.path, hosts(6))
    page.open(address)
    if "new" in address:
        assert [end[11:16] for end in page.range] == ["00:00", "19:59"]
    else:
        assert page.find("#keys-note").text.startswith("No key matches" if "nobody" in address else "Open")


def test_on_a_phone_a_finger_reads_zooms_and_scrolls(page):
    page.be_phone()
    page.show(cycles(), time=minutes(1200))
    whole = page.range
    page.touch("#stage")
    page.wait(lambda: page.is_in_view("#readout"))
    assert page.find("#readout").text.startswith("2024-03-01 0")
    page.touch("#stage", right=100)
    page.wait(lambda: page.range != whole)
    zoomed = page.range
    page.touch("#stage", down=-200)
    page.wait(lambda: page.run("return scrollY") > 100)
    assert page.range == zoomed


def test_on_a_phone_the_menu_is_on_the_screen_and_closes(page):
    page.be_phone()
    page.show(wide())
    for close in (lambda: page.press(ESCAPE), lambda: page.touch("h1")):
        page.touch("#picker summary")
        page.wait(lambda: page.find("#picker div").is_displayed())
        assert page.is_in_view("#picker div")
        close()
        page.wait(lambda: not page.find("#picker div").is_displayed())
    page.run("document.querySelector(arguments[0]).scrollIntoView({block: 'center'})", SPIKE)
    page.touch(SPIKE)
    page.wait(lambda: page.is_in_view("#caption"))
    tops = dict(page.each(".lane", "[one.innerText, one.getBoundingClientRect().top]"))
    assert page.box("#caption")["bottom"] < tops["x10"] < tops["x11"] < page.run("return innerHeight")


def test_on_a_phone_buttons_fit_a_finger_and_keys_stay_whole(page):
    page.be_phone()
    write_fleet(page.path, {f"eu-west-production-{key}": own for key, own in hosts(8).items()})
    page.open()
    assert max(page.each("#keys .key", "one.getBoundingClientRect().height")) < 30
    page.open("#key=eu-west-production-once")
    assert min(filter(None, page.each("button, select, summary", "one.getBoundingClientRect().height"))) >= 44


def test_long_names_and_figures_are_whole_and_fit_a_phone(page):
    page.be_phone()
    report, trackers = Report("x" * 90), {"k" * 90: sb.Tracker(timescale=1), "b": sb.Tracker(timescale=1)}
    for key, tracker in trackers.items():
        report.add(tracker.update_many(123_456_789_012 + 1000 * cycles(), channels=["c" * 90]), key)
    report.write(page.path, trackers)
    for address in ("", f"#key={'k' * 90}"):
        page.open(address)
        assert page.run("return document.documentElement.scrollWidth") == PHONE_WIDTH
    assert re.search(r"123,456,7\d\d,\d\d\d ± [\d,]+", page.find(".level").text)
    assert not any(page.each(".card, .card *", "one.scrollWidth > one.clientWidth + 1"))


def test_names_show_as_text_in_the_page_and_the_address(page):
    channel, name, key = "<script>alert(1)</script>", "<img src=x onerror=alert(2)>", "<b>$x$</b> &to=1#%41+é"
    report, trackers = Report("</title><i>title"), {"first": sb.Tracker(), key: sb.Tracker()}
    for own, tracker in trackers.items():
        report.add(tracker.update_many(cycles(), channels=[channel]), own)
    trackers[key].name(0, name)
    report.write(page.path, trackers)
    page.open()
    page.driver.find_element("link text", key).click()
    page.wait_for_drawing(key)
    page.find("#events button").click()
    page.driver.refresh()
    page.wait_for_drawing(key)

    assert page.find("h1").text == page.driver.title.removeprefix(f"{key} · ") == "</title><i>title"
    assert page.find("#labels .lane").text == channel
    for part in ("#cards", "#events", "#caption"):
        assert channel in page.find(part).text
        assert name in page.find(part).text
    assert page.run("return [document.scripts.length, document.images.length]") == [2, 0]


def test_a_spike_in_a_million_rows_is_drawn_and_its_entry_leads_to_it(page):
    values = cycles(1_000_000, visit=40)
    values[777_777] = 500
    page.show(values)
    assert page.highest() == 500
    page.find("tr[data-mark^='incident-777777'] button").click()
    assert 770_000 < page.range[0] < 777_777 < page.range[1] < 785_000
    assert page.highest() == 500


def test_the_scale_and_a_rhythm_are_put_in_words(page):
    values = rescaled(1)[0]
    page.show(values, tracker=sb.Tracker(), time=minutes(len(values)))
    assert "judged in blocks of" in page.find("#extent").text
    assert re.search(r"cycles faster\nabout every 1[5-7] min, elsewhere", page.find("#cards").text)
    assert "x0: a cycle of about" in page.find("#events").text


@pytest.mark.parametrize(
    ("rows", "extent"),
    [
        ([], "There were no rows."),
        ([1.0], "1 row of 1 channel"),
        ([[np.nan, 3.0]] * 50, "50 rows of 2 channels"),
        ([0.0] * 500 + [1.0] + [0.0] * 99, "600 rows of 1 channel"),
        (1e100 * cycles(), "1,200 rows of 1 channel"),
    ],
    ids=["empty", "one row", "missing and constant", "one flicker", "huge"],
)
def test_odd_streams_are_drawn(page, rows, extent):
    write(page.path, rows)
    page.open()
    assert page.find("#extent").text.startswith(f"{extent}, " if len(rows) else extent)
    if len(rows):
        page.tab_to("#stage")
        page.press("+++" + RIGHT * 2)
        assert page.find("#readout").text.startswith("row ")
    assert not re.search("NaN|undefined|null|Infinity|∞", page.find("body").text)
