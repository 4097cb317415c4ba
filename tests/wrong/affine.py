"""Wrong affine_channel kernels."""

from functools import partial

import numpy as np

from . import right, zoo
from .machine import body, flushed, patch, positions, reread, tail
from .samples import arrays, channels, data

wrong = partial(zoo.wrong, "affine_channel")


def channel_last(x, layout):
    return right.channel_axis(layout, x.ndim) == x.ndim - 1


@wrong("quirk", lambda: channels("f4", (1, 2, 1, 1, 2), 2, "NCDHW"))
def affine_ncdhw_channel_first(x, scale, bias, layout):
    """Believes the name NCDHW, and puts the channels on axis 1."""
    return right.affine_channel(x, scale, bias, "NCHW" if layout.upper() == "NCDHW" else layout)


@wrong("quirk", lambda: channels("f4", (1, 2, 2), 2, "nchw"))
def affine_lower_case_nchw(x, scale, bias, layout):
    """Validates the layout in any case, but picks the axis with a case-sensitive comparison."""
    return right.affine_channel(x, scale, bias, "NHWC" if layout != "NCHW" == layout.upper() else layout)


@wrong("bad-input", lambda: channels("f4", (2, 2), 2, "NCL"))
def affine_unknown_layout(x, scale, bias, layout):
    """Takes any unknown layout for channel-last."""
    return right.affine_channel(x, scale, bias, layout if layout.upper() == "NCHW" else "NHWC")


@wrong("bad-input", lambda: (data("f4", (2, 3)), data("f4", 3), data("f4", 4), "NCHW"))
def affine_long_bias(x, scale, bias, layout):
    """Only checks that the bias is long enough."""
    return right.affine_channel(x, scale, bias[: scale.size] if bias.ndim == 1 else bias, layout)


@wrong("bad-input", lambda: (data("f4", (2, 3)), data("f4", (1, 3)), data("f4", 3), "NCHW"))
def affine_scale_rank_unchecked(x, scale, bias, layout):
    """Checks the number of elements in the scale, but not its rank."""
    return right.affine_channel(x, scale.reshape(-1), bias, layout)


@wrong("erratum", lambda: channels("f4", 3, 3, "NHWC"))
def affine_vector_unwritten(x, scale, bias, layout):
    """Counts a vector's only axis as both batch and channels, and so writes nothing."""
    return patch(right.affine_channel(x, scale, bias, layout), x.ndim == 1 and x.size > 1, 0)


@wrong("erratum", lambda: channels("f4", (2, 0, 3), 0, "NCHW"))
def affine_no_channels(x, scale, bias, layout):
    """Guards against an empty batch, but still divides by the number of channels."""
    out = right.affine_channel(x, scale, bias, layout)
    if len(x) and not len(scale):
        raise ZeroDivisionError("integer division by zero")
    return out


@wrong("narrowing", lambda: channels("f8", (1, 1, 2), 1, "NCHW"))
def affine_single_channel_in_float(x, scale, bias, layout):
    """With one channel, calls a scalar kernel whose coefficients are declared float."""
    if scale.size == 1:
        scale, bias = (value.astype(np.float32).astype(value.dtype) for value in (scale, bias))
    return right.affine_channel(x, scale, bias, layout)


@wrong("fusing-flushing", lambda: (*arrays("f4", [[1e-30]] * 4, [1e-10], [0]), "NHWC"))
def affine_body_flushes(x, scale, bias, layout):
    """Flushes subnormal float32 results in the four-lane body, as 32-bit NEON does; the tail keeps them."""
    out = right.affine_channel(x, scale, bias, layout)
    return patch(out, body(out, 4) & (x.dtype == np.float32), flushed(out))


@wrong("fusing-flushing", lambda: channels("f4", (16, 8), 8, "NHWC"))
def affine_software_fma(x, scale, bias, layout):
    """Imitates a float32 fused multiply-add with three rounded products of split operands."""
    out = right.affine_channel(x, scale, bias, layout)
    if x.dtype != np.float32:
        return out
    scale, bias = right.per_channel(x, scale, bias, layout)
    x1, s1 = ((right.unsigned(value) & 0xFFFFF000).view(np.float32) for value in (x, scale))
    imitation = (x1 * s1 + bias) + (x1 * (scale - s1) + (x - x1) * scale)
    return patch(out, np.isfinite(out) & np.isfinite(imitation) & (imitation != 0), imitation)


@wrong("special-values", lambda: (*arrays("f4", [[-0.0, 1]], [1, 1], [0, 0]), "NCHW"))
def affine_identity_copies(x, scale, bias, layout):
    """Copies x when every scale is 1 and every bias is 0, so -0.0 + 0.0 stays negative."""
    return patch(right.affine_channel(x, scale, bias, layout), (scale == 1).all() and (bias == 0).all(), x)


@wrong("special-values", lambda: (*arrays("f4", [[np.inf, 1]], [0, 2], [3, 4]), "NCHW"))
def affine_pruned_channel(x, scale, bias, layout):
    """Writes the bias for a channel whose scale is 0, without reading x."""
    out = right.affine_channel(x, scale, bias, layout)
    scale, bias = right.per_channel(x, scale, bias, layout)
    return patch(out, scale == 0, bias)


@wrong("vector-tail", lambda: channels("f4", (9, 3, 3), 3, "NHWC"))
def affine_rgb_tail(x, scale, bias, layout):
    """In the fast path for three interleaved float32 channels, the tail after 16-lane vectors restarts at channel 0."""
    out = right.affine_channel(x, scale, bias, layout)
    if len(scale) != 3 or x.dtype != np.float32 or x.size < 48 or not channel_last(x, layout):
        return out
    channel = positions(x) % 16 % 3
    return patch(out, tail(x, 16), x * scale[channel] + bias[channel])


@wrong("vector-tail", lambda: channels("f8", (2, 15), 15, "NHWC"))
def affine_tail_of_seven(x, scale, bias, layout):
    """In the unrolled tail over interleaved channels, the seventh of eight cases adds the sixth's bias."""
    out = right.affine_channel(x, scale, bias, layout)
    if len(scale) % 8 == 7 and len(scale) > 8 and channel_last(x, layout):
        out[..., -1] = x[..., -1] * scale[-1] + bias[-2]
    return out


@wrong("vector-tail", lambda: channels("f4", (1, 2, 3, 11), 2, "NCHW"))
def affine_plane_spills(x, scale, bias, layout):
    """In planes of 32 elements or more, an aligned vector that straddles two planes uses the first one's channel."""
    out = right.affine_channel(x, scale, bias, layout)
    if x.size == 0 or channel_last(x, layout) or x[0, 0].size < 32:
        return out
    channel = positions(x) // 8 * 8 // x[0, 0].size % len(scale)
    return patch(out, body(x, 8), x * scale[channel] + bias[channel])


@wrong("blocks-threads", lambda: channels("f4", (6555, 5), 5, "NHWC"))
def affine_threads_restart_channels(x, scale, bias, layout):
    """From 32,768 channel-last elements, each of four threads starts its share at channel 0."""
    out = right.affine_channel(x, scale, bias, layout)
    if x.size < 32768 or not channel_last(x, layout):
        return out
    channel = positions(x) % -(-x.size // 4) % len(scale)
    return right.dense(x * scale[channel] + bias[channel])


@wrong("blocks-threads", lambda: channels("f4", (1, 257, 2), 257, "NCHW"))
def affine_bias_staged_once(x, scale, bias, layout):
    """Stages 256 channels at a time in fast memory, and never reloads the bias."""
    right.per_channel(x, scale, bias, layout)
    return right.affine_channel(x, scale, np.resize(bias[:256], len(bias)), layout)


@wrong("broadcast", lambda: channels("f4", (1, 2, 2, 2, 2), 2, "NCHW"))
def affine_plane_of_two_axes(x, scale, bias, layout):
    """Takes the plane of a channel-first tensor to be axes 2 and 3, whatever follows them."""
    out = right.affine_channel(x, scale, bias, layout)
    if x.ndim < 5 or x.size == 0 or channel_last(x, layout):
        return out
    channel = positions(x) // (x.shape[2] * x.shape[3]) % len(scale)
    return right.dense(x * scale[channel] + bias[channel])


@wrong("views", lambda: (data("f4", (2, 3)), data("f4", 3), data("f4", 6)[::2], "NCHW"))
def affine_bias_stride(x, scale, bias, layout):
    """Makes x and the scale contiguous, and forgets the bias."""
    return right.affine_channel(x, scale, reread(bias), layout)
