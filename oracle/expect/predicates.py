"""`Satisfies`: the user's predicate judges a result in place of the reference's values."""

from collections.abc import Sequence

import numpy as np

from oracle.declare.comparisons import Comparison, Satisfies
from oracle.expect.evaluation import arguments, native
from oracle.model.case import Case
from oracle.model.errors import UsageError
from oracle.model.outcome import Output
from oracle.model.tensor import outline


def comparison_of(case: Case, output: int) -> Comparison:
    comparisons = case.kernel.signature.comparisons
    return comparisons[min(output, len(comparisons) - 1)]


def unsatisfied(case: Case, outputs: Sequence[Output]) -> int | None:
    """The first output whose predicate is false. One that several outputs share gets them together, as a tuple."""
    comparisons = [comparison_of(case, index) for index in range(len(outputs))]
    for index, comparison in enumerate(comparisons):
        if not isinstance(comparison, Satisfies) or comparison in comparisons[:index]:
            continue
        results = native(
            [got.array for got, each in zip(outputs, comparisons, strict=True) if each == comparison],
            case.kernel.framework,
        )
        args = native(arguments(case.inputs), case.kernel.framework)
        try:
            with np.errstate(all="ignore"):
                holds = comparison.predicate(tuple(results) if results[1:] else results[0], *args)
        except IndexError:
            return index  # The result holds an index that is out of range.
        except Exception as error:
            raise UsageError(
                f"the predicate of {case.kernel.name} failed with {error!r} on {outline(case.inputs)}"
            ) from error
        if not np.asarray(holds).all():
            return index
    return None
