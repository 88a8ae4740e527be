import csv
import gzip
import io
import re
from unittest import mock

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from seenbefore._utils.errors import InputError
from seenbefore.tables import lines

HEADER = "time,°C,flow\n"
BODY = "2024-01-01 10:00,1.5,7\n2024-01-01 10:01,-2.25,3\n2024-01-01 10:02,1234.5,9\n"
CLEAN = HEADER + BODY
LINES = BODY.splitlines()
VALUES = [[1.5, 7], [-2.25, 3], [1234.5, 9]]
SEMICOLONS = CLEAN.replace(",", ";")

FORMS = {
    "clean": CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "doubled returns": CLEAN.replace("\n", "\r\r\n"),
    "no last line end": CLEAN.rstrip(),
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "semicolons": SEMICOLONS,
    "decimal commas": SEMICOLONS.replace(".", ","),
    "quoted decimal commas": re.sub(r"(-?\d+)\.(\d+)", r'"\1,\2"', CLEAN),
    "thousands points": SEMICOLONS.replace(".", ",").replace("1234", "1.234"),
    "thousands commas": CLEAN.replace("1234.5", '"1,234.5"'),
    "thousands spaces": CLEAN.replace("1234", "1\N{NARROW NO-BREAK SPACE}234"),
    "minus sign": CLEAN.replace("-2.25", "\N{MINUS SIGN}2.25"),
    "spaces after commas": CLEAN.replace(",", ", "),
    "all quoted": "".join('"' + line.replace(",", '","') + '"\n' for line in CLEAN.splitlines()),
    "trailing commas": CLEAN.replace("\n", ",\n"),
    "trailing commas below the header": HEADER + BODY.replace("\n", ",\n"),
    "trailing comma in the header": HEADER.replace("\n", ",\n") + BODY,
    "empty rows": "\n" + CLEAN.replace("\n", "\n\n,,\n  \n"),
    "titles": "Plant 4 export\nRate,100\n\n" + CLEAN,
    "padded title": "Plant 4,,\n,,\n" + CLEAN,
    "separator line": "sep=;\n" + SEMICOLONS,
    "comments": "# made by a, b, c\n" + CLEAN.replace("3\n", "3\n# paused, 5\n"),
    "commented header": "# " + CLEAN,
    "units": HEADER + "s,degC,l/s\n" + BODY,
    "no units": HEADER + "-,-,-\n" + BODY,
    "spaces after quotes": '"time" ,"°C" ,"flow"  \n' + BODY,
    "groups": "When,Boiler,Boiler\n" + CLEAN,
    "r row names": HEADER + "".join(f'"{n}",{line}\n' for n, line in enumerate(LINES, 1)),
    "pandas index": "," + HEADER + "".join(f"{n},{line}\n" for n, line in enumerate(LINES)),
    "write.table": '"time" "°C" "flow"\n'
    + "".join(f'"{n}" "{line[:16]}" {line[17:].replace(",", " ")}\n' for n, line in enumerate(LINES)),
    "gzip": gzip.compress(CLEAN.encode()),
    **{name: CLEAN.encode(name) for name in ("utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")},
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_clean_result(read, form):
    got = read(FORMS[form])
    assert (got.table.channels, got.table.time) == (["°C", "flow"], "time")
    assert got.values == VALUES
    assert got.times == ["2024-01-01 10:00", "2024-01-01 10:01", "2024-01-01 10:02"]


@pytest.mark.parametrize(
    ("text", "channels", "values"),
    [
        ("1.5\n2.5\n", ["column_1"], [[1.5], [2.5]]),
        ("1,5\n7,2\n", ["column_1", "column_2"], [[1, 5], [7, 2]]),
        ("watts\n1,5\n7\n7,25\n", ["watts"], [[1.5], [7], [7.25]]),
        ("sep=,\nwatts\n1\n7\n", ["watts"], [[1], [7]]),
        ("Fridge log\nwatts\n1\n7\n", ["watts"], [[1], [7]]),
        ("Power (W)\n1.5\n\n7\nNA\n", ["Power (W)"], [[1.5], [None], [7], [None]]),
        ("Power, W\n1.5\n7\n8\n", ["Power, W"], [[1.5], [7], [8]]),
        ("1,5;2,5\n7,1;0,25\n", ["column_1", "column_2"], [[1.5, 2.5], [7.1, 0.25]]),
        ("1,5\t2,5\n7,1\t0,25\n", ["column_1", "column_2"], [[1.5, 2.5], [7.1, 0.25]]),
        ("1,5 2,5\n7,1 0,25\n", ["column_1", "column_2"], [[1.5, 2.5], [7.1, 0.25]]),
        ("a, W;b, V\n1,5;2,5\n7,1;0,25\n", ["a, W", "b, V"], [[1.5, 2.5], [7.1, 0.25]]),
        ("  1.5   2e3\n -7.0\t  4 \n 3  1\n", ["column_1", "column_2"], [[1.5, 2000], [-7, 4], [3, 1]]),
        ("# a b\n1 2\n5 3\n", ["a", "b"], [[1, 2], [5, 3]]),
        ("Title\n1.5 2\n5.5 3\n", ["column_1", "column_2"], [[1.5, 2], [5.5, 3]]),
        ("0,1\n0.5,1.5\n", ["0", "1"], [[0.5, 1.5]]),
        ("0,1\n1,0\n", ["column_1", "column_2"], [[0, 1], [1, 0]]),
        ("time,400,410\n0,0.5,1.5\n", ["400", "410"], [[0.5, 1.5]]),
        ("Na,K\n1,2\n", ["Na", "K"], [[1, 2]]),
        ("x,x,\n1,2,3\n", ["x", "x_2", "column_3"], [[1, 2, 3]]),
        ("^a$,*\n1, 2\n,\n", ["^a$", "*"], [[1, 2]]),
        ("a,b\nNA,null\n,4\n1,#N/A\nNaN,-\n", ["a", "b"], [[None, None], [None, 4], [1, None], [None, None]]),
        (",4\n1,2\n5,1\n", ["column_1", "column_2"], [[None, 4], [1, 2], [5, 1]]),
        ("a,b\nTRUE,1\nfalse,0\n", ["a", "b"], [[1, 1], [0, 0]]),
        ("a;b\n1,234;0,5\n", ["a", "b"], [[1.234, 0.5]]),
        ("a;b\n1.234;0,5\n", ["a", "b"], [[1234, 0.5]]),
        ('a,b\n"1,234",0.5\n', ["a", "b"], [[1234, 0.5]]),
        ("a,b\n1.234,5\n7,1\n", ["a", "b"], [[1.234, 5], [7, 1]]),
        ('note,x\n"one\ntwo, 3",1\n5" pipe,2\n', ["x"], [[1], [2]]),
    ],
)
def test_small_tables(read, text, channels, values):
    got = read(text)
    assert (got.table.channels, got.values) == (channels, values)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no rows"),
        ("a,b\n", "no rows"),
        ("a,b\n1,2\n\n3,oops\n5,6\n", "line 4, column 'b': 'oops' is not a number"),
        ("a,b\n1,oops\n3,4\n5,6\n", "line 2, column 'b'"),
        ("1,oops\n3,4\n5,6\n", "line 1, column 'column_2'"),
        ("x\noops\n3\n5\n", "line 2, column 'x'"),
        ("time,x\n2024-01-01,oops\n2024-01-02,4\n", "line 2, column 'x'"),
        ("a,b\n1,2\n3,-inf\n", "line 3, column 'b': '-inf' is infinite"),
        ("a,b\n1,2\n3,1e999\n", "line 3, column 'b': '1e999' is infinite"),
        ("a,b\n1,<45\n3,<50\n", "line 2, column 'b': '<45' is not a number.*--missing"),
        ("a,b\n1,2\n3\n5,6\n7,8\n", "line 3: 1 cell where the table has 2"),
        ("a,b\n1\n3,4\n5,6\n", "line 2: 1 cell"),
        ("a,b\n1,2\n3,4\n5", "line 4: 1 cell"),
        ("a,b\n1,2\n3,4,5\n5,6\n7,8\n", "line 3: 3 cells"),
        ("a,b\n1,2\n3,4\n5,6,7\n", "line 4: 3 cells"),
        ("a,b,c\n1,2\n3,4\n", "line 2: 2 cells where the table has 3"),
        ("time,x\n2024-01-01,1,5\n2024-01-02,2,5\n", "line 2: 3 cells"),
        ('a,b,c\n1,2,x\n1,2,x\n3,"4,5"\n1,2,x\n', "line 4: 2 cells"),
        ('a,b\n1,2\n3,"4\n5,6\n', "line 3: a quotation mark is never closed"),
        ("a;b\n1,234;5\n", "line 2, column 'a': '1,234' is ambiguous.*--decimal"),
        ("a;b\n987;5\n1.234;6\n", "line 3, column 'a': '1.234' is ambiguous"),
        ("a;b\n1,5;5\n2,5;1\n1.5;6\n", "line 4.*decimal mark is ','"),
        (CLEAN + "Total,1233.75,19\n", "line 5: 'Total' marks a row of totals"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-12], "gzip data is damaged"),
        (bytes(range(256)) * 20, "not text|no rows"),
        ("x\n1\n" + "2" * (5 << 20), "line 3: the line is longer than the limit"),
        (",".join(["1.5"] * 257), "257 channels, and the limit is 256"),
        (",".join(["1.5"] * 20_000), "20,000 columns"),
    ],
    ids=lambda value: repr(value)[:40],
)
def test_bad_input_is_named(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


def test_a_missing_file_or_a_folder_is_named(read, tmp_path):
    for path in (tmp_path / "absent.csv", tmp_path):
        with pytest.raises(InputError, match=path.name):
            read(path)


@pytest.mark.parametrize(("decimal", "value"), [(",", 1.234), (".", 1234)])
def test_the_decimal_option_settles_a_doubt(read, decimal, value):
    assert read("a;b\n1,234;5\n", decimal=decimal).values == [[value, 5]]


def test_what_first_shows_far_down_a_file_is_still_read(read, monkeypatch):
    monkeypatch.setattr(lines, "READ_BYTES", 256)
    text = "key;x;late;remark;unused\n" + "a;3;;;\n" * 500 + "Kühler;2,6;7;fine;\n"
    got = read(text.encode("cp1252"), by="key")
    assert got.table.skipped == {"remark": "text", "unused": "empty"}
    assert (got.keys[-1], got.values[-1], got.values[0]) == ("Kühler", [2.6, 7], [3, None])
    progress = got.table.progress
    assert progress == 1
    with pytest.raises(InputError, match="line 503, column 'x'"):
        read(text + "a;x;;;\n")


@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    rows=st.lists(
        st.tuples(
            st.text('ab é,;"\n\t', max_size=5).map(lambda text: f"k{text}k"),
            st.none() | st.floats(-1e120, 1e120),
        ),
        max_size=30,
    ),
    separator=st.sampled_from(",;\t"),
    ending=st.sampled_from(["\n", "\r\n"]),
    encoding=st.sampled_from(["utf-8", "utf-16"]),
    size=st.integers(100, 400),
    reverse=st.booleans(),
)
def test_what_the_csv_module_writes_comes_back_however_it_is_cut(
    read, rows, separator, ending, encoding, size, reverse
):
    rows = [("k", 0.5), ("k", 0.25), ("k", 0.75), *rows]
    text = io.StringIO()
    csv.writer(text, delimiter=separator, lineterminator=ending).writerows([("key", "x"), *rows])
    with mock.patch.object(lines, "READ_BYTES", size):
        got = read(text.getvalue().encode(encoding), by="key", columns=["x"], reverse=reverse)
    assert list(zip(got.keys, (x for (x,) in got.values), strict=True)) == (rows[::-1] if reverse else rows)


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r", "\r\r\n"])
@pytest.mark.parametrize("header", [["watts"], []])
@pytest.mark.parametrize("piece", [97, 1 << 20])
def test_empty_lines_in_one_column_are_missing_rows(read, monkeypatch, end, header, piece):
    monkeypatch.setattr("seenbefore.tables.lines.READ_BYTES", piece)
    lines = ["", "1.5", "2.5", '""', " ", "# a remark", "4", *[""] * 200, "5"] * 3
    expected = [[None], [1.5], [2.5], [None], [None], [4], *[[None]] * 200, [5]] * 3
    assert read(end.join([*header, *lines, *[""] * 150])).values == expected


def test_a_feed_of_one_column_answers_an_empty_line_at_once(feed):
    got = feed("watts\n1.5\n", "\n", "2\n", "\n")
    assert (got.values, got.answered_after) == ([[1.5], [None], [2], [None]], [1, 2, 3, 4])
