"""An element-wise operation, and the choice of the engine that runs it."""

import os
import threading
from collections import Counter
from collections.abc import Callable
from functools import cache

import numpy as np

from . import _settings
from ._recycling import RECYCLE_FROM, recycled
from ._result import can_write_directly, check_out
from ._types import Array, DType, Formula, Runner, Shape

_THREADS_FROM = 192 << 10
# An operation is compiled for a dtype after one large call or 32 small ones, so a one-off small call never waits.
_COMPILE_AFTER_BYTES, _LEAST_BYTES_PER_CALL = 512 << 10, 16 << 10

# A fork waits for the compiler, since the child would inherit its locks with no thread to release them.
_compiling = threading.RLock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_compiling.acquire, after_in_parent=_compiling.release, after_in_child=_compiling.release
    )


class Operation:
    """One rule, written once for each engine. Its operands share a dtype and broadcast to the result.

    `with_numpy(out, *operands)` fills a dense `out`. `formula(*operands)` gives the rule on SIMD vectors. The last
    `scalars` operands are always 0-d.
    """

    def __init__(self, name: str, with_numpy: Callable[..., object], formula: Formula, scalars: int = 0) -> None:
        self._name, self._with_numpy, self._formula, self._scalars = name, with_numpy, formula, scalars
        self._alone: dict[DType, Runner] = {}
        self._with_workers: dict[DType, Runner] = {}
        self._bytes_so_far: Counter[DType] = Counter()

    def run(self, shape: Shape, out: Array | None, operands: tuple[Array, ...]) -> Array:
        dtype = operands[0].dtype
        if out is None:
            out = target = np.empty(shape, dtype)
            size = target.nbytes
            if size >= RECYCLE_FROM:
                out = target = recycled(shape, dtype)
        else:
            target = check_out(out, shape, dtype)
            size = target.nbytes
            if not can_write_directly(target, operands):
                np.copyto(target, self.run(shape, None, operands))
                return out
        if not size:
            return out
        if _settings.engine != "numpy":
            runners = self._alone if size < _THREADS_FROM else self._with_workers
            if dtype in runners or self._compile_if_due(dtype, len(operands), size):
                runners[dtype](target, operands)
                return out
        self._with_numpy(target, *operands)
        return out

    def _compile_if_due(self, dtype: DType, operands: int, size: int) -> bool:
        if _settings.engine != "numba":
            self._bytes_so_far[dtype] += max(size, _LEAST_BYTES_PER_CALL)
            if self._bytes_so_far[dtype] < _COMPILE_AFTER_BYTES:
                return False
        with _compiling:
            if problem := _why_numba_is_unusable():
                if _settings.engine == "numba":
                    raise ImportError(f"FAST_ENGINE is 'numba', but {problem}")
                _settings.engine = "numpy"
                return False
            from ._jit.entry import runners
            from ._jit.loop import Recipe

            if dtype not in self._alone:
                recipe = Recipe(self._formula, operands - self._scalars, self._scalars, dtype)
                self._alone[dtype], self._with_workers[dtype] = runners(f"{self._name}_{dtype.name}", recipe)
        return True


@cache
def _why_numba_is_unusable() -> str:
    try:
        import numba
    except ImportError as error:
        return f"Numba cannot be imported ({error}): install kernel-oracle[jit]"
    return "NUMBA_DISABLE_JIT is set" if numba.config.DISABLE_JIT else ""


COPY = Operation("copy", np.copyto, lambda x: x)
