"""A row's data, and the reference's answer for it."""

import math

import numpy as np

from oracle.bench.rows import Operand, Row
from oracle.expect.solve import solve
from oracle.kernels.registry import KERNELS
from oracle.model.case import Call, Case
from oracle.model.tensor import Tensor, is_float

# A long tile defeats branch predictors.
_PERIOD, _DISTINCT = 4099, 17


def row_case(row: Row) -> Case:
    rng, kernel = np.random.default_rng(0), KERNELS[row.kernel]
    inputs = tuple(
        _tensor(a, rng) if isinstance(a, Operand) else Tensor.of(a) if isinstance(a, np.generic) else a
        for a in row.arguments
    )
    return solve(Call(kernel, inputs))


def _tensor(operand: Operand, rng: np.random.Generator) -> Tensor:
    shape, dtype = operand.shape, np.dtype(operand.dtype)
    if is_float(dtype):
        palette = rng.uniform(operand.low, operand.high, _DISTINCT).astype(dtype)
    else:
        palette = rng.integers(operand.low, operand.high, _DISTINCT, dtype)
    return Tensor(rng.choice(palette, min(_PERIOD, math.prod(shape))), shape, operand.layout)
