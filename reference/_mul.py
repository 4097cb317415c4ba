"""Samsung ONE's PALMulCommon.h, and the part of its caller that picks a kernel."""

import math
from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Any

from numpy.typing import ArrayLike

from . import _arguments as arguments
from ._arithmetic import INTEGERS, Scalar, multiply, name_of, std_max, std_min, to_int
from ._memory import Array, Buffer
from ._mul_params import DTYPES, ArithmeticParams, BroadcastableOpCategory, get_activation_params
from ._mul_shapes import (
    RuntimeShape,
    nd_array_descs_for_elementwise_broadcast,
    process_broadcast_shapes,
    subscript_to_index,
)
from ._sanitizer import sanitized


def mul_kernel(
    params: ArithmeticParams, flat_size: int, input1_data: Buffer, input2_data: Buffer, output_data: Buffer
) -> None:
    """Mul."""
    T = INTEGERS.get(output_data.dtype)
    activation_min, activation_max = get_activation_params(params)

    for i in range(flat_size):
        product = multiply(input1_data[i], input2_data[i], T)
        output_data[i] = std_min(std_max(product, activation_min), activation_max)


def mul_scalar_kernel(
    params: ArithmeticParams, flat_size: int, input_data: Buffer, scalar_value: Scalar, output_data: Buffer
) -> None:
    """MulScalar."""
    T = INTEGERS.get(output_data.dtype)
    activation_min, activation_max = get_activation_params(params)

    for i in range(flat_size):
        product = multiply(input_data[i], scalar_value, T)
        output_data[i] = std_min(std_max(product, activation_min), activation_max)


def broadcast_mul_4d_slow(
    params: ArithmeticParams,
    input1_shape: RuntimeShape,
    input1_data: Buffer,
    input2_shape: RuntimeShape,
    input2_data: Buffer,
    output_shape: RuntimeShape,
    output_data: Buffer,
) -> None:
    """BroadcastMul4DSlow."""
    T = INTEGERS.get(output_data.dtype)
    flat_size = input1_shape.flat_size()

    if params.broadcast_category == BroadcastableOpCategory.kScalarFirstBroadcast:
        mul_scalar_kernel(params, flat_size, input2_data, input1_data[0], output_data)
        return
    if params.broadcast_category == BroadcastableOpCategory.kScalarSecondBroadcast:
        mul_scalar_kernel(params, flat_size, input1_data, input2_data[0], output_data)
        return

    desc1, desc2 = nd_array_descs_for_elementwise_broadcast(input1_shape, input2_shape)
    extended_output_shape = RuntimeShape.extended_shape(4, output_shape)
    dims = extended_output_shape.dims

    activation_min, activation_max = get_activation_params(params)

    for b in range(dims(0)):
        for y in range(dims(1)):
            for x in range(dims(2)):
                for c in range(dims(3)):
                    output_data_offset = ((b * dims(1) + y) * dims(2) + x) * dims(3) + c

                    product = multiply(
                        input1_data[subscript_to_index(desc1, b, y, x, c)],
                        input2_data[subscript_to_index(desc2, b, y, x, c)],
                        T,
                    )
                    output_data[output_data_offset] = std_min(std_max(product, activation_min), activation_max)


def bind(
    dtypes: Sequence[str], x: Any, y: Any, activation_min: Any, activation_max: Any
) -> tuple[Array, Array, ArithmeticParams]:
    x = arguments.tensor("x", x, dtypes)
    y = arguments.operand("y", y, x, dtypes)
    # Upstream always gets two bounds. In place of None it gets one that no product passes.
    integer = INTEGERS.get(x.dtype)
    lowest, highest = (integer.min, integer.max) if integer else (-math.inf, math.inf)
    params = ArithmeticParams(
        _bound("activation_min", lowest if activation_min is None else activation_min, x),
        _bound("activation_max", highest if activation_max is None else activation_max, x),
    )
    return x, y, params


def _bound(name: str, value: Any, x: Array) -> Scalar:
    # A bound is no tensor operand, so any other dtype is a mismatch with x and not an unregistered one.
    try:
        return arguments.scalar(name, arguments.operand(name, value, x, (name_of(x.dtype),)))
    except TypeError as error:
        raise ValueError(str(error)) from None


def _sanitized() -> AbstractContextManager[None]:
    return sanitized(overflow="mul-overflow", unwritten="mul-scalar-first", out_of_bounds="mul-scalar-first")


def run_mul(x: Array, y: Array, params: ArithmeticParams) -> Array:
    if x.shape != y.shape:
        raise ValueError(f"y has shape {list(y.shape)}; it must have the shape of x, {list(x.shape)}")
    with _sanitized():
        output_data = Buffer(x.dtype, x.size)
        mul_kernel(params, to_int(x.size), Buffer.of(x), Buffer.of(y), output_data)
        return output_data.to_array(x.shape)


def run_mul_scalar(x: Array, y: Array, params: ArithmeticParams) -> Array:
    scalar_value = arguments.scalar("y", y)
    with _sanitized():
        output_data = Buffer(x.dtype, x.size)
        mul_scalar_kernel(params, to_int(x.size), Buffer.of(x), scalar_value, output_data)
        return output_data.to_array(x.shape)


def run_broadcast_mul_4d(x: Array, y: Array, params: ArithmeticParams) -> Array:
    arguments.check_rank(4, x=x, y=y)
    _, _, out_dims = arguments.broadcast_dims(x.shape, y.shape)
    with _sanitized():
        input1_shape, input2_shape, output_shape = RuntimeShape(x.shape), RuntimeShape(y.shape), RuntimeShape(out_dims)
        input1_data, input2_data, output_data = Buffer.of(x), Buffer.of(y), Buffer(x.dtype, output_shape.flat_size())
        need_broadcast = process_broadcast_shapes(input1_shape, input2_shape, params)
        if need_broadcast:
            broadcast_mul_4d_slow(
                params, input1_shape, input1_data, input2_shape, input2_data, output_shape, output_data
            )
        else:
            mul_kernel(params, input1_shape.flat_size(), input1_data, input2_data, output_data)
        return output_data.to_array(out_dims)


def mul(
    x: ArrayLike, y: ArrayLike, activation_min: ArrayLike | None = None, activation_max: ArrayLike | None = None
) -> Array:
    """`x * y` for equal shapes, clamped. A bound of None clamps nothing."""
    return run_mul(*bind(DTYPES, x, y, activation_min, activation_max))


def mul_scalar(
    x: ArrayLike, y: ArrayLike, activation_min: ArrayLike | None = None, activation_max: ArrayLike | None = None
) -> Array:
    """`x * y` for a scalar `y`, clamped. A bound of None clamps nothing."""
    return run_mul_scalar(*bind(DTYPES, x, y, activation_min, activation_max))


def broadcast_mul_4d(
    x: ArrayLike, y: ArrayLike, activation_min: ArrayLike | None = None, activation_max: ArrayLike | None = None
) -> Array:
    """`x * y`, broadcast at rank 0 to 4 and clamped. The kernel is chosen as evalTISOKernel chooses it."""
    return run_broadcast_mul_4d(*bind(DTYPES, x, y, activation_min, activation_max))
