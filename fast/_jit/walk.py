"""Runs the compiled loop over a range of a job's blocks."""

from typing import Any

from numba import types

from .compiler import c_function, native
from .gather import gather
from .intrinsics import call_loop, copy_bytes, prefetch, record, record_at, stack_space, store_fence, stream_line
from .plan import TILE_BYTES, continues_across_rows
from .records import GROUP_BYTES, LINE, MAX_ARRAYS, MAX_AXES, MAX_TENSORS, block_at, block_on_stack, job_at
from .transpose import MOST_COLUMNS_AT_ONCE, transpose

_STREAM_ROWS_FROM = 2048
_STAGED_BYTES = 512
_AHEAD = 2048
"""How far ahead of a staged row its inputs are fetched. A few rows at a time let reading overlap with writing."""

# A tile holds gathered rows, or several copies of the row that an operand repeats. `tiles` comes first, to be aligned.
_TILE_ROOM = GROUP_BYTES + TILE_BYTES + 2 * LINE
_SCRATCH = record(
    tiles=(MAX_TENSORS, _TILE_ROOM // 8), tiled_row=MAX_ARRAYS, tile=MAX_ARRAYS, rows=MAX_ARRAYS, position=MAX_AXES
)
_scratch_at, scratch_on_stack = record_at(_SCRATCH), stack_space(_SCRATCH)


@native
def clear(scratch: int) -> None:
    """Prepares one thread's scratch space for a new job."""
    for k in range(MAX_ARRAYS):
        _scratch_at(scratch).tiled_row[k] = 0


def _walk(job_address: int, first: int, stop: int, scratch: int) -> None:
    job, position = job_at(job_address), _scratch_at(scratch).position
    rest = first
    for axis in range(job.rank):
        position[axis] = rest % job.grid[axis]
        rest //= job.grid[axis]
    address = block_on_stack()
    block = block_at(address)
    for _ in range(first, stop):
        _locate(job, position, block)
        if job.group_rows:
            _run_gathered(job, block, scratch)
        elif job.tile_rows:
            _run_tiled(job, block, scratch)
        elif job.transposed and block.rows * job.itemsize >= LINE and block.columns >= MOST_COLUMNS_AT_ONCE:
            _run_transposed(job, block, scratch)
        elif job.stream and block.columns * job.itemsize >= _STREAM_ROWS_FROM:
            for row in range(block.rows):
                _run_aligned(job, block, row, block.columns, 0)
        elif job.stream and block.row_stride[0] == block.columns * job.itemsize:
            _run_staged(job, block, scratch)
        else:
            call_loop(job.loop, address)
        for axis in range(job.rank):
            position[axis] += 1
            if position[axis] < job.grid[axis]:
                break
            position[axis] = 0
    if job.stream:
        store_fence()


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
def _run_gathered(job: Any, block: Any, scratch: int) -> None:
    """Runs a block of folded rows a tile at a time, each as one long row."""
    address, known = block_on_stack(), _scratch_at(scratch)
    piece = block_at(address)
    for row in range(0, block.rows, job.tile_rows):
        rows = min(job.tile_rows, block.rows - row)
        piece.rows, piece.columns, piece.stream = 1, rows * block.columns, 0
        for k in range(job.arrays):
            start = block.start[k] + row * block.row_stride[k]
            piece.start[k], piece.row_stride[k], piece.column_stride[k] = start, 0, block.column_stride[k]
            if job.steps[k]:
                piece.start[k] = scratch + (k - 1) * _TILE_ROOM + GROUP_BYTES
                if known.tiled_row[k] != start or known.rows[k] < rows:
                    known.tiled_row[k], known.rows[k] = start, rows
                    gather(job, k, start, rows, piece.start[k])
        if job.stream:
            _run_aligned(job, piece, 0, piece.columns, 0)
        else:
            call_loop(job.loop, address)


@native
def _run_staged(job: Any, block: Any, tile: int) -> None:
    """Runs short rows into a tile, a few at a time, and streams its whole lines to the result."""
    address, row_bytes = block_on_stack(), block.row_stride[0]
    piece, step = block_at(address), _STAGED_BYTES // row_bytes + 1
    # The tile stands for the memory at `to`, and holds results from `first` up to `filled`.
    first = filled = block.start[0] % LINE
    to = block.start[0] - first
    piece.columns, piece.stream = block.columns, 0
    for k in range(job.arrays):
        piece.row_stride[k], piece.column_stride[k] = block.row_stride[k], block.column_stride[k]
    for row in range(0, block.rows, step):
        piece.rows, piece.start[0] = min(step, block.rows - row), tile + filled
        for k in range(1, job.arrays):
            piece.start[k] = block.start[k] + row * block.row_stride[k]
            if block.row_stride[k] == row_bytes:
                for ahead in range(_AHEAD, _AHEAD + piece.rows * row_bytes, LINE):
                    prefetch(piece.start[k] + ahead)
        call_loop(job.loop, address)
        filled += piece.rows * row_bytes
        whole = filled - filled % LINE
        if whole:
            if first:
                copy_bytes(to + first, tile + first, LINE - first)
            for line in range(LINE if first else 0, whole, LINE):
                stream_line(to + line, tile + line)
            copy_bytes(tile, tile + whole, LINE)
            to, first, filled = to + whole, 0, filled - whole
    copy_bytes(to + first, tile + first, filled - first)


@native
def _run_transposed(job: Any, block: Any, scratch: int) -> None:
    """Runs a block in bands of rows, reading each operand whose columns are dense from a tile."""
    address, band = block_on_stack(), LINE // job.itemsize
    piece = block_at(address)
    for row in range(0, block.rows, band):
        piece.rows, piece.columns, piece.stream = min(band, block.rows - row), block.columns, 0
        for k in range(job.arrays):
            piece.start[k] = block.start[k] + row * block.row_stride[k]
            piece.row_stride[k], piece.column_stride[k] = block.row_stride[k], block.column_stride[k]
            if block.row_stride[k] == job.itemsize and abs(block.column_stride[k]) >= LINE:
                # A last band that is short starts early, so as not to pass the end of the array.
                tile, early = scratch + (k - 1) * _TILE_ROOM, band - piece.rows
                transpose(
                    tile, piece.start[k] - early * job.itemsize, piece.column_stride[k], piece.columns, job.itemsize
                )
                piece.row_stride[k], piece.column_stride[k] = block.columns * job.itemsize, job.itemsize
                piece.start[k] = tile + early * piece.row_stride[k]
        call_loop(job.loop, address)


@native
def _run_tiled(job: Any, block: Any, scratch: int) -> None:
    """Runs a block of short rows as one long row, in which the repeating operands are read from tiles."""
    for k in range(job.arrays):
        if not continues_across_rows(job, k):
            block.start[k] = _tile(job, k, block.start[k], block.start[0] % LINE, scratch)
            block.column_stride[k] = job.itemsize
        block.row_stride[k] *= job.tile_rows
    _run_aligned(job, block, 0, block.rows * block.columns, job.tile_rows * block.columns)


@native
def _tile(job: Any, k: int, row: int, skew: int, scratch: int) -> int:
    """The address of copies of `row`: `tile_rows` of them, and one cache line more.

    They start `skew` bytes into a line, as the result does, so that reading them is aligned when writing it is.
    """
    known, tile = _scratch_at(scratch), scratch + (k - 1) * _TILE_ROOM + skew
    if known.tiled_row[k] != row or known.tile[k] != tile:
        known.tiled_row[k], known.tile[k] = row, tile
        filled = job.shape[0] * job.itemsize
        if job.strides[0, k] == job.itemsize:
            copy_bytes(tile, row, filled)
        else:
            for column in range(job.shape[0]):
                copy_bytes(tile + column * job.itemsize, row + column * job.strides[0, k], job.itemsize)
        wanted = filled * job.tile_rows + LINE
        while filled < wanted:
            copy_bytes(tile + filled, tile, min(filled, wanted - filled))
            filled *= 2
    return tile


@native
def _run_aligned(job: Any, block: Any, row: int, count: int, period: int) -> None:
    """Runs `count` elements from the start of `row` in pieces, so that nearly all go as whole cache lines.

    Only such lines can be streamed, and one that gets both kinds of store is slow. If `period` is not 0, the block's
    row strides lead from each `period` elements to the next.
    """
    head = min(count, -(block.start[0] + row * block.row_stride[0]) % LINE // job.itemsize)
    columns = period if period else (count - head) * job.itemsize // LINE * LINE // job.itemsize
    rows = (count - head) // columns
    stream = job.stream if columns * job.itemsize % LINE == 0 else 0
    left = count - head - rows * columns
    _run_piece(job, block, row, 0, 1, head, 0)
    _run_piece(job, block, row, head, rows, columns, stream)
    _run_piece(job, block, row + rows if period else row, head if period else head + columns, 1, left, 0)


@native
def _run_piece(job: Any, block: Any, row: int, column: int, rows: int, columns: int, stream: int) -> None:
    if rows and columns:
        address = block_on_stack()
        piece = block_at(address)
        piece.rows, piece.columns, piece.stream = rows, columns, stream
        for k in range(job.arrays):
            piece.start[k] = block.start[k] + row * block.row_stride[k] + column * block.column_stride[k]
            piece.row_stride[k], piece.column_stride[k] = block.row_stride[k], block.column_stride[k]
        call_loop(job.loop, address)


WALK = c_function(_walk, types.void(*[types.int64] * 4), "walk")
