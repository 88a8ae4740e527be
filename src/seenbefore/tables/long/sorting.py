"""Putting more rows in order than memory holds."""

import io
from collections.abc import Iterator
from typing import BinaryIO, NamedTuple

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
        self.progress = 0.0

    def add(self, frame: pl.DataFrame) -> None:
        for piece in frame.sort("moment", maintain_order=True).iter_slices(_PIECE_ROWS):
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
                rows = pl.concat(held, how="vertical_relaxed")
                is_ready = pl.col("moment") < pieces[done].least if done < len(pieces) else pl.lit(True)
                held = [rows.filter(~is_ready)]
                due = len(held[0]) + max(len(held[0]), _BATCH_ROWS)
                self.progress = done / len(pieces)
                yield rows.filter(is_ready).sort("moment", "line", maintain_order=True)
