"""affine_channel: a scale and a bias for each channel."""

from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike

from ._blocks import blocks
from ._checks import PADDLE_MAX_RANK, dtype_set, operand, require_rank, tensor
from ._operation import Operation
from ._types import Array, Shape

_DTYPES = dtype_set("float32", "float64")
# Paddle parses all of these, and its kernel asks only whether the layout is NCHW.
_CHANNEL_LAST = (
    *("NHWC", "NDHWC", "NCDHW", "ANYLAYOUT", "UNDEFINED(ANYLAYOUT)", "MKLDNNLAYOUT", "ONEDNNLAYOUT"),
    *("SPARSE_COO", "SPARSE_CSR", "PSTRING_UNION", "STRIDED"),
)


def affine_channel(
    x: ArrayLike, scale: ArrayLike, bias: ArrayLike, data_layout: str = "NCHW", *, out: Array | None = None
) -> Array:
    """`x * scale[c] + bias[c]`, rounded after each step. The channel axis is 1 for NCHW, and otherwise the last."""
    x = tensor("x", x, _DTYPES)
    dtype = x.dtype
    scale = operand("scale", scale, dtype, _DTYPES)
    bias = operand("bias", bias, dtype, _DTYPES)
    if not isinstance(data_layout, str):
        raise ValueError(f"data_layout is {data_layout!r}, but must be a string")
    shape = x.shape
    if spread := _channel_index(shape, scale.shape, bias.shape, data_layout):
        scale, bias = scale[spread], bias[spread]
    return _AFFINE.run(shape, out, (x, scale, bias))


@lru_cache(maxsize=1024)
def _channel_index(x: Shape, scale: Shape, bias: Shape, data_layout: str) -> tuple[slice | None, ...]:
    """The index that lines a vector up with the channel axis; empty if that is the last axis."""
    # str.upper would also turn some letters outside ASCII into ASCII ones.
    layout = data_layout.upper() if data_layout.isascii() else data_layout
    if layout != "NCHW" and layout not in _CHANNEL_LAST:
        raise ValueError(f"data_layout is {data_layout!r}, but must be one of NCHW, {', '.join(_CHANNEL_LAST)}")
    require_rank("x", x, 2 if layout == "NCHW" else 1, PADDLE_MAX_RANK)
    axis = 1 if layout == "NCHW" else len(x) - 1
    for name, shape in ("scale", scale), ("bias", bias):
        if shape != (x[axis],):
            raise ValueError(
                f"{name} has shape {shape}, but must have shape {(x[axis],)}: "
                f"under {data_layout!r} the channels are axis {axis} of x, which has shape {x}"
            )
    later_axes = len(x) - 1 - axis
    return (slice(None), *[None] * later_axes) if later_axes else ()


@np.errstate(all="ignore")
def _with_numpy(out: Array, *operands: Array) -> None:
    for block, x, scale, bias in blocks(out, *operands):
        np.multiply(x, scale, block)
        np.add(block, bias, block)


_AFFINE = Operation("affine", _with_numpy, lambda x, scale, bias: x * scale + bias)
