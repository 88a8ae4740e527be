"""Columns of words to codes."""

from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from seenbefore._utils.checks import Floats
from seenbefore.io.words import Vocabulary, are_words, coded, is_open
from seenbefore.tables.source import column_of, without_missing


class WordReader:
    """Reads the channels that may hold words, and lets go of each that proves to hold numbers."""

    def __init__(self, vocabularies: Mapping[str, Vocabulary], missing: Sequence[str], *, live: bool) -> None:
        self.vocabularies, self._missing, self._live = dict(vocabularies), missing, live

    def read(self, cells: pl.DataFrame, name: str) -> tuple[Floats, dict[int, str]] | None:
        """The codes, and by row why a cell has none. None for a column of numbers."""
        vocabulary, column = self.vocabularies[name], column_of(cells, name)
        text = without_missing(column, self._missing)
        distinct = text.drop_nulls().unique(maintain_order=True)
        # A feed's first line cannot show that its one word was a stray among numbers.
        may_turn = is_open(vocabulary) or (self._live and len(vocabulary) == 1)
        if may_turn and not are_words(distinct.head(100).to_list()):
            del self.vocabularies[name]
            return None
        codes, self.vocabularies[name], problems = coded(distinct, vocabulary)
        values = text.replace_strict(codes, default=None, return_dtype=pl.Float64) if codes else None
        rows = text.is_in(list(problems)).arg_true().to_list() if problems else []
        found = np.full(len(text), np.nan) if values is None else values.to_numpy()
        return found, {row: problems[text[row]] for row in (rows if self._live else rows[:1])}
