"""Where the cases of a run come from. The commands differ in nothing else."""

import heapq
import itertools
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import ClassVar

from oracle.casefile.stored import StoredCase
from oracle.expect.solve import solve
from oracle.model.case import Case
from oracle.model.results import KernelResult, OutOfTime
from oracle.run.batches import Batch, Runs, cut
from oracle.run.budget import Budget
from oracle.run.evidence import shortfall, unchecked_dtypes
from oracle.run.executor import Executor
from oracle.run.generated import KernelCases
from oracle.run.kernel_run import KernelRun


@dataclass
class Source:
    """Stored cases, and then generated ones. Each job gets a copy, before `batches` is called."""

    command: ClassVar[str]
    shrinks: ClassVar[bool] = True
    endless: ClassVar[bool] = False

    kernels: Sequence[str]
    stored: Sequence[StoredCase]
    budget: Budget
    notes: list[str] = field(default_factory=list)

    def runs_of(self, executors: Sequence[Executor]) -> list[KernelRun]:
        """`executors` has one kernel's, on each target."""
        return list(map(KernelRun, executors))

    def batches(self, runs: Runs, job: int) -> Iterator[Batch]:
        for case in self.stored:
            yield Batch(case.kernel.name, _answered_anew(case), urgent=True, saved=True)
        if self.budget.time_limit:
            for run in itertools.chain(*runs.values()):
                run.limit_time(self.budget.time_limit)
        yield from self._generated(runs, job)

    def _generated(self, runs: Runs, job: int) -> Iterator[Batch]:
        return iter(())

    def progress(self, kernel: str, runs: Runs) -> tuple[str, int, int]:
        """What is going on, the steps done, and the steps in all or 0."""
        return kernel, runs[kernel][0].totals.offered, self._stored_counts[kernel]

    def account(self, run: KernelRun, result: KernelResult) -> None:
        """Add to the result of a kernel that ran to its end what was left out, and whether the rest is enough."""
        raise NotImplementedError

    @cached_property
    def _stored_counts(self) -> Counter[str]:
        return Counter(case.kernel.name for case in self.stored)


def _answered_anew(case: StoredCase) -> Iterator[Case]:
    """The user may have mended a reference since the case was saved with its answer."""
    yield solve(replace(case.read(), recorded=None))


class Replay(Source):
    """Stored cases alone, with the answers that their files give."""

    command, shrinks = "replay", False

    def batches(self, runs: Runs, job: int) -> Iterator[Batch]:
        for kernel in runs:
            cases = [case for case in self.stored if case.kernel.name == kernel]
            for places in cut(case.size for case in cases):
                solved = (solve(case.read()) for case in cases[places.start : places.stop])
                yield Batch(kernel, solved, last=places.stop == len(cases))

    def account(self, run: KernelRun, result: KernelResult) -> None:
        result.notes += [f"cases left out, {why.format(count)}" for why, count in run.totals.left_out.items()]
        result.shortfall = shortfall(run.totals, chosen=True)


class Check(Source):
    """Saved failures, a few small cases of every kernel, and then each kernel's from small to large."""

    command = "check"

    def runs_of(self, executors: Sequence[Executor]) -> list[KernelRun]:
        budget = self.budget
        seconds = budget.target_seconds(len(self.kernels) * len(executors))
        return [KernelRun(each, budget.max_shapes(each), seconds, exitfirst=budget.exitfirst) for each in executors]

    def batches(self, runs: Runs, job: int) -> Iterator[Batch]:
        self._cases = {
            kernel: KernelCases(each[0].executor.kernel, self.budget, [run.executor for run in each])
            for kernel, each in runs.items()
        }
        return super().batches(runs, job)

    def _generated(self, runs: Runs, job: int) -> Iterator[Batch]:
        """Every kernel's opening comes early, since the edit may have been to any of them.

        With a time limit, the kernels advance together, so that each has had its share whenever the time is up.
        """
        streams = [cases.batches() for cases in self._cases.values()]
        if self.budget.time_limit:
            yield from (batch for _, batch in heapq.merge(*streams, key=lambda pair: pair[0]))
            return
        for cases, stream in zip(self._cases.values(), streams, strict=True):
            for _, batch in stream if cases.opens_with(1) else ():
                yield batch
                if batch.urgent:
                    break
        yield from (batch for stream in streams for _, batch in stream)

    def progress(self, kernel: str, runs: Runs) -> tuple[str, int, int]:
        cases, done = self._cases[kernel], runs[kernel][0].totals.offered - self._stored_counts[kernel]
        return kernel, max(done, 0), 0 if done <= 0 or cases.opens_with(done) else len(cases)

    def account(self, run: KernelRun, result: KernelResult) -> None:
        budget, cases, totals = self.budget, self._cases[result.kernel], run.totals
        if budget.time_limit:
            done = totals.offered - self._stored_counts[result.kernel]
            swept = not cases.opens_with(done)
            planned = (len(cases) if swept else budget.cases) - cases.too_large
            if done < planned or not swept:
                dtypes = sorted(cases.dtypes(swept=swept) - totals.offered_dtypes)
                result.out_of_time = OutOfTime(planned - done, planned, totals.largest, dtypes, sweeps=not swept)
        if not budget.own:
            result.notes += unchecked_dtypes(run.executor, totals)
            result.notes += [f"huge cases left out for lack of memory: {cases.too_large}."] * bool(cases.too_large)
        are_own_and_empty = bool(budget.own and result.total("valid")) and not totals.meant_with_values.total()
        result.shortfall = shortfall(
            totals,
            chosen=run.executor.options.chooses_cases or are_own_and_empty,
            cut_short=bool(result.out_of_time or totals.rationed),
            no_room=cases.too_large + totals.no_room if budget.own else 0,
        )
