"""The values that an operation's formula computes with.

Numba widens narrow integers to 64 bits and leaves vectorizing to chance. Each operator here emits one LLVM vector
instruction of the dtype's own width instead, with no fast-math flag, so nothing is fused or reordered.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from llvmlite import ir

from .._types import DType


def element_type(dtype: DType) -> Any:
    if dtype.kind == "f" and dtype.itemsize > 2:
        return ir.FloatType() if dtype.itemsize == 4 else ir.DoubleType()
    return ir.IntType(8 * dtype.itemsize)  # float16 is only ever copied


@dataclass(frozen=True)
class Vector:
    builder: Any
    dtype: DType
    value: Any

    def __add__(self, other: Vector) -> Vector:
        add = self.builder.fadd if self.dtype.kind == "f" else self.builder.add
        return self._with(add(self.value, other.value))

    def __mul__(self, other: Vector) -> Vector:
        """Integers wrap."""
        multiply = self.builder.fmul if self.dtype.kind == "f" else self.builder.mul
        return self._with(multiply(self.value, other.value))

    def __lt__(self, other: Vector) -> Mask:
        """False for NaN."""
        compare = {"f": self.builder.fcmp_ordered, "i": self.builder.icmp_signed}
        return Mask(compare.get(self.dtype.kind, self.builder.icmp_unsigned)("<", self.value, other.value))

    def __and__(self, other: Vector) -> Vector:
        return self._with(self.builder.and_(self._bits(), other._bits()))

    def __or__(self, other: Vector) -> Vector:
        return self._with(self.builder.or_(self._bits(), other._bits()))

    def __xor__(self, other: Vector) -> Vector:
        return self._with(self.builder.xor(self._bits(), other._bits()))

    def __invert__(self) -> Vector:
        return self ^ self.constant(1 if self.dtype.kind == "b" else -1)

    def __lshift__(self, count: Vector) -> Vector:
        """Like `>>`, meaningless in a lane whose count is not `below` the width."""
        return self._with(self.builder.shl(self.value, count.value))

    def __rshift__(self, count: Vector) -> Vector:
        """Shifts in zeros, whatever the dtype."""
        return self._with(self.builder.lshr(self.value, count.value))

    @property
    def width(self) -> int:
        return 8 * self.dtype.itemsize

    def below(self, limit: int) -> Mask:
        """`0 <= self < limit`."""
        return Mask(self.builder.icmp_unsigned("<", self.value, self.constant(limit).value))

    def constant(self, number: int) -> Vector:
        return self._with(self.value.type([number] * self.value.type.count))

    def _bits(self) -> Any:
        """Any nonzero bool byte becomes 1."""
        if self.dtype.kind != "b":
            return self.value
        return self.below(1).select(self, self.constant(1)).value

    def _with(self, value: Any) -> Vector:
        return Vector(self.builder, self.dtype, value)


@dataclass(frozen=True)
class Mask:
    value: Any

    def select(self, if_true: Vector, if_false: Vector) -> Vector:
        return Vector(if_true.builder, if_true.dtype, if_true.builder.select(self.value, if_true.value, if_false.value))
