"""From a group of failing cases to what a reader needs to fix it."""

from collections import Counter
from collections.abc import Iterator, Mapping

from oracle.casefile.files import case_line
from oracle.explain.execution import Execution
from oracle.explain.grouping import FailureGroup
from oracle.explain.mismatches import map_of, mismatches_of
from oracle.explain.rounding_causes import is_mixed_precision
from oracle.explain.tag_summary import TagSummary, by_class, combined, in_common
from oracle.model.arguments import CLASSES
from oracle.model.case import Call
from oracle.model.tags import OUT_TAGS
from oracle.model.tensor import bits, outline
from oracle.report.printing import Failure
from oracle.report.source import call_source
from oracle.run.executor import Executor
from oracle.targets import frameworks
from oracle.targets.requests import request_for

_LENGTH = 900
_ELEMENTS = 2**16


def describe(executor: Executor, group: FailureGroup, tried: Mapping[str, TagSummary]) -> Failure:
    """`tried` has, by class, all the cases that were compared."""
    first, cause = group.members[0], group.cause
    case, outcome, verdict = first.minimal
    call, notes = _short_call(executor, first.minimal), list(_notes(executor, group))
    failing = by_class((bucket.kind, bucket.summary) for bucket in group.buckets)
    compared = combined(tried[kind] for kind in failing)
    # The minimal case fails too, so what the failing cases have in common must hold for it.
    common = in_common(combined([*failing.values(), TagSummary(0, case.tags, case.tags, case.size)]), compared)
    if call is None or first.aligned or case.repeat:
        notes.insert(0, f"the arguments are {outline(case.inputs)}")
    return Failure(
        target=executor.target.name,
        kernel=case.kernel.name,
        kind=case.kind,
        symptom=verdict.symptom,
        detail=verdict.detail,
        cause=cause or None,
        tags=sorted(case.tags),
        counts={kind: failing[kind].cases for kind in CLASSES if kind in failing},
        compared=compared.cases,
        common=list(common),
        # Under the kernel's name, a pasted call would reach the user's reference.
        call=executor.function_name + (call or f"({outline(case.inputs)})").removeprefix(case.kernel.name),
        exact_call=call is not None and not first.aligned and not case.repeat,
        mismatches=mismatches_of(first.minimal),
        map=map_of(group),
        printed=outcome.printed,
        notes=notes,
        case=case_line(case, cause=cause, failed_in_place=outcome.request.in_place_name if outcome.request else ""),
        file=case.origin and case.origin[0],
        line=case.origin[1] if case.origin else 1,
    )


def _notes(executor: Executor, group: FailureGroup) -> Iterator[str]:
    first, others = group.members[0], Counter[str]()
    case = first.minimal.case
    yield from first.minimal.outcome.notes
    for bucket in group.buckets:
        others[bucket.symptom] += bucket.summary.cases * (bucket.symptom != first.symptom)
    if also := ", ".join(f"{symptom} ({count})" for symptom, count in (+others).most_common()):
        yield f"like cases fail in other ways: {also}"
    if first.minimal.outcome.layout_tags is not None and executor.target.spelling not in frameworks.NAMES:
        name = executor.function_name
        how, hooks = ("were PyTorch's", "") if executor.gets_torch else ("went through convert", ", DECLARATION")
        device = f", device={executor.options.device!r}" if executor.options.device != "cpu" else ""
        function = _function(executor, first.minimal)
        yield f"its tensors {how}; to paste it, run {name} = oracle.converted({function}{hooks}{device})"
    examples = (example for bucket in group.buckets for example in bucket.examples)
    if all(is_mixed_precision(each.case, each.verdict) for each in (first.minimal, first.start, *examples)):
        yield "it would pass under `compare=oracle.MixedPrecision()`, which lets a kernel round intermediate values"
    if case.origin:
        yield "the case is {}:{}".format(*case.origin)
    if case.erratum:
        yield f"upstream is undefined here ({case.erratum}); the repaired result is expected"
    if first.aligned and not first.minimal.outcome.races:
        yield "whether it fails depends on how its arrays are aligned in memory"
    if first.flaky:
        yield "it did not fail again by itself: it depends on earlier calls of any kernel, on timing or on stray memory"
    elif case.repeat:
        yield "it fails after calls with other attributes, or other data in the same buffers; replay makes those too"
    if executor.rival:
        yield f"{executor.rival.name} differs here, and the reference says that {executor.target.name} is wrong"


def _function(executor: Executor, execution: Execution) -> str:
    """The source of what was called."""
    request = execution.outcome.request or executor.plain_request(execution.case)
    if not (autograd := request.autograd):
        return executor.function_name
    words = [executor.target.function or autograd.function, str(list(autograd.inputs))]
    words += [f"outputs={autograd.outputs}"] * (autograd.outputs != 1)
    words += [
        f"{key}={list(each)}" for key, each in (("mutated", autograd.mutated), ("frozen", autograd.frozen)) if each
    ]
    return f"oracle.backward({', '.join(words)})"


def _short_call(executor: Executor, execution: Execution) -> str | None:
    """One that fails when it is pasted, if there is one."""
    case, request = execution.case, execution.outcome.request
    request = None if request and request.autograd else request
    if any(
        len(tensor.data) > _ELEMENTS and (bits(tensor.data) != bits(tensor.data)[0]).any() for tensor in case.tensors
    ):
        return None
    if not request and (executor.contract.out or case.tags & OUT_TAGS) and not executor.target.strict:
        request = request_for(case, executor.contract)
    call = call_source(Call(case.kernel, request.inputs) if request else case, request)
    return call if len(call) <= _LENGTH else None
