"""An element-wise operation, and the choice of the engine that runs it."""

from collections.abc import Callable

import numpy as np

from ._result import can_write_directly, check_out, new_result
from ._types import Array, Shape


class Operation:
    """`with_numpy(out, *operands)` fills a dense `out` from operands of its dtype that broadcast to it."""

    def __init__(self, with_numpy: Callable[..., object]) -> None:
        self.with_numpy = with_numpy

    def run(self, shape: Shape, out: Array | None, operands: tuple[Array, ...]) -> Array:
        dtype = operands[0].dtype
        if out is None:
            result = new_result(shape, dtype)
            self.with_numpy(result, *operands)
            return result
        target = check_out(out, shape, dtype)
        if can_write_directly(target, operands):
            self.with_numpy(target, *operands)
        else:
            np.copyto(target, self.run(shape, None, operands))
        return out


COPY = Operation(np.copyto)
