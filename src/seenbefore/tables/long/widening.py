"""Readings to the rows of a wide table. Here a reading's `channel` is the place of its column."""

from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from seenbefore.base.series import Codes
from seenbefore.tables.source import Rows, codes_of

_BATCH_CELLS = 500_000


def row_numbers(readings: pl.DataFrame, keys: Sequence[str]) -> tuple[Codes, NDArray[np.bool_]]:
    """The wide row of each reading, and whether it is at its key's latest moment.

    A tag that comes twice at one moment starts another row, so no value is lost.
    """
    owners, channels = codes_of(readings, keys), readings["channel"].to_numpy()
    order = np.argsort(owners, kind="stable")
    moments = readings["moment"].to_numpy()[order]
    spells = np.zeros(len(order), np.int64)  # Stretches of one key at one moment.
    spells[order[1:]] = np.cumsum((np.diff(owners[order]) != 0) | (moments[1:] != moments[:-1]))
    latest = np.zeros(owners.max(initial=0) + 1, np.int64)
    np.maximum.at(latest, owners, spells)
    cells = spells * (int(channels.max(initial=0)) + 1) + channels
    order, repeats = np.argsort(cells, kind="stable"), np.empty_like(cells)
    places = np.arange(len(cells))
    repeats[order] = places - np.maximum.accumulate(places * (np.diff(cells[order], prepend=-1) != 0))
    rows = spells * (repeats.max(initial=0) + 1) + repeats
    _, firsts, rows = np.unique(rows, return_index=True, return_inverse=True)
    return firsts[rows], spells == latest[owners]


def widened(
    readings: pl.DataFrame, numbers: Codes, given: Sequence[str], columns: Sequence[str]
) -> Iterator[Rows]:
    """Rows in order of their numbers, a few at a time: tags that seldom coincide leave most cells empty.

    `given` names the time and the keys, and `columns` each channel's column.
    """
    places = readings["channel"].to_numpy()
    lines, order = readings["line"].to_numpy(), np.argsort(numbers, kind="stable")
    rows = np.cumsum(np.diff(numbers[order], prepend=-1) != 0) - 1
    size = max(_BATCH_CELLS // len(columns), 1)
    ends = rows.searchsorted(np.arange(size, rows.max(initial=0) + 1, size))
    for chosen, row in zip(np.split(order, ends), np.split(rows % size, ends), strict=True):
        firsts = chosen[np.diff(row, prepend=-1) != 0]
        sources = np.full((len(columns), len(firsts)), -1)
        sources[places[chosen], row] = chosen
        picks = pl.Series(sources.ravel()).cast(pl.UInt32, strict=False)  # -1 becomes null.
        cells = readings["cell"].gather(picks)
        wide = {name: readings[str(place)].gather(firsts) for place, name in enumerate(given)}
        wide |= {name: cells.slice(n * len(firsts), len(firsts)) for n, name in enumerate(columns)}
        cell_lines = dict(zip(columns, lines[sources], strict=True))
        yield Rows(pl.DataFrame(wide), lines[firsts], cell_lines=cell_lines)
