"""Putting more rows in order than memory holds."""

import io
import math
from collections.abc import Iterator
from typing import BinaryIO, NamedTuple

import numpy as np
import polars as pl

_BATCH_ROWS = 100_000
_PIECE_ROWS = 8192  # Memory holds about one piece for each stretch of the input that covers the same times.


class _Piece(NamedTuple):
    least: float
    start: int
    size: int


class Sorter:
    """Parks frames in a file as sorted pieces, and merges those by the column `moment`, then `line`."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._pieces: list[_Piece] = []
        self._latest = -math.inf
        self.progress = 0.0

    def add(self, frame: pl.DataFrame) -> None:
        if not len(frame := _sorted(frame)):
            return
        # Frames that follow one another in time are never held together, so they need not be cut up.
        follows, self._latest = frame["moment"][0] >= self._latest, max(self._latest, frame["moment"][-1])
        for piece in frame.iter_slices(len(frame) if follows else _PIECE_ROWS):
            packed = io.BytesIO()  # As Parquet, since Arrow would store all the frame's text with each piece.
            piece.write_parquet(packed, compression="lz4", statistics=False)
            start = self._file.tell()
            self._pieces.append(_Piece(piece["moment"][0], start, self._file.write(packed.getbuffer())))

    def in_order(self) -> Iterator[pl.DataFrame]:
        """Frames in order, as often as asked. The rows of one moment come in one frame."""
        pieces = sorted(self._pieces)
        held: list[pl.DataFrame] = []
        due = _BATCH_ROWS
        for done, piece in enumerate(pieces, 1):
            self._file.seek(piece.start)
            held.append(pl.read_parquet(self._file.read(piece.size)))
            if sum(map(len, held)) >= due or done == len(pieces):
                rows = _sorted(pl.concat(held, how="vertical_relaxed"))
                later = pieces[done : done + 1]
                ready = rows["moment"].search_sorted(later[0].least, "left") if later else len(rows)
                held = [rows.slice(ready)]
                due = len(held[0]) + max(len(held[0]), _BATCH_ROWS)
                self.progress = done / len(pieces)
                yield rows.head(ready)


def _sorted(rows: pl.DataFrame) -> pl.DataFrame:
    """NumPy sorts complex numbers by both parts, and is quick on the long stretches that are in order."""
    order = np.argsort(rows["moment"].to_numpy() + 1j * rows["line"].to_numpy(), kind="stable")
    return rows if (order[1:] > order[:-1]).all() else rows[order]
