"""What a port does below NumPy's level (lanes, raw memory, flushing, fusing), imitated without leaving a buffer."""

import numpy as np
from numpy.lib.array_utils import byte_bounds
from numpy.lib.stride_tricks import as_strided


def positions(x):
    """Each element's flat index."""
    return np.arange(x.size).reshape(x.shape)


def lanes(x, register_bytes=32):
    return register_bytes // x.itemsize


def tail(x, count):
    """Which elements a flat loop over groups of `count` leaves over."""
    return positions(x) >= x.size - x.size % count


def body(x, count):
    return ~tail(x, count)


def row_length(x):
    return x.shape[-1] if x.ndim else 1


def row_tail(x, count):
    """Which columns a loop over groups of `count` leaves over in each row."""
    length = row_length(x)
    return np.arange(length).reshape(x.shape[-1:]) >= length - length % count


def patch(out, where, values):
    """Overwrite some of `out`. Elements that a port leaves unwritten are patched with 0, to keep runs repeatable."""
    np.copyto(out, values, casting="unsafe", where=where)
    return out


def padded(shape, rank):
    return (1,) * (rank - len(shape)) + tuple(shape)


def address(x):
    return x.__array_interface__["data"][0]


def buffer_of(x):
    """The bytes of the buffer that x is a view of, or of its own span where no owner can be found."""
    found, owner = None, x
    while owner is not None:
        if isinstance(owner, np.ndarray) and (owner.flags.c_contiguous or owner.flags.f_contiguous):
            found = np.asarray(owner).ravel("K").view(np.uint8)
        elif isinstance(owner, bytes | bytearray):
            found = np.frombuffer(owner, np.uint8)
        owner = getattr(owner, "base", None)
    if found is not None:
        return found
    low, high = byte_bounds(x)
    ascending = x[tuple(slice(None, None, -1 if stride < 0 else 1) for stride in x.strides)]
    return as_strided(ascending, ((high - low) // x.itemsize,), (x.itemsize,)).view(np.uint8)


def reread(x, strides=None, start=None, shape=None):
    """Read x's memory with other byte strides (dense by default) or from another address. Beyond its buffer lie 0s."""
    shape = x.shape if shape is None else tuple(shape)
    if 0 in shape or x.size == 0:
        return np.zeros(shape, x.dtype)
    memory = buffer_of(x)
    strides = np.empty(shape, x.dtype).strides if strides is None else strides
    offset = (address(x) if start is None else start) - address(memory)
    reach = [(size - 1) * stride for size, stride in zip(shape, strides, strict=True)]
    before = max(0, -offset - sum(step for step in reach if step < 0))
    after = max(0, offset + sum(step for step in reach if step > 0) + x.itemsize - memory.size)
    read = np.ndarray(shape, x.dtype, np.pad(memory, (before, after)), offset + before, strides)
    return read.view(np.uint8) != 0 if x.dtype == bool else read


def narrowed(number, bits):
    """A Python int after a cast to a signed integer of that many bits."""
    half = 1 << (bits - 1)
    return (int(number) + half) % (2 * half) - half


def flushed(x):
    """Subnormals replaced by zeros of their sign."""
    if x.dtype.kind != "f":
        return x
    return np.where(np.abs(x) < np.finfo(x.dtype).smallest_normal, np.copysign(x.dtype.type(0), x), x)


def _two_sum(a, b):
    total = a + b
    part = total - a
    return total, (a - (total - part)) + (b - part)


def _two_product(a, b):
    def halves(value):
        scaled = value * (2.0**27 + 1)
        high = scaled - (scaled - value)
        return high, value - high

    (a1, a0), (b1, b0), product = halves(a), halves(b), a * b
    return product, a1 * b1 - product + a1 * b0 + a0 * b1 + a0 * b0


def _sum_to_odd(a, b):
    """a + b with its last bit set if inexact, so that a second, coarser rounding is still correct."""
    total, error = _two_sum(a, b)
    move = np.isfinite(total) & (error != 0) & (total.view(np.int64) & 1 == 0)
    return np.where(move, np.nextafter(total, np.copysign(np.inf, error)), total)


@np.errstate(all="ignore")
def fused(a, b, c):
    """a * b + c with a single rounding."""
    if a.dtype == np.float32:
        return _sum_to_odd(a.astype(np.float64) * b, c.astype(np.float64)).astype(np.float32)
    # The work is done on mantissas, where nothing overflows or underflows.
    (ma, ea), (mb, eb), (mc, ec) = np.frexp(a), np.frexp(b), np.frexp(c)
    exponent = ea + eb
    product, product_error = _two_product(ma, mb)
    total, total_error = _two_sum(product, np.ldexp(mc, np.clip(ec - exponent, -200, 200)))
    high, low = _two_sum(total, _sum_to_odd(total_error, product_error))
    result = np.ldexp(high, exponent)
    # Scaling into the subnormals rounds again, and may meet a tie that only the first rounding made.
    lost = high - np.ldexp(result, -exponent)
    false_tie = (np.abs(lost) == np.ldexp(1.0, -1075 - exponent)) & (np.sign(lost) * np.sign(low) > 0)
    result = np.where(false_tie & np.isfinite(result), np.nextafter(result, np.copysign(np.inf, lost)), result)
    result = np.where(~np.isfinite(c) | ((c != 0) & (ec - exponent > 200)), c, result)
    return np.where(np.isfinite(a) & np.isfinite(b) & (a != 0) & (b != 0), result, a * b + c)
