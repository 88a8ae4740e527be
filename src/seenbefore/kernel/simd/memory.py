"""Named records and arrays inside one block of memory.

A call from Python pays for every array it passes, and a record type that held its arrays in line
would compile anew for every number of channels. So a record holds only where each array is, and
`view` turns that field into the array. One compilation then serves every shape of data.

Numba passes a record by reference but returns a copy, so no compiled function returns one.
"""

import math
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any, NamedTuple, TypeAlias

import numba
import numpy as np
from numba.extending import intrinsic

from seenbefore.kernel.simd.lanes import WIDTH
from seenbefore.kernel.simd.spans import SpanType, span

# A record, whose fields compiled code reads as attributes, and an array of them.
Record: TypeAlias = Any
Records: TypeAlias = Any
Memory: TypeAlias = np.ndarray[Any, np.dtype[np.uint8]]

LANES = np.dtype((np.float64, WIDTH))
FLAG = np.int64  # Every field is made of eight-byte words, which saving relies on.
_ALIGNMENT = LANES.itemsize
# A number that is kept abreast of the other records' (see `spans`). It takes no room in its record.
ABREAST = np.dtype("V0")
_TARGETS: dict[str, np.dtype[Any]] = {}


def record(**fields: Any) -> np.dtype[Any]:
    """A record type. One that begins with lanes is padded, so that an array of it stays aligned."""
    packed = np.dtype(list(fields.items()), align=True)
    size = _round_up(packed.itemsize) if packed[0] == LANES else packed.itemsize
    return np.dtype({"names": list(fields), "formats": list(fields.values()), "itemsize": size}, align=True)


def array_of(name: str, kind: np.dtype[Any]) -> np.dtype[Any]:
    """A field that holds an array's distance from it in bytes, and its length under a unique name.

    If some fields are kept abreast, it also holds the distance to the first and from each to the next.
    """
    _TARGETS[name] = kind
    more = {"abreast": np.int64, "stride": np.int64} if _abreast(kind) else {}
    return record(distance=np.int64, **{name: np.int64}, **more)


def _round_up(size: int) -> int:
    return -(-size // _ALIGNMENT) * _ALIGNMENT


def _abreast(kind: np.dtype[Any]) -> tuple[str, ...]:
    return tuple(name for name in kind.names or () if kind[name] == ABREAST)


def _view(_: Any, field: Any) -> Any:
    kind = _TARGETS[field.members[1][0]]
    in_record = kind[[name for name in kind.names or () if kind[name] != ABREAST]]
    found = SpanType(numba.from_dtype(in_record), _abreast(kind))
    return found(field), lambda context, builder, signature, arguments: span(builder, found, arguments[0])


def _record_at(_: Any, address: Any, kind: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.inttoptr(arguments[0], context.get_value_type(kind.dtype))

    return kind.dtype(address, kind), lower


view = intrinsic(_view)
record_at = intrinsic(_record_at)  # The record of a given type at an address.


class Section(NamedTuple):
    """All the arrays of one name, with an axis for each array of records that leads to them."""

    kind: np.dtype[Any]
    shape: tuple[int, ...]
    offset: int

    def start_of(self, abreast: int) -> int:
        """Where a field that is kept abreast begins, given how many come before it."""
        count = math.prod(self.shape)
        return self.offset + _round_up(self.kind.itemsize * count) + abreast * _round_up(8 * count)


class Layout:
    """Where a root record and its arrays lie, given each array's length by its dotted path."""

    def __init__(self, root: np.dtype[Any], lengths: Mapping[str, int]) -> None:
        self._lengths = lengths
        self._sections: dict[str, Section] = {}
        self._links: list[tuple[str, str, int]] = []
        self.size = 0
        self._place("", root, ())
        self.size += _ALIGNMENT  # The last lanes of a part may reach past its array.

    def _place(self, path: str, kind: np.dtype[Any], shape: tuple[int, ...]) -> None:
        self._sections[path] = Section(kind, shape, self.size)
        self.size = self._sections[path].start_of(len(_abreast(kind)))
        for name, field, offset in _fields(kind, path):
            if field.names:
                self._links.append((path, name, offset))
                self._place(name, _TARGETS[field.names[1]], (*shape, self._lengths[name]))

    def allocate(self, contents: Memory | None = None) -> Memory:
        """Aligned memory: a copy of `contents`, or zeros."""
        padded = np.empty(self.size + _ALIGNMENT, np.uint8)
        memory = padded[-padded.ctypes.data % _ALIGNMENT :][: self.size]
        memory[:] = self._blank if contents is None else contents
        return memory

    def _pad(self, memory: Memory, section: Section) -> None:
        """The lanes past the last record look like missing values."""
        for field in range(len(_abreast(section.kind))):
            end = section.start_of(field) + 8 * math.prod(section.shape)
            memory[end : section.start_of(field + 1)].view(np.float64)[:] = np.nan

    @cached_property
    def _blank(self) -> Memory:
        memory = np.zeros(self.size, np.uint8)
        for section in self._sections.values():
            self._pad(memory, section)
        for owner, name, offset in self._links:
            parent, child = self._sections[owner], self._sections[name]
            index = np.arange(math.prod(parent.shape))
            field = parent.offset + offset + index * parent.kind.itemsize
            target = child.offset + index * child.shape[-1] * child.kind.itemsize
            words = memory.view(np.int64)
            words[field // 8], words[field // 8 + 1] = target - field, child.shape[-1]
            if _abreast(child.kind):  # Such an array lies in no other.
                words[field // 8 + 2] = child.start_of(0) - field
                words[field // 8 + 3] = child.start_of(1) - child.start_of(0)
        return memory

    def records(self, memory: Memory, path: str = "") -> Records:
        """The root record, or the arrays at a dotted path, as a NumPy view."""
        kind, shape, offset = self._sections[path]
        return np.ndarray(shape, kind, memory, offset)

    def numbers(self, memory: Memory) -> dict[str, np.ndarray[Any, Any]]:
        """Every numeric field by its dotted path, as a NumPy view."""
        found = {}
        for path, section in self._sections.items():
            for name, field, _ in _fields(section.kind, path):
                if field == ABREAST:
                    start = section.start_of(_abreast(section.kind).index(name.rpartition(".")[2]))
                    found[name] = np.ndarray(section.shape, np.float64, memory, start)
                elif not field.names:
                    values = self.records(memory, path)
                    for part in name.removeprefix(path).strip(".").split("."):
                        values = values[part]
                    found[name] = values
        return found


def _fields(kind: np.dtype[Any], path: str, base: int = 0) -> Iterator[tuple[str, np.dtype[Any], int]]:
    """The path, type and offset of each number and array in a record and in the records inside it."""
    for name, (field, offset, *_) in (kind.fields or {}).items():
        inner = f"{path}.{name}".lstrip(".")
        if field.names and field.names[0] != "distance":
            yield from _fields(field, inner, base + offset)
        else:
            yield inner, field, base + offset
