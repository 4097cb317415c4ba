"""The generated cases of one kernel, in batches."""

import itertools
import time
from collections.abc import Iterator, Sequence
from functools import cached_property

from oracle.declare.kernel import Kernel
from oracle.generate.costly import fits_memory
from oracle.generate.plan import Pins
from oracle.generate.stream import MEMORY_BOUND, Stream
from oracle.model.case import Case
from oracle.run.batches import MAX_CASES, Batch, cut
from oracle.run.budget import Budget
from oracle.run.definitions import space_of
from oracle.run.executor import Executor

_SORTED_CASES = 2000
"""Random cases beyond these are drawn as they are needed."""
_OPENING_CASES, _OPENING_SIZES = 72, (40, 300)


class KernelCases:
    """The generated cases of one kernel. They are planned on first use.

    To list the sweeps takes longer than to find most faults, so some small random cases open the check.
    """

    def __init__(self, kernel: Kernel, budget: Budget, executors: Sequence[Executor] = ()) -> None:
        self.kernel, self._budget, self._executors = kernel, budget, executors
        self._extended = [name for executor in executors for name in executor.asked_dtypes]
        # What a budget of compilations admits depends on all earlier cases, so one job sees them all, well mixed.
        self._alone = any(budget.max_shapes(executor) is not None for executor in executors)
        opens = budget.sweeps and kernel.strategy is None and not (budget.own or self._alone)
        self._opening_count = min(budget.cases, _OPENING_CASES) if opens else 0
        self.too_large = 0
        """The cases that memory had no room for."""

    @cached_property
    def _opening(self) -> Stream:
        seed = self._budget.seed + 2**32  # The other random cases must not repeat these.
        turns = itertools.cycle([*self.kernel.dtypes, *self._extended])
        sizes = itertools.islice(itertools.cycle(_OPENING_SIZES), self._opening_count)
        pins = [Pins(dtype=next(turns), size=size) for size in sorted(sizes)]
        return Stream(space_of(self.kernel), seed, sweeps=False, own=pins)

    @cached_property
    def stream(self) -> Stream:
        """The cases that follow the opening."""
        budget, executors, space = self._budget, self._executors, space_of(self.kernel)
        if budget.own:
            return Stream(space, budget.seed, sweeps=False, own=budget.own.pins[self.kernel.name])
        return Stream.shared(
            space,
            budget.seed,
            count=min(budget.cases, _SORTED_CASES) - self._opening_count,
            sweeps=budget.sweeps,
            exhaustive=budget.exhaustive,
            huge=budget.huge,
            extended=self._extended,
            sampled=[name for name in self.kernel.extended if any(name in each.extended_dtypes for each in executors)],
        )

    def opens_with(self, count: int) -> bool:
        """Whether so many cases come before any sweep is listed. `stream` and `len` would then take a while."""
        return bool(self._opening_count) and count <= self._opening_count

    def dtypes(self, *, swept: bool) -> set[str]:
        pinned = {pins.dtype for pins in (self.stream if swept else self._opening).pins}
        return pinned & {*self.kernel.dtypes, *self.kernel.extended}

    def __len__(self) -> int:
        unsorted = 0 if self._budget.own else max(self._budget.cases - _SORTED_CASES, 0)
        return self._opening_count + len(self.stream.pins) + unsorted

    def __iter__(self) -> Iterator[Case]:
        return (case for _, batch in self.batches() for case in batch.cases)

    def batches(self) -> Iterator[tuple[float, Batch]]:
        """Each with the share of the cases that are done with it. The opening's shares go from -1 to 0."""
        name, count, deadline = self.kernel.name, self._opening_count, time.monotonic() + self._budget.seconds
        for turn, places in enumerate(cut(pins.size for pins in self._opening.pins)):
            yield (
                places.stop / count - 1,
                Batch(name, self._cases(self._opening, places), turn, urgent=places.stop == count),
            )
        stream, total = self.stream, len(self) - count
        for turn, places in enumerate(cut(stream.pins_at(index).size for index in range(total))):
            huge = stream.pins_at(places[-1]).size >= MEMORY_BOUND
            job = 0 if huge else sum(name.encode()) if self._alone else turn
            yield places.stop / total, Batch(name, self._cases(stream, places), job)
        for start in itertools.count(total, MAX_CASES // 8):
            if self._budget.own or time.monotonic() >= deadline:
                break
            yield 1, Batch(name, self._cases(stream, range(start, start + MAX_CASES // 8)))
        yield 1, Batch(name, (), last=True)

    def _cases(self, stream: Stream, indices: Sequence[int]) -> Iterator[Case]:
        fitting = [index for index in indices if fits_memory(stream.space, stream.pins_at(index))]
        self.too_large += len(indices) - len(fitting)
        yield from stream.cases(fitting)
