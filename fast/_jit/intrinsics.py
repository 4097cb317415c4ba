"""What Numba's Python subset lacks: raw memory, atomics and C calls. Every address is an int64."""

import platform
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import intrinsic

from .._types import DType

WORD = ir.IntType(64)
_INT = ir.IntType(32)
_BYTE = ir.IntType(8)
_VOID = ir.VoidType()
_X86 = platform.machine().lower() in ("x86_64", "amd64")
_ARM = platform.machine().lower() in ("aarch64", "arm64")

WINDOW = 64 if "+avx512vbmi" in cpu_target.target_context.codegen().magic_tuple()[2].split(",") else 16
"""The most bytes that one instruction can put in any order. Numba keys its cache on the same list of CPU features."""


def primitive(result: Any, emit: Callable[..., Any], arity: int) -> Any:
    """A function of `arity` int64s for compiled code to call. `emit(builder, *arguments)` writes its IR."""

    def typed(*_: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            value = emit(builder, *arguments)
            return context.get_dummy_value() if result is types.void else value

        return result(*[types.int64] * arity), generate

    # Numba reads the number of arguments from the signature of the typing function.
    typers = (
        lambda context: typed(),
        lambda context, a: typed(),
        lambda context, a, b: typed(),
        lambda context, a, b, c: typed(),
        lambda context, a, b, c, d: typed(),
        lambda context, a, b, c, d, e: typed(),
    )
    return intrinsic(typers[arity])


def pointer(builder: Any, address: Any, pointee: Any = WORD) -> Any:
    return builder.inttoptr(address, pointee.as_pointer())


def shuffle(builder: Any, first: Any, second: Any, lanes: list[int]) -> Any:
    return builder.shuffle_vector(first, second, ir.VectorType(_INT, len(lanes))(lanes))


@contextmanager
def count(builder: Any, start: Any, stop: Any, step: int) -> Iterator[Any]:
    """Emits `for index in range(start, stop, step)`. LLVM may not unroll it: that slows short rows and compiling."""
    before = builder.block
    test, body, after = (builder.append_basic_block() for _ in range(3))
    builder.branch(test)
    builder.position_at_end(test)
    index = builder.phi(WORD)
    index.add_incoming(start, before)
    builder.cbranch(builder.icmp_signed("<", index, stop), body, after)
    builder.position_at_end(body)
    yield index
    index.add_incoming(builder.add(index, WORD(step), flags=["nsw"]), builder.block)
    # A loop's hints must refer to themselves, which llvmlite can only be told afterwards.
    hints = builder.module.add_metadata([f"loop {len(builder.module.metadata)}"])
    hints.operands = (hints, builder.module.add_metadata(["llvm.loop.unroll.disable"]))
    builder.branch(test).set_metadata("llvm.loop", hints)
    builder.position_at_end(after)


def record_at(layout: DType) -> Any:
    """A function that views the memory at an address as a record with this layout."""
    memory = ir.ArrayType(_BYTE, layout.itemsize)
    return primitive(numba.from_dtype(layout), lambda builder, address: pointer(builder, address, memory), 1)


def field_address(layout: DType, name: str) -> Any:
    """A function that gives the address of a field in a record with this layout."""
    assert layout.fields is not None
    offset = WORD(layout.fields[name][1])

    def typed(context: Any, record: Any) -> Any:
        return types.int64(record), lambda _, builder, __, values: builder.add(
            builder.ptrtoint(values[0], WORD), offset
        )

    return intrinsic(typed)


def stack_space(layout: DType) -> Any:
    """A function that reserves uninitialised room for a record in its caller's frame, and returns the address."""

    def emit(builder: Any) -> Any:
        with builder.goto_entry_block():
            space = builder.alloca(ir.ArrayType(_BYTE, layout.itemsize))
        space.align = 64
        return builder.ptrtoint(space, WORD)

    return primitive(types.int64, emit, 0)


def record(**fields: int | tuple[int, ...]) -> DType:
    """A layout of int64 fields. Each keyword gives a field's shape."""
    return np.dtype([(name, np.int64, shape) for name, shape in fields.items()], align=True)


def call_symbol(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    signature = ir.FunctionType(result or _VOID, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), arguments)


def _compare_and_swap(builder: Any, address: Any, expected: Any, new: Any) -> Any:
    return builder.extract_value(builder.cmpxchg(pointer(builder, address), expected, new, "acq_rel", "acquire"), 1)


def _pause(builder: Any) -> None:
    if _X86:
        call_symbol(builder, "llvm.x86.sse2.pause", None)
    elif _ARM:
        call_symbol(builder, "llvm.aarch64.isb", None, _INT(15))  # ARM's own `yield` does not wait at all


def _store_fence(builder: Any) -> None:
    # On x86 LLVM may lower a fence to a locked instruction, which is not promised to order non-temporal stores.
    if _X86:
        call_symbol(builder, "llvm.x86.sse.sfence", None)
    else:
        builder.fence("release")


def _copy(builder: Any, to: Any, source: Any, size: Any) -> None:
    cgutils.raw_memcpy(builder, pointer(builder, to, _BYTE), pointer(builder, source, _BYTE), size, 1)


def store_past_cache(builder: Any, value: Any, address: Any) -> None:
    """`value` is one cache line, and `address` the start of one."""
    store = builder.store(value, pointer(builder, address, value.type), align=64)
    store.set_metadata("nontemporal", builder.module.add_metadata([_INT(1)]))


def _stream_line(builder: Any, to: Any, source: Any) -> None:
    store_past_cache(builder, builder.load(pointer(builder, source, ir.VectorType(WORD, 8)), align=64), to)


def _prefetch(builder: Any, address: Any) -> None:
    for_reading, into_every_cache, data = _INT(0), _INT(3), _INT(1)
    call_symbol(
        builder, "llvm.prefetch.p0", None, pointer(builder, address, _BYTE), for_reading, into_every_cache, data
    )


def _permute(builder: Any, to: Any, source: Any, order: Any) -> None:
    # LLVM knows this pattern, and makes it one instruction where the CPU has one.
    kind = ir.VectorType(_BYTE, WINDOW)
    window, indices = (builder.load(pointer(builder, address, kind), align=1) for address in (source, order))
    indices, permuted = builder.and_(indices, kind([WINDOW - 1] * WINDOW)), kind(ir.Undefined)
    for lane in map(_INT, range(WINDOW)):
        byte = builder.extract_element(window, builder.extract_element(indices, lane))
        permuted = builder.insert_element(permuted, byte, lane)
    builder.store(permuted, pointer(builder, to, kind), align=1)


def _call_address(builder: Any, function: Any, *arguments: Any) -> None:
    builder.call(pointer(builder, function, ir.FunctionType(_VOID, [WORD] * len(arguments))), arguments)


def _acquire_lock(builder: Any, lock: Any, microseconds: Any) -> None:
    call_symbol(builder, "PyThread_acquire_lock_timed", _INT, lock, microseconds, _INT(0))


load = primitive(types.int64, lambda b, address: b.load(pointer(b, address)), 1)
store = primitive(types.void, lambda b, address, word: b.store(word, pointer(b, address), align=1), 2)
copy_bytes = primitive(types.void, _copy, 3)
stream_line = primitive(types.void, _stream_line, 2)
prefetch = primitive(types.void, _prefetch, 1)
"""Any address will do: it never faults."""
permute = primitive(types.void, _permute, 3)
"""`to[i] = source[order[i] % WINDOW]` for each `i` below WINDOW."""
call_hook = primitive(types.void, _call_address, 1)
call_loop = primitive(types.void, _call_address, 2)
call_walk = primitive(types.void, _call_address, 5)

atomic_load = primitive(types.int64, lambda b, address: b.load_atomic(pointer(b, address), "acquire", 8), 1)
atomic_add = primitive(types.int64, lambda b, address, n: b.atomic_rmw("add", pointer(b, address), n, "monotonic"), 2)
atomic_swap = primitive(types.int64, lambda b, address, n: b.atomic_rmw("xchg", pointer(b, address), n, "acq_rel"), 2)
compare_and_swap = primitive(types.boolean, _compare_and_swap, 3)
pause = primitive(types.void, _pause, 0)
store_fence = primitive(types.void, _store_fence, 0)

# CPython's locks need no GIL, and are the one way to sleep and wake that every platform offers under one name.
acquire_lock = primitive(types.void, _acquire_lock, 2)
release_lock = primitive(types.void, lambda b, lock: call_symbol(b, "PyThread_release_lock", None, lock), 1)
