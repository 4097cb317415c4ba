"""Turns the arrays of a call into a JOB: as few axes as possible, cut into blocks."""

from typing import Any

from .compiler import native
from .intrinsics import load, load_int32
from .records import LINE

# The start of PyArrayObject, which NumPy's ABI fixes. Reading it, where Numba would unbox by type, lets one compiled
# function serve every dtype, rank and layout.
_DATA, _NDIM, _SHAPE, _STRIDES = (object.__basicsize__ + 8 * field for field in range(4))
_TUPLE_SIZE, _TUPLE_ITEMS = object.__basicsize__, tuple.__basicsize__

TILE_BYTES = 8192
_TILE_ROWS_UP_TO = 1024
_STREAM_FROM = 40 << 20
_CLAIMS_PER_THREAD = 16
_MIN_CLAIM_BYTES = 32 << 10
_TRANSPOSED_ROWS, _TRANSPOSED_COLUMNS = 256, 64


@native
def describe(job: Any, result: int, operands: int) -> None:
    """Reads a non-empty array and a tuple of arrays that broadcast to it, merging the axes that every array allows."""
    job.arrays = 1 + load(operands + _TUPLE_SIZE)
    job.rank = 0
    job.bytes = job.itemsize
    for k in range(job.arrays):
        job.start[k] = load(_array(result, operands, k) + _DATA)
    ndim = load_int32(result + _NDIM)
    for from_last in range(ndim):
        size = load(load(result + _SHAPE) + 8 * (ndim - 1 - from_last))
        if size == 1:
            continue
        job.bytes *= size
        axis = job.rank
        merges = axis > 0
        for k in range(job.arrays):
            stride = _broadcast_stride(_array(result, operands, k), from_last)
            job.strides[axis, k] = stride
            merges = merges and stride == job.strides[axis - 1, k] * job.shape[axis - 1]
        if merges:
            job.shape[axis - 1] *= size
        else:
            job.shape[axis] = size
            job.rank += 1
    for axis in range(job.rank, 2):
        job.shape[axis] = 1
        for k in range(job.arrays):
            job.strides[axis, k] = 0
    job.rank = max(job.rank, 2)


@native
def _array(result: int, operands: int, k: int) -> int:
    return load(operands + _TUPLE_ITEMS + 8 * (k - 1)) if k else result  # type: ignore[no-any-return]


@native
def _broadcast_stride(array: int, from_last: int) -> Any:
    axis = load_int32(array + _NDIM) - 1 - from_last
    if axis < 0 or load(load(array + _SHAPE) + 8 * axis) == 1:
        return 0
    return load(load(array + _STRIDES) + 8 * axis)


@native
def cut(job: Any, threads: int) -> None:
    """Chooses the blocks, and how many of them a thread claims at a time."""
    claim = job.bytes if threads == 1 else max(_MIN_CLAIM_BYTES, job.bytes // (threads * _CLAIMS_PER_THREAD))
    job.stream = _outgrows_cache(job)
    job.tile_rows = _rows_per_tile(job)
    if not job.tile_rows and _bring_transposed_axis_in(job):
        columns, rows = _TRANSPOSED_COLUMNS, _TRANSPOSED_ROWS
    else:
        columns = (claim + LINE - 1) // LINE * LINE // job.itemsize
        group = max(1, job.tile_rows)
        rows = (claim // (job.shape[0] * job.itemsize * group) + 1) * group
    job.block_shape[0] = min(columns, job.shape[0])
    job.block_shape[1] = min(rows, job.shape[1])
    job.blocks = 1
    for axis in range(job.rank):
        job.grid[axis] = (job.shape[axis] - 1) // job.block_shape[axis] + 1 if axis < 2 else job.shape[axis]
        job.blocks *= job.grid[axis]
    job.blocks_per_claim = max(1, claim // (job.block_shape[0] * job.block_shape[1] * job.itemsize))


@native
def _outgrows_cache(job: Any) -> Any:
    """Whether non-temporal stores pay. They save reading the result's old contents, but leave nothing in cache."""
    traffic = job.bytes
    for k in range(1, job.arrays):
        if job.start[k] == job.start[0]:
            return False
        distinct = job.itemsize
        for axis in range(job.rank):
            distinct *= job.shape[axis] if job.strides[axis, k] else 1
        traffic += distinct
    return traffic >= _STREAM_FROM


@native
def continues_across_rows(job: Any, k: int) -> Any:
    return job.strides[1, k] == job.strides[0, k] * job.shape[0]


@native
def _rows_per_tile(job: Any) -> Any:
    """Short rows can be joined if every operand either continues across them or repeats the same row."""
    row_bytes = job.shape[0] * job.itemsize
    if row_bytes > _TILE_ROWS_UP_TO or job.shape[1] < 16:
        return 0
    for k in range(1, job.arrays):
        if job.strides[1, k] and not continues_across_rows(job, k):
            return 0
    # Filling the tile must cost little beside the rows that use it.
    rows = min(TILE_BYTES // row_bytes, job.shape[1] // 4)
    rows_per_whole_lines = LINE // min(LINE, row_bytes & -row_bytes)
    return rows - rows % rows_per_whole_lines if rows >= rows_per_whole_lines else rows


@native
def _bring_transposed_axis_in(job: Any) -> bool:
    """If an operand jumps between columns but is close-packed along another axis, makes that axis the rows.

    Narrow blocks then use each cache line of that operand fully before they leave it.
    """
    for k in range(1, job.arrays):
        if abs(job.strides[0, k]) < LINE:
            continue
        for axis in range(1, job.rank):
            if 0 < abs(job.strides[axis, k]) < LINE:
                job.shape[1], job.shape[axis] = job.shape[axis], job.shape[1]
                for j in range(job.arrays):
                    job.strides[1, j], job.strides[axis, j] = job.strides[axis, j], job.strides[1, j]
                return True
    return False
