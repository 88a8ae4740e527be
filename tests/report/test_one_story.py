"""Every count, event and reason on a page agrees with its shading and its incidents."""

import re
from collections import Counter

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner
from report_pages import CHANNELS, merging, minutes, read, servers, unpacked, write
from rescaling import rescaled

import seenbefore as sb
from seenbefore.cli import main
from seenbefore.report import Report
from seenbefore.simulate import recurring


@pytest.fixture
def page(tmp_path):
    return tmp_path / "page.html"


def check_labels(labels, gaps):
    edges, regimes = unpacked(labels["stripes"]["edges"]), labels["stripes"]["regimes"]
    shaded = list(zip(edges[1:-1], regimes, regimes[1:], strict=False))
    changes = [one for one in labels["events"] if one["previous"] is not None]
    assert [(one["place"], one["previous"], one["regime"]) for one in changes] == shaded
    assert [one["regime"] for one in changes if one["kind"] == "new"] == list(dict.fromkeys(regimes))[1:]
    assert (labels["regimeCount"], labels["changeCount"]) == (len(set(regimes)), len(shaded))
    assert labels["eventCount"] == len(labels["events"])
    assert sum(one["kind"] == "gap" for one in labels["events"]) == gaps
    for event in labels["events"]:
        assert event["regime"] == regimes[min(edges.searchsorted(event["place"], "right"), len(regimes)) - 1]
    ids, pairs = [card["id"] for card in labels["cards"]], Counter(pair[1:] for pair in shaded)
    assert {card["id"]: card["visits"] for card in labels["cards"]}.items() <= Counter(regimes).items()
    assert labels["follows"] == [[pairs[before, after] for after in ids] for before in ids]
    assert len(ids) < len(set(regimes)) or sum(card["share"] for card in labels["cards"]) == pytest.approx(1)


def eventful(seed):
    random = np.random.default_rng(seed)
    width, regimes = random.integers(1, 4), random.integers(2, 6)
    values = recurring(6000, regimes=regimes, duration=random.integers(60, 600), seed=seed).values[:, :width]
    for start in random.integers(600, 5900, 3):
        values[start : start + random.integers(1, 60), 0] += random.choice([-60, 60])
    return values, minutes(6000, gap_at=random.integers(1000, 5000)) if seed % 2 else None


@pytest.mark.parametrize("seed", range(24))
def test_a_streams_page_tells_one_story(page, seed):
    values, times = eventful(seed) if seed > 1 else ([merging(), rescaled(1)[0]][seed], None)
    write(page, values, blocks=1 + seed % 5, tracker=sb.Tracker(), time=times)
    (stream,) = read(page)["streams"]
    check_labels(stream, stream["gapCount"])
    alerts = sb.Alerts()
    alerts.update(sb.Tracker().update_many(values, time=times))
    listed = sorted((one["row"], one["pattern"]) for one in stream["incidents"])
    assert listed == [(one.start, one.pattern) for one in alerts.incidents] and stream[
        "incidentCount"
    ] == len(listed)
    buckets = stream["buckets"]
    low, high = (
        unpacked(buckets[field]).reshape(-1, len(values)) for field in ("expectedLow", "expectedHigh")
    )
    for incident in stream["incidents"]:
        at = incident["channel"], unpacked(buckets["edges"]).searchsorted(incident["peak"])
        assert incident["place"] <= incident["peak"] <= incident["end"]
        assert incident["expected"] == pytest.approx((low[at] + high[at]) / 2, abs=1e-6)
        assert incident["score"] < 6 or not low[at] <= incident["value"] <= high[at]


@pytest.mark.parametrize("seed", range(3, 15, 2))
def test_the_terminal_tells_the_pages_story(page, seed):
    values, times = eventful(seed)
    pl.DataFrame(values).with_columns(time=times.astype("M8[ms]")).write_csv(
        table := page.with_suffix(".csv")
    )
    said = " ".join(CliRunner().invoke(main, ["track", str(table), "--report", str(page)]).output.split())
    (stream,) = read(page)["streams"]
    assert (
        f" {stream['regimeCount']} regimes in 6,000 rows" in said
        and f" {stream['eventCount']} events" in said
    )
    for card in stream["cards"]:
        assert f" {card['id']} {card['share']:.1%} {card['visits']} {card['usual'] or '-'} " in said
    for event in stream["events"][-8:]:
        when = str(np.datetime64(int(event["place"]), "s")) + ".000"
        move = "" if event["previous"] is None else f"{event['previous']} to "
        assert f"{when} {event['kind']} {move}{event['regime']}" in said


@pytest.mark.parametrize("seed", range(4))
def test_each_reason_in_a_fleet_is_an_incident_on_that_keys_page(page, seed):
    random, streams, report, trackers = np.random.default_rng(seed), servers(60, seed), Report(), {}
    for key, (values, times) in streams.items():
        start = random.integers(900, 2010)
        values[start : start + random.integers(3, 90), random.integers(3)] += 150
        trackers[key] = sb.Tracker()
        report.add(trackers[key].update_many(values, time=times, channels=CHANNELS), key)
    report.write(page, trackers)
    content = read(page)
    assert (
        content["fleet"]["concernedCount"]
        == sum(bool(one["reasons"]) for one in content["fleet"]["keys"])
        > 55
    )
    for entry, stream in zip(content["fleet"]["keys"], content["streams"], strict=True):
        assert entry["key"] == stream["key"]
        for reason in (one for one in entry["reasons"] if one["row"] is not None):
            mark = reason["raised"] or reason["row"]
            (incident,) = [one for one in stream["incidents"] if (one["raised"] or one["row"]) == mark]
            when = str(np.datetime64(int(incident["place"]), "s"))[:16].replace("T", " ")
            words = re.escape(CHANNELS[incident["channel"]] + incident["words"])
            assert re.fullmatch(f"(since {when}|{when} for {incident['lasted']}): {words}", reason["words"])


def test_each_of_a_segmentations_answers_tells_its_own_story(page):
    values, times = eventful(3)
    found = sb.segment(values, time=times)
    found.report(page)
    (stream,) = read(page)["streams"]
    answers = [stream, *stream["alternatives"]]
    assert len(answers) > 2 and ["lanes" in one for one in answers] == [True] + [False] * (len(answers) - 1)
    for labels, answer in zip(answers, [found, *found.alternatives], strict=False):
        check_labels(labels, stream["gapCount"])
        assert labels["stripes"]["regimes"] == answer.labels[np.diff(answer.labels, prepend=-1) != 0].tolist()
