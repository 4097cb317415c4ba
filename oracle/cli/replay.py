"""The `replay` command."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from oracle.cli import flags
from oracle.cli.console import run_and_report
from oracle.cli.report_files import ReportFiles
from oracle.run.options import Options


@flags.with_groups(selection=flags.selection, running=flags.running, other=flags.other_target, files=ReportFiles)
def replay(
    target: Annotated[str, Argument(metavar="TARGET", help=flags.TARGET_HELP)],
    paths: Annotated[list[Path], Argument(metavar="FILE_OR_DIR...", help="Case files, or folders of .jsonl files.")],
    selection: flags.Keywords,
    running: flags.Keywords,
    other: flags.Keywords,
    files: ReportFiles,
    verbose: flags.Verbose = False,
) -> None:
    """Run stored cases, without shrinking them: saved failures, a corpus or recorded vectors."""
    options = Options.of(**selection, **running, **other)
    run_and_report([target], options, files, lambda session: session.replay(paths), verbose=verbose)
