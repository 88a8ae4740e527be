"""Each text format has a quick parser for plain chunks and a careful one for the rest. They must agree."""

import json
from functools import partial
from types import SimpleNamespace
from unittest import mock

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from seenbefore.tables.delimited import Delimited
from seenbefore.tables.json_lines import JsonLines
from seenbefore.tables.lines import Chunk
from seenbefore.tables.options import TableOptions


@mock.patch.object(Chunk, "is_short", False)
def parsed(open_source, text):
    """What the rows of a text come to, with the quick parser and without it."""
    quick, careful = open_source(), open_source()
    careful._in_bulk = lambda *_: None
    for source in (quick, careful):
        source._lines.chunks = lambda: [Chunk(text.encode(), 10)]
    return [
        [(rows.cells.rows(), rows.lines.tolist(), rows.faults, rows.notices) for rows in source.rows()]
        for source in (quick, careful)
    ]


def opened(head, live):
    return SimpleNamespace(head=Chunk(head.encode(), 1), live=live, can_wait=False, notes=[])


PLAIN = st.sampled_from(["1.5", "-2", "", "a", "k", "x", '"b"', '""', " 3", "é "])
ODD = st.text('1a ,;"\t\n#\xa0\x0b\x1c\0', max_size=4)
CELLS = st.one_of(PLAIN, PLAIN, PLAIN, ODD, ODD.map(lambda text: '"' + text.replace('"', '""') + '"'))
ROWS = st.lists(st.lists(CELLS, min_size=2, max_size=2) | st.lists(CELLS, max_size=3), min_size=1, max_size=4)


@pytest.mark.parametrize("live", [False, True])
@pytest.mark.parametrize("separator", ",;\t ")
@settings(max_examples=60, deadline=None, derandomize=True)
@given(rows=ROWS)
@example(rows=[["a", "1"], ["k", "x"]])
@example(rows=[["1.5", "\x1c"]])
@example(rows=[["", '"1"']])
def test_delimited_text(separator, live, rows):
    source = partial(
        Delimited, opened("k,x\na,1\nb,2\n".replace(",", separator), live), TableOptions(separator=separator)
    )
    quick, careful = parsed(source, "".join(separator.join(row) + "\n" for row in rows))
    assert quick == careful


SCALARS = st.none() | st.booleans() | st.integers() | st.floats() | st.text('1a "\\:{é', max_size=4)
OBJECTS = st.dictionaries(
    st.sampled_from("kkxxz"), SCALARS | st.dictionaries(st.just("k"), SCALARS), max_size=2
)
SPELLINGS = st.sampled_from([(",", ":"), (", ", ": "), (",", " : ")])
LINES = st.builds(json.dumps, OBJECTS, separators=SPELLINGS, ensure_ascii=st.booleans())
ODD_LINES = st.sampled_from(["", "7", '{"x":1', '{"x":1,"x":2}', '{"x":1}{"x":2}', '{"x":1.50}', '{"x":1} 2'])


def as_values(result):
    """The quick parser may respell a number, as 1.5 for 1.50."""

    def value(cell):
        try:
            return repr(float(cell))
        except (TypeError, ValueError):
            return cell

    return [([list(map(value, row)) for row in cells], *rest) for cells, *rest in result]


@settings(max_examples=200, deadline=None, derandomize=True)
@given(lines=st.lists(st.one_of(LINES, LINES, LINES, ODD_LINES), min_size=1, max_size=3))
@example(lines=['{"z" : 5}'])
def test_json_lines(lines):
    source = partial(JsonLines, opened('{"k":"a","x":1}\n', live=True))
    quick, careful = parsed(source, "".join(line + "\n" for line in lines))
    assert as_values(quick) == as_values(careful)
