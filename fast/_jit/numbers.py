"""Python numbers as elements of a job's dtype, by the rules of `_checks`. An element is the low bytes of a word."""

from typing import Any

import numpy as np

from .compiler import native
from .objects import dtype_at, float_value, int_value, type_of

NO_INTEGER = -(2**63)
_FLOAT, _SIGNED, _BOOL = map(ord, "fib")
_FLOAT32_MAX = float(np.finfo(np.float32).max)


@native
def integer(table: Any, value: int) -> Any:
    """A plain int that fits int64, or else NO_INTEGER."""
    return int_value(value, NO_INTEGER) if type_of(value) == table.int else NO_INTEGER


@native
def convert(job: Any, table: Any, k: int, value: int) -> bool:
    """Sets `job.element[k]` to a plain float or int that is a valid operand."""
    whole = integer(table, value)
    if dtype_at(job.dtype).kind != _FLOAT:
        job.element[k] = whole
        fits: bool = whole != NO_INTEGER and _lowest(job) <= whole <= _highest(job)
        return fits
    if whole == NO_INTEGER and type_of(value) != table.float:
        return False
    job.element[k] = _float_bits(job, float_value(value) if whole == NO_INTEGER else float(whole))
    return True


@native
def convert_fill(job: Any, table: Any, k: int, value: int) -> bool:
    """Sets `job.element[k]` to a plain float or int that has passed through float32. Declines float16."""
    whole, kind = integer(table, value), dtype_at(job.dtype).kind
    if (whole == NO_INTEGER and type_of(value) != table.float) or job.itemsize == 2:
        return False
    single = np.float64(np.float32(float_value(value) if whole == NO_INTEGER else float(whole)))
    if kind == _FLOAT:
        job.element[k] = _float_bits(job, single)
    elif kind == _BOOL:
        job.element[k] = single != 0
    elif float(_lowest(job)) <= single < -float(_lowest(job)):
        job.element[k] = int(single)
    else:
        return False
    return True


@native
def finite_limit(job: Any, upper: bool) -> Any:
    """Of float32 or an integer dtype."""
    if dtype_at(job.dtype).kind == _FLOAT:
        return _float_bits(job, _FLOAT32_MAX if upper else -_FLOAT32_MAX)
    return _highest(job) if upper else _lowest(job)


@native
def _float_bits(job: Any, number: float) -> Any:
    return np.int64(np.float32(number).view(np.int32)) if job.itemsize == 4 else np.float64(number).view(np.int64)


@native
def _lowest(job: Any) -> Any:
    return -1 << 8 * job.itemsize - 1 if dtype_at(job.dtype).kind == _SIGNED else 0


@native
def _highest(job: Any) -> Any:
    kind = dtype_at(job.dtype).kind
    return ~_lowest(job) if kind == _SIGNED else 1 if kind == _BOOL else (1 << 8 * job.itemsize) - 1
