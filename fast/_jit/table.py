"""An operation's loops by dtype, and the addresses that cached code cannot hold because they change by process."""

from typing import Any

import numpy as np

from .._types import DType
from .compiler import native
from .intrinsics import record, record_at
from .objects import address_of_empty, array_at, dtype_at, type_of

_TYPE_NUMBERS = np.dtype(np.float16).num + 1
_SWAPPED = ord(np.dtype(np.int32).newbyteorder().byteorder)
_OBJECTS = {
    "ndarray": np.ndarray,
    "float": float,
    "int": int,
    "list": list,
    "tuple": tuple,
    "none": None,
    "true": True,
    "false": False,
}
_TABLE = record(walk=(), pool=(), empty=(), loop=_TYPE_NUMBERS, **dict.fromkeys(_OBJECTS, ()))
table_at = record_at(_TABLE)


class Table:
    def __init__(self, walk: int, pool: int) -> None:
        memory = np.zeros(1, _TABLE)
        self.address, self._fields = memory.ctypes.data, memory[0]
        self._fields["walk"], self._fields["pool"], self._fields["empty"] = walk, pool, address_of_empty()
        for name, python_object in _OBJECTS.items():
            self._fields[name] = id(python_object)

    def add(self, dtype: DType, loop: int) -> None:
        # C has two names for one width of integer, and NumPy a number for each.
        for code in np.typecodes["All"]:
            if np.dtype(code) == dtype:
                self._fields["loop"][np.dtype(code).num] = loop


@native
def adopt_dtype(job: Any, table: Any, x: int) -> bool:
    """Gives the job the dtype of `x` and its loop, if `x` is a plain array and that loop has been compiled."""
    job.walk, job.loop = table.walk, _loop_for(table, x)
    if not job.loop:
        return False
    job.dtype = array_at(x).dtype
    job.itemsize = dtype_at(job.dtype).itemsize
    return True


@native
def is_tensor(job: Any, table: Any, value: int) -> Any:
    """Whether `value` is a plain array of the job's dtype."""
    return _loop_for(table, value) == job.loop


@native
def _loop_for(table: Any, value: int) -> Any:
    """Equal dtypes need not be one object, since unpickling makes a new one, so this goes by number and byte order."""
    if type_of(value) != table.ndarray:
        return 0
    dtype = dtype_at(array_at(value).dtype)
    return table.loop[dtype.number] if 0 <= dtype.number < _TYPE_NUMBERS and dtype.order != _SWAPPED else 0
