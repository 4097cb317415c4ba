"""The error of a step that works element by element: what its operands pass on, and its own rounding."""

import math
from collections.abc import Sequence
from functools import reduce

import numpy as np

from oracle.expect.estimate import NO_ERROR, Error
from oracle.expect.operand import Operand, greatest, magnitude
from oracle.expect.precision import BASIC_UNITS, OTHER_UNITS, Precision
from oracle.expect.tracer import Function
from oracle.model.tensor import Array

ROUNDINGS = {"rint", "floor", "ceil", "trunc"}
_COMPARISONS = {"less", "less_equal", "greater", "greater_equal", "equal", "not_equal"}
_JUMPS = {*ROUNDINGS, "sign", "heaviside", "floor_divide"}
_SIGNS = {"negative", "positive", "absolute", "fabs", "conjugate"}
_TAIL = "sigmoid's tail"
EXACT = {*_JUMPS, *_SIGNS, "maximum", "minimum", "fmax", "fmin", "copysign", "where", "nan_to_num", _TAIL}
"""These have no rounding of their own."""
_TAIL_TIMES = 16
_LEAST_STEP = 2.0**-36
"""A slope is measured over at least this share of the operand, so that float64 can resolve it."""


def error_of(
    name: str, function: Function, operands: Sequence[Operand], value: Array, precision: Precision
) -> Error | None:
    if name == "where":
        return _chosen(*operands)
    if name in _COMPARISONS:
        return _compared(*operands)
    if name in _SIGNS:
        return operands[0].error
    if name == _TAIL:
        # As 1/2 plus something it is off by units of 1/2, until it is too small to show there and becomes 0.
        return Error(np.minimum(BASIC_UNITS * precision.unit, _TAIL_TIMES * operands[0].size)).plus(operands[0].error)
    if name in EXACT or value.dtype != np.float64:
        error = _passed_on(name, function, operands, value, 0)
        return error.shared() if error and (name in _JUMPS or value.dtype != np.float64) else error
    size, _, finite = magnitude(value)
    if name in ("add", "subtract"):
        error = _added(operands[0], operands[1], precision)
    elif name == "multiply":
        error = _multiplied(operands[0], operands[1], size, precision)
    elif name == "divide":
        error = _divided(operands[0], operands[1], size, precision)
    else:
        # A "formula" has several steps that are not known, and a kernel may store what each gives.
        stored = 2 * precision.storage_unit * (name == "formula")
        error = Error((OTHER_UNITS * precision.unit + stored) * size)
        error = error.plus(_passed_on(name, function, operands, value, BASIC_UNITS * precision.unit + stored))
    if np.minimum.reduce(size, None, initial=math.inf) * precision.unit < precision.tiny:
        nonzero = [each.size > 0 for each in (operands if name in ("multiply", "divide") else operands[:1])]
        may_underflow = (size > 0) | (error.radius > 0) | reduce(np.logical_and, nonzero)
        error = error.plus(Error(may_underflow * (2 * precision.tiny)))
    return error if finite else error.where(_accidents(name, operands, value), np.nan)


def least_of(name: str, operands: Sequence[Operand]) -> float:
    first, last = operands[0], operands[-1]
    if name in ("absolute", "fabs", "exp", "exp2", "hypot") or (name == "multiply" and first.value is last.value):
        return 0.0
    if name == "sqrt":
        return math.sqrt(max(first.least, 0))
    if name in ("maximum", "fmax"):
        return max(first.lowest(), last.lowest())
    if name not in ("add", "multiply", "divide", "power") or max(first.least, last.least) < 0:
        return -math.inf
    if not (first.lowest() >= 0 and (name == "power" or last.lowest() >= 0)):
        return -math.inf
    # A sum that underflows in a narrow dtype can round down by half.
    return (first.lowest() + last.lowest()) / 2 if name == "add" else 0.0


def _added(a: Operand, b: Operand, precision: Precision) -> Error:
    both = a.size + b.size
    error = Error(BASIC_UNITS * precision.unit * both).plus(a.error).plus(b.error)
    if a.top + b.top <= precision.max:
        return error
    one_dominates = (np.minimum(a.size, b.size) < both / 4) & ~np.isnan(error.radius)
    return error.where(both > precision.max, np.where(one_dominates, np.inf, np.nan))


def _multiplied(a: Operand, b: Operand, size: Array, precision: Precision) -> Error:
    error = Error(BASIC_UNITS * precision.unit * size)
    if a.error:
        error = error.plus(a.error.scaled(b.reach))
    error = error.plus(b.error.scaled(a.size)) if b.error else error
    for given, computed in ((a, b), (b, a)):
        if computed.error and not (given.finite or given.error) and computed.value.size == size.size:
            # A kernel may multiply the computed value's terms one by one, and so get inf - inf.
            error = error.where(np.isinf(given.value) & np.isfinite(error.radius), np.inf)
    return error


def _divided(a: Operand, b: Operand, size: Array, precision: Precision) -> Error:
    nearest = np.abs(b.value.astype(np.float64, copy=False))
    if b.error:
        nearest = np.maximum(nearest - b.radius, max(b.least, 0))
    slope = 1 / nearest if b.finite else np.where(np.isnan(b.value), 0 * b.radius, 1 / nearest)
    error = Error(BASIC_UNITS * precision.unit * size).plus(a.error and a.error.scaled(slope))
    if b.error:
        error = error.plus(b.error.scaled(size * slope))
    if not greatest(slope) <= precision.max:
        # The divisor may be zero, or its reciprocal may overflow. By a zero that is sure, the result is sure too.
        by_zero = (b.value == 0) & (b.radius == 0) & ((a.radius == 0) | (a.size > a.radius))
        error = error.where(slope > precision.max, np.where(by_zero, 0, np.nan))
    if not b.top + greatest(b.radius) <= precision.max:
        # A divisor that overflows gives zero, and one that just does not gives the quotient.
        overflows = (b.size > precision.max) & (b.radius == 0) | (b.radius == np.inf) & (b.size > precision.max**0.4)
        error = error.where(overflows, 2 * a.reach / b.size + 2 * precision.tiny)
    return error


def _passed_on(name: str, function: Function, operands: Sequence[Operand], value: Array, unit: float) -> Error | None:
    """The function is evaluated at both ends of each operand's range, so a step or a pole needs no derivative.

    A kernel's function may also take an operand as if that were off by `unit` of its size.
    """
    total, values = None, [each.value for each in operands]
    for at, operand in enumerate(operands):
        error = operand.error
        if unit and operand.value.dtype == np.float64 and (at == 0 or operand.value.ndim):
            error = Error(unit * operand.size).plus(error)
        if error is None:
            continue
        step = np.maximum(error.radius, _LEAST_STEP * operand.size) if 0 < unit < _LEAST_STEP else error.radius
        ends = [np.maximum(operand.value - step, operand.least) if operand.least > -math.inf else operand.value - step]
        ends.append(operand.value + step)
        if operand.value.dtype.kind in "biu":
            if not np.isfinite(step).all() or value.dtype.kind == "b" or name.startswith(("bitwise", "remainder")):
                unsure = np.where(step == 0, 0, 1 if value.dtype.kind == "b" else np.nan)
                total = Error(unsure).plus(total)
                continue
            ends = [np.rint(end).astype(np.int64) for end in ends] if value.dtype.kind in "iu" else ends
        low, high = (_distance(function(*values[:at], end, *values[at + 1 :]), value) for end in ends)
        change = np.maximum(low, high) if operand.error else np.fmax(np.fmax(low, high), 0)
        if not greatest(change) + greatest(step) < math.inf:
            change = np.where((change == np.inf) | np.isnan(step), np.nan, change)
        if name in ("sin", "cos", "tan", "remainder", "fmod"):
            change = _over_a_period(name, operands, at, step, change)
        if error.variance is None and step is error.radius:
            total = Error(change).plus(total)
        else:
            scaled = error.scaled(np.where(step > 0, change / step, 0))
            total = (scaled if greatest(step) < math.inf else scaled.where(~np.isfinite(step), change)).plus(total)
    return total


def _distance(other: Array, value: Array) -> Array:
    distance = np.asarray(np.abs(np.subtract(other, value, dtype=np.float64)))
    if not greatest(distance) < math.inf:
        distance[(other == value) | ((other != other) & (value != value))] = 0
    return distance


def _over_a_period(name: str, operands: Sequence[Operand], at: int, step: Array, change: Array) -> Array:
    """The two ends of a long range say nothing of a periodic function between them."""
    if name == "tan":
        return np.where(step > np.abs(np.cos(operands[0].value)), np.nan, change)
    if name in ("sin", "cos"):
        return np.where((step > 1) & (step < np.inf), 2, change)
    period = operands[1].size
    swept = step * (operands[0].size / period if at else 1)
    return np.where((swept > period / 4) | (change > period / 2), period + step, change)


def _accidents(name: str, operands: Sequence[Operand], value: Array) -> Array:
    """The NaNs and infinities that come of how the formula is written, and that a kernel need not give."""
    from_nan = reduce(np.logical_or, [np.isnan(each.value) for each in operands])
    from_infinity = reduce(np.logical_or, [np.isinf(each.value) for each in operands])
    accidents = np.isnan(value) & from_infinity & ~from_nan
    poles = operands[-1].value == 0 if name == "divide" else name.startswith(("log", "arctanh"))
    accidents |= np.isinf(value) & ~from_infinity & ~np.asarray(poles)  # It has overflowed float64.
    if name == "multiply":
        accidents |= ~np.isfinite(value) & (operands[0].may_be_zero | operands[1].may_be_zero)
    if name == "add":
        accidents |= from_nan & ((operands[0].value == -np.inf) | (operands[1].value == -np.inf))
    return np.asarray(accidents)


def _compared(*operands: Operand) -> Error | None:
    a, b = operands
    if not (a.error or b.error):
        return None
    room = a.radius + b.radius
    doubt = ((np.abs(np.subtract(a.value, b.value, dtype=np.float64)) <= room) & (room > 0)) | ~(room < np.inf)
    return Error(doubt.astype(np.float64)) if doubt.any() else None


def _chosen(*operands: Operand) -> Error | None:
    condition, a, b = operands
    error = None
    if a.error or b.error:
        count = max(len(each.error.arrays) for each in (a, b) if each.error)
        left, right = ((each.error or NO_ERROR).expanded(each.value.shape, count) for each in (a, b))
        error = Error(*(np.where(condition.value, *pair) for pair in zip(left, right, strict=True)))
    if condition.error:
        either = _distance(a.value, b.value) + a.radius + b.radius
        error = (error or NO_ERROR).where(condition.radius != 0, np.where(either < np.inf, either, np.nan))
    if not (a.finite and b.finite):
        # A kernel may add -inf to what the reference replaces by -inf. A NaN or an overflow then shows through.
        taken = np.where(condition.value, a.value, b.value)
        other = np.where(condition.value, b.value + b.radius, a.value + a.radius)
        if (shows := (taken == -np.inf) & ~(other < np.inf)).any():
            error = (error or NO_ERROR).where(shows, np.nan)
    return error
