"""The second half of a DIAGONAL call: the cells that `fill_diagonal` writes into its copy."""

from typing import Any

from .binding import FILL_OFFSET, FILL_VALUE, FILL_WRAP
from .compiler import native
from .intrinsics import copy_bytes
from .objects import size_along
from .records import element_address


@native
def fill(job: Any, result: Any) -> None:
    step, size = 0, 1
    for from_last in range(result.ndim):
        step += size
        size *= size_along(result, from_last)
    width, offset = size_along(result, result.ndim - 2), job.element[FILL_OFFSET]
    stop = size if job.element[FILL_WRAP] or size // width <= width else width * width
    data, itemsize, value = result.data, job.itemsize, element_address(job, FILL_VALUE)
    column, advance = 0, step % width
    for cell in range(0, stop, step):
        if 0 <= column + offset < width:
            # A copy of a constant size is one instruction.
            if itemsize == 4:
                copy_bytes(data + 4 * (cell + offset), value, 4)
            elif itemsize == 8:
                copy_bytes(data + 8 * (cell + offset), value, 8)
            else:
                copy_bytes(data + cell + offset, value, 1)
        column += advance if column + advance < width else advance - width
