"""A target that raises whatever it is given refuses invalid calls too. That is no pass."""

from oracle.generate.stream import Stream
from oracle.run.definitions import space_of
from oracle.run.executor import Executor
from oracle.run.totals import Totals

_PROBES = 60


def void_refusals(executor: Executor, totals: Totals) -> str:
    """If the target accepts no valid case, its passes become cases that were not run. Returns a note that says so."""
    if totals.accepted or not any(cell.passed for cell in totals.cells.values()):
        return ""
    if not (error := _refusal_of_all(executor)):
        totals.accepted = True
        return ""
    for cell in totals.cells.values():
        cell.passed, cell.not_run = 0, cell.not_run + cell.passed
    return f"its refusals are not counted, because it refuses every valid case too ({error})."


def _refusal_of_all(executor: Executor) -> str:
    """The run may have had no valid case, as under `--only invalid`. So these are made for the purpose."""
    stream = Stream(space_of(executor.kernel), 0, count=_PROBES, sweeps=False, extended=executor.asked_dtypes)
    error = ""
    for case in stream.cases(range(_PROBES)):
        skipped = any(choice <= case.tags for choice in executor.options.skip)
        if case.answer.outputs and executor.applies(case) and not skipped:
            outcome = executor.run(case).outcome
            if not (outcome.error or outcome.unsupported):
                return ""
            error = error or outcome.detail
    return error
