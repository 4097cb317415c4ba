"""`--against OTHER`: a second target gives the answers.

It runs in two workers. One answers each case as it is made. The other is checked like any target, so that a crash of
the reference is shrunk, saved and reported under its own name.
"""

import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from oracle.declare.comparisons import Close, Ulp
from oracle.declare.kernel import Kernel
from oracle.expect.other_answers import answered_by, takes_other_answers
from oracle.model.case import Answer, Call, Case
from oracle.model.errors import UsageError
from oracle.model.outcome import Outcome
from oracle.model.tensor import Tensor
from oracle.run.compiling import prepared
from oracle.run.executor import Executor
from oracle.run.options import Options
from oracle.targets.opening import NamedTarget, Prepared, opened
from oracle.targets.overrides import ContractOverrides

_ABOUT_THE_TARGET_ALONE = ("dense", "in_place", "out", "allow")


class Reference(NamedTuple):
    target: NamedTarget
    options: Options
    """The run's, with the reference's own contract."""
    source: object
    """What a job opens to get its own copy."""
    notes: list[str]


@contextmanager
def reference_for(targets: Sequence[NamedTarget], options: Options) -> Iterator[Reference | None]:
    if options.against is None:
        yield None
        return
    own = replace(options, declare=_contract(options), against=None, against_declare={}, coverage=False, hooks=None)
    offered = [name for name in options.kernels if any(name in each.handle.capabilities.kernels for each in targets)]
    kernels = [options.kernels[name] for name in options.named or offered]
    with ExitStack() as stack:
        ready = stack.enter_context(prepared([options.against], own))

        def start() -> NamedTarget:
            return stack.enter_context(opened(ready, list(own.kernels), own.limits, own.device, own.named))[-1]

        checked = start()
        for kernel in kernels:
            _require_another(kernel, Executor(checked, kernel, own), targets, options)
        answered = list(filter(takes_other_answers, kernels))
        answering = start() if answered else checked
        stack.enter_context(answered_by({each: partial(_ask, Executor(answering, each, own)) for each in answered}))
        name = checked.name + " (reference)"
        yield Reference(checked._replace(name=name), own, ready[0], list(_notes(checked.name, kernels)))


def _contract(options: Options) -> ContractOverrides:
    """`--declare` holds for the reference too, unless its own table or `--against-declare` has the key."""
    other = options.against
    spelling = other.spelling if isinstance(other, Prepared) else other
    names = [os.fspath(spelling), os.path.realpath(spelling)] if isinstance(spelling, str | os.PathLike) else []
    places = [*(options.configured.get(name, {}) for name in names), options.against_declare]
    own = {*_ABOUT_THE_TARGET_ALONE, *(field for place in places for _, field in place)}
    shared = {(kernel, field): value for (kernel, field), value in options.declare.items() if field not in own}
    return {**shared, ("", "dense"): True, **options.against_declare}


def _require_another(kernel: Kernel, reference: Executor, targets: Sequence[NamedTarget], options: Options) -> None:
    other = reference.target
    if kernel.name not in other.handle.capabilities.kernels:
        raise UsageError(f"--against {other.name}: it has no {kernel.name}; choose the kernels with -k")
    for target in targets:
        ours, theirs = Executor(target, kernel, options).contract, reference.contract
        is_same_file = os.path.realpath(target.spelling) == os.path.realpath(other.spelling)
        is_named = isinstance(options.against, str | os.PathLike | Prepared)
        if is_named and is_same_file and (ours.call, ours.cflags) == (theirs.call, theirs.cflags):
            raise UsageError(
                f"{target.name} would be compared with itself; name another target, or give the reference's own "
                "function as `--against-declare call=...`"
            )


def _ask(executor: Executor, call: Call, described: Answer) -> Outcome:
    """The reference gets the plainest form of the call: dense tensors that share no memory."""
    inputs = tuple(Tensor(value.data, value.shape) if isinstance(value, Tensor) else value for value in call.inputs)
    is_empty = 0 in [*(tensor.size for tensor in call.tensors), *(out.size for out in described.outputs)]
    tags = frozenset(["empty"] * is_empty)
    return executor.outcome_of(Case(call.kernel, inputs, reference_answer=described, kind="ordinary", tags=tags))


def _notes(other: str, kernels: Sequence[Kernel]) -> Iterator[str]:
    answered = list(filter(takes_other_answers, kernels))
    if answered:
        yield f"The answers of {', '.join(kernel.name for kernel in answered)} came from {other}."
    if any(isinstance(each, Ulp | Close) for kernel in answered for each in kernel.signature.comparisons):
        yield "Each of the two may be off by the declared tolerance, so they may differ by twice that."
    if judged := [kernel.name for kernel in kernels if kernel not in answered]:
        yield f"The bound of {', '.join(judged)} needs the declaration's formula, so both targets were held to that."
