"""The way from Python into compiled code."""

from functools import partial
from typing import Any

import numpy as np
from numba import types

from .._types import Array, DType, Formula, Shortcut
from .compiler import entry_point, native
from .intrinsics import call_walk
from .loop import Recipe, compile_loop
from .objects import OBJECT_ADDRESS, as_object, release_gil, restore_gil
from .plan import cut, describe
from .pool import POOL, run_shared, take
from .records import job_at, job_on_stack
from .shortcut import Table, find_entry, result_for, table_at
from .walk import WALK, clear, scratch_on_stack

# Below this, giving the GIL up could cost a wait that is far longer than the call.
_RELEASE_GIL_FROM = 32 << 10
_UNCHECKED = -1


def _call(table_address: int, entry: int, out: Any, operands: Any) -> Any:
    """Fills `out` with the table's loop `entry`. If that is _UNCHECKED, returns what the shortcut makes of the call."""
    table, out, operands = table_at(table_address), np.int64(out), np.int64(operands)
    result = 0
    if entry == _UNCHECKED:
        entry = find_entry(table, operands)
        result = out = result_for(table, entry, out, operands) if entry >= 0 else 0
    if out:
        job_address = job_on_stack()
        job = job_at(job_address)
        job.walk, job.loop, job.itemsize = table.walk, table.loop[entry], table.itemsize[entry]
        describe(job, out, operands)
        _execute(job_address, table.pool)
    return as_object(result)


@native
def _execute(job_address: int, pool: int) -> None:
    job = job_at(job_address)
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
        self._code: list[Any] = []
        self._call = partial(_compiled_call, self._table.address)
        self.entries: dict[DType, int] = {}
        self.shortcut: Shortcut = partial(self._call, _UNCHECKED)

    def add(self, dtype: DType) -> None:
        """Compiles the loop for `dtype`, or loads it from the cache."""
        self._code.append(compile_loop(f"{self._name}_{dtype.name}", self._recipe(dtype)))
        self._table.add(dtype, self._code[-1].address)
        self.entries[dtype] = len(self._code) - 1

    def run(self, out: Array, operands: tuple[Array, ...]) -> None:
        """Fills a non-empty, dense `out` that is safe to write while `operands` are read."""
        self._call(self.entries[out.dtype], out, operands)
