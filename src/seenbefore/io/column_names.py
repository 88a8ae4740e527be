"""What a column's name suggests that it holds."""

import re
from collections.abc import Collection

_TIME = re.compile(
    r"(?:(?:unix|epoch|utc|local|elapsed) ?)?"
    r"(?:time|time ?stamp|date|date ?time|epoch|zeit|zeitstempel|datum|fecha)"
    r"(?: ?(?:s|secs?|seconds|ms|us|ns|min|h|utc|gmt|local|unix|epoch))?"
)
_CALENDAR = re.compile(r"year|quarter|month|week|day|hour|minute|second")
_PERHAPS_TIME = re.compile(r"(?:t|ts|elapsed|uptime|millis|seconds|minutes|hours|days)(?: (?:s|ms|us|ns))?")
_ROW_NUMBER = re.compile(r"index|idx|row(?: ?(?:number|num|no|nr|id|names?))?|unnamed 0|index level \d|nr")
_IDENTIFIER = re.compile(r"(?:.* )?id")
_CLOCK = re.compile(r"(?:.* )?(?:time|clock|hour|zeit|uhrzeit|heure|hora|ora|tijd|tid)(?: .*)?|column \d+")
_CYCLE = re.compile(r"(?:year|quarter|month|week|day|hour)(?: name)?|weekday|day of week|dow|season|period")
_QUALITY = re.compile(r"(?:(?:opc|data) ?)?(?:quality|qual|qc)(?: ?(?:code|flag|detail))?")
_OWN_QUALITY = re.compile(r"(.+) (?:quality|qual|qc|flag)(?: code| flag)?")
_VALUE = re.compile(r"_?(?:value|val|state|reading|payload|fields)(?:\..+)?", re.IGNORECASE)
_SERIES = re.compile(
    r"(?:topic|entity|field|measurement|metric|variable|parameter|series|symbol|ticker)(?: ?(?:id|name))?"
    r"|tag ?(?:name|path)"
)
_PERHAPS_SERIES = re.compile(
    r"(?:tags? )?(?:tag|name|key|id|sensor|signal|channel|point|item|device|host|instance|machine|station"
    r"|site|asset|meter|node)(?: ?(?:id|name))?"
)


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
    return name in ("#", "RECORD") or _ROW_NUMBER.fullmatch(_words(name)) is not None


def names_identifier(name: str) -> bool:
    return _IDENTIFIER.fullmatch(_words(name)) is not None


def may_name_clock(name: str) -> bool:
    """Whether a name suits the time of day that goes with a date, as `sunrise` or `duration` does not."""
    return _CLOCK.fullmatch(_words(name)) is not None


def names_cycle(name: str) -> bool:
    """Whether a name is that of a label like `weekday`, whose values take turns within one series."""
    return _CYCLE.fullmatch(_words(name)) is not None


def names_quality(name: str, header: Collection[str]) -> bool:
    """`flow_quality` is a code only beside `flow`, since `air_quality` is a measurement."""
    own = _OWN_QUALITY.fullmatch(_words(name))
    return _QUALITY.fullmatch(_words(name)) is not None or (own is not None and own[1] in map(_words, header))


def names_query_part(name: str, header: Collection[str]) -> bool:
    """Whether a column is one that InfluxDB adds to every answer."""
    return name in ("result", "table", "_start", "_stop") and "_time" in header


def names_value(name: str) -> bool:
    """Whether a name is that of a long table's readings."""
    return _VALUE.fullmatch(name) is not None


def names_series(name: str) -> bool:
    return _SERIES.fullmatch(_words(name)) is not None


def may_name_series(name: str) -> bool:
    """Whether a name is often that of a column that tells series apart, and sometimes that of a label."""
    return _PERHAPS_SERIES.fullmatch(_words(name)) is not None
