"""What a column's name suggests that it holds."""

import re
from collections.abc import Callable, Collection


def _words(name: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", name.casefold()))


def _matcher(pattern: str) -> Callable[[str], bool]:
    """A test of a name's words, in lower case and with single spaces between them."""
    compiled = re.compile(pattern)
    return lambda name: compiled.fullmatch(_words(name)) is not None


names_time = _matcher(
    r"(?:(?:unix|epoch|utc|local|elapsed) ?)?"
    r"(?:time|time ?stamp|date|date ?time|epoch|zeit|zeitstempel|datum|fecha)"
    r"(?: ?(?:s|secs?|seconds|ms|us|ns|min|h|utc|gmt|local|unix|epoch))?"
)
names_calendar_field = _matcher(r"year|quarter|month|week|day|hour|minute|second")
names_identifier = _matcher(r"(?:.* )?id")
# The time of day that goes with a date, which `sunrise` or `duration` is not.
may_name_clock = _matcher(
    r"(?:.* )?(?:time|clock|hour|zeit|uhrzeit|heure|hora|ora|tijd|tid)(?: .*)?|column \d+"
)
# A label whose values take turns within one series.
names_cycle = _matcher(
    r"(?:year|quarter|month|week|day|hour)(?: name)?|weekday|day of week|dow|season|period"
)
names_series = _matcher(
    r"(?:topic|entity|field|measurement|metric|variable|parameter|series|symbol|ticker)(?: ?(?:id|name))?"
    r"|tag ?(?:name|path)"
)
# Often a column that tells series apart, and sometimes a label.
may_name_series = _matcher(
    r"(?:tags? )?(?:tag|name|key|id|sensor|signal|channel|point|item|device|host|instance|machine|station"
    r"|site|asset|meter|node)(?: ?(?:id|name))?"
)
_perhaps_time = _matcher(r"(?:t|ts|elapsed|uptime|millis|seconds|minutes|hours|days)(?: (?:s|ms|us|ns))?")
_row_number = _matcher(r"index|idx|row(?: ?(?:number|num|no|nr|id|names?))?|unnamed 0|index level \d|nr")
_quality = _matcher(r"(?:(?:opc|data) ?)?(?:quality|qual|qc)(?: ?(?:code|flag|detail))?")


def may_name_time(name: str) -> bool:
    """Whether a name is a time's only if the values agree. A capital T is usually a temperature."""
    return _perhaps_time(name) and not re.match(r"T\b", name)


def names_row_number(name: str) -> bool:
    return name in ("#", "RECORD") or _row_number(name)


def names_quality(name: str, header: Collection[str]) -> bool:
    """`flow_quality` is a code only beside `flow`, since `air_quality` is a measurement."""
    own = re.fullmatch(r"(.+) (?:quality|qual|qc|flag)(?: code| flag)?", _words(name))
    return _quality(name) or (own is not None and own[1] in map(_words, header))


def names_query_part(name: str, header: Collection[str]) -> bool:
    """Whether a column is one that InfluxDB adds to every answer."""
    return name in ("result", "table", "_start", "_stop") and "_time" in header


def names_value(name: str) -> bool:
    """Whether a name is that of a long table's readings."""
    return bool(re.fullmatch(r"(?i)_?(?:value|val|state|reading|payload|fields)(?:\..+)?", name))
