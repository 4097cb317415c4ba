"""PyTorch's operators on traced arrays. Each rule has the name and the parameters of its ATen operator.

An operator that only copies or only sums runs in PyTorch, so its rule is one entry in a table. One with no rule is
probed.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import torch

from oracle.expect import torch_layers
from oracle.expect.estimate import Error, Estimate
from oracle.expect.numpy_rules import erf, lifted, logsumexp, probe
from oracle.expect.numpy_sums import fused, products
from oracle.expect.operand import magnitude
from oracle.expect.torch_arrays import numpy_dtype, to_numpy, to_torch
from oracle.expect.traced import Traced, plainly, traced_in
from oracle.expect.tracer import Axes, Sum
from oracle.model.tensor import Array, is_float

Rule = Callable[..., Any]

_SAME_NAMES = (
    *("exp", "exp2", "expm1", "log", "log2", "log10", "log1p", "sqrt", "sin", "cos", "tan", "tanh", "sinh", "cosh"),
    *("floor", "ceil", "trunc", "sign", "maximum", "minimum", "fmax", "fmin", "isnan", "isinf", "logaddexp"),
    *("remainder", "fmod", "logical_not"),
)
_UFUNCS = {
    **{name: name for name in _SAME_NAMES},
    "abs": "absolute",
    "neg": "negative",
    "sgn": "sign",
    "eq": "equal",
    "ne": "not_equal",
    "lt": "less",
    "le": "less_equal",
    "gt": "greater",
    "ge": "greater_equal",
}
_GATHERS = {
    *("clone", "index", "index_select", "gather", "embedding", "take", "flip", "roll", "repeat", "tril", "triu"),
    *("reflection_pad1d", "reflection_pad2d", "replication_pad1d", "replication_pad2d", "im2col", "diag_embed"),
    *("pixel_shuffle", "pixel_unshuffle", "upsample_nearest1d", "upsample_nearest2d", "channel_shuffle"),
    *("slice_backward", "select_backward", "diagonal_backward", "masked_select"),
}
"""Each result is an element of the first argument, or zero."""
_SCATTERS = {
    "slice_scatter": 1,
    "select_scatter": 1,
    "index_copy": 3,
    "index_put": 2,
    "_index_put_impl": 2,
    "scatter": 3,
}
"""Each result is an element of the first argument, or of the one at this place."""
_SCATTERED_SUMS = {"index_add": 3, "scatter_add": 3, "index_put": 2, "_index_put_impl": 2}
"""The argument at this place is added into the first."""
_SUMS = {
    *("embedding_dense_backward", "col2im", "unfold_backward", "upsample_nearest1d_backward"),
    *("upsample_nearest2d_backward", "max_pool2d_with_indices_backward"),
}
"""Each result is a sum of elements of the first argument."""


def apply(name: str, operator: Any, args: Any, options: Any) -> Any:
    """`args` and `options` have traced arrays for tensors."""
    t, dtype = next(traced_in((args, options))), options.pop("dtype", None)
    options.pop("memory_format", None)
    if dtype is not None and (name == "_to_copy" or args[0].dtype != numpy_dtype(dtype)):
        args = (args[0].astype(numpy_dtype(dtype)), *args[1:])
    if name == "_to_copy":
        return args[0]
    run = partial(_in_torch, operator)
    result: Any = NotImplemented
    if name in _UFUNCS:
        result = getattr(np, _UFUNCS[name])(*args)
    elif name in _RULES:
        result = _RULES[name](*args, **options)
    elif name in _NATIVE_RULES:
        result = _NATIVE_RULES[name](run, *args, **options)
    elif name in _GATHERS:
        _decide_masks(args[1:])
        result = args[0].rearranged(lambda x, rest: run(x, *rest, **options), args[1:])
    elif name in _SCATTERS or name in _SCATTERED_SUMS:
        result = _scattered(name, run, args, options)
    elif name in _SUMS:
        for each in traced_in(args[1:]):
            if not is_float(each.dtype):
                t.tracer.decide(each.estimate)
        result = t.new(
            t.tracer.sum(Sum(lambda x: run(x, *plainly(args[1:]), **options), [args[0].estimate], scattered=True))
        )
    if result is not NotImplemented:
        return result
    if torch.Tag.pointwise in getattr(operator, "tags", ()) and name != "frexp":
        return _pointwise(t, run, args, options)
    return probe(t, run, args, options)


def _in_torch(operator: Any, *args: Any, **options: Any) -> Any:
    """With NumPy arrays for tensors, both ways."""

    def convert(value: Any, kind: Any, function: Rule) -> Any:
        if isinstance(value, list | tuple):
            return type(value)(convert(part, kind, function) for part in value)
        return function(value) if isinstance(value, kind) else value

    def tensor(array: Any) -> Any:
        return to_torch(np.asarray(array))

    arrays = np.ndarray | np.generic
    result = operator(*convert(args, arrays, tensor), **{k: convert(v, arrays, tensor) for k, v in options.items()})
    return convert(result, torch.Tensor, to_numpy)


def _pointwise(t: Traced, run: Rule, args: Any, options: Any) -> Any:
    def function(*values: Array) -> Any:
        supply = iter(values)
        positional, named = plainly((args, options), lambda _: next(supply))
        return run(*positional, **named)

    return t.new(t.tracer.step("formula", function, [each.estimate for each in traced_in((args, options))]))


def _decide_masks(indices: Any) -> None:
    for each in traced_in(indices):
        if each.dtype == bool:
            each.tracer.decide(each.estimate)


def _scattered(name: str, run: Rule, args: Any, options: Any) -> Any:
    base, tracer = args[0], args[0].tracer
    adds = name not in _SCATTERS or (name.endswith(("put", "put_impl")) and len(args) > 3 and args[3])
    at = (_SCATTERED_SUMS if adds else _SCATTERS)[name]
    if "reduce" in options:
        return NotImplemented
    source = args[at] if type(args[at]) is Traced else np.full_like(args[at - 1], args[at], base.dtype)
    source = source * options.pop("alpha") if "alpha" in options else source
    # The number form of `scatter` has become its tensor form.
    run = partial(_in_torch, torch.ops.aten.scatter.src) if name == "scatter" else run
    run = partial(_in_torch, torch.ops.aten.index_put) if name == "_index_put_impl" else run

    def compute(both: Array) -> Any:
        parts = both[: base.size].reshape(base.shape), *plainly(args[1:at]), both[base.size :].reshape(source.shape)
        return run(*parts, *args[at + 1 : 4 if "put" in name else None], **options)

    both = np.concatenate([base.ravel(), source.ravel()]).estimate  # type: ignore[attr-defined]
    result = tracer.sum(Sum(compute, [both], scattered=True)) if adds else tracer.move(compute, [both])
    for indices in traced_in(args[1:at]):
        if indices.estimate.in_doubt and adds:
            tracer.decide(indices.estimate)
        elif indices.estimate.in_doubt:
            rows = (
                (indices.estimate.bound() != 0).any(args[1], keepdims=True) if name == "scatter" else np.ones((), bool)
            )
            fits = all(size in (1, whole) for size, whole in zip(rows.shape, base.shape, strict=False))
            result = tracer.misplaced(result, [both], rows if fits else np.ones((), bool))
    return base.new(result)


def _dims(x: Any, dim: Any) -> Axes:
    """PyTorch takes no axes for all of them, and gives a scalar the axis 0."""
    if dim is None or dim == [] or not x.ndim:
        return tuple(range(x.ndim))
    return tuple(axis % x.ndim for axis in ([dim] if isinstance(dim, int) else dim))


def _reduction(function: Rule) -> Rule:
    return lambda x, dim=None, keepdim=False: function(x, _dims(x, dim), keepdims=keepdim)


def _scaled(x: Any, factor: float) -> Any:
    return x if factor == 1 else x * factor


def _div(x: Any, y: Any, *, rounding_mode: str | None = None) -> Any:
    if rounding_mode is None:
        return x / y
    whole = np.floor(x / y) if rounding_mode == "floor" else np.trunc(x / y)
    return whole.astype(np.result_type(*plainly((x, y))))


def _var(x: Any, dim: Any = None, *, correction: float | None = None, keepdim: bool = False) -> Any:
    return x.var(_dims(x, dim), ddof=1 if correction is None else correction, keepdims=keepdim)


def _add_product(start: Any, a: Any, b: Any, *, beta: float = 1, alpha: float = 1) -> Any:
    product = _scaled(a @ b, alpha)
    return product + _scaled(start, beta) if beta else product


def _pad(x: Any, pad: list[int], value: float = 0) -> Any:
    def padded(values: Array) -> Any:
        return _in_torch(torch.ops.aten.constant_pad_nd, values, pad)

    return np.where(padded(np.ones(x.shape, bool)), x.rearranged(padded), value) if value else x.rearranged(padded)


def _filled(x: Any, value: Any) -> Any:
    return np.full_like(x, value)


def _item(x: Any) -> Any:
    return x.item()


def _joined(parts: Any, dim: int = 0) -> Any:
    """PyTorch skips a tensor of the shape [0]."""
    return np.concatenate([each for each in parts if each.shape != (0,)] or parts, dim)


_RULES: dict[str, Rule] = {
    **{name: fused(function) for name, function in torch_layers.LAYERS.items()},
    "add": lambda x, y, alpha=1: x + _scaled(y, alpha),
    "sub": lambda x, y, alpha=1: x - _scaled(y, alpha),
    "rsub": lambda x, y, alpha=1: y - _scaled(x, alpha),
    "mul": lambda x, y: x if type(y) is float and y == 1 and is_float(x.dtype) else x * y,
    "div": _div,
    "pow": lambda x, y: x if type(y) in (int, float) and y == 1 else x**y,
    "reciprocal": lambda x: 1 / x,
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "erf": erf,
    "round": lambda x, decimals=0: np.round(x, decimals),
    "clamp": lambda x, low=None, high=None: np.clip(x, low, high),
    "clamp_min": np.maximum,
    "clamp_max": np.minimum,
    "hardtanh": lambda x, low=-1, high=1: np.clip(x, low, high),
    "relu": lambda x: np.maximum(x, 0),
    "threshold_backward": lambda grad, x, threshold: np.where(x <= threshold, 0, grad),
    "leaky_relu": lambda x, slope=0.01: np.maximum(x, 0) + slope * np.minimum(x, 0),
    "where": np.where,
    "masked_fill": lambda x, mask, value: np.where(mask, value, x),
    "nan_to_num": lambda x, nan=None, high=None, low=None: np.nan_to_num(x, nan=nan or 0, posinf=high, neginf=low),
    "lerp": lambda start, end, weight: start + weight * (end - start),
    "addcmul": lambda x, a, b, value=1: x + _scaled(a * b, value),
    "addcdiv": lambda x, a, b, value=1: x + _scaled(a / b, value),
    "copy": lambda x, source, _=False: np.broadcast_to(lifted(x, source), x.shape),
    "fill": _filled,
    "zero": np.zeros_like,
    "_local_scalar_dense": _item,
    "nonzero": lambda x: x.new(Estimate(np.argwhere(x))),
    "cat": _joined,
    "stack": np.stack,
    "constant_pad_nd": _pad,
    "sum": _reduction(np.sum),
    "mean": _reduction(np.mean),
    "amax": _reduction(np.max),
    "amin": _reduction(np.min),
    "any": _reduction(np.any),
    "all": _reduction(np.all),
    "logsumexp": fused(_reduction(logsumexp)),
    "cumsum": lambda x, dim: np.cumsum(x, dim) if x.ndim else x,
    "var": _var,
    "std": fused(lambda *args, **options: np.sqrt(_var(*args, **options))),
    "var_mean": lambda x, dim=None, **options: (
        _var(x, dim, **options),
        x.mean(_dims(x, dim), keepdims=options.get("keepdim", False)),
    ),
    "linalg_vector_norm": lambda x, order=2, dim=None, keepdim=False: np.linalg.vector_norm(
        x, axis=_dims(x, dim), keepdims=keepdim, ord=order
    ),
    "argmax": lambda x, dim=None, keepdim=False: x.argmax(dim, keepdims=keepdim),
    "argmin": lambda x, dim=None, keepdim=False: x.argmin(dim, keepdims=keepdim),
    **dict.fromkeys(("mm", "bmm", "mv", "dot", "vdot"), np.matmul),
    **dict.fromkeys(("addmm", "baddbmm", "addmv"), _add_product),
}


# These rules get the operator too, to run on plain arrays.


def _ordered(run: Rule, x: Any, dim: int, *args: Any, keeps_ties: bool = True, **options: Any) -> tuple[Any, Any]:
    """The values and the indices of `max`, `sort` or `topk`."""
    values = x.new(x.tracer.select(lambda each: run(each, *args, **options)[0], x.estimate))
    indices = run(x.values, *args, **options)[1]
    if not x.ndim:
        return values, x.new(Estimate(indices))
    along = indices if indices.ndim == x.ndim else np.expand_dims(indices, dim)
    return values, x.new(x.tracer.rank(along, x.estimate if keeps_ties else _with_open_ties(x), dim % x.ndim)).reshape(
        indices.shape
    )


def _with_open_ties(x: Any) -> Any:
    """`topk` takes any of several equal values, so each is in doubt by the least amount."""
    estimate = x.tracer.stored(x.estimate)
    if not is_float(x.dtype):
        return estimate
    return replace(estimate, error=Error(np.spacing(magnitude(x.values)[0])).plus(estimate.error))


def _extreme(run: Rule, x: Any, *args: Any) -> Any:
    return _ordered(run, x, args[0], *args) if args else x.new(x.tracer.select(run, x.estimate))


def _max_pool(run: Rule, x: Any, *args: Any) -> Any:
    return x.new(x.tracer.select(lambda each: run(each, *args)[0], x.estimate)), probe(x, run, (x, *args), {})[1]


def _avg_pool(run: Rule, x: Any, *args: Any) -> Any:
    window, defaults = args[:4], (args[0], [0, 0], False)

    def total(each: Array) -> Any:
        return run(each, *window, *defaults[len(window) - 1 :], True, 1)

    ones = np.ones((1, *x.shape[-2:]))
    return products(x, total, [x]) / np.rint(total(ones) / run(ones, *args))[0]


def _interpolation(run: Rule, x: Any, *args: Any) -> Any:
    """A kernel works out each position in float32, and so shifts its weights by a few units of the axis' length."""
    result, space = probe(x, run, (x, *args), {}), tuple(range(2, x.ndim))
    terms = max(x.size / max(result.size, 1), 1)
    reach = magnitude(x.values)[0].max(space, keepdims=True, initial=0) * max(*x.shape[2:], *result.shape[2:]) * terms
    return result + (x.new(Estimate(reach)) - x.new(Estimate(reach)))  # This zero has the error of such a number.


def _per_channel(bias: Any, ndim: int) -> Any:
    return bias.reshape(-1, *[1] * (ndim - 2))


def _convolution(run: Rule, x: Any, weight: Any, bias: Any, *geometry: Any) -> Any:
    transposed, space = geometry[3], tuple(range(2, x.ndim))
    axes, terms = [(1, *space), (int(not transposed), *space)], 0 if transposed else math.prod(weight.shape[1:])
    result = products(x, lambda x, weight: run(x, weight, None, *geometry), (x, weight), axes, terms)
    return result if bias is None else result + _per_channel(bias, x.ndim)


def _convolution_backward(run: Rule, grad: Any, x: Any, weight: Any, bias_shape: Any, *rest: Any) -> Any:
    (*geometry, wanted), space = rest, tuple(range(2, x.ndim))

    def of_input(grad: Array, weight: Array) -> Any:
        return run(grad, x.values, weight, bias_shape, *geometry, [True, False, False])[0]

    def of_weight(grad: Array, x: Array) -> Any:
        return run(grad, x, weight.values, bias_shape, *geometry, [False, True, False])[1]

    return (
        products(x, of_input, (grad, weight), [(1, *space), (int(geometry[3]), *space)]) if wanted[0] else None,
        products(x, of_weight, (grad, x), [(0, *space)] * 2) if wanted[1] else None,
        grad.sum((0, *space)) if wanted[2] else None,
    )


_NATIVE_RULES: dict[str, Rule] = {
    "max": _extreme,
    "min": _extreme,
    "sort": lambda run, x, *args, **options: _ordered(run, x, options.get("dim", (*args, -1)[0]), *args, **options),
    "topk": lambda run, x, k, *args: _ordered(run, x, (*args, -1)[0], k, *args, keeps_ties=False),
    "max_pool2d_with_indices": _max_pool,
    "max_pool3d_with_indices": _max_pool,
    "avg_pool2d": fused(_avg_pool),
    **{
        f"upsample_{kind}{way}": _interpolation
        for kind in ("linear1d", "bilinear2d", "bicubic2d", "trilinear3d")
        for way in ("", "_backward")
    },
    "convolution": _convolution,
    "convolution_backward": _convolution_backward,
}
