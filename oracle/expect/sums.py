"""The error of a sum, in whatever order a kernel adds its terms, and that of a softmax."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from oracle.expect.estimate import NO_ERROR, SIGMAS, Error
from oracle.expect.operand import Operand, greatest, magnitude
from oracle.expect.precision import BASIC_UNITS, OTHER_UNITS, Precision
from oracle.expect.repetition import SHORT, coherence, multiplicity
from oracle.expect.tracer import Axes, Function, Sum, terms_along
from oracle.model.tensor import Array

_LONG, _NEGLIGIBLE = 64, 2.0**-10
"""For a sum that is shorter, and whose worst case is a smaller share of it, statistics are not worth their cost."""
_MAX_EXPONENT = 300
_RECOMPUTED_UNITS = 64
_MASKING_DEPTH = 10_000


def sum_error(summed: Sum, operands: Sequence[Operand], value: Array, precision: Precision) -> Error:
    compute, sizes = summed.compute, [each.size for each in operands]
    finite = all(each.finite for each in operands)
    values = [each.value if each.finite else np.where(each.size > 0, each.value, 0) for each in operands]
    total, terms = compute(*sizes), _terms(summed, sizes)
    longest = greatest(np.asarray(terms))

    # No partial sum passes the total of the terms of one sign, and each addition is off by a unit of its result.
    peak = (total + np.abs(value if finite else compute(*values))) / 2
    each_addition = precision.unit * peak
    fixed = BASIC_UNITS * precision.unit * total + 2 * precision.tiny * terms
    error = Error(terms * each_addition + fixed)
    noisy = precision.storage or any(each.error and each.error.variance is not None for each in operands)
    is_long = longest * precision.unit > _NEGLIGIBLE or longest > _LONG
    axes = summed.axes or [tuple(range(size.ndim)) for size in sizes]
    repeats = [longest] * len(sizes)
    if is_long or (noisy and (len(operands) > 1 or operands[0].error)):
        repeats = [multiplicity(size, along, longest) for size, along in zip(sizes, axes, strict=True)]
    if is_long:
        # Small terms are rounded away, all in one direction if they have one sign.
        one_sided = np.maximum(np.abs(compute(*(np.sign(each, dtype=np.float64) for each in values))) - terms**0.5, 0)
        # Nor is an addition off by more than its smaller term, so the error never reaches the total.
        worst = np.minimum(error.radius, np.tanh(terms * precision.unit) * total + fixed)
        error = Error(worst, one_sided * each_addition + fixed, min(repeats) * terms * each_addition**2 / 4)
    if summed.scattered and precision.storage:
        error = error.plus(Error(np.maximum(terms - 1, 0) * precision.storage.unit * peak))
        error = error.where(peak > precision.storage.max, np.nan)
    if len(operands) > 1 and precision.storage:
        # A kernel may store each product, or scale an operand where the reference scales the sum.
        unit = precision.storage.unit
        squares = compute(*map(np.square, sizes)) * (min(repeats) * unit**2 / 4)
        lost = np.minimum(total, terms * precision.storage.floor)  # The products may underflow.
        variance = squares + (error.variance if is_long else 0)
        error = Error(error.radius + unit * total + lost, error.systematic + lost, variance)
    for at, operand in enumerate(operands):
        if operand.error:
            others = [each.reach for each in operands[:at]] + sizes[at:]
            worst = _through(compute, at, operand.radius, others)
            likely = _likely(compute, at, operand, values, others, axes[at], repeats[at]) if is_long or noisy else ()
            error = error.plus(Error(worst, *likely))
    error = Error(error.bound(), *error[1:])
    if not greatest(peak) * longest <= precision.max:
        # A kernel may sum first and normalize afterwards, as FlashAttention does.
        one_sign = (total <= np.abs(value) * (1 + precision.unit)) & np.isfinite(value)
        error = error.where(
            ~(peak * terms <= precision.max), np.where(one_sign & (error.radius < total), np.inf, np.nan)
        )
    return error if finite else _with_specials(compute, operands, value, error)


def _terms(summed: Sum, sizes: Sequence[Array]) -> Any:
    """How many are not zero, for each element of the result or for all."""
    if summed.terms and (summed.terms <= _LONG or all(size.all() for size in sizes)):
        return summed.terms
    return summed.compute(*map(np.sign, sizes))


def _through(compute: Function, at: int, array: Array, others: Sequence[Array]) -> Array:
    """The sum, with this array for the operand at that place."""
    array = array if array.shape == others[at].shape else np.broadcast_to(array, others[at].shape)
    return np.asarray(compute(*others[:at], array, *others[at + 1 :]))


def _likely(
    compute: Function,
    at: int,
    operand: Operand,
    values: Sequence[Array],
    sizes: Sequence[Array],
    axes: Axes,
    repeats: float,
) -> tuple[Array, Array]:
    """The bias and the variance that an operand passes on.

    Noise adds in squares. So does the part of the bias that is in proportion to the values throughout a sum, which may
    also be a common factor, as the divisor of a softmax is. Any other bias adds up.
    """
    assert operand.error
    bias, variance = operand.error.systematic, 0 if operand.error.variance is None else operand.error.variance
    share = np.fmin.reduce(bias / operand.size, axes, keepdims=True, initial=1)
    common = share * operand.size
    squares = [each if place == at else each * each for place, each in enumerate(sizes)]
    return (
        np.abs(_through(compute, at, share * values[at], values)) + _through(compute, at, np.abs(bias - common), sizes),
        repeats * _through(compute, at, variance + common * common / 4, squares),
    )


def _with_specials(compute: Function, operands: Sequence[Operand], value: Array, error: Error) -> Error:
    """A kernel may skip a NaN that is multiplied by zero. A compensated or a running sum makes a NaN of an infinity."""

    def meets(special: Function, others: Sequence[Array]) -> Array:
        found = np.zeros(value.shape, bool)
        for at, operand in enumerate(operands):
            if not operand.finite:
                masks = [*others[:at], special(operand.value), *others[at + 1 :]]
                found |= compute(*(np.asarray(mask, np.float64) for mask in masks)) > 0
        return found

    nonzero = [~each.may_be_zero for each in operands]
    error = error.where(np.isnan(value) & ~meets(np.isnan, nonzero), np.nan)
    sure = np.isfinite(error.radius)
    if len(operands) > 1:
        sure &= ~meets(np.isinf, [~each for each in nonzero])
    return error.where(np.isinf(value), np.where(sure, np.inf, np.nan))


def softmax_error(
    shifted: Array, shift: Array, given: Error | None, p: Array, axes: Axes, precision: Precision
) -> Error:
    """`shifted` is the input less `shift`, and `given` the input's error. Any error of the shift itself cancels."""
    if not (np.min(shifted, initial=0) >= -precision.max and greatest((given or NO_ERROR).radius) < np.inf):
        # A mask may be the least number of a dtype. Whether or not that overflows, its weight is zero.
        radius = (given or NO_ERROR).radius
        masked = (shifted < -precision.max) & ~np.isnan(radius) | (radius == np.inf) & (shifted < -_MASKING_DEPTH)
        masked &= shifted > -np.inf
        shifted, given = np.where(masked, -np.inf, shifted), given and given.where(masked, 0)
    depth, _, finite = magnitude(shifted)
    unit, stored, terms = precision.unit, precision.storage_unit, terms_along(p, axes)
    shift = magnitude(shift)[0]
    error = Error(BASIC_UNITS * unit * (depth + 2 * shift)).plus(given)
    if stored:
        error = error.rounded(stored * depth, coherence(depth, stored))

    def row_sum(values: Array) -> Array:
        return np.asarray(values.sum(axes, keepdims=True))

    # An element is greatest where its own input errs upward and all the others' downward.
    high, low = np.exp(np.minimum(shifted + error.radius, _MAX_EXPONENT)), np.exp(shifted - error.radius)
    all_high, all_low = row_sum(high) * (1 + 2**-50), row_sum(low)
    radius = np.maximum(high / (high + (all_low - low)) - p, p - low / (low + (all_high - high)))
    radius = np.where(error.radius > _MAX_EXPONENT, high > 0, np.fmin(radius, high > 0))
    own: Any = (terms + 2 * OTHER_UNITS + BASIC_UNITS) * unit + stored
    if given:
        # A kernel may compute its scores twice, and normalize them by a stored log-sum-exp. Nothing cancels then.
        again = given.radius if not stored else np.minimum(given.radius, _RECOMPUTED_UNITS * unit * shift)
        own = own + np.expm1(np.minimum(again + BASIC_UNITS * unit * shift, _MAX_EXPONENT))
    lost = precision.storage.floor if precision.storage else 0.0
    floor = (shifted > -np.inf) * (2 * precision.tiny)
    if lost > precision.tiny:  # A kernel may store the exponentials, and the small ones then underflow.
        underflow = np.minimum(high, lost) * p.max(axes, keepdims=True, initial=0)
        floor = floor + underflow + p * row_sum(underflow)
    result = Error(radius + (own + 2 * stored) * (p + radius) + floor)
    if error.variance is not None and terms > SHORT:
        slope = high / all_low
        weights = p if finite else magnitude(p)[0]
        bias, variance = error.bias + stored * coherence(weights, stored), error.variance + stored**2 / 4
        repeats = multiplicity(weights, axes, terms)
        divisor = row_sum(slope * bias) + SIGMAS * np.sqrt(repeats * row_sum(slope * slope * variance))
        likely = Error(result.radius, slope * bias + p * (divisor + own) + floor, slope * slope * variance)
        result = likely.where(~(likely.bias < result.radius), result.radius)
    unknown = ~np.isfinite((given or NO_ERROR).radius) | (shift > precision.max)
    if not finite:
        result = result.where(np.isnan(p), 0)
    if unknown.any():
        result = result.where(np.asarray(np.broadcast_to(unknown, p.shape).any(axes, keepdims=True)), math.nan)
    return result
