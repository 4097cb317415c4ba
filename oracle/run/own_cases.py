"""`--shape` and `--inputs`: which kernels each of them fits, and their pins."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from oracle.casefile.tensor_files import read_tensors
from oracle.declare.kernel import Kernel
from oracle.generate.given import Misfit, input_pins, read_shapes, shape_pins, spelt_shape
from oracle.generate.plan import Pins
from oracle.model.errors import UsageError
from oracle.model.tags import DTYPE_TAGS
from oracle.run.definitions import space_of
from oracle.run.executor import Executor
from oracle.run.options import Options, StrPath

Shapes = str | Sequence[int | range] | Mapping[str, Any] | Iterable[str | Sequence[int | range] | Mapping[str, Any]]
Inputs = StrPath | Iterable[StrPath]


class OwnCases(NamedTuple):
    pins: dict[str, list[Pins]]
    """By kernel, for those that something fits."""
    notes: list[str]


def own_cases(
    kernels: Mapping[Kernel, Sequence[Executor]], options: Options, shape: Shapes, inputs: Inputs
) -> OwnCases | None:
    """None if the user gave neither. Each shape and file must fit some kernel, and each named kernel one of them."""
    sources: list[tuple[str, Callable[..., list[Pins]]]] = [
        (f"the shape {spelt_shape(each)}", partial(shape_pins, shape=each)) for each in read_shapes(shape)
    ]
    for path in map(Path, [inputs] if isinstance(inputs, str | os.PathLike) else inputs):
        sources.append((str(path), partial(input_pins, arrays=read_tensors(path))))
    own, misfits = OwnCases({}, []), dict[str, str]()
    for label, pins_for in sources:
        problems = {}
        for kernel, executors in kernels.items():
            try:
                pins = pins_for(space_of(kernel), dtypes=_dtypes(kernel, executors, options))
            except Misfit as misfit:
                problems[kernel.name] = f"{label} does not fit {kernel.name}: {misfit}"
            else:
                own.pins.setdefault(kernel.name, []).extend(pins)
        if len(problems) == len(kernels):
            raise UsageError("\n".join(problems.values()))
        own.notes.extend(f"Left out: {problem}." for problem in problems.values())
        misfits |= problems
    for name in options.named:
        if name not in own.pins and name in misfits:
            raise UsageError(misfits[name])
    return own if sources else None


def _dtypes(kernel: Kernel, executors: Sequence[Executor], options: Options) -> list[str]:
    """A case on a model's shape is costly, so none is made in a dtype that no target would get."""

    def is_wanted(name: str) -> bool:
        chosen = not options.only or any(choice & DTYPE_TAGS <= {name} for choice in options.only)
        taken = any(each.contract.dtypes is None or name in each.contract.dtypes for each in executors)
        return chosen and taken and frozenset({name}) not in options.skip

    extended = (name for name in kernel.extended if any(name in each.asked_dtypes for each in executors))
    return list(filter(is_wanted, (*kernel.dtypes, *extended)))
