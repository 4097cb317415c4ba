"""The tracer that carries an error beside each value. docs/precision.md explains its rules."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from oracle.expect import elementwise
from oracle.expect.escapes import Escapes
from oracle.expect.estimate import NO_ERROR, Error, Estimate, Format, Rivals, format_of
from oracle.expect.operand import Operand, greatest, magnitude, read
from oracle.expect.precision import Precision
from oracle.expect.probing import change, probed
from oracle.expect.sums import softmax_error, sum_error
from oracle.expect.tracer import Axes, Function, Sum, Tracer, values_of
from oracle.model.tensor import Array, DType, finfo, is_float, round_to

_TABLE_UNITS = 32
"""A kernel computes a table in several steps, and may take a power as the exp of a rounded product."""
_TF32_UNIT = 2.0**-10
"""Hardware may truncate to the 10 bits."""


class _Shifted(NamedTuple):
    """The origin of `x - shift`, and with `exponents` that of its exponential."""

    error: Error | None
    shift: Array
    exponents: Array | None = None


class _Total(NamedTuple):
    """The origin of a sum of such exponentials."""

    terms: _Shifted
    axes: Axes


class ErrorModel(Tracer):
    """For one run of a reference."""

    def __init__(self, precision: Precision) -> None:
        self.precision, self.escapes = precision, Escapes()
        self.undecided = False
        """The reference has branched on a value that is in doubt, so a kernel may have gone another way."""
        self.overflows = False
        """An exponential has overflowed, and a logarithm or a quotient of two has brought it back into range."""
        self.sums = 0
        self.inexact: set[float | None] = set()
        """The numbers that it met and float32 cannot hold. None stands for tables and the like."""
        self._has_rounded = False

    def given(self, values: Array) -> Estimate:
        x = super().given(values)
        if is_float(values.dtype):
            precision, limits = self.precision, finfo(values.dtype)
            if limits.eps < precision.unit:
                x.pending = Format(precision.unit, precision.tiny, precision.max)
            if precision.storage and limits.eps / 2 < precision.storage.unit:
                x.pending = precision.storage._replace(max=precision.max)
            if precision.flushes:
                x.error = Error(np.where(np.abs(x.value) < limits.tiny, np.abs(x.value), 0))
        return x

    def foreign(self, values: Any) -> Estimate:
        """What float32 holds exactly, such as a mask or a count, was not computed."""
        x, precision = super().foreign(values), self.precision
        if x.value.dtype != np.float64:
            return x
        if found := self.escapes.find(x.value):
            return found
        if not x.value.ndim:
            return self._literal(x)
        narrow = np.asarray(values).dtype
        inexact = (
            x.value != x.value.astype(np.float32) if narrow == np.float64 else x.value != np.rint(x.value * 16) / 16
        )
        if (inexact := inexact & np.isfinite(x.value)).any():
            self.inexact.add(None)
            unit = _TABLE_UNITS * precision.unit + finfo(narrow).eps
            x.error = Error(np.where(inexact, unit * np.abs(x.value), 0))
            x.pending = precision.pending(wide=True)
        return x

    def _literal(self, x: Estimate) -> Estimate:
        number, precision = float(x.value), self.precision
        if math.isfinite(number) and number:
            mantissa, radius = math.frexp(number)[0], 0.0
            for unit in filter(None, (precision.unit, precision.storage_unit)):
                radius += abs(round(mantissa / unit) * unit / mantissa - 1) * abs(number)
            if radius:
                self.inexact.add(number)
                x.error = Error(np.asarray(radius + precision.unit * abs(number)))
                x.least = number - 2 * radius
        return x

    def escape(self, x: Estimate) -> None:
        if x.value.dtype == np.float64:
            self.escapes.add(x)
        else:
            self.decide(x)

    def decide(self, x: Estimate) -> None:
        self.undecided |= x.in_doubt

    def _pending(self, *, wide: bool) -> Format:
        return self.precision.pending(wide=wide or self.is_fused)

    def handed_back(self, x: Estimate) -> Estimate:
        return replace(x, pending=self._pending(wide=x.wide)) if x.pending == self.precision.pending(wide=True) else x

    def stored(self, x: Estimate) -> Estimate:
        if x.pending:
            read(x)
        return x

    def cast(self, x: Estimate, dtype: DType) -> Estimate:
        if dtype.kind == "b":
            return self.step("not_equal", np.not_equal, [x, Estimate(np.zeros(()))])
        if not is_float(dtype):
            if x.value.dtype != np.float64:
                return Estimate(x.value.astype(dtype), x.error, origin=x.origin)
            whole, limits = self.step("trunc", np.trunc, [x]), np.iinfo(dtype)
            undefined = ~((whole.value >= limits.min) & (whole.value <= limits.max))
            error = (whole.error or NO_ERROR).where(undefined, np.nan) if undefined.any() else whole.error
            return Estimate(whole.value.astype(dtype), error)
        value, stored = x.value.astype(np.float64), format_of(dtype, flushes=self.precision.flushes)
        if stored.unit <= self.precision.unit or dtype == np.float64:
            return replace(x, value=value, wide=x.value.dtype == np.float64, origin=None)
        if not (x.error or x.pending) and np.array_equal(round_to(value, dtype).astype(np.float64), value, True):
            return Estimate(value)
        if x.pending and x.pending.unit != stored.unit:
            read(x)
        return replace(x, value=value, pending=stored, wide=False, origin=None)

    def step(self, name: str, function: Function, operands: Sequence[Estimate]) -> Estimate:
        value = self.widened(np.asarray(function(*values_of(operands))))
        if value.dtype != np.float64 and not any(each.error or each.pending for each in operands):
            return Estimate(value)
        first, last = operands[0], operands[-1]
        if name == "divide" and (softmax := self._as_softmax(first, last, value)):
            return softmax
        if name in elementwise.ROUNDINGS:
            # What was rounded before, and has only been shifted or clipped since, is no closer to a tie for that.
            if self._has_rounded and np.array_equal(value, first.value, True):
                function = np.rint
            self._has_rounded = True
        inputs = [read(first)] * 2 if len(operands) == 2 and first is last else list(map(read, operands))
        inputs = [
            each._replace(error=each.error.shared()) if each.error and each.value.size < value.size else each
            for each in inputs
        ]
        result = Estimate(value, elementwise.error_of(name, function, inputs, value, self.precision))
        if value.dtype != np.float64:
            return result if result.in_doubt else Estimate(value)
        result.least, result.wide = elementwise.least_of(name, inputs), any(each.wide for each in operands)
        if name not in elementwise.EXACT:
            result.pending = self._pending(wide=result.wide)
            if self.precision.storage and name in ("multiply", "divide") and _scales_exactly(name, first, last):
                result.pending = result.pending._replace(unit=self.precision.unit)
        self._note_sums(name, operands, inputs, result)
        self._note_exponentials(name, operands, inputs, result)
        if name in ("multiply", "divide"):
            self._note_factors(name, operands, inputs, result)
        if name == "subtract" and first.value.shape == value.shape:
            result.origin = _Shifted(first.error, last.value)
        elif name == "exp" and isinstance(first.origin, _Shifted) and first.origin.exponents is None:
            result.origin = first.origin._replace(exponents=first.value.copy())
        return result

    def _note_sums(self, name: str, operands: Sequence[Estimate], inputs: Sequence[Operand], result: Estimate) -> None:
        """A kernel may start a sum from what the reference adds to it, such as a bias."""
        for at, operand in enumerate(operands):
            if operand.terms and operand.value.size == result.value.size:
                if name in ("add", "subtract") and result.error:
                    result.error = result.error.plus(Error(operand.terms * self.precision.unit * inputs[1 - at].size))
                elif name == "multiply":
                    result.terms = operand.terms

    def _note_exponentials(
        self, name: str, operands: Sequence[Estimate], inputs: Sequence[Operand], result: Estimate
    ) -> None:
        if name in ("exp", "exp2", "expm1") and result.pending:
            result.exponential = result.pending.max
        elif name in ("add", "subtract", "multiply"):
            result.exponential = min(each.exponential for each in operands)
        elif name in ("log", "log2", "log10", "log1p", "divide"):
            self.overflows |= all(each.top > x.exponential for each, x in zip(inputs, operands, strict=True))

    def _note_factors(
        self, name: str, operands: Sequence[Estimate], inputs: Sequence[Operand], result: Estimate
    ) -> None:
        """A kernel may multiply three factors in another order, and then overflow or underflow on the way."""
        sizes = [inputs[0].size, inputs[1].size if name == "multiply" else 1 / (inputs[1].size + (inputs[1].size == 0))]
        most = [x.factors or max(greatest(size), 1) for x, size in zip(operands, sizes, strict=True)]
        result.factors = most[0] * most[1]
        if operands[0].value is operands[1].value and isinstance(shifted := operands[0].origin, _Shifted):
            # Welford's variance also squares the distance from an empty part's mean of zero.
            overflows = magnitude(shifted.shift)[0] ** 2 > self.precision.max
            if (
                result.error
                and shifted.exponents is None
                and shifted.shift.ndim <= result.value.ndim
                and overflows.any()
            ):
                result.error = result.error.where(overflows, np.nan)
        if result.error and any(x.factors for x in operands):
            precision, error = self.precision, result.error
            if result.factors > precision.max:
                first, second = (x.factors or size for x, size in zip(operands, sizes, strict=True))
                error = error.where((first * second > precision.max) & (error.radius < np.inf), np.nan)
            floor = precision.tiny * min(result.factors, precision.max)
            if floor > precision.unit * np.minimum.reduce(inputs[0].size * sizes[1], None, initial=math.inf):
                error = error.plus(Error(floor * (error.radius > 0)))
            result.error = error

    def _as_softmax(self, weights: Estimate, total: Estimate, value: Array) -> Estimate | None:
        """The errors of the weights and of their total largely cancel, which no rule for one step can see."""
        if not (isinstance(total.origin, _Total) and total.origin.terms is weights.origin):
            return None
        (error, shift, exponents), axes = total.origin
        assert exponents is not None
        rows = tuple(1 if axis in axes else size for axis, size in enumerate(exponents.shape))
        shift = shift.reshape((1,) * (exponents.ndim - shift.ndim) + shift.shape)
        fits = value.shape == exponents.shape and total.value.shape == rows[len(rows) - total.value.ndim :]
        if not fits or any(shift.shape[axis] > 1 for axis in axes) or (exponents > 0).any() or (total.value < 1).any():
            return None
        return self._softmax(exponents, shift, error, value, axes, wide=weights.wide)

    def softmax(self, x: Estimate, axes: Axes) -> Estimate:
        shift = x.value.max(axes, keepdims=True, initial=-np.inf)
        value = Tracer().softmax(x, axes).value
        return self._softmax(x.value - shift, shift, self.stored(x).error, value, axes, wide=x.wide)

    def _softmax(
        self, shifted: Array, shift: Array, given: Error | None, p: Array, axes: Axes, *, wide: bool
    ) -> Estimate:
        self.sums += 1
        error = softmax_error(shifted, shift, given, p, axes, self.precision)
        if (infinite := shift == np.inf).any():
            error = error.where(infinite, np.nan)
        return Estimate(p, error, self._pending(wide=wide), 0.0, wide)

    def sum(self, summed: Sum) -> Estimate:
        result, operands = super().sum(summed), summed.operands
        if result.value.dtype != np.float64:
            if any(each.error for each in operands):
                inputs = list(map(read, operands))
                most, sizes = (summed.compute(*(getattr(each, part) for each in inputs)) for part in ("reach", "size"))
                result.error = Error(np.asarray(most - sizes))
            return result
        self.sums += 1
        inputs = list(map(read, operands))
        if self.precision.tf32 and len(inputs) > 1:
            inputs = [each._replace(error=Error(_TF32_UNIT * each.size).plus(each.error)) for each in inputs]
        result.error = sum_error(summed, inputs, result.value, self.precision)
        result.wide, result.terms = any(each.wide for each in operands), summed.terms
        result.exponential = min(each.exponential for each in operands)
        squares = len(operands) == 2 and operands[0] is operands[1] and not result.value.ndim
        result.least = 0.0 if squares or all(each.least >= 0 for each in operands) else -math.inf
        origin = operands[0].origin
        if isinstance(origin, _Shifted) and origin.exponents is not None and len(operands) == len(summed.axes) == 1:
            fits = origin.exponents.shape == operands[0].value.shape and not summed.running
            result.origin = _Total(origin, summed.axes[0]) if fits else None
        # The divisor of a softmax grows with the vocabulary alone, so no kernel may let it overflow.
        result.pending = self._pending(wide=result.wide or result.origin is not None)
        return result

    def select(self, function: Function, x: Estimate) -> Estimate:
        result = super().select(function, self.stored(x))
        result.least, result.wide = x.least, x.wide
        if x.error:
            radius, unknown = _finite_bound(x)
            low, high = (change(np.asarray(function(x.value + way)), result.value) for way in (-radius, radius))
            result.error = Error(np.maximum(low, high))
            if unknown.any():
                ends = (function(np.where(unknown, end, 0)) for end in (-1.0, 1.0))
                result.error = result.error.where(np.not_equal(*ends), np.nan)
        return result

    def rank(self, indices: Array, x: Estimate, axis: int) -> Estimate:
        """An index may be that of any value within reach of the one that it names."""
        if not (self.stored(x).error and indices.size):
            return Estimate(indices)
        radius, unknown = _finite_bound(x)
        low, high = x.value - radius, x.value + radius
        order = np.argsort(x.value, axis)
        lows, highs = (np.moveaxis(np.take_along_axis(end, order, axis), axis, -1) for end in (low, high))
        below = np.maximum.accumulate(highs, -1)[..., :-1]
        above = np.minimum.accumulate(lows[..., ::-1], -1)[..., -2::-1] if lows.shape[-1] > 1 else below
        overlaps = (below >= above) & ((highs > lows)[..., 1:] | (highs > lows)[..., :-1])
        doubt = np.zeros(lows.shape, bool)
        doubt[..., 1:] |= overlaps
        doubt[..., :-1] |= overlaps
        by_place = np.empty(x.value.shape, bool)
        np.put_along_axis(by_place, order, np.moveaxis(doubt, -1, axis), axis)
        unsure = np.take_along_axis(by_place, indices, axis) | unknown.any(axis, keepdims=True)
        if indices.shape[axis] == 1:
            rivals = (high >= np.take_along_axis(low, indices, axis)) & (low <= np.take_along_axis(high, indices, axis))
        else:
            rivals = by_place
        places = np.arange(x.value.shape[axis]).reshape([-1 if at == axis else 1 for at in range(x.value.ndim)])
        rivals = rivals | unknown.any(axis, keepdims=True)
        first = np.where(rivals, places, places.size).min(axis, keepdims=True)
        last = np.where(rivals, places, 0).max(axis, keepdims=True)
        first, last = np.where(unsure, first, indices), np.where(unsure, last, indices)
        distance = np.maximum(indices - first, last - indices).astype(np.float64)
        return Estimate(indices, Error(distance), origin=Rivals(first, last)) if distance.any() else Estimate(indices)

    def move(self, function: Function, operands: Sequence[Estimate]) -> Estimate:
        result, first = super().move(function, operands), operands[0]
        if any(each.pending != first.pending for each in operands):
            operands = list(map(self.stored, operands))
        result.pending, result.wide, result.terms = first.pending, all(each.wide for each in operands), first.terms
        result.factors = max(each.factors for each in operands)
        result.least = min(0, *(each.least for each in operands))
        if count := max(len(each.error.arrays) if each.error else 0 for each in operands):
            parts = [(each.error or NO_ERROR).expanded(each.value.shape, count) for each in operands]
            result.error = Error(*(np.asarray(function(*arrays)) for arrays in zip(*parts, strict=True)))
            if result.value.size > 2 * sum(each.value.size for each in operands):
                result.error = result.error.shared()
        return result

    def misplaced(self, result: Estimate, sources: Sequence[Estimate], doubt: Array) -> Estimate:
        operands = list(map(read, sources))
        most = max(greatest(each.reach) if each.finite else math.nan for each in operands)
        most = most if all(each.finite and np.isfinite(each.radius).all() for each in operands) else math.nan
        return replace(result, error=(result.error or NO_ERROR).where(doubt, most + magnitude(result.value)[0]))

    def opaque(self, function: Callable[..., Sequence[Array]], operands: Sequence[Estimate]) -> list[Estimate]:
        results, inputs = super().opaque(function, operands), list(map(read, operands))
        if any(each.error for each in inputs) or any(each.value.dtype == np.float64 for each in results):
            self.sums += 1
            radii = probed(function, inputs, values_of(results), self.precision)
            for result, radius in zip(results, radii, strict=True):
                result.error = Error(radius) if radius.any() else None
        return results


def _scales_exactly(name: str, first: Estimate, last: Estimate) -> bool:
    """Whether it multiplies or divides by a power of two."""
    factors = (first, last) if name == "multiply" else (last,)
    return any(not (x.value.ndim or x.error) and abs(math.frexp(x.value)[0]) == 0.5 for x in factors)


def _finite_bound(x: Estimate) -> tuple[Array, Array]:
    """Its bound, with 0 where it has none; and where that is."""
    radius = x.bound()
    unknown = ~np.isfinite(radius)
    return np.where(unknown, 0, radius), unknown
