"""The formats that a kernel works in."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from oracle.expect.estimate import Format, format_of
from oracle.model.tensor import DType, finfo, is_float

BASIC_UNITS, OTHER_UNITS = 4, 8
"""The error of `+ - * /` and of any other function, in units. A kernel may multiply by a reciprocal, scale before it
subtracts or take exp2 for exp, and its exp or tanh may be off by a few steps."""


class Precision(NamedTuple):
    unit: float
    """The unit roundoff of its arithmetic."""
    tiny: float
    """Below this, its arithmetic may flush a value to zero."""
    max: float
    """Above this, its arithmetic may overflow. That leaves room for a factor such as log2(e)."""
    storage: Format | None = None
    """A narrower format, in which it may keep any intermediate value."""
    flushes: bool = False
    """It may also read and store subnormals as zeros."""
    tf32: bool = False

    @classmethod
    def of(
        cls, accumulate: DType, stored_in: Iterable[DType] = (), *, flushes: bool = False, tf32: bool = False
    ) -> "Precision":
        """No kernel keeps intermediate values in a float8, unless its reference casts to one."""
        limits = finfo(accumulate)
        narrow = [
            format_of(dtype, flushes=flushes)
            for dtype in stored_in
            if is_float(dtype) and dtype.itemsize > 1 and finfo(dtype).eps > limits.eps
        ]
        storage = None
        if narrow:
            units, floors, tops = zip(*narrow, strict=True)
            storage = Format(max(units), max(floors), min(*tops, limits.max / 4))
        # In float64 the reference rounds as coarsely as the kernel, and their errors add.
        unit = limits.eps if accumulate.itemsize == 8 else limits.eps / 2
        return cls(unit, limits.tiny, limits.max / 4, storage, flushes, tf32)

    @classmethod
    def of_range(cls, dtype: DType, flushes: bool, tf32: bool) -> "Precision":
        """For where the user says how far rounding may go. Only the range of the dtype counts."""
        return cls(2.0**-80, finfo(dtype).tiny * flushes, finfo(dtype).max / 4, None, flushes, tf32)

    def without_overflow(self) -> "Precision":
        top = finfo(np.dtype(np.float64)).max / 4
        return self._replace(max=top, storage=self.storage and self.storage._replace(max=top))

    @property
    def storage_unit(self) -> float:
        return self.storage.unit if self.storage else 0.0

    def pending(self, *, wide: bool) -> Format:
        """What may happen to a computed value before its next use."""
        if self.storage is None:
            return Format(0, 0, self.max)
        return self.storage._replace(max=self.max) if wide else self.storage
