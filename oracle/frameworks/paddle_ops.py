"""PaddlePaddle's nine kernels, called below the Python wrappers, which change some arguments."""

import warnings

from oracle.declaration import Declaration
from oracle.frameworks.translate import Array, Tensor, shareable

with warnings.catch_warnings():
    warnings.filterwarnings("ignore", "No ccache found")
    import paddle


def convert(array: Array) -> Tensor:
    return paddle.from_dlpack(shareable(array))


class Paddle:
    """Paddle's signatures are ours, so there is nothing to translate."""

    DECLARATION = Declaration(convert=convert, read=lambda t: t.numpy(), version=f"paddlepaddle {paddle.__version__}")

    def __init__(self) -> None:
        paddle.set_device("cpu")
        self.affine_channel = paddle._C_ops.affine_channel
        self.crop = paddle._C_ops.crop
        self.fill_diagonal = paddle._C_ops.fill_diagonal
        self.bitwise_and = paddle._C_ops.bitwise_and
        self.bitwise_or = paddle._C_ops.bitwise_or
        self.bitwise_xor = paddle._C_ops.bitwise_xor
        self.bitwise_not = paddle._C_ops.bitwise_not
        self.bitwise_left_shift = paddle._C_ops.bitwise_left_shift
        self.bitwise_right_shift = paddle._C_ops.bitwise_right_shift
