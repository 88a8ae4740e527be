"""`seenbefore teach` and `seenbefore merge`, which correct a state file."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import click

from seenbefore.base.errors import InputError

if TYPE_CHECKING:
    from seenbefore.cli.saved import Saved
    from seenbefore.tracker import Tracker

_FILE = click.Path(dir_okay=False, readable=False)
_KEY = click.option("--key", help="The one tracker of a fleet to change.")


@click.command()
@click.argument("state", type=_FILE)
@click.argument("ids", nargs=-1, required=True, type=click.IntRange(0), metavar="ID ID...")
@_KEY
def merge(state: str, ids: tuple[int, ...], key: str | None) -> None:
    """Make several regimes of a state file one, for good."""
    with _editing(state, key, may_be_new=False) as (_, tracker):
        tracker.merge(ids)


@click.command()
@click.argument("state", type=_FILE)
@click.argument("file", type=_FILE)
@click.option("--name", help="The regime that the whole file is an example of.")
@click.option(
    "--labels", metavar="COLUMN", help="The column that names each row's regime, where it is not empty."
)
@click.option("--columns", metavar="A,B", default="", help="The channels, for a new state.")
@click.option("--ignore", metavar="C,D", default="", help="Columns to leave out.")
@click.option("--time", metavar="COLUMN", help="The column of times, if it is not found unasked.")
@click.option(
    "--timescale", type=click.IntRange(1), metavar="ROWS", help="The rows in a block, for a new state."
)
@_KEY
def teach(state: str, file: str, name: str | None, labels: str | None, key: str | None, **flags: Any) -> None:
    """Teach named regimes from examples. STATE is made if it does not exist."""
    if (name is None) == (labels is None):
        raise InputError("give either --name for the whole file, or --labels for a column of names")
    options = {} if (timescale := flags.pop("timescale")) is None else {"timescale": timescale}
    reading = flags | {flag: _names(flags[flag]) for flag in ("columns", "ignore")}
    with _editing(state, key, may_be_new=True, **options) as (saved, tracker):
        if saved.grid is not None or saved.rates is not None:
            raise InputError(
                f"{state} was saved with --every or --rate, and examples are taken as they stand"
            )
        values, channels, found = _read(file, labels, tracker.columns, reading)
        tracker.teach(values, found if name is None else name, channels=channels)


def _names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",") if name.strip()]


def _read(
    path: str, labels: str | None, known: Sequence[str], reading: dict[str, Any]
) -> tuple[Any, Any, Any]:
    """The values, their channels and their labels. A constant column may move in another example."""
    import numpy as np

    from seenbefore.rows.inputs import default_names
    from seenbefore.tables import open_table

    if not reading["columns"] and known != default_names(len(known)):
        reading = reading | {"columns": known, "ignore": ()}
    with open_table(path, by=labels, keep_constants=True, **reading) as table:
        blocks = list(table.blocks())
    if not blocks:
        raise InputError(f"{path} has no rows")
    found = [label for block in blocks if block.keys is not None for label in block.keys.to_list()]
    return np.concatenate([block.values for block in blocks]), table.channels, found


@contextmanager
def _editing(
    path: str, key: str | None, *, may_be_new: bool, **options: Any
) -> Iterator[tuple["Saved", "Tracker"]]:
    """The state is saved, and the tracker listed, only if all goes well."""
    from seenbefore.cli import saved, summary
    from seenbefore.cli.terminal import Screen
    from seenbefore.tables.names import listed
    from seenbefore.tracker import Tracker

    with saved.reserved(path):
        is_new = may_be_new and not os.path.exists(path)
        state = saved.Saved(Tracker(**options)) if is_new else saved.Saved.load(path)
        if (tracker := state.trackers.get(key)) is None:
            if None in state.trackers:
                raise InputError(f"{path} holds one stream, so leave out --key")
            raise InputError(f"{path} holds a fleet, so give --key; the keys are {listed(state.trackers)}")
        if any(tracker.options[option] != value for option, value in options.items()):
            raise InputError(f"{path} has its scale already; leave out --timescale")
        yield state, tracker
        state.save(path)
    summary.show_trackers(Screen(), {key: tracker}, brief=False)
