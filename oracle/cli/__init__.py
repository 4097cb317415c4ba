"""The `kernel-oracle` command."""

import gc
import sys
from importlib import metadata
from typing import Annotated

import typer
from typer import Option

from oracle.cli import bench, check, export, fuzz, init, ops, replay
from oracle.cli.surroundings import protect_output, stop_signals_as_ctrl_c
from oracle.model.errors import UsageError
from oracle.report.summary import printable

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)


def _version(asked: bool) -> None:
    if asked:
        typer.echo(f"kernel-oracle {metadata.version('kernel-oracle')}")
        raise typer.Exit


@app.callback()
def _about(version: Annotated[bool, Option("--version", callback=_version, help="Show the version.")] = False) -> None:
    """Check tensor kernels against a reference, bit for bit or within a worked-out bound.

    Exit status: 0 passed, 1 faults found, 2 could not run or compared too little.
    """


for _command in (check.check, replay.replay, fuzz.fuzz, export.export, bench.bench, init.init, ops.ops):
    app.command()(_command)


def main() -> None:
    # A check keeps many plans, and makes few cycles. By default, Python would search them all again and again.
    gc.set_threshold(5000, 10, 100)
    protect_output()
    try:
        with stop_signals_as_ctrl_c():
            app(prog_name="kernel-oracle")
    except (UsageError, OSError, MemoryError) as error:
        typer.echo(printable(f"error: {str(error) or 'there is not enough memory'}"), err=True)
        sys.exit(2)
