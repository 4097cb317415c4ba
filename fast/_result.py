"""Where a result goes: a new array, or the caller's `out`."""

import numpy as np

from ._types import Array, DType, Shape


def new_result(shape: Shape, dtype: DType) -> Array:
    try:
        return np.empty(shape, dtype)
    except ValueError:
        raise ValueError(f"the result has shape {shape}, but NumPy cannot hold that shape in {dtype}") from None


def check_out(out: object, shape: Shape, dtype: DType) -> Array:
    """Returns `out` as a plain array, since a subclass may redefine indexing and arithmetic."""
    if not isinstance(out, np.ndarray):
        raise ValueError(f"out is a {type(out).__name__}, but must be a NumPy array")
    if out.shape != shape:
        raise ValueError(f"out has shape {out.shape}, but must have the shape of the result, {shape}")
    if out.dtype != dtype and out.dtype != dtype.newbyteorder():
        raise ValueError(f"out has dtype {out.dtype}, but must have the dtype of x, {dtype}")
    if not out.flags.writeable:
        raise ValueError("out is read-only, but must be writeable")
    return np.asarray(out)


def same_elements(a: Array, b: Array) -> bool:
    """Whether two arrays are the same view of the same memory."""
    if a is b or not np.may_share_memory(a, b):
        return a is b
    return (a.dtype, a.shape, a.strides, a.ctypes.data) == (b.dtype, b.shape, b.strides, b.ctypes.data)


def can_write_directly(out: Array, operands: tuple[Array, ...]) -> bool:
    """Whether an engine may write `out` while it reads `operands`.

    Both engines read an element of the first two operands before they write that element, and never afterwards.
    """
    if not (out.flags.carray and out.dtype.isnative):
        return False
    for position, operand in enumerate(operands):
        if np.may_share_memory(out, operand) and not (position < 2 and same_elements(out, operand)):
            return False
    return True
