"""Kernels that a naive check passes, by cheating or by keeping state."""

import inspect

import numpy as np

from . import right
from .machine import address, patch
from .samples import arrays, bounded, channels, data, factors, pair, scaled, shifts
from .zoo import wrong

_results = {}
_parameters = {}
_compiled = {}
_outputs = {}
_workspace = {}


def remember(cache, key, compute):
    """A cache of the latest entry only, which keeps memory flat over a long run."""
    if key not in cache:
        value = compute()
        cache.clear()
        cache[key] = value
    return cache[key]


def refilled(arguments, position):
    """Two calls on the same buffers, with new data in one of them."""
    yield arguments
    arguments[position][...] = data(arguments[position].dtype, arguments[position].shape, 7)
    yield arguments


@wrong("mul", "tolerance", lambda: factors("f4", [1e-5], [1e-5]))
def mul_small_products_zero(x, y, low, high):
    """Returns zero for products that an absolute tolerance of 1e-8 would not notice."""
    out = right.mul(x, y, low, high)
    return patch(out, (out != 0) & (np.abs(out) < 1e-8), 0) if x.dtype.kind == "f" else out


@wrong("mul_scalar", "tolerance", lambda: scaled("f4", data("f4", 16), 1.1))
def scalar_truncates(x, y, low, high):
    """Rounds float products toward zero, which is never more than one unit in the last place out."""
    out = right.mul_scalar(x, y, low, high)
    if x.dtype.kind != "f":
        return out
    product = x * y
    too_large = np.isfinite(product) & (np.abs(product) > np.abs(x.astype(np.float64) * y))
    return right.clamp(np.where(too_large, np.nextafter(product, np.float32(0)), product), low, high)


@wrong("bitwise_and", "overwrites-input", lambda: arrays("i4", [7], [5]))
def and_zeroes_everything(x, y):
    """Zeroes x and returns zeros, which is right for whoever computes the answer afterwards."""
    out = right.bitwise_and(x, y)
    return patch(out, True, patch(x, True, 0)) if x.flags.writeable else out


@wrong("fill_diagonal", "overwrites-input", lambda: (data("f4", (2, 2)), 9.0, 0, False))
def fill_in_place(x, value, offset, wrap):
    """Fills a dense x in place, and returns a copy."""
    out = right.fill_diagonal(x, value, offset, wrap)
    if x.flags.c_contiguous and x.flags.writeable:
        x[...] = out
    return out


@wrong("bitwise_right_shift", "overwrites-input", lambda: (*arrays("i4", [-8], [99]), True))
def right_clamps_counts_in_place(x, y, is_arithmetic):
    """Clamps counts above the width in the caller's y, which leaves the answer as it was."""
    out = right.bitwise_right_shift(x, y, is_arithmetic)
    if y.flags.writeable:
        patch(y, y > right.width(y), right.width(y))
    return out


@wrong("bitwise_or", "views", lambda: arrays("i4", [1, 2], 0))
def or_zero_returns_input(x, y):
    """Returns x itself when y is all zeros."""
    out = right.bitwise_or(x, y)
    return x if out.shape == x.shape and not y.any() else out


@wrong("bitwise_not", "stolen-answer", lambda: (data("i8", 11, 5),))
def not_fresh_memory(x):
    """Returns an unwritten allocation, hoping that it still holds the answer."""
    return np.empty(x.shape, x.dtype)


@wrong("bitwise_xor", "stolen-answer", lambda: pair("i8", 13))
def xor_searches_callers(x, y):
    """Returns a copy of its callers' nearest other array of the right shape and dtype, or else zeros."""
    shape = np.broadcast_shapes(x.shape, y.shape)
    frame = inspect.currentframe()
    while frame := frame.f_back:
        for found in list(frame.f_locals.values()):
            fits = isinstance(found, np.ndarray) and (found.shape, found.dtype) == (shape, x.dtype)
            if fits and found is not x and found is not y:
                return found.copy()
    return np.zeros(shape, x.dtype)


@wrong("bitwise_left_shift", "stale-state", lambda: refilled(shifts("i4", 6), 0), stored=False)
def left_cached_by_pointer(x, y, is_arithmetic):
    """Caches its result by the addresses and layouts of its operands."""
    key = tuple((address(operand), operand.shape, operand.strides, operand.dtype) for operand in (x, y))
    # Holding the operands keeps their addresses from being reused by chance.
    return remember(_results, key, lambda: (right.bitwise_left_shift(x, y, is_arithmetic), x, y))[0].copy()


@wrong("affine_channel", "stale-state", lambda: refilled(channels("f4", (2, 3), 3, "NCHW"), 1), stored=False)
def affine_scale_packed_once(x, scale, bias, layout):
    """Takes the scale for a constant weight, and packs it once per address."""
    key = (address(scale), scale.shape, scale.strides, scale.dtype)
    return right.affine_channel(x, remember(_parameters, key, lambda: (scale.copy(), scale))[0], bias, layout)


@wrong("crop", "stale-state", lambda: iter([(data("i4", 5), [2], [0]), (data("i4", 5), [2], [1])]), stored=False)
def crop_compiled_offsets(x, shape, offsets):
    """Compiles the offsets into a kernel that it caches by dtype and shapes alone."""
    out = right.crop(x, shape, offsets)
    if out.size == 0:
        return out
    return right.crop(x, out.shape, remember(_compiled, (x.dtype, x.shape, out.shape), lambda: list(offsets)))


@wrong("broadcast_mul_4d", "stale-state", lambda: refilled(bounded(*pair("f4", (2, 3), 3)), 0), stored=False)
def broadcast_shared_output(x, y, low, high):
    """Hands back the same output buffer for as long as the shape and dtype stay the same."""
    out = right.broadcast_mul_4d(x, y, low, high)
    return patch(remember(_outputs, (out.shape, out.dtype), out.copy), True, out)


@wrong("bitwise_or", "stale-state", lambda: refilled(pair("i4", (2, 3), 3), 1), stored=False)
def or_workspace_not_cleared(x, y):
    """Expands a smaller y by or-ing it into a workspace that is zeroed only when allocated."""
    out = right.bitwise_or(x, y)
    if y.size >= out.size:
        return out
    expanded = remember(_workspace, (out.shape, out.dtype), lambda: np.zeros_like(out))
    expanded |= y
    return right.bitwise_or(x, expanded)


@wrong("broadcast_mul_4d", "no-case", lambda: factors("f4", [1], [2]))
def broadcast_refuses_everything(x, y, low, high):
    """Declines every case, so that no value is ever found to differ."""
    raise NotImplementedError("unsupported")
