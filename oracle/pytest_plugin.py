"""`check` as a pytest test for each kernel and class."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Unpack

import pytest

import pytest_kernel_oracle
from oracle.casefile.stored import corpus_cases
from oracle.declare.gradients import GradientKernel
from oracle.model.errors import UsageError
from oracle.model.results import Cell
from oracle.report import summary
from oracle.report.printing import Report
from oracle.report.remarks import known_failures
from oracle.report.text import failure_text
from oracle.run.budget import DEFAULT_CASES, Budget, seconds_in
from oracle.run.kernel_run import KernelRun
from oracle.run.options import Kernels, Options, SharedOptions, choose_seed
from oracle.run.own_cases import Inputs, Shapes
from oracle.run.session import started
from pytest_kernel_oracle import SAVED, SEED, corpus


def pytest_addoption(pluginmanager: pytest.PytestPluginManager) -> None:
    """`-p oracle.pytest_plugin` loads the options, where the entry point has not."""
    if not pluginmanager.has_plugin("kernel_oracle"):
        pluginmanager.register(pytest_kernel_oracle, "kernel_oracle")


def suite(
    target: object,
    kernels: Kernels = None,
    *,
    seed: int | None = None,
    cases: int = DEFAULT_CASES,
    sweeps: bool = True,
    shape: Shapes = (),
    inputs: Inputs = (),
    **shared: Unpack[SharedOptions],
) -> Callable[..., None]:
    """Assign the result to a name that starts with `test`. The arguments are those of `check`.

    pytest's --oracle-seed and --oracle-cases override `seed` and `cases`.
    """
    __tracebackhide__ = True
    try:
        options = Options.of(kernels, **shared)
        with started([target], options) as session:
            own = session.own_cases(shape, inputs)
            chosen = [kernel for kernel in session.kernels if not own or kernel.name in own.pins]
            classes = {kernel.name: KernelRun(each).classes for kernel in chosen for each in session.executors(kernel)}
    except UsageError as error:
        raise pytest.fail.Exception(str(error), pytrace=False) from None
    reports: dict[tuple[str, bool], Report] = {}

    def report_of(name: str, request: pytest.FixtureRequest, *, saved_only: bool = False) -> Report:
        """A case's class is known only once the reference has run, so one check serves all of a kernel's tests."""
        if (name, saved_only) not in reports:
            budget = replace(_budget(request.config, seed, cases, sweeps), own=own)
            kernel = options.kernels[name]
            asked = (
                kernel.forward.name if isinstance(kernel, GradientKernel) and kernel.forward.name in classes else name
            )
            with started([target], replace(options, named=(asked,), save=corpus(request.config))) as session:
                session.kernels = [kernel]
                report = session.check(Budget(budget.seed, cases=0, sweeps=False) if saved_only else budget)
            report.named = [name] * (name in options.named)
            request.node.stash.setdefault(SAVED, []).extend((name, failure.case) for failure in report.failures)
            reports[name, saved_only] = report
        return reports[name, saved_only]

    @pytest.mark.parametrize(("kernel", "kind"), [(name, kind) for name, kinds in classes.items() for kind in kinds])
    def test(kernel: str, kind: str, request: pytest.FixtureRequest) -> None:
        __tracebackhide__ = True
        try:
            if (kernel, False) not in reports and corpus_cases(corpus(request.config), [options.kernels[kernel]], str):
                _fail_if_wrong(report_of(kernel, request, saved_only=True), kind, classes[kernel])
            report = report_of(kernel, request)
            # A kernel that was not compared is skipped only if the run as a whole means something.
            whole_run = (report_of(name, request) for name in (kernel, *classes))
            if (report.unchecked and not report.failures) or not any(map(_means_something, whole_run)):
                pytest.fail(str(report), pytrace=False)
        except UsageError as error:
            raise pytest.fail.Exception(str(error), pytrace=False) from None
        _verdict(report, kind, classes[kernel])

    return test


def _means_something(report: Report) -> bool:
    return bool(report.failures) or any(map(report.vouches_for, report.results))


def _budget(config: pytest.Config, seed: int | None, cases: int, sweeps: bool) -> Budget:
    if (asked := config.getoption("oracle_seed", None)) is not None:
        seed = asked
    if (asked := config.getoption("oracle_cases", None)) is not None:
        cases = asked
    time, worker = config.getoption("oracle_time", None), getattr(config, "workerinput", {}).get("oracle_worker", 0)
    seed = choose_seed(config.stash.get(SEED, None) if seed is None else seed) + worker
    return Budget(seed, cases, sweeps, seconds=seconds_in(time) if time else 0.0)


def _fail_if_wrong(report: Report, kind: str, tested: Sequence[str]) -> None:
    """The first test also answers for the classes that have none."""
    __tracebackhide__ = True
    first = kind == tested[0]
    failures = [f for f in report.failures if kind in f.counts or (first and not set(f.counts) & set(tested))]
    if failures:
        texts = [failure_text(failure, name_target=len(report.targets) > 1) for failure in failures]
        ending = f"seed {report.seed}\n{summary.versions(report)}"
        pytest.fail("\n\n".join([*texts, *report.notes, ending]), pytrace=False)


def _verdict(report: Report, kind: str, tested: Sequence[str]) -> None:
    __tracebackhide__ = True
    _fail_if_wrong(report, kind, tested)
    first = kind == tested[0]
    for note in report.notes if first else ():
        warnings.warn(note, stacklevel=1)
    known = [entry for result in report.results for entry in result.known]
    for remark in known_failures(report.results) if first else ():
        if remark.startswith("NOW PASSES"):
            warnings.warn(remark, stacklevel=1)
    cells = [result.cells.get(kind, Cell()) for result in report.results]
    if any(cell.known for cell in cells):
        pytest.xfail("; ".join(dict.fromkeys(entry.reason for entry in known if kind in entry.classes)))
    if not any(cell.compared for cell in cells):
        pytest.skip("no case of this class came up" if cells[0] == Cell() else summary.cell_text(cells[0]))
