"""The `export` command. It imports its machinery when it runs, so that `--help` stays quick."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from oracle import flags
from oracle.errors import UsageError


class Format(StrEnum):
    jsonl = "jsonl"
    c = "c"


def export(
    folder: Annotated[Path, typer.Argument(metavar="DIR", file_okay=False, help="Where to write the vectors.")],
    format: Annotated[Format, typer.Option(help="JSON Lines; or a smaller set, also as C99 tables.")] = Format.jsonl,
    kernel: flags.Kernels = None,
    only: flags.Only = None,
    skip: flags.Skip = None,
    define: flags.Define = None,
) -> None:
    """Write a small, fixed set of cases with their answers, for testing without Python."""
    from oracle.export import c_tables, jsonl
    from oracle.export.folder import write
    from oracle.export.selection import select
    from oracle.run.options import Options

    options = Options.of(kernel, only=only or (), skip=skip or (), define=define or ())
    form = c_tables.FORM if format == Format.c else jsonl.FORM
    selected = {name: select(options.specs[name], form, options.selects) for name in options.named or options.specs}
    chosen = {name: cases for name, cases in selected.items() if cases}
    if not chosen or (options.named and chosen != selected):
        raise UsageError(
            f"no case of {', '.join(name for name in selected if name not in chosen)} is left to export; "
            f"an export has no class limit, and no tensor over {form.max_bytes} bytes"
        )
    files = jsonl.files(chosen)
    if format == Format.c:
        files |= c_tables.files(chosen, options.specs.values())
    write(folder, files)

    for name, cases in selected.items():
        typer.echo(f"{name:<22}{len(cases):>5} cases")
    total, size = sum(map(len, chosen.values())), sum(len(text.encode()) for text in files.values())
    typer.echo(f"Wrote {total} cases to {folder}, in {size:,} bytes.")
    if format == Format.c:
        ram = c_tables.ram_bytes(case for cases in chosen.values() for case in cases)
        typer.echo(f"The runner's buffer takes {ram:,} bytes of RAM. In that folder, with your port:")
        typer.echo("  cc -std=c99 -I. ko_main.c ko_runner.c ko_vectors.c YOUR_PORT.c -o run && ./run")
