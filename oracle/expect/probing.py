"""The error of a function whose steps cannot be seen, from how its results change with its inputs.

This is much looser than a rule. The margins are wide enough that no element is left where all the probes cancel.
"""

import math
from collections.abc import Callable, Sequence

import numpy as np

from oracle.expect.operand import Operand, magnitude
from oracle.expect.precision import Precision
from oracle.model.tensor import Array

_UNITS = 16
_MARGIN = 4
_FEW_PROBES, _MANY_PROBES = 4, 12
"""Few are enough where each is many times a real error, as `_UNITS` makes it."""
_MAX_TERMS = 2**18


def probed(
    function: Callable[..., Sequence[Array]],
    operands: Sequence[Operand],
    results: Sequence[Array],
    precision: Precision,
    terms: int = 0,
) -> list[Array]:
    """A radius for each result. `terms` is the length of the function's sums, or 0 if that is not known."""
    values = [each.value for each in operands]
    floats = [at for at, each in enumerate(values) if each.dtype == np.float64 and each.size]

    def changes(steps: dict[int, Array]) -> list[Array]:
        try:
            others = function(*(value + steps[at] if at in steps else value.copy() for at, value in enumerate(values)))
        except Exception:
            others = results  # The step left what the function accepts.
        return [change(other, result) for other, result in zip(others, results, strict=True)]

    terms = terms or _terms(operands, floats, results, changes)
    unit = _UNITS * precision.unit + precision.storage_unit
    steps = {at: np.nan_to_num(operands[at].radius, posinf=0) + unit * operands[at].size for at in floats}
    radii = [np.zeros(result.shape) for result in results]
    for at in floats:
        ways = steps[at], -steps[at] * np.sign(np.nan_to_num(values[at]))
        up, down = (changes({at: way}) for way in ways)
        radii = [radius + np.fmax(*pair) for radius, *pair in zip(radii, up, down, strict=True)]
    rng, worst = np.random.default_rng(0), [np.zeros(result.shape) for result in results]
    steps = {at: step + min(terms, _MAX_TERMS) * precision.unit * operands[at].size for at, step in steps.items()}
    coarse = precision.storage or any(each.error for each in operands)
    for _ in range((_MANY_PROBES if coarse else _FEW_PROBES) * (terms > 1)):
        noise = {at: step * rng.uniform(-1.5, 1.5, step.shape) for at, step in steps.items()}
        worst = list(map(np.fmax, worst, changes(noise)))
    # Nothing tells what becomes of a NaN, or of a value whose square overflows.
    wild = any(not (each.finite and each.top**2 * terms <= precision.max) for each in operands if each.top < 1e150)
    unknown = any(not np.isfinite(each.radius).all() or each.top >= 1e150 for each in operands)
    unknown |= any(each.error is not None and each.value.dtype != np.float64 and each.radius.any() for each in operands)
    for at, result in enumerate(results):
        radius = radii[at] + _MARGIN * worst[at]
        if result.dtype == np.float64:
            own = (terms + _UNITS) * precision.unit + 2 * precision.storage_unit
            # A value may underflow inside it, and then be summed or multiplied by an operand.
            factors = (np.maximum(each.size, 1) for each in operands if terms == 1 and each.size.shape == result.shape)
            floor = 2 * precision.tiny * math.prod(factors)
            floor = floor + (_MARGIN * terms**0.5 * precision.storage.floor if precision.storage else 0)
            radius = radius + own * magnitude(result)[0] + floor
        if unknown or (wild and terms > 1 and max(each.top for each in operands) ** 2 * terms > precision.max):
            radius = radius + np.nan
        elif wild:
            radius = np.where(np.isfinite(result), radius, np.nan)
        radii[at] = np.where(radius < np.inf, radius, np.nan)
    return radii


def change(other: Array, result: Array) -> Array:
    """Where only one of them is finite, it is NaN."""
    if other.shape != result.shape:
        return np.full(result.shape, np.nan)
    same = (other == result) | ((other != other) & (result != result))
    distance = np.abs(np.subtract(other, result, dtype=np.float64))
    return np.where(same, 0, np.where(distance < np.inf, distance, np.nan))


def _terms(
    operands: Sequence[Operand],
    floats: Sequence[int],
    results: Sequence[Array],
    changes: Callable[[dict[int, Array]], list[Array]],
) -> int:
    """1 if the function works element by element. If not, as many as any of its sums is likely to have."""
    if not floats:
        return 1
    at = max(floats, key=lambda each: operands[each].size.size)
    size = operands[at].size
    if all(result.shape == size.shape for result in results):
        nudged = np.random.default_rng(0).random(size.shape) < 0.5
        nudged.flat[0], nudged.flat[-1] = True, size.size == 1
        if not any(each[~nudged].any() for each in changes({at: nudged * (size + 1) / 16})):
            return 1
    longest = max(length for each in floats for length in (2, *operands[each].size.shape))
    return max(longest, size.size // max(min(result.size for result in results), 1))
