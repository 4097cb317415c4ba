"""Few, small cases that together have every feature of a default check's cases."""

import heapq
import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from oracle.case import Case
from oracle.export.features import Feature, features
from oracle.generate.recipe import Recipe, realize
from oracle.generate.stream import check_plans, generator
from oracle.kernel import Spec
from oracle.tensor import DENSE, Tensor

_SEED = 0
_RANDOM_PLANS = 200
_OVERHEAD_BYTES = 150
"""What a case costs beside its data."""


class Form(NamedTuple):
    """What the cases of a format may be like."""

    max_bytes: int
    """Of one tensor."""
    strided: bool
    holds: Callable[[Case], bool] = lambda _: True


def select(spec: Spec, form: Form, wanted: Callable[[Case], bool]) -> list[Case]:
    """Smallest first."""
    fitting = filter(form.holds, _candidates(spec, form.max_bytes, form.strided))
    candidates = [case for case in fitting if case.kind != "limit" and wanted(case)]
    return sorted(_cover(candidates), key=lambda case: sum(_sizes(case)))


def _candidates(spec: Spec, max_bytes: int, strided: bool) -> Iterator[Case]:
    rng = generator(spec, _SEED, "export")
    for plan in check_plans(spec, _SEED, _RANDOM_PLANS, sweeps=True, exhaustive=False, huge=False):
        recipes = [part for part in plan if isinstance(part, Recipe)] if isinstance(plan, tuple) else []
        if any(math.prod(recipe.shape) * np.dtype(recipe.dtype).itemsize > max_bytes for recipe in recipes):
            continue
        drawn = realize(spec, plan, rng)
        inputs = tuple(_written_out(value, strided) if isinstance(value, Tensor) else value for value in drawn.inputs)
        case = Case(spec, inputs)
        # The first test spares the reference a large broadcast of small inputs.
        if math.prod(spec.out_shape(*inputs) or ()) <= max_bytes and max(_sizes(case)) <= max_bytes:
            yield case


def _written_out(tensor: Tensor, strided: bool) -> Tensor:
    return Tensor.of(tensor.values, tensor.layout if strided else DENSE._replace(offset=tensor.layout.offset))


def _sizes(case: Case) -> list[int]:
    result = case.answer.values
    return [*(tensor.data.nbytes for tensor in case.tensors), 0 if result is None else result.nbytes]


def _cover(cases: Sequence[Case]) -> Iterator[Case]:
    """Greedy set cover: the most new features for each byte, and the earlier case on a tie."""
    offered = [features(case) for case in cases]
    costs = [_OVERHEAD_BYTES + sum(_sizes(case)) for case in cases]
    covered: set[Feature] = set()
    # A case's worth only falls as others are taken, so a stale entry is rated again only when it reaches the top.
    heap = sorted((-len(offered[index]) / costs[index], index) for index in range(len(cases)))
    while heap:
        rating, index = heapq.heappop(heap)
        offered[index] -= covered
        current = -len(offered[index]) / costs[index]
        if current == rating:
            covered |= offered[index]
            yield cases[index]
        elif offered[index]:
            heapq.heappush(heap, (current, index))
