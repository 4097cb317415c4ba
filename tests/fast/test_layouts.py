"""Every loop variant, block shape and alignment, at sizes that the scalar reference is too slow for."""

import itertools
import mmap
import sys

import numpy as np
import pytest


def noise(rng, shape, dtype):
    if np.dtype(dtype).kind == "f":
        return np.asarray(rng.random(shape, dtype) * 8 - 4)
    return rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype)


def scattered(rng, shape, dtype):
    """An array whose axes are at random reordered, stepped, reversed, padded or broadcast."""
    order = rng.permutation(len(shape)) if rng.random() < 0.2 else np.arange(len(shape))
    steps = rng.choice([1, 2, 3, -1, 0], len(shape), p=[0.7, 0.1, 0.05, 0.1, 0.05])
    stored = [max(1, size * abs(step)) + (rng.random() < 0.1) for size, step in zip(shape, steps, strict=True)]
    base = noise(rng, [stored[axis] for axis in order], dtype).transpose(np.argsort(order))
    view = base[tuple(slice(None, None, step) if step else slice(1) for step in steps)]
    return np.broadcast_to(view[tuple(map(slice, shape))], shape)


def random_shape(rng, rank, most):
    while True:
        shape = tuple(map(int, rng.choice([1, 2, 3, 5, 7, 13, 16, 24, 49, 64, 100, 257, 1031, 20011], rank)))
        if np.prod(shape, dtype=float) <= most:
            return shape


def clamped(product, low, high):
    raised = np.where(product < low, low, product)
    return np.where(high < raised, high, raised)


def guarded(shape, dtype, skip):
    """An array `skip` elements past the start of a cache line, and the bytes before and after it."""
    size = np.prod(shape, dtype=int) * np.dtype(dtype).itemsize
    memory = np.full(size + 512, 0xA5, np.uint8)
    start = 128 + -memory.ctypes.data % 64 + skip * np.dtype(dtype).itemsize % 64
    return memory[start : start + size].view(dtype).reshape(shape), [memory[:start], memory[start + size :]]


@pytest.fixture
def check(each_loop, assert_same):
    def run(expected, name, *arguments, skip=0):
        layouts = [(a.shape, a.strides) for a in arguments if isinstance(a, np.ndarray)]
        for loop, package in each_loop():
            kernel, note = getattr(package, name), (loop, layouts)
            out, guards = guarded(expected.shape, expected.dtype, skip)
            assert kernel(*arguments, out=out) is out
            assert_same(out, expected, note)
            assert all((guard == 0xA5).all() for guard in guards), note
            assert_same(kernel(*arguments), expected, note)

    return run


@pytest.mark.parametrize("dtype", ["int8", "int16", "int32", "int64"])
def test_every_row_length(dtype, check):
    rng = np.random.default_rng(1)
    for columns in [*range(1, 140), *range(510, 520), 1024, 1025]:
        x, y = noise(rng, (2, 70, 2 * columns + 1), dtype)
        dense = x[:, :columns].copy()
        for a, b in [
            (x[:, :columns], y[:, :columns]),
            (dense, y[:, :1]),
            (y[:, :1], dense),
            (dense, y[0, :columns]),
            (y[0, 1::2], dense),
            (x[:, 1::2], y[:, columns:0:-1]),
        ]:
            check(a ^ b, "bitwise_xor", a, b, skip=int(rng.integers(64)))


@pytest.mark.parametrize("dtype", ["uint8", "int16", "float32", "int64"])
def test_random_broadcasts(dtype, check):
    rng = np.random.default_rng(2)
    for skip in range(150):
        shape = random_shape(rng, rng.integers(1, 5), 400_000)
        x, y = (scattered(rng, [size if rng.random() < 0.75 else 1 for size in shape], dtype) for _ in range(2))
        if dtype in ("uint8", "int16"):
            check(x ^ y, "bitwise_xor", x, y, skip=skip)
        else:
            low, high = np.sort(noise(rng, 2, dtype))
            check(clamped(x * y, low, high), "broadcast_mul_4d", x, y, low, high, skip=skip)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("layout", ["NCHW", "NHWC"])
def test_random_affine_channels(layout, dtype, check):
    rng = np.random.default_rng(3)
    for skip in range(100):
        shape = random_shape(rng, rng.integers(2, 5), 400_000)
        x = scattered(rng, shape, dtype) if skip % 2 else noise(rng, shape, dtype)
        axis = 1 if layout == "NCHW" else x.ndim - 1
        scale, bias = (scattered(rng, [shape[axis]], dtype) for _ in range(2))
        spread = (-1, *[1] * (x.ndim - 1 - axis))
        expected = x * scale.reshape(spread) + bias.reshape(spread)
        check(expected, "affine_channel", x, scale, bias, layout, skip=skip)


@pytest.mark.parametrize(
    ("rows", "channels"), [(2, 9), (3, 17), (999, 64), (3001, 7), (5, 601), (19, 2048), (3, 2049), (125_003, 64)]
)
def test_rows_of_float16_that_share_a_scale_and_a_bias(rows, channels, each_loop, check, assert_same):
    rng = np.random.default_rng(9)
    x = np.resize(noise(rng, 10_007, "float32").astype("float16"), (rows, channels))
    scale, bias = noise(rng, (2, channels), "float32").astype("float16")
    expected = (x.astype("float32") * scale.astype("float32") + bias.astype("float32")).astype("float16")
    check(expected, "affine_channel", x, scale, bias, "NHWC", skip=rows)
    for loop, package in each_loop():
        changed = x.copy()
        assert_same(package.affine_channel(changed, scale, bias, "NHWC", out=changed), expected, loop)


@pytest.mark.parametrize("dtype", ["uint8", "int16", "int32", "int64"])
def test_many_short_axes(dtype, each_loop, check):
    rng = np.random.default_rng(6)
    for skip in range(150):
        inner = rng.choice([2, 3, 4, 5, 7, 9], rng.integers(1, 5)).tolist()
        shape = [int(rng.choice([20_000, 70_000, 300_000]) / np.prod(inner) / np.dtype(dtype).itemsize) + 1, *inner]
        x, y = (scattered(rng, [size if rng.random() < 0.7 else 1 for size in shape], dtype) for _ in range(2))
        if skip % 2:
            x = noise(rng, shape, dtype)
        expected = x ^ y
        check(expected, "bitwise_xor", x, y, skip=skip)
        if skip % 2:
            for loop, package in each_loop():
                changed = x.copy()
                assert np.array_equal(package.bitwise_xor(changed, y, out=changed), expected), loop


@pytest.mark.parametrize("dtype", ["uint8", "int16", "int32", "int64"])
def test_transposed_operands(dtype, check):
    rng = np.random.default_rng(7)
    for rows, columns in itertools.product([7, 8, 33, 64, 65, 127, 200], [15, 16, 17, 128, 150, 700]):
        x, y = noise(rng, (2, 2, columns, rows), dtype).transpose(0, 1, 3, 2)
        for a, b in (x, y), (x, y.copy()), (x[:, :1], y[..., ::-1]), (x.transpose(1, 0, 2), y[0, 0]):
            check(a ^ b, "bitwise_xor", a, b, skip=rows)


def test_random_crops_keep_every_bit(loops, assert_same):
    rng = np.random.default_rng(4)
    for _ in range(100):
        x = scattered(rng, random_shape(rng, rng.integers(1, 6), 400_000), "int32").view(np.float32)
        offsets = [int(rng.integers(min(size, 3))) for size in x.shape]
        expected = x[tuple(slice(offset, None) for offset in offsets)]
        assert_same(loops.crop(x, [-1] * x.ndim, offsets), expected, any_nan=False)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ((6_000_011,), (6_000_011,)),
        ((2001, 3001), (3001,)),
        ((2001, 3001), (2001, 1)),
        ((2_000_003, 3), (3,)),
        ((3, 80_021, 25), (3, 1, 25)),
        ((47_251, 127), (127,)),
        ((122_449, 49), (122_449, 1)),
        ((2_000_003, 3), (2_000_003, 1)),
        ((74_077, 3, 3, 9), (3, 1, 9)),
    ],
)
def test_results_that_outgrow_the_cache(first, second, check):
    rng = np.random.default_rng(5)
    x, y = noise(rng, first, "int32"), noise(rng, second, "int32")
    check(x ^ y, "bitwise_xor", x, y, skip=3)


@pytest.mark.parametrize(
    ("dtype", "rows", "columns", "skip"),
    [("int8", 1, 17, 63), ("int8", 131, 17, 0), ("int8", 2, 2047, 1), ("int16", 9, 257, 5), ("int64", 301, 8, 0)],
)
def test_short_rows_that_outgrow_the_cache(dtype, rows, columns, skip, check):
    rng = np.random.default_rng(6)
    planes = 22_000_000 // (rows * columns * np.dtype(dtype).itemsize)
    x, y = noise(rng, (planes, rows + 1, columns + 2), dtype)[:, 1:, 2:], noise(rng, (rows, 1), dtype)
    check(x ^ y, "bitwise_xor", x, y, skip=skip)


@pytest.mark.parametrize(("columns", "step"), [(3, 1), (33, 1), (67, 1), (40_001, 1), (5001, -1)])
def test_crops_that_outgrow_the_cache(columns, step, check):
    shape = 22_000_000 // columns, columns
    x = np.resize(noise(np.random.default_rng(8), 100_003, "uint8"), (shape[0], columns + 2))[:, ::step]
    check(x[:, 1:-1], "crop", x, shape, [0, 1], skip=columns)


@pytest.mark.parametrize("trust_clip", [True, False])
def test_zeros_keep_their_sign_in_every_block(trust_clip, loops, assert_same, monkeypatch):
    if not trust_clip and loops.engine() == "numpy":
        monkeypatch.setattr(loops._numpy.loops, "_clip_keeps_zeros", lambda dtype: False)
    x = np.resize(np.float32([-0.0, 0.0, -2.0, 7.0, np.nan]), 1_000_003)
    x[:400_000] = 1
    for low, high in np.float32([(0.0, 6.0), (-0.0, 6.0), (-1.0, 0.0), (-1.0, -0.0)]):
        assert_same(loops.mul_scalar(x, 1, low, high), clamped(x, low, high))


def test_unaligned_swapped_and_subclassed_inputs(check):
    values = np.arange(3000, dtype=np.int32).reshape(30, 100)
    unaligned = np.frombuffer(b"\0" + values.tobytes(), np.int32, offset=1).reshape(values.shape)
    swapped_row = np.broadcast_to(values[1].astype(values.dtype.newbyteorder()), values.shape)
    check(values ^ values[1], "bitwise_xor", unaligned, swapped_row)
    check(~values, "bitwise_not", np.ma.masked_less(values, 5))


@pytest.mark.skipif(sys.platform != "linux", reason="calls mprotect")
def test_nothing_is_read_past_either_end_of_an_input(engine, run_python):
    run_python(
        f"""
        import ctypes, mmap
        import numpy as np
        import fast

        page = {mmap.PAGESIZE}
        memory = np.frombuffer(mmap.mmap(-1, 3 * page), np.uint8)
        for start in 0, 2 * page:
            assert ctypes.CDLL(None).mprotect(ctypes.c_void_p(memory.ctypes.data + start), page, 0) == 0
        for dtype in "int8", "int32":
            x = memory[page : 2 * page].view(dtype)
            x[:] = np.arange(x.size).astype(dtype)
            for n in range(1, 140):
                for view in x[:n], x[-n:], x[1 - 2 * n :: 2], x[n - 1 :: -1], x[-6 * n :].reshape(3, -1)[:, n:]:
                    assert (fast.bitwise_xor(view, view[..., -1:]) == view ^ view[..., -1:]).all()
        """,
        FAST_ENGINE=engine,
    )


@pytest.mark.skipif(sys.platform != "linux", reason="calls mprotect")
def test_nothing_is_read_from_a_hole_in_an_input(engine, run_python):
    run_python(
        f"""
        import ctypes, mmap
        import numpy as np
        import fast

        page = {mmap.PAGESIZE}
        pages = np.frombuffer(mmap.mmap(-1, 258 * page), np.uint8).reshape(-1, page)
        for hole in pages[::2]:
            assert ctypes.CDLL(None).mprotect(ctypes.c_void_p(hole.ctypes.data), page, 0) == 0
        for dtype in "int8", "int32":
            x = pages[1:-1:2].view(dtype)
            x[:] = np.arange(x.size).reshape(x.shape).astype(dtype)
            short_rows = x.reshape(len(x), -1, 4)
            views = x[:, ::3], x[:, ::-3], x.T, x[:, -70:].T, short_rows[..., 1:], short_rows[:, ::-1, :3], x[..., None]
            for view in views:
                ones = np.ones((*view.shape[:-1], max(3, view.shape[-1])), dtype)
                assert (fast.bitwise_xor(view, ones) == view ^ ones).all()
        """,
        FAST_ENGINE=engine,
    )
