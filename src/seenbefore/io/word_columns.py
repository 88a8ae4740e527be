"""Columns of words as codes, and those codes as a tracker's own."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from seenbefore._utils.checks import Floats
from seenbefore._utils.errors import InputError
from seenbefore.io.cells import MISSING, Kind, quoted
from seenbefore.io.channels import Columns
from seenbefore.io.words import NO_WORD, Vocabulary, Words, are_words, coded, is_open

_SAMPLED = 100


def read_words(columns: Columns, name: Any, vocabulary: Vocabulary) -> tuple[Floats, Vocabulary] | None:
    """A column's codes, and the vocabulary with its new words. None if it holds numbers instead."""
    if is_open(vocabulary) and columns.sample(name, _SAMPLED).kind in (Kind.NUMBER, Kind.TIME):
        return None
    cells = ["" if cell is None else str(cell).strip() for cell in columns.cells(name)]
    distinct = [cell for cell in dict.fromkeys(cells) if cell.lower() not in MISSING]
    if is_open(vocabulary) and not are_words(distinct):
        return None
    codes, vocabulary, problems = coded(distinct, vocabulary)
    for cell, problem in problems.items():
        raise InputError(f"row {cells.index(cell)}, column {str(name)!r}: {problem}")
    return np.array([codes.get(cell, np.nan) for cell in cells], np.float64), vocabulary


def recoded(
    values: Floats, names: Sequence[str], given: Words, known: Words, learn: bool
) -> tuple[Floats, dict[str, Vocabulary]]:
    """Codes that are places in `given`, as places in `known`, to which new words are added."""
    found = dict(known)
    for place, name in enumerate(names):
        if name not in given or given[name] == known.get(name):
            continue
        own = known.get(name, ())
        codes, vocabulary, problems = coded(filter(None, given[name]), own)
        for problem in problems.values():
            raise InputError(f"channel {name!r}: {problem}")
        # Without learning, a value just outside the known range is let pass, so a new word lies well beyond.
        gap = 0 if learn or vocabulary == own else len(own)
        found[name] = (*own, *[NO_WORD] * gap, *vocabulary[len(own) :])
        table = np.array([*(codes.get(word, np.nan) for word in given[name]), np.nan])
        table[table >= len(own)] += gap
        values = values.copy()
        values[:, place] = table[np.nan_to_num(values[:, place], nan=-1).astype(np.intp)]
    return values, found


def numbers_among_words(name: str, vocabulary: Vocabulary) -> InputError:
    return InputError(
        f"channel {name!r} holds words like {quoted(vocabulary[0])}, and these rows give it numbers; "
        "give its words, in a frame or in dicts"
    )


def spelled(values: Floats, codes: Mapping[str, int]) -> list[str | None]:
    words = {code: word for word, code in codes.items()}
    return list(map(words.get, values.tolist()))
