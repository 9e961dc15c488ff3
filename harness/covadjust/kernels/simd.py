"""A vector register as a numba type.

The matrix products of a fit are too small for BLAS to reach its rate, and LLVM will not keep a
block of sums in registers on its own. These few operations let a kernel say so. LLVM maps them to
whatever the processor has. None of them checks bounds: callers pad rows to a multiple of PAD.
"""

import os
from collections.abc import Callable
from typing import Any, TypeAlias

from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

from covadjust.errors import check_choice

Intrinsic: TypeAlias = tuple[Any, Callable[..., Any]]  # a signature, and the function that generates its code


def _vector_width() -> int:
    """Doubles in a vector. Either width runs on any processor; they round sums differently."""
    native = "8" if binding.get_host_cpu_features().get("avx512f") else "4"
    width = os.environ.get("COVADJUST_VECTOR_WIDTH") or native
    check_choice("COVADJUST_VECTOR_WIDTH", width, ["4", "8"])
    return int(width)


LANES = _vector_width()
PAD = 16

_REGISTER = ir.VectorType(ir.DoubleType(), LANES)
_LANE = ir.IntType(32)


class _VectorType(types.Type):
    def __init__(self) -> None:
        super().__init__(name="covadjust.Vector")


_vector = _VectorType()


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _REGISTER)


def _address(context: Any, builder: Any, signature: Any, args: Any) -> ir.Value:
    array_type, index_type = signature.args[:2]
    array = context.make_array(array_type)(context, builder, args[0])
    index = cgutils.unpack_tuple(builder, args[1]) if isinstance(index_type, types.BaseTuple) else [args[1]]
    pointer = cgutils.get_item_pointer(context, builder, array_type, array, index)
    return builder.bitcast(pointer, _REGISTER.as_pointer())


@intrinsic
def load(typing: Any, array: Any, index: Any) -> Intrinsic:
    """LANES neighbouring values of a C-ordered array, from an index or a pair of indices on."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> ir.Value:
        return builder.load(_address(context, builder, signature, args), align=8)

    return _vector(array, index), generate


@intrinsic
def store(typing: Any, array: Any, index: Any, value: Any) -> Intrinsic:
    """The reverse of `load`."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _address(context, builder, signature, args), align=8)

    return types.none(array, index, value), generate


@intrinsic
def prefetch(typing: Any, array: Any, index: Any) -> Intrinsic:
    """Ask for the cache line that `load` would read. Past the array's end it does nothing."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        pointer = builder.bitcast(_address(context, builder, signature, args), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, _LANE, _LANE, _LANE])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [pointer, _LANE(0), _LANE(2), _LANE(1)])  # to read, into the second level, data

    return types.none(array, index), generate


@intrinsic
def splat(typing: Any, value: Any) -> Intrinsic:
    """One number in every lane."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> ir.Value:
        first = builder.insert_element(_REGISTER(ir.Undefined), args[0], _LANE(0))
        return builder.shuffle_vector(first, first, ir.VectorType(_LANE, LANES)(None))

    return _vector(types.float64), generate


@intrinsic
def times(typing: Any, a: Any, b: Any) -> Intrinsic:
    """a * b."""
    return _vector(a, b), lambda context, builder, signature, args: builder.fmul(*args)


@intrinsic
def fma(typing: Any, a: Any, b: Any, c: Any) -> Intrinsic:
    """a * b + c."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> ir.Value:
        return builder.fadd(builder.fmul(*args[:2], flags=["contract"]), args[2], flags=["contract"])

    return _vector(a, b, c), generate


@intrinsic
def total(typing: Any, a: Any) -> Intrinsic:
    """The sum of the lanes."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> ir.Value:
        value, width = args[0], LANES
        while width > 1:
            width //= 2
            lanes = ir.VectorType(_LANE, width)
            low = builder.shuffle_vector(value, value, lanes(list(range(width))))
            high = builder.shuffle_vector(value, value, lanes(list(range(width, 2 * width))))
            value = builder.fadd(low, high)
        return builder.extract_element(value, _LANE(0))

    return types.float64(a), generate


@intrinsic
def as_float(typing: Any, bits: Any) -> Intrinsic:
    """The double that has these 64 bits."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> ir.Value:
        return builder.bitcast(args[0], ir.DoubleType())

    return types.float64(types.int64), generate


@intrinsic
def as_bits(typing: Any, value: Any) -> Intrinsic:
    """The 64 bits of a double."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> ir.Value:
        return builder.bitcast(args[0], ir.IntType(64))

    return types.int64(types.float64), generate


@intrinsic(prefer_literal=True)
def with_field(typing: Any, fields: Any, position: Any, value: Any) -> Intrinsic:
    """A named tuple's `_replace`, for a field given by its constant position. The class stays the same."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> ir.Value:
        cast = context.cast(builder, args[2], value, fields[position.literal_value])
        changed = builder.insert_value(args[0], cast, position.literal_value)
        context.nrt.incref(builder, fields, changed)
        return changed

    return fields(fields, position, value), generate


@intrinsic
def borrowed(typing: Any, arguments: Any) -> Intrinsic:
    """A function's arguments, with arrays whose references are not counted. None of them may outlive the call.

    Numba counts each view of an array with an atomic operation, which in a small problem costs more than the sums.
    """

    def without_owner(context: Any, builder: Any, kind: Any, value: ir.Value) -> ir.Value:
        if isinstance(kind, types.Array):
            array = context.make_array(kind)(context, builder, value)
            array.meminfo = cgutils.get_null_value(array.meminfo.type)
            return array._getvalue()
        if isinstance(kind, types.BaseTuple):
            for position, member in enumerate(kind):
                changed = without_owner(context, builder, member, builder.extract_value(value, position))
                value = builder.insert_value(value, changed, position)
        return value

    return arguments(arguments), lambda context, builder, _, args: without_owner(context, builder, arguments, args[0])


def _mark_caller(attribute: str) -> Intrinsic:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.function.attributes.add(attribute)

    return types.none(), generate


@intrinsic
def out_of_line(typing: Any) -> Intrinsic:
    """Keep the calling function from being inlined: a copy of its loops at each use is slow to compile."""
    return _mark_caller("noinline")


@intrinsic
def compact(typing: Any) -> Intrinsic:
    """Keep the calling function's loops from being unrolled. Those over columns are short, and slow to compile."""
    return _mark_caller("optsize")
