"""Shrinking against a live target: what a smaller case must keep, and how long the search may take."""

import math
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

import numpy as np

from oracle.declare.tags import triggers
from oracle.expect.bounds import times_outside
from oracle.expect.earlier import repetitions
from oracle.expect.solve import solve
from oracle.explain.buckets import Bucket
from oracle.explain.execution import Execution, Runner
from oracle.explain.rounding_causes import is_mixed_precision
from oracle.explain.shrink import OutOfBudget, shrink
from oracle.generate.stream import MEMORY_BOUND
from oracle.model.case import Call, Case
from oracle.model.errors import ReferenceFailed
from oracle.model.tags import OUT_TAGS
from oracle.model.tensor import ALIGNMENT, Tensor

_SECONDS, _SECONDS_PER_ELEMENT = 15.0, 2e-6
_PROBES = 1500
_ELEMENTS = 6_000_000
"""What the probes of one search may add up to. Unlike seconds, it stops a search at the same place each time."""
_PLAINLY_OUTSIDE = 2
"""A case with an error of so many times its bound is not traded for one at the edge, which would convince nobody."""
_NUMPY_ALIGNMENT, _MAX_MOVED_ELEMENTS = 16, 2**16


class Shrunk(NamedTuple):
    minimal: Execution
    start: Execution
    flaky: bool = False
    aligned: bool = False
    """It fails only at some alignments that a new array may have."""
    searched: bool = True
    """If not, its triggers are just the tags that it happens to have."""

    @property
    def symptom(self) -> str:
        return self.minimal.verdict.symptom

    @property
    def triggers(self) -> frozenset[str]:
        case = self.minimal.case
        if self.flaky:
            # What is left of a case that fails only now and then says nothing of the mistake.
            return frozenset()
        return triggers(case.kernel, case.tags)

    def fits(self, bucket: Bucket) -> bool:
        return self.symptom == bucket.symptom and self.triggers <= bucket.features


def minimize(
    runner: Runner,
    start: Execution,
    deadline: float = math.inf,
    is_known: Callable[[Execution], bool] = lambda _: False,
) -> Execution:
    """A smaller case with the same symptom and no new trigger. It keeps its class, or becomes ordinary.

    A gross fault never becomes a mere difference of rounding, and a wrong number never becomes an overflow.

    The search ends at a case that `is_known` for a mistake found earlier. It gets a second even past the `deadline`.
    """
    original, best, known = start.case, start, False

    def probe(case: Case) -> Execution:
        if original.repeat:
            runner.displace_last_call()  # Or the last probe would stand in for the calls that come before this one.
        return runner.run(case, short_timeout=True)

    if original.size >= MEMORY_BOUND or is_known(start) or probe(original).verdict.symptom != start.verdict.symptom:
        return start
    seconds = _SECONDS + _SECONDS_PER_ELEMENT * original.size
    deadline, probes, elements = min(time.monotonic() + seconds, max(deadline, time.monotonic() + 1)), 0, 0
    plainly = min(_times_outside(start), _PLAINLY_OUTSIDE)
    is_gross = not is_mixed_precision(start.case, start.verdict)

    def accepts(call: Call) -> bool:
        nonlocal best, known, probes, elements
        probes, elements = probes + 1, elements + max(tensor.size for tensor in call.tensors)
        if known or probes > _PROBES or elements > _ELEMENTS + 60 * original.size or time.monotonic() > deadline:
            raise OutOfBudget
        try:
            case = runner.adapt(solve(replace(call, out_view=out_view)))
        except ReferenceFailed:
            return False  # The step left what a user's reference expects.
        if case.kind != "ordinary" and case.kind != best.case.kind:
            return False
        if not triggers(case.kernel, case.tags) <= triggers(case.kernel, best.case.tags):
            return False
        if not runner.would_report(case):
            return False
        execution = probe(case)
        if execution.verdict.symptom != start.verdict.symptom or _times_outside(execution) < plainly:
            return False
        if is_gross and is_mixed_precision(execution.case, execution.verdict):
            return False
        if _is_a_wrong_number(start) and not _is_a_wrong_number(execution):
            return False
        best, known = execution, is_known(execution)
        return True

    out_view = "dense"
    with suppress(OutOfBudget):
        if original.tags & OUT_TAGS and not accepts(Call(original.kernel, original.inputs, original.repeat)):
            out_view = original.out_view
        shrink(original, accepts)
    return best


def _is_a_wrong_number(execution: Execution) -> bool:
    """Whether some element that lies outside a bound is finite."""
    case, _, verdict = execution
    if verdict.wrong is None or not verdict.got or not case.answer.outputs[verdict.output].bound:
        return False
    return bool(np.isfinite(verdict.got.values[verdict.wrong]).any())


def _times_outside(execution: Execution) -> float:
    case, _, verdict = execution
    if verdict.wrong is None or not verdict.got or not (expected := case.answer.outputs[verdict.output]).bound:
        return math.inf

    return times_outside(expected.bound, expected.values, verdict.wrong, verdict.got.values[verdict.wrong])


def confirmed(runner: Runner, shrunk: Shrunk, deadline: float) -> Shrunk:
    """With what else the failure needs: earlier calls, an alignment, or luck."""
    start = shrunk.start
    minimal = shrunk.minimal if shrunk.minimal.case.origin else _failing_again(runner, shrunk.minimal, start)
    if not minimal:
        return Shrunk(start, start, flaky=True)
    if minimal.case.repeat and not start.case.repeat:
        # Only now is it known to need earlier calls, and the search had none.
        minimal = minimize(runner, minimal, deadline)
    return Shrunk(minimal, start, aligned=_needs_alignment(runner, minimal))


def _failing_again(runner: Runner, minimal: Execution, start: Execution) -> Execution | None:
    """The smaller of the two that fails, given full time in a fresh process: by itself, or after other calls."""
    if minimal.case.size >= MEMORY_BOUND:
        return minimal
    for case in dict.fromkeys((minimal.case, start.case)):
        for attempt in chain([case], filter(runner.would_report, repetitions(case))):
            if not runner.target.handle.forget():
                runner.displace_last_call()
            execution = runner.run(attempt)
            if execution.verdict.symptom == minimal.verdict.symptom:
                return execution
    return None


def _needs_alignment(runner: Runner, minimal: Execution) -> bool:
    """Whether the case passes at another of the places where NumPy may put a new array."""
    case = minimal.case
    if (
        minimal.outcome.restart_seconds
        or case.size > _MAX_MOVED_ELEMENTS
        or not runner.target.handle.capabilities.places
    ):
        return False
    for shift in range(_NUMPY_ALIGNMENT, ALIGNMENT, _NUMPY_ALIGNMENT):
        inputs = tuple(
            _shifted(value, shift) if param == "tensor" and value is not None and not value.alias else value
            for param, value in zip(case.kernel.params.values(), case.inputs, strict=True)
        )
        moved = runner.run(solve(Call(case.kernel, inputs, case.repeat, out_view=case.out_view)), short_timeout=True)
        if not (moved.verdict.symptom or moved.outcome.unsupported):
            return True
    return False


def _shifted(tensor: Tensor, shift: int) -> Tensor:
    return replace(tensor, layout=tensor.layout._replace(offset=tensor.layout.offset + shift // tensor.dtype.itemsize))
