"""Likely causes under a bound. One fits if the reference, made to err in that way, gives what the target did."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from oracle.declare.axes import positions
from oracle.declare.comparisons import Exact, MixedPrecision, Rounded
from oracle.expect.declared import declared_outputs
from oracle.expect.estimate import Estimate
from oracle.expect.evaluation import arguments
from oracle.expect.pieces import in_pieces
from oracle.expect.predicates import comparison_of
from oracle.expect.rounding import wide_results
from oracle.expect.tracer import Sum, Tracer, terms_along, values_of
from oracle.expect.verdict import WRONG_VALUE, Verdict
from oracle.explain.execution import CannotTell
from oracle.model.case import Case
from oracle.model.tensor import Array, DType, finfo, is_float, spacing

_SHORT_INPUTS = {"TF32 or float16": 10, "bfloat16": 7}
"""The bits of each one's mantissa."""
_ACCUMULATORS = ("float32", "float16", "bfloat16")
_VECTORS = (2, 4, 8, 16, 32, 64, 128)
_MAX_TERMS, _MAX_PRODUCTS = 10_000, 2**21
"""A larger sum is not added term by term."""
_MAX_RETRIED = 2**24
_FITTING_SHARE = 0.9
"""A model rounds as the target did only nearly everywhere, since what it rounds differs in the last bits."""


def explanations(case: Case, verdict: Verdict) -> Iterator[tuple[str, Callable[[], bool]]]:
    """Each cause, and the test of whether it fits."""
    signature, bound = case.kernel.signature, case.answer.outputs[verdict.output].bound
    if signature.accumulate is None or not bound or bound.slack is None:
        return
    models = _Models(case, verdict)
    if bound.overflows:
        yield "an exponential overflows; subtract the greatest exponent first", models.overflowed
    if case.kernel.has_one_shape and verdict.got and not verdict.got.values.any():
        return  # Many mistakes give zeros, and no other size tells them apart.
    yield "the result is truncated, not rounded to nearest", models.truncated
    for name, mantissa in _SHORT_INPUTS.items():
        yield f"the inputs are rounded to {name} first", partial(models.short_inputs, mantissa)
    yield "the first term of a sum is dropped", partial(models.dropped, [lambda _: slice(1)])
    yield "the last term of a sum is dropped", partial(models.dropped, [lambda _: slice(-1, None)])
    tails: list[Callable[[int], slice]] = [partial(_tail, width) for width in _VECTORS]
    yield "a sum drops the terms after its last whole vector", partial(models.dropped, tails)
    narrower = [dtype for dtype in map(np.dtype, _ACCUMULATORS) if finfo(dtype).eps > finfo(signature.accumulate).eps]
    yield f"it sums in an accumulator narrower than {signature.accumulate}", partial(models.narrow_sums, narrower)


def is_mixed_precision(case: Case, verdict: Verdict) -> bool:
    """Whether a result that fails under `Exact` or `Rounded` would pass under `MixedPrecision`."""
    signature, got = case.kernel.signature, verdict.got
    if case.kernel.model or verdict.symptom != WRONG_VALUE or not got:
        return False
    declared = comparison_of(case, verdict.output)
    if type(declared) not in (Exact, Rounded) or case.size > _MAX_RETRIED:
        return False
    if not (is_float(got.values.dtype) or any(is_float(tensor.dtype) for tensor in case.tensors)):
        return False
    mixed = MixedPrecision(declared.accumulate, declared.over) if isinstance(declared, Rounded) else MixedPrecision()
    try:
        evaluate = partial(declared_outputs, comparisons=[mixed] * len(signature.comparisons))
        expected, shape, bound = in_pieces(evaluate, case.kernel, case.inputs).outputs[verdict.output]
    except Exception:
        return False  # The reference needs the arguments' own dtypes.
    if not bound or (shape, expected.dtype) != (got.shape, got.values.dtype):
        return False
    with np.errstate(all="ignore"):
        return bool((bound.holds(got.values) | (np.isnan(expected) & np.isnan(got.values))).all())


def _tail(width: int, terms: int) -> slice:
    return slice(terms - terms % width, None)


class _Models:
    def __init__(self, case: Case, verdict: Verdict) -> None:
        signature, bound = case.kernel.signature, case.answer.outputs[verdict.output].bound
        assert signature and bound and verdict.got and verdict.wrong is not None  # noqa: PT018
        self._case, self._signature, self._output, self._wrong = case, signature, verdict.output, verdict.wrong
        self._exact, self._slack = np.asarray(bound.exact), np.asarray(bound.slack)
        self._dtype, self._got = verdict.got.values.dtype, verdict.got.values.astype(np.float64)

    def overflowed(self) -> bool:
        return not np.isfinite(self._got[self._wrong]).any()

    def truncated(self) -> bool:
        lost = np.abs(self._exact) - np.abs(self._got)
        same_sign = self._exact * self._got >= 0
        return self._share(same_sign & (lost >= -self._slack) & (lost < self._step(self._got) + self._slack)) == 1

    def short_inputs(self, mantissa: int) -> bool:
        """All float tensors, or only those that are summed over, as a matrix product's bias is not."""
        for summed_only, rounding in ((only, rounding) for only in (False, True) for rounding in (np.rint, np.trunc)):
            args, changed = self._args(), False
            for at, axes in self._summed_axes():
                if args[at].dtype == np.float64 and (axes or not summed_only):
                    step = np.ldexp(1.0, np.frexp(args[at])[1] - 1 - mantissa)
                    short = np.where(np.isfinite(args[at]), rounding(args[at] / step) * step, args[at])
                    changed, args[at] = changed or bool((short != args[at]).any()), short
            if changed and self._gives(args):
                return True
        return False

    def dropped(self, parts: Sequence[Callable[[int], slice]]) -> bool:
        """From each sum that the reference shows, or from one of them; or else from the first tensor."""
        for part in parts:
            if any(self._gives(self._args(), _Dropping(part, only)) for only in (None, 0, 1)):
                return True
            at, axes = next(self._summed_axes())
            for axis in axes:
                args = self._args()
                np.moveaxis(args[at], axis, 0)[part(args[at].shape[axis])] = 0
                if self._gives(args):
                    return True
        return False

    def narrow_sums(self, dtypes: Sequence[DType]) -> bool:
        ways = ((dtype, way) for dtype in dtypes for way in _Narrow.WAYS)
        return any(self._gives(self._args(), _Narrow(dtype, way)) for dtype, way in ways)

    def _args(self) -> list[Any]:
        return [Tracer().given(a).value if isinstance(a, np.ndarray) else a for a in arguments(self._case.inputs)]

    def _summed_axes(self) -> Iterator[tuple[int, list[int]]]:
        """For each tensor: its place among the arguments, and its axes that are in `over`, or else in no output."""
        kept = {axis.text for axes in self._signature.output_axes for axis in axes}
        over = {name for each in self._signature.rounded for name in each.over or ()}
        for at, (name, tensor) in enumerate(self._case.kernel.named(self._case.inputs).items()):
            if name in self._signature.tensors and tensor is not None:
                spans = positions(self._signature.axes[name], tensor.ndim) or ()
                summed = (span for axis, span in spans if axis.text in over or (not over and axis.text not in kept))
                yield at, [index for span in summed for index in span]

    def _step(self, values: Array) -> Array | float:
        return spacing(values, self._dtype) if is_float(self._dtype) else 1.0

    def _gives(self, args: list[Any], tracer: Tracer | None = None) -> bool:
        outputs = wide_results(self._case.kernel, args, tracer)
        model = outputs[self._output].reshape(-1).astype(np.float64)
        room = self._slack * np.fmax(1, np.abs(model / np.where(self._exact == 0, np.inf, self._exact)))
        endless = ~np.isfinite(self._got) & ~np.isfinite(model.astype(self._dtype).astype(np.float64))
        fits = np.abs(self._got - model) <= np.minimum(room, np.abs(model) + self._slack) + self._step(model) / 2
        # Only a sum in an input's narrow dtype explains an overflow. Any mistake that empties a short row gives a NaN.
        overflows = isinstance(tracer, _Narrow) and any(tensor.dtype == tracer.dtype for tensor in self._case.tensors)
        fits = (fits & np.isfinite(model)) | (endless & overflows)
        return self._share(fits) >= _FITTING_SHARE

    def _share(self, fits: Array) -> float:
        """Of all elements or of the wrong ones, whichever is less. One with no finite bound tells nothing."""
        telling = np.isfinite(self._exact) & np.isfinite(self._slack)
        if not (wrong := telling[self._wrong]).any():
            raise CannotTell
        return float(min(fits[telling].mean(), fits[self._wrong][wrong].mean()))


def _has_one_axis(summed: Sum) -> bool:
    return bool(summed.axes) and all(len(axes) == 1 for axes in summed.axes)


class _Dropping(Tracer):
    def __init__(self, part: Callable[[int], slice], only: int | None) -> None:
        self._part, self._only, self._seen = part, only, -1

    def sum(self, summed: Sum) -> Estimate:
        self._seen += 1
        if not _has_one_axis(summed) or self._only not in (None, self._seen):
            return super().sum(summed)
        first, *rest = values_of(summed.operands)
        first = np.array(first)
        np.moveaxis(first, summed.axes[0][0], 0)[self._part(terms_along(first, summed.axes[0]))] = 0
        return Estimate(np.asarray(summed.compute(first, *rest)))


class _Narrow(Tracer):
    """Sums from first to last."""

    WAYS = ("terms and partial sums", "partial sums", "terms and total", "total")
    """What is rounded to the narrow dtype."""

    def __init__(self, dtype: DType, way: str) -> None:
        self.dtype, self._way = dtype, way

    def sum(self, summed: Sum) -> Estimate:
        operands = values_of(summed.operands)
        result = np.asarray(summed.compute(*operands))
        terms = terms_along(operands[0], summed.axes[0]) if _has_one_axis(summed) else 0
        if (
            self._way == "total"
            or not 0 < terms <= _MAX_TERMS
            or result.size * (summed.running or terms) > _MAX_PRODUCTS
        ):
            return Estimate(self._rounded(result))
        total, totals = np.zeros(()), []
        for index in range(terms):
            term = summed.compute(*(np.take(o, [index], a) for o, (a,) in zip(operands, summed.axes, strict=True)))
            total = total + (self._rounded(term) if "terms" in self._way else term)
            total = self._rounded(total) if "partial" in self._way else total
            totals += [total] * summed.running
        return Estimate(self._rounded(np.concatenate(totals, summed.axes[0][0]) if summed.running else total))

    def _rounded(self, values: Array) -> Array:
        return np.asarray(values).astype(self.dtype).astype(np.float64)
