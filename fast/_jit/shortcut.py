"""The usual call, checked and allocated in compiled code, where that takes a fifth of the time.

The shortcut only ever accepts or declines. Whatever it declines takes the way through Python, which alone converts
arguments, resolves overlap and raises errors.
"""

from typing import Any

import numpy as np

from .._recycling import RECYCLE_FROM
from .compiler import native
from .intrinsics import record, record_at, stack_space
from .objects import (
    C_ARRAY,
    add_reference,
    address_of_empty,
    array_at,
    call_empty,
    clear_exception,
    item,
    length,
    size_along,
    stride_along,
    type_of,
)

_MAX_DTYPES = 8
# The lowest limit of a kernel that tries the shortcut before its own checks.
_MAX_RANK = 9

_TABLE = record(
    walk=(), pool=(), ndarray=(), none=(), empty=(), count=(), dtype=_MAX_DTYPES, loop=_MAX_DTYPES, itemsize=_MAX_DTYPES
)
table_at = record_at(_TABLE)
_SHAPE = record(sizes=_MAX_RANK)
_shape_at, _shape_on_stack = record_at(_SHAPE), stack_space(_SHAPE)


class Table:
    """An operation's loops by dtype, and the addresses that cached code cannot hold because they change by process."""

    def __init__(self, walk: int, pool: int) -> None:
        memory = np.zeros(1, _TABLE)
        self.address, self._fields = memory.ctypes.data, memory[0]
        self._fields["walk"], self._fields["pool"] = walk, pool
        self._fields["ndarray"], self._fields["none"] = id(np.ndarray), id(None)
        self._fields["empty"] = address_of_empty()

    def add(self, dtype: np.dtype[Any], loop: int) -> None:
        fields, entry = self._fields, self._fields["count"]
        # NumPy keeps one object for each built-in dtype, for ever.
        fields["dtype"][entry] = id(np.dtype(dtype.name))
        fields["loop"][entry], fields["itemsize"][entry] = loop, dtype.itemsize
        fields["count"] += 1


@native
def find_entry(table: Any, operands: int) -> int:
    """The table's entry for operands that are all plain arrays of one dtype, or -1."""
    for k in range(length(operands)):
        operand = item(operands, k)
        if type_of(operand) != table.ndarray or array_at(operand).dtype != array_at(item(operands, 0)).dtype:
            return -1
    for entry in range(table.count):
        if table.dtype[entry] == array_at(item(operands, 0)).dtype:
            return entry
    return -1


@native
def result_for(table: Any, entry: int, out: int, operands: int) -> Any:
    """A new reference to the array that the call should fill, or 0."""
    ndim = 0
    for k in range(length(operands)):
        ndim = max(ndim, array_at(item(operands, k)).ndim)
    if ndim > _MAX_RANK:
        return 0
    shape = _shape_on_stack()
    size = float(table.itemsize[entry])  # An integer could overflow.
    for from_last in range(ndim):
        common = _common_size(operands, from_last)
        if common <= 0:
            return 0
        _shape_at(shape).sizes[ndim - 1 - from_last] = common
        size *= common
    if out != table.none:
        if not _fits(table, entry, out, ndim, operands) or _overlaps(out, int(size), operands, table.itemsize[entry]):
            return 0
        add_reference(out)
        return out
    if size >= RECYCLE_FROM:
        return 0
    add_reference(table.dtype[entry])
    result = call_empty(table.empty, ndim, shape, table.dtype[entry])
    if not result:
        clear_exception()
    return result


@native
def _common_size(operands: int, from_last: int) -> int:
    """-1 if the operands do not broadcast on this axis."""
    common = 1
    for k in range(length(operands)):
        size = size_along(array_at(item(operands, k)), from_last)
        if common == 1:
            common = size
        elif size != 1 and size != common:
            return -1
    return common


@native
def _fits(table: Any, entry: int, out: int, ndim: int, operands: int) -> bool:
    if type_of(out) != table.ndarray:
        return False
    array = array_at(out)
    fits: bool = array.dtype == table.dtype[entry] and array.ndim == ndim and array.flags & C_ARRAY == C_ARRAY
    for from_last in range(ndim):
        fits = fits and size_along(array, from_last) == _common_size(operands, from_last)
    return fits


@native
def _overlaps(out: int, size: int, operands: int, itemsize: int) -> bool:
    """Whether `out` reaches into the span of an operand other than itself."""
    start = array_at(out).data
    for k in range(length(operands)):
        array = array_at(item(operands, k))
        low, high = array.data, array.data + itemsize
        for from_last in range(array.ndim):
            reach = (size_along(array, from_last) - 1) * stride_along(array, from_last)
            low, high = low + min(reach, 0), high + max(reach, 0)
        if item(operands, k) != out and low < start + size and start < high:
            return True
    return False
