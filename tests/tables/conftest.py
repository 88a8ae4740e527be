import io
import sys
from types import SimpleNamespace
from unittest import mock

import numpy as np
import polars as pl
import pytest

from seenbefore.tables import open_table


@pytest.fixture(scope="session")
def read(tmp_path_factory):
    """Read text, bytes or a path whole."""
    scratch = tmp_path_factory.mktemp("tables") / "data [1].csv"

    def read(content, **options):
        path = content
        if isinstance(content, str | bytes):
            path = scratch
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        with open_table(path, **options) as table:
            blocks = list(table.blocks())
        assert all(len(b) and b.values.flags.c_contiguous and b.values.dtype == np.float64 for b in blocks)
        values = np.concatenate([block.values for block in blocks])
        return SimpleNamespace(
            table=table,
            blocks=blocks,
            values=[[None if np.isnan(value) else value for value in row] for row in values.tolist()],
            times=table.time and pl.concat([block.times for block in blocks]).to_list(),
            keys=table.by and pl.concat([block.keys for block in blocks]).to_list(),
        )

    return read


class Feed(io.RawIOBase):
    """Standard input on which one piece arrives for each read."""

    def __init__(self, pieces):
        self.waiting = [piece.encode() if isinstance(piece, str) else piece for piece in pieces]

    def readable(self):
        return True

    def readinto(self, buffer):
        piece = self.waiting.pop(0) if self.waiting else b""
        buffer[: len(piece)] = piece
        return len(piece)


@pytest.fixture(scope="session")
def feed():
    def feed(*pieces, **options):
        raw = Feed(pieces)
        stdin = mock.patch.object(sys, "stdin", SimpleNamespace(buffer=io.BufferedReader(raw)))
        got = SimpleNamespace(values=[], times=[], keys=[], answered_after=[], messages=[])
        with stdin, open_table("-", on_malformed=got.messages.append, **options) as got.table:
            for block in got.table.blocks():
                got.values += [[None if x != x else x for x in row] for row in block.values.tolist()]
                got.times += [] if block.times is None else block.times.to_list()
                got.keys += [] if block.keys is None else block.keys.to_list()
                got.answered_after += [len(pieces) - len(raw.waiting)] * len(block)
        return got

    return feed
