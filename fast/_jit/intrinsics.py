"""What Numba's Python subset lacks: raw memory, atomics and C calls. Every address is an int64."""

import platform
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import NativeValue, intrinsic, models, register_model, unbox

from .._types import DType

WORD = ir.IntType(64)
_INT = ir.IntType(32)
_BYTE = ir.IntType(8)
_VOID = ir.VoidType()
_X86 = platform.machine().lower() in ("x86_64", "amd64")
_ARM = platform.machine().lower() in ("aarch64", "arm64")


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
    )
    return intrinsic(typers[arity])


def pointer(builder: Any, address: Any, pointee: Any = WORD) -> Any:
    return builder.inttoptr(address, pointee.as_pointer())


def record_at(layout: DType) -> Any:
    """A function that views the memory at an address as a record with this layout."""
    memory = ir.ArrayType(_BYTE, layout.itemsize)
    return primitive(numba.from_dtype(layout), lambda builder, address: pointer(builder, address, memory), 1)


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


def _call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), arguments)


def _compare_and_swap(builder: Any, address: Any, expected: Any, new: Any) -> Any:
    return builder.extract_value(builder.cmpxchg(pointer(builder, address), expected, new, "acq_rel", "acquire"), 1)


def _pause(builder: Any) -> None:
    if _X86:
        _call(builder, "llvm.x86.sse2.pause", _VOID)
    elif _ARM:
        _call(builder, "llvm.aarch64.isb", _VOID, _INT(15))  # ARM's own `yield` does not wait at all


def _store_fence(builder: Any) -> None:
    # On x86 LLVM may lower a fence to a locked instruction, which is not promised to order non-temporal stores.
    if _X86:
        _call(builder, "llvm.x86.sse.sfence", _VOID)
    builder.fence("release")


def _copy(builder: Any, to: Any, source: Any, size: Any) -> None:
    cgutils.raw_memcpy(builder, pointer(builder, to, _BYTE), pointer(builder, source, _BYTE), size, 1)


def _call_loop(builder: Any, loop: Any, block: Any) -> None:
    builder.call(pointer(builder, loop, ir.FunctionType(_VOID, [WORD])), [block])


def _acquire_lock(builder: Any, lock: Any, microseconds: Any) -> None:
    _call(builder, "PyThread_acquire_lock_timed", _INT, lock, microseconds, _INT(0))


class _ObjectAddress(types.Integer):  # type: ignore[misc]
    """The type of a parameter that takes any Python object, and that compiled code sees as its `id`."""


register_model(_ObjectAddress)(models.IntegerModel)
unbox(_ObjectAddress)(lambda _, python_object, context: NativeValue(context.builder.ptrtoint(python_object, WORD)))
OBJECT_ADDRESS = _ObjectAddress("object_address", bitwidth=64, signed=True)

load = primitive(types.int64, lambda b, address: b.load(pointer(b, address)), 1)
load_int32 = primitive(types.int64, lambda b, address: b.sext(b.load(pointer(b, address, _INT)), WORD), 1)
copy_bytes = primitive(types.void, _copy, 3)
call_loop = primitive(types.void, _call_loop, 2)

atomic_load = primitive(types.int64, lambda b, address: b.load_atomic(pointer(b, address), "acquire", 8), 1)
atomic_add = primitive(types.int64, lambda b, address, n: b.atomic_rmw("add", pointer(b, address), n, "monotonic"), 2)
atomic_swap = primitive(types.int64, lambda b, address, n: b.atomic_rmw("xchg", pointer(b, address), n, "acq_rel"), 2)
compare_and_swap = primitive(types.boolean, _compare_and_swap, 3)
pause = primitive(types.void, _pause, 0)
store_fence = primitive(types.void, _store_fence, 0)

# CPython's locks need no GIL, and are the one way to sleep and wake that every platform offers under one name.
acquire_lock = primitive(types.void, _acquire_lock, 2)
release_lock = primitive(types.void, lambda b, lock: _call(b, "PyThread_release_lock", _VOID, lock), 1)
release_gil = primitive(types.int64, lambda b: _call(b, "PyEval_SaveThread", WORD), 0)
restore_gil = primitive(types.void, lambda b, state: _call(b, "PyEval_RestoreThread", _VOID, state), 1)
