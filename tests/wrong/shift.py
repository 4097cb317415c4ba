"""Wrong bitwise_left_shift and bitwise_right_shift kernels."""

from functools import partial

import numpy as np

from . import right, zoo
from .machine import body, lanes, patch, positions, reread, row_length, row_tail, tail
from .right import bitwise_left_shift as shift_left
from .right import bitwise_right_shift as shift_right
from .right import in_range, width
from .samples import arrays, data, shifts

wrong_left = partial(zoo.wrong, "bitwise_left_shift")
wrong_right = partial(zoo.wrong, "bitwise_right_shift")


def values(dtype, x, y, is_arithmetic=True):
    return lambda: (*arrays(dtype, x, y), is_arithmetic)


@wrong_left("shift-count", values("u1", [255], [32]))
def left_promoted_count_masked(x, y, is_arithmetic):
    """Leaves narrow types to C's promotion to int, where the processor takes the count modulo 32."""
    return shift_left(x, y & 31 if x.itemsize < 4 else y, is_arithmetic)


@wrong_left("shift-count", values("i8", [1, 1], 64))
def left_scalar_count_of_width(x, y, is_arithmetic):
    """Hoists a one-element count's range check, written with > for >=, so an int64 shifted by 64 is unchanged."""
    out = shift_left(x, y, is_arithmetic)
    return patch(out, y == 64, x) if y.size == 1 and x.dtype == np.int64 else out


@wrong_left("shift-count", values("i4", [8] * 4, [-1] * 4))
def left_negative_count_reverses(x, y, is_arithmetic):
    """In the 16-byte vector body, a small negative count shifts right, as NEON's does."""
    out = shift_left(x, y, is_arithmetic)
    return patch(out, body(out, lanes(out, 16)) & (y < 0) & (y > -width(x)), shift_right(x, -y, is_arithmetic))


@wrong_left("narrowing", values("i8", [1], [2**32 + 1]))
def left_count_in_int32(x, y, is_arithmetic):
    """Narrows the count to int before checking its range."""
    return shift_left(x, y.astype(np.int32).astype(y.dtype), is_arithmetic)


@wrong_left("sign-bool", values("i1", [-65], [1]))
def left_arithmetic_keeps_sign(x, y, is_arithmetic):
    """Preserves the sign bit in an arithmetic shift."""
    out = shift_left(x, y, is_arithmetic)
    sign = right.limits(x.dtype)[0]
    return patch(out, in_range(y) & is_arithmetic, (out & ~sign) | (x & sign))


@wrong_left("swapped", values("i4", 1, [2, 3]))
def left_scalar_first_swapped(x, y, is_arithmetic):
    """Sends a 0-d x to the tensor-by-scalar kernel with the operands exchanged."""
    return shift_left(y, x, is_arithmetic) if x.ndim == 0 < y.ndim else shift_left(x, y, is_arithmetic)


@wrong_left("vector-tail", values("u1", [255, 0] * 8, 1))
def left_bytes_leak(x, y, is_arithmetic):
    """Shifts bytes by a one-element count in 16-bit lanes, without masking what crosses into the upper byte."""
    out = shift_left(x, y, is_arithmetic)
    if x.itemsize == 1 and y.size == 1 and in_range(y).all():
        count = out.size // 16 * 16
        out.reshape(-1)[:count] = (x.flatten()[:count].view("<u2") << int(y.item())).view(x.dtype)
    return out


@wrong_left("narrowing", values("i8", [1], [32]))
def left_register_pair(x, y, is_arithmetic):
    """Shifts int64 as two 32-bit halves, and at a count of exactly 32 keeps the low half."""
    out = shift_left(x, y, is_arithmetic)
    return patch(out, y == 32, out | (x & 0xFFFFFFFF)) if x.dtype == np.int64 else out


@wrong_left("views", lambda: (data("i4", 4), np.arange(8, dtype="i4")[::2], True))
def left_stepped_counts(x, y, is_arithmetic):
    """In the fast path for vectors of equal length, reads the counts as dense."""
    return shift_left(x, reread(y) if x.ndim == 1 and x.shape == y.shape else y, is_arithmetic)


@wrong_left("index-32", stored=False)
def left_offset_in_int32(x, y, is_arithmetic):
    """Computes each block's output offset in 31 bits, so the late blocks land on the first ones."""
    # NumPy's own shift has the right rule for every count, and needs no temporaries of this size.
    out = right.dense(np.left_shift(*right.tensors(right.INTEGERS, x, y)))
    flat = out.reshape(-1)
    late = flat[2**31 : 2**32]
    flat[: late.size] = late
    late[:] = 0
    return out


@wrong_right("sign-bool", values("i4", [-7, 1], 1))
def right_divides(x, y, is_arithmetic):
    """Turns an arithmetic shift by a 0-d count into a division, which rounds toward zero."""
    out = shift_right(x, y, is_arithmetic)
    if y.ndim == 0 and is_arithmetic:
        patch(out, in_range(y) & (x < 0) & (shift_left(out, y) != x), out + 1)
    return out


@wrong_right("sign-bool", values("i2", [-2], [1], False))
def right_logical_widened(x, y, is_arithmetic):
    """Sign-extends int16 to 32 bits before a logical shift."""
    out = shift_right(x, y, is_arithmetic)
    if x.dtype == np.int16 and not is_arithmetic:
        patch(out, in_range(y), shift_right(x.astype(np.int32), y.astype(np.int32), False))
    return out


@wrong_right("sign-bool", values("u1", [200] * 32, [1] * 32))
def right_uint8_body_signed(x, y, is_arithmetic):
    """Shares the arithmetic 32-byte vector body between int8 and uint8."""
    out = shift_right(x, y, is_arithmetic)
    if x.dtype == np.uint8 and is_arithmetic:
        patch(out, body(out, 32), shift_right(x.view(np.int8), y.view(np.int8)))
    return out


@wrong_right("shift-count", values("i4", [-8] * 9, [32] * 9))
def right_tail_loses_sign(x, y, is_arithmetic):
    """After a vector loop, the scalar tail gives 0 for every count out of range, even for a negative value."""
    out = shift_right(x, y, is_arithmetic)
    return patch(out, tail(out, lanes(out)) & ~in_range(y), 0) if out.size > lanes(out) else out


@wrong_right("shift-count", values("i4", [-8], [32], False))
def right_logical_count_clamped(x, y, is_arithmetic):
    """Clamps a large count to the width less one, which is only right for an arithmetic shift."""
    return shift_right(x, y if x.dtype == np.uint8 else np.minimum(y, width(y) - 1), is_arithmetic)


@wrong_right("shift-count", values("i4", [1024], [257]))
def right_count_low_byte(x, y, is_arithmetic):
    """Checks an int32 count only for sign, and leaves the rest to an Arm shift, which reads its low byte."""
    return shift_right(x, np.where(y > 0, y & 255, y) if y.dtype == np.int32 else y, is_arithmetic)


@wrong_right("shift-count", values("i8", [-8], [0], False))
def right_logical_mask_at_zero(x, y, is_arithmetic):
    """Masks an int64 logical shift with (1 << (64 - count)) - 1, which is 0 for a count of 0."""
    return patch(shift_right(x, y, is_arithmetic), (y == 0) & (x.dtype == np.int64 and not is_arithmetic), 0)


@wrong_right("swapped", values("i4", [[64, 32]], [[1, 2], [3, 4]]))
def right_inverse_by_size(x, y, is_arithmetic):
    """Exchanges the operands by rank but picks the inverse functor by size, which disagree at equal ranks."""
    if x.ndim == y.ndim and x.size < y.size:
        x, y = y, x
    return shift_right(x, y, is_arithmetic)


@wrong_right("swapped", values("i4", [-8, -8], [[1, 2]], False))
def right_inverse_always_arithmetic(x, y, is_arithmetic):
    """The inverse functor, used when x has the lower rank, has no logical variant."""
    return shift_right(x, y, is_arithmetic or x.ndim < y.ndim)


@wrong_right("broadcast", lambda: shifts("i2", (4, 17), (4, 1)))
def right_row_tail_first_count(x, y, is_arithmetic):
    """With a count for each int16 row of more than 16, every row's tail uses the first row's count."""
    out = shift_right(x, y, is_arithmetic)
    if x.dtype == np.int16 and row_length(y) == 1 and row_length(x) > 16 and out.size:
        patch(out, row_tail(out, 16), shift_right(x, y.flat[0], is_arithmetic))
    return out


@wrong_right("blocks-threads", lambda: shifts("i4", 40000, is_arithmetic=False))
def right_workers_default_mode(x, y, is_arithmetic):
    """Does the first 32,768 elements itself, and hands the rest to workers without the mode."""
    out = shift_right(x, y, is_arithmetic)
    return patch(out, positions(out) >= 32768, shift_right(x, y)) if out.size > 32768 else out
