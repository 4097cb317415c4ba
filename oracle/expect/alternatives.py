"""Asks a kernel about some elements of its result: which are copies, and what else an allowance admits there."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from oracle.model.case import Case
from oracle.model.tensor import Array


def copied(case: Case, positions: Array) -> Array:
    """Which of the elements at these flat positions keep the bits of a NaN."""
    if case.kernel.copies is None:
        return np.zeros(len(positions), bool)
    return np.asarray(case.kernel.copies(_picker(case, positions), *case.plain_args()))


def alternatives(case: Case, allowance: str, positions: Array) -> Iterable[Array]:
    """The other values that the kernel admits at these flat positions, under this allowance."""
    function = case.kernel.alternatives.get(allowance)
    return function(_picker(case, positions), *case.plain_args()) if function else ()


def _picker(case: Case, positions: Array) -> Callable[[Any], Array]:
    shape = case.reference_answer.outputs[0].shape or (1,)
    index = np.unravel_index(positions, shape)
    return lambda array: np.broadcast_to(array, shape)[index]
