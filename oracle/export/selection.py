"""Few cases that together have every feature of a default check's cases."""

import heapq
import math
import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple, TypeVar

import numpy as np

from oracle.casefile import records
from oracle.declare.comparisons import Satisfies
from oracle.declare.kernel import Kernel
from oracle.expect.allowances import Allowances
from oracle.expect.predicates import comparison_of
from oracle.expect.solve import solve
from oracle.export.leeway import widened
from oracle.export.offers import Offer, is_telling, offers, size_offers
from oracle.generate.stream import Stream
from oracle.model.case import Call, Case
from oracle.model.tensor import Array, Shape, Tensor, bits
from oracle.run.definitions import space_of
from oracle.run.options import Options
from oracle.targets.base import Capabilities
from oracle.targets.c_requests import as_offered
from oracle.targets.contract import Contract
from oracle.targets.overrides import contract_of
from oracle.targets.requests import adapted, covers, takes

_C = TypeVar("_C", bound=Call)

_SEED = 0
_RANDOM_PLANS = 200
_OVERHEAD_BYTES = 150
"""What a case costs beside its data."""
_PERIOD = 131
"""Of a large case's tiles: a prime, so that no block size hides a misplaced element."""
_LARGE_BYTES = 2**24
_PACKED_BYTES = 2**16


class Port(NamedTuple):
    """What an export knows of the implementation of one kernel."""

    kernel: Kernel
    contract: Contract
    allowances: Allowances

    @classmethod
    def of(cls, kernel: Kernel, options: Options, names: Sequence[str] = ()) -> "Port":
        """`names` are those of a TARGET, whose contract the project may hold."""
        contract = as_offered(contract_of(kernel, options.overrides_for(names)), kernel, Capabilities((), is_c=True))
        return cls(kernel, contract, Allowances.parse((*options.allow, *contract.allow)))


class Form(NamedTuple):
    """What the cases of a format may be like."""

    max_bytes: int
    """Of one tensor that is written out."""
    strided: bool
    aliased: bool
    large: bool
    """Whether there is a place for larger cases, with tiled inputs and a compressed result."""
    obstacle: Callable[[Case, Port], str]
    """Why the format cannot hold a case, if it cannot."""


class Selection(NamedTuple):
    """Each list is in order of size."""

    port: Port
    small: list[Case]
    large: list[Case]
    obstacles: set[str]
    """Why cases were left out."""


def select(port: Port, form: Form, options: Options) -> Selection:
    kernel, obstacles = port.kernel, set[str]()
    contract = port.contract._replace(dense=port.contract.dense or not form.strided)

    def admitted(call: Call) -> Case | None:
        case = adapted(solve(call), contract)
        if case.kind == "limit" or case.refusable or not (covers(contract, case) and options.selects(case)):
            return None
        if why := _obstacle(case) or form.obstacle(case, port):
            obstacles.add(why)
        return None if why else case

    def storable(call: Call) -> Case | None:
        case = admitted(call)
        return case if case and _worth_storing(case, port) else None

    small, large = [], []
    stream = Stream(space_of(kernel), _SEED, count=_RANDOM_PLANS, extended=options.asked_dtypes(kernel, contract))
    within_reach = (index for index, pins in enumerate(stream.pins) if form.large or pins.size <= 2 * form.max_bytes)
    for drawn in map(stream.call, within_reach):
        if kernel.signature.dtype_violation(kernel.named(drawn.inputs)) or not takes(contract, drawn.tensors):
            continue
        if (foreseen := _foreseen_bytes(drawn)) <= form.max_bytes:
            case = admitted(_each_tensor(drawn, lambda tensor: _written_out(tensor, form.aliased)))
            if case and max(_sizes(case)) <= form.max_bytes:
                small.append(case)
        elif form.large and foreseen <= _LARGE_BYTES:
            call = _each_tensor(drawn, _short_tiled)
            if all(tensor.data.nbytes <= form.max_bytes for tensor in call.tensors):
                large.append(call)
    return Selection(
        port,
        _cover(small, offers, lambda case: _OVERHEAD_BYTES + sum(_sizes(case)), lambda case: case),
        _cover(large, size_offers, _foreseen_bytes, storable),
        obstacles,
    )


def _obstacle(case: Case) -> str:
    """Why no format can hold a case, if none can."""
    if any(isinstance(comparison_of(case, index), Satisfies) for index in range(len(case.answer.outputs))):
        return "a predicate judges the result, since a file cannot hold one"
    return "" if records.has_valid_text(case.inputs) else records.INVALID_TEXT


def packed(values: Array, shape: Shape) -> Tensor:
    """A large result or bound: as a tile, if it repeats as the inputs do."""
    repeats = np.array_equal(bits(values[_PERIOD:]), bits(values[:-_PERIOD]))
    return Tensor(values[:_PERIOD] if repeats else values, shape)


def _each_tensor(call: Call, change: Callable[[Tensor], Tensor]) -> Call:
    inputs = tuple(change(value) if isinstance(value, Tensor) else value for value in call.inputs)
    return Call(call.kernel, inputs)


def _written_out(tensor: Tensor, aliased: bool) -> Tensor:
    return replace(tensor, data=tensor.values.reshape(-1), alias=tensor.alias if aliased else None)


def _short_tiled(tensor: Tensor) -> Tensor:
    """An expanded view stays as it is, since its elements are not free to differ."""
    data = tensor.data if 0 in (tensor.layout.strides or ()) else tensor.data[:_PERIOD]
    return Tensor(data, tensor.shape, tensor.layout)


def _foreseen_bytes(case: Call) -> int:
    """Of the largest tensor, without a run of the reference."""
    result = max(map(math.prod, case.kernel.output_shapes(case.inputs) or [()])) * case.tensors[0].dtype.itemsize
    return max(result, *(tensor.size * tensor.dtype.itemsize for tensor in case.tensors))


def _sizes(case: Case) -> list[int]:
    return [*(tensor.data.nbytes for tensor in case.tensors), *(out.values.nbytes for out in case.answer.outputs)]


def _worth_storing(case: Case, port: Port) -> bool:
    outputs = case.answer.outputs
    if not outputs or max(out.values.nbytes for out in outputs) > _LARGE_BYTES:
        return False
    if not is_telling(outputs[0].values[: 2**14]):
        return False
    arrays = [a for out in widened(case, port.allowances) for a in (out.values, *(out.bound or ())[:2])]
    data = (packed(array, array.shape).data.tobytes() for array in arrays if array is not None)
    return sum(len(zlib.compress(each)) for each in data) <= _PACKED_BYTES


def _cover(
    cases: Sequence[_C],
    offers_of: Callable[[_C], set[Offer]],
    cost: Callable[[_C], int],
    accepted: Callable[[_C], Case | None],
) -> list[Case]:
    """`accepted` may be slow: it is asked only about a case that would be taken."""

    def greedy() -> Iterator[tuple[int, Case]]:
        """The most new features for each byte, and the earlier case on a tie."""
        offered, costs, covered = list(map(offers_of, cases)), list(map(cost, cases)), set[Offer]()
        # A case's worth only falls as others are taken, so a stale entry is rated again only when it reaches the top.
        heap = sorted((-len(offered[index]) / costs[index], index) for index in range(len(cases)))
        while heap:
            rating, index = heapq.heappop(heap)
            offered[index] -= covered
            current = -len(offered[index]) / costs[index]
            if current and current != rating:
                heapq.heappush(heap, (current, index))
            elif current and (case := accepted(cases[index])):
                covered |= offered[index]
                yield costs[index], case

    return [case for _, case in sorted(greedy(), key=lambda taken: taken[0])]
