"""Makes awkward operands dense, a few kilobytes at a time, so that short rows run as one long row.

The innermost axes of a job are folded into one row. Within a group of such rows, each operand's elements lie in a
pattern that every later group repeats. The pattern is recorded once, as steps: each loads a window of the operand,
reorders its bytes with one instruction, and stores them in a tile.
"""

from typing import Any

from .compiler import native
from .intrinsics import WINDOW, copy_bytes, permute, record, record_at, stack_space, store
from .records import GROUP_BYTES, LINE, MAX_STEPS, order_address

_USUAL_GROUP_BYTES = 256
_GROUPS_TO_PAY = 16
"""Recording a group takes about as long as running this many, element by element."""
_PAGE = 4096

_OFFSETS = record(of=GROUP_BYTES)
_offsets_at, _offsets_on_stack = record_at(_OFFSETS), stack_space(_OFFSETS)
_spare_window = stack_space(record(window=WINDOW // 8))


@native
def fold(job: Any, least_bytes_per_step: int) -> bool:
    """Folds the job and records the steps, unless they would be too many or too small."""
    axes, row_bytes = 0, job.itemsize
    while axes + 1 < job.rank and row_bytes * job.shape[axes] <= min(GROUP_BYTES, job.bytes // _GROUPS_TO_PAY):
        row_bytes *= job.shape[axes]
        axes += 1
    rows = LINE // min(LINE, row_bytes & -row_bytes)  # whole cache lines
    if rows * row_bytes > min(GROUP_BYTES, job.bytes // (8 * _GROUPS_TO_PAY)):
        rows = 1
    rows = min(job.shape[axes], rows * -(-_USUAL_GROUP_BYTES // (rows * row_bytes)))
    for k in range(job.arrays):
        job.steps[k] = 0
        if not (_runs_at(job, k, axes, job.itemsize) or _runs_at(job, k, axes, 0)):
            job.steps[k] = _record(job, k, axes, rows * row_bytes // job.itemsize)
            if not 0 < job.steps[k] * least_bytes_per_step <= rows * row_bytes:
                return False
    _replace_axes(job, axes, row_bytes // job.itemsize)
    job.group_rows = rows
    return True


@native
def _runs_at(job: Any, k: int, axes: int, stride: int) -> bool:
    """Whether all of an array's elements, up to the axis after the folded ones, are `stride` apart."""
    for axis in range(axes + 1):
        if job.strides[axis, k] != stride:
            return False
        stride *= job.shape[axis]
    return True


@native
def _record(job: Any, k: int, axes: int, count: int) -> int:
    """Records the steps for the first `count` elements of array `k`. Returns how many, or 0 if they do not fit."""
    offsets, size = _offsets_at(_offsets_on_stack()).of, job.itemsize
    offsets[0], known = 0, 1
    for axis in range(axes + 1):
        stop = min(count, known * job.shape[axis])
        for i in range(known, stop):
            offsets[i] = offsets[i - known] + job.strides[axis, k]
        known = stop
    first, ones, ramp = 0, 0x0101010101010101, 0x0706050403020100
    for step in range(MAX_STEPS):
        low = high = offsets[first]
        stop, most = first + 1, min(count, first + WINDOW // size)
        while stop < most and max(high, offsets[stop]) - min(low, offsets[stop]) + size <= WINDOW:
            low, high = min(low, offsets[stop]), max(high, offsets[stop])
            stop += 1
        job.step_source[k - 1, step], job.step_span[k - 1, step] = low, high + size - low
        job.step_target[k - 1, step] = first * size
        order = order_address(job, k, step)
        for i in range(first, stop):
            # The bytes past this element's are overwritten by the next, or are never used.
            store(order + (i - first) * size, ramp + ones * (offsets[i] - low))
        if stop == count:
            return step + 1
        first = stop
    return 0


@native
def _replace_axes(job: Any, axes: int, size: int) -> None:
    """Puts one axis of `size` elements in the place of the first `axes`, which may be none."""
    later = job.rank - axes
    for i in range(later):
        axis = i if axes else later - 1 - i
        job.shape[1 + axis] = job.shape[axes + axis]
        for k in range(job.arrays):
            job.strides[1 + axis, k] = job.strides[axes + axis, k]
    job.rank, job.shape[0] = 1 + later, size
    for k in range(job.arrays):
        job.strides[0, k] = job.itemsize if job.steps[k] or job.strides[0, k] else 0


@native
def gather(job: Any, k: int, source: int, rows: int, tile: int) -> None:
    """Copies `rows` rows of array `k` to `tile`. It may write up to a group before them and a window after them."""
    spare, group, steps = _spare_window(), job.group_rows, job.steps[k]
    row_bytes, row_stride = job.shape[0] * job.itemsize, job.strides[1, k]
    row = 0
    while row < rows:
        # The last group moves back to end with the rows. What it then starts with is still inside the array.
        row = min(row, rows - group)
        for step in range(steps):
            window, span = source + row * row_stride + job.step_source[k - 1, step], job.step_span[k - 1, step]
            if (window + span - 1) ^ (window + WINDOW - 1) >= _PAGE:
                # The part of the window that is not needed lies on another page, which may not be mapped.
                copy_bytes(spare, window, span)
                window = spare
            permute(tile + row * row_bytes + job.step_target[k - 1, step], window, order_address(job, k, step))
        row += group
