"""Cases as C99 tables, for the runner in templates/runner."""

import math
import struct
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from oracle.declare.kernel import Kernel
from oracle.export.leeway import leeway
from oracle.export.selection import Form, Port, Selection
from oracle.model.arguments import Param
from oracle.model.case import Case
from oracle.model.outcome import Request
from oracle.model.tensor import ALIGNMENT, Array, DType, Shape, Tensor, dense_strides, little_endian
from oracle.targets import abi, c_sources, glue
from oracle.targets.c_requests import fit_request
from oracle.targets.contract import Contract
from oracle.targets.frame import output_skew
from oracle.targets.requests import in_place_requests, request_for

_RUNNER = ("ko_runner.h", "ko_runner.c", "ko_main.c")
_CANARY_BYTES = 32
_LONGEST_LIST = 2**16 - 1


def _obstacle(case: Case, port: Port) -> str:
    if port.kernel.mutated:
        return "the kernel changes an argument, which only --format jsonl can hold"
    if any(isinstance(value, str) and "\0" in value for value in case.inputs):
        return "a text argument has a NUL, where a C string would end"
    if any(isinstance(value, list | tuple) and len(value) > _LONGEST_LIST for value in case.inputs):
        return f"a list has more than {_LONGEST_LIST} entries"
    return ""


FORM = Form(max_bytes=2**10, strided=False, aliased=True, large=False, obstacle=_obstacle)


def ram_bytes(chosen: Iterable[Selection]) -> int:
    """The runner's one buffer, which holds the tensors of a case between canaries."""

    def needed(case: Case, port: Port) -> int:
        inputs, request = [tensor.data.nbytes for tensor in case.tensors], _request(case, port)
        sizes = [*inputs, *(math.prod(shape) * dtype.itemsize for shape, dtype in request.outputs), *request.scratch]
        return sum(sizes) + len(sizes) * (2 * _canary(port) + _boundary(port))

    return max(needed(case, each.port) for each in chosen for case in each.small)


def files(chosen: Sequence[Selection], kernels: Iterable[Kernel]) -> dict[str, str]:
    contracts = {each.port.kernel: each.port.contract for each in chosen}
    return {
        abi.HEADER_NAME: abi.header(dict.fromkeys(kernels, Contract()) | contracts),
        **({glue.FILE_NAME: glue.glue_source(contracts)} if any(each.call for each in contracts.values()) else {}),
        **{name: c_sources.template(f"runner/{name}") for name in _RUNNER},
        "ko_vectors.c": _vectors(chosen),
    }


def _request(case: Case, port: Port) -> Request:
    return fit_request(request_for(case, port.contract), port.kernel, port.contract)


def _canary(port: Port) -> int:
    return max(_CANARY_BYTES, port.contract.over_read or 0)


def _boundary(port: Port) -> int:
    """Twice the alignment, so that a tensor can be aligned as declared and no further."""
    return max(ALIGNMENT, 2 * port.contract.align)


class _Pool:
    """Constant arrays, each defined once. Text is one of them, so that none of it is ever read as C."""

    def __init__(self) -> None:
        self._names: dict[tuple[str, tuple[str, ...]], str] = {}

    def array(self, ctype: str, items: Iterable[object]) -> str:
        spelt = tuple(map(str, items))
        return self._names.setdefault((ctype, spelt), f"d{len(self._names)}") if spelt else "0"

    def data(self, data: bytes) -> str:
        return self.array("uint8_t", data)

    def text(self, text: str) -> str:
        return self.data(text.encode() + b"\0")

    def values(self, array: Array) -> str:
        return self.data(little_endian(array))

    def ints(self, values: Iterable[int]) -> str:
        return self.array("int64_t", ("INT64_MIN" if value == -(2**63) else value for value in values))

    def definitions(self) -> Iterable[str]:
        for (ctype, items), name in self._names.items():
            rows = (",".join(items[start : start + 28]) for start in range(0, len(items), 28))
            yield f"static const {ctype} {name}[] = {{" + ",\n    ".join(rows) + "};"


def _vectors(chosen: Sequence[Selection]) -> str:
    pool, tables, entries = _Pool(), [], []
    for each in chosen:
        port, kernel = each.port, each.port.kernel
        rows = [row for case in each.small for row in _calls(pool, case, port)]
        tables += [
            f"\n{c_sources.caller(kernel, port.contract)}static const kov_value values_{kernel.name}[] = {{",
            *(f"    {values}," for values, _ in rows),
            f"}};\nstatic const kov_call calls_{kernel.name}[] = {{",
            *(f"    {call}," for _, call in rows),
            "};",
        ]
        written = kernel.output_count + bool(port.contract.scratch)
        counts = len(rows), len(kernel.params), written, _canary(port), _boundary(port)
        entries.append(
            f"    {_braced(c_sources.entry(kernel), f'values_{kernel.name}', f'calls_{kernel.name}', *counts)},"
        )
    most_arguments = max(c_sources.argument_count(each.port.kernel, each.port.contract) for each in chosen)
    lines = [
        "/* Generated by `kernel-oracle export`. Case N of a kernel is line N of its .jsonl file. */",
        '#include "ko_runner.h"\n',
        *pool.definitions(),
        *tables,
        "\nconst kov_kernel kov_kernels[] = {",
        *entries,
        f"}};\nconst uint32_t kov_kernel_count = {len(entries)};",
        f"kov_argument kov_arguments[{most_arguments}];",
        f"uint8_t kov_memory[{ram_bytes(chosen)}];\n",
    ]
    return "\n".join(lines)


def _calls(pool: _Pool, case: Case, port: Port) -> Iterator[tuple[str, str]]:
    """The values and the `kov_call` of the plain call, and of each one in place."""
    plain, valid = _request(case, port), bool(case.answer.outputs)
    allowed = _leeway(pool, case, port)
    for request in (plain, *(in_place_requests(plain, port.contract.in_place) if valid else ())):
        inputs = (_input(pool, *pair) for pair in zip(request.params.values(), request.inputs, strict=True))
        scratch = (_tensor(pool, "0", (nbytes,), np.dtype(np.uint8), 0, None) for nbytes in request.scratch)
        values = ", ".join([*inputs, *_outputs(pool, case, request), *scratch])
        name = "0" if request.in_place is None else pool.text(list(request.params)[request.in_place])
        yield values, _braced(allowed, name, "KO_OK" if valid else "KO_INVALID")


def _tensor(pool: _Pool, data: str, shape: Shape, dtype: DType, skew: int, owner: int | None) -> str:
    """The runner takes `skew` modulo its boundary, unless the tensor has an owner."""
    fields = len(shape), skew % 2**16, "KOV_TENSOR", abi.DTYPE_CODES[dtype], 0 if owner is None else owner + 1
    return _braced(data, pool.ints((*shape, *dense_strides(shape))), *fields)


def _input(pool: _Pool, param: Param, value: Any) -> str:
    if isinstance(value, Tensor):
        owner, start = value.alias or (None, value.layout.offset)
        return _tensor(pool, pool.values(value.data), value.shape, value.dtype, start * value.dtype.itemsize, owner)
    if value is None:
        data, ints, count, kind = "0", "0", 0, "KOV_ABSENT"
    elif param == "ints":
        data, ints, count, kind = "0", pool.ints(value), len(value), "KOV_INTS"
    elif param == "str":
        data, ints, count, kind = pool.text(value), "0", 0, "KOV_TEXT"
    elif param == "float":
        data, ints, count, kind = pool.data(struct.pack("<d", value)), "0", 0, "KOV_REAL"
    else:
        data, ints, count, kind = "0", pool.ints([int(value)]), 0, "KOV_INTEGER"
    return _braced(data, ints, count, 0, kind, 0, 0)


def _outputs(pool: _Pool, case: Case, request: Request) -> Iterator[str]:
    """The expected results, or what stands in for them when the call must be refused."""
    for index, (shape, dtype) in enumerate(request.outputs):
        data = pool.values(case.answer.outputs[index].values) if case.answer.outputs else "0"
        if index == request.in_place_output:
            yield _tensor(pool, data, shape, dtype, 0, request.in_place)
        else:
            yield _tensor(pool, data, shape, dtype, output_skew(request, dtype), None)


def _leeway(pool: _Pool, case: Case, port: Port) -> str:
    outputs = [leeway(case, index, port.allowances) for index in range(len(case.answer.outputs))]
    if not any(ranges or any_nan.any() for ranges, any_nan in outputs):
        return "0"
    rows = []
    for ranges, any_nan in outputs:
        mask = pool.data(np.packbits(any_nan, bitorder="little").tobytes()) if any_nan.any() else "0"
        ends = pool.array("uint8_t *const", [pool.values(end) for pair in ranges for end in pair])
        rows.append(_braced(mask, ends, len(ranges)))
    return pool.array("kov_leeway", rows)


def _braced(*fields: object) -> str:
    return "{" + ", ".join(map(str, fields)) + "}"
