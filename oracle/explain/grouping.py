"""Sorts failing cases into groups, one for each mistake.

Shrinking takes from a case all that its failure does not need. The tags that are left are its triggers. Unlike examples
are shrunk, and two of them count as two mistakes only if their minimal cases show a difference.
"""

import math
import re
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from oracle.expect.verdict import WRONG_VALUE
from oracle.explain import causes
from oracle.explain.buckets import Bucket, Buckets, is_saved_failure
from oracle.explain.execution import Execution, Runner
from oracle.explain.minimize import Shrunk, confirmed, minimize
from oracle.model.arguments import CLASSES
from oracle.model.tags import DTYPE_TAGS, LAYOUT_TAGS

_MAX_SHRUNK = 24
"""For each symptom."""
_SECONDS_FOR_MORE_EXAMPLES, _SECONDS_IN_ALL = 4.0, 60.0
_MANY_EXAMPLES = 8
_QUICK_SIZE = 4096
"""A wrong kernel may run the scalar reference, so a cause is tried on few cases that are larger."""
_STRUCTURAL = LAYOUT_TAGS | {"broadcast", "empty", "large", "huge", "repeat"}
"""Triggers that say nothing of the values. A mistake in the arithmetic does not need them."""


@dataclass(eq=False)
class FailureGroup:
    members: list[Shrunk]
    """The first stands for all in the report."""
    buckets: list[Bucket] = field(default_factory=list)
    cause: str = ""

    @property
    def dtypes(self) -> set[str]:
        return {dtype for bucket in self.buckets for dtype in bucket.features & DTYPE_TAGS}


_SameMistake = Callable[[FailureGroup, FailureGroup, Sequence[FailureGroup]], bool]


class Grouper:
    """Remembers what it has shrunk, so that it can be asked again as more cases fail."""

    def __init__(self, runner: Runner) -> None:
        self._runner, self.buckets, self.deadline = runner, Buckets(), math.inf
        self._shrunk: dict[Bucket, Shrunk] = {}
        self._seconds = 0.0

    def examine(self, *, shrink: bool, thorough: bool) -> bool:
        """Shrink the cases that nothing accounts for; if `thorough`, also those that may hide another mistake.

        Returns whether there were any. Without `shrink`, the target is not called.
        """
        before = len(self._shrunk)
        while bucket := self._next(thorough=thorough and shrink):
            began, example = time.monotonic(), bucket.examples[0]
            self._shrunk[bucket] = self._shrink(example) if shrink else Shrunk(example, example, searched=False)
            self._seconds += time.monotonic() - began
        return len(self._shrunk) > before

    def _next(self, *, thorough: bool) -> Bucket | None:
        waiting = [bucket for bucket in self.buckets.all if bucket not in self._shrunk]
        done = Counter(bucket.symptom for bucket in self._shrunk)
        chosen = [b for b in waiting if not done[b.symptom] or is_saved_failure(b.examples[0])]
        waiting = [bucket for bucket in waiting if done[bucket.symptom] < _MAX_SHRUNK]
        if not chosen and time.monotonic() < self.deadline and self._seconds < _SECONDS_IN_ALL:
            known = {(shrunk.symptom, shrunk.triggers) for shrunk in self._shrunk.values()}
            chosen = [b for b in waiting if not any(s == b.symptom and needs <= b.features for s, needs in known)]
            if not chosen and thorough and self._seconds < _SECONDS_FOR_MORE_EXAMPLES:
                chosen = list(self._suspects(waiting))
        # With few features, an example shows best what its new one does.
        return min(
            chosen,
            key=lambda b: (
                not is_saved_failure(b.examples[0]),
                b.examples[0].case.size > 2000,
                len(b.features),
                CLASSES.index(b.kind),
                b.examples[0].case.size,
            ),
            default=None,
        )

    def _suspects(self, waiting: Sequence[Bucket]) -> Iterator[Bucket]:
        """Those with a feature that no shrunk example had, or smaller than any known mistake needs."""
        seen = {(bucket.symptom, feature) for bucket in self._shrunk for feature in bucket.features}
        for bucket in waiting:
            needed = min(shrunk.minimal.case.size for shrunk in self._shrunk.values() if shrunk.fits(bucket))
            if bucket.examples[0].case.size < needed or any((bucket.symptom, f) not in seen for f in bucket.features):
                yield bucket

    def _shrink(self, start: Execution) -> Shrunk:
        if is_saved_failure(start) and start.outcome.restart_seconds:
            return Shrunk(start, start)

        def twins(execution: Execution) -> Iterator[Shrunk]:
            """Those that would be printed in its stead."""
            ours = Shrunk(execution, start)
            return (o for o in self._shrunk.values() if _same_triggers(ours, o) and _plainness(o) <= _plainness(ours))

        def is_known(execution: Execution) -> bool:
            return any(twin.minimal.case.size <= execution.case.size <= _QUICK_SIZE for twin in twins(execution))

        shrunk = Shrunk(minimize(self._runner, start, self.deadline, is_known), start)
        return shrunk if any(twins(shrunk.minimal)) else confirmed(self._runner, shrunk, self.deadline)

    def groups(self) -> list[FailureGroup]:
        """Each bucket under its mistake. `examine` must have seen every symptom."""
        groups: list[FailureGroup] = []
        for shrunk in sorted(self._shrunk.values(), key=_plainness):
            related = [group for group in groups if any(self._related(shrunk, other) for other in group.members)]
            groups = [group for group in groups if group not in related[1:]]
            if related:
                related[0].members += [*(member for group in related[1:] for member in group.members), shrunk]
            else:
                groups.append(FailureGroup([shrunk]))
        owners = {id(member): group for group in groups for member in group.members}
        for bucket in self.buckets.all:
            owners[id(self._shrunk.get(bucket) or self._nearest(bucket))].buckets.append(bucket)
        groups = self._joined(groups, self._share_a_cause)
        groups = self._joined(groups, self._cannot_be_told_apart)
        for group in groups:
            group.cause = self._cause(group, groups)
            # A saved failure stands for its group, so that the mistake is not saved a second time.
            symptom = group.members[0].symptom
            group.members.sort(key=lambda each: not (each.symptom == symptom and is_saved_failure(each.minimal)))
        return groups

    def _related(self, a: Shrunk, b: Shrunk) -> bool:
        """Whether one mistake is likely to be behind both."""
        first, second = a.minimal.case, b.minimal.case
        if len({first.erratum, second.erratum} - {""}) > 1:
            return False  # Two of upstream's bugs are two mistakes.
        if a.flaky and b.flaky:
            return True
        # A missing check of the arguments is no mistake in the arithmetic, whatever values the two need.
        if a.triggers & b.triggers and bool(first.answer.error) == bool(second.answer.error):
            return a.triggers <= b.triggers or b.triggers <= a.triggers or not self._have_other_causes(a, b)
        same_words = bool(_words(a)) and _words(a) == _words(b)
        return a.symptom == b.symptom and (a.triggers == b.triggers or a.flaky or b.flaky or same_words)

    def _have_other_causes(self, a: Shrunk, b: Shrunk) -> bool:
        """Whether each is understood, and no one cause fits both."""
        ours, theirs = (self._runner.causes(each.minimal, None) for each in (a, b))
        return bool(ours and theirs) and set(ours).isdisjoint(theirs)

    def _nearest(self, bucket: Bucket) -> Shrunk:
        def resemblance(shrunk: Shrunk) -> tuple[int, ...]:
            case = shrunk.minimal.case
            same_dtype = bool(case.tags & bucket.features & DTYPE_TAGS)
            shared = len(shrunk.start.case.tags & bucket.summary.every)
            return shrunk.fits(bucket), same_dtype, len(shrunk.triggers), case.size <= bucket.summary.smallest, shared

        return max((shrunk for shrunk in self._shrunk.values() if shrunk.symptom == bucket.symptom), key=resemblance)

    @staticmethod
    def _joined(groups: list[FailureGroup], same: _SameMistake) -> list[FailureGroup]:
        """Each with the first that is plainer, has its symptom, and shows the same mistake."""
        groups = list(groups)
        for group in groups[1:]:
            for plainer in groups[: groups.index(group)]:
                if plainer.members[0].symptom == group.members[0].symptom and same(plainer, group, groups):
                    plainer.members += group.members
                    plainer.buckets += group.buckets
                    groups.remove(group)
                    break
        return groups

    def _share_a_cause(self, a: FailureGroup, b: FailureGroup, groups: Sequence[FailureGroup]) -> bool:
        both = FailureGroup(a.members + b.members, a.buckets + b.buckets)
        return bool(self._cause(both, [other for other in groups if other not in (a, b)]))

    def _cannot_be_told_apart(self, plainer: FailureGroup, group: FailureGroup, groups: Sequence[FailureGroup]) -> bool:
        """To take away a special value is to change the data, so a mistake that needs none may still hold on to one.

        It is another mistake if it shows in other dtypes or in fewer elements, or if the plainer one is understood.
        """
        theirs = group.members[0]
        alike = (member for member in plainer.members if member.symptom == theirs.symptom)
        ours = min(alike, key=lambda member: len(member.triggers))
        return (
            ours.triggers <= theirs.triggers
            and not (theirs.triggers - ours.triggers) & _STRUCTURAL
            and bool(plainer.dtypes & group.dtypes)
            and (ours.minimal.case.size <= 1 or theirs.minimal.case.size > 1)
            and not self._cause(plainer, groups)
        )

    def _cause(self, group: FailureGroup, groups: Sequence[FailureGroup]) -> str:
        """One that explains most examples, and all but those that another group's mistake may have spoilt."""
        others = [other for other in groups if other is not group]
        first = group.members[0]
        if first.flaky or (first.searched and "repeat" in first.triggers):
            return ""  # It takes more than this one call, so whatever fits the call does so by chance.
        minimal = [member.minimal for member in group.members if member.symptom == first.symptom]
        sure, doubtful = list[Execution](), list[Execution]()
        for bucket in group.buckets:
            if bucket.symptom == first.symptom:
                shared = any(member.fits(bucket) for other in others for member in other.members)
                (doubtful if shared else sure).extend(bucket.examples)
        # Many causes fit a minimal case, so those must not crowd out the examples.
        sure, doubtful = list(_affordable(sure)), list(_affordable(doubtful))
        needed, sure = (len(doubtful) - len(sure)) / 2, [*_affordable(minimal), *sure]
        fitting: list[str] | None = None
        for execution in sure:
            if not (fitting := self._runner.causes(execution, fitting)):
                return ""
        if self._formulas_fit_by_chance(first, fitting or (), len(sure)):
            fitting = [cause for cause in fitting or () if cause not in first.minimal.case.kernel.likely_causes]
        votes = Counter(cause for execution in doubtful for cause in self._runner.causes(execution, fitting or ()))
        fitting = sorted((c for c in fitting or () if votes[c] >= needed), key=lambda cause: -votes[cause])
        saved = first.minimal.case.cause
        # Many causes fit a result of one or two elements. The run that saved it had other cases to choose by.
        if saved in fitting or (saved is not None and all(map(is_saved_failure, (*sure, *doubtful)))):
            return saved if saved in fitting else next((c for c in fitting if c == causes.WRONG_FILE), "")
        return next(iter(fitting), "")

    def _formulas_fit_by_chance(self, first: Shrunk, fitting: Sequence[str], examples: int) -> bool:
        kernel = first.minimal.case.kernel
        if first.searched and first.triggers & {"strided", "aliased"}:
            return True  # The same values pass when they are dense and apart.
        return examples >= _MANY_EXAMPLES and causes.unchanged(kernel) in fitting


def _affordable(executions: Sequence[Execution]) -> Iterator[Execution]:
    large = [each for each in executions if _QUICK_SIZE < each.case.size <= causes.MAX_ELEMENTS]
    yield from (each for each in executions if each.case.size <= _QUICK_SIZE)
    yield from sorted(large, key=lambda each: each.case.size)[:3]


def _plainness(shrunk: Shrunk) -> tuple[int, ...]:
    return shrunk.flaky, CLASSES.index(shrunk.minimal.case.kind), len(shrunk.triggers)


def _same_triggers(a: Shrunk, b: Shrunk) -> bool:
    return (a.symptom, a.triggers) == (b.symptom, b.triggers)


def _words(shrunk: Shrunk) -> str:
    """What was said of the failure, without its shapes and numbers. All wrong values, and all deaths, say the same."""
    _, outcome, verdict = shrunk.minimal
    if verdict.symptom.startswith(WRONG_VALUE) or outcome.restart_seconds:
        return ""
    return re.sub(r"\[[^]]*]|(?<![:\d])-?\d+", "", verdict.detail)
