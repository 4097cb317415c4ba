"""A zoo of declared operations under the default check, and under `torch.testing.assert_close`.

Each method gives, by specimen, the number of cases that ran until one failed; or None, if none did.
"""

from types import SimpleNamespace

import numpy as np

from oracle import ops
from oracle.declare.solver import fitted_sizes, plain_sizes
from oracle.expect.solve import solve
from oracle.generate.data import realize
from oracle.generate.plan import Recipe
from oracle.model.tensor import is_float
from oracle.run.budget import Budget
from oracle.run.definitions import space_of
from oracle.run.generated import KernelCases
from oracle.run.kernel_run import KernelRun
from oracle.run.options import Options
from oracle.run.session import started
from oracle.targets.python_arguments import fresh_arguments
from tests import catalogue
from tests.declared import RIGHT, WRONG, kernels

RANDN_SIZES = (4, 16, 33, 128)
DECLARED = SimpleNamespace(kernels=kernels, specimens=WRONG + RIGHT)
CATALOGUE = SimpleNamespace(kernels=ops, specimens=catalogue.WRONG + catalogue.RIGHT)


def specimens_of(operation, zoo=DECLARED):
    return [specimen for specimen in zoo.specimens if specimen.operation == operation]


def checked(operation, seed, specimens=(), compare=None, zoo=DECLARED, **budget):
    """An operation's specimens share its cases."""
    specimens, kernel = specimens or specimens_of(operation, zoo), getattr(zoo.kernels, operation)
    kernel = kernel.replace(compare=compare) if compare else kernel
    with started([SimpleNamespace(**{operation: s.function}) for s in specimens], Options.of([kernel])) as session:
        runs = [KernelRun(executor) for executor in session.executors(kernel)]
        for case in KernelCases(kernel, Budget(seed, **budget)):
            for run in runs:
                if not run.failing:
                    run.feed(case)
            if all(run.failing for run in runs):
                break
        return {specimen: run.totals.first_failure for specimen, run in zip(specimens, runs, strict=True)}


def close_on_the_same_cases(operation, seed):
    return _close_on(specimens_of(operation), KernelCases(getattr(kernels, operation), Budget(seed)))


def close_on_randn(operation, seed, zoo=DECLARED):
    """As a hand-written test has them: each dtype, a few sizes, and dense normal data."""
    kernel, rng = getattr(zoo.kernels, operation), np.random.default_rng(seed)
    signature, space = kernel.signature, space_of(kernel)

    def randn(part):
        floats = isinstance(part, Recipe) and is_float(part.dtype)
        return part._replace(fill=lambda rng, shape, _: rng.normal(size=shape)) if floats else part

    def sizes(size, outer):
        inner = {place.name for place in space.inner_axes}
        numbers = [name for name, rule in signature.rules.items() if tuple not in map(type, rule.choices)]
        wishes = {name: size if name in inner else min(size, outer) for name in numbers}
        wishes = {name: (4, wish) if name in signature.groups else wish for name, wish in wishes.items()}
        wishes |= {"batch": (4,) if "batch" in signature.groups else 4} if "batch" in wishes else {}
        return fitted_sizes(signature, {**plain_sizes(signature, 4), **wishes})

    def case(dtype, size):
        fitting = (each for outer in (size, 16, 4) if (each := sizes(size, outer)) and space.cost.is_affordable(each))
        plan = space.plain_plan(next(fitting, None) or sizes(4, 4), np.dtype(dtype), int(rng.integers(2**32)))
        return solve(realize(kernel, plan._replace(parts={name: randn(part) for name, part in plan.parts.items()})))

    cases = (case(dtype, size) for size in RANDN_SIZES for dtype in kernel.dtypes)
    return _close_on(specimens_of(operation, zoo), cases)


def _close_on(specimens, cases):
    """With the default tolerances, against the float64 reference rounded to the result's dtype."""
    import torch

    def tensor(array):
        array, brain = np.array(array, order="C"), array.dtype == "bfloat16"
        return torch.from_numpy(array.view("i2")).view(torch.bfloat16) if brain else torch.from_numpy(array)

    needed = dict.fromkeys(specimens)
    for count, case in enumerate(cases, 1):
        expected = [tensor(output.array) for output in case.answer.outputs]
        for specimen in (specimen for specimen in needed if not needed[specimen]):
            arguments = fresh_arguments(case.kernel.params, case.inputs)
            got = specimen.function(*arguments)
            if got is None:
                got = tuple(arguments[at] for at in case.kernel.mutated)
            got = list(map(tensor, got if isinstance(got, tuple) else [got]))
            try:
                torch.testing.assert_close(got, expected, equal_nan=True)
            except AssertionError:
                needed[specimen] = count
    return needed
