"""A page in a headless browser, worked as a person would. Selenium is imported late, as it is an extra."""

import json
import os
import shutil

import pytest
from report_pages import write

FLAGS = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking"
FLAGS += " --disable-component-update --disable-sync --window-size=1300,1000"
# What WebDriver calls these keys.
TAB, ENTER, SHIFT, ESCAPE, LEFT, RIGHT = "\ue004", "\ue007", "\ue008", "\ue00c", "\ue012", "\ue014"
PHONE_WIDTH = 390
ELSEWHERE = os.environ | {"TZ": "Asia/Kolkata"}  # The reader's zone must not shift the stream's times.


class Page:
    def __init__(self, driver, path):
        self.driver, self.path, self.run = driver, path, driver.execute_script

    def open(self, address=""):
        self.driver.get("about:blank")
        self.driver.get(self.path.as_uri() + address)
        self.wait_for_drawing()

    def show(self, rows, **keywords):
        tracker = write(self.path, rows, **keywords)
        self.open()
        return tracker

    def wait(self, condition):
        from selenium.webdriver.support.ui import WebDriverWait

        WebDriverWait(self.driver, 20, 0.05).until(lambda _: condition())

    def wait_for_drawing(self, key=None):
        self.wait(
            lambda: (
                (drawn := self.run("return document.body.dataset.drawn")) is not None and key in (None, drawn)
            )
        )

    def find(self, selector):
        return self.driver.find_element("css selector", selector)

    def each(self, selector, expression):
        """JavaScript's value for each element, which it calls `one`."""
        return self.run(
            f"return [...document.querySelectorAll(arguments[0])].map(one => {expression})", selector
        )

    def choose(self, selector, text):
        from selenium.webdriver.support.ui import Select

        Select(self.find(selector)).select_by_visible_text(text)

    def texts(self, selector):
        return self.each(selector, "one.innerText")

    def box(self, selector):
        return self.run("return document.querySelector(arguments[0]).getBoundingClientRect()", selector)

    def is_in_view(self, selector):
        box, (width, height) = self.box(selector), self.run("return [innerWidth, innerHeight]")
        return (
            box["width"] > 0
            and -1 < box["left"] < box["right"] <= width
            and -1 < box["top"] < box["bottom"] <= height
        )

    def _drawn(self, script, *arguments):
        """`spelled` gives a date as text, and leaves other places alone."""
        start = "const {clock, range, drawnLanes} = detail.timeline;"
        start += "const iso = at => new Date(Math.round(1000 * at)).toISOString();"
        start += "const isoText = at => iso(at).slice(0, -1).replace('T', ' ');"
        start += "const spelled = place => place !== null && clock.kind === 'date' ? isoText(place) : place;"
        return self.run(f"{start} return {script}", *arguments)

    @property
    def range(self):
        return self._drawn("range.map(spelled)")

    def traces(self, name):
        chosen = "drawnLanes.flatMap(lane => lane.traces).filter(one => one.name === arguments[0])"
        return self._drawn(chosen + ".map(({x, y}) => ({x: x.map(spelled), y}))", name)

    def highest(self):
        return max(y for trace in self.traces("readings") for y in trace["y"] if y is not None)

    def actions(self):
        from selenium.webdriver import ActionChains

        return ActionChains(self.driver, duration=20)

    def press(self, keys):
        self.actions().send_keys(keys).perform()

    def tab_to(self, selector):
        for _ in range(100):
            self.press(TAB)
            if self.run("return document.activeElement.matches(arguments[0])", selector):
                return
        raise AssertionError(f"Tab never reached {selector}")

    def be_phone(self, is_phone=True):
        if self.driver.name == "firefox":
            pytest.skip("only Chromium can act as a phone")
        size = {"width": PHONE_WIDTH * is_phone, "height": 844 * is_phone, "deviceScaleFactor": 0}
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", size | {"mobile": is_phone})
        self.driver.execute_cdp_cmd("Emulation.setTouchEmulationEnabled", {"enabled": is_phone})

    def touch(self, selector, right=0, down=0):
        """Tap the middle of an element, or swipe from there."""
        box = self.box(selector)
        x, y = box["left"] + box["width"] / 2, box["top"] + box["height"] / 2
        moves = [("touchMove", step / 10) for step in range(1, 11) if right or down]
        for kind, part in [("touchStart", 0), *moves, ("touchEnd", None)]:
            points = [] if part is None else [{"x": x + part * right, "y": y + part * down}]
            self.driver.execute_cdp_cmd("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})


def chromium():
    from selenium import webdriver

    browser, chromedriver = shutil.which("chromium"), shutil.which("chromedriver")
    assert browser and chromedriver, "these tests need chromium and chromedriver on PATH"
    options = webdriver.ChromeOptions()
    options.binary_location = browser
    is_root = hasattr(os, "geteuid") and os.geteuid() == 0
    for flag in FLAGS.split() + ["--no-sandbox"] * is_root:
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
    return webdriver.Chrome(options, webdriver.ChromeService(chromedriver, env=ELSEWHERE))


def firefox():
    from selenium import webdriver

    browser, geckodriver = shutil.which("firefox-esr") or shutil.which("firefox"), shutil.which("geckodriver")
    assert browser and geckodriver, "these tests need firefox and geckodriver on PATH"
    options = webdriver.FirefoxOptions()
    options.binary_location = browser
    for flag in ("--headless", "--width=1300", "--height=1000"):
        options.add_argument(flag)
    return webdriver.Firefox(options, webdriver.FirefoxService(geckodriver, env=ELSEWHERE))


@pytest.fixture(scope="module", params=[chromium, firefox])
def driver(request):
    with request.param() as driver:
        driver.get("about:blank")
        yield driver


@pytest.fixture
def page(driver, tmp_path):
    """In Chromium every test also requires a silent console, and no request but for the page."""
    page = Page(driver, tmp_path / "page.html")
    if driver.name == "firefox":
        yield page
        return
    driver.get_log("performance")
    yield page
    page.be_phone(False)
    assert driver.get_log("browser") == []
    messages = [json.loads(entry["message"])["message"] for entry in driver.get_log("performance")]
    urls = {
        sent["params"]["request"]["url"] for sent in messages if sent["method"] == "Network.requestWillBeSent"
    }
    assert {url for url in urls if not url.startswith("data:")} == {page.path.as_uri()}
