"""Usual calls are checked in compiled code. `test_against_reference` shows that it accepts nothing wrong."""

import pickle

import numpy as np
import pytest

import fast
from fast._operation import Operation
from reference import repaired

pytest.importorskip("numba")

FLOATS, INTEGERS = np.arange(24, dtype=np.float32).reshape(2, 3, 4) - 5, np.arange(24).reshape(6, 4) - 5
CALLS = [
    ("affine_channel", FLOATS, FLOATS[0, :, 0], FLOATS[1, :, 1]),
    ("affine_channel", FLOATS, FLOATS[0, 0], FLOATS[1, 1], "NHWC"),
    ("crop", FLOATS, [1, -1, 2], (1, 1, 0)),
    ("fill_diagonal", INTEGERS, 7.9, -1, True),
    ("fill_diagonal", FLOATS, 2**24 + 1),
    ("bitwise_and", INTEGERS, INTEGERS[0]),
    ("bitwise_or", INTEGERS.astype(np.longlong), -3),
    ("bitwise_right_shift", INTEGERS, np.int64(2), False),
    ("bitwise_not", INTEGERS > 0),
    ("mul", FLOATS, FLOATS),
    ("mul", INTEGERS, INTEGERS, None, 6),
    ("mul_scalar", FLOATS, 0.1, np.float32(0), np.array(1, np.float32)),
    ("broadcast_mul_4d", FLOATS[:, :1], FLOATS[0], 0, 6.0),
]


@pytest.mark.parametrize("call", CALLS, ids=lambda call: call[0])
def test_a_usual_call_skips_the_python_checks(call, monkeypatch, assert_same):
    monkeypatch.setattr(fast._settings, "engine", "numba")
    name, *arguments = call
    kernel, expected = getattr(fast, name), getattr(repaired, name)(*arguments)
    kernel(*arguments)
    monkeypatch.delattr(Operation, "run")
    # An array that was sent between processes has a dtype object of its own.
    for given in arguments, pickle.loads(pickle.dumps(arguments)):
        assert_same(kernel(*given), expected)
        assert_same(kernel(*given, out=np.empty_like(expected)), expected)
