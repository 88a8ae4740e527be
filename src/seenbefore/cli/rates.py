"""`--rate`: a block's running totals as rates, on their way to the tracker."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from seenbefore._utils.errors import InputError
from seenbefore.io.keys import group
from seenbefore.io.times.stamps import Stamps
from seenbefore.preprocessing.counters import Rates
from seenbefore.tables import Block, Table, open_table
from seenbefore.tables.names import find, listed, matching


def rated(
    rates: Rates, block: Block, stamps: Stamps | None, channels: Sequence[str], *, learn: bool
) -> tuple[Block, Stamps | None]:
    """Less the rows that were seen before."""
    positions = {"": np.arange(len(block))} if block.keys is None else group(block.keys)
    values, kept = rates.follow(block.values, channels, positions, stamps, learn=learn)
    times, keys = (None if part is None else part.filter(kept) for part in (block.times, block.keys))
    if stamps is not None:
        stamps = stamps._replace(extent="unchecked", are_new=True).at(kept, times)
    return Block(values[kept], times, keys), stamps


def _absent(rates: Rates | None, channels: Sequence[str]) -> list[str]:
    """The totals that are not among these channels."""
    return [] if rates is None else [name for name in rates.columns if not matching(name, channels)]


@contextmanager
def open_with_totals(path: str, rates: Rates | None, **options: Any) -> Iterator[Table]:
    """As `open_table`, with the totals among the channels. Unasked, a large one can pass for a time."""
    may_add = not options["pivot"]  # There, to name one tag is to leave out the others.
    if may_add and (asked := options["columns"]):
        options["columns"] = [*asked, *_absent(rates, asked)]
    with open_table(path, **options) as table:
        if not (absent := _absent(rates, [*table.channels, *options["known"].channels])):
            yield table
            return
        if table.live or not may_add:
            columns = [*table.channels, *table.skipped, *filter(None, [table.time]), *table.key_columns]
            raise InputError(
                f"--rate needs a channel, and {find(absent[0], columns)!r} was not taken for one; "
                "name the channels with --columns"
            )
    options["columns"] = [*table.channels, *absent]
    with open_table(path, **options) as table:
        yield table


def require_same(path: str, rates: Rates | None, asked: Sequence[str]) -> None:
    """A tracker that learned totals cannot go on with rates, nor the other way round."""
    earlier = () if rates is None else rates.columns
    if asked and (_absent(rates, asked) or not all(matching(name, earlier) for name in asked)):
        flag = f"with --rate {listed(earlier)}" if earlier else "without --rate"
        raise InputError(f"{path} was saved {flag}; leave out --rate, or name another --state")


def notes(rates: Rates | None) -> list[str]:
    if rates is None:
        return []
    return [f"Rates{f' per {rates.per}' if rates.per else ''}: {', '.join(rates.columns)}"]
