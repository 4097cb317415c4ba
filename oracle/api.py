"""The functions that Python users call."""

import warnings
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from oracle.casefile.stored import stored_cases
from oracle.declare.kernel import Kernel
from oracle.expect.earlier import same_call_other_data, same_data_other_attribute
from oracle.expect.solve import solve
from oracle.model import case as model
from oracle.model.arguments import Args, CaseClass
from oracle.report.printing import Report
from oracle.report.source import call_source
from oracle.run.budget import DEFAULT_CASES, Budget, job_count, seconds_in
from oracle.run.definitions import space_of
from oracle.run.options import DEFAULT_SAVE, Declared, Kernels, Options, SharedOptions, StrPath, choose_seed
from oracle.run.own_cases import Inputs, Shapes
from oracle.run.session import started
from oracle.targets import conversion, pytorch
from oracle.targets.contract import Declaration
from oracle.targets.python_arguments import fresh_arguments

if TYPE_CHECKING:
    from hypothesis.strategies import SearchStrategy


def converted(
    function: Callable[..., Any], declaration: Declaration | None = None, *, device: str = "cpu"
) -> Callable[..., Any]:
    """The function, for the NumPy arrays of a pasted call. They go through the declaration's `convert` as in a check.

    Without a declaration, or under its `framework="torch"`, they become PyTorch's tensors.
    """
    if declaration and not declaration.convert and declaration.framework in (None, "numpy"):
        return function
    convert = declaration.convert if declaration else None
    hook = pytorch.keeping_views(pytorch.on_device(convert, device))

    def call(*args: Any, **keywords: Any) -> Any:
        args = tuple(arg.item() if isinstance(arg, np.generic) and not convert else arg for arg in args)
        own = partial(conversion.converted, hook, tensors={})
        return function(*map(own, args), **{name: own(value) for name, value in keywords.items()})

    return call


class Case:
    """One call of one kernel, as `cases` draws it and `load` reads it. It prints as a call to paste."""

    def __init__(self, call: model.Call) -> None:
        self._call, self.kernel, self.origin = call, call.kernel.name, call.origin

    @cached_property
    def _solved(self) -> model.Case:
        return solve(self._call)

    @property
    def args(self) -> tuple[Any, ...]:
        """Fresh arguments, as a target gets them."""
        return tuple(fresh_arguments(self._call.kernel.params, self._call.inputs))

    def run(self, function: Callable[..., Any]) -> Any:
        """The function's result. With the tag `repeat`, the calls that a check makes before it come first."""
        case, args = self._solved, self.args
        for inputs, _ in same_data_other_attribute(case) if case.repeat else ():
            earlier = fresh_arguments(case.kernel.params, inputs)
            with suppress(Exception):
                function(*earlier)
        if other_data := case.repeat and same_call_other_data(case):
            _write(other_data, args)
            with suppress(Exception):
                function(*args)
            _write(case.inputs, args)
        return function(*args)

    @property
    def kind(self) -> CaseClass:
        """The case's class."""
        return self._solved.kind

    @property
    def tags(self) -> frozenset[str]:
        return self._solved.tags

    @property
    def expected(self) -> Any:
        """The reference's result: an array, a tuple of them, or None where the call must be refused."""
        arrays = tuple(output.array.copy() for output in self._solved.reference_answer.outputs)
        return arrays if len(arrays) > 1 else next(iter(arrays), None)

    def __repr__(self) -> str:
        return call_source(self._call)


def _write(inputs: Args, args: Args) -> None:
    for tensor, arg in zip(inputs, args, strict=True):
        if isinstance(arg, np.ndarray) and arg.flags.writeable:
            tensor.write(arg)


def check(
    target: object,
    kernels: Kernels = None,
    *,
    seed: int | None = None,
    cases: int = DEFAULT_CASES,
    sweeps: bool = True,
    exhaustive: bool = False,
    huge: bool = False,
    save: StrPath | None = DEFAULT_SAVE,
    exitfirst: bool = False,
    time: str | float | None = None,
    jobs: int | str = 1,
    shape: Shapes = (),
    inputs: Inputs = (),
    coverage: bool = False,
    against: object = None,
    against_declare: Declared = (),
    **shared: Unpack[SharedOptions],
) -> Report:
    """Compare `target` with the reference, on the sweeps and on `cases` random cases of each kernel.

    `target` is an object whose attributes are kernels, run in this process, or a TARGET string, run in a worker.
    `kernels` holds names and `Kernel`s; by default all that the target has are checked. The other options are those
    of `kernel-oracle check`. The cases in the folder `save` run first, and new failures go there. `time` is in seconds,
    or like "2m". `shape` is a tuple, a mapping from the names of axes, or a list of such; `inputs` is one or more
    .npz or .safetensors files. They replace the default cases. A run that cannot start raises `UsageError`.
    """
    options = Options.of(
        kernels, save=save, coverage=coverage, against=against, against_declare=against_declare, **shared
    )
    limit = None if time is None else seconds_in(time)
    budget = Budget(choose_seed(seed), cases, sweeps, exhaustive, huge, limit, exitfirst, job_count(jobs))
    with started([target], options) as session:
        return session.check(replace(budget, own=session.own_cases(shape, inputs)))


def replay(
    target: object,
    paths: StrPath | Iterable[StrPath],
    kernels: Kernels = None,
    *,
    against: object = None,
    against_declare: Declared = (),
    **shared: Unpack[SharedOptions],
) -> Report:
    """Run the cases in files, or in the .jsonl files under folders, as they are."""
    options = Options.of(kernels, against=against, against_declare=against_declare, **shared)
    listed = paths if isinstance(paths, Iterable) and not isinstance(paths, str) else [paths]
    with started([target], options) as session:
        return session.replay(list(map(Path, listed)))


def cases(kernel: str | Kernel) -> "SearchStrategy[Case]":
    """A Hypothesis strategy for a kernel's cases, in every class but limit."""
    from oracle.generate.strategies import calls  # Hypothesis is slow to import.

    options = Options.of([kernel])
    return calls(space_of(options.kernels[options.named[0]])).map(Case).filter(lambda case: case.kind != "limit")


def load(path: StrPath, kernels: Kernels = None, *, define: Iterable[StrPath] = ()) -> list[Case]:
    """The cases in a file, or under a folder. `kernels` and the files `define` add your own `Kernel`s."""
    known = Options.of(kernels, define=define).kernels
    return [Case(case.read()) for case in stored_cases([Path(path)], known, warnings.warn)]
