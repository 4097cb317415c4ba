"""What a case exercises: the things that a port may branch on, or get wrong."""

import itertools
import math
import re
import warnings
from collections.abc import Hashable, Iterator

import numpy as np

from oracle.case import Case
from oracle.generate.values import edges
from oracle.tags import LAYOUT_TAGS, layout_tags
from oracle.tensor import Array, Shape, Tensor, bits

Feature = tuple[Hashable, ...]

_WIDEST_VECTOR = 6
"""As a power of two, in elements. Longer cases cost much room, so only their magnitude is a feature."""


def features(case: Case) -> set[Feature]:
    """A result of few distinct values hides a misplaced element, so it earns nothing for its shape or layout."""
    tags = sorted({case.kind, *case.tags})
    found: set[Feature] = {("tag", tag) for tag in tags} | set(_attributes(case))
    result = case.expected
    if result is None or not result.size:
        return found | set(_outline(case)) | {("no data", *pair) for pair in _pairs(set(tags) - LAYOUT_TAGS)}
    found |= {*_values(case, result), *_mistakes(case, result)}
    if len(np.unique(bits(result))) >= min(math.ceil(result.size / 3), 2 if result.dtype.kind == "b" else 12):
        found |= {("tags", *pair) for pair in _pairs(set(tags))} | set(_geometry(case, result))
    return found


def _pairs(tags: set[str]) -> Iterator[tuple[str, str]]:
    """High ranks count as one."""
    return itertools.combinations(sorted({re.sub(r"^rank-[5-9]$", "high-rank", tag) for tag in tags}), 2)


def _band(length: int) -> tuple[int, int]:
    """The nearest power of two, and whether the length is just under it, at it, just past it or elsewhere."""
    power = min(round(math.log2(max(length, 1))), _WIDEST_VECTOR)
    return power, length - 2**power if abs(length - 2**power) < 2 else 2


def _pattern(shape: Shape) -> Shape:
    return tuple(min(size, 2) for size in shape)


def _named(case: Case) -> Iterator[tuple[str, Tensor]]:
    arguments = zip(case.spec.params, case.inputs, strict=True)
    return ((name, value) for name, value in arguments if isinstance(value, Tensor))


def _outline(case: Case) -> Iterator[Feature]:
    """For a refusal or an empty result: where the zeros and ones lie, and how the shapes compare."""
    sizes = [tensor.size for tensor in case.tensors]
    yield "sizes", case.kind, *(int(np.sign(a - b)) for a, b in itertools.combinations(sizes, 2))
    for name, tensor in _named(case):
        yield "outline", case.kind, name, _pattern(tensor.shape[-3:])


def _geometry(case: Case, result: Array) -> Iterator[Feature]:
    """Lengths around each vector width, crossed with the dtype, the broadcast and the layout."""
    dtype, row = result.dtype.name, result.shape[-1] if result.ndim else 1
    stretched = tuple((tensor.size == 1, _pattern(tensor.shape[-2:])) for tensor in case.tensors)
    past_vector = row * result.itemsize > 32
    yield "magnitude", (result.size - 1).bit_length()
    yield "row magnitude", (row - 1).bit_length(), result.size > row
    yield "length", result.itemsize, _band(result.size)
    yield "row", _band(row), result.size > row
    yield "stretched", stretched, past_vector
    if result.ndim < 5:
        yield "pattern", *(_pattern((1,) * (result.ndim - tensor.ndim) + tensor.shape) for tensor in case.tensors)
    yield "ranks", *(min(tensor.ndim, 5) for tensor in case.tensors)
    yield from (("vector", tag, dtype) for tag in case.tags - LAYOUT_TAGS if past_vector and "rank" not in tag)
    for name, tensor in _named(case):
        yield from (("layout", name, tag, min(tensor.ndim, 3), past_vector) for tag in layout_tags(tensor))


def _values(case: Case, result: Array) -> Iterator[Feature]:
    """Each edge value in each argument and in the result; and, apart, as the only value of an argument."""
    for name, data in (*((name, tensor.data) for name, tensor in _named(case)), ("", result)):
        present = np.unique(bits(data))
        for edge in np.intersect1d(present, bits(edges(data.dtype))).tolist():
            yield "edge", name, data.dtype.name, edge
        if len(present) == 1 and result.size > 1 and data.flat[0] in (0, 1, -1):
            yield "uniform", name, data.dtype.name, int(present[0]), data.size > 1, bool(case.tags & {"nan", "inf"})


def _attributes(case: Case) -> Iterator[Feature]:
    """Text as it is, a float by its dtype and magnitude, and an integer by its magnitude."""
    for (name, param), value in zip(case.spec.params.items(), case.inputs, strict=True):
        if param == "float":
            yield "attribute", name, case.tensors[0].dtype.name, math.copysign(1, value), math.frexp(value)[1]
        elif param in ("int", "ints"):
            for entry in value if param == "ints" else [value]:
                yield "attribute", name, case.kind, entry < 0, entry.bit_length()
        elif param in ("str", "bool"):
            yield "attribute", name, value, case.kind


def _mistakes(case: Case, result: Array) -> Iterator[Feature]:
    """The kernel's likely mistakes that change this result."""
    with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
        for name, mistake in case.spec.mistakes.items():
            try:
                got = np.asarray(mistake(*case.plain_args()))
            except (ArithmeticError, LookupError, TypeError, ValueError):
                continue
            alike = (got.shape, got.dtype) == (result.shape, result.dtype)
            if not (alike and ((bits(got) == bits(result)) | ((got != got) & (result != result))).all()):
                yield "mistake", name, result.dtype.name, result.size * result.itemsize > 64
