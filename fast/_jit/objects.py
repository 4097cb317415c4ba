"""Python objects as compiled code sees them: addresses of structures whose layout CPython's and NumPy's ABIs fix.

Numba would unbox arrays by type, and compile once for every dtype, rank and layout. This way once is enough.
"""

import ctypes
import importlib
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import NativeValue, box, models, register_model, unbox

from .compiler import native
from .intrinsics import WORD, call_symbol, load, pointer, primitive, record_at

_HEADER = object.__basicsize__
_TYPE, TUPLE_ITEMS, SCALAR_VALUE = _HEADER - 8, tuple.__basicsize__, _HEADER

_ARRAY = np.dtype(
    [
        *[("header", "u1", _HEADER), ("data", "i8"), ("ndim", "i4"), ("shape", "i8"), ("strides", "i8")],
        *[("base", "i8"), ("dtype", "i8"), ("flags", "i4")],
    ],
    align=True,
)
array_at = record_at(_ARRAY)
_DTYPE = np.dtype(
    [
        *[("header", "u1", _HEADER), ("scalar_type", "i8"), ("kind", "u1"), ("code", "u1"), ("order", "u1")],
        *[("number", "i4"), ("flags", "i8"), ("itemsize", "i8")],
    ],
    align=True,
)
dtype_at = record_at(_DTYPE)
C_ARRAY = 0x501
"""The flags C_CONTIGUOUS, ALIGNED and WRITEABLE."""


class _ObjectAddress(types.Integer):  # type: ignore[misc]
    """Passes any object in as its `id`. Passes a new reference out, or None for 0."""


OBJECT_ADDRESS = _ObjectAddress("object_address", bitwidth=64, signed=True)
register_model(_ObjectAddress)(models.IntegerModel)


def _unbox(_: Any, python_object: Any, context: Any) -> Any:
    return NativeValue(context.builder.ptrtoint(python_object, WORD))


def _box(_: Any, address: Any, context: Any) -> Any:
    builder, python = context.builder, context.pyapi
    is_none = builder.icmp_signed("==", address, WORD(0))
    with builder.if_then(is_none):
        python.incref(python.borrow_none())
    return builder.select(is_none, python.borrow_none(), builder.inttoptr(address, python.pyobj))


as_object = primitive(OBJECT_ADDRESS, lambda builder, address: address, 1)
unbox(_ObjectAddress)(_unbox)
box(_ObjectAddress)(_box)


@native
def type_of(python_object: int) -> Any:
    return load(python_object + _TYPE)


@native
def length(list_or_tuple: int) -> Any:
    return load(list_or_tuple + _HEADER)


@native
def list_items(python_list: int) -> Any:
    return load(python_list + _HEADER + 8)


@native
def item(python_tuple: int, index: int) -> Any:
    return load(python_tuple + TUPLE_ITEMS + 8 * index)


@native
def size_along(array: Any, from_last: int) -> Any:
    """As broadcasting sees it: 1 for an axis that the array lacks."""
    return load(array.shape + 8 * (array.ndim - 1 - from_last)) if from_last < array.ndim else 1


@native
def stride_along(array: Any, from_last: int) -> Any:
    """As broadcasting sees it: 0 for an axis of size 1."""
    return load(array.strides + 8 * (array.ndim - 1 - from_last)) if size_along(array, from_last) != 1 else 0


def address_of_empty() -> int:
    """PyArray_Empty, from the table through which C extensions reach NumPy."""
    capsule = importlib.import_module("numpy._core._multiarray_umath")._ARRAY_API
    prototype = ctypes.PYFUNCTYPE(ctypes.POINTER(ctypes.c_int64), ctypes.py_object, ctypes.c_char_p)
    return int(prototype(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, None)[184])


def _call_empty(builder: Any, empty: Any, ndim: Any, shape: Any, dtype: Any) -> Any:
    c_int = ir.IntType(32)
    function = pointer(builder, empty, ir.FunctionType(WORD, [c_int, WORD, WORD, c_int]))
    return builder.call(function, [builder.trunc(ndim, c_int), shape, dtype, c_int(0)])


def _int_value(builder: Any, python_int: Any, otherwise: Any) -> Any:
    overflow = cgutils.alloca_once(builder, ir.IntType(32))
    value = call_symbol(builder, "PyLong_AsLongLongAndOverflow", WORD, python_int, builder.ptrtoint(overflow, WORD))
    return builder.select(cgutils.is_null(builder, builder.load(overflow)), value, otherwise)


int_value = primitive(types.int64, _int_value, 2)
"""The second argument is the answer for an int that does not fit."""
float_value = primitive(
    types.float64, lambda b, address: call_symbol(b, "PyFloat_AsDouble", ir.DoubleType(), address), 1
)
call_empty = primitive(types.int64, _call_empty, 4)
"""Takes over a reference to the dtype. Returns 0, with an exception set, if it fails."""
add_reference = primitive(types.void, lambda b, address: call_symbol(b, "Py_IncRef", None, address), 1)
clear_exception = primitive(types.void, lambda b: call_symbol(b, "PyErr_Clear", None), 0)
release_gil = primitive(types.int64, lambda b: call_symbol(b, "PyEval_SaveThread", WORD), 0)
restore_gil = primitive(types.void, lambda b, state: call_symbol(b, "PyEval_RestoreThread", None, state), 1)
