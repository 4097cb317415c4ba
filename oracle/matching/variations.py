"""Other data and layouts for the float tensors of one call, the most telling first."""

import itertools
import math
import textwrap
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from oracle.declare.kernel import Kernel
from oracle.expect.evaluation import arguments, plain_results
from oracle.expect.solve import solve
from oracle.generate import views
from oracle.generate.data import filled
from oracle.generate.families import rounded_families
from oracle.generate.plan import Recipe, View
from oracle.generate.values import ANY_TENSOR, Domain, Extreme, Fill, Positional
from oracle.model.arguments import Args, Rng
from oracle.model.case import Call, Case
from oracle.model.errors import ReferenceFailed
from oracle.model.tensor import DENSE, Array, DType, Layout, Shape, Tensor, is_float

GIVEN = "the given arguments"
_SPARSE_VALUES = 1024


def _sparse(rng: Rng, shape: Shape, domain: Domain) -> Array:
    """So few values that even the longest sum has a tight bound. The last element is one of them."""
    kept = rng.random(shape) * math.prod(shape) < _SPARSE_VALUES
    kept.flat[-1] = True
    return np.where(kept, _PLAIN(rng, shape, domain), 0)


_FAMILIES = rounded_families(ANY_TENSOR) | {"sparse": [Positional(_sparse)]}
_PLAIN = _FAMILIES["plain"][0]
_INCOMING = (_PLAIN, _PLAIN, _FAMILIES["tiny"][-1], _PLAIN, _PLAIN, _FAMILIES["large"][0], _FAMILIES["tiny"][0])
_FIRST_FAMILIES = ("sparse", "offset", "large offset", "large", "tiny", "narrow spread", "large last term")
_VIEWS = ("transposed", "padded", "stepped", "misaligned", "expanded", "channels last", "reversed")


class Variation(NamedTuple):
    description: str
    case: Case


def variations(given: Case, count: int, weights: Sequence[int], rng: Rng) -> Iterator[Variation]:
    """Of the first `count` arguments and the `weights`, where the reference stays as finite as in the given call."""
    names = list(given.kernel.params)
    if weights and (case := _with_other_weights(given, weights, rng)):
        who = textwrap.shorten(", ".join(names[at] for at in weights), 80, placeholder=" ...")
        yield Variation(f"other values in the weights whose elements were all alike ({who})", case)
    yield Variation("a second call, after one on other data", solve(Call(given.kernel, given.inputs, repeat=True)))
    floats = [at for at, value in enumerate(given.inputs) if isinstance(value, Tensor) and is_float(value.dtype)]
    floats = [at for at in floats if at < count and given.inputs[at].size]
    for places in [floats, *([at] for at in floats if len(floats) > 1)] if floats else ():
        who = ", ".join(names[at] for at in places)
        for fill, view in itertools.zip_longest(_fills(), _VIEWS):
            if case := _with_data(given, places, fill[1], rng):
                yield Variation(f"other data ({fill[0]}) in {who}", case)
            if view and (case := _with_view(given, places, view, rng)):
                yield Variation(f"a {view} view of {who}", case)


def with_incoming(kernel: Kernel, forward: Case, rng: Rng, turn: int) -> Case | None:
    """The case of the gradient. Its incoming gradients take turns in their layout and in their size."""
    outputs = [out for out in forward.answer.outputs if is_float(out.values.dtype)]
    chosen = [[], [View("one value")], [View("transposed")]][turn % 3]
    fill = _INCOMING[turn % len(_INCOMING)]
    incoming = [_tensor(out.values.dtype, out.shape, fill, views.layout_of(out.shape, chosen), rng) for out in outputs]
    unused = turn // 4 % len(outputs) if turn % 4 == 3 and len(outputs) > 1 else None
    return _solved(kernel, (*forward.inputs, *(None if at == unused else each for at, each in enumerate(incoming))))


def _fills() -> Iterator[tuple[str, Fill]]:
    """Each family once, before any has its second variant."""
    names = dict.fromkeys((*_FIRST_FAMILIES, *_FAMILIES))
    for turn in range(max(map(len, _FAMILIES.values()))):
        fills = ((name, fill) for name in names for fill in _FAMILIES.get(name, [])[turn : turn + 1])
        yield from (pair for pair in fills if not isinstance(pair[1], Extreme))


def _tensor(dtype: DType, shape: Shape, fill: Fill, layout: Layout, rng: Rng) -> Tensor:
    with np.errstate(all="ignore"):
        return filled(Recipe(dtype, shape, fill, layout), Domain(dtype, ANY_TENSOR, (), 2.0**-60, 2.0**50), rng)


def _with_data(given: Case, places: list[int], fill: Fill, rng: Rng) -> Case | None:
    """An infinity or a NaN stays where it is, as in a mask. If the reference needs it, values keep their signs."""
    drawn = {at: _tensor(given.inputs[at].dtype, given.inputs[at].shape, fill, DENSE, rng).values for at in places}
    for keeps_signs in (False, True):
        inputs = list(given.inputs)
        for at, new in drawn.items():
            old = given.inputs[at].values
            inputs[at] = Tensor.of(np.where(np.isfinite(old), np.copysign(new, old) if keeps_signs else new, old))
        if (case := _solved(given.kernel, tuple(inputs))) and _stays_finite(case, given):
            return case
    return None


def _with_other_weights(given: Case, places: Sequence[int], rng: Rng) -> Case | None:
    """Each element moves by up to a half, or by half of its size, so that a variance stays positive."""
    inputs = list(given.inputs)
    for at in places:
        old = given.inputs[at].values.astype(np.float64)
        moved = old + rng.uniform(-0.5, 0.5, old.shape) * np.where(old, old, 1)
        inputs[at] = Tensor.of(moved.astype(given.inputs[at].dtype))
    case = _solved(given.kernel, tuple(inputs))
    return case if case and _stays_finite(case, given) else None


def _with_view(given: Case, places: list[int], kind: str, rng: Rng) -> Case | None:
    if kind == "reversed" and given.kernel.framework == "torch":
        return None
    inputs = list(given.inputs)
    for at in places:
        tensor, view = given.inputs[at], View(kind, 0 if kind == "expanded" else -1, int(rng.integers(720)))
        layout = views.layout_of(tensor.shape, [view], writable=at in given.kernel.mutated)
        firsts = tuple(slice(None if step else 1) for step in layout.strides or ())
        inputs[at] = Tensor.of(np.broadcast_to(tensor.values[firsts], tensor.shape), layout)
    if all(inputs[at].layout in (given.inputs[at].layout, DENSE) for at in places):
        return None
    case = _solved(given.kernel, tuple(inputs))
    return case if case and _stays_finite(case, given) else None


def _solved(kernel: Kernel, inputs: Args) -> Case | None:
    try:
        case = solve(Call(kernel, inputs))
    except ReferenceFailed:
        return None
    return case if case.answer.outputs else None


def _stays_finite(case: Case, given: Case) -> bool:
    """In float64, and also as the reference runs in the tensors' own dtypes."""
    try:
        with np.errstate(all="ignore"):
            as_it_runs = plain_results(case.kernel, arguments(case.inputs))
    except Exception:
        return False
    return all(
        (np.isfinite(values) | (values.shape == old.shape and ~np.isfinite(old.array))).all()
        for new, own, old in zip(case.answer.outputs, as_it_runs, given.answer.outputs, strict=True)
        for values in (new.array, own)
    )
