"""What a report says of one target beside its table: what was left out, and what the passes are worth."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator

from oracle.model.results import SHARED, KernelResult, Results, TargetInfo, Worth
from oracle.report.summary import plural

_LEFT_OUT = {
    "unsupported": "Unsupported",
    "skipped": "Left out by only and skip",
    "not_run": "Not run, to save time, restarts, compilations or memory",
    "vacuous": "Not counted, because any result would have passed",
}


def remarks(report: Results, target: TargetInfo, *, verbose: bool = True) -> Iterator[str]:
    results = [result for result in report.results if result.target == target.name]
    if verbose or target.spelling != "fast":  # Its contract is ours, and leaves nothing out.
        for kernels, contract in _shared(results, lambda result: filter(None, [" ".join(result.contract)])):
            yield f"Contract{f' of {kernels}' * bool(kernels)}: {contract}"
    yield from _left_out(results)
    for kernels, note in _shared(results, lambda result: result.notes):
        yield f"{kernels}: {note}" if kernels else note[0].upper() + note[1:]
    yield from _coverage(results)
    if target.coverage:
        died = " A process that dies leaves no counts, so more may have run." * any(r.failures for r in results)
        yield f"Code coverage: {target.coverage.summary}.{died}"
    yield from () if target.is_reference else _worth(results)
    yield from _allowed(results)
    yield from known_failures(results)
    for result in report.unchecked:
        if result.target == target.name:
            yield f"NOT CHECKED: {result.kernel}: {result.shortfall}."


def _left_out(results: list[KernelResult]) -> Iterator[str]:
    for count, text in _LEFT_OUT.items():
        if parts := [f"{result.kernel} {result.total(count)}" for result in results if result.total(count)]:
            yield f"{text}: {plural(sum(result.total(count) for result in results), 'case')} ({', '.join(parts)})."
    yield from _out_of_time(results)


def _coverage(results: list[KernelResult]) -> Iterator[str]:
    counted = [result.combinations for result in results if result.combinations]
    covered, feasible = sum(each.covered for each in counted), sum(each.feasible for each in counted)
    # Only the cases that came up are known, so after a time limit the second number would be too small.
    if feasible and not any(result.out_of_time for result in results):
        yield (
            f"Covered {covered} of {feasible} combinations of a dtype with two features, such as a size and a layout."
            + " The others lie outside the contract, or in cases that were not compared." * (covered < feasible)
        )


def _worth(results: list[KernelResult]) -> Iterator[str]:
    """Of the kernels that passed."""
    passed = [result for result in results if not (result.failures or result.shortfall)]
    if exact := [result.kernel for result in passed if result.exact]:
        kernels = f" of {', '.join(exact)}" * (len(exact) < len(results))
        yield f"The results{kernels} were compared bit for bit."
    for result in passed:
        for dtype, worth in result.worth.items():
            if text := "; ".join(_worth_clauses(worth)):
                yield f"{f'For {result.kernel} in' if len(results) > 1 else 'In'} {dtype}, {text}."
    if used := [f"{result.kernel} {result.bound_used:.1%}" for result in results if result.bound_used is not None]:
        yield f"Largest share of the error bound used by a passing element: {', '.join(used)}."


def _worth_clauses(worth: Worth) -> Iterator[str]:
    if worth.ulps is not None:
        yield f"the largest error was {worth.ulps:.3g} ULP"
    if worth.least_error and worth.median_error:
        half = f", and one of {_percent(worth.median_error)} in half of the cases"
        yield (
            f"an error of {_percent(worth.least_error)} in every element would have failed"
            + half * (worth.median_error > worth.least_error)
        )
    if worth.unjudged:
        yield f"{worth.unjudged} of {plural(worth.judged + worth.unjudged, 'element')} could not have failed"
    if worth.unstable:
        yield f"in {plural(worth.unstable, 'case')} the instability of the reference's own formula set the bound"


def _percent(share: float) -> str:
    return f"{100 * share:.4g}%"


def _allowed(results: list[KernelResult]) -> Iterator[str]:
    allowed = sum((Counter(result.allowed) for result in results), Counter[str]())
    if shared := allowed.pop(SHARED, 0):
        yield f"BOTH WRONG ALIKE on {plural(shared, 'case')}, which is no difference; leave out --against to see them."
    if allowed:
        yield f"Differences allowed: {', '.join(f'{name} {count}' for name, count in sorted(allowed.items()))}."


def known_failures(results: list[KernelResult]) -> Iterator[str]:
    for result in results:
        for known in result.known:
            name = f"{result.kernel} [{', '.join(known.tags)}]"
            if known.fixed:
                yield f"NOW PASSES: known failure {name}, on all {known.passed} cases; remove it: {known.reason}"
            else:
                yield f"Known failure {name}, {known.failed} of {known.failed + known.passed} cases: {known.reason}"


def _shared(results: list[KernelResult], texts: Callable[[KernelResult], Iterable[str]]) -> Iterator[tuple[str, str]]:
    """Each text once, with the kernels that it holds for, unless it holds for all."""
    kernels: dict[str, list[str]] = {}
    for result in results:
        for text in texts(result):
            kernels.setdefault(text, []).append(result.kernel)
    return ((", ".join(names) * (len(names) < len(results)), text) for text, names in kernels.items())


def _out_of_time(results: list[KernelResult]) -> Iterator[str]:
    cut = {result.kernel: result.out_of_time for result in results if result.out_of_time}
    parts = [
        f"{kernel} {left.left_out} of {left.planned}{' and all sweeps' * left.sweeps} "
        f"(largest compared: {plural(left.largest, 'element')}"
        + f"; no {' or '.join(left.dtypes)}" * bool(left.dtypes)
        + ")"
        for kernel, left in cut.items()
    ]
    if parts:
        yield f"Cases left out for lack of time, the largest among them: {', '.join(parts)}."
