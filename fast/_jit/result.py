"""Finds the array that a bound job fills. Like `binding`, it only ever accepts or declines."""

from typing import Any

from .._recycling import RECYCLE_FROM
from .compiler import native
from .intrinsics import record, record_at, stack_space
from .objects import C_ARRAY, add_reference, array_at, call_empty, clear_exception, size_along
from .records import MAX_AXES
from .table import is_tensor

_SHAPE = record(sizes=MAX_AXES)
_shape_at, _shape_on_stack = record_at(_SHAPE), stack_space(_SHAPE)


@native
def result_for(job: Any, table: Any, out: int) -> Any:
    """A new reference to `out`, or for None to a new array, which becomes the job's array 0. Otherwise 0."""
    size = float(job.itemsize)  # An integer could overflow.
    for axis in range(job.rank):
        job.strides[axis, 0] = int(min(size, 2.0**62))
        size *= job.shape[axis]
    if size == 0:
        return 0
    if out == table.none:
        out = _allocate(job, table) if size < RECYCLE_FROM else 0
    elif _fits(job, table, out) and not _overlaps(job, array_at(out).data, int(size)):
        add_reference(out)
    else:
        return 0
    if out:
        job.start[0] = array_at(out).data
    return out


@native
def _allocate(job: Any, table: Any) -> Any:
    shape = _shape_on_stack()
    for axis in range(job.rank):
        _shape_at(shape).sizes[job.rank - 1 - axis] = job.shape[axis]
    add_reference(job.dtype)
    result = call_empty(table.empty, job.rank, shape, job.dtype)
    if not result:
        clear_exception()
    return result


@native
def _fits(job: Any, table: Any, out: int) -> bool:
    if not is_tensor(job, table, out):
        return False
    array = array_at(out)
    fits: bool = array.ndim == job.rank and array.flags & C_ARRAY == C_ARRAY
    for axis in range(job.rank):
        fits &= size_along(array, axis) == job.shape[axis]
    return fits


@native
def _overlaps(job: Any, start: int, size: int) -> bool:
    """Whether a result at `start` reaches into the span of an operand that is not the very same view."""
    for k in range(1, job.arrays):
        low, high, same = job.start[k], job.start[k] + job.itemsize, job.start[k] == start
        for axis in range(job.rank):
            reach = (job.shape[axis] - 1) * job.strides[axis, k]
            low, high = low + min(reach, 0), high + max(reach, 0)
            same &= job.shape[axis] == 1 or job.strides[axis, k] == job.strides[axis, 0]
        if not same and low < start + size and start < high:
            return True
    return False
