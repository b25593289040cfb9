"""The innermost loop of the split search, written in LLVM's portable vector form.

Its sums stay in twelve vector registers, as in a matrix product. numba does not find that form
by itself, and histograms in memory take about twice as long.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

LANES = 8
TILE_GROUPS = 3
TILE_STATISTICS = 4

_VECTOR = ir.VectorType(ir.FloatType(), LANES)


def _add_tile(
    _: Any,
    left: Any,
    rows: Any,
    responses: Any,
    cuts: Any,
    group_tests: Any,
    group: Any,
    statistic: Any,
    count: Any,
    first: Any,
    end: Any,
) -> Any:
    """left[s, j] += rows[s, i] wherever responses[i, group_tests[j // LANES]] <= cuts[j].

    j covers TILE_GROUPS groups of LANES from `group`, s covers `count` statistics from
    `statistic` (at most TILE_STATISTICS), and i runs from `first` to `end`. Nothing is checked.
    """
    kinds = (left, rows, responses, cuts, group_tests)

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> None:
        def address(which: int, *index: Any) -> Any:
            array = context.make_array(kinds[which])(context, builder, arguments[which])
            return cgutils.get_item_pointer(context, builder, kinds[which], array, index)

        group, statistic, count, first, end = arguments[len(kinds) :]
        for size in range(1, TILE_STATISTICS + 1):
            with builder.if_then(builder.icmp_signed("==", count, count.type(size))):
                groups = [builder.add(group, group.type(g)) for g in range(TILE_GROUPS)]
                statistics = [builder.add(statistic, statistic.type(s)) for s in range(size)]
                _emit_tile(builder, address, groups, statistics, first, end)

    return types.void(*kinds, *[types.intp] * 5), generate


add_tile: Any = intrinsic(_add_tile)


def _emit_tile(
    builder: Any, address: Any, groups: list, statistics: list, first: Any, end: Any
) -> None:
    left, rows, responses, cuts, group_tests = range(5)

    def lanes(which: int, *index: Any) -> Any:
        return builder.bitcast(address(which, *index), _VECTOR.as_pointer())

    def repeated(which: int, *index: Any) -> Any:
        scalar = builder.load(address(which, *index))
        vector = builder.insert_element(_VECTOR(None), scalar, ir.IntType(32)(0))
        return builder.shuffle_vector(vector, vector, ir.VectorType(ir.IntType(32), LANES)(None))

    columns = [builder.mul(group, group.type(LANES)) for group in groups]
    tests = [builder.load(address(group_tests, group)) for group in groups]
    limits = [builder.load(lanes(cuts, column), align=4) for column in columns]
    sums = [[cgutils.alloca_once_value(builder, _VECTOR(None)) for _ in groups] for _ in statistics]
    with cgutils.for_range(builder, end, start=first) as loop:
        goes_left = [
            builder.select(
                builder.fcmp_ordered("<=", repeated(responses, loop.index, test), limit),
                _VECTOR([1.0] * LANES),
                _VECTOR(None),
            )
            for test, limit in zip(tests, limits, strict=True)
        ]
        for statistic, slots in zip(statistics, sums, strict=True):
            value = repeated(rows, statistic, loop.index)
            for mask, slot in zip(goes_left, slots, strict=True):
                term = builder.fmul(mask, value, flags=["contract"])
                builder.store(builder.fadd(builder.load(slot), term, flags=["contract"]), slot)
    for statistic, slots in zip(statistics, sums, strict=True):
        for column, slot in zip(columns, slots, strict=True):
            target = lanes(left, statistic, column)
            added = builder.fadd(builder.load(target, align=4), builder.load(slot))
            builder.store(added, target, align=4)
