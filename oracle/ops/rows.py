"""Operations along the last axis."""

import numpy as np

from oracle import Int, MixedPrecision, Satisfies, Tensor, define
from oracle.ops.common import FLOATS, NOT_EMPTY, Array

ROWS = Tensor("*batch n", FLOATS)
MASKED_ROWS = Tensor("*batch n", FLOATS, also=[-np.inf])


@define(
    x=MASKED_ROWS,
    returns=Tensor("*batch n"),
    sizes={"n": NOT_EMPTY},
    compare=MixedPrecision(),
    grad=["x"],
    torch_reference=lambda x: x.softmax(-1),
)
def softmax(x: Array) -> Array:
    """exp(x) / sum(exp(x)) along the last axis."""
    weights = np.exp(x - x.max(-1, keepdims=True))
    return weights / weights.sum(-1, keepdims=True)


@define(
    x=MASKED_ROWS,
    returns=Tensor("*batch n"),
    sizes={"n": NOT_EMPTY},
    compare=MixedPrecision(),
    grad=["x"],
    torch_reference=lambda x: x.log_softmax(-1),
)
def log_softmax(x: Array) -> Array:
    """x - log(sum(exp(x))) along the last axis."""
    x = x.astype(np.float32)  # The cast says that the sum may not overflow float16.
    top = x.max(-1, keepdims=True)
    # A kernel may round the whole logsumexp. Another rounds `x - top` and then the result, which adding 0 allows.
    return x - (top + np.log(np.exp(x - top).sum(-1, keepdims=True))) + 0


@define(x=ROWS, returns=Tensor("*batch"), compare=MixedPrecision(), grad=["x"], torch_reference=lambda x: x.sum(-1))
def sum(x: Array) -> Array:
    """The sum along the last axis."""
    return x.sum(-1)


@define(
    x=ROWS, returns=Tensor("*batch n"), compare=MixedPrecision(), grad=["x"], torch_reference=lambda x: x.cumsum(-1)
)
def cumsum(x: Array) -> Array:
    """The running sum along the last axis, with each element's own term."""
    return x.cumsum(-1)


def _same(a: Array, b: Array) -> bool:
    return np.array_equal(a.astype(np.float64), b.astype(np.float64), equal_nan=True)


def _points_at(values: Array, x: Array, indices: Array) -> bool:
    """Whether each row of `indices` names different places of x, which hold these values."""
    distinct = (np.diff(np.sort(indices)) > 0).all()
    return bool(distinct and (indices >= 0).all() and _same(np.take_along_axis(x, indices, -1), values))


def _largest(x: Array, k: int) -> Array:
    """A NaN sorts last, and so counts as the largest value."""
    return np.sort(x.astype(np.float64))[..., ::-1][..., :k]


def _is_argmax(index: Array, x: Array) -> bool:
    return _points_at(_largest(x, 1), x, index[..., None])


def _is_topk(result: tuple[Array, Array], x: Array, k: int) -> bool:
    values, indices = result
    return _same(values, _largest(x, k)) and _points_at(values, x, indices)


@define(x=ROWS, returns=Tensor("*batch", ["int64"]), sizes={"n": NOT_EMPTY}, compare=Satisfies(_is_argmax))
def argmax(x: Array) -> Array:
    """The index of a largest value along the last axis. A NaN counts as the largest."""
    return x.argmax(-1)


@define(x=ROWS, k=Int(1, "n"), returns=(Tensor("*batch k"), Tensor("*batch k", ["int64"])), compare=Satisfies(_is_topk))
def topk(x: Array, k: int) -> tuple[Array, Array]:
    """The k largest values along the last axis, largest first, and their indices. A NaN counts as the largest."""
    indices = np.argsort(x)[..., ::-1][..., :k]
    return np.take_along_axis(x, indices, -1), indices
