"""How this package calls Numba: its options and its disk cache."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.extending import register_jitable

F = TypeVar("F", bound=Callable[..., Any])

# Nothing here allocates or raises, which lets the code run without the GIL and without reference counts.
_OPTIONS = {"error_model": "numpy", "boundscheck": False, "fastmath": False, "_nrt": False}


def _source_digest() -> str:
    digest = hashlib.sha256(__name__.encode())  # Cached code names the modules that it came from.
    for path in sorted(Path(__file__).parents[1].rglob("*.py")):
        digest.update(path.read_bytes())
    return digest.hexdigest()[:12]


_DIGEST = _source_digest()


def native(function: F) -> F:
    """Marks a function that only compiled code calls."""
    return cast(F, register_jitable(no_cfunc_wrapper=True, **_OPTIONS)(function))


def entry_point(function: F, signature: Any, *, nogil: bool = False) -> F:
    """Compiles `function` to a builtin. Calling that skips Numba's dispatch on argument types."""

    def build(cache: bool) -> Any:
        return numba.njit(signature, cache=cache, nogil=nogil, **_OPTIONS)(function).get_overload(signature)

    return cast(F, _cached(build, function, function.__name__))


def c_function(function: Callable[..., Any], signature: Any, name: str) -> Any:
    """Compiles `function` with C's calling convention. Its `address` is valid while the returned object lives."""
    return _cached(lambda cache: numba.cfunc(signature, cache=cache, **_OPTIONS)(function), function, name)


def _cached(build: Callable[[bool], Any], function: Callable[..., Any], name: str) -> Any:
    # Numba names cache files after the function. It watches only that function's own source file, and two processes
    # that save different variants under one name can swap them, so each variant of each source gets its own name.
    function.__qualname__ = f"{name}_{_DIGEST}"
    try:
        return build(True)
    except Exception:
        # A cache that is unwritable, full or damaged fails in many ways. Any other error recurs here.
        return build(False)
