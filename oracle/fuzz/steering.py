"""An endless stream of one kernel's cases, steered toward combinations of features that it has not reached.

Those lie beside the pairs of features that are seldom seen, so it varies the choices that last drew such a pair.
It does so only as fresh choices stop finding new pairs, since until then those find more.
"""

import itertools
import math
from collections import Counter
from collections.abc import Iterator, Sequence

from oracle.declare.drawing import CHOICE_BYTES
from oracle.declare.kernel import Kernel
from oracle.expect.solve import solve
from oracle.generate.data import realize
from oracle.generate.decoding import decoder
from oracle.generate.plan import Plan
from oracle.generate.stream import Stream
from oracle.model.arguments import Rng
from oracle.model.case import Case
from oracle.model.errors import UsageError
from oracle.model.features import Features, features, pairs
from oracle.model.tags import DTYPE_TAGS
from oracle.run.definitions import space_of

_DATA_SEEDS = 4
"""Cases made from one drawn structure, since a draw costs as much as a few cases. As many come from the sweeps."""
_SWEPT_IN_A_ROW = 16
_FIRST_CASES = 200
"""These are all random. A campaign thus starts at once, and keeps to a short time."""
_TOURNAMENT = 24
"""Of this many pairs, the rarest is pursued."""
_MUTATED_SHARE = 0.6
_MEMORY = 50
_MAX_OVERSIZED = 10_000


class Steering:
    def __init__(self, kernel: Kernel, seed: int, max_elements: float = math.inf, extended: Sequence[str] = ()) -> None:
        self._kernel, self._max_elements, self._extended = kernel, max_elements, extended
        self._decode, self._stream = decoder(space_of(kernel), extended), Stream(space_of(kernel), seed, sweeps=False)
        self._seen = Counter[Features]()
        self._choices: dict[Features, bytes] = {}
        """For each pair of features, what last drew it."""
        self._is_fresh, self._fresh_yield = True, 1.0
        """Of the latest cases from fresh choices, the share that brought a new pair."""

    def cases(self, rng: Rng) -> Iterator[Case]:
        """Each job of a campaign calls this once, with a generator of its own."""
        self._rng = rng
        self._unsteered = map(self._stream.plan, itertools.count(int(rng.integers(2**40))))
        swept, oversized = self._swept(), 0
        while oversized < _MAX_OVERSIZED:
            plan, choices = self._draw()
            oversized += 1
            for source in (*[plan] * _DATA_SEEDS, *itertools.islice(swept, _DATA_SEEDS)):
                if case := self._case(source):
                    oversized = 0
                    if choices and source is plan:
                        self._note(case, choices)
                    yield case
        raise UsageError(f"no case of {self._kernel.name} has at most {self._max_elements} elements")

    def _draw(self) -> tuple[Plan, bytes]:
        rng = self._rng
        choices = bytearray(rng.bytes(CHOICE_BYTES))
        self._is_fresh = not self._choices or rng.random() >= _MUTATED_SHARE * (1 - self._fresh_yield)
        if not self._is_fresh:
            known = list(self._choices)
            rare = min((known[index] for index in rng.integers(0, len(known), _TOURNAMENT)), key=self._seen.__getitem__)
            parent = bytearray(self._choices[rare])
            for at in rng.integers(0, len(parent), rng.integers(1, 6)):
                parent[at] = rng.integers(256)
            choices[: len(parent)] = parent
        return self._decode(bytes(choices)) or (next(self._unsteered), b"")

    def _swept(self) -> Iterator[Plan]:
        """The sweeps, with their share of large cases, each time from another seed."""
        yield from itertools.islice(self._unsteered, _FIRST_CASES)
        while (stream := Stream(space_of(self._kernel), int(self._rng.integers(2**40)), sampled=self._extended)).pins:
            for start in self._rng.permutation(range(0, len(stream.pins), _SWEPT_IN_A_ROW)).tolist():
                yield from map(stream.plan, range(start, start + _SWEPT_IN_A_ROW))
        yield from self._unsteered

    def _case(self, plan: Plan) -> Case | None:
        if plan.size > self._max_elements:
            return None
        case = solve(realize(self._kernel, plan._replace(seed=int(self._rng.integers(2**32)))))
        return case if case.size <= self._max_elements else None

    def _note(self, case: Case, choices: bytes) -> None:
        dtype = case.tags & DTYPE_TAGS
        drawn = [pair | dtype for pair in pairs(features(case) - dtype)]
        if self._is_fresh:
            self._fresh_yield += (any(pair not in self._seen for pair in drawn) - self._fresh_yield) / _MEMORY
        self._seen.update(drawn)
        self._choices |= dict.fromkeys(drawn, choices)
