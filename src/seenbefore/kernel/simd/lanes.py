"""Eight numbers that compiled code treats as one, a lane for each hypothesis.

Loops over eight hypotheses are too short for the compiler to vectorise well. `Lanes` is LLVM's own
vector type, so the mathematics reads as for one hypothesis and runs as vector instructions on any
processor. A plain number mixes with lanes, and a comparison gives a `Mask` for `where`.
"""

import math
import operator
from collections.abc import Callable
from functools import partial
from typing import Any, TypeAlias

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

WIDTH = 8
Lanes: TypeAlias = Any
Mask: TypeAlias = Any

_DOUBLES = ir.VectorType(ir.DoubleType(), WIDTH)
_WORDS = ir.VectorType(ir.IntType(64), WIDTH)
_INDEX, _WORD = ir.IntType(32), ir.IntType(64)


class LanesType(types.Type):  # type: ignore[misc]
    pass


class MaskType(types.Type):  # type: ignore[misc]
    pass


LANES_TYPE, _MASK = LanesType("Lanes"), MaskType("Mask")
register_model(LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _DOUBLES))
register_model(MaskType)(
    lambda manager, kind: models.PrimitiveModel(manager, kind, ir.VectorType(ir.IntType(1), WIDTH))
)


def _address(context: Any, builder: Any, kind: Any, array: Any) -> Any:
    return builder.bitcast(context.make_array(kind)(context, builder, array).data, _DOUBLES.as_pointer())


def _repeated(builder: Any, number: Any) -> Any:
    first = builder.insert_element(_DOUBLES(ir.Undefined), number, _INDEX(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_INDEX, WIDTH)([0] * WIDTH))


def _vectors(context: Any, builder: Any, signature: Any, arguments: Any) -> list[Any]:
    """The arguments as vectors: an array of eight is loaded, and a number is repeated."""
    vectors = []
    for kind, value in zip(signature.args, arguments, strict=True):
        if isinstance(kind, types.Array):
            value = builder.load(_address(context, builder, kind, value), align=8, typ=_DOUBLES)
        elif kind not in (LANES_TYPE, _MASK):
            value = _repeated(builder, context.cast(builder, value, kind, types.float64))
        vectors.append(value)
    return vectors


def _lowering(emit: Callable[..., Any]) -> Callable[..., Any]:
    return lambda context, builder, *call: emit(builder, *_vectors(context, builder, *call))


def _define(symbol: Callable[..., Any], result: Any, emit: Callable[..., Any]) -> None:
    type_callable(symbol)(lambda _: lambda left, right: result if LANES_TYPE in (left, right) else None)
    for kinds in ((LanesType, LanesType), (LanesType, types.Number), (types.Number, LanesType)):
        lower_builtin(symbol, *kinds)(_lowering(emit))


def _arithmetic(instruction: str) -> Callable[..., Any]:
    # "contract" allows fused multiply-add and nothing else, so NaN and infinity keep their meaning.
    return lambda builder, left, right: getattr(builder, instruction)(left, right, flags=["contract"])


for _name in ("add", "sub", "mul", "truediv"):
    for _prefix in ("", "i"):
        _define(getattr(operator, _prefix + _name), LANES_TYPE, _arithmetic("f" + _name[-3:]))
_define(operator.eq, _MASK, lambda builder, left, right: builder.fcmp_ordered("==", left, right))
_define(operator.gt, _MASK, lambda builder, left, right: builder.fcmp_ordered(">", left, right))
_define(operator.lt, _MASK, lambda builder, left, right: builder.fcmp_ordered("<", left, right))


def _on_masks(symbol: Callable[..., Any], instruction: str) -> None:
    type_callable(symbol)(lambda _: lambda left, right: _MASK if left == right == _MASK else None)
    lower_builtin(symbol, MaskType, MaskType)(
        lambda _, builder, __, masks: getattr(builder, instruction)(*masks)
    )


_on_masks(operator.and_, "and_")
_on_masks(operator.or_, "or_")
type_callable(operator.invert)(lambda _: lambda mask: _MASK if mask == _MASK else None)
lower_builtin(operator.invert, MaskType)(
    lambda _, builder, __, masks: builder.xor(masks[0], masks[0].type([1] * WIDTH))
)


def _larger(builder: Any, left: Any, right: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", left, right), left, right)


def _smaller(builder: Any, left: Any, right: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", left, right), left, right)


def _reduction(combine: Callable[..., Any]) -> Callable[..., Any]:
    def emit(builder: Any, vector: Any) -> Any:
        while (size := vector.type.count) > 1:
            halves = [list(range(size // 2)), list(range(size // 2, size))]
            indices = ir.VectorType(_INDEX, size // 2)
            vector = combine(builder, *(builder.shuffle_vector(vector, vector, indices(h)) for h in halves))
        return builder.extract_element(vector, _INDEX(0))

    return emit


def _unary(result: Any, emit: Callable[..., Any]) -> Any:
    return intrinsic(lambda _, x: (result(x), _lowering(emit)))


def _binary(emit: Callable[..., Any]) -> Any:
    return intrinsic(lambda _, x, y: (LANES_TYPE(x, y), _lowering(emit)))


def _call(name: str, builder: Any, x: Any) -> Any:
    kind = ir.FunctionType(_DOUBLES, [_DOUBLES])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{WIDTH}f64"), [x])


def emit_store(builder: Any, vector: Any, address: Any) -> None:
    # The fence keeps `where` from becoming a masked store, which is many times slower on some processors.
    builder.store(_call("arithmetic.fence", builder, vector), address, align=8)


def _bits(builder: Any, mask: Any) -> Any:
    return builder.zext(builder.bitcast(mask, ir.IntType(WIDTH)), _WORD)


def _last_lane(builder: Any, mask: Any) -> Any:
    return builder.sub(_WORD(63), builder.ctlz(_bits(builder, mask), cgutils.false_bit))


def _load_some(_: Any, array: Any, first: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        numbers = context.make_array(array)(context, builder, arguments[0])
        left = builder.sub(builder.extract_value(numbers.shape, 0), arguments[1])
        bound = _repeated(builder, builder.sitofp(left, ir.DoubleType()))
        is_inside = builder.fcmp_ordered("<", _DOUBLES(list(range(WIDTH))), bound)
        address = builder.bitcast(builder.gep(numbers.data, [arguments[1]]), _DOUBLES.as_pointer())
        given = address, _INDEX(8), is_inside, _DOUBLES([math.nan] * WIDTH)
        kind = ir.FunctionType(_DOUBLES, [value.type for value in given])
        name = f"llvm.masked.load.v{WIDTH}f64.p0"
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), given)

    return LANES_TYPE(array, types.int64), lower


def _on_bits(*steps: tuple[str, int]) -> Callable[..., Any]:
    def emit(builder: Any, x: Any) -> Any:
        bits = builder.bitcast(x, _WORDS)
        for instruction, operand in steps:
            bits = getattr(builder, instruction)(bits, _WORDS([operand] * WIDTH))
        return builder.bitcast(bits, _DOUBLES)

    return emit


def _opaque_global(builder: Any, value: Any) -> Any:
    """One whose value the compiler must load, and cannot copy into the code."""
    found = ir.GlobalVariable(builder.module, value.type, builder.module.get_unique_name("table"))
    found.initializer, found.linkage = value, "private externally_initialized"
    return found


def polynomial(*coefficients: float) -> Any:
    """A function of lanes, from the constant term up. Estrin's scheme keeps the chain of steps short."""

    def emit(builder: Any, x: Any) -> Any:
        # Read from a table, a coefficient costs no instruction of its own. A plain constant costs several.
        values = ir.Constant.literal_array([_DOUBLES([float(value)] * WIDTH) for value in coefficients])
        table = builder.load(_opaque_global(builder, _opaque_global(builder, values)))
        terms = [builder.load(builder.gep(table, [_INDEX(0), _INDEX(at)])) for at in range(len(coefficients))]
        add, multiply = _arithmetic("fadd"), _arithmetic("fmul")
        while len(terms) > 1:
            pairs = zip(terms[::2], terms[1::2], strict=False)
            odd_one = terms[-1:] if len(terms) % 2 else []
            terms = [add(builder, low, multiply(builder, x, high)) for low, high in pairs] + odd_one
            x = multiply(builder, x, x)
        return terms[0]

    return _unary(LANES_TYPE, emit)


lanes = _unary(LANES_TYPE, lambda builder, x: x)  # From an array of eight, or from one number.
lane_numbers = intrinsic(lambda _: (LANES_TYPE(), _lowering(lambda builder: _DOUBLES(list(range(WIDTH))))))
sqrt = _unary(LANES_TYPE, partial(_call, "sqrt"))
absolute = _unary(LANES_TYPE, _on_bits(("and_", 2**63 - 1)))
is_number = _unary(_MASK, lambda builder, x: builder.fcmp_ordered("ord", x, x))
any_lane = _unary(types.boolean, lambda builder, mask: cgutils.is_not_null(builder, _bits(builder, mask)))
count_lanes = _unary(types.int64, lambda builder, mask: builder.ctpop(_bits(builder, mask)))
last_lane = _unary(types.int64, _last_lane)
total = _unary(types.float64, _reduction(lambda builder, left, right: builder.fadd(left, right)))
largest = _unary(types.float64, _reduction(_larger))
smallest = _unary(types.float64, _reduction(_smaller))
at_least = _binary(_larger)  # NaN gives the bound.
at_most = _binary(_smaller)

# The parts of a positive float64, for `elementary`. Adding 2**52 moves an integer to the lowest bits.
mantissa = _unary(LANES_TYPE, _on_bits(("and_", 2**52 - 1), ("or_", 1023 << 52)))
exponent_to_low_bits = _unary(LANES_TYPE, _on_bits(("lshr", 52), ("or_", (1023 + 52) << 52)))
low_bits_to_exponent = _unary(LANES_TYPE, _on_bits(("shl", 52)))


def _where(_: Any, mask: Any, chosen: Any, other: Any) -> Any:
    return LANES_TYPE(mask, chosen, other), _lowering(lambda builder, *vectors: builder.select(*vectors))


def _store(_: Any, array: Any, x: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = _vectors(context, builder, signature, arguments)[1]
        emit_store(builder, vector, _address(context, builder, array, arguments[0]))
        return context.get_dummy_value()

    return types.none(array, x), lower


where = intrinsic(_where)
lanes_from = intrinsic(_load_some)  # Of an array of any length, from an index on. NaN past its end.
store = intrinsic(_store)  # Into an array of eight.
# Of one word, which is a set of up to 64 things.
count_bits = intrinsic(
    lambda _, word: (types.int64(types.int64), lambda _, builder, __, words: builder.ctpop(words[0]))
)
