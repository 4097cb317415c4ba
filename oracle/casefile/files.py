"""From a line of a case file to a call, and back."""

import codecs
import difflib
import hashlib
import itertools
import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from oracle.casefile import records
from oracle.casefile.atomic import write_atomically
from oracle.casefile.records import CaseRecord, ExpectRecord
from oracle.declare.kernel import Kernel
from oracle.model.aliasing import with_shared_values
from oracle.model.arguments import TENSOR_PARAMS, Args, Param
from oracle.model.case import Answer, Call, Case
from oracle.model.errors import unknown
from oracle.model.layouts import OUT_VIEWS
from oracle.model.outcome import Bound, Output
from oracle.model.tags import OUT_TAGS
from oracle.model.tensor import Alias, Array, Tensor

OUR_SOURCE = "kernel-oracle's reference"
_MAX_SAVED_RESULT = _MAX_SLOW_ELEMENTS = 2**24
_ATTRIBUTE_TYPES: Mapping[Param, Any] = {"int": int, "float": float, "bool": bool, "str": str, "ints": list[int]}
_IN_PLACE = "in-place="
_OUT_VIEW = "out="
"""With an input's name, or one of `OUT_VIEWS`: the two tags that a reader cannot work out from the arguments."""

_KNOWN_NAMES = {name: name for name in CaseRecord.__struct_fields__} | dict.fromkeys(
    ("out", "outs", "output", "result", "error"), "expect"
)
"""Each field of a case by its name, and by those of the fields that belong in it."""


class _Version(msgspec.Struct):
    format: int


def parse_case(line: bytes, kernels: Mapping[str, Kernel]) -> Call:
    if line.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise ValueError("the file is UTF-16; save it as UTF-8")
    try:
        version = msgspec.json.decode(line, type=_Version).format
    except msgspec.DecodeError as error:
        if "truncated" in str(error) or line == b"[":
            raise ValueError("the JSON is truncated where the line ends; a case must be on one line") from None
        if "trailing characters" in str(error):
            raise ValueError(f"{error}; each case needs a line of its own, which ends in LF or CRLF") from None
        raise
    if not 1 <= version <= records.NEWEST_FORMAT:
        advice = "; upgrade kernel-oracle" if version > records.NEWEST_FORMAT else ""
        raise ValueError(f"format {version} is not known here, where the newest is {records.NEWEST_FORMAT}{advice}")
    record = msgspec.json.decode(line, type=CaseRecord)
    if (needed := records.format_needed(record)) == 3 > version:
        raise ValueError(f"an alias that is not within a dense tensor needs format 3, and the line says {version}")
    if needed > version:
        raise ValueError(
            "several outputs, bounds, an alias, a name for repeat, bfloat16 and float8 need format 2, "
            "and the line says 1"
        )
    kernel = kernels.get(record.kernel) or kernels.get(record.kernel.lower())
    if kernel is None:
        raise ValueError(f"{unknown('kernel', record.kernel, kernels)} (a kernel of your own needs --define)")
    if isinstance(record.repeat, str) and record.repeat not in kernel.params:
        raise ValueError(f"repeat: {unknown('parameter', record.repeat, kernel.params)}")
    inputs = _inputs(kernel, record)
    _check_size(kernel, inputs)
    answer = _answer(record.expect) if record.expect else None
    if answer and _is_judged_anew(record, answer, kernel):
        answer = None
    in_place = next((name for name in kernel.params if _IN_PLACE + name in record.tags), "")
    out_view = next((view for view in OUT_VIEWS if _OUT_VIEW + view in record.tags), "dense")
    return Call(kernel, inputs, record.repeat, answer, cause=record.cause, failed_in_place=in_place, out_view=out_view)


def _check_size(kernel: Kernel, inputs: Args) -> None:
    """A short line can describe a vast call. Where a kernel has a model, its slow reference gets the invalid ones."""
    shapes = [*(kernel.output_shapes(inputs) or ()), *(value.shape for value in inputs if isinstance(value, Tensor))]
    size, limit = max(map(math.prod, shapes)), records.MAX_ELEMENTS
    if size > _MAX_SLOW_ELEMENTS and kernel.model:
        named = kernel.named(inputs)
        if kernel.signature.dtype_violation(named) or kernel.signature.bind(named) is None:
            limit = _MAX_SLOW_ELEMENTS
    if size > limit:
        raise ValueError(f"the case has {size} elements, past the limit of {limit}")


def _is_judged_anew(record: CaseRecord, answer: Answer, kernel: Kernel) -> bool:
    """A failure that the oracle saved has the answer of that day's declaration, which may have been mended since.

    The refusal of a dtype that upstream lacks stands, since it was saved for a port that lacks it too.
    """
    refuses_dtype = answer.error and next(iter(record.tensors.values())).dtype in kernel.extended
    return record.cause is not None and record.source == OUR_SOURCE and not refuses_dtype


def misspelt_fields(line: bytes) -> Iterator[tuple[str, str]]:
    """The format lets a case have fields of its writer's own. These look meant for a known one that it lacks."""
    given = msgspec.json.decode(line, type=dict[str, msgspec.Raw]).keys()
    lacking = [name for name, field in _KNOWN_NAMES.items() if field not in given]
    for name in sorted(given - set(CaseRecord.__struct_fields__)):
        plain = name.lower().strip("_ ")
        near = difflib.get_close_matches(plain, lacking, 1, 0.8) or [n for n in lacking if n[:4] == plain[:4]]
        if near:
            yield name, _KNOWN_NAMES[near[0]]


def _inputs(kernel: Kernel, record: CaseRecord) -> tuple[Any, ...]:
    given: dict[str, Any] = {}
    for section, entries in (("tensors", record.tensors), ("attrs", record.attrs or {})):
        for name, entry in entries.items():
            if name not in kernel.params:
                raise ValueError(str(unknown(f"argument of {kernel.name}", name, kernel.params)))
            if (kernel.params[name] in TENSOR_PARAMS) != (section == "tensors"):
                raise ValueError(f"{name} does not belong under {section}")
            is_tensor = isinstance(entry, records.TensorRecord)
            given[name] = records.decode_tensor(name, entry) if is_tensor else _attribute(name, kernel, entry)  # type: ignore[arg-type]
    first = next(name for name, param in kernel.params.items() if param == "tensor")
    given = {**(kernel.default_arguments(given[first].dtype) if first in given else {}), **given}
    if missing := [name for name in kernel.params if name not in given]:
        raise ValueError(f"{kernel.name} needs {', '.join(missing)}")
    for name, entry in record.tensors.items():
        if entry.alias:
            if entry.alias.of not in record.tensors or {kernel.params[name], kernel.params[entry.alias.of]} != {
                "tensor"
            }:
                raise ValueError(f"{name} is an alias of {entry.alias.of!r}, which is no tensor of the case")
            given[name] = replace(
                given[name], alias=Alias(list(kernel.params).index(entry.alias.of), entry.alias.start)
            )
    inputs = tuple(given[name] for name in kernel.params)
    for name, stored, shared in zip(kernel.params, inputs, with_shared_values(inputs), strict=True):
        if shared is not stored and not (shared.alias and shared.data.tobytes() == stored.data.tobytes()):
            raise ValueError(f"{name} does not hold the values that lie where its alias points")
    return inputs


def _attribute(name: str, kernel: Kernel, value: Any) -> Any:
    param = kernel.params[name]
    if param == "float" and isinstance(value, str) and value.lower() in ("nan", "inf", "-inf"):
        return float(value)
    try:
        value = msgspec.convert(value, _ATTRIBUTE_TYPES[param])
    except msgspec.ValidationError as error:
        raise ValueError(f"{name}: {error}") from None
    if any(not -(2**63) <= entry < 2**63 for entry in {"int": [value], "ints": value}.get(param, ())):
        raise ValueError(f"{name} is {value}; integers must fit int64")
    return value


def _answer(expect: ExpectRecord) -> Answer:
    if [expect.out, expect.outs or None, expect.error].count(None) != 2:
        raise ValueError('expect needs exactly one of "out" and "error", or "outs" for several outputs')
    if expect.error is not None:
        if expect.error.lower() != "invalid_argument":
            raise ValueError(f"the expected error is {expect.error!r}; it must be 'invalid_argument'")
        return Answer(error="ValueError")
    outs = expect.outs or list(filter(None, [expect.out]))
    if expect.bounds is not None and len(expect.bounds) != len(outs):
        raise ValueError(f"there are {len(expect.bounds)} bounds for {len(outs)} outputs")
    outputs = tuple(map(_output, outs, expect.bounds or itertools.repeat(None)))
    if expect.written is None:
        return Answer(outputs)
    if expect.outs or expect.bounds:
        raise ValueError("written goes only with one exact output")
    values, shape, _ = outputs[0]
    if expect.written > len(values):
        raise ValueError(f"written is {expect.written}, but out has {len(values)} elements")
    return Answer((Output(values[: expect.written], shape),), positions=np.arange(expect.written))


def _output(out: records.TensorRecord, bound: records.BoundRecord | None) -> Output:
    def values(name: str, record: records.TensorRecord) -> Array:
        if (record.dtype.lower(), record.shape) != (out.dtype.lower(), out.shape):
            raise ValueError(f"{name} must have the dtype and shape of its output")
        tensor = records.decode_tensor(name, record)
        records.require_room(name, tensor.size * tensor.dtype.itemsize)
        return tensor.values.reshape(-1)

    limits = Bound(values("low", bound.low), values("high", bound.high)) if bound else None
    return Output(values("out", out), tuple(out.shape), limits)


def case_record(case: Case, *, compact: bool = True, cause: str | None = None) -> CaseRecord:
    """A compact record leaves the result of a tiled or very large case to the reference."""
    record = records.encode_case(case.kernel.name, case.kernel.params, case.inputs, compact=compact)
    record.tags, record.repeat, record.cause = [case.kind, *sorted(case.tags)], compact and case.repeat, cause
    record.tags += [_OUT_VIEW + case.out_view] if case.tags & OUT_TAGS else []
    answer = case.recorded if case.recorded and case.recorded.positions is None else case.reference_answer
    too_large = compact and (case.size > _MAX_SAVED_RESULT or any(tensor.tiled for tensor in case.tensors))
    if not answer.outputs or (answer.positions is None and not (too_large or answer.missing)):
        record.expect = records.encode_expect(answer.outputs, compact=compact)
        record.source = "a recorded case" if answer is case.recorded else OUR_SOURCE
        record.source = "the target of --against" if answer.from_other_target else record.source
    record.format = records.format_needed(record)
    return record


def case_line(case: Case, *, cause: str | None = None, failed_in_place: str = "") -> str:
    record = case_record(case, cause=cause)
    record.tags += [_IN_PLACE + failed_in_place] * bool(failed_in_place)
    return msgspec.json.encode(record).decode()


def save_line(folder: Path, kernel: str, line: str) -> Path:
    """Store a case whole or not at all, under a name from its content, so that folders merge by copying.

    The cause, which comes last, is no part of the name, so a run that learns more of it replaces the file.
    """
    case = line.rpartition(',"cause":')[0] or line
    path = folder / f"{kernel}-{hashlib.sha256(case.encode()).hexdigest()[:10]}.jsonl"
    write_atomically(path, line + "\n")
    return path
