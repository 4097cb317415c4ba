"""The limit: how long a plain copy takes to read and write as many bytes as a row."""

import statistics
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from time import perf_counter

import numpy as np
import psutil

from oracle.bench.clock import sample


def usable_cpus() -> int:
    process = psutil.Process()
    return len(process.cpu_affinity()) if hasattr(process, "cpu_affinity") else psutil.cpu_count() or 1


class Copy:
    """A copy between buffers that are already mapped, on one thread or on all, whichever is faster.

    Each thread repeats its share without waiting for the others. Waking a Python thread for every copy would take
    longer than copying a megabyte, and that is not a limit of the machine.
    """

    def __init__(self, traffic: int) -> None:
        self._source = np.ones(traffic // 2, np.uint8)
        self._destination = self._source.copy()

    def sample(self, seconds: float) -> list[float]:
        alone = statistics.median(sample(partial(np.copyto, self._destination, self._source), seconds))
        return [min(alone, self._threaded(max(3, int(seconds / alone))))]

    def _threaded(self, repeats: int) -> float:
        threads = usable_cpus()
        ready = threading.Barrier(threads)

        def work(destination: np.ndarray, source: np.ndarray) -> tuple[float, float]:
            for _ in range(repeats // 2):
                np.copyto(destination, source)
            ready.wait()
            start = perf_counter()
            for _ in range(repeats):
                np.copyto(destination, source)
            return start, perf_counter()

        with ThreadPoolExecutor(threads) as pool:
            spans = list(pool.map(work, *(np.array_split(a, threads) for a in (self._destination, self._source))))
        return (max(end for _, end in spans) - min(start for start, _ in spans)) / repeats
