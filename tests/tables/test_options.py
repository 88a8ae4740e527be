"""The options that settle what is otherwise guessed."""

import openpyxl
import polars as pl
import pytest

from seenbefore._utils.errors import InputError

N = None


@pytest.mark.parametrize("separator", [":", "^", "]", "\\", "\t", " "])
def test_separator(read, feed, separator):
    text = '"a" ,b\n1.5,2\n3,4\n'.replace(",", separator)
    for got in (read(text, separator=separator), feed(text, separator=separator)):
        assert (got.table.channels, got.values) == (["a", "b"], [[1.5, 2], [3, 4]])


def test_separator_overrules_the_guess(read):
    assert read("1,5\n7,25\n", separator=";").values == [[1.5], [7.25]]
    with pytest.raises(InputError, match="--separator"):
        read("a^b\n1^2\n3^4\n")


def test_skip_passes_any_preamble_and_keeps_line_numbers(read, feed):
    text = "gain,1.5\n" * 500 + "a,b\n1,2\n3,4\n"
    for got in (read(text, skip=500), feed(*text.splitlines(keepends=True), skip=500)):
        assert (got.table.channels, got.values, got.table.notes) == (["a", "b"], [[1, 2], [3, 4]], [])
    with pytest.raises(InputError, match="line 504"):
        read(text + "5,oops\n", skip=500)
    assert read('started\n\nok\nok\n{"x": 1}\n', skip=4).values == [[1]]
    with pytest.raises(InputError, match="no rows"):
        read(text, skip=10**9)


def test_skip_places_the_header(read, tmp_path):
    rows = [["pump", "pump", "fan"], ["V", "A", "W"], [1.5, 2, 3], [4, 5, 6]]
    text = "".join(",".join(map(str, row)) + "\n" for row in rows)
    assert read(text).table.channels == ["V", "A", "W"]
    assert read(text, skip=0).table.channels == ["pump V", "pump A", "fan W"]
    book = openpyxl.Workbook()
    for row in [[7, 8, 9], *rows]:
        book.active.append(row)
    book.save(tmp_path / "a.xlsx")
    assert read(tmp_path / "a.xlsx", skip=2).table.channels == ["V", "A", "W"]


@pytest.mark.parametrize(
    ("name", "encoding"),
    [("Давление", "cp1251"), ("圧力", "shift_jis"), ("ciśnienie", "cp1250"), ("é", "utf-16")],
)
def test_encoding(read, feed, name, encoding):
    data = f"{name}\n1.5\n".encode(encoding)
    for got in (read(data, encoding=encoding), feed(data[:3], data[3:], encoding=encoding)):
        assert (got.table.channels, got.table.notes) == ([name], [])


def test_an_assumed_encoding_is_noted(read, feed):
    data = "Давление\n1.5\n".encode("cp1251")
    assert "Windows-1252" in read(data).table.notes[0]
    assert "--encoding" in feed(data).table.notes[0]
    assert read("Давление\n1.5\n").table.notes == []
    with pytest.raises(InputError, match=r"not all utf-8 text.*--encoding"):
        read(data, encoding="utf-8")


def test_missing(read, tmp_path):
    text = "a;b\nERR;err\n-999,90;ERR\n1,5;-9999\n2,5;4\n"
    got = read(text, missing=["ERR", "-999.9", "-9999"])
    assert (got.table.channels, got.values) == (["a", "b"], [[N, N], [N, N], [1.5, N], [2.5, 4]])
    assert read("k,x\nERR,inf\nb,2\n", by="k", missing=["err", "inf"]).keys == ["ERR", "b"]
    pl.DataFrame({"x": pl.Series([-999.9, 2], dtype=pl.Float32)}).write_parquet(tmp_path / "a.parquet")
    assert read(tmp_path / "a.parquet", missing=["-999.9"]).values == [[N], [2]]
    with pytest.raises(InputError, match="'oops' is not a number"):
        read("x\n1\n2\noops\n", missing=["inf"])


@pytest.mark.parametrize(
    "options",
    [{"separator": ";;"}, {"separator": '"'}, {"skip": -1}, {"encoding": "klingon"}, {"encoding": "hex"}],
    ids=str,
)
def test_a_bad_option_is_named(read, options):
    with pytest.raises(InputError, match=f"--{next(iter(options))} must be"):
        read("x\n1\n", **options)


def test_an_option_for_text_is_refused_for_parquet(read, tmp_path):
    pl.DataFrame({"x": [1.5]}).write_parquet(tmp_path / "a.parquet")
    with pytest.raises(InputError, match="--skip needs a text file"):
        read(tmp_path / "a.parquet", skip=1)
