"""The format of saved state, which docs/state.md describes. Loading runs no code from the file."""

import hashlib
import json
import os
import struct
from abc import ABC, abstractmethod
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from seenbefore.base.atomic import replacing
from seenbefore.base.errors import InputError
from seenbefore.kernel.labels.ledger import NONE
from seenbefore.kernel.simd.lanes import WIDTH
from seenbefore.kernel.simd.memory import Layout
from seenbefore.state.memory import State, by_hypothesis

VERSION = 1
_MAGIC = b"seenbefore state"
_OPENING = struct.Struct("<16sII")  # The magic, the version, and the length of the header.
_DIGEST_SIZE = hashlib.sha256().digest_size

# Left out: what the options decide, and what each row writes before it reads.
_SETTINGS = {
    "order",
    "form",
    "known",
    "known_variance",
    "capacity",
    "remember",
    "fixed",
    "switch_rate_is_fixed",
}
_SCRATCH = {"residual", "gain", "inflation", "likelihood", "fit", "width", "error", "distance"}
_SCRATCH |= {"strangeness", "present", "gaps", "learning", "waiting"}
_SCRATCH_PATHS = (
    "density.banks.gaussians.noise.location",
    "labels.banks.levels.drift",
    "row.spare.",
    "row.channels.value",
    "labels.ledger.events.",
)

Header = dict[str, Any]


class Saveable(ABC):
    """Files and pickles, for whatever can be turned into bytes and back."""

    @abstractmethod
    def to_bytes(self) -> bytes: ...

    @classmethod
    @abstractmethod
    def from_bytes(cls, data: bytes) -> Self: ...

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the state. A crash leaves the old file or the new one, never a mixture."""
        with replacing(path) as file:
            file.write(self.to_bytes())

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        try:
            return cls.from_bytes(Path(path).read_bytes())
        except InputError as error:
            raise InputError(f"{os.fspath(path)}: {error}") from None

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self).from_bytes, (self.to_bytes(),)


def pack(header: Header, body: bytes) -> bytes:
    text = json.dumps(header, separators=(",", ":")).encode()
    content = _OPENING.pack(_MAGIC, VERSION, len(text)) + text + body
    return content + hashlib.sha256(content).digest()


def unpack(data: bytes) -> tuple[Header, bytes]:
    if not isinstance(data, bytes | bytearray | memoryview) or bytes(data[: len(_MAGIC)]) != _MAGIC:
        raise InputError("this is not a state that seenbefore saved")
    content, digest = bytes(data[:-_DIGEST_SIZE]), bytes(data[-_DIGEST_SIZE:])
    _, version, length = _OPENING.unpack_from(bytes(data[: _OPENING.size]).ljust(_OPENING.size, b"\0"))
    if version > VERSION:
        raise InputError(
            f"the state is from a newer seenbefore, or damaged: its format is {version}, "
            f"and this release reads up to {VERSION}"
        )
    if hashlib.sha256(content).digest() != digest:
        raise InputError("the state is damaged: its checksum does not match")
    try:
        return dict(json.loads(content[_OPENING.size :][:length])), content[_OPENING.size + length :]
    except (ValueError, TypeError, RecursionError) as error:
        raise InputError("the state is damaged: its header cannot be read") from error


class _Plan(NamedTuple):
    arrays: list[list[Any]]
    """The name, type and shape of each array, in the order of the body."""
    words: NDArray[np.int64]
    """For each word of the body, which word of the kernel's memory it is."""


@lru_cache(maxsize=4)
def _plan(layout: Layout) -> _Plan:
    arrays, words = [], []
    for name, field in sorted(layout.numbers(np.arange(layout.size // 8).view(np.uint8)).items()):
        if name.rpartition(".")[2] in _SETTINGS | _SCRATCH or name.startswith(_SCRATCH_PATHS):
            continue
        has_lanes = ".banks." in name and field.dtype.kind == "f"  # A bank's flags are one for all its lanes.
        places = by_hypothesis(field.view(np.int64)) if has_lanes else field.view(np.int64)
        arrays.append([name, field.dtype.name, list(places.shape)])
        words.append(places.ravel())
    return _Plan(arrays, np.concatenate(words))


def write_arrays(state: State) -> tuple[list[list[Any]], bytes]:
    plan = _plan(state.layout)
    return plan.arrays, state.memory.view(np.int64)[plan.words].astype("<i8", copy=False).tobytes()


def read_arrays(state: State, arrays: Any, body: bytes, names: int) -> None:
    """Fill a new state. The kernel checks no index, so those that it will use are checked here."""
    plan = _plan(state.layout)
    if arrays != plan.arrays:
        raise ValueError("its arrays do not match its options")
    state.memory.view(np.int64)[plan.words] = np.frombuffer(body, "<i8")
    density, regimes = state.root["density"], state.regimes
    banks, current = state.root["labels"]["banks_in_use"], state.ledger["current"]
    held = np.flatnonzero(state.by_hypothesis("labels.banks", "held")) - WIDTH
    if not (
        0 <= density["stored"] <= density["capacity"]
        and 2 <= banks <= len(state.records("labels.banks"))
        and np.array_equal(held, np.flatnonzero(regimes["id"] != NONE))
        and current in held
        and {int(density["is_resting"]), int(state.root["labels"]["is_resting"])} <= {0, 1}
        and held.max() < (banks - 1) * WIDTH
        and ((regimes["name"] >= NONE) & (regimes["name"] < names)).all()
    ):
        raise ValueError("its arrays contradict each other")
