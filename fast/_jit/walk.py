"""Runs the compiled loop over a range of a job's blocks."""

from typing import Any

from .compiler import native
from .intrinsics import call_loop, copy_bytes, record, record_at, stack_space
from .plan import TILE_BYTES, continues_across_rows
from .records import LINE, MAX_ARRAYS, MAX_AXES, block_at, block_on_stack

_STREAM_ROWS_FROM = 2048

# A tile holds several copies of the row that an operand repeats. `tiles` comes first, to be aligned.
_SCRATCH = record(tiles=(MAX_ARRAYS, TILE_BYTES // 8), tiled_row=MAX_ARRAYS, position=MAX_AXES)
_scratch_at, scratch_on_stack = record_at(_SCRATCH), stack_space(_SCRATCH)


@native
def clear(scratch: int) -> None:
    """Prepares one thread's scratch space for a new job."""
    for k in range(MAX_ARRAYS):
        _scratch_at(scratch).tiled_row[k] = 0


@native
def walk(job: Any, first: int, stop: int, scratch: int) -> None:
    position = _scratch_at(scratch).position
    rest = first
    for axis in range(job.rank):
        position[axis] = rest % job.grid[axis]
        rest //= job.grid[axis]
    address = block_on_stack()
    for _ in range(first, stop):
        _locate(job, position, block_at(address))
        if job.tile_rows:
            _run_tiled(job, address, scratch)
        else:
            _run(job, address)
        for axis in range(job.rank):
            position[axis] += 1
            if position[axis] < job.grid[axis]:
                break
            position[axis] = 0


@native
def _locate(job: Any, position: Any, block: Any) -> None:
    column, row = position[0] * job.block_shape[0], position[1] * job.block_shape[1]
    block.columns = min(job.block_shape[0], job.shape[0] - column)
    block.rows = min(job.block_shape[1], job.shape[1] - row)
    block.stream = 0
    for k in range(job.arrays):
        block.column_stride[k] = job.strides[0, k]
        block.row_stride[k] = job.strides[1, k]
        start = job.start[k] + column * job.strides[0, k] + row * job.strides[1, k]
        for axis in range(2, job.rank):
            start += position[axis] * job.strides[axis, k]
        block.start[k] = start


@native
def _run_tiled(job: Any, address: int, scratch: int) -> None:
    """Runs a block of short rows as a block of fewer, longer ones."""
    block = block_at(address)
    for k in range(job.arrays):
        if continues_across_rows(job, k):
            block.row_stride[k] *= job.tile_rows
        else:
            block.start[k] = _tile(job, k, block.start[k], scratch)
            block.column_stride[k] = job.itemsize
    left_over = block.rows % job.tile_rows
    block.rows //= job.tile_rows
    block.columns *= job.tile_rows
    _run(job, address)
    if left_over:
        for k in range(job.arrays):
            block.start[k] += block.rows * block.row_stride[k]
        block.rows, block.columns = 1, left_over * job.shape[0]
        _run(job, address)


@native
def _tile(job: Any, k: int, row: int, scratch: int) -> int:
    """The address of operand `k`'s tile, filled with copies of `row`."""
    tile = scratch + k * TILE_BYTES
    if _scratch_at(scratch).tiled_row[k] != row:
        _scratch_at(scratch).tiled_row[k] = row
        filled = job.shape[0] * job.itemsize
        if job.strides[0, k] == job.itemsize:
            copy_bytes(tile, row, filled)
        else:
            for column in range(job.shape[0]):
                copy_bytes(tile + column * job.itemsize, row + column * job.strides[0, k], job.itemsize)
        wanted = filled * job.tile_rows
        while filled < wanted:
            copy_bytes(tile + filled, tile, min(filled, wanted - filled))
            filled *= 2
    return tile


@native
def _run(job: Any, address: int) -> None:
    block = block_at(address)
    if job.stream and block.columns * job.itemsize >= _STREAM_ROWS_FROM:
        _run_streamed(job, block)
    else:
        call_loop(job.loop, address)


@native
def _run_streamed(job: Any, block: Any) -> None:
    """Streams the whole cache lines of each row. Its ends go apart: a line that gets both kinds of store is slow."""
    address = block_on_stack()
    piece = block_at(address)
    piece.rows = 1
    for row in range(block.rows):
        head = -(block.start[0] + row * block.row_stride[0]) % LINE // job.itemsize
        body = (block.columns - head) * job.itemsize // LINE * LINE // job.itemsize
        for column, stop, stream in (0, head, 0), (head, head + body, 1), (head + body, block.columns, 0):
            if column < stop:
                piece.columns, piece.stream = stop - column, stream
                for k in range(job.arrays):
                    piece.start[k] = block.start[k] + row * block.row_stride[k] + column * block.column_stride[k]
                    piece.column_stride[k] = block.column_stride[k]
                    piece.row_stride[k] = 0
                call_loop(job.loop, address)
