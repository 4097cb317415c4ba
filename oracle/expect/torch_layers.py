"""PyTorch's fused operators and their gradients, as the plain formulas that define them."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from oracle.expect.numpy_rules import erf, log_softmax, softmax
from oracle.expect.tracer import Axes

LAYERS: dict[str, Callable[..., Any]] = {}
"""By the name of the ATen operator, whose parameters each has."""

_NONE, _MEAN = 0, 1
"""ATen's codes for a loss's `reduction`. The third is the sum."""
_TANH_SCALE, _TANH_CUBIC = math.sqrt(2 / math.pi), 0.044715


def layer(function: Callable[..., Any]) -> Callable[..., Any]:
    LAYERS[function.__name__] = function
    return function


@layer
def sigmoid(x: Any) -> Any:
    return 1 / (1 + np.exp(-x))


@layer
def sigmoid_backward(grad: Any, y: Any) -> Any:
    return grad * y * (1 - y)


@layer
def tanh_backward(grad: Any, y: Any) -> Any:
    return grad * (1 - y * y)


@layer
def silu(x: Any) -> Any:
    return x * sigmoid(x)


@layer
def silu_backward(grad: Any, x: Any) -> Any:
    """In the order of autograd on `x * sigmoid(x)`, which is less exact than with the common factors taken out."""
    gate = sigmoid(x)
    return grad * gate + grad * x * (gate * (1 - gate))


@layer
def glu(x: Any, dim: int = -1) -> Any:
    values, gates = np.split(x, 2, dim)
    return values * sigmoid(gates)


@layer
def glu_backward(grad: Any, x: Any, dim: int) -> Any:
    values, gates = np.split(x, 2, dim)
    gate = sigmoid(gates)
    return np.concatenate([grad * gate, sigmoid_backward(grad * values, gate)], dim)


@layer
def softplus(x: Any, beta: float = 1, threshold: float = 20) -> Any:
    scaled = x if beta == 1 else x * beta
    return np.where(scaled > threshold, x, np.log1p(np.exp(np.minimum(scaled, threshold))) / beta)


def _gelu_tanh(x: Any) -> Any:
    return np.tanh(_TANH_SCALE * (x + _TANH_CUBIC * x * x * x))


@layer
def gelu(x: Any, approximate: str = "none") -> Any:
    return 0.5 * x * (1 + (_gelu_tanh(x) if approximate == "tanh" else erf(x / math.sqrt(2))))


@layer
def gelu_backward(grad: Any, x: Any, approximate: str = "none") -> Any:
    if approximate == "tanh":
        tanh = _gelu_tanh(x)
        return grad * (0.5 * (1 + tanh) + 0.5 * x * (1 - tanh * tanh) * _TANH_SCALE * (1 + 3 * _TANH_CUBIC * x * x))
    return grad * (0.5 * (1 + erf(x / math.sqrt(2))) + x * np.exp(-0.5 * (x * x)) / math.sqrt(2 * math.pi))


def _axis(x: Any, dim: int) -> Axes:
    return (dim % x.ndim,) if x.ndim else ()


@layer
def _softmax(x: Any, dim: int, half_to_float: bool = False) -> Any:
    return softmax(x, _axis(x, dim))


@layer
def _safe_softmax(x: Any, dim: int, dtype: Any = None) -> Any:
    masked = (x.values == -np.inf).all(dim, keepdims=True)
    if not masked.any():
        return _softmax(x, dim)
    # An infinity that a mask did not make is in doubt, and so is then its row.
    return np.where((x == -np.inf).all(dim, keepdims=True), 0, _softmax(x, dim))


@layer
def _log_softmax(x: Any, dim: int, half_to_float: bool = False) -> Any:
    return log_softmax(x, _axis(x, dim))


@layer
def _softmax_backward_data(grad: Any, y: Any, dim: int, dtype: Any) -> Any:
    return y * (grad - (grad * y).sum(_axis(y, dim), keepdims=True))


@layer
def _log_softmax_backward_data(grad: Any, y: Any, dim: int, dtype: Any) -> Any:
    return grad - np.exp(y) * grad.sum(_axis(y, dim), keepdims=True)


def _normalized(x: Any, axes: Axes, eps: float) -> tuple[Any, Any, Any]:
    """With the mean and the reciprocal of the deviation."""
    mean = x.mean(axes, keepdims=True)
    centred = x - mean
    rstd = 1 / np.sqrt((centred * centred).mean(axes, keepdims=True) + eps)
    return centred * rstd, mean, rstd


def _affine(x: Any, weight: Any, bias: Any, shape: Any) -> Any:
    x = x if weight is None else x * weight.reshape(shape)
    return x if bias is None else x + bias.reshape(shape)


def _normalized_backward(grad: Any, normalized: Any, rstd: Any, axes: Axes) -> Any:
    along = (grad * normalized).mean(axes, keepdims=True)
    return (grad - grad.mean(axes, keepdims=True) - normalized * along) * rstd


@layer
def native_layer_norm(x: Any, shape: list[int], weight: Any, bias: Any, eps: float) -> Any:
    normalized, mean, rstd = _normalized(x, tuple(range(x.ndim - len(shape), x.ndim)), eps)
    return _affine(normalized, weight, bias, shape), mean, rstd


@layer
def native_layer_norm_backward(
    grad: Any, x: Any, shape: list[int], mean: Any, rstd: Any, weight: Any, bias: Any, wanted: list[bool]
) -> Any:
    rows, axes = tuple(range(x.ndim - len(shape))), tuple(range(x.ndim - len(shape), x.ndim))
    normalized = (x - mean) * rstd
    return (
        _normalized_backward(_affine(grad, weight, None, shape), normalized, rstd, axes) if wanted[0] else None,
        (grad * normalized).sum(rows) if wanted[1] else None,
        grad.sum(rows) if wanted[2] else None,
    )


@layer
def native_group_norm(x: Any, weight: Any, bias: Any, n: int, c: int, space: int, groups: int, eps: float) -> Any:
    normalized, mean, rstd = _normalized(x.reshape(n, groups, c // groups, space), (2, 3), eps)
    result = _affine(normalized, weight, bias, (groups, c // groups, 1))
    return result.reshape(x.shape), mean.reshape(n, groups), rstd.reshape(n, groups)


@layer
def native_group_norm_backward(
    grad: Any, x: Any, mean: Any, rstd: Any, weight: Any, n: int, c: int, space: int, groups: int, wanted: list[bool]
) -> Any:
    shape, rstd = (n, groups, c // groups, space), rstd.reshape(n, groups, 1, 1)
    grad, normalized = grad.reshape(shape), (x.reshape(shape) - mean.reshape(n, groups, 1, 1)) * rstd
    weighted = _affine(grad, weight, None, (groups, c // groups, 1))
    return (
        _normalized_backward(weighted, normalized, rstd, (2, 3)).reshape(x.shape) if wanted[0] else None,
        (grad * normalized).sum((0, 3)).reshape(c) if wanted[1] else None,
        grad.sum((0, 3)).reshape(c) if wanted[2] else None,
    )


@layer
def native_batch_norm(
    x: Any, weight: Any, bias: Any, running_mean: Any, running_var: Any, training: bool, momentum: float, eps: float
) -> Any:
    axes, shape = (0, *range(2, x.ndim)), (x.shape[1], *[1] * (x.ndim - 2))
    if not training:
        normalized = (x - running_mean.reshape(shape)) / np.sqrt(running_var.reshape(shape) + eps)
        return _affine(normalized, weight, bias, shape), running_mean[:0].copy(), running_mean[:0].copy()
    normalized, mean, rstd = _normalized(x, axes, eps)
    if running_mean is not None:
        running_mean[...] = (1 - momentum) * running_mean + momentum * mean.ravel()
        running_var[...] = (1 - momentum) * running_var + momentum * x.var(axes, ddof=1)
    return _affine(normalized, weight, bias, shape), mean.ravel(), rstd.ravel()


@layer
def native_batch_norm_backward(
    grad: Any,
    x: Any,
    weight: Any,
    running_mean: Any,
    running_var: Any,
    mean: Any,
    rstd: Any,
    training: bool,
    eps: float,
    wanted: list[bool],
) -> Any:
    axes, shape = (0, *range(2, x.ndim)), (x.shape[1], *[1] * (x.ndim - 2))
    mean, rstd = (mean, rstd) if training else (running_mean, 1 / np.sqrt(running_var + eps))
    normalized, weighted = (x - mean.reshape(shape)) * rstd.reshape(shape), _affine(grad, weight, None, shape)
    rstd = rstd.reshape(shape)
    return (
        (_normalized_backward(weighted, normalized, rstd, axes) if training else weighted * rstd)
        if wanted[0]
        else None,
        (grad * normalized).sum(axes) if wanted[1] else None,
        grad.sum(axes) if wanted[2] else None,
    )


def _labels(x: Any, target: Any, weight: Any, ignore_index: int) -> tuple[Any, Any, Any]:
    """Which are kept, their indices, and their weights if there are any. Each has the axis of classes."""
    x.tracer.decide(target.estimate)
    labels = np.expand_dims(target.values, min(x.ndim - 1, 1))
    kept = labels != ignore_index
    if (kept & ((labels < 0) | (labels >= x.shape[min(x.ndim - 1, 1)]))).any():
        raise IndexError("a target is out of bounds")
    indices = np.where(kept, labels, 0)
    return kept, indices, None if weight is None else np.where(kept, weight[indices], 0)


@layer
def nll_loss_forward(x: Any, target: Any, weight: Any, reduction: int, ignore_index: int) -> Any:
    kept, indices, weights = _labels(x, target, weight, ignore_index)
    losses = np.where(kept, -np.take_along_axis(x, indices, min(x.ndim - 1, 1)), 0)
    losses = losses if weights is None else losses * weights
    # The count is a tensor of the dtype too, which rounds it.
    total = np.full_like(x, int(kept.sum()), shape=(1,)).sum() if weights is None else weights.sum()
    if reduction == _NONE:
        return losses.reshape(target.shape), total
    return losses.sum() / total if reduction == _MEAN else losses.sum(), total


@layer
def nll_loss_backward(
    grad: Any, x: Any, target: Any, weight: Any, reduction: int, ignore_index: int, total: Any
) -> Any:
    kept, indices, weights = _labels(x, target, weight, ignore_index)
    each = grad.reshape(kept.shape) if reduction == _NONE else grad / total if reduction == _MEAN else grad
    result = np.zeros_like(x)
    np.put_along_axis(
        result, indices, np.where(kept, -each if weights is None else -each * weights, 0), min(x.ndim - 1, 1)
    )
    return result


LAYERS.update(nll_loss2d_forward=nll_loss_forward, nll_loss2d_backward=nll_loss_backward)


def _reduced(losses: Any, reduction: int) -> Any:
    return losses if reduction == _NONE else losses.mean() if reduction == _MEAN else losses.sum()


@layer
def mse_loss(x: Any, target: Any, reduction: int = _MEAN) -> Any:
    return _reduced((x - target) ** 2, reduction)


@layer
def mse_loss_backward(grad: Any, x: Any, target: Any, reduction: int) -> Any:
    return (x - target) * (grad * (2 / max(x.size, 1) if reduction == _MEAN else 2))


@layer
def binary_cross_entropy_with_logits(
    x: Any, target: Any, weight: Any = None, positive: Any = None, reduction: int = _MEAN
) -> Any:
    minus_log_sigmoid = np.maximum(-x, 0) + np.log1p(np.exp(-np.abs(x)))
    losses = (1 - target) * x + (
        minus_log_sigmoid if positive is None else minus_log_sigmoid * (1 + (positive - 1) * target)
    )
    return _reduced(losses if weight is None else losses * weight, reduction)
