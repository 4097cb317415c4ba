"""The records that the stages hand to each other. Array 0 is the result, and all strides are in bytes."""

from .intrinsics import record, record_at, stack_space

LINE = 64
"""The bytes in a cache line, and in the widest vector. LLVM splits a vector that is wider than the CPU's."""
MAX_ARRAYS = 5
MAX_AXES = 64

JOB = record(
    walk=(),  # the addresses of two compiled functions
    loop=(),
    itemsize=(),
    arrays=(),
    bytes=(),  # of the result
    stream=(),  # whether to store past the cache
    tile_rows=(),  # how many short rows to join into one; 0 to leave them
    blocks=(),
    blocks_per_claim=(),
    rank=(),  # at least 2; axis 0 is the columns, axis 1 the rows
    start=MAX_ARRAYS,
    block_shape=2,
    shape=MAX_AXES,
    grid=MAX_AXES,  # the blocks along each axis
    strides=(MAX_AXES, MAX_ARRAYS),
)
"""A whole call, cut into a grid of two-dimensional blocks. Threads only read it."""

BLOCK = record(rows=(), columns=(), stream=(), start=MAX_ARRAYS, row_stride=MAX_ARRAYS, column_stride=MAX_ARRAYS)
"""The argument of a compiled loop. The result's columns are dense; with `stream` its rows are whole cache lines."""

job_at, job_on_stack = record_at(JOB), stack_space(JOB)
block_at, block_on_stack = record_at(BLOCK), stack_space(BLOCK)
