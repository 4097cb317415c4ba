"""Calls a `torch.nn.Module` without changing it."""

import copy
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any

Arguments = Callable[[str | None], Sequence[Any]]
"""New copies of the call's arguments, on that device or where they are."""


def stateless(
    function: Callable[..., Any], names: Sequence[str], *, is_reference: bool = False, earlier: Arguments | None = None
) -> Callable[[Sequence[Any], Sequence[Any]], Any]:
    """A function of the arguments, and of tensors that take the place of the parameters or buffers of these names.

    Each call of a module, or of its method, starts from the state that it has now. A reference runs on the CPU.
    With `earlier`, the module is first called on those arguments, so that what it keeps between calls shows.
    """
    if (module := module_of(function)) is None:
        return lambda args, _: function(*args)
    torch = sys.modules["torch"]
    copies = {id(each): each.detach().clone() for each in _attributes(module) if isinstance(each, torch.Tensor)}
    private = copy.deepcopy(module, _shared(module) | copies)
    if is_reference:
        private = private.cpu().requires_grad_(False)
    replaced = list(map(tensors_of(private).__getitem__, names))
    shared = _shared(private) | {id(each): each for each in private.parameters()}
    buffers = [each for each in (*private.buffers(), *_attributes(private)) if isinstance(each, torch.Tensor)]

    def call(args: Sequence[Any], values: Sequence[Any]) -> Any:
        given = dict(zip(map(id, replaced), values, strict=True))
        fresh = copy.deepcopy(private, shared | {id(each): each.clone() for each in buffers} | given)
        bound = fresh if module is function else getattr(fresh, function.__name__)
        if earlier:
            with suppress(Exception):  # They may lie outside the function's contract.
                bound(*earlier("cpu" if is_reference else None))
        return bound(*args)

    return call


def module_of(function: Callable[..., Any]) -> Any:
    torch, owner = sys.modules.get("torch"), getattr(function, "__self__", function)
    return owner if torch and isinstance(owner, torch.nn.Module) else None


def tensors_of(module: Any) -> dict[str, Any]:
    """Its parameters and buffers, by name."""
    return dict(module.named_parameters()) | dict(module.named_buffers())


def _attributes(module: Any) -> Iterator[Any]:
    return (value for part in module.modules() for value in vars(part).values())


def _shared(module: Any) -> dict[int, Any]:
    """As a memo for `deepcopy`: the attributes that cannot be copied, such as a compiled extension."""
    torch = sys.modules["torch"]
    copied = torch.Tensor, torch.nn.Module, dict, list, set, tuple
    others = (each for each in _attributes(module) if not isinstance(each, copied))
    return {id(each): each for each in others if not isinstance(getattr(each, "__self__", None), torch.nn.Module)}
