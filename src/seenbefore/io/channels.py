"""Which columns of a frame, or keys of a dict, are a tracker's channels. The command uses the same rule."""

import datetime
import logging
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from seenbefore._utils.checks import Floats
from seenbefore._utils.errors import InputError
from seenbefore.io import column_names, column_roles
from seenbefore.io.cells import MISSING, CellKind
from seenbefore.io.column_roles import Keys, Role, Sample
from seenbefore.io.words import Words, coded

# An empty column may yet fill. Text is taken so as to be refused, since it is often a mistake.
_TAKEN = (Role.CHANNEL, Role.EMPTY, Role.TEXT)
_TIMES = (datetime.date, datetime.time, datetime.timedelta, np.datetime64, np.timedelta64)


class Columns(ABC):
    """Rows whose columns have names, which need not be text: a frame, or a list of dicts."""

    names: list[Any]
    length: int
    may_lack_channels = False
    """Whether it is usual for a channel to have no column."""
    is_timed = False
    """Whether the rows have times outside their columns."""

    @abstractmethod
    def sample(self, name: Any, length: int) -> Sample:
        """The first values of a column that are not missing."""

    @abstractmethod
    def may_hold_text(self, name: Any) -> bool: ...

    @abstractmethod
    def cells(self, name: Any) -> list[Any]:
        """None is missing."""

    @abstractmethod
    def numbers(self, names: Sequence[Any]) -> Floats: ...

    @abstractmethod
    def times(self, name: Any) -> tuple[Any, Any]:
        """The times, and a frame of them and any index. Neither shares the caller's memory."""

    def times_of_day(self, used: Sequence[Any]) -> Floats | None:
        """The seconds in a column of times of day, if one is among those not used."""
        return None


class Channels(NamedTuple):
    """What a tracker knows of its columns. The first rows with names settle it, and later ones add to it."""

    names: tuple[str, ...] = ()
    """The columns that it reads: its channels and its inputs."""
    are_named: bool = False
    """Whether the user gave the names."""
    time: str | None = None
    left_out: tuple[str, ...] = ()
    inputs: tuple[str, ...] = ()
    words: Words = {}  # noqa: RUF012
    warned: frozenset[str] = frozenset()
    """The columns that a warning has called absent, or unscored."""
    is_shared: bool = False
    """Whether they are a fleet's, which no one key may add to."""

    @property
    def tracked(self) -> tuple[str, ...]:
        return tuple(name for name in self.names if name not in self.inputs) if self.inputs else self.names

    def without_inputs(self) -> Self:
        return self._replace(names=self.tracked, left_out=(*self.left_out, *self.inputs), inputs=())

    def require_inputs(self) -> None:
        for name in self.inputs:
            if name not in self.names:
                raise InputError(
                    f"there is no column {name!r} for an input; the columns are {list(self.names)}"
                )
        if self.inputs and not self.tracked:
            raise InputError("every column is an input, so there is no channel to track")

    def to_json(self) -> dict[str, Any]:
        named = {"channels": self.names, "channels_are_named": self.are_named}
        words = {"words": self.words} if self.words else {}
        return named | {"time_column": self.time, "left_out": self.left_out} | words

    @classmethod
    def from_json(cls, saved: dict[str, Any], inputs: tuple[str, ...] | None) -> Self:
        names, time = unique(saved["channels"], len(saved["channels"])), saved.get("time_column")
        left_out = tuple(map(str, saved.get("left_out", ())))
        if time in names:
            raise ValueError("its time column is a channel")
        are_named = bool(saved["channels_are_named"])
        words = {name: tuple(listed) for name, listed in saved.get("words", {}).items()}
        if any(
            name not in names or coded(filter(None, own), ()).vocabulary != own for name, own in words.items()
        ):
            raise ValueError("its words are impossible")
        found = cls(names, are_named, None if time is None else str(time), left_out, inputs or (), words)
        if names:
            found.require_inputs()
        return found


class Choice(NamedTuple):
    """The channels and the time as the rows spell them, which need not be as text."""

    channels: list[Any]
    time: Any
    left_out: list[str]
    guesses: list[str]
    """Why each column of numbers that the user might have meant as a channel is none."""

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(map(str, self.channels))

    @property
    def time_name(self) -> Any:
        return "time" if self.time is None else self.time

    def warn_of_guesses(self) -> None:
        if self.guesses:
            logging.getLogger("seenbefore").warning(
                "seenbefore: not tracking %s; choose the columns with channels=", ", ".join(self.guesses)
            )

    def settle(self, names: tuple[str, ...]) -> Channels:
        """Make this the choice for good, and say what it leaves out."""
        self.warn_of_guesses()
        return Channels(names, True, None if self.time is None else str(self.time), tuple(self.left_out))


def unique(names: Any, width: int) -> tuple[str, ...]:
    found = (names,) if isinstance(names, str) else tuple(map(str, names))
    if len(set(found)) != width or len(found) != width:
        raise InputError(f"{width} channels need {width} different names, not {list(found)}")
    return found


def sample_of(cells: Iterable[Any]) -> Sample:
    """Python values are judged as the text that a file would hold."""
    texts = ("00:00" if isinstance(cell, _TIMES) else _text(cell) for cell in cells)
    return Sample.of_text([text for text in texts if text.strip().lower() not in MISSING])


def _text(cell: Any) -> str:
    try:
        return str(cell)
    except ValueError:  # Python prints no integer of thousands of digits.
        return "inf"


def choose(
    columns: Sequence[Any],
    sample: Callable[[Any, int], Sample],
    time: str | None,
    asked: Sequence[str] | None,
    known: Channels,
    keys: Keys | None,
    *,
    is_timed: bool = False,
) -> Choice:
    """Only columns that neither the caller nor the tracker has a use for are judged, from a `sample`.

    `is_timed` says that the rows have times outside their columns, which then beat a guess.
    """
    if asked is None and time is None and (usual := _usual(columns, known)):
        return usual
    spelled = dict(zip(unique(columns, len(columns)), columns, strict=True))
    wanted = _wanted(asked, time, list(spelled), known.names)
    inputs = [name for name in known.inputs if name in spelled and name != time]
    wanted += [name for name in inputs if wanted and name not in wanted]
    if asked is not None and not wanted:
        return Choice(
            [], next((spelled[name] for name in (time, known.time) if name in spelled), None), [], []
        )
    settled = wanted or [name for name in spelled if name in (*known.names, *inputs) and name != time]
    used = {*settled, time, known.time, *known.left_out}
    length = column_roles.sample_length(len(columns) + (keys is not None))
    samples = {name: sample(column, length) for name, column in spelled.items() if name not in used}
    roles = column_roles.judge(samples, list(spelled), keys=keys, has_channels=len(settled) > len(inputs))

    channels = wanted or [name for name in spelled if name in settled or roles.get(name) in _TAKEN]
    guessed = [name for name in roles if roles[name] not in _TAKEN and not _is_plain(name, samples[name])]
    clocks = [name for name in column_roles.clocks(roles, samples) if not (is_timed and name in guessed)]
    time = next(
        (name for name in (time, known.time, *clocks) if name in spelled and name not in channels), None
    )
    guesses = [f"{name!r} ({'the time' if name == time else roles[name].value})" for name in guessed]
    if columns and not channels and not known.names:
        found = f", not even {', '.join(guesses)}" if guesses else ""
        raise InputError(f"none of the columns {list(columns)} is a channel{found}; name one with channels=")
    left_out = [name for name in spelled if name != time and name not in channels]
    chosen = [spelled[name] for name in channels]
    return Choice(chosen, None if time is None else spelled[time], left_out, [] if wanted else guesses)


def _usual(columns: Sequence[Any], known: Channels) -> Choice | None:
    """The short way, for a feed's rows, whose columns are all known."""
    channels = [name for name in columns if name in known.names]
    time = known.time if known.time in columns else None
    return Choice(channels, time, [], []) if len(channels) + (time is not None) == len(columns) else None


def _wanted(
    asked: Sequence[str] | None, time: str | None, columns: list[str], known: Sequence[str]
) -> list[str]:
    """The channels that the caller named. One that is no column is a mistake, unless it is `known`."""
    listed = [] if asked is None else [asked] if isinstance(asked, str) else list(asked)
    names = list(unique(listed, len(listed)))
    if asked is not None and (not names or time in names):
        raise InputError(f"channels must name one column or more, other than the time, not {listed}")
    names = [name for name in names if name in columns or name not in known]
    for name in (*names, time):
        if name is not None and name not in columns:
            raise InputError(f"there is no column {name!r}; the columns are {columns}")
    return names


def _is_plain(name: str, sample: Sample) -> bool:
    """Whether nobody would take a column that is left out for a channel."""
    return (
        sample.kind is CellKind.TIME or column_names.names_time(name) or column_names.names_row_number(name)
    )
