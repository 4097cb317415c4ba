"""The ways in which a loop reads vectors from one row of an operand.

Each takes the builder, the vector type, the row's address and its column stride. It emits what is done once a row,
and returns a function that emits the read of the vector at a column. No read assumes any alignment.
"""

from collections.abc import Callable
from typing import Any, TypeAlias

from llvmlite import ir

from .intrinsics import WORD, call_symbol, pointer, shuffle

Reader: TypeAlias = Callable[[Any], Any]
Read: TypeAlias = Callable[[Any, Any, Any, Any], Reader]

_LANE = ir.IntType(32)


def read_dense(builder: Any, kind: Any, row: Any, stride: Any) -> Reader:
    return lambda column: _load(builder, kind, row, column, WORD(_itemsize(kind)))


def read_repeated(builder: Any, kind: Any, row: Any, stride: Any) -> Reader:
    element = builder.load(pointer(builder, row, kind.element), align=1)
    single = builder.insert_element(kind(ir.Undefined), element, _LANE(0))
    vector = shuffle(builder, single, single, [0] * kind.count)
    return lambda column: vector


def read_strided(builder: Any, kind: Any, row: Any, stride: Any) -> Reader:
    def read(column: Any) -> Any:
        first = builder.add(row, builder.mul(column, stride))
        if kind.count > 1:
            # No address is 0. This only hides the progression, or LLVM would keep a running pointer for every lane.
            first = call_symbol(builder, "llvm.umax.i64", WORD, first, WORD(1))
        vector = kind(ir.Undefined)
        for lane in range(kind.count):
            vector = builder.insert_element(
                vector, _load(builder, kind.element, first, WORD(lane), stride), _LANE(lane)
            )
        return vector

    return read


def read_alternate(builder: Any, kind: Any, row: Any, stride: Any) -> Reader:
    """Every other element. The second load starts one element early, so as not to pass the end of the array."""
    lanes = kind.count

    def read(column: Any) -> Any:
        first = builder.add(row, builder.mul(column, stride))
        low, high = (_load(builder, kind, first, WORD(skip), WORD(_itemsize(kind))) for skip in (0, lanes - 1))
        return shuffle(builder, low, high, [*range(0, lanes, 2), *range(lanes + 1, 2 * lanes, 2)])

    return read


def read_reversed(builder: Any, kind: Any, row: Any, stride: Any) -> Reader:
    def read(column: Any) -> Any:
        backwards = _load(builder, kind, row, builder.add(column, WORD(kind.count - 1)), stride)
        return shuffle(builder, backwards, backwards, [*reversed(range(kind.count))])

    return read


def read_any(builder: Any, kind: Any, row: Any, stride: Any) -> Reader:
    """Chooses by the stride at run time. The branches always go the same way, so they cost little."""
    size = _itemsize(kind)
    by_stride = {size: read_dense, 0: read_repeated, 2 * size: read_alternate, -size: read_reversed}

    def read(column: Any) -> Any:
        otherwise, joined = builder.append_basic_block(), builder.append_basic_block()
        switch = builder.switch(stride, otherwise)
        branches = [(otherwise, read_strided)]
        for value, way in by_stride.items():
            branches.append((builder.append_basic_block(), way))
            switch.add_case(WORD(value), branches[-1][0])
        builder.position_at_end(joined)
        vector = builder.phi(kind)
        for branch, way in branches:
            builder.position_at_end(branch)
            vector.add_incoming(way(builder, kind, row, stride)(column), branch)
            builder.branch(joined)
        builder.position_at_end(joined)
        return vector

    return read


def _itemsize(kind: Any) -> int:
    element = kind.element
    return int(element.width) // 8 if isinstance(element, ir.IntType) else 4 if element == ir.FloatType() else 8


def _load(builder: Any, kind: Any, start: Any, index: Any, stride: Any) -> Any:
    return builder.load(pointer(builder, builder.add(start, builder.mul(index, stride)), kind), align=1)
