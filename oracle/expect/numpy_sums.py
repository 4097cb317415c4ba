"""Rules for the NumPy functions that sum."""

import math
from functools import partial
from typing import Any

import numpy as np

from oracle.expect.estimate import Estimate
from oracle.expect.numpy_rules import Rule, axes_of, lifted, rule
from oracle.expect.traced import RULES, Traced, plainly, traced_in
from oracle.expect.tracer import Sum, terms_along
from oracle.model.tensor import is_float


@rule(np.cumsum)
def _cumsum(t: Traced, x: Any, axis: Any = None, dtype: Any = None) -> Any:
    return np.add.accumulate(x.ravel() if axis is None else x, axis=axis or 0, dtype=dtype)


@rule(np.cumulative_sum)
def _cumulative_sum(t: Traced, x: Any, *, axis: Any = None, dtype: Any = None, include_initial: bool = False) -> Any:
    total = _cumsum(t, x, axis, dtype)
    return np.insert(total, 0, 0, axis or 0) if include_initial else total


def fused(function: Rule) -> Rule:
    """For one operator of a framework. Nothing inside it may overflow the tensors' dtype."""

    def call(*args: Any, **options: Any) -> Any:
        tracer = next(traced_in((args, options))).tracer
        with tracer.fusing():
            result = function(*args, **options)
        for each in traced_in(result):
            each.buffer.whole = tracer.handed_back(each.buffer.whole)
        return result

    return call


@rule(np.mean)
@fused
def _mean(t: Traced, x: Any, axis: Any = None, dtype: Any = None, *, keepdims: bool = False, where: Any = True) -> Any:
    x = x if is_float(x.dtype) else x.astype(np.float64)
    count: Any = terms_along(x.values, axes_of(axis, x.ndim))
    if where is not True:
        count = np.broadcast_to(where, x.shape).sum(axis, keepdims=keepdims)
    return x.sum(axis, dtype, keepdims=keepdims, where=where) / count


@rule(np.var)
@fused
def _var(t: Traced, x: Any, axis: Any = None, dtype: Any = None, *, keepdims: bool = False, **options: Any) -> Any:
    ddof = options.pop("correction", options.pop("ddof", 0))
    if options:
        return NotImplemented
    centred = x - x.mean(axis, keepdims=True)
    return (centred * centred).sum(axis, keepdims=keepdims) / max(
        terms_along(x.values, axes_of(axis, x.ndim)) - ddof, 0
    )


@rule(np.std)
@fused
def _std(t: Traced, *args: Any, **options: Any) -> Any:
    return np.sqrt(np.var(*args, **options))


@rule(np.linalg.norm)
def _norm(t: Traced, x: Any, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Any:
    of_matrix = len(axes_of(axis, x.ndim)) > 1
    if of_matrix and ord not in (None, "fro"):
        return NotImplemented
    return _vector_norm(t, x, axis=axis, keepdims=keepdims, ord=2 if of_matrix or ord is None else ord)


@rule(np.linalg.vector_norm)
@fused
def _vector_norm(t: Traced, x: Any, *, axis: Any = None, keepdims: bool = False, ord: float = 2) -> Any:
    if ord == 0:
        return (x != 0).sum(axis, keepdims=keepdims).astype(np.float64)
    size = np.abs(x if is_float(x.dtype) else x.astype(np.float64))
    if math.isinf(ord):
        return size.max(axis, keepdims=keepdims, initial=0) if ord > 0 else size.min(axis, keepdims=keepdims)
    return size.sum(axis, keepdims=keepdims) if ord == 1 else (size**ord).sum(axis, keepdims=keepdims) ** (1 / ord)


@rule(np.average)
def _average(t: Traced, x: Any, axis: Any = None, weights: Any = None, *, keepdims: bool = False) -> Any:
    if weights is None:
        return x.mean(axis, keepdims=keepdims)
    weights = lifted(t, weights)
    if weights.shape != np.shape(x):
        weights = np.moveaxis(weights.reshape(-1, *[1] * (np.ndim(x) - 1)), 0, axis)
    return (x * weights).sum(axis, keepdims=keepdims) / weights.sum(axis, keepdims=keepdims)


rule(np.nansum)(lambda _, x, *args, **options: np.where(np.isnan(x), 0, x).sum(*args, **options))
rule(np.nanmean)(lambda _, x, *args, **options: x.mean(*args, where=~np.isnan(x), **options))
rule(np.count_nonzero)(lambda _, x, axis=None, **options: (x != 0).sum(axis, **options))
rule(np.trace)(lambda _, x, *args, **options: np.diagonal(x, *args, **options).sum(-1))
rule(np.ptp)(lambda _, x, *args, **options: x.max(*args, **options) - x.min(*args, **options))


@rule(np.diff)
def _diff(t: Traced, x: Any, n: int = 1, axis: int = -1, **ends: Any) -> Any:
    if ends or x.dtype == bool:
        return NotImplemented
    x = np.moveaxis(x, axis, 0)
    for _ in range(n):
        x = x[1:] - x[:-1]
    return np.moveaxis(x, 0, axis)


@rule(np.bincount)
def _bincount(t: Traced, indices: Any, weights: Any = None, minlength: int = 0) -> Any:
    t.tracer.decide(t.operand(indices))
    count = partial(np.bincount, plainly(indices), minlength=minlength)
    return t.new(Estimate(count()) if weights is None else t.tracer.sum(Sum(count, [t.operand(weights)])))


def products(t: Traced, compute: Rule, inputs: Any, axes: Any = (), terms: int = 0) -> Any:
    operands = {id(each): t.operand(each) for each in inputs}
    return t.new(t.tracer.sum(Sum(compute, [operands[id(each)] for each in inputs], axes, terms)))


def _contraction(function: Rule, summed: Rule) -> Rule:
    """`summed` gives each operand's axes of summation."""

    def contract(t: Traced, a: Any, b: Any, *args: Any, **options: Any) -> Any:
        a, b = lifted(t, a), lifted(t, b)
        if not (a.ndim and b.ndim):
            return a * b if function in (np.dot, np.inner) else NotImplemented
        along = summed(a, b, *args, **options)
        axes = [axes_of(each, operand.ndim) for each, operand in zip(along, (a, b), strict=True)]
        terms = min(terms_along(x.values, each) for each, x in zip(axes, (a, b), strict=True))
        return products(t, lambda a, b: function(a, b, *args, **options), (a, b), axes, terms)

    return contract


def _matmul_axes(a: Any, b: Any) -> Any:
    return -1, -2 if b.ndim > 1 else -1


def _last_axes(a: Any, b: Any, mode: Any = None, *, axis: int = -1) -> Any:
    return axis, axis


def _tensordot_axes(a: Any, b: Any, axes: Any = 2) -> Any:
    return (range(-axes, 0), range(axes)) if isinstance(axes, int) else axes


_SUMMED_AXES: dict[Any, Rule] = {
    **dict.fromkeys((np.matmul, np.dot, np.linalg.matmul), _matmul_axes),
    **dict.fromkeys((np.inner, np.convolve, np.correlate, np.vecdot, np.linalg.vecdot), _last_axes),
    **dict.fromkeys((np.tensordot, np.linalg.tensordot), _tensordot_axes),
}
RULES.update({function: _contraction(function, summed) for function, summed in _SUMMED_AXES.items()})
rule(np.vdot)(lambda _, a, b: np.ravel(a) @ np.ravel(b))
rule(np.outer, np.linalg.outer)(lambda _, a, b: np.ravel(a)[:, None] * np.ravel(b))


@rule(np.einsum)
def _einsum(t: Traced, spelling: Any, *inputs: Any, optimize: Any = False, dtype: Any = None) -> Any:
    if not isinstance(spelling, str):
        return NotImplemented
    left, arrow, kept = spelling.replace(" ", "").partition("->")
    kept = kept if arrow else "".join(letter for letter in left if left.count(letter) == 1)
    axes, lengths = [], dict[str, int]()
    for letters, operand in zip(left.split(","), inputs, strict=True):
        letters = letters.replace("...", "." * (np.ndim(operand) - len(letters) + 3))
        summed = {axis: letter for axis, letter in enumerate(letters) if letter != "." and letter not in kept}
        axes.append(tuple(summed))
        lengths |= {letter: max(np.shape(operand)[axis], lengths.get(letter, 0)) for axis, letter in summed.items()}
    # Finding a path through BLAS costs more than a small sum does.
    optimize = sum(map(np.size, inputs)) > 2**12
    result = products(t, partial(np.einsum, spelling, optimize=optimize), inputs, axes, math.prod(lengths.values()))
    return result if dtype is None else result.astype(dtype)
