"""The cases of a check. Each depends on the seed, the kernel and its own index alone."""

import bisect
import copy
import itertools
import zlib
from collections.abc import Collection, Hashable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from random import Random
from typing import Any

import numpy as np
from hypothesis import strategies as st

from oracle.declare.drawing import CHOICE_BYTES, DrewNothing, extremes, from_bytes, seeded
from oracle.declare.kernel import Kernel
from oracle.declare.solver import plain_sizes
from oracle.generate import costly
from oracle.generate.data import drawn_ahead, realize
from oracle.generate.plan import Pins, Plan
from oracle.generate.saturation import unsaturated
from oracle.generate.space import Space
from oracle.generate.strategy import BUDGETS, draw_plan, drawn_arguments, in_other_dtype, listed_cases
from oracle.generate.sweep import Sweep
from oracle.generate.sweeps import RULES
from oracle.generate.value_sweeps import every_family
from oracle.model.arguments import Rng
from oracle.model.case import Call, Case

MEMORY_BOUND = 2**28
"""From this many elements, a case must fit in the free memory, and so runs on one target at a time."""
_SIZE_STEPS = (64, 400, 5000, 50_000, 250_000)
"""Cases run in the order of these, and are shuffled in between, so that each kind comes early."""
_DRAWN_AT_ONCE = 16
"""To start Hypothesis costs as much as to draw a plan, so one example holds several."""
_KEPT_BLOCKS = 2000
_SAMPLED_SHARE = 3
_KEPT_FOR_A_GRADIENT = 24
"""Of each rule, in each dtype. A case of a gradient costs several of the forward pass, whose check has them all."""
_SATURATED_ONE_IN = 6
"""One case in so many stays as it is, however much of its result is saturated."""
_latest: dict[Hashable, "Stream"] = {}


class Stream:
    """`pins` has the sweeps and `count` random cases, small before large. Indices past it give more random ones.

    Of the kernel's extended dtypes, those in `extended` are swept as its own are. Those in `sampled` share a
    part of one sweep.
    """

    def __init__(
        self,
        space: Space,
        seed: int,
        *,
        count: int = 0,
        sweeps: bool = True,
        exhaustive: bool = False,
        huge: bool = False,
        extended: Collection[str] = (),
        sampled: Collection[str] = (),
        own: Sequence[Pins] = (),
    ) -> None:
        self.space, self.kernel, self._seed = space, space.kernel, seed
        kernel, self._random = space.kernel, Random(seed)
        self._dtypes = [*kernel.dtypes, *(name for name in kernel.extended if name in extended)]
        self._at_once = 1 if kernel.strategy is not None else _DRAWN_AT_ONCE
        self._blocks: dict[int, list[Plan]] = {}
        pins = list(self._swept([name for name in sampled if name not in extended])) if sweeps else []
        pins += map(self._unpinned, range(count))
        runs = _alike_in_runs(pins)
        self._random.shuffle(runs)
        self.pins = sorted([*itertools.chain(*runs), *own], key=lambda each: bisect.bisect(_SIZE_STEPS, each.size))
        if exhaustive:
            self.pins += listed_cases(kernel, kernel.exhaustive_cases, np.random.default_rng(seed))
            self.pins += (pins for sweep in self._sweeps(self._dtypes) for pins in costly.exhaustive(sweep))
        if huge and self._dtypes:
            narrowest = min(
                kernel.dtypes,
                key=lambda name: (np.dtype(name).itemsize, name == "bool" and len(kernel.signature.tensors) > 1),
            )
            for sweep in self._sweeps(self._dtypes):
                self.pins += costly.huge(sweep, is_narrowest=sweep.dtype == narrowest)

    @classmethod
    def shared(cls, space: Space, seed: int, **options: Any) -> "Stream":
        """Kernels that are declared alike, such as `and`, `or` and `xor`, share their plans. The latest are kept."""
        kernel = space.kernel
        if kernel.strategy is not None:
            return cls(space, seed, **options)
        key = (
            repr((space.signature, space.cost.terms, kernel.extended, seed, options)),
            kernel.special_cases,
            kernel.exhaustive_cases,
        )
        if key not in _latest:
            _latest.clear()
            _latest[key] = cls(space, seed, **options)
        stream = copy.copy(_latest[key])
        stream.space, stream.kernel = space, kernel
        return stream

    def pins_at(self, index: int) -> Pins:
        return self.pins[index] if index < len(self.pins) else self._unpinned(index)

    def plan(self, index: int) -> Plan:
        block, place = divmod(index, self._at_once)
        if block not in self._blocks:
            if len(self._blocks) >= _KEPT_BLOCKS:
                self._blocks.clear()
            self._blocks[block] = self._drawn_block(block)
        return self._blocks[block][place]

    def _drawn_block(self, block: int) -> list[Plan]:
        def plans(draw: st.DrawFn, *, ahead: bool = False) -> list[Plan]:
            drawn: list[Plan] = []
            for index in range(block * self._at_once, (block + 1) * self._at_once):
                pins = self.pins_at(index)
                if pins.follows and drawn and _shared_choices(self.pins[index - 1]) == _shared_choices(pins):
                    drawn.append(in_other_dtype(self.space, drawn[-1], np.dtype(pins.dtype)))
                else:
                    drawn.append(draw_plan(draw, self.space, pins, self._dtypes))
            return [drawn_ahead(self.kernel, plan, draw) if ahead else plan for plan in drawn]

        # If a user's strategy rejects its choices, each plan's `Drawn` arguments get an example of their own.
        rng = np.random.default_rng([self._seed, block])
        if self.space.signature.drawn and (found := from_bytes(partial(plans, ahead=True), rng.bytes(CHOICE_BYTES))):
            return found[0]
        return seeded(plans, rng, self.kernel.name, edges=self._at_once == 1)

    def call(self, index: int) -> Call:
        plan = self.plan(index)
        try:
            return realize(self.kernel, plan)
        except DrewNothing:
            if self.pins_at(index).sizes:
                raise
        # Hypothesis has room for a few thousand choices, so a `Drawn` argument may not fit a long axis.
        signature = self.space.signature
        return realize(
            self.kernel, self.space.plain_plan(plain_sizes(signature, 5), plan.parts[signature.first].dtype, index)
        )

    def cases(self, indices: Iterable[int]) -> Iterator[Case]:
        """All the calls are made before any is answered, which is quicker since the code stays in the cache."""
        for index, call in [(index, self.call(index)) for index in indices]:
            case = self.space.answer(call)
            yield unsaturated(self.space, self.plan(index), case) if index % _SATURATED_ONE_IN else case

    def _unpinned(self, number: int) -> Pins:
        return Pins(size=BUDGETS[number * 13 % len(BUDGETS)])

    def _sweeps(self, dtypes: Sequence[str]) -> list[Sweep]:
        first = self._random.randrange(max(len(dtypes), 1))
        return [Sweep(self.space, name, turn, len(dtypes), self._random) for turn, name in enumerate(dtypes, first)]

    def _swept(self, sampled: Sequence[str]) -> Iterator[Pins]:
        kernel = self.kernel
        for sweep in self._sweeps(self._dtypes):
            for rule in RULES:
                kept = _KEPT_FOR_A_GRADIENT * (1 + (rule is every_family))
                yield from sweep.some(rule(sweep), kept) if kernel.signature.forward else rule(sweep)
        for at, rule in enumerate(RULES):
            # Listing a rule for each dtype would take longer than to run the few cases that are kept.
            for sweep in self._sweeps(
                [sampled[(at + self._seed + turn) % len(sampled)] for turn in range(2)] if sampled else []
            ):
                yield from (pins for pins in rule(sweep) if self._random.randrange(2 * _SAMPLED_SHARE) == 0)
        yield from (Pins(dtype=name, size=size) for name in sampled for size in BUDGETS)
        yield from listed_cases(kernel, kernel.special_cases, np.random.default_rng(self._seed))
        for name in (
            name for name, kind in kernel.params.items() if kernel.strategy is not None and kind in ("int", "float")
        ):
            # Random bytes seldom reach the upper end of a strategy's range.
            ends = extremes(partial(drawn_arguments, kernel=kernel), partial(_number, name))
            yield from (Pins(arguments=arguments) for arguments in ends)


def _shared_choices(pins: Pins) -> Hashable | None:
    """What is pinned beside the dtype, if the case has plain data and so one plan can serve several dtypes."""
    if pins.features is None or "values" in pins.features or pins.fills or pins.arguments or not pins.dtype:
        return None
    mappings = pins.sizes, pins.lengths, pins.ranks, pins.broadcast, pins.views
    others = pins.size, pins.full, pins.shortest, pins.whole_blocks, pins.alias, tuple(pins.features), repr(pins.long)
    return *(tuple(mapping.items()) for mapping in mappings), others


def _alike_in_runs(pins: Iterable[Pins]) -> list[list[Pins]]:
    """Those that differ only in their dtype follow each other. Large cases are few, so each keeps its own shape."""
    runs: list[list[Pins]] = []
    open_runs: dict[Hashable, list[Pins]] = {}
    for each in pins:
        run = open_runs.get(key := _shared_choices(each) if each.size < _SIZE_STEPS[3] else None)
        if key is None or run is None or run[-1].dtype == each.dtype:
            open_runs[key] = [each]
            runs.append(open_runs[key])
        else:
            run.append(replace(each, follows=True))
    return runs


def _number(name: str, arguments: dict[str, object]) -> float:
    return value if isinstance(value := arguments[name], int | float) else 0


def generator(kernel: Kernel, seed: int, purpose: str) -> Rng:
    return np.random.default_rng([seed, zlib.crc32(kernel.name.encode()), *purpose.encode()])
