"""The layouts that loggers, dashboards and databases write."""

from datetime import date, datetime, time

import numpy as np
import openpyxl
import polars as pl
import pytest

from seenbefore._utils.errors import InputError
from seenbefore.tables import lines

N = None
TIMES = [f"2025-06-01 08:{minute:02}:00" for minute in range(30)]
VALUES = np.random.default_rng(0).normal(50, 9, (30, 12)).round(2)


def body(width, form="{time},{values}"):
    rows = enumerate(zip(TIMES, VALUES[:, :width].tolist(), strict=True))
    return "".join(form.format(n=n, time=at, values=",".join(map(str, row))) + "\n" for n, (at, row) in rows)


def toa5(width, signature=4711):
    names = ",".join(f'"Soil_Avg({n})"' for n in range(width))
    units, kinds = ',"Deg C"' * width, ',"Avg"' * width
    return (
        f'"TOA5","Meadow","CR300","8812","CR300.Std.11","CPU:soil.CR3","{signature}","Hourly"\n'
        f'"TIMESTAMP","RECORD",{names}\n"TS","RN"{units}\n"",""{kinds}\n'
    ) + body(width, '"{time}",{n},{values}')


def influx(field, values, table=0, kind="double", host="north"):
    head = (
        "#group,false,false,true,true,false,false,true,true\n"
        f"#datatype,string,long,dateTime:RFC3339,dateTime:RFC3339,dateTime:RFC3339,{kind},string,string\n"
        "#default,_result,,,,,,,\n,result,table,_start,_stop,_time,_value,_field,host\n"
    )
    cells = f",,{table},2025-06-01 00:00:00,2025-06-02 00:00:00"
    return (
        head
        + "".join(f"{cells},{at},{x},{field},{host}\n" for at, x in zip(TIMES, values, strict=True))
        + "\n"
    )


@pytest.mark.parametrize("width", [1, 2, 5, 6, 7, 12])
def test_a_title_may_be_wider_than_the_table_and_come_again(read, feed, width):
    text = toa5(width) + toa5(width, signature=815)
    for got in (read(text), feed(*text.splitlines(keepends=True))):
        assert (got.table.time, got.table.channels) == ("TIMESTAMP", [f"Soil_Avg({n})" for n in range(width)])
        assert (got.values, got.times) == (VALUES[:, :width].tolist() * 2, TIMES * 2)


@pytest.mark.parametrize(
    ("header", "channels"),
    [
        ("Price,Close,Volume\nTicker,XYZ,XYZ\nDate,,", ["Close", "Volume"]),
        ("Ticker,XYZ,XYZ\nPrice,Close,Volume\nDate,,", ["Close", "Volume"]),
        ("Price,Close\nTicker,XYZ\nDate,", ["Close"]),
        ("Price,Close,Close,Close\nTicker,A,B,C\nDate,,,", ["A", "B", "C"]),
        (
            "Price,Close,Close,Close,Low,Low,Low\nTicker,A,B,C,A,B,C\nDate,,,,,,",
            ["Close A", "Close B", "Close C", "Low A", "Low B", "Low C"],
        ),
        (",Boiler,,Chiller,\nDate,in,out,in,out", ["Boiler in", "Boiler out", "Chiller in", "Chiller out"]),
        ("Date,Boiler,,Chiller,\n,in,out,in,out", ["Boiler in", "Boiler out", "Chiller in", "Chiller out"]),
        ("Date,in,out\n,°C,K\n,Avg,Max", ["in", "out"]),
    ],
)
def test_several_rows_of_names(read, feed, header, channels):
    text = f"{header}\n{body(len(channels))}"
    for got in (read(text), feed(*text.splitlines(keepends=True))):
        assert (got.table.time, got.table.channels) == ("Date", channels)
        assert got.values == VALUES[:, : len(channels)].tolist()


@pytest.mark.parametrize("size", [200, 1 << 20])
@pytest.mark.parametrize("opening", ["time,a,b\n", "\ufefftime,a,b\n", "Plant 4\n\ntime,a,b\ns,V,A\n"])
def test_files_joined_end_to_end(read, monkeypatch, opening, size):
    monkeypatch.setattr(lines, "READ_BYTES", size)
    assert read((opening + body(2)) * 3).values == VALUES[:, :2].tolist() * 3


def test_a_later_header_is_followed_and_no_row_is_taken_for_one(read):
    swapped = read("time,a,b\n" + body(2) + "time,b,a\n" + body(2)).values
    assert swapped == VALUES[:, :2].tolist() + VALUES[:, [1, 0]].tolist()
    assert read("hall\nroom,x\nhall,1\nhall,5\n", by="room").values == [[1], [5]]
    assert read("0,1\n0.5,1.5\n0,1\n").values == [[0.5, 1.5], [0, 1]]


def test_influx(read, feed):
    text = influx("heat", VALUES[:, 0])
    for got in (read(text), feed(*text.splitlines(keepends=True))):
        assert (got.table.time, got.table.channels, got.times) == ("_time", ["_value"], TIMES)
    text += influx("starts", range(60, 0, -2), 1, "long") + influx("flow", VALUES[:, 1], 2)
    with pytest.raises(InputError, match=r"--pivot _field .*--by _field"):
        read(text)
    got = read(text, pivot="_field")
    assert (got.table.channels, got.times) == (["heat", "starts", "flow"], TIMES)
    assert got.values == np.c_[VALUES[:, 0], range(60, 0, -2), VALUES[:, 1]].tolist()
    text += influx("heat", VALUES[:, 2], 3, host="south")
    with pytest.raises(InputError, match=r"--pivot _field,host .*--by host"):
        read(text, pivot="_field")
    assert read(text, pivot=["host", "_field"]).table.channels[::3] == ["north heat", "south heat"]


@pytest.mark.parametrize(
    "form",
    ["{} °C", "{}°C", "{}%", "{} %", "${}", "{} €", "{}ms", "{} µg/m³", "{} m3/h", "{}\xa0kWh", "{} req/s"],
)
@pytest.mark.parametrize("header", ["time;x", "x"])
@pytest.mark.parametrize("mark", ".,")
def test_a_unit_that_a_column_shares_is_dropped(read, form, header, mark):
    cells = [form.format(number.replace(".", mark)) for number in ("1.5", "-2.25", "1200", "0.5")]
    rows = [f"10:0{n};" * (header != "x") + cell for n, cell in enumerate([*cells, "NA"])]
    assert read("\n".join([header, *rows])).values == [[1.5], [-2.25], [1200], [0.5], [N]]


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["950 W", "990 W", "1.2 kW"], "line 4, column 'x': '1.2 kW' .* in 'W'"),
        (["45%", "0.5", "47%"], "line 3, column 'x': '0.5' .* in '%'"),
        (["12 W", "3", "4"], "line 2, column 'x': '12 W' .* no unit"),
        (["$5", "$6", "€7"], "line 4, column 'x': '€7'"),
        (["5 W"] * 60 + ["5 kW"], "line 62, column 'x'"),
    ],
)
def test_mixed_units_are_refused(read, monkeypatch, cells, message):
    monkeypatch.setattr(lines, "READ_BYTES", 128)
    with pytest.raises(InputError, match=message):
        read("y,x\n" + "".join(f"{n % 7}.5,{cell}\n" for n, cell in enumerate(cells)))


def test_labels_that_end_in_letters_stay_text(read):
    got = read("x,seat,network\n1.5,1A,4G\n2.5,2B,5G\n0.5,3C,4G\n")
    assert got.table.skipped == {"seat": "text", "network": "text"}
    assert read("x state\n1.5 on\n2.5 off\n").values == [[1.5], [2.5]]


def test_a_garbled_first_cell_gives_a_feed_no_unit(feed):
    assert feed("a,b\n", "1,5x\n", "2,6\n", "3,7\n", columns=["b"]).values[1:] == [[6], [7]]


@pytest.mark.parametrize(
    "word", ["unavailable", "Unknown", "undefined", "No Data", "I/O Timeout", "-nan(ind)"]
)
def test_words_for_a_missing_value(read, word):
    assert read(f"time,x\n10:00,{word}\n10:01,{word}\n10:02,4\n").values == [[N], [N], [4]]


def test_constant_columns(read, monkeypatch):
    monkeypatch.setattr(lines, "READ_BYTES", 600)
    text = "exported,time,x,firmware,tripped,limit\n" + body(
        1, "2025-07-01 12:00:00,{time},{values},3.2,0,80"
    )
    got = read(text)
    assert (got.table.time, got.table.channels) == ("time", ["x", "tripped"])
    assert got.table.skipped == dict.fromkeys(["exported", "firmware", "limit"], "constant")
    assert read(text, keep_constants=True).table.channels == ["x", "firmware", "tripped", "limit"]
    assert read(text.removesuffix("80\n") + "85\n").table.channels == ["x", "tripped", "limit"]
    assert read(text, ignore=["time"]).table.time is None
    assert read("x\n" + "7\n" * 20).table.channels == ["x"]


@pytest.mark.parametrize(
    ("name", "is_code"),
    [("Quality", True), ("QC", True), ("flow_quality", True), ("flow flag", True), ("air_quality", False)],
)
def test_quality_codes(read, name, is_code):
    frame = pl.DataFrame({"flow": VALUES[:, 0], name: [192] * 27 + [0, 64, 192]})
    assert read(frame.write_csv()).table.skipped == ({name: "a quality code"} if is_code else {})
    scores = frame.with_columns(pl.Series(name, VALUES[:, 1].round()))
    assert read(scores.write_csv()).table.channels == ["flow", name]


@pytest.mark.parametrize(
    ("text", "times"),
    [
        (
            "Date;Time;x\n14/03/2025;23:59:00;1\n15/03/2025;00:01:00;5\n",
            ["14/03/2025 23:59:00", "15/03/2025 00:01:00"],
        ),
        (
            "Uhrzeit;x;Datum\n06:00;1;14.03.2025\n06:10;5;14.03.2025\n",
            ["14.03.2025 06:00", "14.03.2025 06:10"],
        ),
        ("2025-03-14 06:00:00 1.5\n2025-03-15 06:00:00 2\n", ["2025-03-14 06:00:00", "2025-03-15 06:00:00"]),
        (
            "Date,Time,x\n2025-03-14 00:00:00,18.00.00,1\n2025-03-14 00:00:00,19.00.00,5\n",
            ["2025-03-14 18:00:00", "2025-03-14 19:00:00"],
        ),
        ("date,sunrise,x\n2025-03-14,06:17,1\n2025-03-15,06:15,5\n", ["2025-03-14", "2025-03-15"]),
    ],
)
def test_a_date_and_a_clock_are_one_time(read, text, times):
    assert read(text).times == times


def test_a_date_and_a_clock_in_typed_files(read, tmp_path):
    columns = {"Date": [date(2025, 3, 14)] * 2, "Time": [time(6), time(7)], "x": [1.5, 2.5]}
    pl.DataFrame(columns).write_parquet(tmp_path / "a.parquet")
    assert read(tmp_path / "a.parquet").times == [datetime(2025, 3, 14, hour) for hour in (6, 7)]
    book = openpyxl.Workbook()
    for row in [list(columns), *zip(*columns.values(), strict=True)]:
        book.active.append(row)
    book.save(tmp_path / "a.xlsx")
    assert read(tmp_path / "a.xlsx").times == ["2025-03-14 06:00:00", "2025-03-14 07:00:00"]


def test_the_time_option_names_one_column_or_two(read):
    text = "day,start,x\n2025-03-14,06:17,1\n2025-03-15,06:15,5\n"
    assert read(text, time="day,start").times[1] == "2025-03-15 06:15"
    assert read(text.replace("start", "time"), time="day").times[1] == "2025-03-15"
