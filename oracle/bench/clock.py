"""Timing one callable."""

import math
import statistics
from collections.abc import Callable, Mapping
from itertools import repeat
from time import perf_counter

TURN = 0.006
"""Seconds for which a callable is timed in a round."""
SLOW = 3 * TURN
"""A call that takes longer than this gains nothing from warm caches."""
_BATCH = 200e-6
"""Short calls are timed in batches of about this many seconds, so that reading the clock costs nothing."""
_PATIENCE = 0.06
_UNSETTLED = 1.5
_TRIALS = 3


class Stopwatch:
    """Each result is dropped before the next call, so the time includes freeing it."""

    def __init__(self, call: Callable[[], object]) -> None:
        self._call = call
        self.best = math.inf
        """The best median so far."""

    def turn(self) -> float:
        """The median seconds per call, once warm.

        Threads that have just woken often share one CPU until the scheduler moves them, and a pool that spins is then
        thirty times slower. A virtual machine can take as long to get back pages that it gave to its host. So a turn
        that is far behind the best one starts again, for a limited time.
        """
        median = statistics.median(self._samples())
        deadline = perf_counter() + max(_PATIENCE, 1.5 * median)
        while median > _UNSETTLED * self.best and perf_counter() < deadline:
            median = statistics.median(self._samples())
        self.best = min(self.best, median)
        return median

    def _samples(self) -> list[float]:
        call = self._call
        start, calls = perf_counter(), 0
        while (elapsed := perf_counter() - start) < TURN / 4 or not calls:
            call()
            calls += 1
        if calls == 1 and elapsed > SLOW:
            return [elapsed]
        batch = max(1, int(_BATCH * calls / elapsed))
        samples: list[float] = []
        deadline = perf_counter() + TURN
        while (start := perf_counter()) < deadline or not samples:
            for _ in repeat(None, batch):
                call()
            samples.append((perf_counter() - start) / batch)
        return samples


def fastest(watches: Mapping[str, Stopwatch]) -> str:
    """The name of the fastest, after a trial that also warms them."""
    for _ in range(_TRIALS):
        for watch in watches.values():
            if watch.best == math.inf or (len(watches) > 1 and watch.best < SLOW):
                watch.turn()
    return min(watches, key=lambda name: watches[name].best)
