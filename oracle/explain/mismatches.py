"""Where a result is wrong: its first wrong elements, and a map of them all."""

import math

import numpy as np

from oracle.expect.bounds import errors
from oracle.explain.execution import Execution
from oracle.explain.grouping import FailureGroup
from oracle.model.results import Mismatch
from oracle.model.tensor import Array, Shape, bits

_SHOWN = 3
_MAP_ROWS, _MAP_COLUMNS = 6, 64


def _best_to_map(group: FailureGroup) -> Execution:
    first = group.members[0]
    examples = (example for bucket in group.buckets if first.fits(bucket) for example in bucket.examples)
    mappable = (
        each for each in (first.minimal, first.start, *examples) if each.verdict.got and each.verdict.got.size > 1
    )
    return next(mappable, first.minimal)


def _flat_positions(execution: Execution, wrong: Array) -> Array:
    positions = execution.case.answer.positions
    return wrong if positions is None else positions[wrong]


def mismatches_of(execution: Execution) -> list[Mismatch]:
    outputs, verdict = execution.case.answer.outputs, execution.verdict
    if not outputs or verdict.got is None or verdict.wrong is None:
        return []
    (expected, shape, bound), got, shown = outputs[verdict.output], verdict.got.values, verdict.wrong[:_SHOWN]
    output = verdict.output if len(outputs) > 1 else None
    mismatches = [
        Mismatch(list(map(int, np.unravel_index(flat, shape))), *_shown(expected, at), *_shown(got, at), output)
        for at, flat in zip(shown, _flat_positions(execution, shown), strict=True)
    ]
    for mismatch in mismatches if output is not None else ():
        mismatch.output_name = execution.case.kernel.output_name(verdict.output)
    if bound:
        with np.errstate(all="ignore"):
            distances = errors(bound, expected, shown, got[shown])
        for mismatch, error, most in zip(mismatches, *distances, strict=True):
            if math.isfinite(error) and math.isfinite(most):
                mismatch.error, mismatch.bound = float(error), float(most)
    return mismatches


def _shown(values: Array, at: int) -> tuple[str, str]:
    return str(values[at]), f"0x{int(bits(values)[at]):0{2 * values.itemsize}x}"


def map_of(group: FailureGroup) -> list[str]:
    """A title, and a line for each row of the result. In a large one, a mark stands for a block."""
    execution, minimal = _best_to_map(group), group.members[0].minimal
    got, wrong = execution.verdict.got, execution.verdict.wrong
    if got is None or wrong is None or got.size < 2:
        return []
    shape = got.shape
    rows, columns = _as_matrix(shape)
    down, across = -(-rows // _MAP_ROWS), -(-columns // _MAP_COLUMNS)
    grid = np.full((-(-rows // down), -(-columns // across)), ".")
    row, column = np.divmod(_flat_positions(execution, wrong), columns)
    grid[row // down, column // across] = "x"
    title = f"{'this' if execution is minimal else 'a larger'} result, {list(shape)}"
    return [title + f", {down} by {across} elements a mark" * (down * across > 1), *map("".join, grid)]


def _as_matrix(shape: Shape) -> tuple[int, int]:
    *outer, inner = [size for size in shape if size > 1]
    return math.prod(outer), inner
