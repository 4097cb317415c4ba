"""The `export` command. It imports its machinery when it runs, so that `--help` stays quick."""

import os
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from oracle.cli import flags
from oracle.model.errors import UsageError
from oracle.targets.overrides import spelt


class Format(StrEnum):
    jsonl = "jsonl"
    c = "c"


@flags.with_groups(selection=flags.selection)
def export(
    folder: Annotated[Path, typer.Argument(metavar="DIR", file_okay=False, help="Where to write the vectors.")],
    selection: flags.Keywords,
    format: Annotated[Format, typer.Option(help="JSON Lines; or a smaller set, also as C99 tables.")] = Format.jsonl,
    allow: flags.Allow = None,
    declare: flags.Declare = None,
    target: flags.Target = None,
) -> None:
    """Write a small, fixed set of cases with their answers, for testing without Python."""
    from oracle.cli.console import progress_bar
    from oracle.export import c_tables, jsonl
    from oracle.export.folder import write
    from oracle.export.selection import Port, select
    from oracle.run.options import Options
    from oracle.targets.c_sources import ARCHIVE_ADVICE

    options = Options.of(**selection, allow=allow or (), declare=declare or ())
    spellings = [target, os.path.realpath(target)] if options.with_table(target) and target else []
    ports = [Port.of(options.kernels[name], options, spellings) for name in options.named or options.kernels]
    form, selections = c_tables.FORM if format == Format.c else jsonl.FORM, []
    with progress_bar() as progress:
        for done, port in enumerate(ports):
            if progress:
                progress(port.kernel.name, done, len(ports))
            selections.append(select(port, form, options))
    obstacles = [
        f"Cases of {s.port.kernel.name} are left out where {why}." for s in selections for why in sorted(s.obstacles)
    ]
    chosen = [each for each in selections if each.small or each.large]
    empty = [each.port.kernel.name for each in selections if not (each.small or each.large)]
    if empty and (options.named or not chosen):
        sizes = "" if form.large else f", and no tensor over {form.max_bytes} bytes"
        why = f"no case of {', '.join(empty)} is left to export; an export has no class limit{sizes}"
        raise UsageError("\n".join([why, *obstacles]))

    files = jsonl.files(chosen)
    if format == Format.c:
        files |= c_tables.files(chosen, options.kernels.values())
    earlier = write(folder, files)

    for port, small, large, _ in selections:
        terms = spelt(port.contract._replace(allow=tuple(dict.fromkeys((*options.allow, *port.contract.allow)))))
        counts = f"{port.kernel.name:<22}{len(small):>5} cases" + (f"{len(large):>5} large" if large else "")
        typer.echo("  ".join([counts, *terms]))
    total = sum(len(each.small) + len(each.large) for each in chosen)
    typer.echo(f"Wrote {total} cases to {folder}, in {sum(len(text.encode()) for text in files.values()):,} bytes.")
    for line in obstacles:
        typer.echo(line)
    if earlier:
        typer.echo(f"Left from an earlier export: {', '.join(earlier)}.")
    if format == Format.c:
        ram = c_tables.ram_bytes(chosen)
        typer.echo(f"The runner's buffer takes {ram:,} bytes of RAM. In that folder, with your port:")
        typer.echo("  cc -std=c99 -I. ko_main.c ko_runner.c ko_vectors.c YOUR_PORT.c -o run && ./run")
        typer.echo(ARCHIVE_ADVICE)
    elif any(port.contract.in_place or port.contract.over_read for port in ports):
        typer.echo("A line cannot say in-place or over-read, so those are left to your reader. --format c tests them.")
