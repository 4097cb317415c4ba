"""Calls a `torch.nn.Module` without changing it, and finds the parameters that two modules have in common."""

import copy
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple


class Weight(NamedTuple):
    """A parameter of the reference, and the one that stands for it in the function."""

    name: str
    of_reference: Any
    of_function: Any


def common_weights(function: Callable[..., Any], reference: Callable[..., Any], args: Sequence[Any]) -> list[Weight]:
    """Those that are trained in both and have equal values. Where several are equal, their names decide.

    The gradient of one that the function leaves to a layer of `torch.nn` is PyTorch's own work, and is left out.
    """
    ours, theirs = _trained(function), _trained(reference)
    weights = []
    for name, parameter in theirs.items():
        equal, twins = ([key for key in each if _equal(each[key], parameter)] for each in (ours, theirs))
        if name in equal or len(equal) == len(twins) == 1:
            weights.append(Weight(name, parameter, ours[name if name in equal else equal[0]]))
    if not weights:
        return []
    values, in_layers = [each.of_function.detach().clone() for each in weights], set[int]()

    def note(module: Any, _: Any) -> None:
        if type(module).__module__.startswith("torch.nn."):
            in_layers.update(map(id, module.parameters(recurse=False)))

    with sys.modules["torch.nn.modules.module"].register_module_forward_pre_hook(note), suppress(Exception):
        stateless(function, [each.of_function for each in weights])(args, values)
    return [each for each, value in zip(weights, values, strict=True) if id(value) not in in_layers]


def stateless(
    function: Callable[..., Any], weights: Sequence[Any], *, is_reference: bool = False
) -> Callable[[Sequence[Any], Sequence[Any]], Any]:
    """A function of the arguments, and of tensors that take the place of these parameters.

    Each call of a module, or of its method, starts from the state that it has now. A reference runs on the CPU.
    """
    if (module := _module_of(function)) is None:
        return lambda args, _: function(*args)
    torch = sys.modules["torch"]
    copies = {id(each): each.detach().clone() for each in _attributes(module) if isinstance(each, torch.Tensor)}
    private, replaced = copy.deepcopy((module, list(weights)), _shared(module) | copies)
    if is_reference:
        private = private.cpu().requires_grad_(False)
    shared = _shared(private) | {id(each): each for each in private.parameters()}
    buffers = [each for each in (*private.buffers(), *_attributes(private)) if isinstance(each, torch.Tensor)]

    def call(args: Sequence[Any], values: Sequence[Any]) -> Any:
        given = dict(zip(map(id, replaced), values, strict=True))
        fresh = copy.deepcopy(private, shared | {id(each): each.clone() for each in buffers} | given)
        return (fresh if module is function else getattr(fresh, function.__name__))(*args)

    return call


def _module_of(function: Callable[..., Any]) -> Any:
    torch, owner = sys.modules.get("torch"), getattr(function, "__self__", function)
    return owner if torch and isinstance(owner, torch.nn.Module) else None


def _trained(function: Callable[..., Any]) -> dict[str, Any]:
    module = _module_of(function)
    return {} if module is None else {name: each for name, each in module.named_parameters() if each.requires_grad}


def _equal(a: Any, b: Any) -> bool:
    return bool(a.is_floating_point() and (a.dtype, a.shape) == (b.dtype, b.shape) and a.cpu().equal(b.cpu()))


def _attributes(module: Any) -> Iterator[Any]:
    return (value for part in module.modules() for value in vars(part).values())


def _shared(module: Any) -> dict[int, Any]:
    """As a memo for `deepcopy`: the attributes that cannot be copied, such as a compiled extension."""
    torch = sys.modules["torch"]
    copied = torch.Tensor, torch.nn.Module, dict, list, set, tuple
    others = (each for each in _attributes(module) if not isinstance(each, copied))
    return {id(each): each for each in others if not isinstance(getattr(each, "__self__", None), torch.nn.Module)}
