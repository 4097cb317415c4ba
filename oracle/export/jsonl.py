"""Cases as JSON Lines, and the schema of a line."""

from collections.abc import Iterable, Sequence

import msgspec

from oracle.casefile import records
from oracle.casefile.files import OUR_SOURCE, case_record
from oracle.casefile.records import CaseRecord
from oracle.export.leeway import needs_alternatives, widened
from oracle.export.selection import Form, Port, Selection, packed
from oracle.model.case import Case
from oracle.model.tensor import Tensor


def _obstacle(case: Case, port: Port) -> str:
    return "an allowance admits a second answer, which a line cannot hold" * needs_alternatives(case, port.allowances)


# An alias would need format 2, which the readers of earlier exports do not know.
FORM = Form(max_bytes=2**13, strided=True, aliased=False, large=True, obstacle=_obstacle)


def files(chosen: Sequence[Selection]) -> dict[str, str]:
    schema = {"$schema": "https://json-schema.org/draft/2020-12/schema", **msgspec.json.schema(CaseRecord)}
    texts = {}
    for port, small, large, _ in chosen:
        texts[f"{port.kernel.name}.jsonl"] = _lines(_record(case, port, large=False) for case in small)
        texts[f"large/{port.kernel.name}.jsonl"] = _lines(_record(case, port, large=True) for case in large)
    texts["case.schema.json"] = msgspec.json.format(msgspec.json.encode(schema)).decode() + "\n"
    return {name: text for name, text in texts.items() if text}


def _lines(lines: Iterable[CaseRecord]) -> str:
    return msgspec.json.Encoder().encode_lines(lines).decode()


def _record(case: Case, port: Port, *, large: bool) -> CaseRecord:
    """A small case is all hex. A large one is packed but, unlike a saved failure, still holds its result."""
    record, outputs = case_record(case, compact=large), widened(case, port.allowances)
    record.expect = records.encode_expect(outputs, compact=large, tensor=packed if large else Tensor)
    record.source = OUR_SOURCE
    records.add_layouts(record, case.kernel.params, case.inputs)
    return record
