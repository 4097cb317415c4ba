"""Ways to make one call, with everything that a caller would do once already done."""

import inspect
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple, Protocol

import numpy as np

from oracle.declaration import Declaration
from oracle.errors import Unsupported
from oracle.frameworks.translate import Array


class Idiom(NamedTuple):
    name: str
    call: Callable[[], Any]
    """What is timed. It returns only when the result is complete."""
    read: Callable[[Any], Any] = np.asarray
    """From what `call` returned to an array."""


class Idioms(Protocol):
    def __call__(self, target: Any, kernel: str, args: Sequence[Any], out: Array | None) -> Iterator[Idiom]:
        """Yield the idioms of a call: those that write to `out`, or without it those that allocate."""


def converted(target: Any, args: Sequence[Any]) -> list[Any]:
    """The arguments with each array in the target's own tensor type."""
    convert = getattr(target, "DECLARATION", Declaration()).convert
    return [convert(arg) if convert and isinstance(arg, np.ndarray) else arg for arg in args]


def takes_out(function: Callable[..., Any]) -> bool:
    try:
        return "out" in inspect.signature(function).parameters
    except ValueError:  # An extension function need not publish a signature.
        return False


def plain(target: Any, kernel: str, args: Sequence[Any], out: Array | None) -> Iterator[Idiom]:
    """The target's own function, called as the oracle calls it."""
    function = getattr(target, kernel, None)
    if function is None:
        raise Unsupported("not implemented")
    read = getattr(target, "DECLARATION", Declaration()).read or np.asarray
    if out is None:
        yield Idiom("plain", partial(function, *converted(target, args)), read)
    elif takes_out(function):
        *tensors, own_out = converted(target, [*args, out])
        yield Idiom("plain", partial(function, *tensors, out=own_out), lambda _: read(own_out))
