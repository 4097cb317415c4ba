"""The `bench` command. It imports its machinery when it runs, so that `--help` stays quick."""

import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from oracle.errors import UsageError


def bench(
    targets: Annotated[
        list[str] | None,
        typer.Argument(metavar="[TARGET]...", help="What to time. By default `fast`, and its NumPy engine."),
    ] = None,
    kernel: Annotated[list[str] | None, typer.Option("--kernel", "-k", help="Only this kernel. Repeatable.")] = None,
    size: Annotated[list[str] | None, typer.Option(help="Only 4KB, 1MB, 8MB or 64MB. Repeatable.")] = None,
    variant: Annotated[str, typer.Option(help="Only rows whose variant contains this, such as NHWC or int8.")] = "",
    peer: Annotated[list[str] | None, typer.Option(help="Only this peer, or `none`. Repeatable.")] = None,
    rounds: Annotated[int, typer.Option(min=1, help="Turns that each contender gets on each row.")] = 5,
    json: Annotated[Path | None, typer.Option(dir_okay=False, help="Write every measurement to this file.")] = None,
    svg: Annotated[Path | None, typer.Option(dir_okay=False, help="Write the first target's chart here.")] = None,
) -> None:
    """Check targets' results, then time them against NumPy, PaddlePaddle, PyTorch, JAX and ONNX Runtime."""
    import msgspec

    from oracle.bench import chart, session, table
    from oracle.bench.peers import PEERS
    from oracle.bench.rows import Row, select_rows
    from oracle.bench.summary import NUMPY_ENGINE

    rows = select_rows(kernel or (), size or (), variant)
    for name in peer or ():
        if name not in (*PEERS, "none"):
            raise UsageError(f"unknown peer {name!r}; choose from {', '.join(PEERS)}, none")
    for path in filter(None, (json, svg)):
        if not (path.parent.is_dir() and os.access(path if path.exists() else path.parent, os.W_OK)):
            raise UsageError(f"cannot write {path}: its folder must exist and be writable")

    def show_progress(done: int, row: Row) -> None:
        if sys.stderr.isatty():
            typer.echo(f"{done + 1}/{len(rows)} {row.kernel} {row.variant} {row.size}\x1b[K\r", nl=False, err=True)

    names = list(dict.fromkeys(targets or ("fast", NUMPY_ENGINE)))
    peers = [name for name in PEERS if name in (peer or PEERS) and name not in names]
    results = session.run(names, peers, rows, rounds, show_progress)
    typer.echo(table.render(results))
    if json:
        json.write_bytes(msgspec.json.encode(results) + b"\n")
    if svg:
        svg.write_text(chart.render(results), encoding="utf-8")
    if results.faults:
        raise typer.Exit(1)
    if not any(name in timings for row in results.rows for timings in row.timings.values() for name in names):
        raise UsageError("no target was timed on any row")
