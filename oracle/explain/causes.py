"""Likely causes. One is offered only if it reproduces, bit for bit, what the target returned.

Flushed subnormals and the signs of zeros mix with other faults in one result, so a cause may leave those to their own.
"""

import math
import warnings
from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np

from oracle.declare.kernel import Kernel
from oracle.expect.allowances import Allowances
from oracle.expect.declared import declared_outputs
from oracle.expect.verdict import WRONG_VALUE, Verdict, compare
from oracle.explain import rounding_causes
from oracle.explain.execution import CannotTell
from oracle.model.arguments import Args
from oracle.model.case import Case
from oracle.model.errors import UsageError
from oracle.model.outcome import Outcome
from oracle.model.tensor import POISON, Array, Shape, Tensor, bits

MAX_ELEMENTS = 2**18

_LOOSER = {
    "subnormals are flushed to zero (--allow flush-subnormals accepts that)": {"flush_subnormals": True},
    "a zero has the wrong sign (--allow signed-zero accepts that)": {"signed_zero": True},
}
_BOTH: dict[str, Any] = {"flush_subnormals": True, "signed_zero": True}
WRONG_FILE = "the file's `expect` is wrong: the reference agrees with the target"
_TAIL = "the tail after the last whole vector or block is left untouched"
_ROUNDING = "it rounds differently, by one step (--allow ulp=1 accepts that)"


def causes(
    case: Case, outcome: Outcome, verdict: Verdict, allowances: Allowances, among: Collection[str] | None = None
) -> list[str]:
    """The explanations that fit, the most telling first. Of those `among`, also the ones that the case cannot test."""
    if case.size > MAX_ELEMENTS:
        return []
    with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
        explanations = _explanations(case, outcome, verdict, allowances)
        return [name for name, fits in explanations if (among is None or name in among) and _holds(fits, bool(among))]


def unchanged(kernel: Kernel) -> str:
    return f"{next(iter(kernel.params))} is returned unchanged"


def _holds(fits: Callable[[], Any], if_unknown: bool) -> bool:
    try:
        return bool(fits())
    except CannotTell:
        return if_unknown
    except (ArithmeticError, LookupError, TypeError, ValueError, RuntimeError, UsageError):
        # A wrong kernel that cannot even run on this case does not explain it.
        return False


def _explanations(
    case: Case, outcome: Outcome, verdict: Verdict, allowances: Allowances
) -> Iterator[tuple[str, Callable[[], Any]]]:
    kernel, erratum, wrong = case.kernel, case.erratum, verdict.wrong
    got, shape = (verdict.got.values, verdict.got.shape) if verdict.got else (None, ())

    def gives(formula: Callable[..., Any]) -> Callable[[], bool]:
        def fits() -> bool:
            if only_nans_differ():
                raise CannotTell  # A formula's NaN stands for any, so each that is right on this case would fit.
            returned = formula(*case.plain_args())
            model = np.asarray(returned[verdict.output] if len(outcome.outputs) > 1 else returned)
            return got is not None and model.shape == shape and _same(model, got, spared())

        return fits

    @cache
    def only_nans_differ() -> bool:
        if got is None or wrong is None or not case.answer.outputs:
            return False
        expected = case.answer.outputs[verdict.output].values
        return bool((np.isnan(got[wrong]) & np.isnan(expected[wrong])).all())

    def misreads(read: Callable[[Tensor], Array]) -> bool:
        """Whether the result is right for the tensors that a kernel would see if it read them so."""
        values, its_shape, bound = declared_outputs(kernel, _misread(case, read))[verdict.output]
        if got is None or its_shape != shape:
            return False
        return bool(bound.holds(got).all()) if bound else _same(values, got, spared())

    @cache
    def spared() -> Array:
        """The wrong elements that a flush or a zero's sign explains, if others are left to explain."""
        rest = None if wrong is None else compare(case, outcome, replace(allowances, **_BOTH)).wrong
        return np.empty(0, int) if wrong is None or rest is None else np.setdiff1d(wrong, rest)

    def passes_with(**looser: Any) -> Callable[[], bool]:
        return lambda: not compare(case, outcome, replace(allowances, **looser)).symptom

    @cache
    def loosenings() -> list[str]:
        """Those that suffice alone, or both if it takes both."""
        alone = [name for name, looser in _LOOSER.items() if passes_with(**looser)()]
        return alone or (list(_LOOSER) if passes_with(**_BOTH)() else [])

    def inherited() -> bool:
        result = outcome.outputs[0].array if outcome.outputs else outcome.symptom or None
        fits = kernel.tags.inherited is not None and kernel.tags.inherited(erratum, result, *case.plain_args())
        return fits and not (verdict.symptom == WRONG_VALUE and loosenings())

    if case.recorded:
        yield WRONG_FILE, lambda: not compare(replace(case, recorded=None), outcome, allowances).symptom
    if erratum:
        yield f"upstream's erratum {erratum} is inherited", inherited
    if got is None or outcome.symptom or "huge" in case.tags:
        return
    if verdict.symptom == WRONG_VALUE and wrong is not None and case.answer.outputs:
        yield from ((name, partial(lambda name: name in loosenings(), name)) for name in _LOOSER)
        yield "a copied NaN changes its bits", only_nans_differ
        if "strided" in case.tags:
            yield "strides are ignored", partial(misreads, _as_dense)
            yield "memory order is taken for C order", partial(misreads, _in_memory_order)
        if "misaligned" in case.tags:
            yield "a view's offset is ignored", partial(misreads, _from_base)
        yield from rounding_causes.explanations(case, verdict)
    yield from ((name, gives(formula)) for name, formula in kernel.likely_causes.items())
    if verdict.symptom == WRONG_VALUE and wrong is not None:
        # These describe the result more than they explain it, so a wrong formula that fits comes first.
        yield "the result is all zeros", lambda: not bits(got).any()
        yield "the result is never written", lambda: (got.view(np.uint8) == POISON).all()
        yield unchanged(kernel), gives(lambda x, *_: x)
        yield _TAIL, lambda: _tail_untouched(case, got, wrong, shape)
        yield "the wrong elements are never written", lambda: (got[wrong].view(np.uint8) == POISON).all()
        # A bound already allows for rounding, so one step more is no matter of rounding.
        if not case.answer.outputs[verdict.output].bound:
            yield _ROUNDING, passes_with(ulp=max(allowances.ulp, 1))


def _same(model: Array, got: Array, spared: Array) -> bool:
    if model.dtype != got.dtype:
        return False
    flat = model.reshape(-1)
    return bool(np.delete((bits(flat) == bits(got)) | ((flat != flat) & (got != got)), spared).all())


def _tail_untouched(case: Case, got: Array, wrong: Array, shape: Shape) -> bool:
    """The wrong elements lie past the last whole vector, of the tensor or of each row, and that part is blank."""
    x = case.tensors[0]
    blanks = [np.zeros_like(got), np.full(got.nbytes, POISON, np.uint8).view(got.dtype)]
    # Where most of the right result is a copy of x, a tail of x says nothing.
    if x.shape == shape and x.dtype == got.dtype and not case.kernel.copies:
        blanks.append(x.values.reshape(-1))
    for row in {len(got), math.prod(shape[-1:])}:
        for width in (2, 4, 8, 16, 32, 64):
            tail = np.arange(len(got)) % row >= row - row % width
            if tail[wrong].all() and any((bits(got)[tail] == bits(blank)[tail]).all() for blank in blanks):
                return True
    return False


def _misread(case: Case, read: Callable[[Tensor], Array]) -> Args:
    return tuple(
        Tensor.of(read(value)) if param == "tensor" and value is not None else value
        for param, value in zip(case.kernel.params.values(), case.inputs, strict=True)
    )


def _as_dense(tensor: Tensor) -> Array:
    start, _ = tensor.layout.extent(tensor.shape)
    read = tensor.place()[1][start : start + tensor.size]
    if len(read) < tensor.size:
        raise CannotTell
    return read.reshape(tensor.shape)


def _in_memory_order(tensor: Tensor) -> Array:
    return tensor.place()[0].ravel("K").reshape(tensor.shape)


def _from_base(tensor: Tensor) -> Array:
    view, base = tensor.place()
    start = tensor.layout.extent(tensor.shape)[0] - tensor.layout.offset
    return np.ndarray(view.shape, view.dtype, base, start * view.itemsize, view.strides)
