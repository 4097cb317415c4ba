"""The engine and the thread count."""

import os

import numpy as np


def usable_cpus() -> int:
    """The CPUs that this process may run on."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def get_num_threads() -> int:
    """The most threads that one call uses, the caller's included."""
    return threads


def set_num_threads(count: int) -> None:
    """Use at most `count` threads in a call, and never more than the CPUs that this process may run on."""
    global threads
    if isinstance(count, bool) or not isinstance(count, int | np.integer) or count < 1:
        raise ValueError(f"count is {count!r}, but must be a positive integer")
    threads = min(int(count), usable_cpus())


def _initial_threads() -> int:
    text = os.environ.get("FAST_THREADS", "")
    if not text:
        return usable_cpus()
    if not text.isdecimal() or int(text) < 1:
        raise ValueError(f"FAST_THREADS is {text!r}, but must be a positive integer")
    return min(int(text), usable_cpus())


def _forced_engine() -> str:
    name = os.environ.get("FAST_ENGINE", "")
    if name not in ("", "numpy", "numba"):
        raise ValueError(f"FAST_ENGINE is {name!r}, but must be 'numpy' or 'numba', or unset to choose automatically")
    return name


threads = _initial_threads()
engine = _forced_engine()
