"""Wrong crop kernels."""

import math
from functools import partial

import numpy as np

from . import right, zoo
from .machine import lanes, narrowed, patch, reread, row_length, row_tail
from .samples import data

wrong = partial(zoo.wrong, "crop")


def gather(x, sizes, offsets, start=None):
    """The window by flat address arithmetic alone, with no check of any axis."""
    x = x.copy()
    start = sum(offset * stride for offset, stride in zip(offsets, x.strides, strict=True)) if start is None else start
    return reread(x, x.strides, x.ctypes.data + start, sizes).copy()


@wrong("bad-input", lambda: (data("i4", 5), [2], [-3]))
def crop_negative_offset(x, shape, offsets):
    """Counts a negative offset from the end, as a slice does."""
    right.preset_sizes(x.shape, shape, offsets)
    return right.crop(x, shape, [at + dim if at < 0 else at for at, dim in zip(offsets, x.shape, strict=True)])


@wrong("bad-input", lambda: (data("i4", 5), [2], [2**32 + 1]))
def crop_offsets_in_int32(x, shape, offsets):
    """Narrows the offsets to int32 before checking them."""
    return right.crop(x, shape, [narrowed(offset, 32) for offset in offsets])


@wrong("bad-input", lambda: (data("i4", 5), [-2], [1]))
def crop_any_negative_size(x, shape, offsets):
    """Takes every negative size for -1."""
    return right.crop(x, [max(size, -1) for size in shape], offsets)


@wrong("bad-input", lambda: (data("i4", (3, 4)), [1, 3], [0, 2]))
def crop_checks_flat_end(x, shape, offsets):
    """Checks sizes, offsets and the last flat address, so a window may run on into the next row."""
    right.preset_sizes(x.shape, shape, offsets)
    axes = list(zip(x.shape, right.resolved_sizes(x.shape, shape, offsets), offsets, strict=True))
    last = sum((at + size - 1) * math.prod(x.shape[axis + 1 :]) for axis, (_, size, at) in enumerate(axes))
    if 1 <= x.ndim <= 6 and last < x.size and all(0 < size <= dim and 0 <= at < dim for dim, size, at in axes):
        return gather(x, [size for _, size, _ in axes], offsets)
    return right.crop(x, shape, offsets)


@wrong("erratum", lambda: (data("i4", 5), [2], [2**63 - 1]))
def crop_end_overflows(x, shape, offsets):
    """Lets offset + size wrap in int64, which passes the bounds check."""
    wraps = [at + size >= 2**63 for size, at in zip(shape, offsets, strict=True)]
    out = right.crop(x, shape, [0 if wrapped else at for wrapped, at in zip(wraps, offsets, strict=True)])
    return patch(out, any(wraps), 0)


@wrong("erratum", lambda: (data("i4", (2, 3)), [0, -1], [0, 1]))
def crop_empty_before_resolving(x, shape, offsets):
    """Returns an empty result before resolving -1, and so asks for a negative size."""
    preset = right.preset_sizes(x.shape, shape, offsets)
    return np.empty(preset, x.dtype) if 0 in preset else right.crop(x, shape, offsets)


@wrong("quirk", lambda: (data("i4", 5), [0], [9]))
def crop_checks_empty_window(x, shape, offsets):
    """Checks the offsets of an empty window too."""
    right.require(all(0 <= at <= dim for at, dim in zip(offsets, x.shape, strict=True)), "bad offset")
    return right.crop(x, shape, offsets)


@wrong("zero-size", lambda: (data("i4", (2, 5)), [2, -1], [0, 5]))
def crop_nothing_left(x, shape, offsets):
    """Refuses a -1 that leaves no elements."""
    out = right.crop(x, shape, offsets)
    right.require(out.size or 0 in right.preset_sizes(x.shape, shape, offsets), "the offset must be below the size")
    return out


@wrong("special-values", lambda: (np.array([0x7F800001], "u4").view("f4"), [1], [0]))
def crop_quiets_nans(x, shape, offsets):
    """Copies floats through x87 registers, which make a signalling NaN quiet."""
    out = right.crop(x, shape, offsets)
    if x.dtype.kind == "f":
        right.unsigned(out)[np.isnan(out)] |= 1 << (np.finfo(x.dtype).nmant - 1)
    return out


@wrong("narrowing", lambda: (data("f4", (130, 130)), [1, 2], [129, 0]))
def crop_start_in_16_bits(x, shape, offsets):
    """Keeps the byte offset of the window's first element in a uint16."""
    out = right.crop(x, shape, offsets)
    start = x.itemsize * int(np.ravel_multi_index(offsets, x.shape)) if out.size else 0
    return gather(x, out.shape, offsets, start % 65536) if start >= 65536 else out


@wrong("views", lambda: (data("i4", (2, 3, 2, 2)), [2, 2, 2, 2], [0, 1, 0, 0]))
def crop_merges_too_many_axes(x, shape, offsets):
    """From rank 4, when the last two axes are whole, copies the window as one contiguous run."""
    out = right.crop(x, shape, offsets)
    if x.ndim < 4 or out.size == 0 or out.shape[-2:] != x.shape[-2:]:
        return out
    start = np.ravel_multi_index(offsets, x.shape)
    return x.flatten()[start : start + out.size].reshape(out.shape)


@wrong("views", lambda: (data("i4", (2,) * 6), [1] * 6, [1] * 6))
def crop_sixth_axis(x, shape, offsets):
    """The loop around the five-axis kernel leaves out the offset of the outermost of six axes."""
    out = right.crop(x, shape, offsets)
    return right.crop(x, out.shape, [0, *offsets[1:]]) if x.ndim == 6 else out


@wrong("views", lambda: (data("f8", (3, 4))[:, ::-1], [2, 2], [0, 1]))
def crop_reversed_rows(x, shape, offsets):
    """Copies rows with memcpy whenever the absolute inner stride is one element."""
    reversed_rows = x.ndim and x.strides[-1] == -x.itemsize
    view = right.crop_view(x, shape, offsets)
    return (reread(view, (*view.strides[:-1], x.itemsize)) if reversed_rows else view).copy()


@wrong("vector-tail", lambda: (data("f4", (2, 20)), [2, 17], [0, 1]))
def crop_odd_word(x, shape, offsets):
    """Copies rows of more than 64 bytes in 8-byte words, and drops a last 4-byte element."""
    out = right.crop(x, shape, offsets)
    return patch(out, row_tail(out, lanes(x, 8)), 0) if out.size and row_length(out) > lanes(x, 64) else out


@wrong("blocks-threads", lambda: (data("f4", (65537, 2)), [-1, 1], [0, 1]))
def crop_grid_limit(x, shape, offsets):
    """Launches a block per row, and caps the grid at 65,535 rows without looping."""
    out = right.crop(x, shape, offsets)
    if out.size:
        out.reshape(-1, row_length(out))[65535:] = 0
    return out
