"""Small building blocks of the kernels that numba would not vectorise by itself.

The vector operations are written in LLVM's portable form, so they compile for any processor.
They address C-ordered float32 arrays by flat position, unchecked.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from headpose.compiling import kernel

LANES = 8
_VECTOR = ir.VectorType(ir.FloatType(), LANES)


def _lanes_at(context: Any, builder: Any, kind: Any, array: Any, position: Any) -> Any:
    data = context.make_array(kind)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [position]), _VECTOR.as_pointer())


@intrinsic
def add_lanes(_: Any, target: Any, to: Any, source: Any, start: Any) -> Any:
    """target.flat[to : to + LANES] += source.flat[start : start + LANES]"""

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> None:
        sums = _lanes_at(context, builder, target, *arguments[:2])
        terms = _lanes_at(context, builder, source, *arguments[2:])
        added = builder.fadd(builder.load(sums, align=4), builder.load(terms, align=4))
        builder.store(added, sums, align=4)

    return types.void(target, types.intp, source, types.intp), generate


@intrinsic
def lanes_below(_: Any, array: Any, start: Any, value: Any) -> Any:
    """How many of array.flat[start : start + LANES] are below the value."""

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        lanes = builder.load(_lanes_at(context, builder, array, *arguments[:2]), align=4)
        repeated = ir.Constant(_VECTOR, None)
        for lane in range(LANES):
            repeated = builder.insert_element(repeated, arguments[2], ir.IntType(32)(lane))
        bits = builder.bitcast(builder.fcmp_ordered("<", lanes, repeated), ir.IntType(LANES))
        return builder.ctpop(builder.zext(bits, context.get_value_type(types.intp)))

    return types.intp(array, types.intp, types.float32), generate


@kernel
def quick_log(x: np.float32) -> np.float32:
    """The logarithm of a positive normal float32, to its precision, without a library call."""
    bits = np.float32(x).view(np.int32)
    exponent = np.int32(np.int32(bits - 0x3F3504F3) >> 23)  # leaves a mantissa in [0.707, 1.414)
    mantissa = np.int32(bits - (exponent << 23)).view(np.float32)
    z = (mantissa - np.float32(1)) / (mantissa + np.float32(1))
    zz = z * z
    series = np.float32(2 / 3) + zz * (np.float32(2 / 5) + zz * np.float32(2 / 7))
    return z * (np.float32(2) + zz * series) + np.float32(exponent) * np.float32(0.6931471806)


@kernel
def random_below(seed: int, counter: int, limit: int) -> int:
    """A number in [0, limit) that depends on seed and counter alone (SplitMix64)."""
    z = np.uint64(seed) + np.uint64(counter) * np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return int(np.int64(((z >> np.uint64(32)) * np.uint64(limit)) >> np.uint64(32)))
