"""Plans a bound JOB: as few axes as possible, cut into blocks."""

from typing import Any

from .compiler import native
from .gather import fold
from .intrinsics import WINDOW
from .records import GROUP_BYTES, LINE

TILE_BYTES = 8192
_USUAL_TILE_BYTES = 2048
_TILE_ROWS_UP_TO = 1024
_GATHER_FROM = 16 << 10
_STREAM_FROM = 40 << 20
_CLAIMS_PER_THREAD = 16
_MIN_CLAIM_BYTES = 32 << 10
_TRANSPOSED_ROWS, _TRANSPOSED_COLUMNS = 128, TILE_BYTES // LINE


@native
def merge_axes(job: Any) -> None:
    """Drops the axes of size 1, and merges the neighbours that every array allows."""
    bound, job.rank, job.bytes = job.rank, 0, job.itemsize
    for old in range(bound):
        size, axis = job.shape[old], job.rank
        if size == 1:
            continue
        job.bytes *= size
        merges = axis > 0
        for k in range(job.arrays):
            job.strides[axis, k] = job.strides[old, k]
            merges = merges and job.strides[axis, k] == job.strides[axis - 1, k] * job.shape[axis - 1]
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
def cut(job: Any, threads: int) -> None:
    """Chooses the blocks, and how many of them a thread claims at a time."""
    claim = job.bytes if threads == 1 else max(_MIN_CLAIM_BYTES, job.bytes // (threads * _CLAIMS_PER_THREAD))
    job.stream = _outgrows_cache(job)
    job.tile_rows, job.group_rows = _rows_per_tile(job), 0
    step_bytes = _bytes_per_step_to_gain(job)
    if step_bytes and fold(job, step_bytes):
        job.tile_rows = TILE_BYTES // (job.group_rows * job.shape[0] * job.itemsize) * job.group_rows
    job.transposed = not job.tile_rows and _bring_transposed_axis_in(job)
    if job.transposed:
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
    # The best tile is whole cache lines, leaves most of L1 free, and costs little to fill beside the rows that use it.
    whole_lines = LINE // min(LINE, row_bytes & -row_bytes)
    most = min(TILE_BYTES // row_bytes, job.shape[1] // 4)
    rows = min(_USUAL_TILE_BYTES // row_bytes, most)
    return max(whole_lines, rows - rows % whole_lines) if whole_lines <= most else rows


@native
def _bytes_per_step_to_gain(job: Any) -> Any:
    """How much each step of a gather must yield to beat the plain loops, or 0 if those are as good."""
    row_bytes = job.shape[0] * job.itemsize
    if job.bytes < _GATHER_FROM:
        return 0
    if row_bytes * job.shape[1] <= GROUP_BYTES:
        return 2 * job.itemsize if job.shape[0] < 4 or row_bytes * job.shape[1] < 256 else 16
    if job.tile_rows:
        return 0
    if row_bytes < 16:
        return 2 * job.itemsize
    for k in range(1, job.arrays):
        stride = job.strides[0, k]
        if 8 * abs(stride) <= WINDOW and stride not in (0, job.itemsize, 2 * job.itemsize, -job.itemsize):
            return 8 * job.itemsize
    return 0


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
