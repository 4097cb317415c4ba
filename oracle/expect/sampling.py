"""A second bound for one large call, from runs of the reference that really err at each step.

Errors that are carried beside the values lose their correlation, so through a chain of layers they grow far faster than
real ones. Where a kernel has sizes to choose, its short cases stay sharp. A kernel of one shape has no such cases.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from oracle.expect.error_model import ErrorModel
from oracle.expect.estimate import NO_ERROR, Error, Estimate
from oracle.expect.operand import greatest, magnitude, read
from oracle.expect.precision import BASIC_UNITS, Precision
from oracle.expect.probing import change
from oracle.expect.tracer import Axes, Function, Sum, Tracer
from oracle.model.tensor import Array

_LOOSE_SHARE, _LOOSE_ROUNDINGS = 2.0**-10, 16
"""A bound is loose if its median passes this share of a typical value, and so many of the tensors' roundings."""
_FEW_ELEMENTS = 1024
_RUNS = {True: (8, 8), False: (4, 12)}
"""By whether a result has few elements: the runs, and how many times its own deviation in them an element may err."""
_TIMES_THE_LARGEST = 2
"""Any element may also err by so many times the largest deviation of all, since its own may cancel by chance."""


def sharpen(results: Sequence[Estimate], run: Callable[[Tracer], list[Array]], precision: Precision) -> None:
    """Lowers the errors of the results that have a loose one. `run` gives the reference's results under a tracer."""
    loose = [at for at, result in enumerate(results) if _is_loose(result, precision)]
    if not loose:
        return
    count, times = _RUNS[min(results[at].value.size for at in loose) < _FEW_ELEMENTS]
    try:
        samples = [run(_Erring(precision, seed)) for seed in range(count)]
    except Exception:
        return  # An error has led the reference to where it refuses to go on.
    for at in loose:
        result = results[at]
        deviations = np.array([change(sample[at], result.value) for sample in samples])
        own = np.sqrt(np.square(deviations).mean(0))
        sampled = np.maximum(times * own, _TIMES_THE_LARGEST * greatest(deviations[np.isfinite(deviations)]))
        sampled = np.where(np.isfinite(result.value), sampled, np.nan)
        result.error = Error(np.where(np.isfinite(sampled), np.fmin(result.bound(), sampled), result.bound()))


def _is_loose(result: Estimate, precision: Precision) -> bool:
    if result.value.dtype != np.float64 or not result.value.size:
        return False
    typical = math.sqrt(np.square(magnitude(result.value)[0]).mean())
    return not np.median(result.bound()) <= max(_LOOSE_SHARE, _LOOSE_ROUNDINGS * precision.storage_unit) * typical


class _Erring(ErrorModel):
    """Each step's error is drawn and added to its value. One that has no limit makes a NaN."""

    def __init__(self, precision: Precision, seed: int) -> None:
        super().__init__(precision)
        self._rng = np.random.default_rng(seed)

    def _drawn(self, x: Estimate) -> Estimate:
        if x.value.dtype != np.float64 or not (error := read(x).error):
            return x
        # A hash of the value, from -1 to 1, since equal values round alike.
        own = x.value.view(np.int64) * (self._rng.integers(2**63) | 1) / 2.0**63
        noise = error.systematic * (own + self._rng.uniform(-1, 1) * np.sign(x.value)) / 2
        if error.variance is not None:
            noise = noise + own * np.sqrt(3 * error.variance)
        value = np.where(np.isfinite(error.radius), x.value + np.clip(noise, -error.radius, error.radius), np.nan)
        return replace(x, value=np.where(np.isinf(x.value), x.value, value), error=None, origin=None)

    def handed_back(self, x: Estimate) -> Estimate:
        """It has been rounded, but may now overflow the tensors' dtype."""
        return replace(x, pending=self._pending(wide=x.wide)._replace(unit=0)) if x.value.dtype == np.float64 else x

    def step(self, name: str, function: Function, operands: Sequence[Estimate]) -> Estimate:
        return self._drawn(super().step(name, function, operands))

    def softmax(self, x: Estimate, axes: Axes) -> Estimate:
        """Scores whose error is already drawn must still count as computed, which a kernel may do twice."""
        return self._drawn(super().softmax(replace(x, error=x.error or NO_ERROR), axes))

    def opaque(self, function: Callable[..., Sequence[Array]], operands: Sequence[Estimate]) -> list[Estimate]:
        return list(map(self._drawn, super().opaque(function, operands)))

    def sum(self, summed: Sum) -> Estimate:
        """An addition in order rounds its term to the steps of the sum so far, which here are those of the total."""
        result = super().sum(summed)
        if len(summed.operands) == len(summed.axes) == 1 and result.error and not summed.scattered:
            terms, axes = read(self._drawn(summed.operands[0])), summed.axes[0]
            total = terms.size.sum(axes, keepdims=True)
            peak = (total + np.abs(np.where(terms.size > 0, terms.value, 0).sum(axes, keepdims=True))) / 2
            grid = self._rng.uniform(1, 2) * self.precision.unit * peak + self.precision.tiny
            result.value = np.asarray(summed.compute(np.rint(terms.value / grid) * grid))
            fixed = BASIC_UNITS * self.precision.unit * summed.compute(terms.size)
            result.error = Error(np.where(np.isfinite(result.error.radius), fixed, np.nan))
        return self._drawn(result)
