"""Cuts a computation of several NumPy passes into blocks, so that later passes find their data in cache."""

from collections.abc import Iterator
from itertools import product

from ._types import Array

BLOCK_BYTES = 1 << 19


def blocks(out: Array, *operands: Array) -> Iterator[tuple[Array, ...]]:
    """Yields dense pieces of `out`, each with the parts of `operands` that broadcast to it."""
    if out.nbytes <= 2 * BLOCK_BYTES:
        yield out, *operands
        return
    axis, slab_bytes = 0, out.nbytes // out.shape[0]
    while slab_bytes > BLOCK_BYTES:
        axis += 1
        slab_bytes //= out.shape[axis]
    step = BLOCK_BYTES // slab_bytes
    cuts = [[slice(i, i + 1) for i in range(size)] for size in out.shape[:axis]]
    cuts.append([slice(i, i + step) for i in range(0, out.shape[axis], step)])
    for index in product(*cuts):
        yield out[index], *[_part(operand, index[out.ndim - operand.ndim :]) for operand in operands]


def _part(operand: Array, index: tuple[slice, ...]) -> Array:
    if not index:
        return operand
    return operand[tuple([slice(None) if size == 1 else cut for size, cut in zip(operand.shape, index, strict=False)])]
