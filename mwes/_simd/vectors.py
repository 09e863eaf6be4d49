"""SIMD vectors inside a kernel: 16 lanes, each a float32, or an int32 that holds a pair of int16.

The compiler does not vectorise a recurrence by itself. With one recording in each lane it need not:
LLVM maps these operations onto whatever vector instructions the machine has. No bounds are checked.
"""

import operator
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import models, overload, register_model
from numpy.typing import DTypeLike, NDArray

intrinsic: Any = extending.intrinsic  # Callers leave out the first argument, which its annotations forget.

WIDTH = 16
_FAST = ("contract", "nnan", "nsz")  # Lanes never hold NaN.


class _VectorType(types.Type):
    def __init__(self, name: str, element: Any) -> None:
        super().__init__(name)
        self.vector = ir.VectorType(element, WIDTH)


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _VectorType) -> None:
        super().__init__(manager, kind, kind.vector)


FLOATS, INT16_PAIRS = _VectorType("Floats", ir.FloatType()), _VectorType("Int16Pairs", ir.IntType(32))
_BYTES = ir.VectorType(ir.IntType(8), WIDTH)
_LOADED_AS = {types.float32: FLOATS, types.int8: FLOATS, types.int32: INT16_PAIRS}


def aligned(size: int, dtype: DTypeLike = np.float32) -> NDArray[Any]:
    """(size,) unset values of four bytes that start on a cache line, so that no load straddles two."""
    room = np.empty(size + WIDTH, dtype)
    skip = -(room.__array_interface__["data"][0] // 4) % WIDTH
    return room[skip : skip + size]


def loaded_as(array: Any) -> _VectorType | None:
    return _LOADED_AS.get(array.dtype) if isinstance(array, types.Array) and array.layout == "C" else None


def address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """Of the first argument's element at the flat position that the second gives."""
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    return builder.gep(data, [arguments[1]])


def shuffled(builder: Any, first: Any, second: Any, places: Iterable[int]) -> Any:
    """The elements at `places` of two vectors that stand end to end."""
    listed = list(places)
    mask = ir.Constant(ir.VectorType(cgutils.int32_t, len(listed)), listed)
    return builder.shuffle_vector(first, second, mask)


def rounded(builder: Any, lanes: Any) -> Any:
    """To the nearest int32."""
    kind = ir.FunctionType(FLOATS.vector, [FLOATS.vector])
    nearest = cgutils.get_or_insert_function(builder.module, kind, f"llvm.rint.v{WIDTH}f32")
    return builder.fptosi(builder.call(nearest, [lanes]), INT16_PAIRS.vector)


def repeated(builder: Any, value: Any, count: int = WIDTH) -> Any:
    empty = ir.Constant(ir.VectorType(value.type, count), ir.Undefined)
    first = builder.insert_element(empty, value, cgutils.int32_t(0))
    return shuffled(builder, first, first, [0] * count)


@intrinsic
def load(typing: Any, array: Any, at: Any) -> Any:
    """The 16 values from flat position `at`: float32 lanes from float32 or int8, int16 pairs from int32."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        stored = _BYTES if array.dtype == types.int8 else signature.return_type.vector
        pointer = builder.bitcast(address(context, builder, signature, arguments), stored.as_pointer())
        values = builder.load(pointer, align=1)
        return builder.sitofp(values, FLOATS.vector) if stored is _BYTES else values

    return (kind(array, types.intp), emit) if (kind := loaded_as(array)) else None


@intrinsic
def load_one(typing: Any, array: Any, at: Any) -> Any:
    """The float32 or int32 at flat position `at`, in every lane."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return repeated(builder, builder.load(address(context, builder, signature, arguments)))

    return (kind(array, types.intp), emit) if (kind := loaded_as(array)) else None


@intrinsic
def store(typing: Any, array: Any, at: Any, values: Any) -> Any:
    """Write the 16 values from flat position `at`, converted to the array's type."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        stored = arguments[2]
        if array.dtype == types.int8:
            stored = builder.trunc(rounded(builder, stored), _BYTES)
        elif values != loaded_as(array):
            stored = builder.sitofp(stored, FLOATS.vector)
        pointer = builder.bitcast(address(context, builder, signature, arguments), stored.type.as_pointer())
        builder.store(stored, pointer, align=1)

    fits = values == loaded_as(array) or (values, array.dtype) == (INT16_PAIRS, types.float32)
    return (types.void(array, types.intp, values), emit) if fits and loaded_as(array) else None


@intrinsic
def spread(typing: Any, value: Any) -> Any:
    """A number in every lane."""
    return FLOATS(types.float32), lambda context, builder, signature, values: repeated(builder, values[0])


@intrinsic
def where_greater(typing: Any, left: Any, right: Any, then: Any, otherwise: Any) -> Any:
    """Lane by lane, `then if left > right else otherwise`."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", values[0], values[1]), values[2], values[3])

    return FLOATS(FLOATS, FLOATS, FLOATS, FLOATS), emit


def _lane_by_lane(emit: Callable[[Any, Any, Any], Any]) -> Any:
    @intrinsic
    def operation(typing: Any, left: Any, right: Any) -> Any:
        return FLOATS(FLOATS, FLOATS), lambda context, builder, signature, values: emit(builder, *values)

    return operation


def _define(symbol: Callable[..., Any], instruction: str) -> None:
    operation = _lane_by_lane(lambda builder, a, b: getattr(builder, instruction)(a, b, flags=_FAST))

    def apply(left: Any, right: Any) -> Any:
        return operation(left, right)

    @overload(symbol)
    def _(left: Any, right: Any) -> Any:
        return apply if left == right == FLOATS else None


def _fold(combine: Callable[[Any, Any, Any], Any]) -> Any:
    @intrinsic
    def operation(typing: Any, lanes: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            folded = values[0]
            for distance in (8, 4, 2, 1):
                partners = shuffled(builder, folded, folded, (lane ^ distance for lane in range(WIDTH)))
                folded = combine(builder, folded, partners)
            return builder.extract_element(folded, cgutils.int32_t(0))

        return types.float32(FLOATS), emit

    return operation


def _greater(builder: Any, left: Any, right: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", left, right), left, right)


def _lesser(builder: Any, left: Any, right: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", left, right), left, right)


# Two vectors to one, lane by lane.
maximum, minimum = _lane_by_lane(_greater), _lane_by_lane(_lesser)
# One vector to a number.
greatest, least = _fold(_greater), _fold(_lesser)
add_up = _fold(lambda builder, left, right: builder.fadd(left, right))
_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
