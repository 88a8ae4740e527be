import pickle
import re

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner
from report_pages import calm, cycles, hosts, minutes, read, unpacked, write_fleet

import seenbefore as sb
from seenbefore.cli import main, summary
from seenbefore.cli.terminal import Screen
from seenbefore.report import Report
from seenbefore.alerts.ranking import Standing, ranked
from seenbefore.report.overview import MOST_LISTED
from seenbefore.report.page import FEWEST_DETAILED, MOST_DETAILED

EMPTY = 255


@pytest.fixture
def page(tmp_path):
    return tmp_path / "page.html"


def reasons(streams, blocks=1):
    standings = {key: Standing() for key in streams}
    for key, (values, times) in streams.items():
        tracker = sb.Tracker(timescale=1)
        for rows in np.array_split(np.arange(len(values)), blocks):
            standings[key].add(tracker.update_many(values[rows], time=times[rows]))
    return {entry.key: entry.reasons for entry in ranked(standings)}


@pytest.mark.parametrize("blocks", [1, 37])
def test_keys_are_ranked_by_what_is_wrong_now_then_by_what_was(blocks):
    found = reasons(hosts(), blocks)
    assert set(list(found)[:2]) == {"new", "silent"}
    assert list(found)[2:5] == ["spike", "once", "gap"]
    assert found.pop("spike")[0].startswith("x0 was 500, expected ")
    assert {key: words for key, words in found.items() if words} == {
        "new": ["in a new regime"],
        "silent": ["silent for 10h"],
        "once": ["1 regime seen only once"],
        "gap": ["1 gap"],
    }


def test_a_glitch_that_becomes_a_regime_is_still_a_spike():
    values = calm(3000)
    for row in (1000, 1700, 2400):
        values[row : row + 6] += 400
    (words,) = reasons({"glitching": (values, minutes(3000))}).values()
    assert words[0].startswith("x0 was 4")


def test_a_slight_change_comes_after_a_plain_one_that_is_over():
    slight, plain = calm(4000), calm(4000)
    slight[2000:] += 0.5
    plain[2000:2100] += 30
    found = reasons({"slight": (slight, minutes(4000)), "plain": (plain, minutes(4000))})
    assert list(found.items()) == [("plain", ["1 regime seen only once"]), ("slight", ["1 slight change"])]


def test_an_overdue_visit_is_urgent_only_while_it_lasts():
    values = np.r_[cycles(2000, visit=50)[:, 0], cycles(600, visit=600)[:, 0]]
    streams = {"over": np.r_[values, 10 + cycles(30)[:, 0]], "lasting": np.r_[cycles(30)[:, 0], values]}
    found = reasons({key: (rows, minutes(len(rows))) for key, rows in streams.items()})
    assert list(found.items()) == [("lasting", ["in an overdue visit"]), ("over", ["1 overdue visit"])]


def test_the_overview_has_totals_and_timelines_on_one_clock(page):
    streams = hosts()
    write_fleet(page, streams)
    fleet = read(page)["fleet"]
    assert [entry["key"] for entry in fleet["keys"]] == list(reasons(streams))
    assert (fleet["keyCount"], fleet["concernedCount"], fleet["gapCount"]) == (30, 5, 1)
    assert fleet["rows"] == sum(len(values) for values, _ in streams.values())
    cells = {entry["key"]: unpacked(entry["cells"], "u1").reshape(3, 100) for entry in fleet["keys"]}
    assert np.flatnonzero(cells["silent"][0] == EMPTY).tolist() == list(range(50, 100))
    assert np.flatnonzero(cells["gap"][0] == EMPTY).tolist() == list(range(42, 66))
    assert np.flatnonzero(cells["new"][0]).tolist() == list(range(83, 100))
    assert cells["spike"][2].argmax() == 75


def test_a_small_timeline_draws_the_channel_in_which_something_happened(page):
    cycling, spiking = (np.column_stack([calm(1200, seed) for seed in range(3)]) for _ in range(2))
    cycling[:, 2] = cycles(visit=120)[:, 0]
    spiking[:, 0], spiking[900, 1] = cycles()[:, 0], 500
    write_fleet(page, {"cycling": (cycling, None), "spiking": (spiking, None)})
    assert {entry["key"]: entry["channel"] for entry in read(page)["fleet"]["keys"]} == {
        "cycling": "x2",
        "spiking": "x1",
    }


def test_keys_with_one_row_or_no_values_are_listed(page):
    write_fleet(page, {None: ([1.0], minutes(1)), "empty": (np.full(9, np.nan), minutes(9))})
    fleet = read(page)["fleet"]
    assert ([entry["key"] for entry in fleet["keys"]], fleet["axis"]["kind"]) == (["", "empty"], "date")


@pytest.mark.slow
def test_of_over_a_thousand_keys_the_last_to_appear_can_come_first(page):
    write_fleet(page, hosts(MOST_LISTED + 10), remember=2)
    content = read(page)
    assert page.stat().st_size < 10_000_000
    assert (content["fleet"]["keyCount"], len(content["fleet"]["keys"])) == (MOST_LISTED + 10, MOST_LISTED)
    assert len(content["streams"]) == MOST_DETAILED
    assert {stream["key"] for stream in content["streams"][:5]} == {"new", "silent", "spike", "once", "gap"}


def test_a_wide_fleet_makes_a_small_page(page):
    write_fleet(page, dict.fromkeys(range(14), (cycles(540, width=256), None)), remember=2, lags=0)
    assert page.stat().st_size < 10_000_000
    assert len(read(page)["streams"]) == FEWEST_DETAILED


def test_the_first_keys_give_up_memory_as_a_fleet_grows_and_keep_their_spikes(page):
    values, tracker, report = calm(30_000), sb.Tracker(timescale=1), Report()
    values[12_345] = 500
    report.add(tracker.update_many(values), 0)
    alone, short = len(pickle.dumps(report._recordings[0])), sb.Tracker().update_many([1.0, 2.0])
    for key in range(1, 600):
        report.add(short, key)
    assert len(pickle.dumps(report._recordings[0])) < alone / 10
    report.write(page, dict.fromkeys(range(600), tracker))
    assert unpacked(read(page)["streams"][0]["buckets"]["high"]).max() == 500


@pytest.mark.parametrize("keys", [["cycling", "spike", "new"], list(hosts(26))])
def test_the_terminal_lists_keys_in_the_pages_order_with_its_reasons(page, capsys, keys):
    streams = {key: hosts(26)[key] for key in keys}
    write_fleet(page, streams)
    trackers, standings = {key: sb.Tracker(timescale=1) for key in keys}, {key: Standing() for key in keys}
    for key, (values, times) in streams.items():
        standings[key].add(trackers[key].update_many(values, time=times))
    summary.show_trackers(Screen(), trackers, brief=True, standings=standings)
    said, entries = capsys.readouterr().out, read(page)["fleet"]["keys"][:5]
    expected = [words for entry in entries for words in (f"\n{entry['key']}", *entry["reasons"])]
    assert re.search(".*".join(map(re.escape, expected)), said, re.DOTALL)


def test_the_command_ranks_its_keys(page):
    columns = (
        {"host": key, "time": times.astype("M8[ms]"), "cpu": cpu} for key, (cpu, times) in hosts().items()
    )
    pl.concat(map(pl.DataFrame, columns)).write_csv(table := page.with_suffix(".csv"))
    said = (
        CliRunner()
        .invoke(main, ["track", str(table), "--by", "host", "--timescale", "1", "--report", str(page)])
        .output
    )
    assert "30 keys, of which 5 need attention" in said
    keys = [entry["key"] for entry in read(page)["fleet"]["keys"][:5]]
    assert re.search(".*".join(f"\n{key} " for key in keys), said, re.DOTALL)
