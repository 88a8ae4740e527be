"""Rows matched to a tracker's channels by name: an absent one is missing, and a new one joins."""

import logging

import numpy as np

from seenbefore._utils.checks import Floats
from seenbefore._utils.errors import InputError
from seenbefore.io.cells import quoted
from seenbefore.io.channels import Channels
from seenbefore.io.rows import Rows, default_names, require_in_range, require_numbers
from seenbefore.io.words import Words, is_open, recoded

_MOST_LEFT_OUT = 1024  # A feed whose keys never repeat must not fill the memory.


def accepted(rows: Rows, known: Channels, learn: bool) -> tuple[Rows, Channels]:
    """The rows, checked and in the order and codes of a tracker, and its channels once it has taken them.

    A channel that they lack is missing. One that is new joins at the end, once it has a value.
    """
    if is_by_name := _is_matched_by_name(rows, known):
        _require_shared(rows, known)
        names = known.names + (_joining(rows, known) if learn else ())
        values = _in_order(rows, names)
    else:
        values = _by_place(rows, known)
        names = known.names or default_names(values.shape[1])
        names = names if rows.channels is None else rows.channels
    require_in_range(values, names)
    values, vocabularies = _in_codes(rows, values, names, known, learn)
    found = _grown(rows, known, names, learn)
    if learn and vocabularies != known.words:
        found = found._replace(words=vocabularies)
    if known.is_shared and (found.names, found.words) != (known.names, known.words):
        raise InputError("a fleet's keys share their channels and words, so give new ones to the fleet")
    if known.inputs:
        found.require_inputs()
    if not rows.is_relayed and rows.channels not in (None, known.names) and is_by_name:
        found = _warned(rows, known, found, learn)
    return rows._replace(values=values, channels=found.tracked, words=vocabularies), found


def _is_matched_by_name(rows: Rows, known: Channels) -> bool:
    """After arrays, the names x0, x1 and so on mean those channels. Others name the channels in order."""
    if rows.channels is None or not known.names:
        return False
    given, own = set(rows.channels), set(known.names)
    return known.are_named or bool(known.inputs) or given <= own or given >= own


def _require_shared(rows: Rows, known: Channels) -> None:
    given = rows.channels or ()
    if (given or not rows.partial) and set(given).isdisjoint(known.names):
        raise InputError(
            f"the tracker's channels are {', '.join(map(repr, known.names))}, and these rows have none of "
            f"them{f', only {list(given)}' if given else ''}; rename their columns, or use another tracker"
        )


def _joining(rows: Rows, known: Channels) -> tuple[str, ...]:
    return tuple(
        name
        for place, name in enumerate(rows.channels or ())
        if name not in known.names and (name in rows.words or not np.isnan(rows.values[:, place]).all())
    )


def _in_order(rows: Rows, names: tuple[str, ...]) -> Floats:
    if rows.channels == names:
        return rows.values
    given = {name: place for place, name in enumerate(rows.channels or ())}
    values = np.full((len(rows.values), len(names)), np.nan)
    places = [place for place, name in enumerate(names) if name in given]
    values[:, places] = rows.values[:, [given[names[place]] for place in places]]
    return values


def _by_place(rows: Rows, known: Channels) -> Floats:
    width, own = rows.values.shape[1], len(known.names)
    if own and width != own and (len(rows.values) or rows.channels is not None):
        raise InputError(
            f"the tracker has {own} {'channels and inputs' if known.inputs else 'channels'}, and a row has "
            f"{width}; to say which are absent or new, name a row's columns as the tracker names its own, "
            f"{list(known.names)}, in a dict, in a frame or with channels="
        )
    if not (own or width):
        raise InputError("the first row has no channels")
    return rows.values.reshape(-1, own or width)


def _in_codes(
    rows: Rows, values: Floats, names: tuple[str, ...], known: Channels, learn: bool
) -> tuple[Floats, Words]:
    if not (rows.words or known.words):
        return values, known.words
    own = dict(known.words)
    for place, name in enumerate(names):
        if name in own and name not in rows.words and not np.isnan(values[:, place]).all():
            # A feed's first line cannot show that its one word was a stray among numbers.
            if not (is_open(own[name]) or (rows.is_relayed and len(own[name]) == 1)):
                raise InputError(
                    f"channel {name!r} holds words like {quoted(own[name][0])}, and these rows give it "
                    "numbers; give its words, in a frame or in dicts"
                )
            del own[name]
    is_numeric = {*names[: len(known.names)], *known.inputs} - known.words.keys()
    require_numbers(rows._replace(words={n: w for n, w in rows.words.items() if n in is_numeric}))
    given = {name: vocabulary for name, vocabulary in rows.words.items() if name not in is_numeric}
    return recoded(values, names, given, own, learn)


def _grown(rows: Rows, known: Channels, names: tuple[str, ...], learn: bool) -> Channels:
    """A column that has once been left out stays so, until it is named."""
    if not known.are_named and rows.channels is not None and len(rows.values):
        found = Channels(names, are_named=True) if rows.choice is None else rows.choice.settle(names)
        return found._replace(inputs=known.inputs, is_shared=known.is_shared)
    if not known.are_named:
        return known._replace(names=names)
    left_out = known.left_out
    if learn and rows.choice is not None and len(left_out) < _MOST_LEFT_OUT:
        rows.choice.warn_of_guesses()
        left_out += tuple(name for name in rows.choice.left_out if name not in (*left_out, known.time))
    if (names, left_out) == (known.names, known.left_out):
        return known
    return known._replace(names=names, left_out=tuple(name for name in left_out if name not in names))


def _warned(rows: Rows, known: Channels, found: Channels, learn: bool) -> Channels:
    given = rows.channels or ()
    absent = [] if rows.partial or not len(rows.values) else [n for n in known.names if n not in given]
    unscored = [] if learn else [name for name in given if name not in known.names]
    absent, unscored = ([name for name in part if name not in known.warned] for part in (absent, unscored))
    for names, words_of in (
        (found.names[len(known.names) :], "%s joined the channels"),
        (absent, "%s did not come with these rows, and counts as missing"),
        (unscored, "%s is no channel yet, and learn=False adds none"),
    ):
        for name in names:
            logging.getLogger("seenbefore").warning(f"seenbefore: {words_of}", repr(name))
    is_roomy = (absent or unscored) and len(known.warned) < _MOST_LEFT_OUT
    return found._replace(warned=known.warned.union(absent, unscored)) if is_roomy else found
