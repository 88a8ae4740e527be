"""A block of the kernel's memory, whose fields are reached by their dotted paths."""

from collections.abc import Mapping, Sequence
from functools import cache, lru_cache
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from seenbefore._utils.checks import Floats, covariance_root
from seenbefore._utils.lengths import DAY, seconds_in
from seenbefore.kernel.density import gaussians
from seenbefore.kernel.simd.lanes import WIDTH
from seenbefore.kernel.simd.memory import Layout, Memory, Records
from seenbefore.kernel.step import FIELDS
from seenbefore.state.durable import TIMED_ARRAYS, Learned
from seenbefore.state.options import Options

# Past this, "auto" leaves correlations out: they would need thousands of rows a regime to pay.
_MOST_CORRELATED_CHANNELS = 64
_MOST_NARROW_CHANNELS = 4  # Wider rows cannot afford the long order of lags.
ROWS, IS_TIMED = "row.index", "row.timing.is_running"


class Shape(NamedTuple):
    """All that decides how large a tracker's memory is, and what it starts as."""

    options: Options
    width: int
    inputs: tuple[int, ...] = ()
    """Where each input stands in a row. The channels fill the other columns."""
    has_seasons: bool = False

    @classmethod
    def of(cls, options: Options, columns: Sequence[str], has_seasons: bool) -> Self:
        """`has_seasons` matters only where the options leave it to the times."""
        inputs = tuple(map(columns.index, options.inputs or ()))
        has_seasons = has_seasons if options.season == "auto" else options.season is not None
        return cls(options, len(columns) - len(inputs), inputs, has_seasons)

    @property
    def columns(self) -> int:
        return self.width + len(self.inputs)

    @property
    def channel_columns(self) -> list[int]:
        return [column for column in range(self.columns) if column not in self.inputs]

    @property
    def seasons(self) -> list[float]:
        """Their lengths, shortest first."""
        season = self.options.season if self.has_seasons else None
        return [DAY, 7 * DAY] if season == "auto" else [seconds_in("a season", each) for each in season or ()]

    @property
    def is_known(self) -> bool:
        """Whether the user gave the covariance."""
        return not isinstance(self.options.covariance, str)

    @property
    def pairs(self) -> int:
        """How many correlations there are among the channels, or zero if they are left out."""
        covariance = self.options.covariance
        wanted = covariance == "full" or np.ndim(covariance) == 2
        affordable = covariance == "auto" and self.width <= _MOST_CORRELATED_CHANNELS
        return self.width * (self.width - 1) // 2 if wanted or affordable else 0

    @property
    def lags(self) -> int:
        if self.options.lags != "auto":
            return self.options.lags
        return gaussians.LONG_ORDER if self.width <= _MOST_NARROW_CHANNELS else gaussians.SHORT_ORDER

    def known_root(self) -> Floats:
        return covariance_root("covariance", np.array(self.options.covariance), self.width)

    def known_variances(self) -> Floats:
        return np.asarray((self.known_root() ** 2).sum(axis=1))


def banks_for(hypotheses: int) -> int:
    """One for the candidates, and enough for these."""
    return 1 + -(-hypotheses // WIDTH)


def at(hypotheses: Any) -> tuple[Any, Any]:
    """The index of these hypotheses in a field of lanes."""
    return hypotheses // WIDTH, hypotheses % WIDTH


class _Place(NamedTuple):
    shape: tuple[int, ...]
    kind: np.dtype[Any]
    offset: int
    strides: tuple[int, ...]


@lru_cache(maxsize=16)
def _places(layout: Layout) -> dict[str, _Place]:
    memory, places = np.empty(layout.size, np.uint8), {}
    for path, field in layout.numbers(memory).items():
        # Flags serve all lanes.
        has_lanes = path.startswith(("density.banks.", "inputs.responses.")) and field.dtype.kind == "f"
        field = np.moveaxis(field, -1, 1) if has_lanes else field
        offset = field.ctypes.data - memory.ctypes.data if field.size else 0
        places[path] = _Place(field.shape, field.dtype, offset, field.strides)
    return places


@cache
def _saved_in(array: str, is_timed: bool) -> dict[str, str]:
    """The paths of an array's fields, by their names in the durable tier."""
    found = {field.saved: path for path, field in FIELDS.items() if field.saved and field.array == array}
    return {name: path for name, path in found.items() if is_timed or name not in TIMED_ARRAYS}


class Block:
    def __init__(self, shape: Shape, layout: Layout, memory: Memory) -> None:
        self.shape, self.width, self.layout, self.memory = shape, shape.width, layout, memory
        self.address: int = memory.ctypes.data
        self.paths = _places(layout)
        """Where each field lies, by its path."""

    def __getitem__(self, path: str) -> NDArray[Any]:
        """A view of a field. The first two axes of a field of lanes are the bank and the lane."""
        shape, kind, offset, strides = self.paths[path]
        return np.ndarray(shape, kind, self.memory, offset, strides)

    def __setitem__(self, path: str, value: Any) -> None:
        self[path][...] = value

    def fill(self, values: Mapping[str, Any], where: Any = ...) -> None:
        for path, value in values.items():
            self[path][where] = value

    def saved(self, array: str, where: Any = ...) -> Learned:
        """Those fields of an array of records that the durable tier copies. The root record's path is ""."""
        return {name: self[path][where] for name, path in _saved_in(array, bool(self[IS_TIMED])).items()}

    def load(self, array: str, learned: Learned, where: Any = ..., chosen: Any = ...) -> None:
        """The reverse, from the `chosen` entries of each saved array."""
        for name, path in _saved_in(array, bool(self[IS_TIMED])).items():
            self[path][where] = np.asarray(learned[name])[chosen]

    def records(self, path: str) -> Records:
        return self.layout.records(self.memory, path)
