"""PaddlePaddle's nine kernels, called below the Python wrappers, which change some arguments."""

import warnings
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from oracle.model.tensor import Array
from oracle.targets.contract import Declaration
from oracle.targets.frameworks.translate import Idiom, Tensor, converted, dtypes, shareable

with warnings.catch_warnings():
    warnings.filterwarnings("ignore", "No ccache found")
    import paddle

_OPS: Any = paddle._C_ops


def _convert(array: Array) -> Tensor:
    return paddle.from_dlpack(shareable(array))


def _read(tensor: Tensor) -> Any:
    try:
        return tensor.numpy()
    except ValueError as error:
        raise ValueError(f"Paddle returned a tensor of shape {list(tensor.shape)}") from error


class Paddle:
    """Paddle's signatures are ours, so there is nothing to translate."""

    DECLARATION = Declaration(
        dtypes=dtypes(lambda *_: False), convert=_convert, read=_read, version=f"paddlepaddle {paddle.__version__}"
    )

    def __init__(self) -> None:
        paddle.set_device("cpu")
        self.crop = _OPS.crop
        self.fill_diagonal = _OPS.fill_diagonal
        self.bitwise_and = _OPS.bitwise_and
        self.bitwise_or = _OPS.bitwise_or
        self.bitwise_xor = _OPS.bitwise_xor
        self.bitwise_not = _OPS.bitwise_not
        self.bitwise_left_shift = _OPS.bitwise_left_shift
        self.bitwise_right_shift = _OPS.bitwise_right_shift

    def affine_channel(self, *args: Any) -> Tensor:
        try:
            return _OPS.affine_channel(*args)
        except OSError as error:  # It refuses an unknown layout so, and the oracle would take that for broken code.
            raise ValueError(error) from None


def idioms(kernel: str, args: Sequence[Any], out: Array | None) -> Iterator[Idiom]:
    """Paddle's kernels always allocate. It has no fused mul, so two of its kernels stand in for that."""
    if out is not None:
        return
    if "mul" not in kernel:
        yield Idiom("plain", partial(getattr(_OPS, kernel), *converted(_convert, args)))
        return
    x, y = _convert(args[0]), _convert(np.asarray(args[1]))
    low, high = args[2].item(), args[3].item()
    yield Idiom("multiply, clip_", lambda: _OPS.clip_(_OPS.multiply(x, y), low, high))
    if args[1].size == 1:
        factor = args[1].item()
        yield Idiom("scale, clip_", lambda: _OPS.clip_(_OPS.scale(x, factor, 0.0, True), low, high))
