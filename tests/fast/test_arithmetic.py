"""Every value of the narrow dtypes, in each loop that is built from other instructions than NumPy's."""

import ml_dtypes
import numpy as np
import pytest

HALVES = [np.float16, ml_dtypes.bfloat16]


def every_value(dtype):
    size = np.dtype(dtype).itemsize
    return np.arange(256**size).astype(f"u{size}").view(dtype)


def clamped(product, low, high):
    raised = np.where(product < low, low, product)
    return np.where(high < raised, high, raised)


@pytest.mark.parametrize("dtype", HALVES)
@np.errstate(all="ignore")
def test_every_half_times_another(dtype, loops, assert_same):
    rng, x = np.random.default_rng(0), every_value(dtype)
    for y in rng.permutation(x), rng.uniform(-2, 2, x.size).astype(dtype), np.full_like(x, 1.5):
        product = (x.astype(np.float32) * y.astype(np.float32)).astype(dtype)
        for low, high in np.array([(-np.inf, np.inf), (0, 6), (-1, -0.0), (3, -3)], dtype):
            assert_same(loops.mul(x, y, low, high), clamped(product, low, high))


@pytest.mark.parametrize("dtype", HALVES)
@np.errstate(all="ignore")
def test_every_half_scaled_and_shifted(dtype, loops, assert_same):
    rng, x = np.random.default_rng(1), every_value(dtype)
    for values in x, rng.uniform(-2, 2, x.size).astype(dtype):
        scale, bias = rng.permutation(values), rng.permutation(values)
        expected = (x.astype(np.float32) * scale.astype(np.float32) + bias.astype(np.float32)).astype(dtype)
        assert_same(loops.affine_channel(x, scale, bias, "NHWC"), expected)


@pytest.mark.parametrize("dtype", [np.int8, np.uint8])
def test_every_pair_of_bytes(dtype, loops, assert_same):
    column, row = every_value(dtype)[:, None], every_value(dtype)
    for x, y in (column, row), (row, column), np.array(np.broadcast_arrays(column, row)):
        assert_same(loops.bitwise_left_shift(x, y), x << y)
        assert_same(loops.bitwise_right_shift(x, y), x >> y)
        assert_same(loops.bitwise_right_shift(x, y, False), (x.view("u1") >> y.view("u1")).view(dtype))
        assert_same(loops.broadcast_mul_4d(x, y, 3, 100), (x * y).clip(3, 100))


@pytest.mark.parametrize("dtype", [np.int16, np.uint16])
def test_every_shift_of_two_bytes(dtype, loops, assert_same):
    x = every_value(dtype)
    for y in (
        np.arange(-1, 18).astype(dtype)[:, None],
        np.random.default_rng(2).integers(-2, 19, (9, x.size)).astype(dtype),
    ):
        assert_same(loops.bitwise_left_shift(x, y), x << y)
        assert_same(loops.bitwise_right_shift(x, y), x >> y)
        assert_same(loops.bitwise_right_shift(x, y, False), (x.view("u2") >> y.view("u2")).view(dtype))


@pytest.mark.parametrize("dtype", [np.int32, np.int64])
def test_counts_of_wide_lanes_in_and_past_the_width(dtype, loops, assert_same):
    limits, unsigned = np.iinfo(dtype), f"u{np.dtype(dtype).itemsize}"
    x = np.random.default_rng(3).integers(limits.min, limits.max, (50, 1), dtype)
    y = np.array([*range(-2, 67), *(1 + 2**bit for bit in range(6, limits.bits - 1)), limits.min, limits.max], dtype)
    assert_same(loops.bitwise_left_shift(x, y), x << y)
    assert_same(loops.bitwise_right_shift(x, y), x >> y)
    assert_same(loops.bitwise_right_shift(x, y, False), (x.view(unsigned) >> y.view(unsigned)).view(dtype))
