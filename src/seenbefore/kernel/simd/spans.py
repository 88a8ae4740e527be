"""Arrays of records, as compiled code sees them: `len`, indexing from zero, `part` and `vector_at`.

Some fields of an array may be a struct of arrays (SOA): each is an array of its own, after the records.
`channels[index].value` is still one number, and `vector_at(channels, first).value` is those of eight
records, as lanes. Nothing is checked.
"""

import operator
from typing import Any, NamedTuple

from llvmlite import ir
from numba import types
from numba.core.imputils import lower_getattr_generic, lower_setattr_generic
from numba.core.typing.templates import AttributeTemplate, infer_getattr
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from seenbefore.kernel.simd.lanes import LANES_TYPE, emit_store

WORD, _BYTES = ir.IntType(64), ir.IntType(8).as_pointer()


class _Place(NamedTuple):
    """Where a record is, and how many there are from it on."""

    record: Any
    length: Any
    soa: Any  # Its number in the first SOA field, and the bytes to the next field.
    stride: Any


class _PlaceType(types.Type):  # type: ignore[misc]
    def __init__(self, kind: Any, soa: tuple[str, ...]) -> None:
        self.kind, self.soa = kind, soa
        super().__init__(f"{type(self).__name__}({kind}, {soa})")

    @property
    def mangling_args(self) -> tuple[str, tuple[int]]:
        return "Place", (self._code,)


class SpanType(_PlaceType):
    pass


class _OneType(_PlaceType):
    number = types.float64


class _EightType(_PlaceType):
    number = LANES_TYPE


_PLACE = ir.LiteralStructType([_BYTES, WORD, _BYTES, WORD])
for _type in (SpanType, _OneType, _EightType):
    register_model(_type)(lambda manager, kind: models.PrimitiveModel(manager, kind, _PLACE))


def _packed(builder: Any, place: _Place) -> Any:
    packed = _PLACE(ir.Undefined)
    for index, value in enumerate(place):
        packed = packed if value is None else builder.insert_value(packed, value, index)
    return packed


def _unpacked(builder: Any, packed: Any) -> _Place:
    return _Place(*(builder.extract_value(packed, index) for index in range(len(_Place._fields))))


def _moved(builder: Any, pointer: Any, count: Any, size: int) -> Any:
    return builder.gep(pointer, [builder.mul(count, WORD(size))], inbounds=True)


def span(builder: Any, kind: SpanType, field: Any) -> Any:
    """The array that a field of `array_of` leads to."""
    words, start = builder.bitcast(field, WORD.as_pointer()), builder.bitcast(field, _BYTES)
    link = [builder.load(builder.gep(words, [WORD(index)])) for index in range(4 if kind.soa else 2)]
    for word in link:  # Then the compiler need neither load it again after a store, nor allow for its sign.
        word.set_metadata("invariant.load", builder.module.add_metadata([]))
        word.set_metadata("range", builder.module.add_metadata([WORD(0), WORD(2**40)]))
    after, stride = (builder.gep(start, [link[2]]), link[3]) if kind.soa else (None, None)
    return _packed(builder, _Place(builder.gep(start, [link[0]]), link[1], after, stride))


def _from(builder: Any, kind: SpanType, packed: Any, first: Any) -> Any:
    record = _moved(builder, builder.extract_value(packed, 0), first, kind.kind.size)
    if not kind.soa:
        return builder.insert_value(packed, record, 0)
    place = _unpacked(builder, packed)
    return _packed(builder, place._replace(record=record, soa=_moved(builder, place.soa, first, 8)))


def _part(_: Any, array: Any, first: Any, length: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.insert_value(_from(builder, array, *arguments[:2]), arguments[2], 1)

    return array(array, types.int64, types.int64), lower


def _vector_at(_: Any, array: Any, first: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _from(builder, array, *arguments)

    return _EightType(array.kind, array.soa)(array, types.int64), lower


part = intrinsic(_part)
# Past an array's end the lanes begin as NaN. Past a part, or an array inside another, they are the next's.
vector_at = intrinsic(_vector_at)


def _item_type(array: Any, index: Any) -> Any:
    if not isinstance(array, SpanType):
        return None
    return _OneType(array.kind, array.soa) if array.soa else array.kind


type_callable(len)(lambda _: lambda array: types.int64 if isinstance(array, SpanType) else None)
type_callable(operator.getitem)(lambda _: _item_type)
lower_builtin(len, SpanType)(lambda context, builder, _, arguments: builder.extract_value(arguments[0], 1))


@lower_builtin(operator.getitem, SpanType, types.Integer)  # type: ignore[untyped-decorator]
def _item(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    kind = signature.args[0]
    if kind.soa:
        return _from(builder, kind, *arguments)
    record = _moved(builder, builder.extract_value(arguments[0], 0), arguments[1], kind.kind.size)
    return builder.bitcast(record, context.get_value_type(kind.kind))


def _field_type(_: Any, kind: Any, name: str) -> Any:
    if name in kind.soa:
        return kind.number
    return kind.kind.typeof(name) if isinstance(kind, _OneType) else None


def _record(context: Any, builder: Any, kind: Any, packed: Any) -> Any:
    return builder.bitcast(builder.extract_value(packed, 0), context.get_value_type(kind.kind))


def _number(context: Any, builder: Any, kind: Any, packed: Any, name: str) -> Any:
    place = _unpacked(builder, packed)
    address = _moved(builder, place.soa, place.stride, kind.soa.index(name))
    return builder.bitcast(address, context.get_value_type(kind.number).as_pointer())


def _get(context: Any, builder: Any, kind: Any, packed: Any, name: str) -> Any:
    if name in kind.soa:
        return builder.load(_number(context, builder, kind, packed, name), align=8)
    record = _record(context, builder, kind, packed)
    return context.get_getattr(kind.kind, name)(context, builder, kind.kind, record, name)


def _set(context: Any, builder: Any, signature: Any, arguments: Any, name: str) -> None:
    (kind, given), (packed, value) = signature.args, arguments
    if isinstance(kind, _EightType):
        emit_store(builder, value, _number(context, builder, kind, packed, name))
    elif name in kind.soa:
        builder.store(value, _number(context, builder, kind, packed, name))
    else:
        record = _record(context, builder, kind, packed)
        context.get_setattr(name, types.none(kind.kind, given))(builder, (record, value))


for _type in (_OneType, _EightType):
    infer_getattr(type("Fields", (AttributeTemplate,), {"key": _type, "generic_resolve": _field_type}))
    lower_getattr_generic(_type)(_get)
    lower_setattr_generic(_type)(_set)
