"""Runs the given call, and then its variations for as long as there is time."""

import time as clock
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from oracle.declare.comparisons import Comparison
from oracle.matching.example import Example
from oracle.matching.messages import failure_message, gaps
from oracle.matching.variations import GIVEN, Variation, variations, with_incoming
from oracle.model.case import Case
from oracle.model.errors import ReferenceFailed, UsageError
from oracle.model.results import KernelResult
from oracle.run.batches import Batch, Runs
from oracle.run.budget import Budget, seconds_in
from oracle.run.definitions import with_relatives
from oracle.run.evidence import shortfall
from oracle.run.executor import Executor
from oracle.run.kernel_run import KernelRun
from oracle.run.options import Declared, Names, Options, choose_seed
from oracle.run.session import started
from oracle.run.sources import Source
from oracle.run.totals import Counted
from oracle.targets.overrides import check_names, read_overrides

_USUAL_LEAST, _LEAST, _OVERTIME = 16, 6, 5
"""The first so many variations run even if time is up. Fewer do, once it is up so many times over."""
_SHRINKING_SECONDS = 4.0


def assert_matches(
    function: Callable[..., Any],
    reference: Callable[..., Any],
    *arguments: Any,
    compare: Comparison | None = None,
    declare: Declared = (),
    allow: Names = (),
    seed: int = 0,
    time: str | float = 1.0,
) -> None:
    """Raise an `AssertionError` with a report unless `function` computes what `reference` does.

    It checks these arguments, and then, for about `time` seconds, other data and layouts in their float tensors. If
    one of them requires a gradient, it checks that too, and those of the weights if both callables are a
    `torch.nn.Module`. It warns of what it could not check. `compare` is by default `MixedPrecision()`, and the other
    options are those of `check`.
    """
    __tracebackhide__ = True
    if not (callable(function) and callable(reference)):
        raise UsageError(
            "assert_matches takes the functions, not their results: assert_matches(function, reference, x)"
        )
    name = getattr(function, "__name__", type(function).__name__)
    name = name if name.isidentifier() and name.isascii() else "function"
    budget = Budget(choose_seed(seed), exitfirst=True, seconds=seconds_in(time))
    example = Example(function, reference, arguments)
    given = example.case(name, compare)
    kernel = given.kernel
    gradient = kernel.grad and with_incoming(kernel.grad, given, np.random.default_rng(budget.seed), 0)
    if kernel.grad and not gradient:
        raise ReferenceFailed("autograd cannot differentiate the reference; detach the arguments to check values alone")
    kernels, contract = with_relatives([kernel]), read_overrides(declare, "declare")
    check_names(contract, kernels, "declare")
    options = Options.of(allow=allow, device=example.device)
    examples = (given, gradient) if gradient else (given,)
    options = replace(options, kernels=kernels, named=(name,), declare=contract, skip=(), examples=examples)
    with started([example.target], options) as session:
        names = [each.name for each in session.kernels]
        source = _Variations(names, (), budget, examples=examples, example=example)
        report = session.run(source)
    if report.failures:
        assert source.first_failed
        raise AssertionError(failure_message(report, example, name, source.first_failed))
    if not report.ok:
        raise AssertionError(f"{name} could not be compared with the reference\n\n{report}")
    for gap in gaps(report, example, given):
        warnings.warn(gap, stacklevel=2)


@dataclass(kw_only=True)
class _Variations(Source):
    command = "assert_matches"

    examples: Sequence[Case]
    """The given call, and that of its gradient if it has one."""
    example: Example
    first_failed: Variation | None = None
    _latest: Variation | None = None
    """An urgent batch is finished before the next is made, so a failure is always of this one."""

    def runs_of(self, executors: Sequence[Executor]) -> list[KernelRun]:
        source = self

        class Run(KernelRun):
            def add(self, counted: Counted) -> None:
                if counted.failing:
                    source.first_failed = source.first_failed or source._latest
                    self.grouper.deadline = clock.monotonic() + _SHRINKING_SECONDS
                super().add(counted)

        return [Run(each, exitfirst=True) for each in executors]

    def _generated(self, runs: Runs, job: int) -> Iterator[Batch]:
        for case in (case for case in self.examples if case.kernel.name in runs):
            yield self._batch(Variation(GIVEN, case))
        # The clock starts now, since the first call may have compiled the kernel.
        given, rng, began = self.examples[0], np.random.default_rng(self.budget.seed), clock.monotonic()
        gradient = given.kernel.grad if len(runs) > 1 else None
        varied = variations(given, self.example.argument_count, self.example.varied_weights, rng)
        for done, variation in enumerate(varied, 1):
            yield self._batch(variation)
            if gradient and (backward := with_incoming(gradient, variation.case, rng, done)):
                yield self._batch(variation._replace(case=backward))
            spent = (clock.monotonic() - began) / self.budget.seconds
            if self.first_failed or (done >= _USUAL_LEAST and spent > 1) or (done >= _LEAST and spent > _OVERTIME):
                return

    def _batch(self, variation: Variation) -> Batch:
        self._latest = variation
        return Batch(variation.case.kernel.name, [variation.case], urgent=True)

    def account(self, run: KernelRun, result: KernelResult) -> None:
        result.shortfall = shortfall(run.totals, chosen=True)
