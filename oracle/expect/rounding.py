"""From one run of the reference under the error model to the interval that each element of a result may lie in."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from oracle.declare.kernel import Kernel
from oracle.expect.error_model import ErrorModel
from oracle.expect.estimate import Error, Estimate, Rivals
from oracle.expect.evaluation import plain_results, traced_results
from oracle.expect.operand import magnitude, read
from oracle.expect.precision import BASIC_UNITS, Precision
from oracle.expect.probing import change, probed
from oracle.expect.sampling import sharpen
from oracle.expect.tolerances import only_itself, saturating, unlimited
from oracle.expect.tracer import Tracer, values_of
from oracle.model.outcome import Bound
from oracle.model.tensor import DTYPE_NAMES, Array, DType, finfo, is_float, round_to

EXPLAINED_UP_TO = 2**18
"""A larger result keeps no float64 copies for the report."""
_UNSTABLE_UP_TO = 2**12
_UNSTABLE_TIMES = 32
_MODERATE = 2**10


def wide_results(kernel: Kernel, args: Sequence[Any], tracer: Tracer | None = None) -> list[Array]:
    """In float64, whatever the reference casts to, as far as it can be traced."""
    try:
        return values_of(traced_results(kernel, args, tracer or Tracer()))
    except Exception:
        return _untraced(kernel, args)


def _untraced(kernel: Kernel, args: Sequence[Any]) -> list[Array]:
    widened = Tracer().widened
    results = plain_results(kernel, [widened(each) if isinstance(each, np.ndarray) else each for each in args])
    return list(map(widened, results))


class Estimation:
    """The reference's results with their errors. `terms` is the length of a sum that it hides, or 0 if unknown."""

    def __init__(self, kernel: Kernel, args: Sequence[Any], precision: Precision, terms: int) -> None:
        self._kernel, self._args, self._model = kernel, args, ErrorModel(precision)
        self._evaluate: Callable[[Kernel, Sequence[Any]], list[Array]] = wide_results
        try:
            self.results = traced_results(kernel, args, self._model)
        except Exception:
            # Either it refuses these arguments, and now does so again, or it needs real arrays.
            self.results, self._evaluate = list(map(Estimate, _untraced(kernel, args))), _untraced
        escapes = self._model.escapes
        unexplained = any(each.value.dtype == np.float64 and not each.in_doubt for each in self.results)
        self._hidden = self._evaluate is _untraced or escapes.hidden or (bool(escapes) and unexplained)
        self.overflows = self._model.overflows and not self._hidden and _are_moderate(args)
        """Whether the formula overflows as it is written, where a kernel must not."""
        if self.overflows:
            self._judge_overflows()
        elif kernel.has_one_shape and kernel.signature.rounded and not self._hidden:
            sharpen(self.results, lambda tracer: values_of(traced_results(kernel, args, tracer)), precision)
        if all(each.value.dtype in DTYPE_NAMES for each in self.results):
            self._add_the_unseen(terms)

    def _judge_overflows(self) -> None:
        """A textbook softmax or softplus has a true value there, which a kernel gets by a shift."""
        others = traced_results(self._kernel, self._args, ErrorModel(self._model.precision.without_overflow()))
        for result, other in zip(self.results, others, strict=True):
            result.error = Error(np.where(np.isfinite(result.bound()), result.bound(), other.bound()))

    def _add_the_unseen(self, terms: int) -> None:
        precision = self._model.precision
        if self._hidden:
            self._add(self._probed(terms))
        attributes = {each for each in self._args if isinstance(each, float) and float(np.float32(each)) != each}
        used_as_given = attributes == self._model.inexact and precision.unit >= 2**-24 and not self._hidden
        for at, attribute in enumerate(self._args if not used_as_given and precision.max < 1e300 else ()):
            # What Python computes from an attribute, such as 1 - beta, a kernel may compute from a rounded one.
            if isinstance(attribute, float) and attribute in attributes:
                others = self._evaluate(
                    self._kernel, [*self._args[:at], float(np.float32(attribute)), *self._args[at + 1 :]]
                )
                changes = map(change, others, values_of(self.results))
                self._add(
                    [
                        each * (1 + (result.value.dtype == np.float64))
                        for each, result in zip(changes, self.results, strict=True)
                    ]
                )
        if self._model.undecided:
            self._add([np.asarray(np.nan)] * len(self.results))

    def _add(self, radii: Sequence[Array]) -> None:
        for result, radius in zip(self.results, radii, strict=True):
            if radius.any():
                result.error, result.origin = Error(radius).plus(result.error), None

    def _probed(self, terms: int) -> list[Array]:
        places = [at for at, each in enumerate(self._args) if isinstance(each, np.ndarray)]

        def reference(*tensors: Array) -> list[Array]:
            given = dict(zip(places, tensors, strict=True))
            return self._evaluate(self._kernel, [given.get(at, each) for at, each in enumerate(self._args)])

        operands = [read(Tracer().given(self._args[at])) for at in places]
        return probed(reference, operands, values_of(self.results), self._model.precision, terms)

    def radius(self, index: int, dtype: DType) -> Array:
        """For each element, before its one rounding to `dtype`."""
        result = self.results[index]
        if result.pending and result.pending.unit > (finfo(dtype).eps / 2 if is_float(dtype) else 0):
            read(result)
        return result.bound().reshape(-1)

    def bound(self, index: int, dtype: DType) -> Bound | None:
        """An output that the reference gives as integers has one only if some are in doubt."""
        result, precision = self.results[index], self._model.precision
        exact, slack = result.value.astype(np.float64).reshape(-1), self.radius(index, dtype)
        if result.value.dtype == np.float64:
            slack = slack + BASIC_UNITS * precision.unit * magnitude(exact)[0] + 2 * precision.tiny
        elif not slack.any():
            return None
        bound = _interval(exact, slack, dtype)
        if isinstance(result.origin, Rivals) and not is_float(dtype):
            bound = Bound(result.origin.first.astype(dtype).ravel(), result.origin.last.astype(dtype).ravel())
        if len(exact) > EXPLAINED_UP_TO:
            return bound
        return bound._replace(exact=exact, slack=slack, unstable=self._is_unstable(index, exact, slack))

    def widened(self, index: int, bound: Bound) -> Bound:
        """A tolerance's bound, with what overflow, a cast or an allowance may do."""
        dtype, exact = bound.low.dtype, self.results[index].value.astype(np.float64).reshape(-1)
        slack = self.radius(index, dtype)
        if (wider := ~(slack <= 2.0**-60 * np.abs(exact)) & (slack != 0)).any():
            low, high, *_ = _interval(exact[wider], slack[wider], dtype)
            bound.low[wider], bound.high[wider] = np.minimum(bound.low[wider], low), np.maximum(bound.high[wider], high)
        bound = saturating(bound, exact, exact) if is_float(dtype) else bound
        return bound._replace(exact=exact) if len(exact) <= EXPLAINED_UP_TO else bound

    def _is_unstable(self, index: int, exact: Array, slack: Array) -> bool:
        """Whether the formula loses far more than the rounding of its inputs explains. A sum may do so by right."""
        precision = self._model.precision
        if self._model.sums or self._hidden or len(exact) > _UNSTABLE_UP_TO:
            return False
        floor = max(precision.tiny, precision.storage.floor if precision.storage else 0)
        suspects = (slack > 16 * _UNSTABLE_TIMES * (precision.unit + precision.storage_unit) * np.abs(exact)) & (
            (slack < np.inf) & (np.abs(exact) > floor / precision.unit)
        )
        return bool(suspects.any() and (suspects & (slack > _UNSTABLE_TIMES * self._probed(1)[index].ravel())).any())


def _are_moderate(args: Sequence[Any]) -> bool:
    """If not, a product may overflow too, which no kernel need avoid."""
    return all(
        magnitude(each)[1] <= _MODERATE for each in args if isinstance(each, np.ndarray) and is_float(each.dtype)
    )


def _interval(exact: Array, slack: Array, dtype: DType) -> Bound:
    low, high = exact - slack, exact + slack
    if dtype.kind == "b":
        return Bound(low > 0, ~(high <= 0))
    if not is_float(dtype):
        unknown = ~np.isfinite(low)
        least, greatest = (round_to(np.where(unknown, 0, end), dtype) for end in (low, high))
        return unlimited(Bound(least, greatest), unknown)
    bound = Bound(low.astype(dtype), high.astype(dtype))
    if not np.isfinite(low).all():
        bound = only_itself(bound, exact.astype(dtype), ~np.isfinite(exact))
        # A sum with an infinite term is that infinity, or a NaN.
        bound.high[(slack == np.inf) & (exact == np.inf)] = bound.low[(slack == np.inf) & (exact == -np.inf)] = np.nan
        bound = unlimited(bound, np.isnan(slack) | ((slack == np.inf) & ~np.isinf(exact)))
    return saturating(unlimited(bound, (bound.low == -np.inf) & (bound.high == np.inf)), low, high)
