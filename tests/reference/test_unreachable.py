"""Upstream branches that its callers never let an argument reach."""

import numpy as np
import pytest

from reference import _crop, _mul_shapes
from reference._memory import Buffer, DDim, DenseTensor
from reference._mul_params import ArithmeticParams, BroadcastableOpCategory
from reference._sanitizer import Trap

X = np.arange(6, dtype=np.int32).reshape(2, 3)


def test_crop_with_no_shape_uses_the_preset_one():
    out = DenseTensor(X.dtype, [1, 2])
    _crop.crop_kernel(DenseTensor.of(X), [], [1, 1], out)
    assert out.to_array().tolist() == [[4, 5]]


@pytest.mark.parametrize(
    ("shape", "offsets", "message"),
    [([1, 1], [0], "offsets is"), ([1], [0, 0], "shape is"), ([0, 1], [0, 0], r"shape\[0\] is 0")],
)
def test_crop_repeats_the_checks_of_shape_inference(shape, offsets, message):
    with pytest.raises(ValueError, match=message):
        _crop.crop_kernel(DenseTensor.of(X), shape, offsets, DenseTensor(X.dtype, [1, 1]))


def test_validate_shape_keeps_a_size_on_an_empty_axis():
    assert list(_crop.validate_shape([-1, -1], [0, 1], DDim([0, 3]))) == [-1, 2]


def test_only_incompatible_shapes_are_generic():
    params = ArithmeticParams(0, 1)
    assert _mul_shapes.process_broadcast_shapes(_mul_shapes.RuntimeShape([2]), _mul_shapes.RuntimeShape([3]), params)
    assert params.broadcast_category == BroadcastableOpCategory.kGenericBroadcast


@pytest.mark.parametrize("index", [-1, 6])
def test_a_buffer_traps_outside_its_extent(index):
    with pytest.raises(Trap, match="read"):
        Buffer.of(X)[index]
    with pytest.raises(Trap, match="written"):
        Buffer.of(X)[index] = 0
