"""The one rule for a channel of words, each of which is tracked as its place in a vocabulary."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from seenbefore._utils.checks import Floats
from seenbefore._utils.errors import InputError
from seenbefore.io.cells import SWITCHES, CellKind, meant_as_number, quoted, unit_of
from seenbefore.io.column_roles import Sample

Vocabulary: TypeAlias = tuple[str, ...]
# By channel. One that was named and has had no value has an empty vocabulary, as it may yet hold either.
Words: TypeAlias = Mapping[str, Vocabulary]

MAX_WORDS = 16
NO_WORD = ""  # It holds a place in a vocabulary.
# A new word lies this part of the range beyond the others, so it stands out however they alternate.
_GAP_PART = 3
_LONGEST_WORD = 80
_TELLING_CELLS = 100
# A channel that begins with one of these takes both, so that they are 0 and 1 as they are among numbers.
_PAIRS = (("off", "on"), ("no", "yes"))


class Coded(NamedTuple):
    codes: dict[str, int]
    vocabulary: Vocabulary
    problems: dict[str, str]
    """Why each cell that has no code is no word."""


def is_open(vocabulary: Vocabulary) -> bool:
    """Whether the channel may still prove to hold numbers."""
    return not vocabulary or vocabulary in _PAIRS


def are_words(cells: Sequence[str]) -> bool:
    """Whether a column's distinct values are not mostly numbers, measures or times."""
    telling = [cell for cell in cells[:_TELLING_CELLS] if cell.lower() not in SWITCHES]
    numbers = sum(bool(meant_as_number(cell) or unit_of(cell)) for cell in telling)
    return not telling or (2 * numbers < len(telling) and Sample.of_text(telling).kind is CellKind.TEXT)


def coded(cells: Iterable[str], vocabulary: Vocabulary) -> Coded:
    """Distinct cells that are not missing. New words go at the end, beyond every code seen so far."""
    codes, problems = {}, {}
    for cell in cells:
        vocabulary = vocabulary or next((pair for pair in _PAIRS if cell.lower() in pair), ())
        if vocabulary[:2] in _PAIRS and cell.lower() in SWITCHES:
            codes[cell] = int(SWITCHES[cell.lower()])
        elif cell in vocabulary:
            codes[cell] = vocabulary.index(cell)
        elif meant_as_number(cell):
            problems[cell] = f"{quoted(cell)} is a number, in a column of words"
        elif len(vocabulary) - vocabulary.count(NO_WORD) >= MAX_WORDS or len(cell) > _LONGEST_WORD:
            problems[cell] = (
                f"{quoted(cell)} looks like free text, as a channel holds at most {MAX_WORDS} different "
                f"words of {_LONGEST_WORD} characters; leave the column out, or group its words"
            )
        else:
            vocabulary += (*[NO_WORD] * (max(len(vocabulary) - 1, 0) // _GAP_PART), cell)
            codes[cell] = len(vocabulary) - 1
    return Coded(codes, vocabulary, problems)


def codes_by_channel(words: Words) -> dict[str, dict[str, int]]:
    return {name: {word: code for code, word in enumerate(own) if word} for name, own in words.items() if own}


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


def spelled(values: Floats, codes: Mapping[str, int]) -> list[str | None]:
    words = {code: word for word, code in codes.items()}
    return list(map(words.get, values.tolist()))
