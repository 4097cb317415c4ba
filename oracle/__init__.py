"""Checks an implementation of tensor kernels against a reference, bit for bit or within a worked-out bound.

`__all__` is the public surface. Names load on first use, so that a target which imports `Unsupported` starts quickly.
"""

import importlib
from typing import TYPE_CHECKING, Any

from oracle.model.errors import Unsupported, UsageError
from oracle.targets.contract import Declaration

if TYPE_CHECKING:
    from oracle import ops
    from oracle.api import Case, cases, check, converted, load, replay
    from oracle.declare.comparisons import Close, Exact, MixedPrecision, Rounded, Satisfies, Ulp
    from oracle.declare.define import define
    from oracle.declare.kernel import Kernel
    from oracle.declare.parameters import Drawn, Float, Int, MultipleOf, Offsets, OneOf
    from oracle.declare.parameters import TensorType as Tensor
    from oracle.declare.tags import Tags
    from oracle.expect.numpy_rules import erf, sigmoid
    from oracle.fuzz.one_input import fuzz_one_input
    from oracle.generate.strategies import broadcast_shapes, memory_layouts, shapes, tensors
    from oracle.matching.assertion import assert_matches
    from oracle.pytest_plugin import suite
    from oracle.report.printing import Failure, Report
    from oracle.targets.autograd import backward

__all__ = [
    "Case",
    "Close",
    "Declaration",
    "Drawn",
    "Exact",
    "Failure",
    "Float",
    "Int",
    "Kernel",
    "MixedPrecision",
    "MultipleOf",
    "Offsets",
    "OneOf",
    "Report",
    "Rounded",
    "Satisfies",
    "Tags",
    "Tensor",
    "Ulp",
    "Unsupported",
    "UsageError",
    "assert_matches",
    "backward",
    "broadcast_shapes",
    "cases",
    "check",
    "converted",
    "define",
    "erf",
    "fuzz_one_input",
    "load",
    "memory_layouts",
    "ops",
    "replay",
    "shapes",
    "sigmoid",
    "suite",
    "tensors",
]

_HOMES = {
    **dict.fromkeys(("Case", "cases", "check", "converted", "load", "replay"), "api"),
    **dict.fromkeys(("broadcast_shapes", "memory_layouts", "shapes", "tensors"), "generate.strategies"),
    **dict.fromkeys(("Failure", "Report"), "report.printing"),
    **dict.fromkeys(("Close", "Exact", "MixedPrecision", "Rounded", "Satisfies", "Ulp"), "declare.comparisons"),
    **dict.fromkeys(("Drawn", "Float", "Int", "MultipleOf", "Offsets", "OneOf", "Tensor"), "declare.parameters"),
    "Tags": "declare.tags",
    "assert_matches": "matching.assertion",
    "backward": "targets.autograd",
    "define": "declare.define",
    **dict.fromkeys(("erf", "sigmoid"), "expect.numpy_rules"),
    "Kernel": "declare.kernel",
    "fuzz_one_input": "fuzz.one_input",
    "suite": "pytest_plugin",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name == "ops":
            return importlib.import_module("oracle.ops")
        if name not in _HOMES:
            raise AttributeError(f"module 'oracle' has no attribute {name!r}")
        return getattr(importlib.import_module(f"oracle.{_HOMES[name]}"), "TensorType" if name == "Tensor" else name)
