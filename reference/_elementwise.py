"""ElementwiseCompute and its helpers, from Paddle's elementwise_base.h and elementwise_utils.h."""

from ._arguments import broadcast_dims
from ._bitwise_functors import Functor
from ._memory import DenseTensor


def trim_trailing_singular_dims(dims: list[int]) -> list[int]:
    """TrimTrailingSingularDims."""
    trim_dims = list(dims)
    while trim_dims and trim_dims[-1] == 1:
        trim_dims.pop()
    return trim_dims


def get_mid_dims(x_dims: list[int], y_dims: list[int], axis: int) -> tuple[int, int, bool]:
    """GetMidDims: n, post, and whether the general loop is needed. Upstream's `pre` is never read on the CPU."""
    n = 1
    post = 1
    for i in range(len(y_dims)):
        if x_dims[i + axis] != y_dims[i]:
            return n, post, True
        n *= y_dims[i]
    for i in range(axis + len(y_dims), len(x_dims)):
        post *= x_dims[i]
    return n, post, False


def get_elementwise_index(x_dims_array: list[int], max_dim: int, index_array: list[int]) -> int:
    """GetElementwiseIndex."""
    index = 0
    for i in range(max_dim):
        if x_dims_array[i] > 1:
            index = index * x_dims_array[i] + index_array[i]
    return index


def update_elementwise_index_array(out_dims_array: list[int], max_dim: int, index_array: list[int]) -> None:
    """UpdateElementwiseIndexArray."""
    for i in range(max_dim - 1, -1, -1):
        index_array[i] += 1
        if index_array[i] >= out_dims_array[i]:
            index_array[i] -= out_dims_array[i]
        else:
            break


def common_forward_broadcast(
    x: DenseTensor, y: DenseTensor, z: DenseTensor, func: Functor, is_xsize_larger: bool
) -> None:
    """CommonElementwiseBroadcastForward and CommonForwardBroadcastCPU."""
    x_dims_array, y_dims_array, out_dims_array = broadcast_dims(list(x.dims), list(y.dims))
    max_dim = len(out_dims_array)
    index_array = [0] * max_dim
    for out_index in range(z.numel()):
        x_index = get_elementwise_index(x_dims_array, max_dim, index_array)
        y_index = get_elementwise_index(y_dims_array, max_dim, index_array)
        if is_xsize_larger:
            z.data[out_index] = func(x.data[x_index], y.data[y_index])
        else:
            z.data[out_index] = func(y.data[y_index], x.data[x_index])
        update_elementwise_index_array(out_dims_array, max_dim, index_array)


class TransformFunctor:
    """The flat loops. The operand of higher rank is walked in order, and is the functor's first argument."""

    def __init__(self, x: DenseTensor, y: DenseTensor, z: DenseTensor, func: Functor, is_xsize_larger: bool) -> None:
        self.major, self.minor = (x.data, y.data) if is_xsize_larger else (y.data, x.data)
        self.z, self.func, self.nx = z.data, func, self.major.size

    def run(self) -> None:
        for i in range(self.nx):
            self.z[i] = self.func(self.major[i], self.minor[i])

    def run_row_wise(self, n: int) -> None:
        for i in range(self.nx):
            self.z[i] = self.func(self.major[i], self.minor[i % n])

    def run_mid_wise(self, n: int, post: int) -> None:
        for i in range(self.nx):
            self.z[i] = self.func(self.major[i], self.minor[i // post % n])


def elementwise_compute(x: DenseTensor, y: DenseTensor, func: Functor, z: DenseTensor) -> None:
    """ElementwiseCompute, with the axis = -1 that these kernels pass."""
    z.alloc()
    if z.numel() == 0:
        return
    x_dims = list(x.dims)
    y_dims = list(y.dims)
    is_xsize_larger = True
    if len(x_dims) < len(y_dims):
        is_xsize_larger = False
    functor = TransformFunctor(x, y, z, func, is_xsize_larger)
    if x_dims == y_dims:
        functor.run()
        return

    axis = abs(len(x_dims) - len(y_dims))
    if is_xsize_larger:
        y_dims_trimed = trim_trailing_singular_dims(y_dims)
        axis_trim = len(x_dims) if len(y_dims_trimed) == 0 else axis
        n, post, is_run_common_broadcast = get_mid_dims(x_dims, y_dims_trimed, axis_trim)
    else:
        x_dims_trimed = trim_trailing_singular_dims(x_dims)
        axis_trim = len(y_dims) if len(x_dims_trimed) == 0 else axis
        n, post, is_run_common_broadcast = get_mid_dims(y_dims, x_dims_trimed, axis_trim)

    if is_run_common_broadcast:
        common_forward_broadcast(x, y, z, func, is_xsize_larger)
    elif post == 1:
        functor.run_row_wise(n)
    else:
        functor.run_mid_wise(n, post)
