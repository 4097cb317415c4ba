"""Runs the given call, and then its variations for as long as there is time."""

import textwrap
import time as clock
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from oracle.declare.comparisons import Comparison
from oracle.expect.bounds import count_unlimited
from oracle.expect.evaluation import arguments as plain_arguments
from oracle.expect.evaluation import plain_results
from oracle.matching.example import Example
from oracle.matching.modules import module_of
from oracle.matching.variations import Variation, variations, with_incoming
from oracle.model.case import Case
from oracle.model.errors import ReferenceFailed, UsageError
from oracle.model.results import FailureRecord, KernelResult
from oracle.report.printing import Report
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

_GIVEN = "the given arguments"
_USUAL_LEAST, _LEAST, _OVERTIME = 16, 6, 5
"""The first so many variations run even if time is up. Fewer do, once it is up so many times over."""
_SHRINKING_SECONDS = 4.0
_REFERENCE_FAILS = (
    "The reference fails there too when it runs in these dtypes. It is judged in float64, where finfo(x.dtype) differs."
)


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
        _mend_advice(report.failures[0], example, is_module=module_of(function) is function)
        what = "gradient" if report.failures[0].kernel != name else "result"
        where = source.failing[0] + f", though not on {_GIVEN}" * (source.failing[0] != _GIVEN)
        hint = '\nIn assert_matches, `--declare WORD` is declare="WORD".' * ("--declare" in str(report))
        hint += f"\n{_REFERENCE_FAILS}" * _fails_in_its_own_dtypes(source.first_failed)
        raise AssertionError(f"the {what} of {name} differs from the reference's on {where}\n\n{report}{hint}")
    if not report.ok:
        raise AssertionError(f"{name} could not be compared with the reference\n\n{report}")
    for gap in _gaps(report, example, given):
        warnings.warn(gap, stacklevel=2)


def _mend_advice(failure: FailureRecord, example: Example, *, is_module: bool) -> None:
    """A call cannot be pasted if it has no data, or if a module's class stands for the module."""
    weights = list(example.given)[example.argument_count :]
    if is_module or weights or not failure.exact_call:
        failure.notes[:] = [note for note in failure.notes if "to paste it" not in note]
    if example.is_called_twice:
        failure.notes.append(f"the module was first called on {_GIVEN}, so what it keeps between calls counts")
    if weights:
        failure.notes.append(f"the call shows the module's arguments, and then its {', '.join(weights)}")


@np.errstate(all="ignore")
def _fails_in_its_own_dtypes(case: Case | None) -> bool:
    """Whether the reference, run as the function is, lies outside its own bound."""
    with suppress(Exception):
        assert case
        own = plain_results(case.kernel, plain_arguments(case.inputs))
        pairs = ((out, values.reshape(-1)) for out, values in zip(case.answer.outputs, own, strict=True))
        return any(not (out.bound.holds(got) | np.isnan(out.values)).all() for out, got in pairs if out.bound)
    return False


def _gaps(report: Report, example: Example, given: Case) -> Iterator[str]:
    """What a caller would take for checked, and was not."""
    for note in (note for note in report.notes if "forward-only" in note):
        yield f"{note} To check values alone, detach the arguments."
    if unread := textwrap.shorten(", ".join(example.unread_weights), 80, placeholder=" ..."):
        yield (
            f"the function does not read {unread}, whose elements are all alike, so it passes even if it ignores "
            "them. Give them other values before you build the function's module."
        )
    if count := sum(count_unlimited(out.bound) for out in given.answer.outputs if out.bound):
        yield (
            f"on {_GIVEN}, {count} of the result's elements could not have failed, since the reference's formula "
            "overflows or divides by a value that may be zero. Give it a stable form, or cast up to float32 in it."
        )


@dataclass(kw_only=True)
class _Variations(Source):
    command = "assert_matches"

    examples: Sequence[Case]
    """The given call, and that of its gradient if it has one."""
    example: Example
    failing: list[str] = field(default_factory=list)
    """What sets apart each case that has failed."""
    first_failed: Case | None = None
    _descriptions: dict[Case, str] = field(default_factory=dict)

    def runs_of(self, executors: Sequence[Executor]) -> list[KernelRun]:
        source = self

        class Run(KernelRun):
            def add(self, counted: Counted) -> None:
                if counted.failing and not source.first_failed:
                    source.first_failed = counted.failing[0].case
                for failed in (execution.case.reference_answer for execution in counted.failing):
                    source.failing += [text for case, text in source._descriptions.items() if case.answer is failed]
                    self.grouper.deadline = clock.monotonic() + _SHRINKING_SECONDS
                super().add(counted)

        return [Run(each, exitfirst=True) for each in executors]

    def _generated(self, runs: Runs, job: int) -> Iterator[Batch]:
        for case in (case for case in self.examples if case.kernel.name in runs):
            yield self._batch(Variation(_GIVEN, case))
        # The clock starts now, since the first call may have compiled the kernel.
        given, rng, began = self.examples[0], np.random.default_rng(self.budget.seed), clock.monotonic()
        gradient = given.kernel.grad if len(runs) > 1 else None
        varied = variations(given, self.example.argument_count, self.example.varied_weights, rng)
        for done, variation in enumerate(varied, 1):
            yield self._batch(variation)
            if gradient and (backward := with_incoming(gradient, variation.case, rng, done)):
                yield self._batch(variation._replace(case=backward))
            spent = (clock.monotonic() - began) / self.budget.seconds
            if self.failing or (done >= _USUAL_LEAST and spent > 1) or (done >= _LEAST and spent > _OVERTIME):
                return

    def _batch(self, variation: Variation) -> Batch:
        """An urgent batch is finished before the next is made, so only the latest needs its description."""
        self._descriptions = {variation.case: variation.description}
        return Batch(variation.case.kernel.name, [variation.case], urgent=True)

    def account(self, run: KernelRun, result: KernelResult) -> None:
        result.shortfall = shortfall(run.totals, chosen=True)
