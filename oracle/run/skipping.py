"""Which cases to leave unrun, where each costs a restart, a compilation or much time."""

import bisect
import math
from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np

from oracle.generate.cost import counted_axes
from oracle.model.case import Case
from oracle.model.features import data_features, features, pairs
from oracle.model.tags import FORM_TAGS
from oracle.model.tensor import Array, DType, Shape
from oracle.targets.supervised import signature

Labels = frozenset[str]

_PREDICTABLE_SECONDS = 2.0
_ANY_SECONDS = 15.0
_REMEMBERED = 5000

_SIZES = (64, 400, 5000, 50_000)
_SHARES = (0.3, 0.45, 0.6, 0.75, 1.0)
"""What may be spent on the cases up to each of the sizes, and in all. Cases come from small to large."""
_LEAST_SHARE, _SHARE_FOR_A_NEW_FEATURE = 0.005, 0.3
_FIRST_COMPILATIONS = 3
"""These are not rationed, since no share of a small budget comes to a whole one."""
_PATIENCE = 5
"""So many cases passed over in a row double the share."""

_SLOW_CALL, _SLOW_IN_ALL = 0.004, 1.0
"""A target is slow once its calls have taken so many seconds on average, and in all."""
_LEAST_GROWING_SHARE = 0.1
_TIMEOUT_MARGIN = 6


@dataclass
class _Deaths:
    common: Labels
    count: int = 0
    seconds: float = 0.0
    excluded: bool = False


class Quarantine:
    """Excludes the cases that have all that a run of deaths had in common.

    It does so soon if those labels predict a death, and otherwise only once the deaths have cost much time.
    """

    def __init__(self) -> None:
        self._deaths: dict[Hashable, _Deaths] = {}
        self._tried = Counter[Labels]()

    def note(self, labels: Labels) -> None:
        """Of a case that ran. A campaign would in time see every set of labels, so the old ones are forgotten."""
        if len(self._tried) > _REMEMBERED:
            self._tried.clear()
        self._tried[labels] += 1

    def excludes(self, labels: Labels) -> bool:
        return any(deaths.excluded and deaths.common <= labels for deaths in self._deaths.values())

    def record(self, group: Hashable, labels: Labels, seconds: float) -> None:
        deaths = self._deaths.setdefault(group, _Deaths(labels))
        deaths.common &= labels
        deaths.count += 1
        deaths.seconds += seconds
        alike = sum(count for other, count in self._tried.items() if deaths.common <= other)
        deaths.excluded = deaths.seconds > (_PREDICTABLE_SECONDS if 3 * deaths.count >= alike else _ANY_SECONDS)


class Ration:
    """Spends an amount of seconds or compilations on the cases that bring most that is new.

    A case may take the share of what is left that its pairs of features are new. So while much is left every case runs,
    and the rest waits for cases unlike any before. Each case that is passed over makes the wait less choosy.
    """

    def __init__(self, total: float) -> None:
        self.total, self.spent, self._passed_over = total, 0.0, 0
        self._reached: set[Hashable] = set()

    def admits(self, case: Case, cost: float) -> bool:
        data = set(data_features(case))
        present = features(case) | data
        combinations = pairs(present)
        least = _LEAST_SHARE if present <= self._reached else _SHARE_FOR_A_NEW_FEATURE
        share = max(len(combinations - self._reached) / len(combinations), least) * (1 + self._passed_over / _PATIENCE)
        # A kind of case that has not run yet may borrow from the next size.
        band = bisect.bisect(_SIZES, case.size) + (not (case.labels - FORM_TAGS) | data <= self._reached)
        left = self.total * _SHARES[min(band, len(_SIZES))] - self.spent
        if cost > max(left, 0) * min(share, 1):
            self._passed_over += 1
            return False
        self._passed_over = 0
        self._reached.update(combinations, present)
        return True


class Compilations:
    """The budget of a target that compiles for each new signature."""

    def __init__(self, limit: int) -> None:
        self._ration, self._compiled = Ration(limit), set[Hashable]()

    def admits(self, case: Case) -> bool:
        key = signature(case.inputs)
        is_free = key in self._compiled or len(self._compiled) < min(self._ration.total, _FIRST_COMPILATIONS)
        if admitted := self._ration.admits(case, not is_free):
            self._compiled.add(key)
            self._ration.spent = len(self._compiled)
        return admitted


class Pace:
    """Times a target. A slow one gets the cases that its `seconds` afford, and none that would run into its timeout."""

    def __init__(self, seconds: float, timeout: float) -> None:
        self._ration, self._timeout, self._calls = Ration(seconds), timeout, 0
        self._dtypes: set[DType] = set()
        self._timed: Array | None = None
        """A row for each timed case: the logarithms of its seconds, and of its `_extents`."""

    @property
    def is_slow(self) -> bool:
        return self._ration.spent > max(_SLOW_IN_ALL, _SLOW_CALL * self._calls)

    def spend(self, case: Case, seconds: float) -> None:
        """The first call in each dtype is free, since it may have compiled the kernel."""
        if (dtype := case.tensors[0].dtype) in self._dtypes:
            self._ration.spent += seconds
            self._calls += 1
        self._dtypes.add(dtype)

    def restart(self) -> None:
        """The target's process may have been replaced, so its next calls load and compile again."""
        self._dtypes.clear()

    def learn(self, case: Case, seconds: float) -> None:
        """The target computed this case in no more than so many seconds."""
        row = np.log([[max(seconds, 1e-6), *_extents(case)]])
        self._timed = row if self._timed is None else np.concatenate([self._timed[-_REMEMBERED:], row])

    def admits(self, case: Case) -> bool:
        seconds = self._foreseen(case)
        return seconds < _SLOW_CALL or (seconds < self._longest() and self._ration.admits(case, seconds))

    def _longest(self) -> float:
        """A forecast may be several times too low, and a call that reached the timeout would be blamed as a hang."""
        quickest = math.inf if self._timed is None else math.exp(self._timed[:, 0].min())
        return max(self._timeout / _TIMEOUT_MARGIN, min(4 * quickest, self._timeout))

    def _foreseen(self, case: Case) -> float:
        """Takes time to grow no faster than each axis, or than the largest tensor.

        Each timed case then gives a limit, and the least holds. So it learns what is cheap: under Triton's
        interpreter long rows are, and many rows are not. From the nearest case it goes further, and takes only what
        that one cost beyond the quickest to grow, or a target whose calls are all alike would get no large one.
        """
        if self._timed is None:
            return self._ration.spent / self._calls
        growth = np.maximum(np.log(_extents(case)) - self._timed[:, 1:], 0)
        seconds, factors = np.exp(self._timed[:, 0]), np.exp(np.maximum(growth[:, :-1].sum(axis=1), growth[:, -1]))
        nearest = factors.argmin()
        growing = max(seconds[nearest] - seconds.min(), _LEAST_GROWING_SHARE * seconds[nearest])
        return float(min((seconds * factors).min(), seconds[nearest] + growing * (factors[nearest] - 1)))


def _extents(case: Case) -> list[int]:
    """The size of each declared axis. A group of axes gives the number of its rows and their length.

    A kernel with a strategy declares none, so its largest tensor stands in as a group. That tensor's size comes last.
    """
    kernel = case.kernel
    sizes = (kernel.signature.bind(kernel.named(case.inputs)) or {}) if kernel.strategy is None else {}
    largest = max([each.shape for each in case.tensors] + [out.shape for out in case.answer.outputs], key=math.prod)
    names = [] if kernel.strategy is not None else counted_axes(kernel.signature)
    shapes = [sizes.get(name, largest if name in kernel.signature.groups else 1) for name in names]
    parts = (part for shape in shapes or [largest] for part in _rows_and_length(shape))
    return [*(max(abs(math.prod(part)), 1) for part in parts), max(math.prod(largest), 1)]


def _rows_and_length(size: object) -> tuple[Shape, Shape]:
    shape = size if isinstance(size, tuple) else (size,) if isinstance(size, int) else ()
    return shape[:-1], shape[-1:]
