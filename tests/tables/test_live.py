import os

import pytest

from seenbefore._utils.errors import InputError
from seenbefore.tables import lines, open_table

N = None


@pytest.mark.parametrize(
    ("pieces", "values"),
    [
        (["1.5\n", "2\n"], [[1.5], [2]]),
        (["1 2\n", "3 4\n"], [[1, 2], [3, 4]]),
        (["1700000000,2\n", "1700000001,4\n"], [[2], [4]]),
        (["x\n", "NA\n", "2\n"], [[N], [2]]),
        (["sensor 1\n", "5\n", "2\n"], [[5], [2]]),
        (["\ufefftime;x\r\n", "10:00;1,5\r", "\n10:01;2\r"], [[1.5], [2]]),
        (["Log\n", "\n", "t,a,b\n", "0,1,\n", "1,2,3\n"], [[1, N], [2, 3]]),
        (["a,b\n", "1.", "5,2\n", "3,4\n"], [[1.5, 2], [3, 4]]),
        (['{"a": 1, "b": null}\n', '{"b": 2}\n'], [[1, N], [N, 2]]),
    ],
)
def test_each_line_is_answered_before_the_next_is_read(feed, pieces, values):
    got = feed(*pieces)
    assert (got.values, got.messages) == (values, [])
    assert got.answered_after == [len(pieces) - 1, len(pieces)]


@pytest.mark.parametrize("together", [False, True])
@pytest.mark.parametrize("first", [False, True])
@pytest.mark.parametrize("bad", [b"1,inf", b"1", b"1,2,3", b'1,"2', b"\xfe", b"oops"])
def test_a_malformed_line_is_a_missing_row(feed, bad, first, together):
    rows = [bad + b"\n", b"1,2\n", b"7,3\n"] if first else [b"1,2\n", bad + b"\n", b"7,3\n"]
    pieces = [b"a,b\n", *rows]
    got = feed(*([b"".join(pieces)] if together else pieces))
    assert got.table.channels == ["a", "b"]
    assert got.values == ([[N, N], [1, 2], [7, 3]] if first else [[1, 2], [N, N], [7, 3]])
    assert [message[:6] for message in got.messages] == ["line 2" if first else "line 3"]


def test_a_bad_first_value_does_not_end_the_feed(feed):
    got = feed("time,x\n", "10:00,ERR\n", "10:01,2\n")
    assert (got.values, len(got.messages)) == ([[N], [2]], 1)


def test_an_endless_line_is_dropped_as_it_comes(feed, monkeypatch):
    monkeypatch.setattr(lines, "MAX_LINE_BYTES", 100)
    got = feed("1\n", *["9" * 60] * 5, "9\n2\n", "x\n")
    assert (got.values, got.answered_after[1]) == ([[1], [N], [2], [N]], 3)
    assert "line 2: the line is longer" in got.messages[0]
    assert "line 4" in got.messages[1]


def test_first_impressions_that_prove_wrong_are_reported_once(feed):
    got = feed("a,b,note\n", "1,ERR,\n", "2,5,serviced\n", "3,6,again\n")
    assert got.values == [[1, N], [2, N], [3, N]]
    assert len(got.messages) == 2
    assert "'b' began with text" in got.messages[0]
    assert "'serviced'" in got.messages[1]


def test_json_keys_that_come_late(feed):
    pieces = ['{"a":1}\n', '{"a":2,"b":5}\n', "{broken\n", '{"a":3,"b":6}\n']
    got = feed(*pieces)
    assert got.values == [[1], [2, 5], [N, N], [3, 6]]
    assert [message[:19] for message in got.messages] == ["line 3: it is not v"]
    assert feed(*pieces, columns=["a"]).values == [[1], [2], [N], [3]]
    assert feed(*pieces, columns=["a", "b"]).values == [[1, N], [2, 5], [N, N], [3, 6]]


@pytest.mark.parametrize(
    ("piece", "options", "message"),
    [
        ("", {}, "standard input: it has no rows"),
        ("x\n1\n".encode("utf-16"), {}, "UTF-8.*--encoding"),
        ("x\n1\n", {"reverse": True}, "needs a file"),
        ('{"a":1}\n', {"columns": ["z"]}, "no column 'z'"),
        ("time,x\n" + "".join(f"{20 - n},1.5\n" for n in range(20)), {}, "--reverse"),
    ],
)
def test_refusals(feed, piece, options, message):
    with pytest.raises(InputError, match=message):
        feed(piece, **options)


@pytest.mark.skipif(os.name != "posix", reason="needs /dev/fd")
def test_a_real_pipe_is_answered_while_it_stays_open():
    reading, writing = os.pipe()
    os.write(writing, b"x\n" + b"1.5\n" * 2000)
    with open_table(f"/dev/fd/{reading}") as table:
        blocks = table.blocks()
        assert (table.live, len(next(blocks))) == (True, 2000)
        os.write(writing, b"2.5\n")
        assert next(blocks).values.tolist() == [[2.5]]
        os.write(writing, b"oops\n")
        with pytest.raises(InputError, match="line 2003"):  # With nobody to report to, it is an error.
            next(blocks)
    os.close(reading)
    os.close(writing)
