"""Readings to the rows of a wide table."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from seenbefore.base.series import Codes, paired
from seenbefore.tables.source import Rows, codes_of

_BATCH_CELLS = 500_000


def row_numbers(readings: pl.DataFrame, keys: Sequence[str]) -> tuple[Codes, NDArray[np.bool_]]:
    """The wide row of each reading, and whether it is at its key's latest moment.

    A tag that comes twice at one moment starts another row, so no value is lost.
    """
    owners = codes_of(readings, keys)
    order = np.argsort(owners, kind="stable")
    moments = readings["moment"].to_numpy()[order]
    spells = np.zeros(len(order), np.int64)  # Stretches of one key at one moment.
    spells[order[1:]] = np.cumsum((np.diff(owners[order]) != 0) | (moments[1:] != moments[:-1]))
    latest = np.zeros(owners.max(initial=0) + 1, np.int64)
    np.maximum.at(latest, owners, spells)
    rows = paired(spells, _times_seen(paired(spells, codes_of(readings, ["channel"]))))
    firsts = np.unique(rows, return_index=True)[1]
    return firsts[rows], spells == latest[owners]


def _times_seen(codes: Codes) -> Codes:
    """How many earlier rows have each row's code."""
    order, counts = np.argsort(codes, kind="stable"), np.bincount(codes)
    seen = np.empty(len(codes), np.int64)
    seen[order] = np.arange(len(codes)) - np.repeat(np.cumsum(counts) - counts, counts)
    return seen


def widened(
    readings: pl.DataFrame, numbers: Codes, given: Sequence[str], columns: Mapping[str, str]
) -> Iterator[Rows]:
    """Rows in order of their numbers, a few at a time: tags that seldom coincide leave most cells empty.

    `given` names the time and the keys, and `columns` each channel's column.
    """
    places = readings["channel"].cast(pl.Enum(list(columns))).to_physical().to_numpy()
    lines, order = readings["line"].to_numpy(), np.argsort(numbers, kind="stable")
    rows = np.cumsum(np.diff(numbers[order], prepend=-1) != 0) - 1
    size = max(_BATCH_CELLS // len(columns), 1)
    ends = rows.searchsorted(np.arange(size, rows.max(initial=0) + 1, size))
    for chosen, row in zip(np.split(order, ends), np.split(rows % size, ends), strict=True):
        firsts = chosen[np.diff(row, prepend=-1) != 0]
        sources = np.full((len(columns), len(firsts)), -1)
        sources[places[chosen], row] = chosen
        cells = readings["cell"].gather(pl.Series(sources.ravel()).replace(-1, None))
        wide = {name: readings[str(place)].gather(firsts) for place, name in enumerate(given)}
        wide |= {name: cells.slice(n * len(firsts), len(firsts)) for n, name in enumerate(columns.values())}
        cell_lines = dict(zip(columns.values(), lines[sources], strict=True))
        yield Rows(pl.DataFrame(wide), lines[firsts], cell_lines=cell_lines)
