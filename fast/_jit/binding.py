"""Reads the arguments of a call into a JOB, with one axis for each axis of the result, the last first.

A function here only ever accepts or declines. Whatever it declines takes the way through Python, which alone converts
unusual arguments and raises errors.
"""

from typing import Any

from .._checks import CROP_MAX_RANK, MUL_BROADCAST_MAX_RANK, PADDLE_MAX_RANK
from .._forms import BROADCAST, BROADCAST_4D, BY_SCALAR, CHANNEL_FIRST, CHANNEL_LAST, DIAGONAL, EQUAL_SHAPES, WINDOW
from .compiler import native
from .intrinsics import load
from .numbers import convert, convert_fill, finite_limit, integer
from .objects import (
    SCALAR_VALUE,
    TUPLE_ITEMS,
    array_at,
    dtype_at,
    item,
    length,
    list_items,
    size_along,
    stride_along,
    type_of,
)
from .records import MAX_ARRAYS, element_address
from .table import is_tensor

_LOW, _HIGH = 3, 4
FILL_VALUE, FILL_OFFSET, FILL_WRAP = 2, 3, 4
"""Where in `job.element` the attributes of a DIAGONAL call go."""


@native
def bind_checked(job: Any, out: int, operands: int) -> None:
    _begin(job, array_at(out).ndim, length(operands))
    for k in range(job.arrays):
        _broadcast(job, k, array_at(item(operands, k - 1) if k else out), 0)


@native
def bind(job: Any, table: Any, form: int, operands: int) -> Any:
    """Whether the call is valid and of the usual types. The job already has the dtype of the first operand."""
    if form == WINDOW:
        return _window(job, table, operands)
    if form == DIAGONAL:
        return _diagonal(job, table, operands)
    if form in (CHANNEL_FIRST, CHANNEL_LAST):
        return _channels(job, table, form, operands)
    return _elementwise(job, table, form, operands)


@native
def _elementwise(job: Any, table: Any, form: int, operands: int) -> Any:
    x, count = array_at(item(operands, 0)), length(operands)
    y_is_tensor = count > 1 and is_tensor(job, table, item(operands, 1))
    y_rank = array_at(item(operands, 1)).ndim if y_is_tensor else 0
    _begin(job, max(x.ndim, y_rank), count)
    _broadcast(job, 1, x, 0)
    if y_is_tensor and not _broadcast(job, 2, array_at(item(operands, 1)), 0):
        return False
    for k in range(3 if y_is_tensor else 2, job.arrays):
        if not _scalar(job, table, k, item(operands, k - 1)):
            return False
    if form == EQUAL_SHAPES:
        return x.ndim == y_rank and (y_rank == 0 or _same_sizes(x, array_at(item(operands, 1))))
    if form == BY_SCALAR:
        return y_rank == 0
    return (form == BROADCAST and job.rank <= PADDLE_MAX_RANK) or (
        form == BROADCAST_4D and job.rank <= MUL_BROADCAST_MAX_RANK
    )


@native
def _channels(job: Any, table: Any, form: int, operands: int) -> bool:
    x = array_at(item(operands, 0))
    axis = x.ndim - 2 if form == CHANNEL_FIRST else 0
    if not 0 <= axis < x.ndim <= PADDLE_MAX_RANK:
        return False
    _begin(job, x.ndim, 3)
    _broadcast(job, 1, x, 0)
    for k in range(2, 4):
        if not is_tensor(job, table, item(operands, k - 1)):
            return False
        vector = array_at(item(operands, k - 1))
        if vector.ndim != 1 or size_along(vector, 0) != job.shape[axis]:
            return False
        _broadcast(job, k, vector, axis)
    return True


@native
def _window(job: Any, table: Any, operands: int) -> bool:
    x = array_at(item(operands, 0))
    sizes, offsets = _entries(table, item(operands, 1), x.ndim), _entries(table, item(operands, 2), x.ndim)
    if not (sizes and offsets and 1 <= x.ndim <= CROP_MAX_RANK):
        return False
    _begin(job, x.ndim, 1)
    _broadcast(job, 1, x, 0)
    for axis in range(job.rank):
        place = 8 * (job.rank - 1 - axis)
        size, offset = integer(table, load(sizes + place)), integer(table, load(offsets + place))
        if not (0 <= offset <= job.shape[axis] and -1 <= size <= job.shape[axis] - offset):
            return False
        job.shape[axis] = job.shape[axis] - offset if size == -1 else size
        job.start[1] += offset * job.strides[axis, 1]
    return True


@native
def _diagonal(job: Any, table: Any, operands: int) -> Any:
    x, offset, wrap = array_at(item(operands, 0)), integer(table, item(operands, 2)), item(operands, 3)
    _begin(job, x.ndim, 1)
    _broadcast(job, 1, x, 0)
    job.element[FILL_OFFSET], job.element[FILL_WRAP] = offset, wrap == table.true
    return (
        2 <= x.ndim <= PADDLE_MAX_RANK
        and -(2**31) <= offset < 2**31
        and wrap in (table.true, table.false)
        and convert_fill(job, table, FILL_VALUE, item(operands, 1))
    )


@native
def _begin(job: Any, rank: int, operands: int) -> None:
    job.rank, job.arrays = rank, 1 + operands
    for axis in range(rank):
        job.shape[axis] = 1
        for k in range(MAX_ARRAYS):
            job.strides[axis, k] = 0


@native
def _broadcast(job: Any, k: int, array: Any, first_axis: int) -> bool:
    """Makes `array` the job's array `k`, with its last axis on `first_axis`, if the sizes agree."""
    job.start[k] = array.data
    for from_last in range(array.ndim):
        axis, size = first_axis + from_last, size_along(array, from_last)
        if size != 1:
            if job.shape[axis] != 1 and job.shape[axis] != size:
                return False
            job.shape[axis], job.strides[axis, k] = size, stride_along(array, from_last)
    return True


@native
def _scalar(job: Any, table: Any, k: int, value: int) -> Any:
    if is_tensor(job, table, value):
        job.start[k] = array_at(value).data
        return array_at(value).ndim == 0
    if type_of(value) == dtype_at(job.dtype).scalar_type:
        job.start[k] = value + SCALAR_VALUE
        return True
    job.start[k] = element_address(job, k)
    if value == table.none:
        job.element[k] = finite_limit(job, k == _HIGH)
        return k >= _LOW
    return convert(job, table, k, value)


@native
def _same_sizes(x: Any, y: Any) -> bool:
    same = True
    for from_last in range(x.ndim):
        same &= size_along(x, from_last) == size_along(y, from_last)
    return same


@native
def _entries(table: Any, sequence: int, count: int) -> Any:
    """The address of the items of a plain list or tuple that has `count` of them, or 0."""
    if type_of(sequence) not in (table.list, table.tuple) or length(sequence) != count:
        return 0
    return list_items(sequence) if type_of(sequence) == table.list else sequence + TUPLE_ITEMS
