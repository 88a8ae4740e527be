"""What the text of one cell stands for. The patterns suit both `re` and Polars."""

import re
import shlex
from collections.abc import Iterable
from enum import Enum, auto

MISSING = frozenset(
    {"", "na", "n/a", "n.a.", "#n/a", "#na", "<na>", "nan", "-nan", "nat", "null", "none", "nil", "missing"}
    | {"\\n", "-", "--", "---", "\N{EN DASH}", "\N{EM DASH}", ".", "..", "?"}
    | {"unavailable", "unknown", "undefined", "no data", "nodata", "not available", "n/d", "n.d."}
    | {"(null)", "[null]", "<null>", "<nil>", "(blank)", "nan(ind)", "-nan(ind)", "1.#qnan", "-1.#ind"}
    # The states that plant historians write in place of a value.
    | {"bad input", "calc failed", "comm fail", "i/o timeout", "intf shut", "not connect", "pt created"}
    | {"scan off"}
)
BOOLEANS = {"true": "1", "false": "0"}
# These words are as often labels, so they are numbers only in a column that is a channel on other grounds.
SWITCHES = {"yes": "1", "no": "0", "on": "1", "off": "0"}

MINUS = "\N{MINUS SIGN}"
SPACERS = " '\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{THIN SPACE}\N{RIGHT SINGLE QUOTATION MARK}"


def number_pattern(mark: str) -> str:
    """A number whose decimal mark is `mark`, with its thousands grouped or not."""
    grouping = SPACERS + ("," if mark == "." else ".")
    whole = rf"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:[{grouping}][0-9]{{3}})+)"
    return rf"[-+{MINUS}]?(?:{whole}(?:[{mark}][0-9]+)?|[{mark}][0-9]+|[0-9]+\.)(?:[eE][-+]?[0-9]+)?"


MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
# A half, quarter, month or week of a year, as in 2025Q1, 2025-W11 or Q1 2025.
PERIOD = (
    r"(?:1[5-9]|2[01])[0-9]{2}[- ]?(?:[hs][12]|q[1-4]|m(?:0?[1-9]|1[0-2])|w(?:0?[1-9]|[1-4][0-9]|5[0-3]))"
    r"|(?:h[12]|q[1-4])[-/ ]?(?:1[5-9]|2[01])[0-9]{2}"
)
_DATE = (
    r"\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d\d(?:\d\d)?|\d{4}[-/]\d\d"
    rf"|{PERIOD}|\d{{8}}t\d{{6}}z?|\d\d?/{MONTH}/\d{{2,4}}"
    rf"|(?:[a-z]{{3,9}},? )?(?:(?:\d\d?[- ])?{MONTH}[- ]\d{{2,4}}|{MONTH} \d\d?,? \d{{4}})"
)
# Go writes the zone's name after its offset, or else the offset again.
ZONE = r" ?(?:z|utc|gmt|(?:utc|gmt)?([-+])([01]\d|2[0-3])(?::?([0-5]\d))?(?: [a-z]{3,5}| [-+]\d{2,4})?)"
_CLOCK = rf"-?\d+:\d\d(?::\d\d(?:[.,]\d+)?|\.\d+)?(?: ?[ap]m)?(?:{ZONE})?"
_TIME = re.compile(rf"(?:{_DATE})(?:(?:[t:]|,? +){_CLOCK})?|{_CLOCK}", re.IGNORECASE)
MIDNIGHT = r"[ T]00:00(?::00(?:\.0+)?)?$"  # What spreadsheets and pandas add to a date.
DOTTED_CLOCK = r"^(\d\d?)\.(\d\d)\.(\d\d)$"
_NUMBER = re.compile(rf"{number_pattern('.')}|{number_pattern(',')}|[-+]?inf(?:inity)?", re.IGNORECASE)
_DRESSED_NUMBER = re.compile(rf"[-+{MINUS}(<>~$€£¥ ]*\d[\d.,{SPACERS}]*(?:[-)%$€£]|°\w?| [^\d\s]{{1,4}})?")
_DIGITS = rf"(?:{number_pattern('.')}|{number_pattern(',')})"
_UNIT = r"[%‰$€£¥℃℉]|° ?\w?|[^\W\d_][^\W\d]{0,5}[23]?(?:[/·][^\W\d]{1,4}[23]?){0,2}"
_WITH_UNIT = re.compile(rf"[-+{MINUS}]?([$€£¥])[^\S\t]?{_DIGITS}|{_DIGITS}[^\S\t]?({_UNIT})")


class CellKind(Enum):
    MISSING = auto()
    NUMBER = auto()
    TIME = auto()
    TEXT = auto()


VALUES = (CellKind.NUMBER, CellKind.TIME)


def kind_of(cell: str) -> CellKind:
    text = cell.strip().lower()
    if text in MISSING:
        return CellKind.MISSING
    if text in BOOLEANS or _NUMBER.fullmatch(text):
        return CellKind.NUMBER
    return CellKind.TIME if _TIME.fullmatch(text) else CellKind.TEXT


def is_value(cell: str) -> bool:
    return kind_of(cell) in VALUES


def meant_as_number(cell: str) -> bool:
    """Whether a cell is a number, or one dressed up like `45%`, `$5`, `12 W` or `(3.5)`."""
    kind = kind_of(cell)
    return kind is CellKind.NUMBER or (
        kind is CellKind.TEXT and _DRESSED_NUMBER.fullmatch(cell.strip()) is not None
    )


def unit_of(cell: str) -> str:
    """The unit of a cell like `20.5 °C`, `55%` or `$5`. Any other cell has the empty one."""
    found = _WITH_UNIT.fullmatch(cell.strip())
    return found[1] or found[2] if found and kind_of(cell) is CellKind.TEXT else ""


def is_date(cell: str) -> bool:
    """Whether a cell gives a day, and no time within it."""
    return re.fullmatch(_DATE, re.sub(MIDNIGHT, "", cell), re.IGNORECASE) is not None and cell[8:9] != "T"


def is_clock(cell: str) -> bool:
    """Whether a cell gives a time of day, and no day."""
    text = re.sub(DOTTED_CLOCK, r"\1:\2:\3", cell)
    return re.fullmatch(rf"(?=(?:[01]?\d|2[0-4]):){_CLOCK}", text, re.IGNORECASE) is not None


def quoted(text: str) -> str:
    """Users' text for a message: short, and with control characters spelled out."""
    return repr(text if len(text) <= 60 else text[:57] + "...")


def as_cell(text: str) -> str:
    """As a line of CSV would hold it."""
    return '"' + text.replace('"', '""') + '"' if re.search('[,"\r\n]', text) else text


def as_flag(names: Iterable[str]) -> str:
    """A list as it would be typed after a flag."""
    return shlex.quote(",".join(map(as_cell, names)))
