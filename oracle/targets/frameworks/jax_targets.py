"""The targets `jax` and `jax-jit`: the same functions, an operation at a time or compiled whole."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import jax
import numpy as np

from oracle import ops
from oracle.model.tensor import Array
from oracle.targets.contract import Declaration
from oracle.targets.frameworks import jax_catalogue, jax_ops
from oracle.targets.frameworks.translate import Idiom, Kernel, Tensor, dtypes, kernels_of, make_target, underlying

_MAX_SHAPES = 150
_STATIC = {
    "affine_channel": (3,),
    "crop": (1, 2),
    "fill_diagonal": (2, 3),
    "bitwise_left_shift": (2,),
    "bitwise_right_shift": (2,),
    "topk": (1,),
    "gelu": (1,),
    "conv2d": (3, 4),
    "attention": (3,),
}


def _convert(array: Array) -> Tensor:
    # JAX may adopt the buffer, which must then never change, and may hand it back as a result.
    return jax.device_put(array.copy(), jax.devices("cpu")[0])


def _declaration() -> Declaration:
    jax.config.update("jax_enable_x64", True)
    # Handing a call to another thread only adds latency when the caller waits for it.
    jax.config.update("jax_cpu_enable_async_dispatch", False)
    return Declaration(
        dtypes=dtypes(),
        convert=_convert,
        read=np.asarray,
        max_shapes=_MAX_SHAPES,  # Without jit too: each operation is compiled for its shapes.
        version=f"jax {jax.__version__}",
    )


def _kernels() -> dict[str, Kernel]:
    kernels = kernels_of(jax_ops, jax_catalogue)
    for name in jax_catalogue.__all__:
        if gradient := getattr(ops, name).grad:
            kernels[gradient.name] = partial(_backward, kernels[name], gradient.differentiated)
    return kernels


def _backward(kernel: Kernel, positions: Sequence[int], *given: Any) -> Any:
    *args, incoming = given

    def forward(inputs: dict[int, Tensor]) -> Tensor:
        return kernel(*(inputs.get(at, arg) for at, arg in enumerate(args)))

    (gradients,) = jax.vjp(forward, {at: args[at] for at in positions})[1](incoming)
    return tuple(gradients[at] for at in positions) if len(positions) > 1 else gradients[positions[0]]


def eager() -> object:
    return make_target(_kernels(), _declaration())


def jitted() -> object:
    return make_target({name: _jit(name, kernel) for name, kernel in _kernels().items()}, _declaration())


def _jit(name: str, kernel: Kernel) -> Kernel:
    function = jax.jit(kernel, static_argnums=_STATIC.get(name.removesuffix("_grad"), ()))

    def call(*args: Any) -> Any:
        return function(*(tuple(arg) if isinstance(arg, list) else arg for arg in args))

    return call


def idioms(kernel: str, args: Sequence[Any], out: Array | None) -> Iterator[Idiom]:
    """JAX's form of `out=` is a donated buffer."""
    x, step, transposed = underlying(args[0])
    tensors = [_convert(arg) for arg in (x, *args[1:]) if isinstance(arg, np.ndarray)]
    constants = args[len(tensors) :]

    def compute(x: Tensor, *others: Tensor) -> Tensor:
        return getattr(jax_ops, kernel)(x.T if transposed else x[..., ::step], *others, *constants)

    if out is None:
        allocating = jax.jit(compute)
        yield Idiom("jit", lambda: allocating(*tensors).block_until_ready())
        return

    donating = jax.jit(lambda _, *tensors: compute(*tensors), donate_argnums=0, keep_unused=True)
    buffer = jax.numpy.array(out)

    def call() -> Tensor:
        nonlocal buffer
        buffer = donating(buffer, *tensors).block_until_ready()
        return buffer

    # A view would pin the buffer, and JAX would allocate in place of taking the donation.
    yield Idiom("jit, donated buffer", call, lambda result: result.copy())
