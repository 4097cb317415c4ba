"""What a kernel may branch on in a case. The report counts it, and export, fuzzing and rationing seek what is new."""

import bisect
import itertools
import math
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from oracle.model.case import Case
from oracle.model.tags import DTYPE_TAGS, layout_tags
from oracle.model.tensor import DENSE, Tensor, is_float

Features = frozenset[Hashable]
"""Tags, and tuples such as ("x", "reversed") or ("row", 3)."""

_LEAST_SAMPLE, _SAMPLE = 8, 64
_SCALES, _SPREADS = (0, 2.0**-11, 2.0**-4, 2.0**4, 2.0**8, 2.0**14), (0, 2.0**-10, 2.0**-7, 2.0**-3)

_known = WeakKeyDictionary[Case, Features]()
"""So that several targets share the work."""


def features(case: Case) -> Features:
    """The class and tags, each tensor's layout, the sizes of the largest, and the kind of each attribute.

    It reads no data, so it costs the same for every case.
    """
    if (known := _known.get(case)) is None:
        known = _known[case] = case.labels.union(_of_arguments(case))
    return known


def _of_arguments(case: Case) -> list[Hashable]:
    found: list[Hashable] = []
    size, row = -1, 1
    for name, value in zip(case.kernel.params, case.inputs, strict=True):
        if not isinstance(value, Tensor):
            found += [(name, kind) for kind in _kinds(value)]
            continue
        if value.alias or value.layout != DENSE:
            # A layout that did not reach the target is no longer among the case's tags.
            found += [(name, tag) for tag in layout_tags(value) if tag in case.tags]
        if (elements := value.size) > size:
            size, row = elements, value.shape[-1] if value.shape else 1
    if size:
        found += [("row", _magnitude(row)), ("rows", _magnitude(size // row)), ("row multiple", math.gcd(row, 8))]
    return found


def data_features(case: Case) -> Iterator[Hashable]:
    """In each dtype: how large a float tensor's first values are, and how little they differ for their size.

    Overflow depends on the one, and cancellation on the other.
    """
    for name, value in zip(case.kernel.params, case.inputs, strict=True):
        if isinstance(value, Tensor) and is_float(value.dtype) and value.size >= _LEAST_SAMPLE:
            with np.errstate(invalid="ignore"):
                sample = value.data[:_SAMPLE].astype(np.float64)
            sample = np.append(sample[np.isfinite(sample)], [0] * (not np.isfinite(sample).any()))
            largest = float(np.abs(sample).max())
            dtype = value.dtype if value is case.tensors[0] else None
            yield name, dtype, "scale", bisect.bisect_left(_SCALES, largest)
            yield name, dtype, "spread", bisect.bisect_left(_SPREADS, np.ptp(sample / (largest or 1)))


def pairs(found: Features) -> set[Features]:
    return set(map(frozenset, itertools.combinations(found, 2)))


def _magnitude(number: int) -> int:
    """0 for 1, and then one more for each factor of four."""
    return number.bit_length() // 2


def _kinds(attribute: Any) -> Iterator[Hashable]:
    if isinstance(attribute, list):
        yield from (kind for entry in attribute for kind in _kinds(entry))
    elif isinstance(attribute, float):
        yield (attribute < 0, _magnitude(abs(math.frexp(attribute)[1]))) if attribute else "zero"
    elif isinstance(attribute, int) and not isinstance(attribute, bool):
        yield (attribute < 0, _magnitude(attribute.bit_length())) if attribute else "zero"
    else:
        yield attribute


class Coverage:
    """The combinations of a dtype with two other features that some case had."""

    def __init__(self) -> None:
        self._partners = defaultdict[Features, defaultdict[Hashable, set[Hashable]]](lambda: defaultdict(set))
        """By dtype and feature: the features that a case had with it, itself among them."""

    def update(self, cases: Iterable[Features]) -> None:
        for found in cases:
            dtype = found & DTYPE_TAGS
            partners, others = self._partners[dtype], found - dtype
            for feature in others:
                partners[feature].update(others)

    def __or__(self, other: "Coverage") -> "Coverage":
        both = Coverage()
        for dtype, partners in (*self._partners.items(), *other._partners.items()):
            for feature, others in partners.items():
                both._partners[dtype][feature].update(others)
        return both

    def __len__(self) -> int:
        return sum(len(others) - 1 for partners in self._partners.values() for others in partners.values()) // 2
