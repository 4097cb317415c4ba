import numpy as np
import pytest

from fast import _settings


@pytest.fixture(params=["numpy", "numba"])
def engine(request, monkeypatch):
    monkeypatch.setattr(_settings, "engine", request.param)
    return request.param


def _assert_same(actual, expected, note="", *, any_nan=True):
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype), note
    bits = f"u{expected.itemsize}"
    wrong = actual.view(bits) != expected.view(bits)
    if any_nan and expected.dtype.kind == "f":
        wrong &= ~(np.isnan(actual) & np.isnan(expected))
    assert not wrong.any(), f"{note}: first at {np.argwhere(wrong)[0]}, {actual[wrong][0]} for {expected[wrong][0]}"


@pytest.fixture
def assert_same():
    """Compares shape, dtype and bits. With `any_nan`, one NaN is as good as another."""
    return _assert_same
