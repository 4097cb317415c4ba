"""Answers that come from another target, as under `check --against`, and kernels that have no formula of their own."""

import dis
import inspect
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache

import numpy as np

from oracle.declare.axes import shape_of
from oracle.declare.comparisons import Close, Exact, Rounded, Ulp
from oracle.declare.kernel import Kernel
from oracle.expect import tolerances
from oracle.model.case import Answer, Call
from oracle.model.errors import UsageError
from oracle.model.outcome import Bound, Outcome, Output
from oracle.model.tensor import Array, is_float

Ask = Callable[[Call, Answer], Outcome]
"""Makes a call on the other target. The answer is there for the shapes and dtypes of its outputs."""

_ASKS: ContextVar[Mapping[Kernel, Ask]] = ContextVar("asks", default={})  # noqa: B039
_REFUSALS = ("KO_INVALID", "ValueError", "TypeError")
_RETURNING_NONE = ("LOAD_CONST", "RETURN_CONST", "RETURN_VALUE")


@cache
def has_formula(kernel: Kernel) -> bool:
    """It has none if the body of its function is `...`."""
    function = inspect.unwrap(kernel.reference)
    if kernel.strategy is not None or not inspect.isfunction(function):
        return True
    steps = [step for step in dis.get_instructions(function) if step.opname not in ("RESUME", "NOP")]
    return any(step.opname not in _RETURNING_NONE or step.argval is not None for step in steps)


def takes_other_answers(kernel: Kernel) -> bool:
    """A tolerance is a distance from the result in float64. If a formula can give that, a rounded result is no use."""
    return not has_formula(kernel) or all(isinstance(each, Exact) for each in kernel.signature.comparisons)


@contextmanager
def answered_by(asks: Mapping[Kernel, Ask]) -> Iterator[None]:
    """Meanwhile, `solve` takes the answers of these kernels from there."""
    token = _ASKS.set(asks)
    try:
        yield
    finally:
        _ASKS.reset(token)


def without_formula(call: Call) -> Answer:
    """The answer that the case was stored with, or else a missing one that has the declared shapes and dtypes."""
    kernel, signature = call.kernel, call.kernel.signature
    if call.recorded:
        return call.recorded
    if rounded := next((each for each in signature.comparisons if isinstance(each, Rounded)), None):
        raise UsageError(
            f"{kernel.name} has no formula, and {type(rounded).__name__} works out its bound from one. Write its body "
            "in NumPy, or compare with Exact, Ulp or Close."
        )
    if kernel not in _ASKS.get() and not call.origin:
        raise UsageError(
            f"{kernel.name} has no formula, as its body is `...`. Write it, or take the answers from another target "
            "with `check --against OTHER`."
        )
    sizes, first = signature.bind(kernel.named(call.inputs)), call.tensors[0].dtype
    if sizes is None:
        return Answer(error="ValueError", why="the shapes do not fit the declaration")
    described = []
    for declared, axes in zip(signature.returns[: kernel.output_count], signature.output_axes, strict=False):
        dtypes = [np.dtype(dtype) for dtype in declared.dtypes or [first]]
        try:
            described.append((shape_of(axes, sizes), first if first in dtypes else dtypes[0]))
        except LookupError:
            raise UsageError(
                f'{kernel.name} has no formula, so its arguments must give the shape "{declared.axes}" of its output'
            ) from None
    described += [(call.inputs[at].shape, call.inputs[at].dtype) for at in kernel.mutated if call.inputs[at]]
    outputs = tuple(Output(np.zeros(shape, dtype).reshape(-1), shape) for shape, dtype in described)
    return Answer(outputs, missing=f"{kernel.name} has no formula and the file no answer; add --against OTHER")


def from_other_target(call: Call, own: Answer) -> Answer:
    """`own`, unless another target answers this kernel. A call that a formula refuses is invalid for every target."""
    ask = _ASKS.get().get(call.kernel)
    if not ask or not own.outputs:
        return own
    outcome = ask(call, own)
    if outcome.error in _REFUSALS and not has_formula(call.kernel):
        return Answer(
            error="TypeError" if outcome.error == "TypeError" else "ValueError",
            why=outcome.detail,
            from_other_target=True,
        )
    forms = [[(out.shape, out.values.dtype) for out in each.outputs] for each in (outcome, own)]
    if outcome.symptom or forms[0] != forms[1]:
        how = "declined" if outcome.unsupported else "failed"
        return own._replace(missing=f"there was no answer, because the target of --against {how}")
    comparisons = call.kernel.signature.comparisons
    outputs = (
        Output(
            out.values.copy(),
            out.shape,
            _between_two_kernels(each, out.values) if isinstance(each, Ulp | Close) else None,
        )
        for out, each in zip(outcome.outputs, comparisons, strict=False)
    )
    return Answer(tuple(outputs), positions=own.positions, from_other_target=True)


def _between_two_kernels(tolerance: Ulp | Close, values: Array) -> Bound:
    """The other target may be off by the tolerance too, and to the other side."""
    once = tolerances.bound(tolerance, values)
    twice = Bound(tolerances.bound(tolerance, once.low).low, tolerances.bound(tolerance, once.high).high)
    return tolerances.only_itself(twice, values, ~np.isfinite(values)) if is_float(values.dtype) else twice
