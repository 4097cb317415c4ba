"""Seeded arguments for witnesses, in the forms that the oracle passes."""

import numpy as np

from . import right


def data(dtype, shape, seed=0):
    """Random bits for integers and booleans, and values of 1 to 2 for floats."""
    rng, dtype = np.random.default_rng(seed), np.dtype(dtype)
    if dtype.kind == "f":
        return rng.uniform(1, 2, shape).astype(dtype)
    low, high = (0, 1) if dtype.kind == "b" else right.limits(dtype)
    return rng.integers(low, high, shape, dtype, endpoint=True)


def arrays(dtype, *values):
    return tuple(np.array(value, dtype) for value in values)


def pair(dtype, x_shape, y_shape=None):
    return data(dtype, x_shape), data(dtype, x_shape if y_shape is None else y_shape, 1)


def shifts(dtype, x_shape, y_shape=None, is_arithmetic=True):
    x, y = pair(dtype, x_shape, y_shape)
    return x, np.asarray(y & (right.width(y) - 1)), is_arithmetic


def channels(dtype, shape, count, layout):
    return data(dtype, shape), data(dtype, count, 1), data(dtype, count, 2), layout


def bounded(x, y, low=None, high=None):
    lowest, highest = right.limits(x.dtype)
    return x, y, x.dtype.type(lowest if low is None else low), x.dtype.type(highest if high is None else high)


def factors(dtype, x, y, low=None, high=None):
    """Arguments of mul or broadcast_mul_4d, from values."""
    return bounded(*arrays(dtype, x, y), low, high)


def scaled(dtype, x, factor, low=None, high=None):
    """Arguments of mul_scalar, from values."""
    return bounded(np.asarray(x, dtype), np.dtype(dtype).type(factor), low, high)


def misaligned(x):
    """A copy of x that starts one element past a 64-byte boundary."""
    memory = np.zeros(x.nbytes + 128, np.uint8)
    start = -memory.ctypes.data % 64 + x.itemsize
    copy = memory[start : start + x.nbytes].view(x.dtype).reshape(x.shape)
    copy[...] = x
    return copy
