"""What `assert_matches` says of a failure, and of what a pass left unchecked."""

import textwrap
from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from oracle.expect.bounds import count_unlimited
from oracle.expect.evaluation import arguments, plain_results
from oracle.matching.example import Example
from oracle.matching.variations import GIVEN, Variation
from oracle.model.case import Case
from oracle.model.results import FailureRecord
from oracle.report.printing import Report


def failure_message(report: Report, example: Example, name: str, failed: Variation) -> str:
    failure = report.failures[0]
    failure.notes[:] = list(_notes(failure, example))
    what = "gradient" if failure.kernel != name else "result"
    where = failed.description + f", though not on {GIVEN}" * (failed.description != GIVEN)
    lines = [f"the {what} of {name} differs from the reference's on {where}", "", str(report)]
    if "--declare" in lines[-1]:
        lines.append('In assert_matches, `--declare WORD` is declare="WORD".')
    if _fails_in_its_own_dtypes(failed.case):
        lines.append(
            "The reference fails there too when it runs in these dtypes. The expected values come from a run in "
            "float64, which rounds less and has another finfo."
        )
    return "\n".join(lines)


def _notes(failure: FailureRecord, example: Example) -> Iterator[str]:
    """A call cannot be pasted if it has no data, or if a module's class stands for the module."""
    can_paste = failure.exact_call and not example.is_module
    yield from (note for note in failure.notes if can_paste or "to paste it" not in note)
    if example.is_called_twice:
        yield f"the module was first called on {GIVEN}, so what it keeps between calls counts"
    if weights := list(example.given)[example.argument_count :]:
        yield f"the call shows the module's arguments, and then its {', '.join(weights)}"


@np.errstate(all="ignore")
def _fails_in_its_own_dtypes(case: Case) -> bool:
    """Whether the reference, run as the function is, lies outside its own bound."""
    with suppress(Exception):
        own = plain_results(case.kernel, arguments(case.inputs))
        pairs = ((out, values.reshape(-1)) for out, values in zip(case.answer.outputs, own, strict=True))
        return any(not (out.bound.holds(got) | np.isnan(out.values)).all() for out, got in pairs if out.bound)
    return False


def gaps(report: Report, example: Example, given: Case) -> Iterator[str]:
    """What a caller would take for checked, and was not."""
    for note in (note for note in report.notes if "forward-only" in note):
        yield f"{note} To check values alone, detach the arguments."
    if unread := textwrap.shorten(", ".join(example.unread_weights), 80, placeholder=" ..."):
        yield (
            f"the elements of {unread} are all alike and could not be varied, so a function that ignores them passes. "
            "Give them other values before you build the function's module."
        )
    if count := sum(count_unlimited(out.bound) for out in given.answer.outputs if out.bound):
        yield (
            f"on {GIVEN}, {count} of the result's elements could not have failed, since the reference's formula "
            "overflows or divides by a value that may be zero. Give it a stable form, or cast up to float32 in it."
        )
