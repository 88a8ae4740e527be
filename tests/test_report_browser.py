"""The page in headless Chromium. Selenium is imported late, so that collecting these tests needs none."""

import json
import os
import shutil

import numpy as np
import pytest
from rescaling import rescaled

import seenbefore as sb
from seenbefore.report import Report

pytestmark = pytest.mark.browser

FLAGS = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking"
FLAGS += " --disable-component-update --disable-sync --window-size=1300,1000"
RANGE = "return document.getElementById('timeline').layout.xaxis.range"
HIGHEST = (
    "return Math.max(...document.getElementById('timeline').data.flatMap(trace => trace.fill ? trace.y : []))"
)


class Page:
    def __init__(self, driver, path):
        self.driver, self.path, self.run = driver, path, driver.execute_script

    def open(self):
        self.driver.get(self.path.as_uri())
        self.wait(lambda: self.run("return 'drawn' in document.body.dataset"))

    def show(self, rows, **keywords):
        tracker = sb.Tracker()
        tracker.update_many(rows, **keywords).report(self.path, tracker)
        self.open()

    def wait(self, condition):
        from selenium.webdriver.support.ui import WebDriverWait

        WebDriverWait(self.driver, 30, 0.05).until(lambda _: condition())

    def find(self, selector):
        return self.driver.find_element("css selector", selector)


@pytest.fixture(scope="module")
def driver():
    from selenium import webdriver

    browser, chromedriver = shutil.which("chromium"), shutil.which("chromedriver")
    assert browser and chromedriver, "these tests need chromium and chromedriver on PATH"
    options = webdriver.ChromeOptions()
    options.binary_location = browser
    is_root = hasattr(os, "geteuid") and os.geteuid() == 0
    for flag in FLAGS.split() + ["--no-sandbox"] * is_root:
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(chromedriver)) as driver:
        # The reader's zone must not shift the stream's times.
        driver.execute_cdp_cmd("Emulation.setTimezoneOverride", {"timezoneId": "Asia/Kolkata"})
        driver.get("about:blank")
        yield driver


@pytest.fixture
def page(driver, tmp_path):
    """Every test also requires a silent console, and no request but for the page itself."""
    driver.get_log("performance")
    page = Page(driver, tmp_path / "page.html")
    yield page
    assert driver.get_log("browser") == []
    messages = [json.loads(entry["message"])["message"] for entry in driver.get_log("performance")]
    urls = {
        sent["params"]["request"]["url"] for sent in messages if sent["method"] == "Network.requestWillBeSent"
    }
    assert {url for url in urls if not url.startswith("data:")} == {page.path.as_uri()}


def cycles(rows=2000, visit=250):
    return 10 * (np.arange(rows) // visit % 2) + np.random.default_rng(0).normal(size=rows)


def test_dragging_zooms_to_every_row_and_the_button_zooms_back(page):
    from selenium.webdriver import ActionChains

    page.show(cycles(10_000), time=np.datetime64("2024-03-01T00:00") + np.arange(10_000))
    whole = page.run(RANGE)
    assert [end[:16] for end in whole] == ["2024-03-01 00:00", "2024-03-07 22:39"]
    assert "lowest and highest" in page.find("#resolution").text

    drag = ActionChains(page.driver).move_to_element(page.find("#timeline")).click_and_hold()
    drag.move_by_offset(40, 0).move_by_offset(40, 0).release().perform()
    page.wait(lambda: "every row" in page.find("#resolution").text)
    assert all(end.startswith("2024-03-04") for end in page.run(RANGE))
    assert page.find("#readout").text.startswith("2024-03-04")

    page.find("#whole").click()
    page.wait(lambda: page.run(RANGE) == whole)


def test_names_show_as_text(page):
    channel, name, key = "<script>alert(1)</script>", "<img src=x onerror=alert(2)>", "<b>$x$</b>"
    report, trackers = Report("</title><i>title"), {"first": sb.Tracker(), key: sb.Tracker()}
    for own, tracker in trackers.items():
        report.add(tracker.update_many(cycles(), channels=[channel]), own)
    trackers[key].name(0, name)
    report.write(page.path, trackers)
    page.open()
    assert name not in page.find("#cards").text
    page.find("#key option:last-child").click()
    page.wait(lambda: page.run("return document.body.dataset.drawn") == key)

    assert page.find("h1").text == page.driver.title == "</title><i>title"
    assert page.find("#labels .lane").text == channel
    for part in ("#cards", "#events"):
        assert channel in page.find(part).text
        assert name in page.find(part).text
    assert page.run("return [document.scripts.length, document.images.length]") == [3, 0]


def test_a_spike_in_a_million_rows_is_drawn_and_its_entry_leads_to_it(page):
    values = cycles(1_000_000, visit=40)
    values[777_777] = 500
    page.show(values)
    assert page.run(HIGHEST) == 500
    page.find("#anomalies tr[title^='Row 777,777']").click()
    page.wait(lambda: 770_000 < page.run(RANGE)[0] < 777_777 < page.run(RANGE)[1] < 785_000)
    assert page.run(HIGHEST) == 500


def test_the_scale_a_rescale_and_a_rhythm_are_put_in_words(page):
    page.show(rescaled(1)[0])
    assert "judged in blocks of" in page.find("#extent").text
    assert "cycles faster\nabout 16 rows" in page.find("#cards").text
    assert "x0: a cycle of about" in page.find("#events").text
    page.find("#kind option:last-child").click()
    assert "Now judged in blocks of" in page.find("#events").text
    assert "a cycle" not in page.find("#events").text


def test_a_card_picks_out_its_regime_and_channels_can_be_chosen(page):
    rows = np.random.default_rng(1).normal(size=(2000, 12))
    rows[:, 11], rows[1900, 10] = cycles(), 80
    page.show(rows)
    assert {"x10", "x11"} < set(page.find("#labels").text.split())
    page.find(".card").click()
    assert page.run("return document.getElementById('timeline').layout.shapes.length") == 2
    page.find("#picker summary").click()
    page.find("#picker label:last-child input").click()
    assert "x11" not in page.find("#labels").text.split()


@pytest.mark.parametrize(
    ("rows", "extent"),
    [
        ([], "There were no rows."),
        ([1.0], "1 row of 1 channel"),
        ([[np.nan, 3.0]] * 50, "50 rows of 2 channels"),
        (1e100 * cycles(), "2,000 rows of 1 channel"),
    ],
    ids=["empty", "one row", "missing and constant", "huge"],
)
def test_odd_streams_are_drawn(page, rows, extent):
    page.show(rows)
    assert page.find("#extent").text.startswith(f"{extent}, " if len(rows) else extent)
    assert not {"NaN", "undefined", "null"} & set(page.find("body").text.split())
