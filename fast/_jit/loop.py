"""Generates the loop that applies one operation, in one dtype, to a block."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import reduce
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from .._types import DType, Formula
from .compiler import c_function
from .intrinsics import WORD, count, pointer, store_past_cache
from .reads import Read, read_any, read_dense, read_repeated, read_strided
from .records import BLOCK, LINE
from .vector import Vector, element_type

# In a shorter row, aligning the stores costs more than it saves.
_ALIGN_FROM = 2 * LINE


@dataclass(frozen=True)
class Recipe:
    """`formula` takes `tensors` operands that vary, and then `scalars` 0-d ones."""

    formula: Formula
    tensors: int
    scalars: int
    dtype: DType


# Numba keys its cache on what a function closes over, so a loop closes over its recipe's name only.
_RECIPES: dict[str, Recipe] = {}


def compile_loop(name: str, recipe: Recipe) -> Any:
    """A C function that takes the address of a BLOCK."""
    _RECIPES[name] = recipe

    def loop(block: int) -> None:
        _loop_body(name, block)

    return c_function(loop, types.void(types.int64), name)


@intrinsic(prefer_literal=True)  # type: ignore[untyped-decorator]
def _loop_body(typing_context: Any, name: Any, block: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        _Emitter(builder, _RECIPES[name.literal_value], arguments[1]).emit()
        return context.get_dummy_value()

    return types.void(name, block), generate


class _Emitter:
    """Writes several variants of the loop, each behind the test for the blocks that it suits."""

    def __init__(self, builder: Any, recipe: Recipe, block: Any) -> None:
        self.builder, self.recipe, self.size = builder, recipe, recipe.dtype.itemsize
        self.done = builder.append_basic_block("done")

        def field(name: str, index: int = 0) -> Any:
            assert BLOCK.fields is not None
            return builder.load(pointer(builder, builder.add(block, WORD(BLOCK.fields[name][1] + 8 * index))))

        arrays = range(1 + recipe.tensors)
        self.rows, self.columns, self.stream = field("rows"), field("columns"), field("stream")
        self.starts = [field("start", k) for k in arrays]
        self.row_strides = [field("row_stride", k) for k in arrays]
        self.column_strides = [field("column_stride", k) for k in arrays[1:]]
        self.scalars = [field("start", len(arrays) + k) for k in range(recipe.scalars)]

    def emit(self) -> None:
        wide = LINE // self.size
        for reads in self._common_reads():
            with self._variant(self._suits(reads), self._is(">=", self.columns, wide // 4)):
                with self._variant(self._is("!=", self.stream, 0)):
                    self._each_row(reads, wide, self._streamed_row)
                with self._variant(self._is(">=", self.columns, wide)):
                    self._each_row(reads, wide, self._long_row)
                with self._variant(self._is(">=", self.columns, wide // 2)):
                    self._each_row(reads, wide // 2, self._short_row)
                self._each_row(reads, wide // 4, self._short_row)
        gathered = min(wide, 16)
        with self._variant(self._is(">=", self.columns, gathered)):
            self._each_row([read_any] * self.recipe.tensors, gathered, self._long_row)
        self._each_row([read_strided] * self.recipe.tensors, 1, self._plain_row)
        self.builder.branch(self.done)
        self.builder.position_at_end(self.done)

    def _common_reads(self) -> Iterator[list[Read]]:
        others = self.recipe.tensors - 1
        yield [read_dense, *[read_dense] * others]
        if others:
            yield [read_dense, *[read_repeated] * others]
        if others == 1:
            yield [read_repeated, read_dense]

    def _suits(self, reads: list[Read]) -> Any:
        wanted = [self.size if read is read_dense else 0 for read in reads]
        return reduce(self.builder.and_, map(self._is, ["=="] * len(reads), self.column_strides, wanted))

    def _is(self, relation: str, value: Any, number: int) -> Any:
        return self.builder.icmp_signed(relation, value, WORD(number))

    @contextmanager
    def _variant(self, *conditions: Any) -> Iterator[None]:
        with self.builder.if_then(reduce(self.builder.and_, conditions)):
            yield
            self.builder.branch(self.done)

    def _each_row(self, reads: list[Read], lanes: int, emit_row: Callable[["_Row"], None]) -> None:
        builder, dtype = self.builder, self.recipe.dtype
        kind = ir.VectorType(element_type(dtype), lanes)
        scalars = [read_repeated(builder, kind, address, WORD(0))(WORD(0)) for address in self.scalars]
        with count(builder, WORD(0), self.rows, 1) as row:
            out, *starts = (
                builder.add(start, builder.mul(row, stride))
                for start, stride in zip(self.starts, self.row_strides, strict=True)
            )
            readers = [read(builder, kind, *at) for read, *at in zip(reads, starts, self.column_strides, strict=True)]

            def compute(column: Any) -> Any:
                values = [reader(column) for reader in readers] + scalars
                return self.recipe.formula(*(Vector(builder, dtype, value) for value in values)).value

            emit_row(_Row(out, lanes, compute))

    def _plain_row(self, row: "_Row") -> None:
        with count(self.builder, WORD(0), self.columns, 1) as column:
            self._store(row, column, row.compute(column))

    def _streamed_row(self, row: "_Row") -> None:
        with count(self.builder, WORD(0), self.columns, row.lanes) as column:
            store_past_cache(self.builder, row.compute(column), self._address(row, column))

    def _short_row(self, row: "_Row") -> None:
        with self._ends(row):
            pass

    def _long_row(self, row: "_Row") -> None:
        builder = self.builder
        skew = builder.udiv(builder.urem(row.out, WORD(row.lanes * self.size)), WORD(self.size))
        is_long = self._is(">=", self.columns, _ALIGN_FROM // self.size)
        first = builder.sub(WORD(row.lanes), builder.select(is_long, skew, WORD(0)))
        with self._ends(row) as last, count(builder, first, last, row.lanes) as column:
            self._store(row, column, row.compute(column))

    @contextmanager
    def _ends(self, row: "_Row") -> Iterator[Any]:
        """Covers each end of a row with a whole vector, which may overlap the rest. Yields the second one's column.

        They are computed first and stored last, so that a result that replaces its input is never read back.
        """
        last = self.builder.sub(self.columns, WORD(row.lanes))
        head, tail = row.compute(WORD(0)), row.compute(last)
        yield last
        self._store(row, WORD(0), head)
        self._store(row, last, tail)

    def _store(self, row: "_Row", column: Any, value: Any) -> None:
        self.builder.store(value, pointer(self.builder, self._address(row, column), value.type), align=1)

    def _address(self, row: "_Row", column: Any) -> Any:
        return self.builder.add(row.out, self.builder.mul(column, WORD(self.size)))


@dataclass(frozen=True)
class _Row:
    out: Any
    lanes: int
    compute: Callable[[Any], Any]
    """Emits the result's vector that starts at a column."""
