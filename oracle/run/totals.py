"""The counts of one kernel on one target. A job counts each batch apart, and the first job adds them up."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

import msgspec

from oracle.declare.tags import classes
from oracle.explain.execution import Execution
from oracle.explain.tag_summary import TagSummary, by_class
from oracle.model.case import Case
from oracle.model.features import Features, features
from oracle.model.results import Cell, KnownTally
from oracle.model.tensor import DTYPE_NAMES
from oracle.report.worth import WorthTally
from oracle.run.config import KnownFailure
from oracle.run.executor import IN_PLACE_TAG, Executor

_SUMS = ("offered", "rationed", "no_room", "elements")
_MAXIMA = ("largest", "needed_alignment", "accepted")
_COLLECTIONS = ("offered_dtypes", "meant", "meant_with_values", "telling", "left_out", "unsent", "tags", "allowed")


@dataclass
class Totals:
    cells: dict[str, Cell]
    known: list[KnownTally]

    offered: int = 0
    """All cases that came up, whatever became of them."""
    offered_dtypes: set[str] = field(default_factory=set)
    left_out: Counter[str] = field(default_factory=Counter)
    """Those of class limit or extended that are not for this target, by the reason."""
    rationed: int = 0
    """Those that a slow target had no time for."""
    no_room: int = 0
    unsent: Counter[str] = field(default_factory=Counter)
    """Those that could not be sent to the target, by the reason."""

    meant: Counter[str] = field(default_factory=Counter)
    """By dtype: the cases that the selection, the contract and the budget let through."""
    meant_with_values: Counter[str] = field(default_factory=Counter)
    """Those of them that are valid, and not empty."""
    telling: Counter[str] = field(default_factory=Counter)
    """Those of them that were compared, and could have failed."""

    tried: dict[str, TagSummary] = field(default_factory=dict)
    """By class, the cases that were compared. The fields below are about these too."""
    tags: Counter[str] = field(default_factory=Counter)
    allowed: Counter[str] = field(default_factory=Counter)
    elements: int = 0
    largest: int = 0
    first_failure: int | None = None
    bound_used: float | None = None
    worth: defaultdict[str, WorthTally] = field(default_factory=lambda: defaultdict(WorthTally))
    accepted: bool = False
    """Whether the target did anything with a valid case but refuse or decline it."""
    needed_alignment: int = 0

    @classmethod
    def zero(cls, executor: Executor) -> "Totals":
        cells: dict[str, Cell] = {kind: Cell() for kind in classes(executor.kernel)}
        return cls(cells, [KnownTally(list(entry.tags), entry.reason) for entry in executor.known])

    @property
    def compared(self) -> int:
        return sum(summary.cases for summary in self.tried.values())

    def absorb(self, other: "Totals") -> None:
        if other.first_failure and not self.first_failure:
            self.first_failure = self.compared + other.first_failure
        for kind, cell in other.cells.items():
            counts = map(msgspec.structs.astuple, (self.cells.get(kind, Cell()), cell))
            self.cells[kind] = Cell(*map(sum, zip(*counts, strict=True)))
        for ours, theirs in zip(self.known, other.known, strict=True):
            ours.passed, ours.failed = ours.passed + theirs.passed, ours.failed + theirs.failed
            ours.classes |= theirs.classes
        if other.bound_used is not None:
            self.bound_used = max(self.bound_used or 0, other.bound_used)
        self.tried = by_class([*self.tried.items(), *other.tried.items()])
        for dtype, tally in other.worth.items():
            self.worth[dtype].absorb(tally)
        for name in _SUMS:
            setattr(self, name, getattr(self, name) + getattr(other, name))
        for name in _MAXIMA:
            setattr(self, name, max(getattr(self, name), getattr(other, name)))
        for name in _COLLECTIONS:
            getattr(self, name).update(getattr(other, name))


class Counted:
    """What came of one batch, in a form that another process can add to its own."""

    def __init__(self, executor: Executor) -> None:
        self.totals = Totals.zero(executor)
        self.failing: list[Execution] = []
        self.offered: list[Features] = []
        """Of the cases that came up for this target, as they were made."""
        self.compared: list[Features] = []
        """Of those that were compared, as the target got them."""
        self._labels = defaultdict[str, list[frozenset[str]]](list)
        self._known = dict(zip(executor.known, self.totals.known, strict=True))

    def cell_of(self, case: Case) -> Cell:
        return self.totals.cells.setdefault(case.kind, Cell())

    def came_up(self, case: Case) -> None:
        self.totals.offered += 1
        self.totals.offered_dtypes.add(DTYPE_NAMES[case.tensors[0].dtype])

    def count(self, execution: Execution, known: Sequence[KnownFailure], *, is_meant: bool) -> None:
        """Of a case that was sent. `known` has the entries that cover it."""
        case, outcome, verdict = execution
        totals, cell, dtype = self.totals, self.cell_of(case), DTYPE_NAMES[case.tensors[0].dtype]
        valid = bool(case.answer.outputs)
        has_values = valid and "empty" not in case.tags
        cell.valid += valid
        totals.meant[dtype] += is_meant
        totals.meant_with_values[dtype] += is_meant and has_values
        if outcome.unsupported:
            cell.unsupported += not outcome.no_room
            cell.not_run += outcome.no_room
            totals.no_room += outcome.no_room
            totals.unsent.update([outcome.unsent] if outcome.unsent else ())
            return
        totals.accepted |= valid and not outcome.error
        if verdict.judged or verdict.unjudged or verdict.sharpness or verdict.ulps is not None:
            totals.worth[dtype].add(verdict)
        if verdict.vacuous:
            cell.vacuous += 1
            return
        cell.valid_compared += valid
        totals.telling[dtype] += has_values
        self._count_comparison(execution)
        self._count_verdict(execution, known)

    def _count_comparison(self, execution: Execution) -> None:
        (case, outcome, verdict), totals = execution, self.totals
        self._labels[case.kind].append(case.labels)
        self.compared.append(features(case))
        totals.needed_alignment = max(totals.needed_alignment, outcome.needed_alignment)
        totals.elements += case.size
        totals.largest = max(totals.largest, case.size)
        if verdict.in_place:
            totals.tags[IN_PLACE_TAG] += 1
        if verdict.allowed:
            totals.allowed.update(verdict.allowed)
        if verdict.bound_used is not None:
            totals.bound_used = max(totals.bound_used or 0, verdict.bound_used)

    def _count_verdict(self, execution: Execution, known: Sequence[KnownFailure]) -> None:
        cell, is_wrong = self.cell_of(execution.case), bool(execution.verdict.symptom)
        for tally in map(self._known.__getitem__, known):
            tally.passed += not is_wrong
            tally.failed += is_wrong
            if is_wrong:
                tally.classes.add(execution.case.kind)
        if not is_wrong:
            cell.passed += 1
        elif known:
            cell.known += 1
        else:
            cell.failed += 1
            self.failing.append(execution)
            self.totals.first_failure = self.totals.first_failure or len(self.compared)

    def close(self) -> None:
        """Count the tags, which is quicker for a whole batch than for each case."""
        while self._labels:
            kind, labels = self._labels.popitem()
            self.totals.tags.update(itertools.chain.from_iterable(labels))
            del self.totals.tags[kind]
            self.totals.tried[kind] = TagSummary(len(labels), frozenset.union(*labels), frozenset.intersection(*labels))
