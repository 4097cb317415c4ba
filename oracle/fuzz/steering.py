"""An endless stream of one kernel's cases, which lingers where it finds new combinations of tags."""

import itertools
import math
from collections import deque
from collections.abc import Iterator

from oracle.case import Case
from oracle.errors import UsageError
from oracle.generate.recipe import plan_size, realize
from oracle.generate.stream import CHOICE_BYTES, decoder, random_plans
from oracle.kernel import Plan, Rng, Spec

Combination = tuple[str, ...]
"""Three tags that one case had at once. Whole sets of tags would be too many to remember."""

_DATA_SEEDS = 4
"""Cases made from one drawn structure, since a draw costs as much as a few cases. As many come from the sweeps."""
_POOL = 128
_MUTATED_SHARE = 0.6
_MAX_OVERSIZED = 10_000


class Steering:
    def __init__(self, spec: Spec, rng: Rng, max_elements: float = math.inf) -> None:
        self._spec, self._rng, self._max_elements = spec, rng, max_elements
        self._decode, self._unsteered = decoder(spec), random_plans(spec, rng)
        self._pool: deque[bytes] = deque(maxlen=_POOL)
        """The latest choices that reached something new."""
        self.reached: set[Combination] = set()
        self.news: list[Combination] = []
        """Those reached since the caller last cleared this list."""

    def __iter__(self) -> Iterator[Case]:
        swept, oversized = self._swept(), 0
        while oversized < _MAX_OVERSIZED:
            plan, choices = self._draw()
            oversized += 1
            for source in (*[plan] * _DATA_SEEDS, *itertools.islice(swept, _DATA_SEEDS)):
                if case := self._case(source):
                    oversized = 0
                    if self._is_new(case) and source is plan and choices:
                        self._pool.append(choices)
                        choices = b""
                    yield case
        raise UsageError(f"no case of {self._spec.name} has at most {self._max_elements} elements")

    def _draw(self) -> tuple[Plan, bytes]:
        rng = self._rng
        choices = bytearray(rng.bytes(CHOICE_BYTES))
        if self._pool and rng.random() < _MUTATED_SHARE:
            parent = bytearray(self._pool[int(rng.integers(len(self._pool)))])
            for at in rng.integers(0, len(parent), rng.integers(1, 6)):
                parent[at] = rng.integers(256)
            choices[: len(parent)] = parent
        return self._decode(bytes(choices)) or (next(self._unsteered), b"")

    def _swept(self) -> Iterator[Plan]:
        """The sweeps, with their share of large cases, anew each time round."""
        while plans := list(self._spec.sweep(self._rng)):
            yield from (plans[index] for index in self._rng.permutation(len(plans)))

    def _case(self, plan: Plan) -> Case | None:
        case = realize(self._spec, plan, self._rng)
        return case if plan_size(case.inputs) <= self._max_elements and case.size <= self._max_elements else None

    def _is_new(self, case: Case) -> bool:
        new = set(itertools.combinations(sorted(case.tags | {case.kind}), 3)) - self.reached
        self.reached |= new
        self.news += new
        return bool(new)
