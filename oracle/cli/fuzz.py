"""The `fuzz` command, and what it shows while it runs."""

import math
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from pathlib import Path
from time import monotonic
from typing import Annotated

import typer
from typer import Argument, Option

from oracle.cli import flags
from oracle.cli.console import finish, show
from oracle.cli.report_files import ReportFiles
from oracle.model.errors import UsageError
from oracle.model.results import FailureRecord
from oracle.report.printing import Report
from oracle.report.summary import printable
from oracle.run.budget import Budget, job_count, seconds_in
from oracle.run.collector import Watcher
from oracle.run.options import DEFAULT_SAVE, Options, choose_seed
from oracle.run.session import started

_LINE_SECONDS = (2, 60)
"""Plain lines come this far apart at first, and at most."""


@flags.with_groups(selection=flags.selection, running=flags.running, files=ReportFiles)
def fuzz(
    target: Annotated[str, Argument(metavar="TARGET", help=flags.TARGET_HELP)],
    selection: flags.Keywords,
    running: flags.Keywords,
    files: ReportFiles,
    time: Annotated[str, Option(help="How long to run, such as 90s, 10m, 1h30m or 2d.")] = "10m",
    jobs: flags.Jobs = "1",
    corpus: Annotated[Path, Option(metavar="DIR", help="Replayed first; new faults go here.")] = Path(DEFAULT_SAVE),
    against: Annotated[str | None, Option(metavar="OTHER", help="Report only where TARGET and OTHER differ.")] = None,
    max_elements: Annotated[int | None, Option(min=1, metavar="N", help="Leave out larger cases.")] = None,
    seed: flags.Seed = None,
    verbose: flags.Verbose = False,
) -> None:
    """Run new cases until the time is up, and keep a minimal case of each distinct fault."""
    from oracle.fuzz import campaign

    budget = Budget(choose_seed(seed), time_limit=seconds_in(time), jobs=job_count(jobs))
    options = Options.of(**selection, **running, save=corpus)
    if against == target == "fast":
        raise UsageError("fuzz fast runs each engine already; --against needs another target")
    with suppress(OSError):
        corpus.mkdir(parents=True, exist_ok=True)
    if not (corpus.is_dir() and os.access(corpus, os.W_OK)):
        raise UsageError(f"the corpus {corpus} is not a folder that can be written; name another with --corpus")
    typer.echo(printable(f"Fuzzing {target} for {time}, seed {budget.seed}, corpus {corpus}"))
    targets = [target, against] if against else [target]
    try:
        with _status_line() as show_status, started(targets, options, _Announcer(show_status)) as session:
            report = campaign.fuzz(session, budget, max_elements or math.inf, rivals=bool(against))
    except KeyboardInterrupt:
        raise UsageError("interrupted before any case ran") from None
    finish(report, report.text(verbose=verbose), files)


class _Announcer(Watcher):
    def __init__(self, show_status: Callable[[float, str], None]) -> None:
        self._show_status, self._failures = show_status, 0

    def began(self, report: Report, classes: dict[str, list[str]]) -> None:
        self._began = monotonic()

    def progress(self, what: str, done: int, total: int) -> None:
        seconds = monotonic() - self._began
        self._show_status(seconds, f"{timedelta(seconds=int(seconds))}  {what}, distinct failures {self._failures}")

    def found(self, failure: FailureRecord) -> None:
        self._failures += 1
        what = f"FAIL {failure.target}  {failure.kernel}  {failure.symptom}"
        show(printable(f"{what}: {failure.file}" if failure.file else f"{what}: {failure.notes[-1]}\n{failure.case}"))


@contextmanager
def _status_line() -> Iterator[Callable[[float, str], None]]:
    """A function of the seconds so far, and the line. A terminal shows the line live, and a log now and then."""
    if sys.stdout and sys.stdout.isatty():
        from rich.console import Console
        from rich.live import Live
        from rich.text import Text

        with Live(Text("starting"), console=Console(), transient=True) as live:
            yield lambda _, line: live.update(Text(line))
        return
    due, longest = _LINE_SECONDS

    def log(seconds: float, line: str) -> None:
        nonlocal due
        if seconds >= due:
            due += min(due, longest)
            typer.echo(line)

    yield log
