"""Memory for a C kernel's buffers, between two pages that fault when touched."""

import ctypes
import math
import mmap
from typing import Literal

import numpy as np

from oracle.tensor import FILLER, Array, DType, Shape

Side = Literal["before", "after"]

_PAGE = mmap.PAGESIZE
_CANARY_BYTES = 4 * _PAGE
_PROT_NONE = 0


class Arena:
    """Holds one buffer at a time: between canaries, or flush against a guard page."""

    def __init__(self, nbytes: int) -> None:
        self.capacity = nbytes
        usable = -(-(nbytes + 2 * _CANARY_BYTES) // _PAGE) * _PAGE + _PAGE
        pages = np.frombuffer(mmap.mmap(-1, usable + 2 * _PAGE), np.uint8)
        mprotect = ctypes.CDLL(None, use_errno=True).mprotect
        for guard in (pages[:_PAGE], pages[-_PAGE:]):
            if mprotect(ctypes.c_void_p(guard.ctypes.data), ctypes.c_size_t(_PAGE), _PROT_NONE):
                raise OSError(ctypes.get_errno(), "a guard page could not be protected")
        self._bytes = pages[_PAGE:-_PAGE]
        self._start = self._end = 0
        self._canary = FILLER

    def place(self, dtype: DType, shape: Shape, offset: int, against: Side | None, canary: int) -> tuple[Array, int]:
        """A buffer and its address. Unless it lies against a guard, it starts `offset` elements off alignment."""
        nbytes = math.prod(shape) * dtype.itemsize
        starts = {
            None: _CANARY_BYTES + offset * dtype.itemsize % _PAGE,
            "before": 0,
            "after": len(self._bytes) - nbytes,
        }
        self._start, self._end, self._canary = starts[against], starts[against] + nbytes, canary
        for margin in self._margins():
            margin.fill(canary)
        return self._bytes[self._start : self._end].view(dtype).reshape(shape), self._bytes.ctypes.data + self._start

    def damage(self) -> str:
        """Where a canary was overwritten, if one was."""
        before, after = (np.flatnonzero(margin != self._canary) for margin in self._margins())
        if len(after):
            return f"{len(after)} byte(s) written past the end, the farthest {after[-1] + 1} past it"
        if len(before):
            return f"{len(before)} byte(s) written before the start"
        return ""

    def _margins(self) -> tuple[Array, Array]:
        return (
            self._bytes[max(self._start - _CANARY_BYTES, 0) : self._start],
            self._bytes[self._end : self._end + _CANARY_BYTES],
        )
