"""Cases as JSON Lines in plain hex, and the schema of a line."""

from collections.abc import Mapping, Sequence

import msgspec

from oracle.case import Case
from oracle.casefile import case_line
from oracle.export.selection import Form
from oracle.records import CaseRecord
from oracle.tensor import Tensor

FORM = Form(max_bytes=2**13, strided=True)


def files(chosen: Mapping[str, Sequence[Case]]) -> dict[str, str]:
    schema = {"$schema": "https://json-schema.org/draft/2020-12/schema", **msgspec.json.schema(CaseRecord)}
    return {
        **{f"{kernel}.jsonl": "".join(map(_line, cases)) for kernel, cases in chosen.items()},
        "case.schema.json": msgspec.json.format(msgspec.json.encode(schema)).decode() + "\n",
    }


def _line(case: Case) -> str:
    """The layout stands beside the data and does not change it, so a reader may ignore it."""
    record = msgspec.json.decode(case_line(case, compact=False), type=CaseRecord)
    for name, value in zip(case.spec.params, case.inputs, strict=True):
        if isinstance(value, Tensor):
            record.tensors[name].strides = list(value.layout.strides or ()) or None
            record.tensors[name].offset = value.layout.offset
    return msgspec.json.encode(record).decode() + "\n"
