"""Sixteen float32 values as one value inside a kernel.

The compiler does not vectorise a recurrence by itself. With one recording in each lane it need not:
LLVM maps these operations onto whatever vector instructions the machine has.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import models, overload, register_model

from mwes.motion import Floats

intrinsic: Any = extending.intrinsic  # Callers leave out the first argument, which its annotations forget.

WIDTH = 16
_VECTOR = ir.VectorType(ir.FloatType(), WIDTH)
_FAST = ("contract", "nnan", "nsz")  # Lanes never hold NaN.


class _LanesType(types.Type):
    def __init__(self) -> None:
        super().__init__(name="Lanes")


_LANES = _LanesType()


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: _LanesType) -> None:
        super().__init__(manager, lanes, _VECTOR)


def aligned(size: int) -> Floats:
    """(size,) unset values that start on a cache line, so that no load straddles two."""
    room = np.empty(size + WIDTH, np.float32)
    skip = -(room.__array_interface__["data"][0] // 4) % WIDTH
    return room[skip : skip + size]


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    return builder.gep(data, [arguments[1]])


def _spread(builder: Any, value: Any) -> Any:
    first = builder.insert_element(ir.Constant(_VECTOR, ir.Undefined), value, cgutils.int32_t(0))
    return builder.shuffle_vector(first, first, ir.Constant(ir.VectorType(cgutils.int32_t, WIDTH), None))


def _is_floats(array: Any) -> bool:
    return isinstance(array, types.Array) and array.dtype == types.float32 and array.layout == "C"


@intrinsic
def load(typing: Any, array: Any, at: Any) -> Any:
    """The 16 values from flat position `at`. Bounds are not checked."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _address(context, builder, signature, arguments)
        return builder.load(builder.bitcast(address, _VECTOR.as_pointer()), align=4)

    return (_LANES(array, types.intp), emit) if _is_floats(array) else None


@intrinsic
def load_one(typing: Any, array: Any, at: Any) -> Any:
    """The value at flat position `at`, in every lane."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _spread(builder, builder.load(_address(context, builder, signature, arguments)))

    return (_LANES(array, types.intp), emit) if _is_floats(array) else None


@intrinsic
def store(typing: Any, array: Any, at: Any, lanes: Any) -> Any:
    """Write the 16 values from flat position `at`."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = _address(context, builder, signature, arguments)
        builder.store(arguments[2], builder.bitcast(address, _VECTOR.as_pointer()), align=4)

    return (types.void(array, types.intp, _LANES), emit) if _is_floats(array) else None


@intrinsic
def spread(typing: Any, value: Any) -> Any:
    """A number in every lane."""
    return _LANES(types.float32), lambda context, builder, signature, values: _spread(builder, values[0])


@intrinsic
def where_greater(typing: Any, left: Any, right: Any, then: Any, otherwise: Any) -> Any:
    """Lane by lane, `then if left > right else otherwise`."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", values[0], values[1]), values[2], values[3])

    return _LANES(_LANES, _LANES, _LANES, _LANES), emit


def _lane_by_lane(emit: Callable[[Any, Any, Any], Any]) -> Any:
    @intrinsic
    def operation(typing: Any, left: Any, right: Any) -> Any:
        return _LANES(_LANES, _LANES), lambda context, builder, signature, values: emit(builder, *values)

    return operation


def _define(symbol: Callable[..., Any], instruction: str) -> None:
    operation = _lane_by_lane(lambda builder, a, b: getattr(builder, instruction)(a, b, flags=_FAST))

    def apply(left: Any, right: Any) -> Any:
        return operation(left, right)

    @overload(symbol)
    def _(left: Any, right: Any) -> Any:
        return apply if left == right == _LANES else None


def _fold(combine: Callable[[Any, Any, Any], Any]) -> Any:
    @intrinsic
    def operation(typing: Any, lanes: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            folded = values[0]
            for distance in (8, 4, 2, 1):
                partners = [lane ^ distance for lane in range(WIDTH)]
                swap = ir.Constant(ir.VectorType(cgutils.int32_t, WIDTH), partners)
                folded = combine(builder, folded, builder.shuffle_vector(folded, folded, swap))
            return builder.extract_element(folded, cgutils.int32_t(0))

        return types.float32(_LANES), emit

    return operation


def _greater(builder: Any, left: Any, right: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", left, right), left, right)


def _lesser(builder: Any, left: Any, right: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", left, right), left, right)


# Two sets of lanes to one.
maximum, minimum = _lane_by_lane(_greater), _lane_by_lane(_lesser)
# One set of lanes to a number.
greatest, least = _fold(_greater), _fold(_lesser)
add_up = _fold(lambda builder, left, right: builder.fadd(left, right))
_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
