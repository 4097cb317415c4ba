"""The engine and the thread count."""

import os
import sys
from collections.abc import Callable

import numpy as np


def get_num_threads() -> int:
    """The most threads that one call uses, the caller's included."""
    cpus = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(thread_limit, cpus)


def set_num_threads(count: int) -> None:
    """Use at most `count` threads in a call, and never more than the CPUs that this process may run on."""
    global thread_limit
    if isinstance(count, bool) or not isinstance(count, int | np.integer) or count < 1:
        raise ValueError(f"count is {count!r}, but must be a positive integer")
    thread_limit = int(count)
    for notify in on_thread_limit_change:
        notify()


def _initial_thread_limit() -> int:
    text = os.environ.get("FAST_THREADS", "")
    if text and not (text.isdecimal() and int(text) > 0):
        raise ValueError(f"FAST_THREADS is {text!r}, but must be a positive integer")
    return int(text) if text else sys.maxsize


def _forced_engine() -> str:
    name = os.environ.get("FAST_ENGINE", "")
    if name not in ("", "numpy", "numba"):
        raise ValueError(f"FAST_ENGINE is {name!r}, but must be 'numpy' or 'numba', or unset to choose automatically")
    return name


thread_limit = _initial_thread_limit()
on_thread_limit_change: list[Callable[[], None]] = []
engine = _forced_engine()
