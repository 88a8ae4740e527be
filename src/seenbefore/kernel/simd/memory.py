"""Named records and arrays inside one block of memory.

A call from Python pays for every array it passes, and a record type that held its arrays in line
would compile anew for every number of channels. So a record holds only where each array is, and
`view` turns that field into the array. One compilation then serves every shape of data.

Numba passes a record by reference but returns a copy, so no compiled function returns one.
"""

import math
from collections.abc import Iterator, Mapping
from functools import cached_property, reduce
from operator import getitem
from typing import Any, NamedTuple, TypeAlias

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

from seenbefore.kernel.simd.fields import Field, as_field
from seenbefore.kernel.simd.lanes import WIDTH
from seenbefore.kernel.simd.spans import SpanType, span

# A record, whose fields compiled code reads as attributes, and an array of them.
Record: TypeAlias = Any
Records: TypeAlias = Any
Memory: TypeAlias = np.ndarray[Any, np.dtype[np.uint8]]

LANES = np.dtype((np.float64, WIDTH))
_ALIGNMENT = LANES.itemsize
# A number that is stored as a struct of arrays (see `spans`). It takes no room in its record.
SOA = np.dtype("V0")
_TARGETS: dict[str, np.dtype[Any]] = {}
# By identity, since equal types may be declared differently. Holding the type keeps its id from reuse.
_DECLARED: dict[int, tuple[np.dtype[Any], dict[str, Any]]] = {}


def record(**declared: Any) -> np.dtype[Any]:
    """From a `Field` or a type for each name. One that begins with lanes is padded, to stay aligned."""
    kinds = [np.dtype(as_field(field).kind) for field in declared.values()]
    spec: Any = {"names": list(declared), "formats": kinds}
    size = np.dtype(spec, align=True).itemsize
    spec["itemsize"] = _round_up(size) if kinds[0] == LANES else size
    kind: np.dtype[Any] = np.dtype(spec, align=True)
    _DECLARED[id(kind)] = kind, declared
    return kind


def array_of(name: str, kind: np.dtype[Any], *axes: str) -> Field:
    """A field that holds an array's distance from it in bytes, and its length under a unique name.

    With SOA fields, it also holds the distance to the first and from each to the next. `axes` names the
    array's axis in the durable tier.
    """
    _TARGETS[name] = kind
    more = {"soa": np.int64, "stride": np.int64} if _soa_fields(kind) else {}
    return Field(record(distance=np.int64, **{name: np.int64}, **more), axes=axes)


def declarations(outer: Field, path: str = "") -> Iterator[tuple[str, Field]]:
    """Each number in a record, and in the records and arrays inside it, by its dotted path."""
    for name, declared in _DECLARED[id(outer.kind)][1].items():
        inner, field = f"{path}.{name}".lstrip("."), as_field(declared)
        field = field._replace(array=outer.array, axes=outer.axes + field.axes)
        if outer.role == "scratch":
            field = field._replace(role="scratch", saved="")
        names = np.dtype(field.kind).names
        if not names:
            yield inner, field
        elif names[0] == "distance":
            yield from declarations(field._replace(kind=_TARGETS[names[1]], array=inner), inner)
        else:
            yield from declarations(field, inner)


def field_of(records: Records, path: str) -> Any:
    """A view of the field at a dotted path that leads through no array."""
    return reduce(getitem, path.split("."), records)


def _round_up(size: int) -> int:
    return -(-size // _ALIGNMENT) * _ALIGNMENT


def _soa_fields(kind: np.dtype[Any]) -> tuple[str, ...]:
    return tuple(name for name in kind.names or () if kind[name] == SOA)


def _view(_: Any, field: Any) -> Any:
    kind = _TARGETS[field.members[1][0]]
    in_record = kind[[name for name in kind.names or () if kind[name] != SOA]]
    found = SpanType(numba.from_dtype(in_record), _soa_fields(kind))
    return found(field), lambda context, builder, signature, arguments: span(builder, found, arguments[0])


def _record_at(_: Any, address: Any, kind: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.inttoptr(arguments[0], context.get_value_type(kind.dtype))

    return kind.dtype(address, kind), lower


def _prefetch(_: Any, address: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        for_writing, into_every_cache, as_data = map(ir.IntType(32), (1, 3, 1))
        given = builder.inttoptr(arguments[0], cgutils.voidptr_t), for_writing, into_every_cache, as_data
        kind = ir.FunctionType(ir.VoidType(), [value.type for value in given])
        builder.call(cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0"), given)
        return context.get_dummy_value()

    return numba.none(address), lower


prefetch = intrinsic(_prefetch)  # Only a hint, so any address will do.
view = intrinsic(_view)
record_at = intrinsic(_record_at)  # The record of a given type at an address.


class Section(NamedTuple):
    """All the arrays of one name, with an axis for each array of records that leads to them."""

    kind: np.dtype[Any]
    shape: tuple[int, ...]
    offset: int

    def start_of(self, soa: int) -> int:
        """Where an SOA field begins, given how many come before it."""
        count = math.prod(self.shape)
        return self.offset + _round_up(self.kind.itemsize * count) + soa * _round_up(8 * count)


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
        self.size = self._sections[path].start_of(len(_soa_fields(kind)))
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
        for field in range(len(_soa_fields(section.kind))):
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
            if _soa_fields(child.kind):
                words[field // 8 + 2] = child.start_of(0) + index * child.shape[-1] * 8 - field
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
                if field == SOA:
                    start = section.start_of(_soa_fields(section.kind).index(name.rpartition(".")[2]))
                    found[name] = np.ndarray(section.shape, np.float64, memory, start)
                elif not field.names:
                    found[name] = field_of(self.records(memory, path), name.removeprefix(path).strip("."))
        return found


def _fields(kind: np.dtype[Any], path: str, base: int = 0) -> Iterator[tuple[str, np.dtype[Any], int]]:
    """The path, type and offset of each number and array in a record and in the records inside it."""
    for name, (field, offset, *_) in (kind.fields or {}).items():
        inner = f"{path}.{name}".lstrip(".")
        if field.names and field.names[0] != "distance":
            yield from _fields(field, inner, base + offset)
        else:
            yield inner, field, base + offset
