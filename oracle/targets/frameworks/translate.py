"""What several adapters share: Paddle's attributes in the terms of a general array library.

Nothing here rejects an input. Where an argument has no counterpart the answer is `Unsupported`, so that only the
framework's own exceptions count as rejections.
"""

from collections.abc import Callable, Mapping, Sequence
from types import ModuleType, SimpleNamespace
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.lib.stride_tricks import as_strided

from oracle.kernels.registry import KERNELS
from oracle.model.errors import Unsupported
from oracle.model.tensor import Array, bits
from oracle.targets.contract import Declaration

Tensor: TypeAlias = Any
"""A framework's own tensor. The frameworks are optional, so their types are not imported."""
Kernel: TypeAlias = Callable[..., Any]


class Idiom(NamedTuple):
    """One way to make a call for the benchmark, with everything that a caller would do only once already done."""

    name: str
    call: Callable[[], Any]
    """What is timed. It returns only when the result is complete."""
    read: Callable[[Any], Any] = lambda returned: returned
    """From what `call` returned to a tensor of the target's own type."""


def converted(convert: Callable[[Array], Tensor] | None, args: Sequence[Any]) -> list[Any]:
    return [convert(arg) if convert and isinstance(arg, np.ndarray) else arg for arg in args]


def dtypes(has: Callable[[str, str], bool] = lambda name, dtype: True) -> dict[str, list[str]]:
    """For a declaration: each kernel's dtypes upstream, and those of its wider ones that the framework `has`."""
    return {
        name: [*(kernel.dtypes or ()), *(dtype for dtype in kernel.extended if has(name, dtype))]
        for name, kernel in KERNELS.items()
    }


def kernels_of(*modules: ModuleType) -> dict[str, Kernel]:
    return {name: getattr(module, name) for module in modules for name in module.__all__}


def make_target(kernels: Mapping[str, Kernel], declaration: Declaration) -> SimpleNamespace:
    return SimpleNamespace(**kernels, DECLARATION=declaration)


def channel_shape(x: Tensor, scale: Tensor, bias: Tensor, data_layout: str) -> tuple[int, ...]:
    """The shape that lines a per-channel vector up with `x`. Reshaping to it is what refuses a wrong length."""
    if scale.ndim != 1 or bias.ndim != 1:
        raise Unsupported("scale and bias must be vectors")
    if data_layout == "NCHW" and x.ndim >= 2:
        return (x.shape[1], *[1] * (x.ndim - 2))
    if data_layout == "NHWC" and x.ndim >= 1:
        return (x.shape[-1],)
    raise Unsupported("the layout must be NCHW or NHWC, and x must have its channel axis")


def window(dims: Sequence[int], shape: Sequence[int], offsets: Sequence[int]) -> list[tuple[int, int]]:
    """The start and stop of a crop on each axis. A size of -1 runs to the end."""
    if not len(dims) == len(shape) == len(offsets):
        raise Unsupported("a window needs one size and one offset per axis")
    return [(start, dim if size == -1 else start + size) for dim, size, start in zip(dims, shape, offsets, strict=True)]


def require_plain_matrix(x: Tensor, wrap: bool) -> None:
    if x.ndim != 2 or wrap:
        raise Unsupported("a numbered diagonal needs a matrix, without wrapping")


def from_diagonal(x: Tensor, offset: int, wrap: bool) -> tuple[slice, ...]:
    """The index of the view whose main diagonal is diagonal number `offset`."""
    if offset == 0:
        return ()
    require_plain_matrix(x, wrap)
    return slice(max(-offset, 0), None), slice(max(offset, 0), None)


def shareable(array: Array) -> Array:
    """The array itself if DLPack consumers can take its layout, else a dense copy."""
    if array.flags.aligned and array.flags.writeable and all(s >= 0 and s % array.itemsize == 0 for s in array.strides):
        return array
    return np.array(array, order="C")


def underlying(view: Array) -> tuple[Array, int, bool]:
    """The dense array under a benchmark's input, its step along the last axis, and whether it is then transposed.

    A framework without strides takes the view inside its graph. A dense copy made beforehand would spare it work.
    """
    if not view.flags.c_contiguous and view.flags.f_contiguous:
        return view.T, 1, True
    step = view.strides[-1] // view.itemsize
    shape, strides = (*view.shape[:-1], view.shape[-1] * step), (*view.strides[:-1], view.itemsize)
    return as_strided(bits(view), shape, strides).view(view.dtype), step, False


def unsigned(dtype: np.dtype[Any]) -> np.dtype[Any]:
    return np.dtype(f"u{dtype.itemsize}")
