"""The way from Python into compiled code."""

from functools import partial
from typing import Any

import numpy as np
from numba import types

from .._forms import CHECKED, DIAGONAL
from .._types import Array, DType, Formula, Shortcut
from .binding import bind, bind_checked
from .compiler import entry_point, native
from .diagonal import fill
from .intrinsics import call_walk
from .loop import Recipe, compile_loop
from .objects import OBJECT_ADDRESS, array_at, as_object, item, release_gil, restore_gil
from .plan import cut, merge_axes
from .pool import POOL, run_shared, take
from .records import job_at, job_on_stack
from .result import result_for
from .table import Table, adopt_dtype, table_at
from .walk import WALK, clear, scratch_on_stack

# Below this, giving the GIL up could cost a wait that is far longer than the call.
_RELEASE_GIL_FROM = 32 << 10


def _call(table_address: int, form: int, out: Any, operands: Any) -> Any:
    """Returns the result of a call that is of this form, or else None. A CHECKED call only fills `out`."""
    table, out, operands, job_address = table_at(table_address), np.int64(out), np.int64(operands), job_on_stack()
    job, result = job_at(job_address), 0
    if not adopt_dtype(job, table, out if form == CHECKED else item(operands, 0)):
        return as_object(0)
    if form == CHECKED:
        bind_checked(job, out, operands)
    else:
        result = result_for(job, table, out) if bind(job, table, form, operands) else 0
        if not result:
            return as_object(0)
    if form != DIAGONAL or job.start[0] != job.start[1]:
        _execute(job_address, table.pool)
    if form == DIAGONAL:
        fill(job, array_at(result))
    return as_object(result)


@native
def _execute(job_address: int, pool: int) -> None:
    job = job_at(job_address)
    merge_axes(job)
    thread_state = release_gil() if job.bytes >= _RELEASE_GIL_FROM else 0
    threads = take(pool, job.bytes)
    cut(job, threads)
    if threads > 1:
        run_shared(pool, job_address, threads)
    else:
        scratch = scratch_on_stack()
        clear(scratch)
        call_walk(job.walk, job_address, 0, job.blocks, scratch)
    if thread_state:
        restore_gil(thread_state)


_compiled_call = entry_point(_call, OBJECT_ADDRESS(types.int64, types.int64, OBJECT_ADDRESS, OBJECT_ADDRESS))


class Loops:
    """One operation's compiled loops. Callers take turns at `add`."""

    def __init__(self, name: str, formula: Formula, tensors: int, scalars: int) -> None:
        self._name, self._recipe = name, partial(Recipe, formula, tensors, scalars)
        self._table = Table(WALK.address, POOL.address)
        self.compiled: dict[DType, Any] = {}
        self.shortcut: Shortcut = partial(_compiled_call, self._table.address)

    def add(self, dtype: DType) -> None:
        """Compiles the loop for `dtype`, or loads it from the cache."""
        loop = compile_loop(f"{self._name}_{dtype.name}", self._recipe(dtype))
        self._table.add(dtype, loop.address)
        self.compiled[dtype] = loop

    def run(self, out: Array, operands: tuple[Array, ...]) -> None:
        """Fills a non-empty, dense `out` that is safe to write while `operands` are read."""
        self.shortcut(CHECKED, out, operands)
