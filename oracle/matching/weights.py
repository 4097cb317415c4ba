"""The parameters and buffers of two modules that a check varies or compares."""

import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from enum import Enum
from types import BuiltinFunctionType, FunctionType, MethodType, ModuleType
from typing import Any, NamedTuple

from oracle.matching.modules import Arguments, module_of, stateless, tensors_of
from oracle.matching.nesting import leaves_of
from oracle.targets.conversion import is_torch


class Weight(NamedTuple):
    name: str
    """In the reference."""
    in_function: str
    value: Any
    """It requires a gradient if that is to be checked."""
    varies: bool
    changes: bool


class Weights(NamedTuple):
    passed: list[Weight]
    """They follow the arguments in each call."""
    unread: list[str]
    """Their elements are all alike, and the function ignores them, uses a copy or has other names for them."""


def common_weights(
    function: Callable[..., Any], reference: Callable[..., Any], arguments: Arguments, *, gradients: bool
) -> Weights:
    """The weights that both modules have, and that matter for one of three reasons.

    - All its elements are alike, as in a new norm, and would hide a kernel that skips or misplaces them. It varies.
    - The reference changes it, as a batch norm does its statistics.
    - Its gradient is checked. That of a weight which is left to a layer of `torch.nn` is PyTorch's own work.
    """
    if (mine := module_of(function)) is None or (other := module_of(reference)) is None:
        return Weights([], [])
    ours, theirs = tensors_of(mine), tensors_of(other)
    pairs = dict(_pairs(ours, theirs))
    state = _other_state(mine)
    unpaired = {name: each for name, each in ours.items() if name not in pairs.values()}
    pairs = {name: own for name, own in pairs.items() if _is_float(ours[own])}

    alike = {own: ours[own] for own in pairs.values() if _is_uniform(ours[own])}
    may_keep_copies = alike and (state or _reads_any(function, unpaired, arguments))
    varied = set(_read(function, alike, arguments) if may_keep_copies else alike)
    buffers = {name: each for name, each in other.named_buffers() if name in pairs}
    changed = _changed(reference, buffers, arguments, is_reference=True)
    trained = {own: ours[own] for name, own in pairs.items() if ours[own].requires_grad and theirs[name].requires_grad}
    checked = trained.keys() - _in_stock_layers(function, trained, arguments) if gradients else set()
    if any(map(callable, state)):
        # A closure or a compiled method goes on using the caller's module, where it does not see what a copy is given.
        checked = set(_read(function, {own: ours[own] for own in checked}, arguments))
        own_changes = _changed(function, {pairs[name]: ours[pairs[name]] for name in changed}, arguments)
        changed = {name for name in changed if pairs[name] in own_changes}
    passed = [
        Weight(name, own, ours[own] if own in checked else ours[own].detach(), own in varied, name in changed)
        for name, own in pairs.items()
        if own in varied or name in changed or own in checked
    ]
    uniform = (name for name, each in theirs.items() if _is_float(each) and _is_uniform(each))
    return Weights(passed, [name for name in uniform if pairs.get(name) not in varied])


def _pairs(ours: Mapping[str, Any], theirs: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    """Their name and ours for equal tensors. Where several are equal, the names must be too."""
    for name, tensor in theirs.items():
        if name in ours and _equal(ours[name], tensor):
            yield name, name
            continue
        equal, twins = ([key for key in each if _equal(each[key], tensor)] for each in (ours, theirs))
        if len(equal) == len(twins) == 1:
            yield name, equal[0]


def _equal(a: Any, b: Any) -> bool:
    alike = (a.dtype, a.shape, a.layout) == (b.dtype, b.shape, b.layout)
    return bool(alike and _has_arithmetic(a) and a.cpu().equal(b.cpu()))


def _has_arithmetic(tensor: Any) -> bool:
    """PyTorch has little for a float8 or a sparse tensor."""
    return tensor.layout == sys.modules["torch"].strided and not (tensor.is_floating_point() and tensor.itemsize == 1)


def _is_float(tensor: Any) -> bool:
    return bool(tensor.is_floating_point()) and _has_arithmetic(tensor)


def _is_uniform(tensor: Any) -> bool:
    return bool(tensor.numel() > 1 and tensor.isfinite().all() and (tensor == tensor.flatten()[0]).all())


def _other_state(module: Any) -> list[Any]:
    """The attributes that could hold what it has computed from a weight, as when it folds a batch norm."""
    usual = vars(sys.modules["torch.nn"].Module()).keys()
    attributes = [value for part in module.modules() for name, value in vars(part).items() if name not in usual]
    return [each for _, each in leaves_of("", attributes) if not _is_plain(each)]


def _is_plain(value: Any, depth: int = 2) -> bool:
    """A number, a name, code with no closure, or an object of such settings."""
    torch = sys.modules["torch"]
    if isinstance(value, FunctionType):
        return not value.__closure__
    if callable(value):
        is_method = isinstance(value, MethodType) and module_of(value) is not None  # A copy binds it anew.
        return is_method or isinstance(value, BuiltinFunctionType | type) or type(value).__module__ == "torch._ops"
    if isinstance(value, int | float | str | Enum | ModuleType | torch.dtype | torch.device | None):
        return True
    fields = {} if is_torch(value) else getattr(value, "__dict__", {})
    return bool(depth and fields) and all(_is_plain(each, depth - 1) for _, each in leaves_of("", fields))


def _read(function: Callable[..., Any], weights: Mapping[str, Any], arguments: Arguments) -> Iterator[str]:
    """Those that it reads at each call, so that a NaN in one reaches the result."""
    if not weights:
        return
    call = stateless(function, list(weights))

    def nans(spoilt: str | None) -> int:
        values = [each.detach() * (float("nan") if name == spoilt else 1) for name, each in weights.items()]
        with suppress(Exception):  # The check itself reports a function that raises.
            results = leaves_of("", call(arguments(None), values))
            return sum(int(each.isnan().sum()) for _, each in results if is_torch(each))
        return 0

    usual = nans(None)
    yield from (name for name in weights if nans(name) > usual)


def _reads_any(function: Callable[..., Any], tensors: Mapping[str, Any], arguments: Arguments) -> bool:
    """Of quantized ones, that cannot be told."""
    return not all(map(_is_float, tensors.values())) or any(_read(function, tensors, arguments))


def _changed(
    function: Callable[..., Any], buffers: Mapping[str, Any], arguments: Arguments, *, is_reference: bool = False
) -> set[str]:
    device = "cpu" if is_reference else None
    before, values = ({name: each.detach().to(device, copy=True) for name, each in buffers.items()} for _ in range(2))
    if values:
        with suppress(Exception):
            stateless(function, list(values), is_reference=is_reference)(arguments(device), list(values.values()))
    return {name for name, value in values.items() if not _equal(value, before[name])}


def _in_stock_layers(function: Callable[..., Any], weights: Mapping[str, Any], arguments: Arguments) -> set[str]:
    values, in_layers = {name: each.detach().clone().requires_grad_() for name, each in weights.items()}, set[int]()

    def note(module: Any, _: Any) -> None:
        if str(getattr(module.forward, "__module__", "")).startswith("torch.nn."):  # It may have been patched.
            in_layers.update(map(id, module.parameters(recurse=False)))

    with sys.modules["torch.nn.modules.module"].register_module_forward_pre_hook(note), suppress(Exception):
        stateless(function, list(values))(arguments(None), list(values.values()))
    return {name for name, value in values.items() if id(value) in in_layers}
