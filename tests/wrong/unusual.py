"""Kernels that are right, in ways that a careless oracle would blame."""

import numpy as np

from . import right
from .machine import body, fused, patch
from .zoo import unusual


class KernelError(Exception):
    """A port's own exception, unrelated to ValueError."""


class ArrayOnly:
    def __init__(self, array):
        self._array = array

    def __array__(self, dtype=None, copy=None):
        return np.array(self._array, dtype=dtype, copy=copy)


class DLPackOnly:
    def __init__(self, array):
        self._array = array

    def __dlpack__(self, **options):
        return self._array.__dlpack__(**options)

    def __dlpack_device__(self):
        return self._array.__dlpack_device__()


def other_nans(out):
    """Every NaN replaced by the one with all bits set."""
    if out.dtype.kind == "f":
        bits = right.unsigned(out)
        patch(bits, np.isnan(out), np.iinfo(bits.dtype).max)
    return out


@unusual("affine_channel")
def affine_fused(x, scale, bias, layout):
    """Rounds once, as a fused multiply-add does."""
    return right.dense(fused(x, *right.per_channel(x, scale, bias, layout)))


@unusual("affine_channel")
def affine_fused_body(x, scale, bias, layout):
    """Fuses in the eight-lane body, and rounds twice in the tail."""
    return patch(right.affine_channel(x, scale, bias, layout), body(x, 8), affine_fused(x, scale, bias, layout))


@unusual("affine_channel")
def affine_other_nans(x, scale, bias, layout):
    """Gives computed NaNs another sign and payload."""
    return other_nans(right.affine_channel(x, scale, bias, layout))


@unusual("crop")
def crop_returns_view(x, shape, offsets):
    """Returns a view of x."""
    return right.crop_view(x, shape, offsets)


@unusual("crop")
def crop_own_exception(x, shape, offsets):
    """Refuses with an exception of its own."""
    try:
        return right.crop(x, shape, offsets)
    except ValueError as error:
        raise KernelError(3) from error


@unusual("fill_diagonal")
def fill_other_nan(x, value, offset, wrap):
    """Fills with another NaN, and keeps the bits of those that it copies."""
    return right.filled(
        x, right.diagonal(x.shape, offset, wrap), other_nans(np.array(right.fill_value(value, x.dtype)))
    )


@unusual("fill_diagonal")
def fill_column_major(x, value, offset, wrap):
    """Returns a Fortran-ordered result."""
    return right.fill_diagonal(x, value, offset, wrap).copy("F")


@unusual("bitwise_and")
def and_numpy_scalar(x, y):
    """Returns a NumPy scalar for a 0-d result."""
    return right.bitwise_and(x, y)[()]


@unusual("bitwise_or")
def or_strided_result(x, y):
    """Returns every other element of a larger buffer, backwards."""
    out = right.bitwise_or(x, y)
    return patch(np.ones(2 * out.size, out.dtype)[::-2].reshape(out.shape), True, out)


@unusual("bitwise_xor")
def xor_read_only(x, y):
    """Returns a read-only array over immutable bytes."""
    out = right.bitwise_xor(x, y)
    return np.frombuffer(out.tobytes(), out.dtype).reshape(out.shape)


@unusual("bitwise_not")
def not_array_protocol(x):
    """Returns an object that only offers __array__."""
    return ArrayOnly(right.bitwise_not(x))


@unusual("bitwise_not")
def not_restores_input(x):
    """Inverts a dense x in place, copies it, and inverts it back."""
    if not (x.flags.c_contiguous and x.flags.writeable):
        return right.bitwise_not(x)
    out = np.invert(x, out=x).copy()
    np.invert(x, out=x)
    return out


@unusual("bitwise_left_shift")
def left_dlpack(x, y, is_arithmetic):
    """Returns an object that only offers DLPack."""
    return DLPackOnly(right.bitwise_left_shift(x, y, is_arithmetic))


@unusual("bitwise_right_shift")
def right_assertion_error(x, y, is_arithmetic):
    """Refuses with an AssertionError that has no message."""
    try:
        return right.bitwise_right_shift(x, y, is_arithmetic)
    except ValueError:
        raise AssertionError from None


@unusual("mul")
def mul_other_nans(x, y, low, high):
    """Gives computed NaNs another sign and payload."""
    return other_nans(right.mul(x, y, low, high))


@unusual("mul")
def mul_accepts_more(x, y, low, high):
    """Broadcasts unequal shapes, which upstream does not offer."""
    return right.clamped_product(x, y, low, high)


@unusual("mul_scalar")
def scalar_unaligned_result(x, y, low, high):
    """Returns a result that starts at an odd address."""
    out = right.mul_scalar(x, y, low, high)
    return patch(np.zeros(out.nbytes + 1, np.uint8)[1:].view(out.dtype).reshape(out.shape), True, out)


@unusual("broadcast_mul_4d")
def broadcast_in_double(x, y, low, high):
    """Multiplies floats exactly in float64, and rounds before it clamps."""
    out = right.broadcast_mul_4d(x, y, low, high)
    return right.clamp((x.astype(np.float64) * y).astype(x.dtype), low, high) if x.dtype.kind == "f" else out
