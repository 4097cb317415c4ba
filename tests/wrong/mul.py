"""Wrong mul, mul_scalar and broadcast_mul_4d kernels."""

from functools import partial

import numpy as np

from . import right, zoo
from .machine import body, flushed, lanes, padded, patch, positions, reread, row_length, row_tail, tail
from .right import clamp
from .samples import bounded, data, factors, pair, scaled

wrong_mul = partial(zoo.wrong, "mul")
wrong_scalar = partial(zoo.wrong, "mul_scalar")
wrong_broadcast = partial(zoo.wrong, "broadcast_mul_4d")


def unbounded(x, low, high):
    return (low, high) == right.limits(x.dtype)


@wrong_mul("special-values", lambda: factors("f4", [np.nan] * 8, [1] * 8))
def mul_body_eats_nan(x, y, low, high):
    """The eight-lane body's max returns its second operand for a NaN, which becomes the lower bound."""
    out = right.mul(x, y, low, high)
    return patch(out, body(out, 8) & np.isnan(out), clamp(low, low, high))


@wrong_mul("special-values", lambda: factors("f4", [-0.0] * 5, [1] * 5, 0))
def mul_tail_loses_negative_zero(x, y, low, high):
    """After a four-lane loop, the tail clamps with <=, so -0.0 becomes a lower bound of 0.0."""
    out = right.mul(x, y, low, high)
    return patch(out, tail(out, 4) & (x * y == low), clamp(low, low, high)) if out.size > 4 else out


@wrong_mul("quirk", lambda: factors("f4", [np.inf], [1]))
def mul_none_skips_clamp(x, y, low, high):
    """Skips the clamp under the default bounds, so infinity survives."""
    return patch(right.mul(x, y, low, high), unbounded(x, low, high), x * y)


@wrong_mul("quirk", lambda: factors("i4", [1], [1], 5, 2))
def mul_upper_bound_first(x, y, low, high):
    """Applies the upper bound first, so the lower one wins when they cross."""
    out = right.mul(x, y, low, high)
    return patch(out, (low > high) & ~np.isnan(out), low)


@wrong_mul("narrowing", lambda: factors("i4", [65536], [65536]))
def mul_saturates(x, y, low, high):
    """Clamps the 64-bit product of int32s, which saturates where upstream wraps."""
    out = right.mul(x, y, low, high)
    return clamp(x.astype(np.int64) * y, low, high).astype(np.int32) if x.dtype == np.int32 else out


@wrong_mul("narrowing", lambda: factors("i8", [2**31], [2**31], None, 2**53 + 1))
def mul_bounds_in_double(x, y, low, high):
    """Carries int64 bounds in doubles, with a saturating conversion back."""
    if x.dtype == np.int64:
        low, high = (np.int64(min(int(float(bound)), 2**63 - 1)) for bound in (low, high))
    return right.mul(x, y, low, high)


@wrong_mul("vector-tail", lambda: factors("i8", [2**32 + 1] * 4, [2**32 + 1] * 4))
def mul_int64_cross_term(x, y, low, high):
    """Builds the four-lane int64 product from 32-bit halves, and drops low(x) * high(y)."""
    out = right.mul(x, y, low, high)
    if x.dtype == np.int64:
        patch(out, body(out, 4), clamp(x * y.astype(np.int32), low, high))
    return out


@wrong_mul("fusing-flushing", lambda: factors("f4", [1e-40], [1e30]))
def mul_subnormal_inputs(x, y, low, high):
    """Reads subnormal inputs as zero."""
    return right.mul(flushed(x), flushed(y), low, high)


@wrong_mul("fusing-flushing", lambda: factors("f4", [-1] * 16, [0] * 16))
def mul_as_fma(x, y, low, high):
    """The 16-lane body multiplies with a fused multiply-add onto 0.0, which turns an exact -0.0 positive."""
    out = right.mul(x, y, low, high)
    return patch(out, body(out, 16) & ((x == 0) | (y == 0)), clamp(x * y + 0, low, high))


@wrong_mul("blocks-threads", lambda: bounded(*pair("f4", 8200), 0, 1))
def mul_last_block_unclamped(x, y, low, high):
    """Clamps in a second pass over blocks of 8,192, which misses the partial block after the whole ones."""
    out = right.mul(x, y, low, high)
    return patch(out, tail(out, 8192), x * y) if out.size > 8192 else out


@wrong_mul("views", lambda: bounded(data("f4", (3, 3)), data("f4", (3, 3), 1).T))
def mul_shares_strides(x, y, low, high):
    """Walks a column-major y with the strides of a row-major x."""
    return right.mul(x, reread(y) if x.flags.c_contiguous and y.flags.f_contiguous else y, low, high)


@wrong_scalar("special-values", lambda: scaled("f4", [np.nan, -1], 0))
def scalar_zero_folded(x, y, low, high):
    """Folds x * 0 to 0."""
    return patch(right.mul_scalar(x, y, low, high), y == 0, clamp(x.dtype.type(0), low, high))


@wrong_scalar("special-values", lambda: scaled("i4", [9], 1, 0, 6))
def scalar_one_copies(x, y, low, high):
    """Copies x when the factor is 1, without clamping."""
    return patch(right.mul_scalar(x, y, low, high), y == 1, x)


@wrong_scalar("special-values", lambda: scaled("f4", [0.0], -1))
def scalar_minus_one_subtracts(x, y, low, high):
    """Computes x * -1 as 0 - x, which gives 0.0 for 0.0."""
    return patch(right.mul_scalar(x, y, low, high), y == -1, clamp(0 - x, low, high))


@wrong_scalar("sign-bool", lambda: scaled("i4", [3], -4))
def scalar_power_of_two_sign(x, y, low, high):
    """Shifts when an integer factor's magnitude is a power of two above 1, and forgets its sign."""
    shifts = x.dtype.kind == "i" and y < -1 and int(y).bit_count() == 1
    return right.mul_scalar(x, -y if shifts else y, low, high)


@wrong_scalar("fusing-flushing", lambda: scaled("f4", [2e-38], 0.25))
def scalar_power_of_two_exponent(x, y, low, high):
    """Multiplies by a power of two below 1 in the exponent field, and gives zero where that runs out."""
    out = right.mul_scalar(x, y, low, high)
    if x.dtype.kind == "f" and y < 1 and np.frexp(y)[0] == 0.5:
        return clamp(flushed(x * y), low, high)
    return out


@wrong_scalar("narrowing", lambda: scaled("i4", [1], 2**24 + 1))
def scalar_factor_in_float(x, y, low, high):
    """Passes an int32 factor through float32, with a saturating conversion back."""
    if x.dtype == np.int32:
        y = np.int32(min(int(np.float32(y)), 2**31 - 1))
    return right.mul_scalar(x, y, low, high)


@wrong_scalar("quirk", lambda: scaled("f4", [1], 2, None, np.nan))
def scalar_nan_bound_spreads(x, y, low, high):
    """Clamps with a minimum and maximum that propagate a NaN bound."""
    return patch(right.mul_scalar(x, y, low, high), np.isnan(low) or np.isnan(high), low + high)


@wrong_scalar("narrowing", lambda: scaled("i4", [9], 2, 0, 7))
def scalar_relu_guessed(x, y, low, high):
    """Takes a lower bound of 0 for plain ReLU unless the upper one is 6."""
    return right.mul_scalar(
        x, y, low, right.limits(x.dtype)[1] if low == 0 and 0 < high < np.inf and high != 6 else high
    )


@wrong_scalar("vector-tail", lambda: scaled("f4", data("f4", 33), 3))
def scalar_single_leftover(x, y, low, high):
    """After the 32-element loop, enters the tail only if more than one element is left."""
    out = right.mul_scalar(x, y, low, high)
    return patch(out, tail(out, 32), 0) if out.size > 32 and out.size % 32 == 1 else out


@wrong_scalar("blocks-threads", lambda: scaled("f4", data("f4", 100_001), 3))
def scalar_threads_overlap(x, y, low, high):
    """From 100,000 elements, two threads scale a copy in place, and both take the middle of an odd count."""
    out = right.mul_scalar(x, y, low, high)
    if out.size >= 100_000 and out.size % 2:
        middle = out.reshape(-1)[out.size // 2, ...]
        middle[...] = right.mul_scalar(middle, y, low, high)
    return out


@wrong_scalar("views", lambda: scaled("f4", data("f4", (4, 3))[::-1], 3))
def scalar_reversed_outer_axis(x, y, low, high):
    """Flips a reversed outer axis to walk memory forwards, and does not flip the result back."""
    return right.mul_scalar(x[::-1] if x.ndim > 1 and x.strides[0] < 0 else x, y, low, high)


@wrong_broadcast("erratum", lambda: factors("i4", [1], [10, 20, 30]))
def broadcast_scalar_first(x, y, low, high):
    """Writes only the first element when x has just one."""
    out = right.broadcast_mul_4d(x, y, low, high)
    return patch(out, positions(out) > 0, 0) if x.size == 1 else out


@wrong_broadcast("erratum", lambda: factors("i4", [65536, 1], [[65536], [1]]))
def broadcast_overflow_traps(x, y, low, high):
    """Was built with overflow checks, which stop on an int32 product that should wrap."""
    out = right.broadcast_mul_4d(x, y, low, high)
    if x.dtype == np.int32 and np.any(x.astype(np.int64) * y != x * y):
        raise OverflowError("attempt to multiply with overflow")
    return out


@wrong_broadcast("bad-input", lambda: bounded(*pair("f4", (2, 1), (3, 2))))
def broadcast_checks_last_difference(x, y, low, high):
    """Checks only the last axis on which the shapes differ, and holds y at index 0 on an earlier conflict."""
    rank = max(x.ndim, y.ndim)
    extents = list(zip(padded(x.shape, rank), padded(y.shape, rank), strict=True))
    differing = [both for both in extents if both[0] != both[1]]
    if differing and 1 in differing[-1]:
        y = y.reshape(padded(y.shape, rank))[tuple(slice(None if a in (1, b) else 1) for a, b in extents)]
    return right.broadcast_mul_4d(x, y, low, high)


@wrong_broadcast("broadcast", lambda: bounded(*pair("f4", (3, 3), (3, 1))))
def broadcast_column_as_row(x, y, low, high):
    """Takes y for a per-channel vector whenever it has as many elements as the last axis of x."""
    out = right.broadcast_mul_4d(x, y, low, high)
    if x.shape == out.shape and x.ndim and y.size == row_length(x):
        return right.broadcast_mul_4d(x, y.reshape(-1), low, high)
    return out


@wrong_broadcast("broadcast", lambda: bounded(*pair("f4", (2, 2, 2, 3), (2, 1, 1, 3))))
def broadcast_gate_ignores_batch(x, y, low, high):
    """In the fast path for [N,H,W,C] times [N,1,1,C], uses the first batch's y throughout."""
    gate = x.ndim == 4 and y.shape == (len(x), 1, 1, x.shape[3]) != x.shape
    return right.broadcast_mul_4d(x, y[:1] if gate else y, low, high)


@wrong_broadcast("broadcast", lambda: bounded(*pair("f4", (2, 1, 2, 1), (1, 2, 1, 2))))
def broadcast_alternating_axes(x, y, low, high):
    """When the stretched operand alternates over all four axes, does not advance along the outermost."""
    out = right.broadcast_mul_4d(x, y, low, high)
    stretched = {tuple(size == 1 for size in padded(operand.shape, 4)) for operand in (x, y)}
    if stretched == {(True, False, True, False), (False, True, False, True)}:
        out[1:] = out[:1]
    return out


@wrong_broadcast("swapped", lambda: factors("i8", [2, 3], [[4, 5], [6, 7]], 0, 6))
def broadcast_swap_drops_bounds(x, y, low, high):
    """When it puts the larger int64 operand first, calls the overload that has no bounds."""
    if x.dtype == np.int64 and 1 < x.size < y.size:
        return right.broadcast_mul_4d(y, x)
    return right.broadcast_mul_4d(x, y, low, high)


@wrong_broadcast("vector-tail", lambda: bounded(*pair("f4", (2, 10), 10)))
def broadcast_channel_tail_of_two(x, y, low, high):
    """With a float32 y per channel, the two-element step after the vector loop splats one channel."""
    out = right.broadcast_mul_4d(x, y, low, high)
    if x.dtype == np.float32 and 8 < row_length(y) == y.size < out.size and y.size % lanes(y) == 2:
        patch(out, row_tail(out, 8), right.broadcast_mul_4d(x, y[..., -2:-1], low, high))
    return out


@wrong_broadcast("blocks-threads", lambda: bounded(*pair("f4", (65, 1), (1, 66))))
def broadcast_corner_tile(x, y, low, high):
    """Tiles an outer product 64 by 64, with loops for both ragged edges but none for their corner."""
    out = right.broadcast_mul_4d(x, y, low, high)
    if out.ndim >= 2 and min(out.shape[-2:]) > 64 and max(x.size, y.size) < out.size:
        out[..., out.shape[-2] // 64 * 64 :, out.shape[-1] // 64 * 64 :] = 0
    return out


@wrong_broadcast("narrowing", lambda: bounded(*pair("f4", (2, 33000), (2, 1))))
def broadcast_index_in_16_bits(x, y, low, high):
    """Computes the general path's index into x in a uint16."""
    if x.size > 65536 and y.size > 1 and x.shape != y.shape:
        x = x.reshape(-1)[positions(x) % 65536]
    return right.broadcast_mul_4d(x, y, low, high)


@wrong_broadcast("zero-size", lambda: bounded(*pair("f4", (2, 1), (1, 0))))
def broadcast_empty_keeps_shape(x, y, low, high):
    """Returns early with the shape of an empty y, without broadcasting it."""
    out = right.broadcast_mul_4d(x, y, low, high)
    return y.copy() if y.size == 0 else out
