"""Values in tuples, lists and dictionaries, as a flat sequence and back."""

from collections.abc import Callable, Iterator
from typing import Any


def leaves_of(name: str, value: Any, in_order: Callable[[Any], Any] = list) -> Iterator[tuple[str, Any]]:
    if not isinstance(value, tuple | list | dict):
        yield name, value
        return
    for at, part in enumerate([value[key] for key in in_order(value)] if isinstance(value, dict) else value):
        yield from leaves_of(f"{name}_{at}", part, in_order)


def rebuilt(value: Any, leaves: Iterator[Any]) -> Any:
    if isinstance(value, dict):
        return {key: rebuilt(part, leaves) for key, part in value.items()}
    if not isinstance(value, tuple | list):
        return next(leaves)
    return getattr(value, "_make", type(value))([rebuilt(part, leaves) for part in value])
