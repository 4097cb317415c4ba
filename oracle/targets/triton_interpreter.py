"""What Triton's interpreter (TRITON_INTERPRET=1) gets wrong or lacks. A kernel is not blamed for it.

Each limit is found by watching what happens, so it is gone once Triton, or the user, has mended it.
"""

import importlib
import inspect
import os
import sys
from collections.abc import Callable
from functools import cache
from types import FrameType

from oracle.model.outcome import Outcome, Request
from oracle.model.tensor import DTYPE_NAMES

_BFLOAT16 = "Triton's interpreter computes bfloat16 wrongly, so that dtype needs a GPU"
_LIBDEVICE = "the kernel uses libdevice, which Triton's interpreter lacks"
_NO_DRIVER = "Triton asked for a GPU, as its autotuner does"
_OWN_ERRORS = {
    "'float' object has no attribute": (
        "the kernel uses a float argument as a tensor, and Triton's interpreter leaves it a Python float"
    ),
    "All-NaN slice": "Triton's interpreter cannot take the argmax or argmin of a block of NaNs",
}
"""By what its error says."""


def is_on() -> bool:
    return os.environ.get("TRITON_INTERPRET", "").strip().lower() in ("1", "true", "on", "yes", "y")


class Interpreter:
    """Runs the calls of one target, and declines those whose outcome says more of the interpreter than the kernel."""

    def __init__(self, run: Callable[[Request], Outcome]) -> None:
        self._run, self._without_bfloat16 = run, set[str]()

    def run(self, request: Request) -> Outcome:
        dtypes = [*(tensor.dtype for tensor in request.tensors), *(dtype for _, dtype in request.outputs)]
        if "bfloat16" not in map(DTYPE_NAMES.get, dtypes):
            outcome = self._run(request)
        elif request.kernel in self._without_bfloat16:
            return Outcome(unsupported=True, unsent=_BFLOAT16)
        else:
            outcome, was_launched = self._watched(request, _launches)
            if was_launched and not _computes_bfloat16():
                self._without_bfloat16.add(request.kernel)
                return Outcome(unsupported=True, unsent=_BFLOAT16)
        for words, reason in _OWN_ERRORS.items():
            if outcome.error == "InterpreterError" and words in outcome.detail:
                return Outcome(unsupported=True, unsent=reason)
        if outcome.error and (lack := self._watched(request, _lacks)[1]):
            return Outcome(unsupported=True, unsent=lack)
        return outcome

    def _watched(self, request: Request, find: Callable[[FrameType], str]) -> tuple[Outcome, str]:
        """The outcome, and the first thing that `find` says of a Python function as it is entered."""
        found, earlier = "", sys.getprofile()

        def watch(frame: FrameType, event: str, _: object) -> None:
            nonlocal found
            if event == "call" and _module(frame).startswith("triton.") and (found := find(frame)):
                sys.setprofile(None)

        sys.setprofile(watch)
        try:
            outcome = self._run(request)
        finally:
            sys.setprofile(earlier)
        return outcome, found


def _module(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__", ""))


def _launches(frame: FrameType) -> str:
    return "a kernel" if _module(frame).startswith("triton.language") and frame.f_code.co_name != "<module>" else ""


def _lacks(frame: FrameType) -> str:
    """One of Triton's own functions of libdevice is called, directly or through a wrapper; or its driver is."""
    wrapped = (value.__module__ or "" for value in frame.f_locals.values() if inspect.isfunction(value))
    if _module(frame).endswith(".libdevice") or (
        _module(frame).startswith("triton.language") and any(name.endswith(".libdevice") for name in wrapped)
    ):
        return _LIBDEVICE
    return _NO_DRIVER if _module(frame) == "triton.runtime.driver" and not _has_driver() else ""


@cache
def _has_driver() -> bool:
    try:
        return importlib.import_module("triton.runtime").driver.active is not None
    except Exception:
        return False


@cache
def _computes_bfloat16() -> bool:
    try:
        from oracle.targets.triton_probe import computes_bfloat16

        return computes_bfloat16()
    except Exception:
        return False
