"""The records that the stages hand to each other. Array 0 is the result, and all strides are in bytes."""

from typing import Any

from .compiler import native
from .intrinsics import WINDOW, field_address, record, record_at, stack_space

LINE = 64
"""The bytes in a cache line, and in the widest vector. LLVM splits a vector that is wider than the CPU's."""
MAX_ARRAYS = 5
MAX_TENSORS = 3
"""Only arrays 1 to 3 can have more than one element."""
MAX_AXES = 64
GROUP_BYTES = 2048
MAX_STEPS = 64
"""The limits of a group of rows that `gather` records."""

JOB = record(
    step_order=(MAX_TENSORS, MAX_STEPS + 1, WINDOW // 8),  # for `permute`; first, to be aligned
    walk=(),  # the addresses of two compiled functions
    loop=(),
    dtype=(),  # the address of a NumPy dtype
    itemsize=(),
    arrays=(),
    bytes=(),  # of the result
    stream=(),  # whether to store past the cache
    tile_rows=(),  # how many short rows to join into one; 0 to leave them
    group_rows=(),  # how many rows the steps cover; 0 if nothing is gathered
    transposed=(),  # whether some operand is read across its columns
    blocks=(),
    blocks_per_claim=(),
    rank=(),  # at least 2; axis 0 is the columns, axis 1 the rows
    start=MAX_ARRAYS,
    element=MAX_ARRAYS,  # an operand that was given as a Python number
    steps=MAX_ARRAYS,  # 0 for an array that is not gathered
    block_shape=2,
    shape=MAX_AXES,
    grid=MAX_AXES,  # the blocks along each axis
    strides=(MAX_AXES, MAX_ARRAYS),
    step_source=(MAX_TENSORS, MAX_STEPS),  # where a window starts, from the start of the group
    step_span=(MAX_TENSORS, MAX_STEPS),  # how much of it is needed
    step_target=(MAX_TENSORS, MAX_STEPS),
)
"""A whole call, cut into a grid of two-dimensional blocks. Threads only read it."""

BLOCK = record(rows=(), columns=(), stream=(), start=MAX_ARRAYS, row_stride=MAX_ARRAYS, column_stride=MAX_ARRAYS)
"""The argument of a compiled loop. The result's columns are dense; with `stream` its rows are whole cache lines."""

job_at, job_on_stack = record_at(JOB), stack_space(JOB)
block_at, block_on_stack = record_at(BLOCK), stack_space(BLOCK)
_elements, _orders = field_address(JOB, "element"), field_address(JOB, "step_order")


@native
def element_address(job: Any, k: int) -> Any:
    return _elements(job) + 8 * k


@native
def order_address(job: Any, k: int, step: int) -> Any:
    return _orders(job) + ((k - 1) * (MAX_STEPS + 1) + step) * WINDOW
