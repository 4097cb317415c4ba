"""The arguments of one call, and the kernel that they imply."""

import copy
import inspect
import re
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from oracle.declare.comparisons import Comparison, MixedPrecision
from oracle.declare.define import KEYWORDS, define
from oracle.declare.kernel import Kernel
from oracle.declare.parameters import Drawn, OneOf, TensorType
from oracle.expect.evaluation import arguments as plain_arguments
from oracle.expect.evaluation import native
from oracle.expect.solve import solve
from oracle.matching.modules import Arguments, module_of, stateless
from oracle.matching.nesting import leaves_of, rebuilt
from oracle.matching.weights import common_weights
from oracle.model.arguments import Args
from oracle.model.case import Call, Case
from oracle.model.errors import ReferenceFailed, UsageError
from oracle.model.tensor import DTYPE_NAMES, Array, DType, Layout, Tensor, dense_strides, is_float
from oracle.targets import conversion


class Example:
    """The kernel's parameters are the tensors, also those in lists and dictionaries, and the numbers and strings.

    Those weights of two modules that are varied or compared follow them.
    """

    def __init__(self, function: Callable[..., Any], reference: Callable[..., Any], arguments: Sequence[Any]) -> None:
        self._arguments = tuple(arguments)
        named = zip(_names(reference, len(arguments)), arguments, strict=True)
        self._leaves = [pair for name, argument in named for pair in leaves_of(name, argument)]
        gradients = any(getattr(value, "requires_grad", False) for _, value in self._leaves)
        # Integers, such as an embedding's, cannot ask for gradients, so a module in training mode does.
        has_floats = any(conversion.is_torch(value) and value.is_floating_point() for _, value in self._leaves)
        if not has_floats and getattr(module_of(function), "training", False):
            gradients = sys.modules["torch"].is_grad_enabled()
        weights, self.unread_weights = common_weights(function, reference, self._copies, gradients=gradients)
        self._leaves += [(re.sub(r"\W|^(?=\d)", "_", each.name, flags=re.ASCII), each.value) for each in weights]
        values = [value for _, value in self._leaves]
        self.framework = "torch" if any(map(conversion.is_torch, values)) else "numpy"
        tensors = [at for at, value in enumerate(values) if self._is_tensor(value)]
        if not tensors:
            raise UsageError("assert_matches needs a NumPy array or a PyTorch tensor among the arguments")
        others = (at for at, value in enumerate(values) if at in tensors[1:] or _is_attribute(value))
        self._places = [tensors[0], *others]
        self.given: dict[str, Any] = {}
        for at in self._places:
            name = self._leaves[at][0]
            while name in KEYWORDS or name in self.given:
                name += "_"
            self.given[name] = values[at]
        self.inputs: Args = tuple(_copied(n, v) if self._is_tensor(v) else v for n, v in self.given.items())
        self.device = str(getattr(values[tensors[0]], "device", "cpu"))
        self.argument_count = len(self.inputs) - len(weights)
        self.varied_weights = [at for at, each in enumerate(weights, self.argument_count) if each.varies]
        self.is_module = module_of(function) is not None
        self.is_called_twice = self.is_module and not any(each.changes for each in weights) and self._repeats(reference)
        earlier = self._copies if self.is_called_twice else None
        self.target = self._flat(stateless(function, [each.in_function for each in weights], earlier=earlier))
        self._reference = self._flat(stateless(reference, [each.name for each in weights], is_reference=True))

    def _copies(self, device: str | None) -> Any:
        """Of the arguments, on that device or where they are."""
        values = (value for _, value in self._leaves)
        copies = (v.detach().to(device, copy=True) if conversion.is_torch(v) else copy.copy(v) for v in values)
        return rebuilt(self._arguments, copies)

    def _repeats(self, reference: Callable[..., Any]) -> bool:
        """Whether its second call gives what its first does."""

        def results(earlier: Arguments | None) -> list[bytes]:
            returned = stateless(reference, [], is_reference=True, earlier=earlier)(self._copies("cpu"), [])
            return [conversion.as_array(each).tobytes() for _, each in leaves_of("", returned) if each is not None]

        with suppress(Exception):  # `case` says what is wrong with it.
            return results(None) == results(self._copies)
        return False

    def _is_tensor(self, value: Any) -> bool:
        return conversion.is_torch(value) if self.framework == "torch" else isinstance(value, np.ndarray)

    def _flat(self, function: Callable[[Sequence[Any], Sequence[Any]], Any]) -> Callable[..., Any]:
        """The function, taking the kernel's parameters and returning one tensor or a tuple of them."""

        def call(*args: Any) -> Any:
            values = [copy.copy(value) if isinstance(value, np.ndarray) else value for _, value in self._leaves]
            for at, arg in zip(self._places, args, strict=True):
                values[at] = arg
            leaves = iter(values)
            returned = function(rebuilt(self._arguments, leaves), list(leaves))
            results = [value for _, value in leaves_of("", returned, in_order=sorted) if value is not None]
            return results[0] if len(results) == 1 else tuple(results)

        parameters = [inspect.Parameter(name, inspect.Parameter.POSITIONAL_ONLY) for name in self.given]
        vars(call)["__signature__"] = inspect.Signature(parameters)
        return call

    def case(self, name: str, compare: Comparison | None) -> Case:
        """The given call, with its answer."""
        self._reference.__name__ = self.target.__name__ = name
        if (case := solve(Call(self._declaration(compare)(self._reference), self.inputs))).answer.error:
            raise ReferenceFailed(f"the reference failed in float64, with {case.answer.error}: {case.answer.why}")
        return case

    def _declaration(self, compare: Comparison | None) -> Callable[[Any], Kernel]:
        results, mutated = self._observed()
        if not (results or mutated):
            raise UsageError("the reference returns no tensor and changes none, so there is nothing to compare")
        floats = [each.dtype for each in self.inputs if isinstance(each, Tensor) and is_float(each.dtype)]
        dtypes = [result.dtype for result in results]
        if np.float64 in dtypes and np.float64 not in floats:
            dtypes = self._narrowed(dtypes)
        is_wide = {*floats, *filter(is_float, dtypes)} == {np.dtype(np.float64)}
        needs_grad = [name for name, value in self.given.items() if getattr(value, "requires_grad", False)]
        return define(
            **{
                name: _declared(value, mutated=name in mutated)
                for name, value in zip(self.given, self.inputs, strict=True)
            },
            returns=tuple(TensorType("...", [dtype], view=True) for dtype in dtypes) or None,
            compare=compare or MixedPrecision("float64" if is_wide else "float32"),
            framework=self.framework,
            grad=needs_grad if mutated or any(map(is_float, dtypes)) else None,
        )

    def _observed(self) -> tuple[list[Array], set[str]]:
        """What the reference returns, and the arguments that it changes."""
        args = plain_arguments(self.inputs)
        try:
            (results, mutated), (again, _) = (self._run(args) for _ in range(2))
        except Exception as error:
            raise ReferenceFailed(f"the reference failed with {error!r} on the given arguments") from error
        if [each.tobytes() for each in results] != [each.tobytes() for each in again]:
            raise ReferenceFailed("the reference gave two results for the same arguments; does a module need .eval()?")
        with suppress(Exception):  # A step in place, such as relu_, may leave the given values as they are.
            negated = [-each if isinstance(each, np.ndarray) and is_float(each.dtype) else each for each in args]
            mutated |= self._run(negated)[1]
        return results, mutated

    def _run(self, args: Sequence[Any]) -> tuple[list[Array], set[str]]:
        private = native(args, self.framework)
        with np.errstate(all="ignore"):
            returned = self._reference(*private)
        results = [conversion.as_array(each).copy() for each in (returned if type(returned) is tuple else [returned])]
        arrays = (each for each in zip(self.given, args, private, strict=True) if isinstance(each[1], np.ndarray))
        return results, {name for name, old, new in arrays if old.tobytes() != conversion.as_array(new).tobytes()}

    def _narrowed(self, dtypes: list[DType]) -> list[DType]:
        """A reference may work in float64 to be exact. The function may then return the dtype of an argument."""
        with suppress(Exception):
            args = native(plain_arguments(self.inputs), self.framework)
            returned = self.target(*(arg.to(self.device) if conversion.is_torch(arg) else arg for arg in args))
            got = [conversion.as_array(each).dtype for each in (returned if type(returned) is tuple else [returned])]
            floats = [each.dtype for each in self.inputs if isinstance(each, Tensor) and is_float(each.dtype)]
            return [b if a == np.float64 and b in floats else a for a, b in zip(dtypes, got, strict=True)]
        return dtypes


def _names(reference: Callable[..., Any], count: int) -> list[str]:
    names: list[str] = []
    with suppress(TypeError, ValueError):  # Some built-in functions have no signature.
        parameters = inspect.signature(getattr(reference, "forward", None) or reference).parameters.values()
        names = [each.name for each in parameters if each.kind < each.VAR_POSITIONAL]
    return [names[at] if at < len(names) and names[at].isascii() else f"x{at}" for at in range(count)]


def _is_attribute(value: Any) -> bool:
    return type(value) in (bool, float, str) or (type(value) is int and abs(value) < 2**63)


def _copied(name: str, tensor: Any) -> Tensor:
    if conversion.dtype_name(tensor) not in DTYPE_NAMES.values():
        raise UsageError(f"{name} is {tensor.dtype}, and the oracle has only {', '.join(DTYPE_NAMES.values())}")
    array = conversion.as_array(tensor)
    steps = tensor.stride() if conversion.is_torch(tensor) else [step // array.itemsize for step in array.strides]
    is_dense = not array.size or tuple(steps) == dense_strides(array.shape)
    return Tensor.of(array.copy(), Layout(None if is_dense else tuple(steps)))


def _declared(value: Any, *, mutated: bool) -> TensorType | OneOf:
    if not isinstance(value, Tensor):
        return OneOf(value)

    def as_given() -> Any:
        from hypothesis import strategies  # It is slow to import.

        return strategies.just(value.values)

    values = None if is_float(value.dtype) else Drawn(as_given)
    return TensorType(" ".join(map(str, value.shape)), [value.dtype], mutated=mutated, values=values)
