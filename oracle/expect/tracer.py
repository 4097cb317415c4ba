"""The few kinds of step that a reference is made of, whichever framework it is written in."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from oracle.expect.estimate import Estimate
from oracle.model.tensor import Array, DType, is_float

Axes = tuple[int, ...]
Function = Callable[..., Any]
"""From NumPy arrays to a NumPy array."""


class Sum(NamedTuple):
    """A sum, or a sum of products: `compute` is linear in each operand, and has no negative coefficient."""

    compute: Function
    operands: Sequence[Estimate]
    axes: Sequence[Axes] = ()
    """For each operand, the axes that the sum runs along. There are none where that is hard to tell."""
    terms: int = 0
    """In each element of the result, or 0 where that varies or is hard to tell."""
    running: bool = False
    """Whether the result has each partial sum, as that of `cumsum` does."""
    scattered: bool = False
    """Whether the terms are added into a tensor, as by atomic additions, so that each partial sum is stored."""


def values_of(operands: Sequence[Estimate]) -> list[Array]:
    return [operand.value for operand in operands]


class Tracer:
    """This one computes values only, with every float in float64. `ErrorModel` also carries their errors."""

    steps = 0
    is_fused = False
    """Whether the steps are now those of one fused operator."""

    @contextmanager
    def fusing(self) -> Iterator[None]:
        was_fused, self.is_fused = self.is_fused, True
        try:
            yield
        finally:
            self.is_fused = was_fused

    def given(self, values: Array) -> Estimate:
        """An argument of the reference."""
        return Estimate(self.widened(np.array(values)))

    def foreign(self, values: Any) -> Estimate:
        """A number or an array that no step made: a constant, or the result of code that cannot be traced."""
        return Estimate(self.widened(np.asarray(values)))

    def escape(self, x: Estimate) -> None:
        """It goes to code that cannot be traced."""

    def decide(self, x: Estimate) -> None:
        """The reference branches on it, or takes a shape from it."""

    def widened(self, values: Array) -> Array:
        return values.astype(np.float64) if values.dtype != np.float64 and is_float(values.dtype) else values

    def handed_back(self, x: Estimate) -> Estimate:
        """The result of a fused operator, which returns to the tensors' dtype."""
        return x

    def stored(self, x: Estimate) -> Estimate:
        """As a kernel has it when it reads it back."""
        return x

    def cast(self, x: Estimate, dtype: DType) -> Estimate:
        return Estimate(x.value.astype(np.float64 if is_float(dtype) else dtype))

    def step(self, name: str, function: Function, operands: Sequence[Estimate]) -> Estimate:
        """Element by element. `name` is that of NumPy's ufunc if there is one, or "where"."""
        return Estimate(self.widened(np.asarray(function(*values_of(operands)))))

    def sum(self, summed: Sum) -> Estimate:
        return Estimate(np.asarray(summed.compute(*values_of(summed.operands))))

    def select(self, function: Function, x: Estimate) -> Estimate:
        """Some of the values, by their order: a maximum or a sort. No result falls when a value rises."""
        return Estimate(np.asarray(function(x.value)))

    def rank(self, indices: Array, x: Estimate, axis: int) -> Estimate:
        """Indices that the order of `x` along the axis gave, as `argmax` and `argsort` do. They have that axis too."""
        return Estimate(indices)

    def move(self, function: Function, operands: Sequence[Estimate]) -> Estimate:
        """Copies of elements, and zeros: a concatenation, a gather or a padding."""
        return Estimate(np.asarray(function(*values_of(operands))))

    def misplaced(self, result: Estimate, sources: Sequence[Estimate], doubt: Array) -> Estimate:
        """Where an index is in doubt, the result may be any element of the sources."""
        return result

    def softmax(self, x: Estimate, axes: Axes) -> Estimate:
        shifted = x.value - x.value.max(axes, keepdims=True, initial=-np.inf)
        weights = np.exp(shifted)
        total = Sum(lambda each: each.sum(axes, keepdims=True), [Estimate(weights)], [axes], terms_along(weights, axes))
        return Estimate(np.asarray(weights / self.sum(total).value))

    def opaque(self, function: Callable[..., Sequence[Array]], operands: Sequence[Estimate]) -> list[Estimate]:
        """Any other function. It has a list of results."""
        return [Estimate(self.widened(np.asarray(result))) for result in function(*values_of(operands))]


def terms_along(values: Array, axes: Axes) -> int:
    count = 1
    for axis in axes:
        count *= values.shape[axis]
    return count
