"""Turns a band of an operand whose columns are dense into a tile whose rows are, a square of registers at a time."""

from functools import partial
from typing import Any

from llvmlite import ir
from numba import types

from .compiler import native
from .intrinsics import WORD, pointer, primitive, shuffle
from .records import LINE

MOST_COLUMNS_AT_ONCE = 16


def _emit(itemsize: int, builder: Any, to: Any, to_stride: Any, source: Any, source_stride: Any) -> None:
    """Reads a cache line's worth of rows from each of a few columns, and writes them row by row."""
    rows = LINE // itemsize
    columns, half = min(rows, MOST_COLUMNS_AT_ONCE), rows // 2

    def at(start: Any, stride: Any, index: int, lanes: int) -> Any:
        address = builder.add(start, builder.mul(stride, WORD(index)))
        return pointer(builder, address, ir.VectorType(ir.IntType(8 * itemsize), lanes))

    vectors = [builder.load(at(source, source_stride, column, rows), align=1) for column in range(columns)]
    # Each round interleaves the first half of all elements with the second. After the last they are in row order.
    interleaved = [[lane + side for lane in range(first, first + half) for side in (0, rows)] for first in (0, half)]
    for _ in range(columns.bit_length() - 1):
        pairs = zip(vectors[: columns // 2], vectors[columns // 2 :], strict=True)
        vectors = [shuffle(builder, *pair, lanes) for pair in pairs for lanes in interleaved]
    for row in range(rows):
        index, first = divmod(row * columns, rows)
        part = shuffle(builder, vectors[index], vectors[index], [*range(first, first + columns)])
        builder.store(part, at(to, to_stride, row, columns), align=1)


_of_1, _of_2, _of_4, _of_8 = (primitive(types.void, partial(_emit, itemsize), 4) for itemsize in (1, 2, 4, 8))


@native
def transpose(tile: int, source: int, column_stride: int, columns: int, itemsize: int) -> None:
    """Fills `tile` with LINE // itemsize dense rows. There must be at least MOST_COLUMNS_AT_ONCE columns."""
    at_once, row_bytes = min(LINE // itemsize, MOST_COLUMNS_AT_ONCE), columns * itemsize
    for unclamped in range(0, columns, at_once):
        column = min(unclamped, columns - at_once)
        to, start = tile + column * itemsize, source + column * column_stride
        if itemsize == 1:
            _of_1(to, row_bytes, start, column_stride)
        elif itemsize == 2:
            _of_2(to, row_bytes, start, column_stride)
        elif itemsize == 4:
            _of_4(to, row_bytes, start, column_stride)
        else:
            _of_8(to, row_bytes, start, column_stride)
