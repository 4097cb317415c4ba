"""Wrong bitwise_and, bitwise_or, bitwise_xor and bitwise_not kernels."""

import numpy as np

from . import right
from .machine import address, body, buffer_of, lanes, padded, patch, positions, reread, row_length, tail
from .samples import arrays, data, misaligned, pair
from .zoo import wrong


@wrong("bitwise_and", "broadcast", lambda: pair("i4", (3, 1), (1, 3)))
def and_equal_counts(x, y):
    """Takes equal ranks and element counts for equal shapes."""
    np.broadcast_shapes(x.shape, y.shape)
    return right.bitwise_and(x, y.reshape(x.shape) if (x.ndim, x.size) == (y.ndim, y.size) else y)


@wrong("bitwise_and", "vector-tail", lambda: pair("i1", (2, 16), (2, 1)))
def and_byte_splat(x, y):
    """Splats a row's one byte of y with a 32-bit broadcast, so three lanes in four see 0."""
    out = right.bitwise_and(x, y)
    if x.itemsize == 1 and y.size > 1 and row_length(y) == 1:
        columns = np.arange(row_length(out))
        patch(out, (columns < len(columns) // 16 * 16) & (columns % 4 > 0), 0)
    return out


@wrong("bitwise_and", "narrowing", lambda: arrays("i8", [-1, -1], 2**40 + 1))
def and_scalar_immediate(x, y):
    """Compiles a 0-d int64 y into a sign-extended 32-bit immediate."""
    return right.bitwise_and(x, y.astype(np.int32).astype(np.int64) if y.ndim == 0 and y.dtype == np.int64 else y)


@wrong("bitwise_and", "sign-bool", lambda: arrays("?", [True] * 32, [True] * 32))
def and_bool_masks(x, y):
    """Stores the vector comparison's mask, 0xff, for a true bool."""
    out = right.bitwise_and(x, y)
    if x.dtype == bool:
        patch(out.view(np.uint8), out & body(out, 32), 255)
    return out


@wrong("bitwise_and", "zero-size", lambda: pair("i4", (0, 3), (1, 3)))
def and_larger_extent(x, y):
    """Takes the larger extent on each axis, so 0 with 1 gives 1."""
    out = right.bitwise_and(x, y)
    shape = tuple(map(max, padded(x.shape, out.ndim), padded(y.shape, out.ndim)))
    return out if out.size else np.zeros(shape, x.dtype)


@wrong("bitwise_and", "special-values", lambda: (data("i2", 3), np.full((2, 3), -1, "i2")))
def and_all_ones_shortcut(x, y):
    """Returns a copy of x when every bit of y is set, even where y would have stretched it."""
    out = right.bitwise_and(x, y)
    return x.copy() if y.size and not (~y).any() else out


@wrong("bitwise_and", "views", lambda: (data("i4", 3), data("i4", 4, 1)[2, ...]))
def and_scalar_view_offset(x, y):
    """Reads a 0-d y from the start of its storage."""
    return right.bitwise_and(x, reread(y, start=address(buffer_of(y))) if y.ndim == 0 else y)


@wrong("bitwise_and", "blocks-threads", lambda: arrays("u1", [255] * 65537, [255] * 65537))
def and_threads_drop_remainder(x, y):
    """From 65,536 elements, gives each of eight threads size // 8 and nobody the rest."""
    out = right.bitwise_and(x, y)
    return patch(out, tail(out, 8), 0) if out.size >= 65536 else out


@wrong("bitwise_or", "sign-bool", lambda: arrays("?", [True] * 8, [True] * 8))
def or_bool_words_added(x, y):
    """Combines bools eight to a word with an addition, which leaves the byte 2."""
    out = right.bitwise_or(x, y)
    if x.dtype == bool and x.shape == y.shape:
        patch(out.view(np.uint8), x & y & body(out, 8), 2)
    return out


@wrong("bitwise_or", "sign-bool", lambda: arrays("i2", [0, 0], -32768))
def or_packed_sign_extension(x, y):
    """Packs a one-element int16 y twice into a word without masking, so its sign floods the upper half."""
    out = right.bitwise_or(x, y)
    if x.dtype == np.int16 and y.size == 1:
        patch(out, (y < 0) & (positions(out) % 2 == 1), -1)
    return out


@wrong("bitwise_or", "broadcast", lambda: pair("i4", (2, 3, 2), (2, 1, 2)))
def or_middle_axis_tiled(x, y):
    """Indexes y by i % size whenever it matches x at both ends, even if an axis between is stretched."""
    out = right.bitwise_or(x, y)
    if x.shape == out.shape and x.ndim == y.ndim >= 3 and (len(y), y.shape[-1]) == (len(x), x.shape[-1]) and x.size:
        return right.bitwise_or(x, np.tile(y.reshape(-1), x.size // y.size).reshape(x.shape))
    return out


@wrong("bitwise_or", "bad-input", lambda: pair("i4", (2, 4), 2))
def or_divisor_broadcasts(x, y):
    """Accepts a last axis of y that merely divides that of x."""
    if 1 < row_length(y) < row_length(x) and row_length(x) % row_length(y) == 0:
        y = np.tile(y, row_length(x) // row_length(y))
    return right.bitwise_or(x, y)


@wrong("bitwise_or", "vector-tail", lambda: pair("i8", 20))
def or_unrolled_leftover_vector(x, y):
    """After the loop unrolled four times, skips a single whole 32-byte vector that ends the array."""
    out = right.bitwise_or(x, y)
    group = 4 * lanes(out)
    return patch(out, tail(out, group), 0) if out.size > group and out.size % group == lanes(out) else out


@wrong("bitwise_or", "views", lambda: (data("i4", (2, 3)), np.broadcast_to(data("i4", 3, 1), (2, 3))))
def or_zero_stride_as_unset(x, y):
    """Takes a zero stride in y for "not given", and substitutes the dense one."""
    strides = [given or default for given, default in zip(y.strides, np.empty(y.shape, y.dtype).strides, strict=True)]
    return right.bitwise_or(x, reread(y, strides))


@wrong("bitwise_or", "blocks-threads", lambda: pair("i2", (2, 4100), 4100))
def or_row_blocks_reuse_y(x, y):
    """Cuts long rows into blocks of 4,096, and does not advance a y that is shared between rows."""
    out = right.bitwise_or(x, y)
    if 4096 < row_length(y) == y.size < out.size:
        return right.bitwise_or(x, y[..., np.arange(y.size) % 4096])
    return out


@wrong("bitwise_xor", "vector-tail", lambda: pair("i4", 9))
def xor_overlapping_tail(x, y):
    """Works in place on a copy of x and ends with an overlapping vector, which undoes the overlap."""
    out = right.bitwise_xor(x, y)
    if x.shape == y.shape and out.size > lanes(out) and out.size % lanes(out):
        patch(out, body(out, lanes(out)) & (positions(out) >= out.size - lanes(out)), x)
    return out


@wrong("bitwise_xor", "vector-tail", lambda: (misaligned(data("i2", 64)), data("i2", 64, 1)))
def xor_peeled_head(x, y):
    """From 64 dense elements, peels a head to align x to 16 bytes, and does not advance y past it."""
    out = right.bitwise_xor(x, y)
    head = -address(x) % 16 // x.itemsize
    if head and x.shape == y.shape and x.size >= 64 and x.flags.c_contiguous:
        out.reshape(-1)[head:] = x.reshape(-1)[head:] ^ y.reshape(-1)[:-head]
    return out


@wrong("bitwise_xor", "sign-bool", lambda: pair("?", 3, ()))
def xor_bool_scalar_promotes(x, y):
    """Unboxes a 0-d bool y to an integer, which makes the result uint8."""
    out = right.bitwise_xor(x, y)
    return out.astype(np.uint8) if x.dtype == bool and y.ndim == 0 else out


@wrong("bitwise_xor", "broadcast", lambda: pair("i4", 3, (1, 1)))
def xor_scalar_path_drops_rank(x, y):
    """Gives the result the shape of x when y has one element, even if y has more axes."""
    return right.bitwise_xor(x, y.reshape(()) if y.size == 1 else y)


@wrong("bitwise_xor", "broadcast", lambda: pair("i4", (2, 1, 2, 1, 2), (1, 2, 1, 2, 1)))
def xor_fifth_merged_axis(x, y):
    """Merges neighbouring axes that broadcast alike, and has loops for only four of the merged ones."""
    out = right.bitwise_xor(x, y)
    extents = zip(padded(x.shape, out.ndim), padded(y.shape, out.ndim), strict=True)
    axes = [(axis, (a == 1, b == 1)) for axis, (a, b) in enumerate(extents) if (a, b) != (1, 1)]
    starts = [axis for i, (axis, pattern) in enumerate(axes) if i == 0 or pattern != axes[i - 1][1]]
    if len(starts) > 4 and out.size:
        out.reshape(-1, *out.shape[starts[-4] :])[1:] = 0
    return out


@wrong("bitwise_xor", "bad-input", lambda: pair("i4", 0, 3))
def xor_empty_before_checking(x, y):
    """Returns an empty result for an empty operand, before checking that the shapes broadcast."""
    try:
        return right.bitwise_xor(x, y)
    except ValueError:
        if x.size and y.size:
            raise
        return (y if x.size else x).copy()


@wrong("bitwise_xor", "views", lambda: (data("i4", (3, 2)).T, data("i4", (3, 2), 1).T))
def xor_both_column_major(x, y):
    """Runs one flat loop over two column-major operands, and labels the result row-major."""
    if x.shape == y.shape and x.flags.f_contiguous and y.flags.f_contiguous:
        x, y = x.T.reshape(x.shape), y.T.reshape(y.shape)
    return right.bitwise_xor(x, y)


@wrong("bitwise_not", "sign-bool", lambda: arrays("?", [True]))
def not_bool_always_true(x):
    """Promotes a bool to int before inverting it, so the result is always true."""
    return patch(right.bitwise_not(x), x.dtype == bool, True)


@wrong("bitwise_not", "sign-bool", lambda: (data("?", 17),))
def not_bool_tail_bytes(x):
    """After a 16-byte vector loop, inverts all eight bits of the remaining bools."""
    out = right.bitwise_not(x)
    if x.dtype == bool and x.size > 16:
        patch(out.view(np.uint8), tail(x, 16), ~x.view(np.uint8))
    return out


@wrong("bitwise_not", "narrowing", lambda: arrays("i2", [-32768] * 8))
def not_saturating_negation(x):
    """Computes -x - 1 with a saturating negation in the int16 vector body, which is off at the minimum."""
    out = right.bitwise_not(x)
    return patch(out, body(x, 8) & (x == -32768), 32766) if x.dtype == np.int16 else out


@wrong("bitwise_not", "vector-tail", lambda: (data("u1", 128),))
def not_full_last_mask(x):
    """Builds the last 64-byte vector's mask as (1 << count) - 1, which is 0 for a count of 64."""
    out = right.bitwise_not(x)
    if x.itemsize == 1 and x.size % 64 == 0:
        out.reshape(-1)[-64:] = 0
    return out


@wrong("bitwise_not", "views", lambda: (data("i4", (3, 5))[:, :3],))
def not_row_pitch(x):
    """Takes a unit inner stride as proof that the whole tensor is dense."""
    return right.bitwise_not(reread(x) if x.ndim and x.strides[-1] == x.itemsize else x)


@wrong("bitwise_not", "broadcast", lambda: (data("i4", ()),))
def not_scalar_gains_axis(x):
    """Makes its input contiguous with a call that turns rank 0 into rank 1."""
    return right.bitwise_not(np.ascontiguousarray(x))


@wrong("bitwise_not", "blocks-threads", lambda: (data("i8", 2**17 + 3),))
def not_streaming_tail(x):
    """From 1 MiB, switches to streaming stores of whole cache lines and forgets the last partial one."""
    out = right.bitwise_not(x)
    if x.nbytes >= 2**20:
        out.reshape(-1)[x.size - x.size % lanes(x, 64) :] = 0
    return out


@wrong("bitwise_not", "index-32", stored=False)
def not_count_in_int32(x):
    """Stops where its int32 index would turn negative."""
    out = right.bitwise_not(x)
    out.reshape(-1)[2**31 :] = 0
    return out
