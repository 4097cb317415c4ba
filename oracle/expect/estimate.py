"""A value that the reference computed, and how far from it a right kernel can be."""

from dataclasses import dataclass, replace
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from oracle.model.tensor import Array, DType, Shape, finfo

SIGMAS = 6
"""Noise stays within so many standard deviations."""
_LEAST_VARIANCE = 1e-300
"""Below this a variance may have underflowed, and only the worst case counts."""


class Format(NamedTuple):
    """What storing a value does to it."""

    unit: float
    """The greatest relative error."""
    floor: float
    """The greatest error where it underflows."""
    max: float
    """Above this it may become infinite."""


@cache
def format_of(dtype: DType, *, flushes: bool = False) -> Format:
    limits = finfo(dtype)
    unit = limits.eps / 2
    return Format(unit, limits.tiny * (1 if flushes else unit), limits.max * (1 + unit / 2))


class Error(NamedTuple):
    """For each element, the error is at most `radius`. It is also at most `bias`, plus noise of this `variance`.

    Noise is independent from one element to the next, so it partly cancels in a sum. Without a `variance`, all of the
    radius is bias. An infinite radius means that a kernel may have overflowed, and a NaN that it may give anything.
    """

    radius: Array
    bias: Any = None
    variance: Any = None

    @property
    def arrays(self) -> tuple[Array, ...]:
        return self[:1] if self.variance is None else self

    @property
    def systematic(self) -> Array:
        return self.radius if self.variance is None else self.bias

    def bound(self) -> Array:
        if self.variance is None:
            return self.radius
        likely = self.bias + SIGMAS * np.sqrt(self.variance + _LEAST_VARIANCE)
        return np.where((likely < self.radius) & (self.radius < np.inf), likely, self.radius)

    def shared(self) -> "Error":
        """For a value that is used many times, whose error therefore does not cancel."""
        return Error(self.bound())

    def scaled(self, slope: Array) -> "Error":
        if self.variance is None:
            return Error(self.radius * slope)
        return Error(self.radius * slope, self.bias * slope, self.variance * slope * slope)

    def plus(self, other: "Error | None") -> "Error":
        """The two may be correlated in any way."""
        if other is None:
            return self
        if self.variance is None and other.variance is None:
            return Error(self.radius + other.radius)
        if self.variance is None or other.variance is None:
            variance = other.variance if self.variance is None else self.variance
        else:
            variance = np.square(np.sqrt(self.variance) + np.sqrt(other.variance))
        return Error(self.radius + other.radius, self.systematic + other.systematic, variance)

    def rounded(self, most: Array, coherence: float) -> "Error":
        """With one more rounding, of at most `most`. Its share `coherence` is the same in many elements."""
        variance = most * most / 4
        bias = self.systematic + coherence * most if coherence else self.systematic
        return Error(self.radius + most, bias, variance if self.variance is None else self.variance + variance)

    def where(self, mask: Array, radius: Any) -> "Error":
        """With this radius instead, at the mask."""
        fills = radius, radius, 0
        return Error(*(np.where(mask, fill, array) for fill, array in zip(fills, self.arrays, strict=False)))

    def expanded(self, shape: Shape, count: int = 1) -> tuple[Array, ...]:
        """At least `count` arrays, each of this shape."""
        arrays = self.arrays if len(self.arrays) >= count else (self.radius, self.radius, np.zeros(()))
        return tuple(np.asarray(each) if each.shape == shape else np.broadcast_to(each, shape) for each in arrays)


NO_ERROR = Error(np.zeros(()))


class Rivals(NamedTuple):
    """The first and the last index that a kernel may give, which is closer than a radius can say."""

    first: Array
    last: Array


@dataclass(slots=True, eq=False)
class Estimate:
    """Without an `error`, a kernel has this very value. The error's arrays broadcast to the value's shape."""

    value: Array
    error: Error | None = None
    pending: Format | None = None
    """A kernel may store it so before it uses it. A result is rounded only once, so this is not yet in `error`."""
    least: float = -np.inf
    """No kernel's value is below this, whatever its error. That keeps a variance from being negative."""
    wide: bool = False
    """The reference has cast it up, so it may not overflow the tensors' dtype."""
    terms: int = 0
    """If it is a sum: of how many terms."""
    factors: float = 0.0
    """If it is a product or a quotient: the most that some of its factors can come to."""
    exponential: float = np.inf
    """If it is made of exponentials by sums and products: above what size they have overflowed."""
    origin: Any = None
    """What it was made from while it may still become a softmax, or the `Rivals` of an index."""

    def bound(self) -> Array:
        return np.broadcast_to((self.error or NO_ERROR).bound(), self.value.shape)

    @property
    def in_doubt(self) -> bool:
        return self.error is not None and bool(self.error.radius.any())


class Buffer:
    """The memory under a tensor and its views. Errors lie in arrays of the same layout, so a view needs no rule."""

    __slots__ = ("_written", "whole")

    def __init__(self, whole: Estimate) -> None:
        if not whole.value.flags.c_contiguous:
            whole = replace(whole, value=whole.value.copy())
        self.whole, self._written = whole, False

    def read(self, view: Array) -> Estimate:
        whole = self.whole
        if view is whole.value and not self._written:
            return whole
        if whole.error is None:
            return replace(whole, value=view)
        if not self._written:
            whole.error = Error(*(np.asarray(each, order="C") for each in whole.error.expanded(whole.value.shape)))
        parts = [self._like(view, array) for array in whole.error.arrays]
        error = Error(*(map(np.array, parts) if self._written else parts))
        repeats = any(stride == 0 and size > 1 for stride, size in zip(view.strides, view.shape, strict=True))
        in_order = view.size == whole.value.size and view.flags.c_contiguous
        return replace(
            whole, value=view, error=error.shared() if repeats else error, origin=whole.origin if in_order else None
        )

    def write(self, view: Array, key: Any, new: Estimate) -> None:
        """As `view[key] = new`. A rounding that is pending on `new` counts only if this replaces the whole."""
        whole = self.whole
        view[key] = new.value
        if key is ... and view is whole.value and new.value.shape == view.shape:
            self.whole, self._written = replace(new, value=view), False
            return
        error = whole.error
        if error or new.error:
            count = max(len(each.arrays) for each in (error, new.error) if each)
            if not (self._written and error and len(error.arrays) == count):
                arrays = (error or NO_ERROR).expanded(whole.value.shape, count)
                error = Error(*(np.array(each, order="C") for each in arrays))
            for array, part in zip(error.arrays, (new.error or NO_ERROR).expanded(new.value.shape, count), strict=True):
                self._like(view, array)[key] = part
        self.whole, self._written = Estimate(whole.value, error, whole.pending, wide=whole.wide), True

    def _like(self, view: Array, array: Array) -> Array:
        if not view.size:
            return np.zeros(view.shape)
        start = view.__array_interface__["data"][0] - self.whole.value.__array_interface__["data"][0]
        scale = array.itemsize // view.itemsize
        return np.ndarray(view.shape, array.dtype, array, start * scale, [stride * scale for stride in view.strides])
