"""The options that several commands share."""

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from oracle.targets.supervised import Limits

TARGET_HELP = "A built-in name (fast, torch, ...), a module, a .py, .c or .cpp file, a library or exec:COMMAND."

Keywords = dict[str, Any]
"""For `Options.of`."""

Kernels = Annotated[list[str] | None, Option("--kernel", "-k", metavar="KERNEL", help="Only this kernel. Repeatable.")]
Seed = Annotated[int | None, Option(min=0, help="The same seed gives the same cases. Random by default.")]
Jobs = Annotated[
    str, Option(metavar="N|auto", help="Share the work among processes, each with its own copy of the target.")
]
Allow = Annotated[
    list[str] | None,
    Option(metavar="X", help="Accept flush-subnormals, signed-zero, nan-to-bound, tf32 or ulp=N. Repeatable."),
]
Declare = Annotated[
    list[str] | None,
    Option(
        metavar="KEY=VALUE",
        help="The target's contract: dtypes, ranks, dense, align, over-read, in-place, overwrites, validates, empty, "
        "out, framework, grad or allow; "
        "and for C, call, include, cflags or scratch. "
        "KERNEL.KEY=VALUE is for one kernel. Repeatable.",
    ),
]
Verbose = Annotated[bool, Option("--verbose", "-v", help="Also show every class, and the tags exercised.")]
Target = Annotated[
    str | None, Option(metavar="NAME", help="Keep to the contract that pyproject.toml gives this target.")
]
Define = Annotated[
    list[Path] | None, Option(metavar="FILE", help="A file with your own kernels, or oracle.ops. Repeatable.")
]


def selection(
    kernel: Kernels = None,
    only: Annotated[
        list[str] | None,
        Option(metavar="X", help="Only cases of this class or tag; a+b means both. Repeatable, for any of them."),
    ] = None,
    skip: Annotated[
        list[str] | None, Option(metavar="X", help="Leave out cases of this class or tag. Repeatable.")
    ] = None,
    define: Define = None,
) -> Keywords:
    """Which cases."""
    return {"kernels": kernel, "only": only or (), "skip": skip or (), "define": define or ()}


def running(
    allow: Allow = None,
    declare: Declare = None,
    timeout: Annotated[
        float, Option(metavar="S", help="Seconds until a call is a hang. A first call gets 30 more.")
    ] = Limits.timeout,
    memory: Annotated[float, Option(metavar="GIB", help="How much a target's process may grow.")] = Limits.memory,
    device: Annotated[str, Option(help="Where PyTorch's tensors lie, such as cuda.")] = "cpu",
) -> Keywords:
    """How a target is run and judged."""
    return {"allow": allow or (), "declare": declare or (), "timeout": timeout, "memory": memory, "device": device}


def other_target(
    against: Annotated[
        str | None, Option(metavar="OTHER", help="Take the answers from this target, such as a plain C reference.")
    ] = None,
    against_declare: Annotated[
        list[str] | None, Option(metavar="KEY=VALUE", help="Where its contract differs from --declare. Repeatable.")
    ] = None,
) -> Keywords:
    """Where the answers come from."""
    return {"against": against, "against_declare": against_declare or ()}


def with_groups(**groups: Callable[..., Any]) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Give a command the options of each group. The parameter of that name gets what the group makes of them."""
    members = {name: inspect.signature(group).parameters for name, group in groups.items()}

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        own = [parameter for name, parameter in inspect.signature(command).parameters.items() if name not in groups]
        parameters = [*own, *(parameter for group in members.values() for parameter in group.values())]

        @functools.wraps(command)
        def wrapper(**given: Any) -> None:
            made = {name: groups[name](**{key: given.pop(key) for key in keys}) for name, keys in members.items()}
            command(**given, **made)

        keyword_only = [parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in parameters]
        wrapper.__signature__ = inspect.Signature(keyword_only)  # type: ignore[attr-defined]
        wrapper.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return wrapper

    return decorate
