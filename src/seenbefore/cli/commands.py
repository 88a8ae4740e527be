"""The commands and their flags. Each imports what it needs when it runs, so that `--help` is quick."""

import csv
import json
from typing import Any

import click

from seenbefore.base import defaults
from seenbefore.base.errors import InputError
from seenbefore.base.files import STANDARD_OUTPUT_NAME, abandon_standard_output
from seenbefore.cli import teaching
from seenbefore.cli.escaping import printable

_FILE = click.Path(dir_okay=False, readable=False)
_TRACKER_FLAGS = ("remember", "covariance", "lags", "timescale", "switch_rate", "max_gap", "season", "inputs")
_READING_FLAGS: tuple[str, ...] = ("columns", "ignore", "time", "by", "pivot", "reverse", "every", "restart")
_READING_FLAGS += ("decimal", "separator", "skip", "encoding", "missing", "sheet", "rate")
_SEPARATORS = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";", "pipe": "|"}


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except InputError as error:
            raise click.ClickException(printable(error)) from None
        except BrokenPipeError:
            raise  # Click ends quietly.
        except OSError as error:
            if error.filename == STANDARD_OUTPUT_NAME:
                abandon_standard_output()
            place = f"{error.filename}: " if error.filename else ""
            raise click.ClickException(printable(f"{place}{error.strerror or error}")) from None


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
        try:
            return read(text)
        except ValueError:
            continue
    return text.lower()


def _season(context: click.Context, parameter: click.Parameter, text: str | None) -> Any:
    found = _setting(context, parameter, text)
    return _listed(context, parameter, (found,)) if isinstance(found, str) and "," in found else found


def _options(flags: dict[str, Any]) -> dict[str, Any]:
    """Take the tracker's options out of the flags, and give those that were set."""
    given = {name: flags.pop(name) for name in _TRACKER_FLAGS}
    options = {name: value for name, value in given.items() if value not in (None, [])}
    return options | {name: None for name in ("max_gap", "season") if given[name] == "none"}


@click.group(
    cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110}
)
@click.version_option(package_name="seenbefore")
def main() -> None:
    """Find the regimes in a data stream, and recognise each when it comes back."""


@main.command()
@click.argument("files", nargs=-1, required=True, metavar="FILE...|-")
@click.option("--columns", multiple=True, callback=_listed, metavar="A,B", help="The channels to track.")
@click.option("--ignore", multiple=True, callback=_listed, metavar="C,D", help="Columns to leave out.")
@click.option("--time", metavar="COLUMN", help="The column of times, if it is not found unasked.")
@click.option(
    "--by",
    multiple=True,
    callback=_listed,
    metavar="K,L",
    help="Keep a tracker for each key in these columns.",
)
@click.option(
    "--pivot",
    multiple=True,
    callback=_listed,
    metavar="TAG",
    help="Make a channel of each value in this column.",
)
@click.option("--reverse", is_flag=True, help="Read a file that runs newest first from its end.")
@click.option("--every", callback=_setting, metavar="LENGTH", help="Put the rows on a grid, such as 10s.")
@click.option(
    "--rate", multiple=True, callback=_listed, metavar="A,B", help="Track the rates of these running totals."
)
@click.option("--decimal", metavar=".|,", help="The decimal mark, where a file leaves it in doubt.")
@click.option(
    "--separator", callback=_separator, metavar="SIGN|tab|space", help="What separates a line's cells."
)
@click.option("--skip", type=click.IntRange(0), metavar="N", help="The lines above the header.")
@click.option("--encoding", metavar="NAME", help="The encoding of text, such as cp1251.")
@click.option(
    "--missing",
    multiple=True,
    callback=_listed,
    metavar="ERR,-9999",
    help="More words or numbers for no value.",
)
@click.option("--sheet", metavar="NAME", help="The sheet of an xlsx workbook.")
@click.option("--output", "-o", type=_FILE, metavar="FILE|-", help="Write each row's regime and scores.")
@click.option("--events", type=_FILE, metavar="FILE|-", help="Write each change, and the other events.")
@click.option("--segments", type=_FILE, metavar="FILE|-", help="Write each visit's start, end and duration.")
@click.option("--alerts", type=_FILE, metavar="FILE|-", help="Write a JSON line for each alert.")
@click.option("--report", type=_FILE, metavar="FILE.html", help="Write an interactive page.")
@click.option("--state", type=_FILE, help="Resume from this file if it exists, and save to it.")
@click.option("--restart", is_flag=True, help="Begin a new recording with each file, whatever its times.")
@click.option("--template", type=_FILE, metavar="STATE", help="Start each new tracker from this memory.")
@click.option("--no-learn", is_flag=True, help="Score against --state or --template, and learn nothing.")
@click.option(
    "--quantiles",
    multiple=True,
    callback=_levels,
    metavar="0.01,0.99",
    help="Add each channel's predicted mean and quantiles to --output.",
)
@click.option(
    "--alert-on",
    multiple=True,
    callback=_listed,
    metavar="REASONS",
    help="Any of spike, 'new regime', overdue, missing, stuck, gap and enter:NAME.",
)
@click.option(
    "--alert-threshold",
    default=defaults.ALERT_THRESHOLD,
    show_default=True,
    metavar="SCORE",
    help="The anomaly score of a spike. 4 is one row in 10,000.",
)
@click.option(
    "--alert-quiet",
    default=str(defaults.ALERT_QUIET),
    callback=_setting,
    show_default=True,
    metavar="ROWS|LENGTH",
    help="Rows after an alert that raise no other of its kind, or a time such as 10m.",
)
@click.option(
    "--alert-warm-up",
    default=str(defaults.ALERT_WARM_UP),
    callback=_setting,
    show_default=True,
    metavar="ROWS|LENGTH",
    help="A tracker's first rows, which raise no alert, or a time such as 1d.",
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
@click.option(
    "--timescale",
    callback=_setting,
    metavar="auto|ROWS",
    help="The rows in a block. 16 or more also show spread, rhythm and correlation. A number pins it.",
)
@click.option(
    "--remember", type=int, metavar="N", help="The most regimes remembered. 0 forgets at each change."
)
@click.option(
    "--covariance",
    callback=_setting,
    metavar="KIND",
    help="auto, full or diag, or a known variance (0.1), variances (1,4) or matrix ([[1,0],[0,4]]).",
)
@click.option("--lags", callback=_setting, metavar="auto|N", help="The order of autoregression in a regime.")
@click.option(
    "--switch-rate", callback=_setting, metavar="auto|P", help="The chance of a change at each row."
)
@click.option(
    "--max-gap",
    callback=_setting,
    metavar="auto|none|LENGTH",
    help="A longer silence is an outage, as in 10m.",
)
@click.option(
    "--season", callback=_season, metavar="auto|none|LENGTHS", help="Cycles, as in 1d,7d, or 12 for rows."
)
@click.option(
    "--inputs", multiple=True, callback=_listed, metavar="A,B", help="Columns that explain the channels."
)
def track(**flags: Any) -> None:
    """Track the regimes in a file or a live feed.

    FILE is CSV, TSV, JSON Lines, Parquet or xlsx, and - is standard input. Several files are separate
    recordings of one system. An output's suffix names its format: .csv, .tsv, .jsonl or .parquet.
    """
    from seenbefore.cli import tracking
    from seenbefore.cli.request import Request

    options = _options(flags)
    tracking.run(Request(**flags, options=options))


@main.command(params=[flag for flag in track.params if flag.name in (*_READING_FLAGS, *_TRACKER_FLAGS)])
@click.argument("files", nargs=-1, metavar="[FILE...|-]")
@click.option("--state", type=_FILE, help="Go on from this file, and leave it as it is.")
@click.option(
    "--steps", callback=_setting, metavar="ROWS|LENGTH", help="How far ahead, as in 48 or 2d.  [default: 24]"
)
@click.option(
    "--quantiles", multiple=True, callback=_levels, metavar="P,Q", help="The levels.  [default: 0.1,0.5,0.9]"
)
@click.option("--future", type=_FILE, help="The inputs to come, with a row for each step.")
@click.option("--output", "-o", type=_FILE, default="-", metavar="FILE|-", help="Where to write the path.")
@click.option("--plot", type=_FILE, metavar="FILE.png", help="Draw the latest rows and the forecast.")
def forecast(**flags: Any) -> None:
    """Forecast each channel's next rows, with their times and quantiles.

    The files are read as by `track`, after the rows in any --state. Nothing is saved.
    """
    from seenbefore.cli import forecasting
    from seenbefore.cli.request import Request

    levels = flags.pop("quantiles") or [0.1, 0.5, 0.9]
    asked = {name: flags.pop(name) for name in ("steps", "future", "output", "plot")}
    flags = track.make_context("track", ["-"]).params | flags  # Its other flags take their defaults.
    options = _options(flags)
    forecasting.run(Request(**flags, options=options), forecasting.Wish(levels=levels, **asked))


@main.command()
@click.argument("state", type=_FILE)
@click.option(
    "--name",
    "names",
    multiple=True,
    metavar="IDS=NAME",
    help="Name regimes, as in 1,3=on. Nothing after = takes their name away. May be repeated.",
)
@click.option("--key", help="The one tracker of a fleet to list or name.")
def regimes(state: str, names: tuple[str, ...], key: str | None) -> None:
    """List the regimes in a state file, and name them."""
    from seenbefore.cli import naming

    naming.run(state, names, key)


@main.command()
@click.option(
    "--report",
    type=_FILE,
    metavar="FILE.html",
    help="Where to write the page. By default seenbefore-demo.html, numbered if that is taken.",
)
@click.option("--seed", type=click.IntRange(0), default=0, help="Simulate another stream.")
def demo(report: str | None, seed: int) -> None:
    """Show what memory gains, on a simulated stream."""
    from seenbefore.cli import demonstration

    demonstration.run(report, seed)


main.add_command(teaching.teach)
main.add_command(teaching.merge)
