"""One kernel of one target: runs cases, counts them, and groups those that fail."""

import itertools
import math
import time
from collections.abc import Sequence

from oracle.declare import tags
from oracle.declare.comparisons import Exact
from oracle.declare.kernel import Kernel
from oracle.explain.execution import Execution
from oracle.explain.grouping import FailureGroup, Grouper
from oracle.explain.missing_key import missing_key
from oracle.model.case import Case
from oracle.model.features import Coverage, features
from oracle.model.results import Combinations, FailureRecord, KernelResult
from oracle.run.evidence import rationed, unguarded, unmeant_dtypes
from oracle.run.executor import Executor, Submission
from oracle.run.failures import describe
from oracle.run.refusals import void_refusals
from oracle.run.skipping import Compilations, Pace, Quarantine
from oracle.run.totals import Counted, Totals
from oracle.targets.overrides import spelt
from oracle.targets.requests import takes
from oracle.targets.strides import with_more_padding

EVIDENCE_SECONDS = 0.25
"""A run that stops at its first failure goes on for this long, to tell apart the causes that fit."""


class KernelRun:
    """`begin`, `finish` and `take` run a batch, in any job. `add` and `result` make the report, in the first.

    A target gets no more than `max_shapes` signatures and, if it is slow, the cases that it can do in `seconds`.
    """

    def __init__(
        self,
        executor: Executor,
        max_shapes: int | None = None,
        seconds: float | None = None,
        *,
        exitfirst: bool = False,
    ) -> None:
        self.executor, self._exitfirst = executor, exitfirst
        self.deadline, self._has_hung = math.inf, False
        self.grouper, self._quarantine = Grouper(executor), Quarantine()
        self._compilations = None if max_shapes is None else Compilations(max_shapes)
        # A compilation takes long whatever the case, so its time says nothing of the next.
        self._pace = Pace(seconds, executor.options.limits.timeout) if seconds and max_shapes is None else None
        self._running: list[Submission] = []
        self._began = 0.0
        self._batch, self.totals = Counted(executor), Totals.zero(executor)
        self.covered, self._missed = Coverage(), Coverage()

    @property
    def classes(self) -> list[str]:
        """Those that can reach the target."""
        reaches = {"limit": self.executor.takes_limit, "extended": bool(self.executor.extended_dtypes)}
        return [kind for kind in tags.classes(self.executor.kernel) if reaches.get(kind, True)]

    @property
    def failing(self) -> bool:
        return self.totals.first_failure is not None

    @property
    def out_of_time(self) -> bool:
        return time.monotonic() > self.deadline

    def feed(self, *cases: Case) -> None:
        self.begin(cases)
        self.finish()
        self.add(self.take())

    def begin(self, cases: Sequence[Case]) -> None:
        """A worker runs these cases while the caller prepares the next. A slow one is timed, and so gets one by one."""
        if self._pace and self._pace.is_slow:
            for case in itertools.takewhile(lambda _: not self.out_of_time, cases):
                self._submit([case], self._pace)
                self.finish()
        else:
            self._submit(cases)

    def _submit(self, cases: Sequence[Case], pace: Pace | None = None) -> None:
        admitted = []
        for case in cases:
            if adapted := self._admitted(case, pace):
                admitted.append(adapted)
            else:
                self._batch.came_up(case)
        self._began = time.monotonic()
        self._running = self.executor.begin(admitted) if admitted else []

    def _admitted(self, case: Case, pace: Pace | None) -> Case | None:
        totals = self._batch.totals
        if why := self.executor.why_left_out(case):
            totals.left_out[why] += 1
            return None
        varied = case if case.origin else with_more_padding(case, self.executor.contract)
        adapted, cell = self.executor.adapt(varied), self._batch.cell_of(case)
        if not self.executor.options.selects(adapted):
            cell.skipped += 1
            return None
        self._batch.offered.append(features(case))
        if not case.origin and self._is_within_contract(adapted):  # A stored case runs whatever it costs.
            takes_too_long = pace is not None and not pace.admits(adapted)
            totals.rationed += takes_too_long
            if takes_too_long or (self._compilations and not self._compilations.admits(adapted)):
                cell.not_run += 1
                return None
        if self._quarantine.excludes(adapted.labels):
            cell.not_run += 1
            return None
        return adapted

    def _is_within_contract(self, case: Case) -> bool:
        contract = self.executor.contract
        return takes(contract, case.tensors) and (contract.empty or "empty" not in case.tags)

    def finish(self) -> None:
        running, self._running, computed = self._running, [], None
        for submission in running:
            began, case = time.monotonic(), submission.case
            if began > self.deadline:
                break
            # A death earlier in the batch may have put this case in quarantine.
            if self._quarantine.excludes(case.labels):
                self._batch.cell_of(case).not_run += 1
            else:
                execution = self.executor.finish(submission, short_timeout=self._has_hung)
                if self._pace and submission.requests and not execution.outcome.restart_seconds:
                    self._pace.spend(case, time.monotonic() - began)
                    computed = case if execution.outcome.outputs and "empty" not in case.tags else computed
                if self._pace and (execution.outcome.restart_seconds or execution.outcome.breaks_process is not False):
                    self._pace.restart()
                self._count(execution)
            self._batch.came_up(case)
        if self._pace and computed:
            self._pace.learn(computed, time.monotonic() - self._began)

    def _count(self, execution: Execution) -> None:
        case, outcome, _ = execution
        known = self.executor.known_as(case)
        self._batch.count(execution, known, is_meant=not outcome.unsupported or self._is_within_contract(case))
        if not outcome.unsupported:
            self._quarantine.note(case.labels)
        if outcome.restart_seconds:
            self._has_hung |= outcome.symptom == "hang"
            group = outcome.symptom, case.kind, case.erratum, *known
            self._quarantine.record(group, case.labels, outcome.restart_seconds)
        if self._exitfirst and execution.verdict.symptom and not known:
            self.deadline = min(self.deadline, time.monotonic() + (0 if outcome.restart_seconds else EVIDENCE_SECONDS))

    def take(self) -> Counted:
        """What has been counted since the last time."""
        counted, self._batch = self._batch, Counted(self.executor)
        counted.close()
        return counted

    def add(self, counted: Counted) -> None:
        self.totals.absorb(counted.totals)
        self.covered.update(counted.compared)
        self._missed.update(set(counted.offered).difference(counted.compared))
        for execution in counted.failing:
            earlier = self.grouper.buckets.all if self._exitfirst else ()
            if not earlier or earlier[0].symptom == execution.verdict.symptom:
                self.grouper.buckets.add(execution)

    def limit_time(self, seconds: float) -> None:
        self.deadline = self.grouper.deadline = time.monotonic() + seconds

    def failure(self, group: FailureGroup) -> FailureRecord:
        return describe(self.executor, group, self.totals.tried)

    def result(self, *, shrink: bool) -> KernelResult:
        """Without `shrink`, the target is called only if it has accepted no case yet."""
        self.grouper.examine(shrink=shrink, thorough=not self._exitfirst)
        groups, totals = self.grouper.groups(), self.totals
        groups = groups[:1] if self._exitfirst else groups
        failures, voided = list(map(self.failure, groups)), void_refusals(self.executor, totals)
        for failure, group in zip(failures, groups if shrink else (), strict=False):
            failure.notes += missing_key(self.executor, group)
        return KernelResult(
            target=self.executor.target.name,
            kernel=self.executor.kernel.name,
            cells=totals.cells,
            tags=dict(sorted(totals.tags.items())),
            allowed=dict(totals.allowed),
            known=totals.known,
            failures=failures,
            first_failure=totals.first_failure,
            bound_used=totals.bound_used,
            contract=spelt(self.executor.contract),
            notes=[
                *filter(None, [voided]),
                *rationed(totals),
                *unguarded(self.executor, totals),
                *unmeant_dtypes(self.executor, totals, groups),
                *self.executor.kernel.notes,
            ],
            combinations=Combinations(len(self.covered), len(self.covered | self._missed)),
            exact=totals.bound_used is None and _is_exact(self.executor.kernel),
            worth={dtype: tally.result() for dtype, tally in sorted(totals.worth.items())},
            shortfall="" if totals.compared else "nothing was compared",
        )


def _is_exact(kernel: Kernel) -> bool:
    return all(isinstance(each, Exact) for each in kernel.signature.comparisons)
