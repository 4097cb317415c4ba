"""Timing one callable."""

from collections.abc import Callable
from itertools import repeat
from time import perf_counter

_BATCH = 200e-6
"""Short calls are timed in batches of about this many seconds, so that reading the clock costs nothing."""


def sample(call: Callable[[], object], seconds: float) -> list[float]:
    """Seconds per call, for each batch that fits in about `seconds`, after a warm-up.

    Each result is dropped before the next call, so the time includes freeing it.
    """
    start, calls = perf_counter(), 0
    while (elapsed := perf_counter() - start) < seconds / 4 or not calls:
        call()
        calls += 1
    if calls == 1 and elapsed > 2 * seconds:
        return [elapsed]  # Too long a call for cold caches or sleeping threads to matter.
    batch = max(1, int(_BATCH * calls / elapsed))
    samples: list[float] = []
    deadline = perf_counter() + seconds
    while (start := perf_counter()) < deadline or not samples:
        for _ in repeat(None, batch):
            call()
        samples.append((perf_counter() - start) / batch)
    return samples
