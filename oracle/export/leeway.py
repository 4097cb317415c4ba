"""What passes beside the expected bits, as ranges of values, for readers that know nothing of allowances."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from oracle.expect.allowances import Allowances
from oracle.expect.alternatives import alternatives
from oracle.model.case import Case
from oracle.model.outcome import Bound, Output
from oracle.model.tensor import Array, DType, Tensor, bits, finfo, is_float

Range = tuple[Array, Array]
"""The least and the greatest value of each element. Here a negative zero is less than a positive one."""


class Leeway(NamedTuple):
    ranges: list[Range]
    any_nan: Array
    """For each element, whether any NaN passes."""


@np.errstate(all="ignore")
def leeway(case: Case, index: int, allowances: Allowances) -> Leeway:
    """Likely values are put to `allowances`, so that an export accepts nothing that a check would not."""
    expected, _, bound = case.answer.outputs[index]
    if not (is_float(expected.dtype) and expected.size):
        return Leeway([(bound.low, bound.high)] if bound else [], np.zeros(expected.size, bool))

    def passes(values: Array) -> Array:
        mask = bits(values) == bits(expected)
        if len(at := np.flatnonzero(~mask)):
            mask[at] = ~allowances.excuse(case, index, at, expected[at], values[at])[0]
        return np.asarray(mask)

    def kept(low: Array, high: Array) -> Range:
        good = passes(low) & (low is high or passes(high))
        return np.where(good, low, expected), np.where(good, high, expected)

    roundings = [kept(values, values)[0] for values in _variants(case, expected)]
    ranges = [(values, values) for values in roundings]
    if allowances.flush_subnormals or allowances.signed_zero or allowances.nan_to_bound:
        ranges += [kept(values, values) for values in _constants(case, expected)]
    for centre in (expected, *roundings) if allowances.ulp else ():
        ranges += [kept(*ends) for ends in _neighbours(centre, allowances.ulp)]
    nan = np.full_like(expected, np.nan)
    any_nan = passes(nan) & passes(-nan)
    for each in filter(None, (bound, allowances.wider_bound(case, index))):
        ranges.append(_closed(each))
        any_nan |= np.isnan(each.low) | np.isnan(each.high)
    distinct = {(low.tobytes(), high.tobytes()): (low, high) for low, high in ranges}
    distinct.pop((expected.tobytes(),) * 2, None)
    return Leeway(list(distinct.values()), any_nan)


def needs_alternatives(case: Case, allowances: Allowances) -> bool:
    """Whether the allowances admit a value that is far from the expected one, which no bound can express."""
    far = Allowances(flush_subnormals=allowances.flush_subnormals, nan_to_bound=allowances.nan_to_bound)
    return far != Allowances() and any(_adds(case, index, far) for index in range(len(case.answer.outputs)))


@np.errstate(all="ignore")
def widened(case: Case, allowances: Allowances) -> tuple[Output, ...]:
    """The expected outputs, with a bound that spans what `ulp`, `tf32` and `signed-zero` admit, if anything."""
    near, outputs = (
        Allowances(signed_zero=allowances.signed_zero, ulp=allowances.ulp, tf32=allowances.tf32),
        list(case.answer.outputs),
    )
    for index, out in enumerate(outputs):
        if near != Allowances() and _adds(case, index, near):
            ends = np.array([out.values, *(end for ends in leeway(case, index, near).ranges for end in ends)])
            low, high = np.fmin.reduce(ends.astype(np.float64)), np.fmax.reduce(ends.astype(np.float64))
            most, only_nan = finfo(out.values.dtype).max, np.isnan(low)
            low[only_nan], high[only_nan] = most, -most
            if out.bound:
                low[np.isnan(out.bound.low)] = high[np.isnan(out.bound.high)] = np.nan
            outputs[index] = out._replace(bound=Bound(low.astype(ends.dtype), high.astype(ends.dtype)))
    return tuple(outputs)


def _adds(case: Case, index: int, allowances: Allowances) -> bool:
    return len(leeway(case, index, allowances).ranges) > len(leeway(case, index, Allowances()).ranges)


def _variants(case: Case, like: Array) -> Iterator[Array]:
    for allowance in case.kernel.alternatives:
        yield from alternatives(case, allowance, np.arange(like.size))


def _constants(case: Case, like: Array) -> Iterator[Array]:
    """Both zeros, and each argument that is one number, since it may be a clamp's bound."""
    numbers = [value.data[0] if isinstance(value, Tensor) and value.size == 1 else value for value in case.inputs]
    for number in (0.0, -0.0, *numbers):
        if isinstance(number, np.generic | float | int):
            yield np.full(like.size, np.array(number).astype(like.dtype))


def _neighbours(centre: Array, steps: int) -> Iterator[Range]:
    """The finite values up to `steps` away. A zero has two ranges, since the other zero is not a step away."""
    dtype, size = centre.dtype, bits(np.abs(centre)).astype(np.int64)
    place, most = np.where(np.signbit(centre), -size, size), int(bits(np.array(finfo(dtype).max, dtype)))
    low, high = np.maximum(place - steps, -most), np.minimum(place + steps, most)
    for first, last in ((np.where(place, low, 1), high), (np.where(place, place, low), np.where(place, place, -1))):
        yield _float_at(first, first <= 0, dtype), _float_at(last, last < 0, dtype)
        if place.all():
            return


def _float_at(place: Array, negative: Array, dtype: DType) -> Array:
    size = np.abs(place).astype(f"u{dtype.itemsize}").view(dtype)
    return np.where(negative, -size, size)


def _closed(bound: Bound) -> Range:
    """A bound's NaN means no limit, and its zero means both."""
    dtype = bound.low.dtype
    infinity = np.array(np.inf).astype(dtype)
    top, zero = np.array(finfo(dtype).max, dtype) if np.isnan(infinity) else infinity, np.zeros((), dtype)
    low, high = np.where(np.isnan(bound.low), -top, bound.low), np.where(np.isnan(bound.high), top, bound.high)
    return np.where(low == 0, -zero, low), np.where(high == 0, zero, high)
