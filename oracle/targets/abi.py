"""The C ABI, once for ctypes and once as a header."""

import ctypes
from collections.abc import Iterable, Mapping
from importlib import resources
from string import Template

from oracle.kernel import Kernel, Param
from oracle.tensor import DTYPE_NAMES

PREFIX = "ko_"
OK, INVALID, UNSUPPORTED = 0, 1, 2
DTYPE_CODES = {dtype: code for code, dtype in enumerate(DTYPE_NAMES)}

C_TYPES: Mapping[Param, str] = {
    "tensor": "const ko_tensor *",
    "scalar": "const ko_tensor *",
    "int": "int64_t ",
    "float": "double ",
    "bool": "int32_t ",
    "str": "const char *",
    "ints": "const ko_ints *",
}


class CTensor(ctypes.Structure):
    _fields_ = (
        ("data", ctypes.c_void_p),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("size", ctypes.c_int64),
        ("rank", ctypes.c_int32),
        ("dtype", ctypes.c_int32),
    )


class CInts(ctypes.Structure):
    _fields_ = (("data", ctypes.POINTER(ctypes.c_int64)), ("count", ctypes.c_int64))


def prototype(kernel: Kernel) -> str:
    params = ", ".join(C_TYPES[param] + name for name, param in kernel.params.items())
    return f"int32_t {PREFIX}{kernel.name}({params}, const ko_tensor *out)"


def header(kernels: Iterable[Kernel]) -> str:
    return Template((resources.files("oracle") / "templates" / "kernel_oracle.h.in").read_text()).substitute(
        dtypes=",\n".join(f"    KO_{DTYPE_NAMES[dtype].upper()} = {code}" for dtype, code in DTYPE_CODES.items()),
        prototypes="\n".join(prototype(kernel) + ";" for kernel in kernels),
    )
