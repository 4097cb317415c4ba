"""Which cases to leave unrun, where each costs a restart or a compilation."""

import itertools
from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass

from oracle.case import Case
from oracle.tensor import Tensor

Labels = frozenset[str]

_PREDICTABLE_SECONDS = 2.0
_ANY_SECONDS = 15.0


@dataclass
class _Deaths:
    common: Labels
    count: int = 0
    seconds: float = 0.0
    shunned: bool = False


class Quarantine:
    """Shuns the cases that have all that a run of deaths had in common.

    It does so soon if those labels predict a death, and otherwise only once the deaths have cost much time.
    """

    def __init__(self) -> None:
        self._deaths: dict[Hashable, _Deaths] = {}

    def shuns(self, labels: Labels) -> bool:
        return any(deaths.shunned and deaths.common <= labels for deaths in self._deaths.values())

    def record(self, group: Hashable, labels: Labels, seconds: float, tried: Counter[Labels]) -> None:
        deaths = self._deaths.setdefault(group, _Deaths(labels))
        deaths.common &= labels
        deaths.count += 1
        deaths.seconds += seconds
        alike = sum(count for other, count in tried.items() if deaths.common <= other)
        deaths.shunned = deaths.seconds > (_PREDICTABLE_SECONDS if 3 * deaths.count >= alike else _ANY_SECONDS)


class ShapeBudget:
    """Spends a number of compilations on the signatures that bring new tags, or at first new pairs of tags."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._signatures: set[Hashable] = set()
        self._reached: set[Hashable] = set()

    def admits(self, case: Case) -> bool:
        signature = tuple(
            (value.dtype, value.shape, value.layout.strides) if isinstance(value, Tensor) else repr(value)
            for value in case.inputs
        )
        labels = sorted({case.kind, *case.tags})
        pairs = list(itertools.combinations(labels, 2))
        if signature not in self._signatures:
            wanted = pairs if 2 * len(self._signatures) < self._limit else labels
            if len(self._signatures) >= self._limit or self._reached.issuperset(wanted):
                return False
            self._signatures.add(signature)
        self._reached.update(labels, pairs)
        return True
