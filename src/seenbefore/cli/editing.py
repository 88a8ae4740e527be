"""`seenbefore regimes`, `patterns`, `merge` and `teach`, which list and correct a state file."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from seenbefore._utils.errors import InputError
from seenbefore.cli import summary
from seenbefore.cli.state_file import Pipeline, heading_of, reserved
from seenbefore.cli.terminal import Screen
from seenbefore.io.rows import relayed
from seenbefore.tables import Block, open_table
from seenbefore.tables.names import listed
from seenbefore.tracker.tracker import Tracker


def show(path: str, key: str | None) -> None:
    state = Pipeline.load(path)
    trackers = state.trackers if key is None else {key: _tracker(state, path, key)}
    summary.show_trackers(Screen(), trackers, brief=False)


def name(path: str, key: str | None, names: Sequence[str]) -> None:
    wanted = list(map(_parsed, names))
    with _editing(path, key) as (_, tracker):
        for ids, name in wanted:
            tracker.name(ids, name)


def _parsed(text: str) -> tuple[list[int], str | None]:
    ids, equals, name = text.partition("=")
    if not (equals and re.fullmatch(r" *[0-9]{1,18} *(, *[0-9]{1,18} *)*", ids)):
        raise InputError(f"--name takes ids and a name, as in 1,3=on, not {text!r}")
    return list(map(int, ids.split(","))), name.strip() or None


def patterns(path: str, names: Sequence[str], mute: Sequence[int], unmute: Sequence[int]) -> None:
    wanted, is_edit = list(map(_parsed, names)), bool(names or mute or unmute)
    with reserved(path if is_edit else None):
        state = Pipeline.load(path)
        for ids, name in wanted:
            for id in ids:
                state.patterns.name(id, name)
        for id in (*mute, *unmute):
            state.patterns.mute(id, id in mute)
        if is_edit:
            state.save(path)
    summary.show_patterns(Screen(), state.patterns)


def merge(path: str, key: str | None, ids: Sequence[int]) -> None:
    with _editing(path, key) as (_, tracker):
        tracker.merge(ids)


def teach(
    path: str,
    key: str | None,
    file: str,
    name: str | None,
    labels: str | None,
    timescale: int | None,
    **reading: Any,
) -> None:
    if (name is None) == (labels is None):
        raise InputError("give either --name for the whole file, or --labels for a column of names")
    with _editing(path, key, new=Tracker(timescale=timescale or "auto")) as (state, tracker):
        if timescale not in (None, tracker.options["timescale"]):
            raise InputError(f"{path} has its scale already; leave out --timescale")
        if state.grid is not None or state.rates is not None:
            raise InputError(f"{path} was saved with --every or --rate, and examples are taken as they stand")
        if (known := heading_of(tracker)).channels and not reading["columns"]:
            reading |= {"columns": known.channels, "ignore": ()}
        # A constant column may move in another example.
        with open_table(file, by=labels, keep_constants=True, known=known, **reading) as table:
            block = Block.joined(list(table.blocks()))
        found = [] if block.keys is None else block.keys.to_list()
        tracker.teach(relayed(block.values, *block.heading), found if name is None else name)


@contextmanager
def _editing(path: str, key: str | None, new: Tracker | None = None) -> Iterator[tuple[Pipeline, Tracker]]:
    """The state is saved, and the tracker listed, only if all goes well. `new` stands in for no file."""
    with reserved(path):
        state = Pipeline.load(path) if new is None or os.path.exists(path) else Pipeline(new)
        tracker = _tracker(state, path, key)
        yield state, tracker
        state.save(path)
    summary.show_trackers(Screen(), {key: tracker}, brief=False)


def _tracker(state: Pipeline, path: str, key: str | None) -> Tracker:
    trackers = state.trackers
    if isinstance(state.model, Tracker):
        if key is not None:
            raise InputError(f"{path} holds one stream, so leave out --key")
    elif key is None or key not in trackers:
        fault = "holds a fleet, so give --key" if key is None else f"has no key {key!r}"
        raise InputError(f"{path} {fault}; the keys are {listed(trackers)}")
    return trackers[key]
