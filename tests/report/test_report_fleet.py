import pickle
import re

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner
from report_pages import CHANNELS, calm, cycles, hosts, minutes, read, servers, unpacked, write_fleet

import seenbefore as sb
from seenbefore.alerts.ranking import ranked
from seenbefore.alerts.standing import Standing
from seenbefore.cli import main, summary
from seenbefore.cli.terminal import Screen
from seenbefore.report import Report
from seenbefore.report.overview import MOST_LISTED
from seenbefore.report.page import FEWEST_DETAILED, MOST_DETAILED

EMPTY = 255


@pytest.fixture
def page(tmp_path):
    return tmp_path / "page.html"


def standings_of(streams, blocks=1, **options):
    standings = {key: Standing(sb.Alerts()) for key in streams}
    trackers = {key: sb.Tracker(**options) for key in streams}
    for key, (values, times) in streams.items():
        for rows in np.array_split(np.arange(len(values)), blocks):
            names = CHANNELS if np.ndim(values) > 1 else None
            run = trackers[key].update_many(values[rows], time=times[rows], channels=names)
            standings[key].add(run, standings[key].alerts.turn(run).taken())
    return standings, trackers


def reasons(streams, blocks=1):
    return {entry.key: entry.reasons for entry in ranked(*standings_of(streams, blocks)).keys}


def test_a_fault_that_began_with_a_new_normal_is_over_when_its_channel_is_back():
    values = np.column_stack([calm(3000, seed) for seed in range(len(CHANNELS))])
    values[2000:, 0] += 30
    values[2000:2100, 1] = np.nan
    found = reasons({"host": (values, minutes(3000))})["host"]
    assert found[0].startswith(f"since 2024-03-02 09:20: {CHANNELS[0]} was")
    assert f"2024-03-02 09:20 for 100 min: {CHANNELS[1]} was missing" in found


@pytest.mark.parametrize("blocks", [1, 37])
def test_keys_are_ranked_by_what_is_wrong_now_then_by_what_was(blocks):
    found = [(key, words) for key, words in reasons(hosts(), blocks).items() if words]
    assert [key for key, _ in found] == ["new", "silent", "once", "spike"]
    patterns = [
        r"since 2024-03-01 16:40: x0 was (69|7[01])[.\d]*, expected 40",
        "silent for 10 hours",
        r"2024-03-01 10:00 for 100 min: x0 was (69|7[01])[.\d]*, expected 40",
        "2024-03-01 15:00 for 60 s: x0 was 500, expected 40",
    ]
    assert all(re.match(pattern, words[0]) for pattern, (_, words) in zip(patterns, found, strict=True))


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(1, 5))])
def test_two_incidents_rank_first_among_300_hosts_and_hardly_another_is_flagged(seed):
    streams = servers(300, seed)
    streams["web17"][0][1500:1524, 1] *= 4
    streams["web230"][0][1100:1140, 0] += 35
    found = reasons(streams)
    assert set(list(found)[:2]) == {"web17", "web230"}
    assert "latency was" in found["web17"][0] and "cpu was" in found["web230"][0]
    assert sum(map(bool, found.values())) <= 5


@pytest.mark.parametrize("seed", range(5))
def test_a_host_that_is_pinned_again_or_climbs_is_at_the_top(seed):
    streams = servers(40, seed)
    for rows in (slice(900, 950), slice(-40, None)):
        streams["web30"][0][rows, 0] = 95 + calm(2016)[rows] - 40
    cpu = streams["web31"][0][:, 0]
    cpu[-400:] += np.linspace(0, 1, 400) * (100 - cpu[-400:])
    found = reasons(streams)
    assert set(list(found)[:2]) == {"web30", "web31"}
    assert all(re.match("since .*: cpu was", found[key][0]) for key in ("web30", "web31"))


@pytest.mark.parametrize("silent", [1, 6, 9])
def test_silent_hosts_are_flagged_however_many_they_are(silent):
    streams = servers(10, 0)
    for key in list(streams)[:silent]:
        streams[key] = [column[:-576] for column in streams[key]]
    found = reasons(streams)
    assert {key for key in found if found[key][:1] == ["silent for 2 days"]} == set(list(streams)[:silent])


def test_a_clock_that_is_far_ahead_silences_no_other_key():
    streams = servers(6, 0)
    streams["web0"][1] = streams["web0"][1] + 10**6
    streams["web1"][1][-1] += 10**6
    assert not any("silent" in words for own in reasons(streams).values() for words in own)


def test_one_incident_across_hosts_is_told_once_and_by_the_channel_that_mattered():
    streams = servers(30, 1)
    for at in range(8):
        values = streams[f"web{at}"][0]
        values[:, 2] = np.arange(len(values)) == 1500
        values[1500:1530, 1] *= 4
    ranking, ((words, keys),) = ranked(*standings_of(streams))
    assert words == "2024-03-06 05:00: latency up in 8 keys" and set(keys) == {f"web{at}" for at in range(8)}
    assert all(": latency was" in entry.reasons[0] for entry in ranking[:8])


def test_a_first_weekend_is_told_once_and_flags_no_host_once_it_is_over():
    streams = servers(30, 3)
    for values, _ in streams.values():
        values[1270:1370, 0] -= 25
    ranking, shared = ranked(*standings_of(streams))
    assert shared[0].words.endswith("cpu down in 30 keys") and sum(bool(one.concerns) for one in ranking) <= 2


def table_of(streams):
    frames = (
        pl.DataFrame(values, CHANNELS).with_columns(host=pl.lit(key), time=times.astype("M8[ms]"))
        for key, (values, times) in streams.items()
    )
    return pl.concat(frames).sort("time")


def test_on_a_second_day_a_silent_host_and_one_still_pinned_are_both_flagged(page, monkeypatch):
    monkeypatch.chdir(page.parent)
    streams = servers(8, 2)
    streams["web3"][0][1600:, 0] = 55 + calm(416)
    table = table_of(streams)
    table[: 8 * 1728].write_csv("first.csv")
    table[8 * 1728 :].filter(pl.col("host") != "web5").write_csv("second.csv")
    for name in ("first", "second"):
        said = CliRunner().invoke(main, f"track {name}.csv --by host --state s --report {page.name}").output
    entries = read(page)["fleet"]["keys"]
    found = {entry["key"]: entry["reasons"][0]["words"] for entry in entries if entry["reasons"]}
    assert len(entries) == 8 and found["web5"] == "silent for 24 hours"
    assert found["web3"].startswith("since 2024-03-06 13:20: cpu was 9")
    assert "8 keys, of which 2 need attention" in said and "silent for 24 hours" in said


def test_a_visit_is_a_concern_only_while_it_is_overdue():
    values = np.r_[cycles(2000, visit=50)[:, 0], cycles(600, visit=600)[:, 0]]
    streams = {"over": np.r_[values, 10 + cycles(30)[:, 0]], "lasting": np.r_[cycles(30)[:, 0], values]}
    found = reasons({key: (rows, minutes(len(rows))) for key, rows in streams.items()})
    assert {key: any("overdue" in one for one in words) for key, words in found.items()} == {
        "lasting": True,
        "over": False,
    }


def test_the_overview_has_totals_and_timelines_on_one_clock(page):
    streams = hosts()
    write_fleet(page, streams)
    fleet = read(page)["fleet"]
    assert [entry["key"] for entry in fleet["keys"]] == list(reasons(streams))
    assert (fleet["keyCount"], fleet["concernedCount"], fleet["gapCount"]) == (30, 4, 1)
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
    coarse = [stream["buckets"]["isCoarse"] for stream in content["streams"]]
    assert coarse == [False] * MOST_DETAILED + [True] * (MOST_LISTED - MOST_DETAILED)
    assert {stream["key"] for stream in content["streams"][:4]} == {"new", "silent", "spike", "once"}


@pytest.mark.slow
def test_a_thousand_busy_keys_make_a_small_page(page):
    values = 3 * cycles(3000, width=12, visit=40)
    values[700::150] += 200
    write_fleet(page, dict.fromkeys(range(1000), (values, minutes(3000))), remember=4, lags=0)
    assert page.stat().st_size < 10_000_000


def test_a_wide_fleet_makes_a_small_page(page):
    write_fleet(page, dict.fromkeys(range(14), (cycles(540, width=256), None)), remember=2, lags=0)
    assert page.stat().st_size < 10_000_000
    assert sum(not one["buckets"]["isCoarse"] for one in read(page)["streams"]) == FEWEST_DETAILED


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
    standings, trackers = standings_of(streams, timescale=1)
    summary.show_trackers(Screen(), trackers, brief=True, standings=standings)
    said, entries = " ".join(capsys.readouterr().out.split()), read(page)["fleet"]["keys"][:5]
    expected = [words for one in entries for words in (one["key"], *(own["words"] for own in one["reasons"]))]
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
    assert "30 keys, of which 4 need attention" in said
    keys = [entry["key"] for entry in read(page)["fleet"]["keys"][:5]]
    assert re.search(".*".join(f"\n{key} " for key in keys), said, re.DOTALL)
