"""The cases of `fuzz`: a corpus, and then turns of steered cases for each kernel until the time is up."""

import itertools
import math
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from oracle.fuzz.steering import Steering
from oracle.generate.stream import generator
from oracle.model.case import Case
from oracle.model.errors import UsageError
from oracle.model.results import KernelResult
from oracle.report.printing import Report
from oracle.run.batches import MAX_CASES, MAX_ELEMENTS, Batch, Runs
from oracle.run.budget import Budget
from oracle.run.collector import Interrupted
from oracle.run.evidence import shortfall
from oracle.run.executor import Executor
from oracle.run.kernel_run import KernelRun
from oracle.run.session import Session
from oracle.run.sources import Source
from oracle.targets.opening import NamedTarget

_TURN_SECONDS = 0.5
_BATCH_SECONDS = 0.1
"""A slow target gets smaller batches, so that a turn ends on time."""


def fuzz(session: Session, budget: Budget, max_elements: float = math.inf, *, rivals: bool = False) -> Report:
    """With `rivals`, the session's targets are compared with each other. A campaign that is stopped has a report."""
    kernels = [kernel.name for kernel in session.kernels if not rivals or _with_rivals(session.executors(kernel))]
    if not kernels:
        raise UsageError(f"{' and '.join(target.name for target in session.targets)} have no kernel in common")
    notes: list[str] = []
    campaign = _Campaign(kernels, session.saved_failures(kernels, notes), budget, notes, max_elements, rivals)
    try:
        report = session.run(campaign)
    except Interrupted as interruption:
        report = interruption.report
    report.notes.append(f"Replayed from the corpus: {len(campaign.stored)}. Fuzzed: {campaign.figures}.")
    return report


@dataclass
class _Campaign(Source):
    command, endless = "fuzz", True

    max_elements: float = math.inf
    rivals: bool = False
    figures: str = "nothing"
    _began: float = math.inf

    def runs_of(self, executors: Sequence[Executor]) -> list[KernelRun]:
        return [KernelRun(each, seconds=math.inf) for each in (_with_rivals(executors) if self.rivals else executors)]

    def _generated(self, runs: Runs, job: int) -> Iterator[Batch]:
        """Each job makes cases of its own."""
        self._began, seed, cases = time.monotonic(), self.budget.seed, {}
        for kernel, (first, *_) in runs.items():
            steering = Steering(first.executor.kernel, seed, self.max_elements, first.executor.extended_dtypes)
            cases[kernel] = steering.cases(generator(first.executor.kernel, seed, f"job {job}"))
        turn = min(_TURN_SECONDS, (self.budget.time_limit or math.inf) / len(runs) / 2)
        most = dict.fromkeys(runs, 1)
        for kernel in itertools.cycle(runs):
            began = time.monotonic()
            end = began + turn
            while began <= end:
                yield Batch(kernel, _some(cases[kernel], most[kernel]), job)
                is_quick = time.monotonic() - began < _BATCH_SECONDS
                most[kernel] = min(2 * most[kernel], MAX_CASES) if is_quick else max(most[kernel] // 2, 1)
                began = time.monotonic()

    def progress(self, kernel: str, runs: Runs) -> tuple[str, int, int]:
        if (seconds := time.monotonic() - self._began) > 0:
            busiest = [max(each, key=lambda run: run.totals.compared) for each in runs.values()]
            cases, elements = sum(run.totals.compared for run in busiest), sum(run.totals.elements for run in busiest)
            self.figures = (
                f"cases {cases:,} ({cases / seconds:,.0f}/s), elements {elements / seconds:,.0f}/s, "
                f"combinations {sum(len(run.covered) for run in busiest):,}"
            )
        return self.figures, 0, 0

    def account(self, run: KernelRun, result: KernelResult) -> None:
        result.shortfall = shortfall(run.totals, chosen=run.executor.options.chooses_cases, cut_short=True)


def _with_rivals(executors: Sequence[Executor]) -> list[Executor]:
    """Each that has another target to be compared with, now with that rival."""

    def rival_of(ours: NamedTarget) -> NamedTarget | None:
        # `fast` is one TARGET, with a target for each engine.
        others = (each.target for each in executors if each.target is not ours)
        return next((other for other in others if not (other.strict and ours.strict)), None)

    return [Executor(e.target, e.kernel, e.options, rival) for e in executors if (rival := rival_of(e.target))]


def _some(cases: Iterator[Case], most: int) -> Iterator[Case]:
    elements = 0
    for case in itertools.islice(cases, most):
        yield case
        elements += case.size
        if elements >= MAX_ELEMENTS:
            return
