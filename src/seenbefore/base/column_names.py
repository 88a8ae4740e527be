"""What a column's name suggests that it holds."""

import re

_TIME = re.compile(
    r"(?:(?:unix|epoch|utc|local|elapsed) ?)?"
    r"(?:time|time ?stamp|date|date ?time|epoch|zeit|zeitstempel|datum|fecha)"
    r"(?: ?(?:s|secs?|seconds|ms|us|ns|min|h|utc|gmt|local|unix|epoch))?"
)
_CALENDAR = re.compile(r"year|quarter|month|week|day|hour|minute|second")
_PERHAPS_TIME = re.compile(r"(?:t|ts|elapsed|uptime|millis|seconds|minutes|hours|days)(?: (?:s|ms|us|ns))?")
_ROW_NUMBER = re.compile(r"index|idx|row(?: ?(?:number|num|no|nr|id|names?))?|unnamed 0|index level \d|nr")
_IDENTIFIER = re.compile(r"(?:.* )?id")


def _words(name: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", name.casefold()))


def names_time(name: str) -> bool:
    return _TIME.fullmatch(_words(name)) is not None


def names_calendar_field(name: str) -> bool:
    return _CALENDAR.fullmatch(_words(name)) is not None


def may_name_time(name: str) -> bool:
    """Whether a name is a time's only if the values agree. A capital T is usually a temperature."""
    return _PERHAPS_TIME.fullmatch(_words(name)) is not None and not re.match(r"T\b", name)


def names_row_number(name: str) -> bool:
    return name == "#" or _ROW_NUMBER.fullmatch(_words(name)) is not None


def names_identifier(name: str) -> bool:
    return _IDENTIFIER.fullmatch(_words(name)) is not None
