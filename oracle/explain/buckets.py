"""Failing cases, counted by what they have, with a few examples of each sort."""

from dataclasses import dataclass, field

from oracle.declare.tags import triggers
from oracle.explain.execution import Execution
from oracle.explain.tag_summary import TagSummary, combined
from oracle.model.tags import DTYPE_TAGS

_TELLING_SIZE = 24
"""An example of about this size is too rich for a cause to fit it by chance."""
_EXAMPLES = 3
_SMALL = 10_000
_KEPT_ELEMENTS = 2**24


@dataclass(eq=False)
class Bucket:
    """Failing cases with the same symptom, class and features."""

    symptom: str
    kind: str
    features: frozenset[str]
    """The dtype, and the tags that a simplest case would not have."""
    summary: TagSummary
    examples: list[Execution] = field(default_factory=list)
    """The first is the one to shrink."""


class Buckets:
    def __init__(self) -> None:
        self._buckets: dict[tuple[str, str, frozenset[str]], Bucket] = {}
        self._kept = 0

    @property
    def all(self) -> list[Bucket]:
        return list(self._buckets.values())

    def add(self, execution: Execution) -> None:
        case, symptom = execution.case, execution.verdict.symptom
        features = triggers(case.kernel, case.tags) | (case.tags & DTYPE_TAGS)
        summary, bucket = TagSummary(1, case.tags, case.tags, case.size), self._bucket(execution, features)
        if bucket is None:
            self._buckets[symptom, case.kind, features] = Bucket(symptom, case.kind, features, summary, [execution])
            self._kept += case.size
            return
        bucket.summary = combined([bucket.summary, summary])
        if bucket.features == features:
            first, *others = sorted([*bucket.examples, execution], key=_order_of_shrinking)
            telling = sorted((other for other in others if other.case.size <= _SMALL), key=_distance_from_telling)
            bucket.examples = [first, *telling[: _EXAMPLES - 1]]

    def _bucket(self, execution: Execution, features: frozenset[str]) -> Bucket | None:
        """Once the examples fill much memory, a large case is counted with those most like it."""
        sort = execution.verdict.symptom, execution.case.kind
        bucket = self._buckets.get((*sort, features))
        if bucket or self._kept <= _KEPT_ELEMENTS or execution.case.size <= _SMALL:
            return bucket
        alike = (other for key, other in self._buckets.items() if key[:2] == sort)
        return min(alike, key=lambda other: len(other.features ^ features), default=None)


def is_saved_failure(execution: Execution) -> bool:
    """An earlier run has shrunk it."""
    return execution.case.cause is not None


def _order_of_shrinking(execution: Execution) -> int:
    """A small case seldom shows two mistakes. A saved failure is best, since its file then stays the only one."""
    return -1 if is_saved_failure(execution) else execution.case.size


def _distance_from_telling(execution: Execution) -> float:
    return max(execution.case.size / _TELLING_SIZE, _TELLING_SIZE / max(execution.case.size, 0.5))
