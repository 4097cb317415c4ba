"""A key that may be missing from a target's contract, since a failure goes away under it."""

import importlib.util
import json
import re
from collections.abc import Iterator, Sequence

from oracle.explain.execution import Execution, Runner
from oracle.explain.grouping import FailureGroup
from oracle.targets.overrides import spelt

_EXAMPLES = 60
_ELEMENTS = 2**18
_BYTES = (64, 32, 16, 8)
"""The values of `align` and `over-read` that are tried."""


def missing_key(runner: Runner, group: FailureGroup) -> Iterator[str]:
    """A key under which no example of this failure fails. The target is called to make sure."""
    first = group.members[0]
    examples = [member.minimal for member in group.members]
    examples += [example for bucket in group.buckets for example in bucket.examples]
    if runner.target.strict or first.flaky:
        return
    for field, values in _candidates(runner, examples):
        fitting = None
        for value in values:
            if not _all_pass(runner, field, value, examples):
                break
            fitting = value
        if fitting is not None:
            (word,) = spelt({("", field): fitting})
            entry = f"{word.partition('=')[0]} = {json.dumps(fitting)}"
            yield (
                f"these cases do not fail under {word}. If the kernel is meant to work so, add `--declare {word}`, or "
                f'`{entry}` under [tool.kernel-oracle.targets."{runner.target.spelling}"]'
            )
            return


def _candidates(runner: Runner, examples: Sequence[Execution]) -> Iterator[tuple[str, Sequence[object]]]:
    """Each field of `Contract` that may fit, with its values from the one that excuses most."""
    contract, (_, outcome, verdict) = runner.contract, examples[0]
    shared = frozenset.intersection(*(example.case.tags for example in examples))
    if not any(example.case.answer.outputs for example in examples):
        yield "validates", [False]
    if "empty" in shared:
        yield "empty", [False]
    if shared & {"strided", "strided-out"} and not contract.call:
        yield "dense", [True]
    if outcome.error == "TypeError" and "'out'" in outcome.detail and not contract.out:
        yield "out", [True]
    if outcome.error and re.search(r"numpy\.ndarray|Tensor", outcome.detail) and importlib.util.find_spec("torch"):
        yield "framework", ["torch"]
    if verdict.symptom.startswith("input changed"):
        yield "overwrites", [(*contract.overwrites, outcome.detail.rpartition(" ")[2])]
    elif verdict.symptom.startswith("over-read"):
        yield "over_read", [size for size in _BYTES if size > (contract.over_read or 0)]
    elif shared & {"misaligned", "misaligned-out"} or (
        outcome.notes and verdict.symptom.startswith(("crash", "raised", "sanitizer"))
    ):
        yield "align", [size for size in _BYTES if size > contract.align]


def _all_pass(runner: Runner, field: str, value: object, examples: Sequence[Execution]) -> bool:
    trial = runner.under(field, value)
    cases = [example.case for example in examples if example.case.size <= _ELEMENTS][:_EXAMPLES]
    return bool(cases) and not any(trial.run(case, short_timeout=True).verdict.symptom for case in cases)
