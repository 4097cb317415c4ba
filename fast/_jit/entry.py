"""The way from Python into compiled code."""

import os
from functools import partial
from typing import Any

import numpy as np
from numba import types

from .._types import Array, Runner
from .compiler import entry_point
from .intrinsics import OBJECT_ADDRESS, release_gil, restore_gil, store_fence
from .loop import Recipe, compile_loop
from .plan import cut, describe
from .pool import Pool, run_shared, try_take
from .records import job_at, job_on_stack
from .walk import clear, scratch_on_stack, walk

_BYTES_PER_THREAD = 96 << 10
# Below this, giving the GIL up could cost a wait that is far longer than the call.
_RELEASE_GIL_FROM = 32 << 10


def _run(loop: int, itemsize: int, pool: int, threads: int, result: Any, operands: Any) -> None:
    address = job_on_stack()
    job = job_at(address)
    job.loop, job.itemsize = loop, itemsize
    describe(job, np.int64(result), np.int64(operands))
    thread_state = release_gil() if job.bytes >= _RELEASE_GIL_FROM else 0
    threads = min(threads, job.bytes // _BYTES_PER_THREAD)
    if threads < 2 or not try_take(pool):
        threads = 1
    cut(job, threads)
    if threads > 1:
        run_shared(pool, address, threads)
    else:
        scratch = scratch_on_stack()
        clear(scratch)
        walk(job, 0, job.blocks, scratch)
        store_fence()
    if thread_state:
        restore_gil(thread_state)


_compiled_run = entry_point(_run, types.void(*[types.int64] * 4, OBJECT_ADDRESS, OBJECT_ADDRESS))
_pool = Pool()
_loops: list[Any] = []


def _replace_pool() -> None:
    global _pool
    _pool = Pool()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_replace_pool)


def runners(name: str, recipe: Recipe) -> tuple[Runner, Runner]:
    """Compiles or loads a loop. Returns a function that runs it alone, and one that may use the workers."""
    loop = compile_loop(name, recipe)
    _loops.append(loop)
    address, itemsize = loop.address, recipe.dtype.itemsize

    def with_workers(result: Array, operands: tuple[Array, ...]) -> None:
        pool = _pool
        _compiled_run(address, itemsize, pool.address, pool.threads(), result, operands)

    return partial(_compiled_run, address, itemsize, 0, 1), with_workers
