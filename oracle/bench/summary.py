"""The few ratios that say whether a target is fast."""

import statistics
from collections.abc import Callable, Sequence
from typing import NamedTuple

from oracle.bench.entries import NUMPY_ENGINE
from oracle.bench.results import Figure, RowResult
from oracle.bench.rows import SIZES


class _Measure(NamedTuple):
    name: str
    ratio: Callable[[RowResult, str], float | None]
    goal: float
    higher_is_better: bool = False


def _speedup(row: RowResult, target: str) -> float | None:
    timing = row.timings["allocate"].get(target)
    return timing.speedup if timing and SIZES[row.size] >= SIZES["1MB"] else None


def _over_copy(row: RowResult, target: str) -> float | None:
    timing = row.timings["out"].get(target)
    return timing.over_copy if timing and row.dense and SIZES[row.size] >= SIZES["8MB"] else None


def _over_peer(row: RowResult, target: str, peer: str) -> float | None:
    timings = row.timings["allocate"]
    return timings[target].seconds / timings[peer].seconds if target in timings and peer in timings else None


def _small_call(row: RowResult, target: str) -> float | None:
    return _over_peer(row, target, "torch" if "mul" in row.kernel else "paddle") if row.size == "4KB" else None


def _over_numpy(row: RowResult, target: str) -> float | None:
    return _over_peer(row, target, "numpy") if SIZES[row.size] >= SIZES["1MB"] else None


_MEASURES = (
    _Measure("speed over the fastest peer's, from 1MB", _speedup, 0.9, higher_is_better=True),
    _Measure("time with out= over the copy's, dense, from 8MB", _over_copy, 1.25),
    _Measure("time over Paddle's (PyTorch's for mul), 4KB", _small_call, 1.0),
)
_NUMPY_ENGINE_MEASURES = (_Measure("time over NumPy's, from 1MB", _over_numpy, 1.05),)


def summarize(rows: Sequence[RowResult], targets: Sequence[str]) -> list[Figure]:
    """Each target's figures. One with no row behind it is left out."""
    figures = []
    for target in targets:
        for name, ratio, goal, higher in _NUMPY_ENGINE_MEASURES if target == NUMPY_ENGINE else _MEASURES:
            ratios = {row.label: value for row in rows if (value := ratio(row, target)) is not None}
            if ratios:
                worst = (min if higher else max)(ratios, key=ratios.__getitem__)
                met = sum(value >= goal if higher else value <= goal for value in ratios.values())
                mean = statistics.geometric_mean(ratios.values())
                figures.append(Figure(target, name, higher, goal, len(ratios), met, mean, ratios[worst], worst))
    return figures
