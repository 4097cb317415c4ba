"""What a case adds to an export: its features, and what only its data shows.

An export must catch with few cases what a check catches with many. So beside the pairs of features, it asks for each
edge value, each length around a vector's width, each kind of refusal and each known mistake.
"""

import itertools
import math
import re
import warnings
from collections.abc import Hashable, Iterator
from functools import cache

import numpy as np

from oracle.expect.case_tags import argument_tags
from oracle.generate.values import dtype_edges
from oracle.model.case import Call, Case
from oracle.model.features import features, pairs
from oracle.model.tags import LARGE, LAYOUT_TAGS, layout_tags
from oracle.model.tensor import DTYPE_NAMES, Array, DType, Shape, Tensor, bits

Offer = Hashable

_NOT_PAIRED = {f"rank-{rank}" for rank in range(5, 33)}
_WIDEST_VECTOR = 6
"""As a power of two, in elements. Longer cases cost much room, so only their magnitude counts."""


@np.errstate(all="ignore")
def offers(case: Case) -> set[Offer]:
    """Only a telling result earns anything for its shape or layout."""
    present = features(case)
    found: set[Offer] = {*case.labels, *_attribute_magnitudes(case)}
    result = case.answer.outputs[0].array if case.answer.outputs else None
    if result is None or not result.size:
        return (
            found | set(_outline(case)) | {("no data", pair) for pair in pairs(case.labels - _NOT_PAIRED - LAYOUT_TAGS)}
        )
    found |= {*_values(case, result), *_mistakes(case, result)}
    if is_telling(result):
        found |= {*pairs(present - _NOT_PAIRED), *_geometry(case, result)}
    return found


def size_offers(case: Call) -> set[Offer]:
    """For a case that is there for its size: what a port may choose a blocked or threaded path by.

    They follow from the inputs, so that the reference runs only on the cases that are taken.
    """
    shape = (case.kernel.output_shapes(case.inputs) or [case.tensors[0].shape])[0]
    size, row = math.prod(shape), shape[-1] if shape else 1
    if size % 16 == 0:
        return set()  # It leaves no remainder to get wrong.
    with np.errstate(all="ignore"):
        traits: set[Hashable] = {case.tensors[0].dtype.name, len(shape), *argument_tags(case)}
    traits.add(tuple((tensor.size == 1, _pattern(tensor.shape[-2:])) for tensor in case.tensors))
    traits.update((name, tag) for name, tensor in _named(case) for tag in layout_tags(tensor))
    return {
        ("magnitude", size.bit_length()),
        ("input magnitude", max(tensor.size for tensor in case.tensors).bit_length()),
        ("rows", (size // row).bit_length() // 2, row.bit_length() // 2),
        *(("trait", trait) for trait in traits if size >= LARGE),
    }


def is_telling(result: Array) -> bool:
    """A result of few distinct values hides a misplaced element."""
    return len(np.unique(bits(result))) >= min(math.ceil(result.size / 3), 2 if result.dtype.kind == "b" else 12)


def _band(length: int) -> tuple[int, int]:
    """The nearest power of two, and whether the length is just under it, at it, just past it or elsewhere."""
    power = min(round(math.log2(max(length, 1))), _WIDEST_VECTOR)
    return power, length - 2**power if abs(length - 2**power) < 2 else 2


def _pattern(shape: Shape) -> Shape:
    return tuple(min(size, 2) for size in shape)


def _named(case: Call) -> Iterator[tuple[str, Tensor]]:
    arguments = zip(case.kernel.params, case.inputs, strict=True)
    return ((name, value) for name, value in arguments if isinstance(value, Tensor))


def _outline(case: Case) -> Iterator[Offer]:
    """For a refusal or an empty result: where the zeros and ones lie, and how the shapes compare."""
    sizes = [tensor.size for tensor in case.tensors]
    yield "sizes", case.kind, *(int(np.sign(a - b)) for a, b in itertools.combinations(sizes, 2))
    for name, tensor in _named(case):
        yield "outline", case.kind, name, _pattern(tensor.shape[-3:])
    if not case.answer.outputs:
        yield from _near_misses(case)


def _near_misses(case: Case) -> Iterator[Offer]:
    """For a refusal: how the other shapes and lists lie against the axes of the first tensor, counted from the last."""
    dims = case.tensors[0].shape[::-1]
    yield "reason", re.sub(r"[-\d]+|\(.*?\)|\[.*?\]", "", case.answer.why), *(min(t.ndim, 2) for t in case.tensors)
    for name, value in list(zip(case.kernel.params, case.inputs, strict=True))[1:]:
        entries = value.shape if isinstance(value, Tensor) else value if isinstance(value, list) else None
        if entries is not None:
            yield "refused ranks", name, min(len(dims), 5), min(len(entries), 5)
            for axis, (dim, entry) in enumerate(zip(dims, entries[::-1], strict=False)):
                yield "refused extent", name, min(axis, 3), max(-2, min(entry - dim, 2)), max(-2, min(entry, 2))


def _geometry(case: Case, result: Array) -> Iterator[Offer]:
    """Lengths around each vector width, crossed with the dtype, the broadcast and the layout."""
    dtype, row = DTYPE_NAMES[result.dtype], result.shape[-1] if result.ndim else 1
    stretched = tuple((tensor.size == 1, _pattern(tensor.shape[-2:])) for tensor in case.tensors)
    past_vector = row * result.itemsize > 32
    yield "magnitude", (result.size - 1).bit_length()
    yield "row magnitude", (row - 1).bit_length(), result.size > row
    yield "length", result.itemsize, _band(result.size)
    yield "row", _band(row), result.size > row
    yield "remainder", row % 16, row > 16
    yield "stretched", stretched, past_vector
    if result.ndim < 5:
        yield "pattern", *(_pattern((1,) * (result.ndim - tensor.ndim) + tensor.shape) for tensor in case.tensors)
    else:
        extents = zip(*(_pattern((1,) * (result.ndim - t.ndim) + t.shape) for t in case.tensors), strict=False)
        yield "merged axes", len(list(itertools.groupby(axis for axis in extents if 2 in axis)))
    yield "ranks", *(min(tensor.ndim, 5) for tensor in case.tensors)
    yield from (("vector", tag, dtype) for tag in case.tags - LAYOUT_TAGS if past_vector and "rank" not in tag)
    for name, tensor in _named(case):
        dense_rows = (tensor.layout.strides or (1,))[-1] == 1
        for tag in layout_tags(tensor):
            yield "layout", name, tag, min(tensor.ndim, 3), past_vector
            yield "long layout", name, tag, tensor.size >= 2**_WIDEST_VECTOR, len({t.shape for t in case.tensors})
            yield "layout of rows", name, tag, dense_rows, tensor.size < result.size
    for name, tensor in _named(case):
        if tensor.alias:
            yield "alias", name, tensor.alias.start > 0, tensor.shape == case.inputs[tensor.alias.position].shape
    yield "layouts", tuple(frozenset(layout_tags(tensor)) - {"misaligned"} for tensor in case.tensors)


@cache
def _edge_bits(dtype: DType) -> frozenset[int]:
    return frozenset(bits(dtype_edges(dtype)).tolist())


def _values(case: Case, result: Array) -> Iterator[Offer]:
    """Each edge value in each argument and in the result; and, apart, as the only value of an argument."""
    for name, data in (*((name, tensor.data) for name, tensor in _named(case)), ("", result)):
        present, dtype = set(bits(data).reshape(-1).tolist()), DTYPE_NAMES[data.dtype]
        yield from (("edge", name, dtype, edge) for edge in present & _edge_bits(data.dtype))
        if len(present) == 1 and result.size > 1 and data.flat[0] in (0, 1, -1):
            yield "uniform", name, dtype, *present, data.size > 1, bool(case.tags & {"nan", "inf"})


def _attribute_magnitudes(case: Case) -> Iterator[Offer]:
    for name, value in zip(case.kernel.params, case.inputs, strict=True):
        for entry in value if isinstance(value, list) else [value]:
            if isinstance(entry, float):
                yield name, case.tensors[0].dtype.name, math.copysign(1, entry), math.frexp(entry)[1]
            elif isinstance(entry, int | str):
                yield name, case.kind, (entry < 0, entry.bit_length()) if isinstance(entry, int) else entry


def _mistakes(case: Case, result: Array) -> Iterator[Offer]:
    """The kernel's likely mistakes that change this result."""
    args, dtype, right = case.plain_args(), DTYPE_NAMES[result.dtype], result.tobytes()
    nan = np.isnan(result)
    with warnings.catch_warnings(action="ignore"):
        for name, mistake in case.kernel.likely_causes.items():
            try:
                got = np.asarray(mistake(*args))
            except (ArithmeticError, LookupError, TypeError, ValueError):
                continue
            alike = (got.shape, got.dtype) == (result.shape, result.dtype)
            if alike and got.tobytes() == right:
                continue
            if not (alike and nan.any() and ((bits(got) == bits(result)) | (nan & np.isnan(got))).all()):
                yield "mistake", name, dtype, result.nbytes > 64
