"""`--metrics-port`, as a scraper sees it."""

import re
import socket
import sys
import urllib.request
from pathlib import Path

import polars as pl
import pytest
from prometheus_client.parser import text_string_to_metric_families
from waiting import PATIENCE, wait_until

import seenbefore as sb
from seenbefore.cli.metrics import Metrics, serving


def address(process):
    return re.search(r"http://\S+", process.stderr.readline().decode())[0]


def scrape(url):
    """Each sample's value, by its name and its labels' values."""
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, timeout=PATIENCE) as page:
        families = text_string_to_metric_families(page.read().decode())
    return {
        (sample.name.removeprefix("seenbefore_"), *sample.labels.values()): sample.value
        for family in families
        for sample in family.samples
    }


def test_the_metrics_agree_with_the_outputs(plant, start):
    process = start("track - --by machine -o rows.csv --alerts alerts.csv --metrics-port 0")
    url = address(process)
    assert url.startswith("http://127.0.0.1:") and scrape(url) == {}
    process.stdin.write(plant.write_csv().encode())
    wait_until(lambda: sum(scrape(url).get(("rows_total", key), 0) for key in "abc") == len(plant))
    found, alerts = scrape(url), pl.read_csv("alerts.csv")
    for last in pl.read_csv("rows.csv").group_by("machine").last().iter_rows(named=True):
        for field in ("regime", "probability", "anomaly"):
            assert found[field, last["machine"]] == pytest.approx(last[field])
    counts = {name[1:]: count for name, count in found.items() if name[0] == "alerts_total" and count}
    assert counts and counts == {pair: len(rows) for pair, rows in alerts.group_by("key", "reason")}
    process.stdin.close()
    assert process.wait(PATIENCE) == 0


def test_a_resumed_feed_counts_from_zero_and_needs_no_file_of_alerts(pump, start, command):
    command("track - --state state", feed=pump[:1690].write_csv())
    process = start("track - --state state --metrics-port 0 --alert-on spike --alert-threshold 5")
    url = address(process)
    assert scrape(url) == {("rows_total", ""): 0, ("alerts_total", "", "spike"): 0}
    process.stdin.write(pump[1690:1701].write_csv().encode())
    wait_until(lambda: scrape(url)["rows_total", ""] == 11)
    assert scrape(f"{url}?name[]=seenbefore_alerts_total") == {("alerts_total", "", "spike"): 1}


def test_keys_and_names_stay_text_and_the_series_stay_few(pump):
    key, name = 'a"} 1\nfake{x="\\', "Süd \udcff"
    tracker, metrics = sb.Tracker(), Metrics([], ["spike"], {})
    tracker.update_many(pump[:1000])
    tracker.name([0], name)
    with serving(metrics, "127.0.0.1", 0) as url:
        for block in pump[1000:].iter_slices(100):
            run = tracker.update_many(block)
            metrics.add({key: run}, [], {key: sb.Alerts()})
            found = scrape(url)
            assert len(found) == 7 and {labels[1] for labels in found} == {key}
            assert found["in_regime", key, "Süd \\udcff"] == (run.name[-1] == name)


def test_a_port_in_use_is_refused_before_anything_is_written(pump, command):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        line = f"track - -o rows.csv --state state --metrics-port {taken.getsockname()[1]}"
        assert "cannot be served on port" in command(line, feed=pump.write_csv(), status=1).stderr
    assert [path.name for path in Path().iterdir()] == ["pump.csv"]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("pump.csv --metrics-port 0", "live feed"),
        ("- --metrics-host 127.0.0.1", "--metrics-port"),
        ("- --metrics-port 0 --metrics-host=", "needs an address"),
    ],
)
def test_flags_that_make_no_sense_are_refused(pump, command, line, message):
    assert message in command(f"track {line}", feed="", status=1).stderr


def test_a_missing_extra_is_answered_with_its_install_command(command, monkeypatch):
    monkeypatch.setitem(sys.modules, "prometheus_client", None)
    monkeypatch.delitem(sys.modules, "seenbefore.cli.metrics")
    assert 'pip install ".[prometheus]"' in command("track - --metrics-port 0", feed="", status=1).stderr
