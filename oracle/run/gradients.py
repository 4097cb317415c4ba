"""Which gradients a run checks: those that a target has, and that the reference can give."""

import importlib.util
import inspect
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from oracle.declare.gradients import GradientKernel
from oracle.declare.kernel import Kernel
from oracle.declare.solver import plain_sizes
from oracle.expect.solve import solve
from oracle.generate.data import realize
from oracle.generate.space import Space
from oracle.model.case import Case
from oracle.run.definitions import space_of
from oracle.run.executor import Executor
from oracle.run.options import Options
from oracle.targets.autograd import NO_GRADIENT

_SIZES = (3, 16, 128)
_MOST_ELEMENTS = 2**15


def function_stands_for(target: object, options: Options) -> list[str]:
    """The named kernels. If a gradient is among them, a target that is one function may be its forward pass."""

    def stands_for(kernel: Kernel) -> str:
        if not (isinstance(kernel, GradientKernel) and callable(target) and _takes(target, kernel.forward)):
            return kernel.name
        gets_torch = kernel.target_framework == "torch" or "torch" in options.declare.values() or options.hooks
        return kernel.forward.name if gets_torch or not _takes(target, kernel) else kernel.name

    return list(dict.fromkeys(stands_for(options.kernels[name]) for name in options.named))


def _takes(function: Callable[..., Any], kernel: Kernel) -> bool:
    try:
        inspect.signature(function).bind(*kernel.params)
    except TypeError:
        return False
    except ValueError:  # Some built-in functions have no signature.
        pass
    return True


def why_no_gradient(executor: Executor) -> str:
    """Why this target's `GradientKernel` cannot be checked, or nothing."""
    kernel, capabilities = executor.kernel, executor.target.handle.capabilities
    if not executor.contract.grad:
        return "its contract says grad=false"
    if not (executor.uses_autograd or kernel.name in capabilities.kernels):
        return f"it has no function {kernel.name}" + ", and returns no PyTorch tensors" * (not capabilities.is_c)
    if not importlib.util.find_spec("torch"):
        return "the reference's gradients come from PyTorch, which is not installed"
    examples = [case for case in executor.options.examples if case.kernel is kernel]
    cases, reason = examples or _plain_cases(space_of(kernel)), ""
    for case in cases if executor.uses_autograd else ():
        outcome = executor.call_once(case)
        if outcome.symptom == NO_GRADIENT:
            reason = f"it is forward-only: {outcome.detail}"
        elif outcome.outputs or outcome.symptom:
            return ""
    return reason


def _plain_cases(space: Space) -> Iterator[Case]:
    """A kernel may decline some sizes, or go another way for them."""
    kernel = space.kernel
    for size in _SIZES:
        for dtype in kernel.dtypes:
            plan = space.plain_plan(plain_sizes(kernel.signature, size), np.dtype(dtype))
            if size == _SIZES[0] or plan.size <= _MOST_ELEMENTS:
                yield solve(realize(kernel, plan))
