import numpy as np
import pytest

import reference
from tests.recorded import bits

F, I = np.ones((2, 2), np.float32), np.ones((2, 2), np.int32)  # noqa: E741


@pytest.mark.parametrize(
    ("error", "message", "kernel", "args"),
    [
        (TypeError, "x has dtype int32", "affine_channel", (I, I[0], I[0])),
        (TypeError, "x has dtype bool", "bitwise_left_shift", (I > 0, I > 0)),
        (TypeError, "y has dtype float64", "mul", (F, F.astype(float))),
        (TypeError, "dtype is int8", "activation_range", ("relu", np.int8)),
        (ValueError, "name is 'tanh'", "activation_range", ("tanh", np.int32)),
        (ValueError, "x is not a tensor", "bitwise_not", ([[1], [1, 2]],)),
        (ValueError, "x has rank 10", "bitwise_not", (np.ones((1,) * 10, bool),)),
        (ValueError, "x has rank 5", "broadcast_mul_4d", (F[None, None, None], F)),
        (ValueError, "y has dtype int32", "mul", (F, I)),
        (ValueError, "y has dtype int64", "bitwise_or", (I[:0], I[:0].astype(np.int64))),
        (ValueError, r"y has shape \[2\]", "mul", (F, F[0])),
        (ValueError, "y has shape .* scalar", "mul_scalar", (F, F)),
        (ValueError, "y is 1.5", "mul_scalar", (I, 1.5)),
        (ValueError, "y is 2147483648", "bitwise_and", (I, 2**31)),
        (ValueError, "y is 2", "bitwise_and", (I > 0, 2)),
        (ValueError, "activation_max has dtype float64", "mul", (F, F, None, np.float64(1))),
        (ValueError, "is_arithmetic is 'yes'", "bitwise_right_shift", (I, I, "yes")),
        (ValueError, "data_layout is None", "affine_channel", (F, F[0], F[0], None)),
        (ValueError, "data_layout is '\u017ftrided'", "affine_channel", (F, F[0], F[0], "\u017ftrided")),
        (ValueError, "shape is 3", "crop", (F, 3, [0, 0])),
        (ValueError, r"offsets\[1\] is 0.5", "crop", (F, [1, 1], [0, 0.5])),
        (ValueError, "NumPy cannot hold", "crop", (F, [0, 2**62], [0, 0])),
        (ValueError, "offset is 2147483648", "fill_diagonal", (F, 0.0, 2**31)),
        (ValueError, "value is '1'", "fill_diagonal", (F, "1")),
    ],
)
def test_bad_arguments_are_named(error, message, kernel, args):
    with pytest.raises(error, match=message):
        getattr(reference, kernel)(*args)


def test_python_numbers_take_the_dtype_of_x():
    assert bits(reference.mul_scalar(F, 0.1)) == bits(F * np.float32(0.1))
    assert bits(reference.mul_scalar(F, -(10**400), -np.inf)) == bits(F * -np.inf)
    assert bits(reference.bitwise_left_shift(np.int8([1]), 7)) == bits(np.int8([-128]))
    assert bits(reference.bitwise_xor(np.array([True]), True)) == bits(np.array([False]))
    assert bits(reference.fill_diagonal(I[:1, :1], np.array(7.9))) == bits(np.int32([[7]]))


def test_any_strides_and_byte_order_are_read():
    x = np.arange(12, dtype=">i4").reshape(3, 4)[::-1, ::2].T
    assert bits(reference.bitwise_not(x)) == bits(~x.astype(np.int32))


def test_a_copied_signalling_nan_keeps_its_bits():
    x = np.uint32([[0, 0x7F800001]]).view(np.float32)
    assert bits(reference.crop(x, [1, 2], [0, 0])) == bits(x)
    assert bits(reference.fill_diagonal(x, 0.0)) == bits(x)


def test_named_activations():
    top = np.finfo(np.float32).max
    ranges = [reference.activation_range(name, np.float32) for name in ("NONE", "relu", "relu_n1_to_1", "relu6")]
    assert bits(ranges) == bits(np.float32([(-top, top), (0, top), (-1, 1), (0, 6)]))
    assert bits(reference.activation_range("none", "int64")) == bits(np.int64([-(2**63), 2**63 - 1]))
