"""From a fault to what a reader needs to fix it."""

import math
import shlex
from collections import Counter
from collections.abc import Iterator, Mapping

import numpy as np

from oracle.casefile import case_line, save_line
from oracle.report.model import Failure, Mismatch, Report
from oracle.report.source import call_source, outline
from oracle.run.options import Options
from oracle.run.probe import Probe, Sighting
from oracle.run.triage import Bucket, Fault, shared_cause
from oracle.tags import DTYPE_TAGS
from oracle.targets.opening import Subject
from oracle.targets.supervised import Limits
from oracle.tensor import Array, Shape, bits

_SHOWN = 3
_MAP_ROWS, _MAP_COLUMNS = 6, 64
_CALL_LENGTH = 900


def describe(probe: Probe, fault: Fault, buckets: list[Bucket], tried: Mapping[frozenset[str], int]) -> Failure:
    case, outcome, verdict = fault.minimal
    counts = Counter[str]()
    for bucket in buckets:
        counts[bucket.example.case.kind] += bucket.count
    call, notes = call_source(case), list(_notes(probe, fault))
    if len(call) > _CALL_LENGTH:
        notes.insert(0, f"the arguments are {outline(case)}")
    return Failure(
        target=probe.subject.name,
        kernel=case.kernel,
        kind=case.kind,
        symptom=verdict.symptom,
        detail=verdict.detail,
        cause=shared_cause(fault, buckets) or None,
        tags=sorted(case.tags),
        counts=dict(counts),
        compared=sum(count for labels, count in tried.items() if not labels.isdisjoint(counts)),
        common=list(_common(buckets, [labels for labels in tried if not labels.isdisjoint(counts)])),
        call=call,
        mismatches=_mismatches(fault.minimal),
        map=_map(fault.minimal if math.prod(case.answer.shape) > 1 else fault.start, fault.minimal),
        printed=outcome.printed,
        notes=notes,
        case=case_line(case),
        file=case.origin and case.origin[0],
    )


def store(failure: Failure, subject: Subject, options: Options, report: Report) -> None:
    """Save the case, unless it came from a file, and say how to run it again."""
    index = 0
    if failure.file:
        index = -1
    elif options.save:
        try:
            failure.file = str(save_line(options.save, failure.kernel, failure.case))
        except OSError as error:
            failure.notes.append(f"the case could not be saved in {options.save}: {error.strerror}")
            report.notes.append(f"A case of {failure.kernel} could not be saved. Here it is:\n{failure.case}")
    if not failure.file:
        return
    if len(failure.call) > _CALL_LENGTH and not index:
        failure.call = f"{failure.kernel}(*oracle.load({failure.file!r})[0].args)"
    flags = [("--allow", name) for name in options.allow] + [("--define", file) for file in options.define]
    flags += [("--only", "limit")] * (failure.kind == "limit" and not subject.strict)
    flags += [("--device", options.device)] * (options.device != "cpu")
    flags += [("--timeout", f"{options.limits.timeout:g}")] * (options.limits.timeout != Limits.timeout)
    flags += [("--memory", f"{options.limits.memory:g}")] * (options.limits.memory != Limits.memory)
    words = [word for flag in flags for word in flag]
    operands = [subject.spelling, failure.file]
    dashes = ["--"] * any(operand.startswith("-") for operand in operands)
    failure.again = shlex.join(
        ["kernel-oracle", "replay", *(words + dashes + operands if dashes else operands + words)]
    )


def _notes(probe: Probe, fault: Fault) -> Iterator[str]:
    case = fault.minimal.case
    if case.origin:
        yield "the case is {}:{}".format(*case.origin)
    if case.facts.erratum:
        yield f"upstream is undefined here ({case.facts.erratum}); the repaired result is expected"
    if fault.flaky:
        yield "it did not fail again by itself: the fault depends on earlier calls, on timing or on stray memory"
    elif case.repeat:
        yield "the call follows another, which had other data in the same buffers"
    if probe.rival:
        yield f"{probe.rival.name} differs here, and the reference says that {probe.subject.name} is wrong"


def _common(buckets: list[Bucket], tried: list[frozenset[str]]) -> Iterator[str]:
    if sum(bucket.count for bucket in buckets) < 2:
        return
    dtypes = frozenset().union(*(bucket.tags for bucket in buckets)) & DTYPE_TAGS
    if len(dtypes) <= 3 and dtypes < frozenset().union(*tried) & DTYPE_TAGS:
        yield " or ".join(sorted(dtypes, key=lambda name: (len(name), name)))
    shared = frozenset.intersection(*(bucket.tags for bucket in buckets))
    yield from sorted(shared - DTYPE_TAGS - frozenset.intersection(*tried))
    if (smallest := min(bucket.smallest for bucket in buckets)) > 3 and len(buckets) > 2:
        yield f"of {smallest} elements or more"


def _flat_positions(sighting: Sighting, wrong: Array) -> Array:
    positions = sighting.case.answer.positions
    return wrong if positions is None else positions[wrong]


def _mismatches(sighting: Sighting) -> list[Mismatch]:
    answer, got, wrong = sighting.case.answer, sighting.verdict.got, sighting.verdict.wrong
    if answer.values is None or got is None or wrong is None:
        return []
    return [
        Mismatch(list(map(int, np.unravel_index(flat, answer.shape))), *_shown(answer.values, at), *_shown(got, at))
        for at, flat in zip(wrong[:_SHOWN], _flat_positions(sighting, wrong), strict=False)
    ]


def _shown(values: Array, at: int) -> tuple[str, str]:
    return str(values[at]), f"0x{int(bits(values)[at]):0{2 * values.itemsize}x}"


def _map(sighting: Sighting, minimal: Sighting) -> list[str]:
    """A title, and a line for each row of the result. In a large one, a mark stands for a block."""
    shape, wrong = sighting.case.answer.shape, sighting.verdict.wrong
    if wrong is None or math.prod(shape) < 2:
        return []
    rows, columns = _as_matrix(shape)
    down, across = -(-rows // _MAP_ROWS), -(-columns // _MAP_COLUMNS)
    grid = np.full((-(-rows // down), -(-columns // across)), ".")
    row, column = np.divmod(_flat_positions(sighting, wrong), columns)
    grid[row // down, column // across] = "x"
    title = f"{'this' if sighting is minimal else 'a larger'} result, {list(shape)}"
    return [title + f", {down} by {across} elements a mark" * (down * across > 1), *map("".join, grid)]


def _as_matrix(shape: Shape) -> tuple[int, int]:
    *outer, inner = [size for size in shape if size > 1]
    return math.prod(outer), inner
