"""The commands and their flags. Each imports what it needs when it runs, so that `--help` is quick."""

import csv
import gc
import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import click

from seenbefore._utils import defaults
from seenbefore._utils.errors import InputError
from seenbefore._utils.files import STANDARD_OUTPUT_NAME, abandon_standard_output

FILE = click.Path(dir_okay=False, readable=False)
_SEPARATORS = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";", "pipe": "|"}
_TRACKER_FLAGS = (
    "remember",
    "covariance",
    "lags",
    "timescale",
    "switch_rate",
    "max_gap",
    "season",
    "inputs",
    "time_unit",
    "holidays",
)
_TABLE_FLAGS = ("columns", "ignore", "time", "decimal", "separator", "skip", "encoding", "missing", "sheet")
_STREAM_FLAGS = ("by", "pivot", "reverse", "every", "restart", "rate")
_STATE = click.argument("state", type=FILE)
_KEY = click.option("--key", help="The one tracker of a fleet that is meant.")


def _listed(_: click.Context, __: click.Parameter, given: tuple[str, ...]) -> list[str]:
    """Names separated by commas. One that holds a comma goes in double quotes."""
    lines = (" ".join(text.splitlines()) for text in given)
    return [
        name.strip() for names in csv.reader(lines, skipinitialspace=True) for name in names if name.strip()
    ]


def _separator(_: click.Context, __: click.Parameter, text: str | None) -> str | None:
    return text and _SEPARATORS.get(text.lower(), text)


def _levels(context: click.Context, parameter: click.Parameter, given: tuple[str, ...]) -> list[float]:
    levels = (click.FLOAT(text, parameter, context) for text in _listed(context, parameter, given))
    return list(dict.fromkeys(levels))


def _numbers(text: str) -> list[float]:
    return [float(cell) for cell in text.split(",")]


def _setting(_: click.Context, __: click.Parameter, text: str | None) -> Any:
    """A number, a list, a matrix or a word. The tracker says which of them it takes."""
    if text is None:
        return None
    for read in (int, float, json.loads if text.startswith("[") else _numbers):
        with suppress(ValueError):
            return read(text)
    return text.lower()


def _season(context: click.Context, parameter: click.Parameter, text: str | None) -> Any:
    found = _setting(context, parameter, text)
    return _listed(context, parameter, (found,)) if isinstance(found, str) and "," in found else found


def _kind(**how: Any) -> Callable[..., Callable[[Any], Any]]:
    def flag(spellings: str, metavar: str, help: str, **more: Any) -> Callable[[Any], Any]:
        return click.option(*spellings.split(), metavar=metavar, help=help, **how, **more)

    return flag


file = _kind(type=FILE)
names = _kind(multiple=True, callback=_listed)
levels = _kind(multiple=True, callback=_levels)
setting = _kind(callback=_setting)


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except (InputError, ModuleNotFoundError) as error:  # The second names the extra to install.
            message = str(error)
        except MemoryError:
            message = (
                "there is not enough memory; split a fleet's keys among several runs, or lower --remember"
            )
        except BrokenPipeError:
            raise  # Click ends quietly.
        except OSError as error:
            if error.filename == STANDARD_OUTPUT_NAME:
                abandon_standard_output()
            message = (f"{error.filename}: " if error.filename else "") + str(error.strerror or error)
        from seenbefore.cli.terminal import printable

        raise click.ClickException(printable(message))


@contextmanager
def _importing() -> Iterator[None]:
    """Modules last for the run. Searching them for garbage, now and at exit, is a fifth of a short one."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def _with_options(flags: dict[str, Any]) -> dict[str, Any]:
    """The flags, with the tracker's options that were set gathered under `options`."""
    given = {name: flags.pop(name, None) for name in _TRACKER_FLAGS}
    options = {name: value for name, value in given.items() if value not in (None, [])}
    options |= {name: None for name in ("max_gap", "season") if given[name] == "none"}
    return flags | {"options": options}


@click.group(
    cls=_Commands,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110, "show_default": True},
)
@click.version_option(package_name="seenbefore")
def main() -> None:
    """Find the regimes in a data stream, and recognise each when it comes back."""


@main.command()
@click.argument("files", nargs=-1, required=True, metavar="FILE...|-")
@names("--columns", "A,B", "The channels to track.")
@names("--ignore", "C,D", "Columns to leave out.")
@click.option("--time", metavar="COLUMN", help="The column of times, if it is not found unasked.")
@setting(
    "--time-unit", "UNIT", "What times that are numbers stand for: s, ms, us, ns, excel, yyyymmdd or plain."
)
@names("--by", "K,L", "Keep a tracker for each key in these columns.")
@setting("--forget-after", "LENGTH", "Drop the tracker of a key that is silent for this long, such as 7d.")
@names("--pivot", "TAG", "Make a channel of each value in this column.")
@click.option("--reverse", is_flag=True, help="Read a file that runs newest first from its end.")
@setting("--every", "LENGTH", "Put the rows on a grid, such as 10s.")
@names("--rate", "A,B", "Track the rates of these running totals.")
@click.option("--decimal", metavar=".|,", help="The decimal mark, where a file leaves it in doubt.")
@click.option(
    "--separator", metavar="SIGN|tab|space", callback=_separator, help="What separates a line's cells."
)
@click.option("--skip", type=click.IntRange(0), metavar="N", help="The lines above the header.")
@click.option("--encoding", metavar="NAME", help="The encoding of text, such as cp1251.")
@names("--missing", "ERR,-9999", "More words or numbers for no value.")
@click.option("--sheet", metavar="NAME", help="The sheet of an xlsx workbook.")
@file("--output -o", "FILE|-", "Write each row's regime and scores.")
@file("--events", "FILE|-", "Write each change, and the other events.")
@file("--segments", "FILE|-", "Write each visit's start, end and duration.")
@file("--alerts", "FILE|-", "Write a JSON line for each alert.")
@file("--incidents", "FILE|-", "Write each incident's start, end, peak, channels and pattern.")
@file("--report", "FILE.html", "Write an interactive page.")
@file("--state", "FILE", "Resume from this file if it exists, and save to it.")
@click.option("--restart", is_flag=True, help="Begin a new recording with each file, whatever its times.")
@file("--template", "STATE", "Start each new tracker from this memory.")
@click.option("--no-learn", is_flag=True, help="Score against --state or --template, and learn nothing.")
@levels("--quantiles", "0.01,0.99", "Add each channel's predicted mean and quantiles to --output.")
@names(
    "--alert-on",
    "REASONS",
    "Any of spike, shift, drift, missing, stuck, 'new regime', overdue, gap and enter:NAME.",
)
@click.option(
    "--alert-threshold",
    default=defaults.ALERT_THRESHOLD,
    metavar="SCORE",
    help="The score that opens an incident. 4 is one row in 10,000.",
)
@setting(
    "--alert-quiet",
    "ROWS|LENGTH",
    "Rows after an alert that raise no other of its kind, or a time such as 10m.",
    default=str(defaults.ALERT_QUIET),
)
@setting(
    "--alert-warm-up",
    "auto|ROWS|LENGTH",
    "A tracker's first rows, which raise no alert, or a time such as 1d.",
    default="auto",
)
@click.option(
    "--metrics-port",
    type=click.IntRange(0, 65535),
    metavar="PORT",
    help="Serve a live feed's results to Prometheus.",
)
@click.option(
    "--metrics-host", metavar="ADDRESS", help="Where to serve them. By default, to this machine only."
)
@setting(
    "--timescale",
    "auto|ROWS",
    "The rows in a block. 16 or more also show spread, rhythm and correlation. A number pins it.",
)
@click.option(
    "--remember", type=int, metavar="N", help="The most regimes remembered. 0 forgets at each change."
)
@setting(
    "--covariance",
    "KIND",
    "auto, full or diag, or a known variance (0.1), variances (1,4) or matrix ([[1,0],[0,4]]).",
)
@setting("--lags", "auto|N", "The order of autoregression in a regime.")
@setting("--switch-rate", "auto|P", "The chance of a change at each row.")
@setting("--max-gap", "auto|none|LENGTH", "A longer silence is an outage, as in 10m.")
@click.option(
    "--season", metavar="auto|none|LENGTHS", callback=_season, help="Cycles, as in 1d,7d, or 12 for rows."
)
@click.option("--holidays", metavar="PLACE", help="Expect the holidays of a place, as in US or DE-BY.")
@names("--inputs", "A,B", "Columns that explain the channels.")
def track(**flags: Any) -> None:
    """Track the regimes in a file or a live feed.

    FILE is CSV, TSV, JSON Lines, Parquet or xlsx, and - is standard input. Several files are separate
    recordings of one system. An output's suffix names its format: .csv, .tsv, .jsonl or .parquet.
    """
    with _importing():
        from seenbefore.cli.request import Request
        from seenbefore.cli.track import run

    run(Request(**_with_options(flags)))


def _as_in_track(*wanted: str) -> list[click.Parameter]:
    return [flag for flag in track.params if flag.name in wanted]


@main.command(params=_as_in_track(*_TABLE_FLAGS, *_STREAM_FLAGS, *_TRACKER_FLAGS))
@click.argument("files", nargs=-1, metavar="[FILE...|-]")
@file("--state", "FILE", "Go on from this file, and leave it as it is.")
@setting("--steps", "ROWS|LENGTH", "How far ahead, as in 48 or 2d.  [default: 24]")
@levels("--quantiles levels", "P,Q", "The levels.", default=["0.1,0.5,0.9"])
@file("--future", "FILE", "The inputs to come, with a row for each step.")
@file("--output -o", "FILE|-", "Where to write the path.", default="-")
@file("--plot", "FILE.png", "Draw the latest rows and the forecast.")
def forecast(**flags: Any) -> None:
    """Forecast each channel's next rows, with their times and quantiles.

    The files are read as by `track`, after the rows in any --state. Nothing is saved.
    """
    with _importing():
        from seenbefore.cli.forecast import ForecastRequest, run

    run(ForecastRequest(**_with_options(flags)))


@main.command(params=_as_in_track(*_TABLE_FLAGS, "pivot", "reverse", "timescale", "max_gap", "time_unit"))
@click.argument("files", nargs=-1, required=True, metavar="FILE...|-")
@names("--by", "K,L", "The columns that tell recordings apart. All share one set of labels.")
@click.option("--n-regimes", type=int, metavar="N", help="How many regimes there are, if you know.")
@file("--output -o", "FILE|-", "Write each row's regime and its probability.")
@file("--segments", "FILE|-", "Write each visit, with each channel's mean.")
@file("--plot", "FILE.png", "Draw the first recording.")
@file("--report", "FILE.html", "Write an interactive page, with the other scales' answers.")
@file("--state", "FILE", "Save a new state that knows these regimes, for `track` to go on from.")
def segment(**flags: Any) -> None:
    """Find the regimes in whole recordings, looking ahead.

    The files are read as by `track`, and held in memory. Each is a recording of its own.
    """
    with _importing():
        from seenbefore.cli.segment import SegmentRequest, run

    run(SegmentRequest(**_with_options(flags)))


@main.command()
@_STATE
@click.option(
    "--name",
    "names",
    multiple=True,
    metavar="IDS=NAME",
    help="Name regimes, as in 1,3=on. Nothing after = takes their name away. May be repeated.",
)
@_KEY
def regimes(state: str, names: tuple[str, ...], key: str | None) -> None:
    """List the regimes in a state file, and name them."""
    with _importing():
        from seenbefore.cli import editing

    if names:
        editing.name(state, key, names)
    else:
        editing.show(state, key)


@main.command()
@_STATE
@click.option(
    "--name",
    "names",
    multiple=True,
    metavar="IDS=NAME",
    help="Name patterns, as in '2=db failover'. Nothing after = takes their name away. May be repeated.",
)
@click.option("--mute", multiple=True, type=int, metavar="ID", help="Raise no alert for this pattern.")
@click.option("--unmute", multiple=True, type=int, metavar="ID", help="Alert for this pattern again.")
def patterns(state: str, **flags: Any) -> None:
    """List the patterns of a state file's incidents, and name or mute them. A fleet's keys share them."""
    with _importing():
        from seenbefore.cli import editing

    editing.patterns(state, **flags)


@main.command()
@_STATE
@click.argument("ids", nargs=-1, required=True, type=click.IntRange(0), metavar="ID ID...")
@_KEY
def merge(state: str, ids: tuple[int, ...], key: str | None) -> None:
    """Make several regimes of a state file one, for good."""
    with _importing():
        from seenbefore.cli import editing

    editing.merge(state, key, ids)


@main.command(params=_as_in_track(*_TABLE_FLAGS))
@_STATE
@click.argument("file", type=FILE)
@click.option("--name", help="The regime that the whole file is an example of.")
@click.option("--labels", metavar="COLUMN", help="The column that names each row's regime, if not empty.")
@click.option(
    "--timescale", type=click.IntRange(1), metavar="ROWS", help="The rows in a block, for a new state."
)
@_KEY
def teach(state: str, **flags: Any) -> None:
    """Teach named regimes from examples. STATE is made if it does not exist."""
    with _importing():
        from seenbefore.cli import editing

    editing.teach(state, **flags)


@main.command()
@file(
    "--report",
    "FILE.html",
    "Where to write the page. By default seenbefore-demo.html, numbered if that is taken.",
)
@click.option("--seed", type=click.IntRange(0), default=0, help="Simulate another stream.")
def demo(report: str | None, seed: int) -> None:
    """Show regimes, alerts and a forecast, on a simulated pump."""
    with _importing():
        from seenbefore.cli.demo import run

    run(report, seed)
