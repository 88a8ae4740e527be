import io
import json
from pathlib import Path

import envelopes
import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from rescaling import rescaled

import seenbefore as sb


def contents():
    return {path.name: path.read_bytes() for path in Path().iterdir()}


def json_lines(text):
    return list(map(json.loads, text.splitlines()))


def moves_of(event):
    return [move._asdict() | {"description": event.descriptions.get(move.channel)} for move in event.channels]


def timed(values):
    return pl.DataFrame(
        {
            "time": np.datetime_as_string(np.datetime64("2024-03-01T00:00") + np.arange(len(values))),
            "x": values,
        }
    )


def test_outputs_equal_the_library_across_blocks(pump, command, small_blocks):
    command("track pump.csv -o out.csv --events events.jsonl --segments visits.csv --alerts alerts.jsonl")
    run = sb.Tracker().update_many(pump)
    assert_frame_equal(pl.read_csv("out.csv"), run.to_frame().fill_nan(None), check_exact=True)
    assert_frame_equal(pl.read_csv("visits.csv"), run.segments())
    events = json_lines(Path("events.jsonl").read_text())
    assert len(events) > 10
    for written, event in zip(events, run.events, strict=True):
        assert written.pop("channels") == moves_of(event)
        assert written == {field: getattr(event, field) for field in written}
    alerts = {alert["row"]: alert for alert in json_lines(Path("alerts.jsonl").read_text())}
    assert list(alerts) == [alert.row for alert in sb.Alerts().update(run)]
    spike = alerts[1700]
    assert (spike["reason"], spike["time"]) == ("spike", pump["time"][1700])
    assert spike["channels"][0]["channel"] == "pressure"


def test_a_csv_of_events_holds_the_channels_as_json(pump, command):
    events = pl.read_csv(io.StringIO(command("track pump.csv --events -").stdout))
    first = next(at for at, kind in enumerate(events["kind"]) if kind == "new")
    assert json.loads(events["channels"][first]) == moves_of(sb.Tracker().update_many(pump).events[first])
    assert events.columns == [
        *("kind", "regime", "previous", "start", "detected", "start_time", "detected_time", "visits"),
        *("last_seen", "last_seen_time", "nearest", "usual_duration", "channels"),
    ]


def test_a_channel_with_no_value_yet_is_null_in_the_events(pump, command):
    pump.with_columns(late=pl.when(pl.int_range(pl.len()) > 2500).then("flow")).write_csv("late.csv")
    events = pl.read_csv(io.StringIO(command("track late.csv --events -").stdout)).filter(kind="new")
    late = json.loads(events["channels"][0])[-1]
    assert late == {"channel": "late", "before": None, "after": None, "size": 0, "description": None}


@pytest.mark.parametrize("remember", [20, 2, 0])
def test_segments_of_a_rescaled_fleet_are_each_keys_hindsight(command, small_blocks, remember):
    frames = dict(zip("abc", map(timed, rescaled(3, remember=remember)), strict=True))
    fleet = pl.concat(frame.with_columns(key=pl.lit(key)) for key, frame in frames.items())
    fleet.sort("time").write_csv("fleet.csv")
    command(f"track fleet.csv --by key --remember {remember} --segments visits.csv")
    for key, frame in frames.items():
        expected = sb.Tracker(remember=remember).update_many(frame).segments()
        assert_frame_equal(pl.read_csv("visits.csv").filter(key=key).drop("key"), expected)


@pytest.mark.parametrize("resumed", [False, True])
def test_a_rescale_in_a_later_file_or_after_resuming_revises_every_row_of_the_command(
    command, small_blocks, resumed
):
    frame, tracker = timed(rescaled(1)[0]), sb.Tracker()
    frame[:150].write_csv("one.csv")
    frame[150:].write_csv("two.csv")
    first = tracker.update_many(frame[:150])
    if resumed:
        command("track one.csv --state state")
    else:
        tracker.restart()
    result = command(f"track {'--state state' if resumed else 'one.csv'} two.csv --segments visits.csv")
    second, visits = tracker.update_many(frame[150:]), pl.read_csv("visits.csv")
    assert first.change_log.timescale != tracker.timescale
    assert f"judged in blocks of {tracker.timescale} rows" in result.stdout
    assert_frame_equal(visits.filter(pl.col("start") >= 150).drop("file", strict=False), second.segments())
    if not resumed:
        rows = dict(visits.group_by("regime").agg(pl.sum("duration")).rows())
        assert rows == {regime.id: regime.rows for regime in tracker.regimes}


def test_live_segments_cover_every_row_through_a_rescale(command):
    for frame in map(timed, rescaled(3)):
        visits = pl.read_csv(io.StringIO(command("track - --segments -", feed=frame.write_csv()).stdout))
        assert [0, *visits["end"]] == [*visits["start"], len(frame)]
        assert visits["start_time"].to_list() == frame["time"].gather(visits["start"]).to_list()
        run = sb.Tracker().update_many(frame)
        assert len(visits) > 5 and visits["duration"].min() > 0
        # Each has the id that the live labels had just before its end was known.
        known_at = {
            event.start: event.previous
            for event in run.events
            if event.is_change or event.regime != event.previous
        }
        assert all(known_at[end] == regime for regime, end in visits.select("regime", "end").rows()[:-1])


def test_the_summary_puts_a_rhythm_in_words(command):
    values = rescaled(1)[0]
    timed(values).write_csv("wave.csv")
    assert all(words in command("track wave.csv").stdout for words in (", cycle 16", "x: a cycle of about"))


@pytest.mark.parametrize(
    "damage", [{"alerts": 3}, {"alerts": [[[], {}]]}, {"journal": ["x", 1]}, {"journal": []}]
)
def test_a_damaged_header_is_refused(command, damage):
    header, body = envelopes.unpack(sb.Tracker().to_bytes())
    Path("state").write_bytes(envelopes.pack(header | damage, body))
    assert "state: the state is damaged" in command("regimes state", status=1).stderr


def test_the_summary_says_what_was_taken(pump, command):
    pump.with_columns(note=pl.lit("ok"), spare=1.5).write_csv("wide.csv")
    result = command("track wide.csv --ignore spare")
    for words in ("Channels: flow, pressure", "Time: time", "note (text)", "spare (ignored)", "3,000 rows"):
        assert words in result.stdout
    assert sb.Tracker().update_many(pump).events[-1].start_time in result.stdout
    assert not result.stderr


def test_data_have_standard_output_to_themselves(pump, command):
    result = command("track pump.csv -o -")
    assert pl.read_csv(io.StringIO(result.stdout)).shape == (3000, 5)
    assert "Channels: flow, pressure" in result.stderr


def test_options_and_quantiles_reach_the_tracker(pump, command):
    flags = "--remember 2 --covariance [[1,0],[0,4]] --lags 0 --timescale 2 --switch-rate 0.02"
    command(f"track pump.csv -o out.parquet --quantiles 0.01,0.99 {flags}")
    tracker = sb.Tracker(remember=2, covariance=[[1, 0], [0, 4]], lags=0, timescale=2, switch_rate=0.02)
    expected = tracker.update_many(pump, quantiles=[0.01, 0.99]).to_frame().fill_nan(None)
    assert "flow_q0.01" in expected.columns
    assert_frame_equal(pl.read_parquet("out.parquet"), expected)


@pytest.mark.parametrize("live", [False, True])
@pytest.mark.parametrize("by", ["", "--by machine"])
def test_a_resumed_run_equals_the_unbroken_one(plant, command, by, live):
    def outputs(frame, flags):
        frame.write_csv("part.csv")
        source, feed = ("-", frame.write_csv()) if live else ("part.csv", None)
        alerts = "--alerts alerts.jsonl --alert-warm-up 50 --alert-threshold 2"
        result = command(f"track {source} -o - {alerts} {by} {flags}", feed=feed)
        found = json_lines(Path("alerts.jsonl").read_text())
        Path("alerts.jsonl").unlink()
        return result.stdout.splitlines()[1:], found

    is_odd = pl.int_range(pl.len()).is_between(1690, 1720) | pl.int_range(pl.len()).is_between(2600, 2620)
    plant = plant.with_columns(pl.col("flow") + 500 * is_odd)
    rows, alerts = outputs(plant, "--state whole")
    first, second = (outputs(part, "--state parts") for part in (plant[:1701], plant[1701:]))
    assert first[0] + second[0] == rows
    assert first[1] and second[1] and first[1] + second[1] == alerts


def test_several_files_are_separate_recordings(pump, command):
    pump[:1500].write_csv("one.csv")
    pump[1500:].select("pressure", "time", "flow").write_csv("two.csv")
    command("track one.csv two.csv -o out.csv --segments visits.csv")
    tracker = sb.Tracker()
    runs = [tracker.update_many(pump[:1500])]
    tracker.restart()
    runs.append(tracker.update_many(pump[1500:]))
    output, visits = pl.read_csv("out.csv"), pl.read_csv("visits.csv")
    np.testing.assert_array_equal(output["log_density"], np.concatenate([run.log_density for run in runs]))
    assert output["file"].to_list() == ["one.csv"] * 1500 + ["two.csv"] * 1500
    assert visits.filter(file="two.csv").select("start", "complete").row(0) == (1500, False)
    assert visits["duration"].sum() == 3000


def test_each_key_equals_its_own_tracker(plant, command, small_blocks):
    command("track plant.csv --by machine -o out.csv --events events.csv --segments visits.csv --state fleet")
    output, events, visits = map(pl.read_csv, ("out.csv", "events.csv", "visits.csv"))
    assert_frame_equal(output.select("time", "machine"), plant.select("time", "machine"))
    assert events["detected_time"].is_sorted()
    for key in "abc":
        run = sb.Tracker().update_many(plant.filter(machine=key).drop("machine"))
        assert_frame_equal(output.filter(machine=key).drop("machine"), run.to_frame().fill_nan(None))
        assert_frame_equal(visits.filter(machine=key).drop("machine"), run.segments())
        assert events.filter(machine=key)["start_time"].to_list() == [one.start_time for one in run.events]
        assert sb.Fleet.load("fleet")[key].rows == len(run)


def test_a_key_named_like_a_result_is_kept(plant, command):
    plant.rename({"machine": "regime"}).write_csv("clash.csv")
    command("track clash.csv --by regime -o out.csv")
    assert pl.read_csv("out.csv")["input_regime"].to_list() == plant["machine"].to_list()


def test_no_learn_learns_nothing_and_leaves_new_keys_unscored(plant, command):
    plant.filter(pl.col("machine") != "c").write_csv("known.csv")
    command("track known.csv --by machine --state fleet")
    before = [regime.mean.tolist() for regime in sb.Fleet.load("fleet")["a"].regimes]
    result = command("track plant.csv --by machine --state fleet --no-learn -o out.csv")
    assert result.stderr.count("key 'c'") == 1
    assert pl.read_csv("out.csv")["regime"].is_null().to_list() == (plant["machine"] == "c").to_list()
    assert [regime.mean.tolist() for regime in sb.Fleet.load("fleet")["a"].regimes][: len(before)] == before


def test_names_show_in_every_output(pump, command):
    command("track pump.csv --state state")
    assert "0 idle" in command("regimes state --name 0=idle --name 1,2=busy").stdout
    flags = "-o out.csv --events events.csv --segments visits.csv --alerts alerts.jsonl --alert-threshold 1"
    assert "1 busy" in command(f"track pump.csv --state state --restart {flags}").stdout
    for table in (*map(pl.read_csv, ("out.csv", "events.csv", "visits.csv")), pl.read_ndjson("alerts.jsonl")):
        assert {(0, "idle"), (1, "busy")} <= set(table.select("regime", "name").rows())
    assert "idle" not in command("regimes state --name 0=").stdout


def test_a_fleet_is_named_a_key_at_a_time(plant, command, small_blocks):
    command("track plant.csv --by machine --state fleet")
    assert "--key" in command("regimes fleet --name 0=idle", status=1).stderr
    assert "no key 'z'" in command("regimes fleet --key z", status=1).stderr
    command("regimes fleet --key b --name 0=idle")
    plant.sort("machine", maintain_order=True).write_csv("sorted.csv")  # The first blocks have no names.
    command("track sorted.csv --by machine --state fleet --restart -o out.csv")
    named = pl.read_csv("out.csv", infer_schema_length=None).drop_nulls("name")
    assert set(named.select("machine", "name").rows()) == {("b", "idle")}


def test_users_text_stays_text(plant, command):
    odd = "[/b][red]:smile:\x1b[2J\x9b"
    plant.with_columns(pl.col("machine") + odd).rename({"flow": odd}).write_csv("odd.csv")
    results = [
        command("track odd.csv --by machine --state fleet"),
        command("regimes fleet --key", f"a{odd}", "--name", f"0={odd}"),
        command("track odd.csv --columns", f"x{odd}", status=1),
        command("track", odd, status=1),
    ]
    for result in results:
        assert r"[/b][red]:smile:\x1b[2J\x9b" in result.output
        assert not {"\x1b", "\x9b"} & set(result.output)


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("track absent.csv", "absent.csv: No such file"),
        ("track .", "Is a directory"),
        ("track pump.csv --columns nope", "no column 'nope'"),
        ("track pump.csv --lags many", "lags must be"),
        ("track pump.csv --covariance 1,2,3", "covariance"),
        ("track pump.csv --timescale 0", "timescale must be"),
        ("track pump.csv --quantiles 0.5", "--output"),
        ("track pump.csv --quantiles 2 -o out.csv", "between 0 and 1"),
        ("track pump.csv --alerts out.csv --alert-quiet -1", "quiet period"),
        ("track pump.csv --no-learn", "--state"),
        ("track pump.csv -o pump.csv", "same file"),
        ("track pump.csv plant.csv --report plant.csv", "same file"),
        ("track pump.csv -o - --events -", "only one"),
        ("track pump.csv --state -", "name of a file"),
        ("track pump.csv --report absent/page.html", "no such folder"),
        ("track pump.csv -", "only input"),
        ("track pump.csv --state plant.csv", "not a state"),
        ("track pump.csv --state state --remember 3", "saved with --remember 20"),
        ("track plant.csv --state state --by machine", "leave out --by"),
        ("track pump.csv bad.csv --state state -o out.csv --events new.csv", "line 2901, column 'flow'"),
        ("regimes absent", "No such file"),
        ("regimes state --name on", "1,3=on"),
        ("regimes state --name 0=idle --name 99=on", "no regime 99"),
        ("regimes state --key a", "leave out --key"),
    ],
)
def test_an_error_is_one_message_and_changes_no_file(plant, command, small_blocks, line, words):
    plant.with_columns(plant["flow"].cast(pl.String).scatter(2899, "broken")).write_csv("bad.csv")
    plant[:200].write_csv("short.csv")
    command("track short.csv --state state -o out.csv")
    before = contents()
    result = command(line, status=1)
    assert words in result.stderr
    assert len(result.stderr.splitlines()) == 1
    assert contents() == before


def test_a_malformed_line_of_a_feed_is_a_missing_row(command):
    result = command("track - -o -", feed="flow\n1.5\n2.5\n1.7\nbroken\n1e200\n1.9\n")
    missing = pl.read_csv(io.StringIO(result.stdout))["anomaly"].is_null().to_list()
    assert missing == [False, False, False, True, True, False]
    assert "line 5" in result.stderr and "line 6" in result.stderr


def test_a_resumed_feed_adds_to_its_outputs(pump, command):
    for part in (pump[:100], pump[100:200]):
        command("track - --state state -o out.csv", feed=part.write_csv())
    assert pl.read_csv("out.csv")["time"].to_list() == pump["time"][:200].to_list()
    error = command("track - --state state", feed="level\n1.5\n2.5\n", status=1).stderr
    assert "state has the channels 'flow', 'pressure'" in error


def test_a_tracker_that_learned_from_arrays_can_be_resumed(pump, command):
    tracker = sb.Tracker()
    tracker.update_many(pump.drop("time").to_numpy())
    tracker.save("state")
    command("track pump.csv --state state")
    assert sb.Tracker.load("state").channels == ("flow", "pressure")


@pytest.mark.parametrize("by", ["", "--by machine"])
def test_the_report_is_written(plant, command, small_blocks, by):
    command(f"track plant.csv --report page.html {by}")
    assert "pressure" in Path("page.html").read_text(encoding="utf-8")


def test_the_summary_lists_inputs_apart_from_channels(command, pump):
    command("track pump.csv --inputs flow --state pump.state")
    lines = command("track pump.csv --state pump.state --restart").stdout.splitlines()
    assert lines[:2] == ["Channels: pressure", "Inputs: flow"]
    assert any("with flow held" in line for line in lines)


def test_the_demo_shows_a_gain_and_overwrites_nothing(command):
    Path("seenbefore-demo.html").write_text("mine")
    lines = command("demo").stdout.splitlines()
    assert "simulated" in lines[0]
    remembering, forgetting = (float(line.split()[-1]) for line in lines if line.startswith("with"))
    assert 0 < remembering < forgetting
    assert any(line.startswith("3 regimes") for line in lines) and any(" idle " in line for line in lines)
    assert any("spike: pressure" in line for line in lines)
    night, _, afternoon, _ = (float(line.split()[2]) for line in lines if line.startswith("2025-03-31"))
    assert (night, afternoon) == pytest.approx((37, 43), abs=1)
    assert Path("seenbefore-demo.html").read_text() == "mine"
    assert "simulated" in Path("seenbefore-demo-2.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("earlier", ["zoned.parquet", "pump.csv"])
def test_times_from_a_state_fit_the_type_of_this_input(pump, command, earlier):
    zoned = pump.with_columns(pl.col("time").str.to_datetime(time_zone="Europe/Paris"))
    zoned.write_parquet("zoned.parquet")
    command(f"track {earlier} --state state")
    command("track zoned.parquet --state state --restart --events events.parquet")
    events = pl.read_parquet("events.parquet")
    assert events["detected_time"].to_list() == zoned["time"].gather(events["detected"] - 3000).to_list()
    if earlier == "zoned.parquet":
        returns = events.filter(kind="return")
        assert (
            returns["last_seen_time"].to_list() == zoned["time"].gather(returns["last_seen"] % 3000).to_list()
        )
