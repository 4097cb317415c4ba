"""Which cases to leave unrun, where each costs a restart or a compilation."""

import itertools
from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass

from oracle.case import Case
from oracle.targets.supervised import signature

Labels = frozenset[str]

_PREDICTABLE_SECONDS = 2.0
_ANY_SECONDS = 15.0
_RECURRING = 5
_SAMPLED = 64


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
    """Spends a number of compilations where they buy most.

    A third goes to signatures that recur, since those carry the sweeps of values, and to a sample of the others.
    The rest goes to those that bring new pairs of tags, but for a reserve for new single tags, which may come late.
    """

    def __init__(self, limit: int) -> None:
        self._for_recurring = limit // 3
        self._for_novel = limit - self._for_recurring
        self._reserve = limit // 6
        self._admitted: set[Hashable] = set()
        self._seen, self._offered = Counter[Hashable](), 0
        self._reached: set[Hashable] = set()

    def admits(self, case: Case) -> bool:
        key, labels = signature(case.inputs), sorted({case.kind, *case.tags})
        pairs = list(itertools.combinations(labels, 2))
        if key not in self._admitted:
            self._seen[key] += 1
            self._offered += 1
            if self._for_novel and not self._reached.issuperset(pairs if self._for_novel > self._reserve else labels):
                self._for_novel -= 1
            elif self._for_recurring and (self._seen[key] >= _RECURRING or self._offered % _SAMPLED == 0):
                self._for_recurring -= 1
            else:
                return False
            self._admitted.add(key)
        self._reached.update(labels, pairs)
        return True
