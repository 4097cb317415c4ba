"""ONE's shape helpers, from Tensor.h and ProcessBroadcastShapes.h."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

from ._arithmetic import to_int
from ._mul_params import ArithmeticParams, BroadcastableOpCategory


class RuntimeShape:
    def __init__(self, sizes: Iterable[int]) -> None:
        self.sizes = [to_int(size) for size in sizes]

    def dimensions_count(self) -> int:
        return len(self.sizes)

    def dims(self, i: int) -> int:
        return self.sizes[i]

    def flat_size(self) -> int:
        return to_int(math.prod(self.sizes))

    @staticmethod
    def extended_shape(new_shape_size: int, shape: "RuntimeShape") -> "RuntimeShape":
        return RuntimeShape([1] * (new_shape_size - shape.dimensions_count()) + shape.sizes)


@dataclass
class NdArrayDesc:
    extents: list[int]
    strides: list[int]


def copy_dims_to_desc(input_shape: RuntimeShape) -> NdArrayDesc:
    """copyDimsToDesc, for rank 4."""
    desc = NdArrayDesc([0] * 4, [0] * 4)
    desc_stride = 1
    for i in range(3, -1, -1):
        desc.extents[i] = input_shape.dims(i)
        desc.strides[i] = desc_stride
        desc_stride = to_int(desc_stride * input_shape.dims(i))
    return desc


def nd_array_descs_for_elementwise_broadcast(
    input0_shape: RuntimeShape, input1_shape: RuntimeShape
) -> tuple[NdArrayDesc, NdArrayDesc]:
    """NdArrayDescsForElementwiseBroadcast: a stretched axis gets the stride 0."""
    extended_input0_shape = RuntimeShape.extended_shape(4, input0_shape)
    extended_input1_shape = RuntimeShape.extended_shape(4, input1_shape)
    desc0_out = copy_dims_to_desc(extended_input0_shape)
    desc1_out = copy_dims_to_desc(extended_input1_shape)
    for i in range(4):
        extent0 = extended_input0_shape.dims(i)
        extent1 = extended_input1_shape.dims(i)
        if extent0 != extent1:
            if extent0 == 1:
                desc0_out.strides[i] = 0
                desc0_out.extents[i] = extent1
            else:
                desc1_out.strides[i] = 0
                desc1_out.extents[i] = extent0
    return desc0_out, desc1_out


def subscript_to_index(desc: NdArrayDesc, i0: int, i1: int, i2: int, i3: int) -> int:
    """subscriptToIndex."""
    return i0 * desc.strides[0] + i1 * desc.strides[1] + i2 * desc.strides[2] + i3 * desc.strides[3]


def process_broadcast_shapes(shape0: RuntimeShape, shape1: RuntimeShape, params: ArithmeticParams) -> bool:
    """ProcessBroadcastShapes: set the category, and say whether a broadcast is needed."""
    dims_count = max(shape0.dimensions_count(), shape1.dimensions_count())
    params.broadcast_category = BroadcastableOpCategory.kGenericBroadcast
    extended_shape0 = RuntimeShape.extended_shape(dims_count, shape0)
    extended_shape1 = RuntimeShape.extended_shape(dims_count, shape1)

    if extended_shape0.sizes == extended_shape1.sizes:
        params.broadcast_category = BroadcastableOpCategory.kNonBroadcast
        return False
    if shape0.flat_size() == 1:
        params.broadcast_category = BroadcastableOpCategory.kScalarFirstBroadcast
        return True
    if shape1.flat_size() == 1:
        params.broadcast_category = BroadcastableOpCategory.kScalarSecondBroadcast
        return True

    # The shapes differ somewhere, and the last such axis decides.
    i = dims_count - 1
    while extended_shape0.dims(i) == extended_shape1.dims(i):
        i -= 1
    if extended_shape0.dims(i) == 1:
        params.broadcast_category = BroadcastableOpCategory.kFirstInputBroadcastsFast
    elif extended_shape1.dims(i) == 1:
        params.broadcast_category = BroadcastableOpCategory.kSecondInputBroadcastsFast
    return True
