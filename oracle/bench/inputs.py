"""The data of a row."""

from typing import Any

import numpy as np

from oracle.bench.rows import Operand, Row

_PERIOD = 4099


def arguments(row: Row) -> list[Any]:
    rng = np.random.default_rng(0)
    return [_tensor(a, rng) if isinstance(a, Operand) else a for a in row.arguments]


def _tensor(operand: Operand, rng: np.random.Generator) -> Any:
    if np.dtype(operand.dtype).kind == "f":
        tile = rng.uniform(operand.low, operand.high, _PERIOD).astype(operand.dtype)
    else:
        tile = rng.integers(operand.low, operand.high, _PERIOD, np.dtype(operand.dtype))
    base = np.empty((*operand.shape[:-1], operand.shape[-1] * operand.step), operand.dtype)
    flat = base.reshape(-1)
    whole = flat.size - flat.size % _PERIOD
    flat[:whole].reshape(-1, _PERIOD)[:] = tile
    flat[whole:] = tile[: flat.size - whole]
    return base[..., :: operand.step]
