"""The twelve kernels in plain NumPy, in pieces small enough for a wrong kernel to replace just one."""

import math

import numpy as np

FLOATS = ("float32", "float64")
CROP_DTYPES = (*FLOATS, "int32", "int64")
FILL_DTYPES = (*CROP_DTYPES, "float16", "bool")
INTEGERS = ("uint8", "int8", "int16", "int32", "int64")
LOGIC_DTYPES = (*INTEGERS, "bool")
MUL_DTYPES = ("float32", "int32", "int64")

CHANNEL_LAST = (
    "NHWC",
    "NDHWC",
    "NCDHW",
    "ANYLAYOUT",
    "UNDEFINED(ANYLAYOUT)",
    "MKLDNNLAYOUT",
    "ONEDNNLAYOUT",
    "SPARSE_COO",
    "SPARSE_CSR",
    "PSTRING_UNION",
    "STRIDED",
)


def require(condition, rule):
    if not condition:
        raise ValueError(rule)


def tensors(dtypes, *values):
    """The values as arrays, which must share one of `dtypes`."""
    arrays = [np.asarray(value) for value in values]
    if arrays[0].dtype.name not in dtypes:
        raise TypeError(f"the dtype must be one of {dtypes}")
    require(all(array.dtype == arrays[0].dtype for array in arrays), "the dtypes must agree")
    return arrays


def dense(result):
    """A computed result as a C-ordered array, 0-d included."""
    return np.asarray(result, order="C")


def channel_axis(layout, rank):
    # str.upper alone would also map some letters from outside ASCII onto these names.
    require(layout.isascii() and layout.upper() in ("NCHW", *CHANNEL_LAST), "the layout must be known")
    axis = 1 if layout.upper() == "NCHW" else rank - 1
    require(0 <= axis < rank, "x must have a channel axis")
    return axis


def per_channel(x, scale, bias, layout):
    """The checked scale and bias, shaped to broadcast against x."""
    x, scale, bias = tensors(FLOATS, x, scale, bias)
    axis = channel_axis(layout, x.ndim)
    require(scale.shape == bias.shape == (x.shape[axis],), "scale and bias must have one element per channel")
    shape = scale.shape + (1,) * (x.ndim - 1 - axis)
    return scale.reshape(shape), bias.reshape(shape)


@np.errstate(all="ignore")
def affine_channel(x, scale, bias, data_layout="NCHW"):
    scale, bias = per_channel(x, scale, bias, data_layout)
    return dense(x * scale + bias)


def preset_sizes(dims, shape, offsets):
    """The output shape that upstream infers before it looks at the offsets."""
    require(len(shape) == len(offsets) == len(dims), "shape and offsets must have one entry per axis")
    return [max(size, -1) if dim else 0 for dim, size in zip(dims, shape, strict=True)]


def resolved_sizes(dims, shape, offsets):
    return [dim - offset if size == -1 else size for dim, size, offset in zip(dims, shape, offsets, strict=True)]


def window(dims, shape, offsets):
    """The checked slices that a crop selects."""
    sizes = resolved_sizes(dims, shape, offsets)
    for dim, size, offset in zip(dims, sizes, offsets, strict=True):
        require(offset >= 0 and 0 <= size <= dim - offset, "the window must lie inside x")
    return tuple(slice(offset, offset + size) for size, offset in zip(sizes, offsets, strict=True))


def crop_view(x, shape, offsets):
    (x,) = tensors(CROP_DTYPES, x)
    preset = preset_sizes(x.shape, shape, offsets)
    if 0 in preset and -1 not in preset:
        return np.empty(preset, x.dtype)
    require(0 in preset or 1 <= x.ndim <= 6, "the rank must be 1 to 6")
    return x[window(x.shape, shape, offsets)]


def crop(x, shape, offsets):
    return crop_view(x, shape, offsets).copy()


@np.errstate(all="ignore")
def fill_value(value, dtype):
    single = np.float32(value)
    if dtype.kind == "i":
        info = np.iinfo(dtype)
        require(np.isfinite(single) and info.min <= int(single) <= info.max, "the value must fit the dtype")
    return single.astype(dtype)


def diagonal_step(shape):
    return sum(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))


def main_diagonal(shape, wrap, step=None):
    """Flat indices of the diagonal of a non-empty tensor, before the offset moves them."""
    size = math.prod(shape)
    return np.arange(0, size if wrap else min(size, shape[1] ** 2), step or diagonal_step(shape))


def slide(cells, width, offset):
    """The cells moved along their rows, without those that fall off."""
    column = cells % width + offset
    return cells[(column >= 0) & (column < width)] + offset


def diagonal(shape, offset, wrap, step=None):
    """Flat indices of the cells to fill."""
    if 0 in shape:
        return np.arange(0)
    require(len(shape) >= 2, "the rank must be at least 2")
    return slide(main_diagonal(shape, wrap, step), shape[1], offset)


def filled(x, cells, element):
    out = x.copy()
    out.reshape(-1)[cells] = element
    return out


def fill_diagonal(x, value, offset=0, wrap=False):
    (x,) = tensors(FILL_DTYPES, x)
    return filled(x, diagonal(x.shape, offset, wrap), fill_value(value, x.dtype))


def bitwise_and(x, y):
    return dense(np.bitwise_and(*tensors(LOGIC_DTYPES, x, y)))


def bitwise_or(x, y):
    return dense(np.bitwise_or(*tensors(LOGIC_DTYPES, x, y)))


def bitwise_xor(x, y):
    return dense(np.bitwise_xor(*tensors(LOGIC_DTYPES, x, y)))


def bitwise_not(x):
    return dense(np.invert(*tensors(LOGIC_DTYPES, x)))


def width(x):
    return 8 * x.itemsize


def unsigned(x):
    return x.view(f"u{x.itemsize}")


def in_range(count):
    return (count >= 0) & (count < width(count))


def bitwise_left_shift(x, y, is_arithmetic=True):
    x, y = tensors(INTEGERS, x, y)
    return dense(np.where(in_range(y), x << (y & (width(x) - 1)), 0))


def bitwise_right_shift(x, y, is_arithmetic=True):
    x, y = tensors(INTEGERS, x, y)
    if is_arithmetic and x.dtype.kind == "i":
        return dense(x >> np.where(in_range(y), y, width(x) - 1))
    return dense(np.where(in_range(y), unsigned(x) >> (unsigned(y) & (width(x) - 1)), 0)).view(x.dtype)


def limits(dtype):
    info = np.finfo(dtype) if dtype.kind == "f" else np.iinfo(dtype)
    return dtype.type(info.min), dtype.type(info.max)


def clamp(value, low, high):
    """Strict comparisons, so that ties and NaNs leave the value alone."""
    value = np.where(value < low, low, value)
    return dense(np.where(high < value, high, value))


@np.errstate(all="ignore")
def clamped_product(x, y, low, high):
    x, y = tensors(MUL_DTYPES, x, y)
    lowest, highest = limits(x.dtype)
    return clamp(x * y, lowest if low is None else low, highest if high is None else high)


def mul(x, y, activation_min=None, activation_max=None):
    require(np.shape(x) == np.shape(y), "the shapes must be equal")
    return clamped_product(x, y, activation_min, activation_max)


def mul_scalar(x, y, activation_min=None, activation_max=None):
    require(np.ndim(y) == 0, "y must be a scalar")
    return clamped_product(x, y, activation_min, activation_max)


def broadcast_mul_4d(x, y, activation_min=None, activation_max=None):
    require(max(np.ndim(x), np.ndim(y)) <= 4, "the rank must be at most 4")
    return clamped_product(x, y, activation_min, activation_max)
