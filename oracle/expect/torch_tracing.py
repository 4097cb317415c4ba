"""Runs a PyTorch reference, and shows a tracer each operator that reaches PyTorch's dispatcher, backward ones too.

Every float tensor is float64, also where the reference asks for another dtype. Its memory is that of a `Buffer`, so
PyTorch makes views as it always does. `torch_rules` writes the other operators in NumPy, on traced arrays.
"""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import replace
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode  # PyTorch's manual names this module.

from oracle.declare.kernel import Kernel
from oracle.expect import torch_rules
from oracle.expect.estimate import Buffer, Estimate
from oracle.expect.evaluation import native
from oracle.expect.torch_arrays import numpy_dtype, to_numpy, to_torch
from oracle.expect.traced import Traced, Untraceable
from oracle.expect.tracer import Tracer
from oracle.model.tensor import Array, is_float

_VIEWS = {"_unsafe_view", "lift_fresh", "unsafe_split", "unsafe_split_with_sizes", "unsafe_chunk"}
"""Their schemas do not say so."""
_SHAPED_LIKE = ("new_", "empty_like", "zeros_like", "ones_like", "full_like")
"""These read no values of the tensor that they are given."""
_FLOAT64 = np.dtype(np.float64)
_COMPOSITES = torch.nn.functional.rms_norm, torch.rms_norm, torch.nn.functional.scaled_dot_product_attention
"""Each is one operator that works in float32, though the dispatcher shows only its parts."""
_ESCAPES = torch.Tensor.tolist, torch.Tensor.numpy, torch.Tensor.__array__, torch.Tensor.data_ptr


def plain_results(kernel: Kernel, args: Sequence[Any]) -> list[Array]:
    private = native(args, "torch")
    is_wide = {each.dtype for each in args if isinstance(each, np.ndarray) and is_float(each.dtype)} == {_FLOAT64}
    with torch.enable_grad(), _Widened(torch.float32, torch.float16, torch.bfloat16) if is_wide else nullcontext():
        outputs = kernel.results(kernel.reference(*private), private)
    return [to_numpy(each) if isinstance(each, torch.Tensor) else np.asarray(each) for each in outputs]


def traced_results(kernel: Kernel, args: Sequence[Any], tracer: Tracer) -> list[Estimate]:
    with torch.inference_mode(False):  # In that mode, PyTorch does not break composite operators into their parts.
        return _traced_results(kernel, args, tracer)


def _traced_results(kernel: Kernel, args: Sequence[Any], tracer: Tracer) -> list[Estimate]:
    operators = _Operators(tracer)
    private = [
        operators.tensor(Traced.of(tracer, tracer.given(each))) if isinstance(each, np.ndarray) else copy
        for each, copy in ((each, each.copy() if isinstance(each, list) else each) for each in args)
    ]
    floats = (each.dtype for each in args if isinstance(each, np.ndarray) and is_float(each.dtype))
    methods = _Methods(operators, getattr(torch, next(floats, _FLOAT64).name))
    # A compiled reference would hide its steps. The compiler takes seconds to import, so only its users wait for it.
    eager = torch.compiler.set_stance("force_eager") if "torch._dynamo" in sys.modules else nullcontext()
    # Attention then arrives as its products and its softmax, forward and backward.
    with eager, torch.enable_grad(), sdpa_kernel(SDPBackend.MATH), operators, methods:
        outputs = kernel.results(kernel.reference(*private), private)
    return [operators.traced(out).estimate if isinstance(out, torch.Tensor) else tracer.foreign(out) for out in outputs]


def _mapped(function: Callable[[Any], Any], kind: type, value: Any) -> Any:
    if isinstance(value, kind):
        return function(value)
    if isinstance(value, dict):
        return {key: _mapped(function, kind, part) for key, part in value.items()}
    return type(value)(_mapped(function, kind, part) for part in value) if type(value) in (list, tuple) else value


def _tensors(value: Any) -> Iterator[Any]:
    if isinstance(value, torch.Tensor):
        yield value
    elif type(value) in (list, tuple):
        for part in value:
            yield from _tensors(part)


class _Dispatching:
    """PyTorch imports its compiler to wrap this method, if the mode's own class defines it."""

    dispatch: Callable[..., Any]

    def __torch_dispatch__(self, operator: Any, types: Any, args: Any = (), options: Any = None) -> Any:
        return self.dispatch(operator, args, options or {})


class _Operators(_Dispatching, TorchDispatchMode):  # type: ignore[misc]
    def __init__(self, tracer: Tracer) -> None:
        super().__init__()
        self.tracer, self._buffers = tracer, WeakKeyDictionary[Any, Buffer]()

    def tensor(self, x: Traced) -> Any:
        """`x` must be the whole of a buffer that no tensor has yet."""
        tensor = to_torch(x.values)
        self._buffers[tensor.untyped_storage()] = x.buffer
        return tensor

    def traced(self, tensor: Any) -> Traced:
        if tensor.is_complex():
            raise Untraceable
        storage = tensor.untyped_storage()
        if (buffer := self._buffers.get(storage)) is None:
            # A tensor from outside, such as a module's weight, is data as an argument is. Its copy takes any writes.
            memory = self._memory(tensor)
            whole = self.tracer.given(memory) if tensor.dtype.is_floating_point else Estimate(memory)
            buffer = self._buffers[storage] = Buffer(whole)
        whole_values, shape = buffer.whole.value, tuple(tensor.shape)
        if shape == whole_values.shape and tensor.is_contiguous():
            return Traced(self.tracer, buffer, whole_values)
        if 0 in shape:
            return Traced.of(self.tracer, Estimate(np.zeros(shape, whole_values.dtype)))
        size = whole_values.itemsize
        strides = [stride * size for stride in tensor.stride()]
        view: Array = np.ndarray(shape, whole_values.dtype, whole_values, tensor.storage_offset() * size, strides)
        return Traced(self.tracer, buffer, view)

    def _memory(self, tensor: Any) -> Array:
        count = tensor.untyped_storage().nbytes() // tensor.element_size()
        return to_numpy(tensor.detach().as_strided((count,), (1,), 0))

    def dispatch(self, operator: Any, args: Any, options: Any) -> Any:
        name = operator.overloadpacket.__name__
        if operator is torch.ops.aten.view.dtype:
            return self._reinterpreted(args[0], args[1])
        if operator.is_view or name in _VIEWS or torch.Tag.inplace_view in operator.tags:
            return operator(*args, **options)
        tensors = list(_tensors([args, *options.values()]))
        if not tensors or name.startswith(_SHAPED_LIKE):
            return self._made(operator, name, args, options)
        exact = not any(each.dtype.is_floating_point or self.traced(each).estimate.error for each in tensors)
        if exact and name != "_to_copy":
            result = operator(*args, **options)
            if not any(each.dtype.is_floating_point for each in _tensors(result)):
                return result
        target = options.pop("out", None)
        if name.endswith("_") and not name.endswith("__"):
            name, target = name[:-1], args[0]
            operator = getattr(torch.ops.aten, name)
        traced_args, traced_options = _mapped(self.traced, torch.Tensor, (args, options))
        result = torch_rules.apply(name, operator, traced_args, traced_options)
        if target is not None:
            self.traced(target).assign(result.estimate)
            return target
        taken = [self._buffers.get(each.untyped_storage()) for each in tensors]

        def fresh(x: Traced) -> Any:
            if x.values is not x.buffer.whole.value or any(x.buffer is each for each in taken):
                x = x.new(replace(x.estimate, value=x.values.copy()))
            taken.append(x.buffer)
            return self.tensor(x)

        return _mapped(fresh, Traced, result)

    def _made(self, operator: Any, name: str, args: Any, options: Any) -> Any:
        try:
            tensor = operator(*args, **options)
        except RuntimeError:  # The default dtype cannot hold `finfo(x.dtype).min`, which is now float64's.
            tensor = operator(*args, **options | {"dtype": torch.float64})
        if not (isinstance(tensor, torch.Tensor) and tensor.dtype.is_floating_point):
            return tensor
        if tensor.dtype != torch.float64:
            tensor = operator(*args, **options | {"dtype": torch.float64})
        memory = self._memory(tensor)
        if "empty" in name:
            memory.fill(0)
        self._buffers[tensor.untyped_storage()] = Buffer(replace(self.tracer.foreign(memory), value=memory))
        return tensor

    def _reinterpreted(self, tensor: Any, dtype: Any) -> Any:
        """The bits of an integer mean the same here. Those of a float do not, so the whole reference is probed."""
        if tensor.dtype.is_floating_point or self.traced(tensor).estimate.error:
            raise Untraceable
        bits = np.ascontiguousarray(to_numpy(tensor)).view(numpy_dtype(dtype))
        return self.tensor(Traced.of(self.tracer, self.tracer.given(bits)))


class _Widened(TorchFunctionMode):  # type: ignore[misc]
    """Lets a module's weights in these dtypes meet inputs that are now float64."""

    def __init__(self, *dtypes: Any) -> None:
        super().__init__()
        self._narrow = dtypes

    def __torch_function__(self, function: Any, types: Any, args: Any = (), options: Any = None) -> Any:
        try:
            result = function(*args, **options or {})
        except RuntimeError:
            args, options = _mapped(_double, torch.Tensor, (args, options or {}))
            return function(*args, **options)
        # A module such as an LSTM compares the dtypes itself.
        is_weights = isinstance(result, torch.dtype) and args and isinstance(args[0], torch.nn.Parameter)
        return torch.float64 if is_weights and result in self._narrow else result


class _Methods(_Widened):
    """What the dispatcher does not see: a cast back to an argument's dtype, and values that leave PyTorch."""

    def __init__(self, operators: _Operators, dtype: Any) -> None:
        super().__init__(dtype)
        self._operators, self._dtype = operators, dtype

    def __torch_function__(self, function: Any, types: Any, args: Any = (), options: Any = None) -> Any:
        options = options or {}
        if function in _ESCAPES:
            self._operators.tracer.escape(self._operators.traced(args[0]).estimate)
        elif function in (torch.Tensor.to, torch.Tensor.type_as, torch.Tensor.type):
            wanted = (getattr(each, "dtype", each) for each in (*args[1:], *options.values()))
            if args[0].dtype == torch.float64 != self._dtype and any(each is torch.float64 for each in wanted):
                return args[0].to(self._dtype)
        elif function is torch.nn.functional.scaled_dot_product_attention and args:
            # PyTorch's own formula scales both operands by the root, and the bound would allow for two roundings.
            scale = options.get("scale") if options.get("scale") is not None else max(args[0].shape[-1], 1) ** -0.5
            args, options = (args[0] * scale, *args[1:]), options | {"scale": 1.0}
        elif (
            function is torch.nn.functional.rms_norm and self._dtype != torch.float64 and options.get("eps", 0) is None
        ):
            options = options | {"eps": torch.finfo(torch.float32).eps}  # The default follows the dtype.
        if function not in _COMPOSITES:
            return super().__torch_function__(function, types, args, options)
        tracer = self._operators.tracer
        with tracer.fusing():
            args, options = _mapped(_double, torch.Tensor, (args, options))
            result = function(*args, **options)
        buffer = self._operators.traced(result).buffer
        buffer.whole = tracer.handed_back(buffer.whole)
        return result


def _double(tensor: Any) -> Any:
    return tensor.double() if tensor.dtype.is_floating_point else tensor
