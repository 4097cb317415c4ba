"""One kernel of one target: run cases, count, and conclude."""

from collections import Counter
from collections.abc import Iterable

from oracle import tags
from oracle.case import Case
from oracle.report.describe import describe
from oracle.report.model import Cell, Failure, KernelResult, KnownTally
from oracle.run.probe import Probe
from oracle.run.rationing import Labels, Quarantine, ShapeBudget
from oracle.run.triage import Ledger, Signature, Triage


class Trial:
    def __init__(self, probe: Probe, max_shapes: int | None = None) -> None:
        self.probe = probe
        self.signatures: list[Signature] = []
        """Those of the last conclusion's failures, in order."""
        self._triage, self._quarantine = Triage(probe), Quarantine()
        self._budget = None if max_shapes is None else ShapeBudget(max_shapes)
        self._has_hung = False
        self.restart()

    def restart(self) -> None:
        """Count from zero, and keep what is known of the faults."""
        self._cells = {kind: Cell() for kind in tags.classes(self.probe.spec)}
        self._known = {entry: KnownTally(list(entry.tags), entry.reason) for entry in self.probe.known}
        self._tried, self._allowed, self._ledger = Counter[Labels](), Counter[str](), Ledger()
        self._first_failure: int | None = None

    @property
    def failing(self) -> bool:
        return self._first_failure is not None

    def feed(self, case: Case) -> None:
        probe = self.probe
        if not probe.applies(case):
            return
        case = probe.adapt(case)
        cell, labels = self._cells.setdefault(case.kind, Cell()), case.tags | {case.kind}
        if not probe.options.selects(case):
            cell.skipped += 1
            return
        if self._quarantine.shuns(labels) or (self._budget and not self._budget.admits(case)):
            cell.not_run += 1
            return
        known = probe.known_as(case)
        _, outcome, verdict = sighting = probe.look(case, hurry=self._has_hung)
        if outcome.unsupported:
            cell.unsupported += 1
            return
        self._tried[labels] += 1
        self._allowed.update(verdict.allowed)
        for entry in known:
            self._known[entry].passed += not verdict.symptom
            self._known[entry].failed += bool(verdict.symptom)
        if outcome.lost:
            self._has_hung |= outcome.symptom == "hang"
            group = outcome.symptom, case.kind, case.facts.erratum, *known
            self._quarantine.record(group, labels, outcome.lost, self._tried)
        if not verdict.symptom:
            cell.passed += 1
        elif known:
            cell.known += 1
        else:
            self._ledger.add(sighting)
            cell.failed += 1
            self._first_failure = self._first_failure or self._tried.total()

    def conclude(self, *, shrink: bool) -> KernelResult:
        faults = self._triage.sort(self._ledger, shrink=shrink)
        self.signatures = [fault.signature for fault in faults]
        failures: list[Failure] = [describe(self.probe, *entry, self._tried) for entry in faults.items()]
        return KernelResult(
            target=self.probe.subject.name,
            kernel=self.probe.spec.name,
            cells=self._cells,
            tags=_tag_counts(self._tried.items(), self._cells),
            allowed=dict(self._allowed),
            known=list(self._known.values()),
            failures=failures,
            first_failure=self._first_failure,
        )


def _tag_counts(tried: Iterable[tuple[Labels, int]], classes: Iterable[str]) -> dict[str, int]:
    counts = Counter[str]()
    for labels, count in tried:
        for tag in labels.difference(classes):
            counts[tag] += count
    return dict(sorted(counts.items()))
