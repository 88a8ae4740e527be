from datetime import datetime

import openpyxl
import polars as pl
import pytest

from seenbefore._utils.errors import InputError
from seenbefore.tables import lines, parquet

TIMES = [datetime(2024, 1, day, 12) for day in (1, 2, 3)]


def test_json_lines(read):
    got = read(
        '{"time": 10, "x": 1.5, "ok": true, "note": "a"}\n\n'
        '{"x": null, "time": 11}\n'
        '{"time": 12, "x": NaN, "ok": false, "motor": {"amps": 1e-100}, "tags": ["a"]}\n'
    )
    assert (got.table.format, got.table.channels) == ("jsonl", ["x", "ok", "motor.amps"])
    assert got.values == [[1.5, 1, None], [None, None, None], [None, 0, 1e-100]]
    assert (got.times, got.table.skipped) == ([10, 11, 12], {"note": "text", "tags": "text"})


def test_json_arrays_are_rows(read):
    assert read("[1.5, 2]\n[null, 7]\n").values == [[1.5, 2], [None, 7]]


def test_a_json_key_that_first_shows_late_is_a_channel(read, monkeypatch):
    monkeypatch.setattr(lines, "READ_BYTES", 512)
    got = read('{"k":"007","a":3}\n' * 300 + '{"k":"007","b":2.6}\n', by="k")
    assert (got.values[0], got.values[-1], got.keys[0]) == ([3, None], [None, 2.6], "007")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"x":1}\n{"x":2\n', "line 2: it is not valid JSON"),
        ('{"x":1}\n\n{"x":"high"}\n', "line 3, column 'x': 'high' is not a number"),
        ('{"x":1}\n{"x":Infinity}\n', "line 2, column 'x'.*infinite"),
        ('{"x":1}\n{"x":"1,234"}\n', "line 2, column 'x'"),
        ('{"x":1}\n7\n', "line 2: it is not a JSON object"),
        ('// log\n{"x":1}\n', "line 1: it is not valid JSON"),
        ("[1,2]\n[3]\n", "line 2: 1 values where the table has 2"),
        ('[\n  {"x": 1}\n]\n', "not JSON Lines"),
    ],
)
def test_bad_json_is_named(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


def test_parquet_keeps_its_types(read, tmp_path, monkeypatch):
    path = tmp_path / "a [1].parquet"
    frame = pl.DataFrame(
        {
            "at": TIMES,
            "unit": [7, 8, 7],
            "x": pl.Series([1.5, None, 0.25], dtype=pl.Float32),
            "on": [True, False, None],
            "note": pl.Series(["a", "b", "c"], dtype=pl.Categorical),
            "tags": [[1], [2], []],
        }
    )
    frame.write_parquet(path)
    got = read(path, by="unit")
    assert (got.times, got.keys, got.values) == (TIMES, [7, 8, 7], [[1.5, 1], [None, 0], [0.25, None]])
    assert list(got.table.skipped) == ["note", "tags"]
    assert read(path, by="unit", reverse=True).times == TIMES[::-1]

    monkeypatch.setattr(parquet, "_BATCH_CELLS", 1000)
    pl.DataFrame({"x": [0.5] * 2500 + [float("inf")]}).write_parquet(path)
    with pytest.raises(InputError, match=r"row 2501, column 'x'.*infinite"):
        read(path)
    with pytest.raises(InputError, match="damaged"):
        read(path.read_bytes()[:-20])


def test_empty_cells_in_a_sheet_of_one_column_are_missing_rows(read, tmp_path):
    book, values = openpyxl.Workbook(), [None, 1.5, None, None, 2.5]
    for number, cell in enumerate(["watts", *values], 3):
        book.active.cell(number, 1, cell)
    book.save(tmp_path / "book.xlsx")
    assert read(tmp_path / "book.xlsx").values == [[value] for value in values]


def test_xlsx(read, tmp_path):
    path = tmp_path / "book.xlsx"
    book = openpyxl.Workbook()
    book.active.append(["About this export"])
    book.create_sheet("Blank")
    book.create_sheet("Other").append([4.5])
    sheet = book.create_sheet("Data")
    rows = [["Boiler"], [], ["When", "x", "on"], [TIMES[0], 1.234, True], [], [TIMES[1], "#N/A", False]]
    for number, row in enumerate([*rows, [TIMES[2], 7, None]], 3):
        for place, cell in enumerate(row, 2):
            sheet.cell(number, place, cell)
    book.save(path)
    got = read(path)
    assert (got.table.channels, got.values) == (["x", "on"], [[1.234, 1], [None, 0], [7, None]])
    assert (got.times, got.table.skipped) == ([str(time) for time in TIMES], {})
    assert "'Data'" in got.table.notes[-1]
    assert read(path, sheet="other").values == [[4.5]]

    sheet["C9"] = "#DIV/0!"
    book.save(path)
    with pytest.raises(InputError, match="row 9, column 'x': '#DIV/0!' is not a number"):
        read(path)
    with pytest.raises(InputError, match="no readable xlsx"):
        read(path.read_bytes()[:-30])
