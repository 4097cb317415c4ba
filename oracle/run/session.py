"""Targets that are ready for calls, and a run of cases on them."""

import platform
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import cache, partial
from importlib import metadata
from pathlib import Path

from oracle.casefile.stored import StoredCase, corpus_cases, stored_cases
from oracle.declare.gradients import GradientKernel
from oracle.declare.kernel import Kernel
from oracle.generate.stream import MEMORY_BOUND
from oracle.model.errors import UsageError
from oracle.model.results import TargetInfo
from oracle.report.printing import Report
from oracle.run.against import Reference, reference_for
from oracle.run.batches import Done, Runs, run_batches
from oracle.run.budget import Budget
from oracle.run.collector import Collector, Watcher
from oracle.run.compiling import add_coverage, prepared
from oracle.run.executor import Executor, check_device
from oracle.run.gradients import function_stands_for, why_no_gradient
from oracle.run.options import Options
from oracle.run.own_cases import Inputs, OwnCases, Shapes, own_cases
from oracle.run.sources import Check, Replay, Source
from oracle.targets.opening import NamedTarget, opened
from oracle.targets.overrides import check_in_place, check_no_c_keys

_PACKAGES = ("kernel-oracle", "numpy", "ml_dtypes", "hypothesis")


@contextmanager
def started(targets: Sequence[object], options: Options, watcher: Watcher | None = None) -> Iterator["Session"]:
    asked = function_stands_for(targets[0], options)
    with (
        prepared(targets, options) as ready,
        opened(ready, list(options.kernels), options.limits, options.device, asked, options.hooks) as running,
        reference_for(running, options) as reference,
    ):
        yield Session(ready, running, options, watcher or Watcher(), reference)


class Session:
    def __init__(
        self,
        asked: Sequence[object],
        targets: Sequence[NamedTarget],
        options: Options,
        watcher: Watcher,
        reference: Reference | None = None,
    ) -> None:
        self._asked, self.options, self.watcher, self._reference = asked, options, watcher, reference
        self.targets = [*targets, reference.target] if reference else targets
        all_capabilities = [named.handle.capabilities for named in targets]
        self._no_gradient: dict[tuple[str, str], str] = {}
        """By target and kernel: why a gradient is not checked."""
        for name in options.named:
            if not any(_has(each, options.kernels[name]) for each in targets):
                notes = "".join(f"\n  {note}" for capabilities in all_capabilities for note in capabilities.notes)
                raise UsageError(f"{' and '.join(named.name for named in targets)}: there is no {name}{notes}")
        offered = [name for name, kernel in options.kernels.items() if any(_has(each, kernel) for each in targets)]
        self.kernels = [options.kernels[name] for name in options.with_gradients or offered]
        if not any(capabilities.is_c for capabilities in all_capabilities):
            check_no_c_keys(options.declare)
        check_in_place(options.declare, map(options.kernels.__getitem__, offered))
        check_device([executor for kernel in self.kernels for executor in self.executors(kernel)], options.device)
        for kernel in (kernel for kernel in self.kernels if isinstance(kernel, GradientKernel)):
            self._find_gradient(kernel)
        self.kernels = [kernel for kernel in self.kernels if self.executors(kernel)]

    def _find_gradient(self, kernel: GradientKernel) -> None:
        forward = kernel.forward.name
        notes = {}
        for each in self.executors(kernel):
            if why := why_no_gradient(each):
                name = each.target.name
                notes[name, kernel.name] = (
                    f"{name} has no gradient{f' of {forward}' * (name != forward)} to check: {why}."
                )
        self._no_gradient |= notes
        if kernel.name in self.options.named and not self.executors(kernel):
            raise UsageError("\n".join(notes.values()))

    def executors(self, kernel: Kernel) -> list[Executor]:
        own = {self._reference.target.name: self._reference.options} if self._reference else {}
        offering = [
            each for each in self.targets if _has(each, kernel) and (each.name, kernel.name) not in self._no_gradient
        ]
        return [Executor(target, kernel, own.get(target.name, self.options)) for target in offering]

    def own_cases(self, shape: Shapes, inputs: Inputs) -> OwnCases | None:
        return own_cases({kernel: self.executors(kernel) for kernel in self.kernels}, self.options, shape, inputs)

    def saved_failures(self, names: Sequence[str], notes: list[str], *, huge: bool = False) -> list[StoredCase]:
        folder, kernels = self.options.save, [self.options.kernels[name] for name in names]
        saved = corpus_cases(folder, kernels, notes.append) if folder else []
        return [case for case in saved if huge or case.size < MEMORY_BOUND]

    def check(self, budget: Budget) -> Report:
        names = [kernel.name for kernel in self.kernels if not budget.own or kernel.name in budget.own.pins]
        notes = list(budget.own.notes if budget.own else ())
        return self.run(Check(names, self.saved_failures(names, notes, huge=budget.huge), budget, notes))

    def replay(self, paths: Sequence[Path]) -> Report:
        notes: list[str] = []
        stored = stored_cases(paths, self.options.kernels, notes.append, skip_others=bool(self.options.named))
        counts = Counter(case.kernel.name for case in stored)
        names = [kernel.name for kernel in self.kernels if kernel.name in counts]
        if left := [f"{count} of {name}" for name, count in sorted(counts.items()) if name not in names]:
            notes.append(f"Cases left out, of kernels that are absent or not asked for: {', '.join(left)}.")
        return self.run(Replay(names, stored, Budget(seed=0), notes))

    def run(self, source: Source) -> Report:
        """Raises `Interrupted`, with the report so far, on Ctrl-C."""
        report, runs = self._new_report(source), self._runs(source)
        with ExitStack() as stack:
            results = self._results(source, runs, stack, report.notes)
            Collector(report, source, runs, self.options, self.watcher).collect(results)
        for named, info in zip(self.targets, report.targets, strict=True):
            add_coverage(named, info)
        return report

    def _runs(self, source: Source) -> Runs:
        return {name: source.runs_of(self.executors(self.options.kernels[name])) for name in source.kernels}

    def _results(self, source: Source, runs: Runs, stack: ExitStack, notes: list[str]) -> Iterator[Done]:
        """Those of all jobs. The other jobs end with `stack`."""
        if (count := source.budget.jobs) > 1:
            from oracle.run.jobs import CannotShare, Jobs  # Most runs need not wait for cloudpickle to be imported.

            try:
                options = replace(self.options, against=self._reference and self._reference.source)
                others = Jobs(stack, count, partial(_job, self._asked, options, source), self.options)
                return others.with_results_of(run_batches(source.batches(runs, 0), runs, 0, count))
            except CannotShare as obstacle:
                stack.close()
                notes.append(
                    f"WARNING: one job did all the work, since no other process could be given it ({obstacle}). "
                    "Name the target and the kernel by their files."
                )
        return run_batches(source.batches(runs, 0), runs)

    def _new_report(self, source: Source) -> Report:
        targets = [
            TargetInfo(
                named.name, named.spelling, capabilities.version, list(capabilities.notes), capabilities.tentative
            )
            for named in self.targets
            for capabilities in [named.handle.capabilities]
        ]
        targets[-1].is_reference = bool(self._reference)
        stray = dict.fromkeys(note for each in targets for note in self.options.stray_tables(each.spelling))
        checked = {each.name for each in targets if not each.is_reference}
        gradients = [note for (name, _), note in self._no_gradient.items() if name in checked]
        return Report(
            command=source.command,
            seed=None if isinstance(source, Replay) else source.budget.seed,
            targets=targets,
            named=list(self.options.named),
            notes=[*stray, *source.notes, *gradients, *(self._reference.notes if self._reference else ())],
            versions=dict(_versions()),
        )


def _has(target: NamedTarget, kernel: Kernel) -> bool:
    """Or may have: a gradient can come from the forward function."""
    kernels = target.handle.capabilities.kernels
    return kernel.name in kernels or (isinstance(kernel, GradientKernel) and kernel.forward.name in kernels)


def _job(targets: Sequence[object], options: Options, source: Source, number: int) -> Iterator[Done]:
    """The share of a job that is not the first, on its own copies of the targets."""
    with started(targets, options) as session:
        runs = session._runs(source)
        yield from run_batches(source.batches(runs, number), runs, number, source.budget.jobs)


@cache
def _versions() -> dict[str, str]:
    """Those that decide which cases a seed gives. A copy of the source that was never installed has none."""
    found = {name: next(iter(metadata.distributions(name=name)), None) for name in _PACKAGES}
    return {name: each.version for name, each in found.items() if each} | {"python": platform.python_version()}
