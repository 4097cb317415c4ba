"""Worker threads that stay in compiled code, so that handing them a job takes well under a microsecond.

Numba's own threading layers either kill a forked child or abort when two threads call at once. Here one caller at a
time has the workers and any other runs alone, and a forked child starts workers of its own.

Each thread of a job has a seat with a share of the blocks, and helps with the other shares once its own is done. So
a caller never waits for a worker that is slow to wake.
"""

import ctypes
import os
import threading
from typing import Any

import numpy as np
from numba import types

from .. import _settings
from .compiler import entry_point, native
from .intrinsics import (
    acquire_lock,
    atomic_add,
    atomic_load,
    atomic_swap,
    call_hook,
    call_walk,
    compare_and_swap,
    pause,
    record,
    record_at,
    release_lock,
)
from .records import job_at
from .walk import clear, scratch_on_stack

# Seat 0 is the caller's: its state says whether the pool is taken, and nothing ever releases its lock. Only it has
# `available`, the threads that a job may use, which is 0 until the function at `staff` has been called.
_SEAT = record(state=(), next_block=(), stop_block=(), job=(), threads=(), lock=(), available=(), staff=(), padding=8)
_SEAT_BYTES, _NEXT_BLOCK = _SEAT.itemsize, 8
_seat_at = record_at(_SEAT)
_IDLE, _ASLEEP, _INVITED, _WORKING = range(4)

_BYTES_PER_THREAD = 96 << 10
_SPINS = 8000
"""From 0.1 to 0.4 ms, by CPU: long enough to stay awake between the calls of a loop."""
_FOREVER, _NAP_MICROSECONDS = -1, 20


@native
def take(pool: int, size: int) -> Any:
    """How many threads a result of `size` bytes gets. If more than one, the caller must go on to `run_shared`."""
    if size < 2 * _BYTES_PER_THREAD:
        return 1
    if not _seat_at(pool).available:
        call_hook(_seat_at(pool).staff)
    threads = min(_seat_at(pool).available, size // _BYTES_PER_THREAD)
    return threads if threads > 1 and compare_and_swap(pool, _IDLE, _WORKING) else 1


@native
def run_shared(pool: int, job_address: int, threads: int) -> None:
    """Runs a job on a pool that the caller has taken, and gives the pool back."""
    job = job_at(job_address)
    for number in range(threads):
        seat = _seat_at(pool + number * _SEAT_BYTES)
        seat.next_block = job.blocks * number // threads
        seat.stop_block = job.blocks * (number + 1) // threads
        seat.job, seat.threads = job_address, threads
    for number in range(1, threads):
        address = pool + number * _SEAT_BYTES
        if atomic_swap(address, _INVITED) == _ASLEEP:
            release_lock(_seat_at(address).lock)
    _work(pool, 0)
    for number in range(1, threads):
        address = pool + number * _SEAT_BYTES
        compare_and_swap(address, _INVITED, _IDLE)
        spins = 0
        while atomic_load(address) == _WORKING:
            spins += 1
            if spins < _SPINS:
                pause()
            else:
                acquire_lock(_seat_at(pool).lock, _NAP_MICROSECONDS)
    atomic_swap(pool, _IDLE)


@native
def _work(pool: int, number: int) -> None:
    own = _seat_at(pool + number * _SEAT_BYTES)
    job, threads = job_at(own.job), own.threads
    scratch = scratch_on_stack()
    clear(scratch)
    for turn in range(threads):
        address = pool + (number + turn) % threads * _SEAT_BYTES
        stop = _seat_at(address).stop_block
        while True:
            first = atomic_add(address + _NEXT_BLOCK, job.blocks_per_claim)
            if first >= stop:
                break
            call_walk(job.walk, own.job, first, min(first + job.blocks_per_claim, stop), scratch)


def _serve(pool: int, number: int) -> None:
    address = pool + number * _SEAT_BYTES
    spins = 0
    while True:
        if atomic_load(address) == _INVITED and compare_and_swap(address, _INVITED, _WORKING):
            _work(pool, number)
            atomic_swap(address, _IDLE)
            spins = 0
        elif spins < _SPINS:
            pause()
            spins += 1
        elif compare_and_swap(address, _IDLE, _ASLEEP):
            acquire_lock(_seat_at(address).lock, _FOREVER)
            spins = 0


_compiled_serve = entry_point(_serve, types.void(types.int64, types.int64), nogil=True)
_allocate_lock = ctypes.PYFUNCTYPE(ctypes.c_void_p)(("PyThread_allocate_lock", ctypes.pythonapi))
_acquire_lock = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_int)(
    ("PyThread_acquire_lock", ctypes.pythonapi)
)


class _Pool:
    """Owns the seats, and starts workers when compiled code first asks for them."""

    def __init__(self) -> None:
        self._capacity = os.cpu_count() or 1
        memory = np.zeros((self._capacity + 1) * _SEAT_BYTES, np.uint8)
        self._seats = memory[-memory.ctypes.data % _SEAT_BYTES :][: self._capacity * _SEAT_BYTES].view(_SEAT)
        self.address = self._seats.ctypes.data
        self._callback = ctypes.CFUNCTYPE(None)(self._staff)
        self._seats["staff"][0] = ctypes.cast(self._callback, ctypes.c_void_p).value
        self._seats["lock"][0] = _held_lock()
        self._start_over()
        _settings.on_thread_limit_change.append(self._ask_again)
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._start_over)

    def _start_over(self) -> None:
        self._seats["state"], self._seats["available"] = _IDLE, 0
        self._seated = 1
        self._staffing = threading.RLock()

    def _ask_again(self) -> None:
        with self._staffing:
            self._seats["available"][0] = 0

    def _staff(self) -> None:
        with self._staffing:
            wanted = min(_settings.get_num_threads(), self._capacity)
            while self._seated < wanted and self._start_worker(self._seated):
                self._seated += 1
            self._seats["available"][0] = min(wanted, self._seated)

    def _start_worker(self, number: int) -> bool:
        self._seats["lock"][number] = _held_lock()
        try:
            threading.Thread(target=self._run_worker, args=(number,), name=f"fast-{number}", daemon=True).start()
        except RuntimeError:  # The process is at its limit of threads, or shutting down.
            return False
        return True

    def _run_worker(self, number: int) -> None:
        """Never returns, and so keeps the seats alive."""
        _compiled_serve(self.address, number)


def _held_lock() -> int:
    lock: int = _allocate_lock()
    _acquire_lock(lock, 1)
    return lock


POOL = _Pool()
