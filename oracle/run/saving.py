"""Keeps a failure's case, and says how to run it again."""

import os
import shlex
import sys
from typing import Any

from oracle.casefile.files import save_line
from oracle.casefile.stored import place_in_file
from oracle.declare.gradients import GradientKernel
from oracle.kernels.registry import KERNELS
from oracle.model.results import FailureRecord
from oracle.run.options import Options
from oracle.targets.opening import NamedTarget
from oracle.targets.overrides import FOR_ONE_KERNEL, spelt
from oracle.targets.supervised import Limits


def store(failure: FailureRecord, options: Options, target: NamedTarget) -> None:
    """Save the case, unless it came from a file. If that fails, the failure has a note, and no file."""
    if options.save and not failure.file:
        try:
            failure.file = str(save_line(options.save, failure.kernel, failure.case))
        except OSError as error:
            failure.notes.append(f"the case could not be saved in {options.save}: {error.strerror}")
            return
    if failure.file:
        if not failure.exact_call:
            failure.call, failure.exact_call = _loading_call(failure, failure.file, options, target), True
        keywords = _replay_options(failure.kind, options, target)
        if target.spelling == "TARGET" or failure.kernel in options.objects:
            failure.again = _replay_call(target, failure.file, failure.kernel, keywords, options)
        else:
            if any(
                FOR_ONE_KERNEL.intersection(place)
                for place in (options.declare, options.against_declare, *options.configured.values())
            ):
                keywords["kernel"] = failure.kernel
            failure.again = _replay_command(target.spelling, failure.file, keywords)


def _loading_call(failure: FailureRecord, file: str, options: Options, target: NamedTarget) -> str:
    own = f", define={list(options.define)}" * (bool(options.define) and failure.kernel not in KERNELS)
    own = f", {_object_source(failure.kernel, options)}" if failure.kernel in options.objects else own
    case, function = (
        f"oracle.load({file!r}{own})[{place_in_file(file, failure.line)}]",
        failure.call.partition("(")[0],
    )
    return f"{case}.run({function})" if "repeat" in failure.tags else f"{function}(*{case}.args)"


def _object_source(name: str, options: Options) -> str:
    """How Python code names a kernel."""
    if name not in options.objects:
        return repr(name)
    kernel = options.kernels[name]
    forward = kernel.forward if isinstance(kernel, GradientKernel) else kernel
    is_in_catalogue = getattr(sys.modules.get("oracle.ops"), forward.name, None) is forward
    return "oracle.ops." * is_in_catalogue + forward.name + ".grad" * (kernel is not forward)


def _replay_options(kind: str, options: Options, target: NamedTarget) -> dict[str, Any]:
    """Those that differ from their defaults."""
    limits = options.limits
    keywords = {
        "allow": list(options.allow),
        "define": list(options.define),
        "declare": spelt(options.declare),
        "against": isinstance(options.against, str | os.PathLike) and os.fspath(options.against),
        "against_declare": spelt(options.against_declare),
        "only": kind in ("extended", "limit") and not target.strict and kind,
        "device": options.device != "cpu" and options.device,
        "timeout": limits.timeout != Limits.timeout and limits.timeout,
        "memory": limits.memory != Limits.memory and limits.memory,
    }
    return {key: value for key, value in keywords.items() if value}


def _replay_command(target: str, file: str, keywords: dict[str, Any]) -> str:
    words = []
    for key, value in keywords.items():
        for each in value if isinstance(value, list) else [value]:
            words += [f"--{key.replace('_', '-')}", each if isinstance(each, str) else f"{each:g}"]
    dashed = target.startswith("-") or file.startswith("-")
    return shlex.join(
        ["kernel-oracle", "replay", *([*words, "--", target, file] if dashed else [target, file, *words])]
    )


def _replay_call(target: NamedTarget, file: str, kernel: str, keywords: dict[str, Any], options: Options) -> str:
    """For what no command can name. A word in capitals stands for an object whose name is not known."""
    first = target.function or ("YOUR_TARGET" if target.spelling == "TARGET" else repr(target.spelling))
    sources = {key: repr(value) for key, value in keywords.items()}
    sources |= {"declare": "YOUR_DECLARATION"} if options.hooks else {}
    sources |= {"against": "YOUR_REFERENCE"} if options.against is not None and "against" not in keywords else {}
    words = first, repr(file), _object_source(kernel, options), *map("=".join, sources.items())
    return f"oracle.replay({', '.join(words)})"
