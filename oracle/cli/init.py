"""The `init` command: a working target to start from."""

import os
import shlex
from collections.abc import Mapping
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from oracle.casefile.atomic import write_together
from oracle.cli import flags
from oracle.declare.gradients import GradientKernel
from oracle.declare.kernel import Kernel
from oracle.kernels.registry import KERNELS
from oracle.model.errors import UsageError
from oracle.run.config import CATALOGUE
from oracle.run.options import Options
from oracle.targets import abi, c_sources, starters
from oracle.targets.contract import Contract
from oracle.targets.glue import glue_source


class Kind(StrEnum):
    python = "python"
    c = "c"
    exec = "exec"
    serve = "serve"


_NEXT = {
    Kind.python: ["kernel-oracle check my_kernels.py"],
    Kind.c: [
        "cc -std=c99 -O2 -shared -fPIC my_kernels.c{cflags} -o my_kernels.so",
        "kernel-oracle check ./my_kernels.so",
    ],
    Kind.exec: ['kernel-oracle check "exec:python3 my_program.py"'],
    Kind.serve: ["cc -O2 ko_serve.c YOUR_PORT.c{cflags} -o port", "kernel-oracle check exec:./port"],
}


def init(
    kind: Annotated[
        Kind,
        typer.Argument(
            help="Python functions, a shared library, a program, or a main that makes a program of a C port (serve)."
        ),
    ],
    folder: Annotated[Path, typer.Argument(metavar="[DIR]", help="Where to write it.")] = Path(),
    kernel: flags.Kernels = None,
    define: flags.Define = None,
    declare: flags.Declare = None,
    target: flags.Target = None,
) -> None:
    """Write a small working target that explains its interface. No existing file is changed."""
    if (declare or target) and kind not in (Kind.c, Kind.serve):
        raise UsageError(
            f"a contract shapes the C that `init c` and `init serve` write; `init {kind}` has no use for it"
        )
    options = Options.of(kernel, define=define or (), declare=declare or ())
    if kind != Kind.serve and (twelve := [name for name in options.named if name in KERNELS]):
        raise UsageError(f"`init {kind}` outlines only declared kernels, and has no use for -k {twelve[0]}")
    contracts = options.contracts_for(options.with_table(target))
    files = _files(kind, options, contracts)

    taken = [name for name in files if os.path.lexists(folder / name)]
    if len(taken) == len(files):
        raise UsageError(f"{folder} already has {' and '.join(taken)}; move a file away to get a new one")
    try:
        write_together({folder / name: text for name, text in files.items() if name not in taken})
    except OSError as error:
        raise UsageError(f"cannot write to {folder}: {error.strerror}") from None
    for name, text in files.items():
        path = folder / name
        differs = name in taken and path.is_file() and path.read_text("utf-8", "replace") != text
        typer.echo(f"kept  {path}, which exists{' and differs' * differs}" if name in taken else f"wrote {path}")

    move = [] if folder == Path() else [f"cd {shlex.quote(os.path.join(os.curdir, folder))}"]
    sources = (file if file == CATALOGUE else os.path.relpath(file, folder) for file in options.define)
    defines = "".join(f" --define {shlex.quote(source)}" for source in sources)
    if kind != Kind.serve and (own := ", ".join(each.name for each in _own(options))):
        typer.echo(f"Fill in {own}. An outline declines every case, which is no pass.")
    cflags = dict.fromkeys(f" {shlex.join(contract.cflags)}" for contract in contracts.values() if contract.cflags)
    steps = [step.format(cflags="".join(cflags)) for step in _NEXT[kind]]
    typer.echo("\n  ".join(["\nNext:", *move, *steps]) + defines)
    if kind == Kind.serve:
        if any(contract.call and not contract.include for contract in contracts.values()):
            typer.echo("A `call` needs the prototype of its function, so give its header as `--declare include=FILE`.")
        typer.echo(f"{c_sources.ARCHIVE_ADVICE}\nFor another chip, use its compiler with -static, and then")
        typer.echo('"exec:qemu-aarch64 ./port" or "exec:ssh board ./port".')


def _files(kind: Kind, options: Options, contracts: Mapping[Kernel, Contract]) -> dict[str, str]:
    if kind == Kind.exec:
        return {"my_program.py": starters.program(_own(options))}
    if kind == Kind.python:
        return {"my_kernels.py": starters.python([each for each in _own(options) if not _comes_from_autograd(each)])}
    header = {abi.HEADER_NAME: abi.header(contracts)}
    if kind == Kind.c:
        return {"my_kernels.c": starters.c({kernel: contracts[kernel] for kernel in _own(options)}), **header}
    listed = {
        kernel: each for kernel, each in contracts.items() if kernel.name in (options.with_gradients or options.kernels)
    }
    glue = glue_source(listed) if any(contract.call for contract in listed.values()) else ""
    return {"ko_serve.c": c_sources.serve_source(listed, glue), **header}


def _comes_from_autograd(kernel: Kernel) -> bool:
    return isinstance(kernel, GradientKernel) and kernel.target_framework == "torch"


def _own(options: Options) -> list[Kernel]:
    return [options.kernels[name] for name in options.named or options.kernels if name not in KERNELS]
