"""Losses."""

import numpy as np

from oracle import MixedPrecision, OneOf, Tensor, define
from oracle.ops import twins
from oracle.ops.common import FLOATS, NOT_EMPTY, Array
from oracle.ops.rows import log_softmax

IGNORED = -100
_CASCADE = 16


def _total(losses: Array) -> Array:
    """Either of two equal sums. PyTorch adds in the losses' dtype, 16 at a time, which `np.add.at` admits."""
    cascade = losses
    while len(cascade) > 1:
        sums = np.zeros_like(cascade[::_CASCADE])
        np.add.at(sums, np.arange(len(cascade)) // _CASCADE, cascade)
        cascade = sums
    return np.maximum(losses.sum(), cascade.reshape(()))


@define(
    logits=Tensor("b v", FLOATS, also=[-np.inf]),
    target=Tensor("b", ["int64"], low=0, high="v-1", also=[IGNORED]),
    reduction=OneOf("mean", "sum", "none"),
    returns=Tensor("..."),
    sizes={"b": NOT_EMPTY, "v": NOT_EMPTY},
    compare=MixedPrecision(),
    grad=["logits"],
    torch_reference=twins.cross_entropy,
)
def cross_entropy(logits: Array, target: Array, reduction: str = "mean") -> Array:
    """-log_softmax(logits)[target] for each row, or 0 where target is -100. The mean counts only the other rows."""
    counted = target != IGNORED
    log_p = log_softmax(logits)
    picked = np.take_along_axis(log_p, (target * counted)[:, None], 1)
    losses = np.where(counted, -picked[:, 0], 0)
    if reduction == "mean":
        # With no row counted this is 0 * inf, for which any value passes. Some libraries give NaN there, and some 0.
        return _total(losses) * (np.float64(1) / counted.sum())
    return _total(losses) if reduction == "sum" else losses


@define(
    log_p=Tensor("b v", FLOATS, high=0),
    target=Tensor("b v", low=0, high=1, also=[0]),
    reduction=OneOf("batchmean", "mean", "sum", "none"),
    returns=Tensor("..."),
    sizes={"b": NOT_EMPTY, "v": NOT_EMPTY},
    compare=MixedPrecision(),
    grad=["log_p"],
    torch_reference=twins.kl_div,
)
def kl_div(log_p: Array, target: Array, reduction: str) -> Array:
    """target * (log(target) - log_p), or 0 where target is 0. "batchmean" divides the sum by b, "mean" by b * v."""
    losses = target * np.log(np.where(target > 0, target, 1)) - target * log_p
    if reduction == "none":
        return losses
    if reduction == "mean":
        return losses.mean()
    return losses.sum() / len(log_p) if reduction == "batchmean" else losses.sum()
