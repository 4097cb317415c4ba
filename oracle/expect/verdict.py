"""The comparison of what a target did with what it had to do."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from oracle.declare.comparisons import Rounded, Satisfies, Ulp
from oracle.expect.allowances import Allowances
from oracle.expect.bounds import count_unlimited, largest_ulps, share_used, sharpness
from oracle.expect.predicates import comparison_of, unsatisfied
from oracle.model.case import Case
from oracle.model.outcome import Outcome, Output
from oracle.model.tensor import Array, bits

WRONG_VALUE = "wrong value"
_PIECE = 2**20
"""Elements compared at once, so that a large result needs no large temporaries."""


class Verdict(NamedTuple):
    """A pass has no symptom."""

    symptom: str = ""
    detail: str = ""
    got: Output | None = None
    wrong: Array | None = None
    """For a wrong value: the indices into the values of `got` and of the answer."""
    allowed: Mapping[str, int] = {}
    output: int = 0
    """Which output `got` is."""
    bound_used: float | None = None
    in_place: bool = False
    """The case also ran in place, and passed."""
    sharpness: float | None = None
    """The least relative error that would have failed the case, if every element had it."""
    judged: int = 0
    unjudged: int = 0
    """Where there is a bound: how many elements could have failed, and how many could not."""
    vacuous: bool = False
    """The case has elements, and none of them could have failed."""
    ulps: float | None = None
    """Under `Ulp`: the largest error."""
    unstable: bool = False
    """The reference's formula lost far more than its inputs' rounding explains, and so widened the bound."""


PASS = Verdict()


def compare(case: Case, outcome: Outcome, allowances: Allowances, strict: bool = False) -> Verdict:
    """With `strict`, a refusal must also have the reference's exception type."""
    answer, first = case.answer, next(iter(outcome.outputs), None)
    if outcome.symptom and not first:
        return Verdict(outcome.symptom, outcome.detail)
    if not answer.outputs:
        if first:
            why = case.reference_answer.why or answer.error
            detail = f"expected a refusal, got a result of shape {list(first.shape)}\nthe reference says: {why:.300}"
            return Verdict("bad input accepted", detail, first)
        if strict and outcome.error != (case.reference_answer.error or answer.error):
            return Verdict("wrong exception", f"expected {case.reference_answer.error}, got {outcome.detail}")
        return PASS
    if outcome.error and case.refusable and outcome.error != "MemoryError":
        wrong_type = strict and outcome.error != "ValueError"
        return Verdict("wrong exception", f"expected ValueError, got {outcome.detail}") if wrong_type else PASS
    if outcome.error:
        return Verdict("out of memory" if outcome.error == "MemoryError" else "raised", outcome.detail)
    if outcome.symptom:
        return Verdict(outcome.symptom, outcome.detail, first)
    passed = PASS
    for outputs in (outcome.outputs, *outcome.reruns):
        if len(outputs) != len(answer.outputs):
            return Verdict("wrong number of outputs", f"expected {len(answer.outputs)}, got {len(outputs)}")
        verdicts = [_compare_output(case, index, got, allowances) for index, got in enumerate(outputs)]
        if not any(verdict.symptom for verdict in verdicts) and (index := unsatisfied(case, outputs)) is not None:
            verdicts[index] = Verdict(WRONG_VALUE, "the predicate of Satisfies is false", outputs[index], output=index)
        for verdict in verdicts:
            if verdict.symptom:
                name = f"{case.kernel.output_name(verdict.output)}: " * (len(outputs) > 1)
                return verdict._replace(detail=name + verdict.detail)
        if any(verdict is not PASS for verdict in verdicts):
            allowed = sum((Counter(verdict.allowed) for verdict in verdicts), Counter[str]())
            shares = [each.bound_used for each in (passed, *verdicts) if each.bound_used is not None]
            passed = _worth(case, outputs, allowances)._replace(allowed=allowed, bound_used=max(shares, default=None))
    return passed


@np.errstate(all="ignore")
def _worth(case: Case, outputs: Sequence[Output], allowances: Allowances) -> Verdict:
    """What a pass of this case says. The least sharp of its outputs counts."""
    unjudged, shares, ulps, unstable = 0, list[float](), [], False
    wanted = [index for index in range(len(outputs)) if index not in case.kernel.unwanted(case.inputs)]
    for index in wanted:
        expected, got = case.answer.outputs[index], outputs[index]
        if bound := (allowances.tf32 and allowances.wider_bound(case, index)) or expected.bound:
            unjudged += count_unlimited(bound)
            shares += filter(None, [sharpness(bound, expected.values)])
            unstable |= bound.unstable
            if isinstance(comparison_of(case, index), Ulp):
                ulps.append(largest_ulps(bound, expected.values, got.values))
    judged = sum(len(case.answer.outputs[index].values) for index in wanted) - unjudged
    return Verdict(
        sharpness=max(shares, default=None),
        judged=judged,
        unjudged=unjudged,
        vacuous=bool(unjudged and not judged),
        ulps=max(ulps, default=None),
        unstable=unstable,
    )


def _compare_output(case: Case, index: int, got: Output, allowances: Allowances) -> Verdict:
    expected, positions = case.answer.outputs[index], case.answer.positions
    right, values, bound = expected.values, got.values, expected.bound
    if got.shape != expected.shape:
        return Verdict(
            "wrong shape", f"expected shape {list(expected.shape)}, got {list(got.shape)}", got, output=index
        )
    if values.dtype != right.dtype:
        return Verdict("wrong dtype", f"expected {right.dtype}, got {values.dtype}", got, output=index)
    if positions is not None and len(values) > len(positions):
        values = values[positions]  # A program sends every element.
        got = got._replace(values=values)
    comparison = comparison_of(case, index)
    if isinstance(comparison, Satisfies):
        return PASS
    if not bound and len(right) <= _PIECE and values.tobytes() == right.tobytes():
        return PASS
    wrong, allowed, used = [], Counter[str](), 0.0
    with np.errstate(all="ignore"):
        for start in range(0, len(right), _PIECE):
            at = start + np.flatnonzero(bits(values[start : start + _PIECE]) != bits(right[start : start + _PIECE]))
            if bound and len(at):
                inside = bound.holds(values[at], at)
                if bound.slack is not None or not isinstance(comparison, Rounded):
                    used = max(used, share_used(bound, right, at[inside], values[at[inside]]))
                at = at[~inside]
            if len(at):
                flat = at if positions is None else positions[at]
                unexcused, counts = allowances.excuse(case, index, flat, right[at], values[at])
                wrong.append(at[unexcused].astype(np.int32 if len(right) < 2**31 else np.int64))
                allowed.update(counts)
    if count := sum(map(len, wrong)):
        detail = f"{count} of {len(values)} elements {'are outside the bound' if bound else 'differ'}"
        if bound and isinstance(comparison, Ulp):
            with np.errstate(all="ignore"):
                detail += f"; the largest error is {largest_ulps(bound, right, values):.3g} ULP"
        return Verdict(WRONG_VALUE, detail, got, np.concatenate(wrong), output=index)
    return Verdict(allowed=allowed, bound_used=used if bound else None)
