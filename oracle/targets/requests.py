"""From a case to the calls that a target gets, within its contract."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import psutil

from oracle.declare.gradients import GradientKernel
from oracle.expect.earlier import same_call_other_data, same_data_other_attribute
from oracle.model import tags
from oracle.model.aliasing import is_same_view, is_wide
from oracle.model.arguments import Args
from oracle.model.case import Case
from oracle.model.layouts import output_layout
from oracle.model.outcome import Autograd, Request
from oracle.model.tensor import DENSE, DType, Layout, Shape, Tensor
from oracle.targets.contract import Contract

Outputs = tuple[tuple[Shape, DType], ...]
"""The shape and the dtype of each."""

ROOM_ASKED_FROM = 2**24
"""A case with fewer elements is taken to fit in memory."""


def takes(contract: Contract, tensors: Sequence[Tensor]) -> bool:
    """Whether the contract has the first tensor's dtype and the highest rank."""
    return (contract.dtypes is None or tensors[0].dtype in contract.dtypes) and (
        contract.ranks is None or max(tensor.ndim for tensor in tensors) in contract.ranks
    )


def covers(contract: Contract, case: Case) -> bool:
    """Whether the case may be sent at all."""
    return (
        takes(contract, case.tensors)
        and (contract.validates or bool(case.answer.outputs))
        and (contract.empty or "empty" not in case.tags)
    )


def adapted(case: Case, contract: Contract, *, places: bool = True, wide_aliases: bool = False) -> Case:
    """The same values, laid out as the contract asks, with the layout tags that are then true.

    Without `places`, the target is sent values only: no strides, no offset and no shared memory.
    """
    inputs, input_tags = case.inputs, case.tags - tags.OUT_TAGS
    is_strided = any(tensor.layout.strides for tensor in case.tensors)
    is_bound = not places or contract.align > 1 or (contract.dense and is_strided)
    loses_alias = not wide_aliases and "aliased" in case.tags
    if loses_alias or (is_bound and (is_strided or not case.tags.isdisjoint(tags.LAYOUT_TAGS))):
        inputs = tuple(
            _fitted(value, inputs, contract, places, wide_aliases) if isinstance(value, Tensor) else value
            for value in inputs
        )
        input_tags = input_tags - tags.LAYOUT_TAGS | _layout_tags(inputs, contract)
    true_tags = input_tags | _out_tags(case, contract)
    return case if inputs is case.inputs and true_tags == case.tags else replace(case, inputs=inputs, tags=true_tags)


def _fitted(tensor: Tensor, inputs: Args, contract: Contract, places: bool, wide_aliases: bool) -> Tensor:
    if not places:
        return replace(tensor, layout=DENSE, alias=None)
    layout, alias = _laid_out(tensor, contract), tensor.alias
    if alias and not is_same_view(tensor, owner := inputs[alias.position]):
        keeps_strides = not (contract.dense and (tensor.layout.strides or owner.layout.strides))
        is_aligned = not alias.start * tensor.dtype.itemsize % contract.align
        if keeps_strides and is_aligned and (wide_aliases or not is_wide(tensor, inputs)):
            return tensor
        alias = None
    return replace(tensor, layout=layout, alias=alias)


def _layout_tags(inputs: Args, contract: Contract) -> set[str]:
    tensors = [value for value in inputs if isinstance(value, Tensor)]
    found = {tag for tensor in tensors for tag in tags.layout_tags(tensor)}
    if not any(tensor.layout.offset and tensor.dtype.itemsize >= contract.align for tensor in tensors):
        found.discard("misaligned")
    return found


def _out_tags(case: Case, contract: Contract) -> set[str]:
    """What reaches the target of the case's `out_view`."""
    if not contract.out or case.out_view == "dense":
        return set()
    outputs = _returned(case, _described(case))
    if case.out_view == "misaligned":
        return {"misaligned-out" for _, dtype in outputs if dtype.itemsize >= contract.align}
    return {"strided-out" for shape, _ in outputs if not contract.dense and output_layout(case.out_view, shape).strides}


def _laid_out(tensor: Tensor, contract: Contract) -> Layout:
    """A misaligned tensor goes to the edge of the contract: aligned as declared, and no further."""
    strides, step = None if contract.dense else tensor.layout.strides, contract.align // tensor.dtype.itemsize
    if step <= 1:
        return Layout(strides, tensor.layout.offset)
    first = Layout(strides).extent(tensor.shape)[0]
    return Layout(strides, (step * bool(tensor.layout.offset) - first) % (2 * step))


def request_for(case: Case, contract: Contract = Contract()) -> Request:  # noqa: B008
    """The case must be `adapted` to the contract."""
    kernel, x, inputs = case.kernel, case.tensors[0], case.inputs
    outputs = _returned(case, _described(case)) if case.answer.outputs else ((x.shape, x.dtype),) * kernel.output_count
    for position in (mutated := kernel.mutated):
        inputs = _writable(inputs, position, [])
    overwritten = [at for at, name in enumerate(kernel.params) if name in contract.overwrites]
    for position in (overwritten := [at for at in overwritten if inputs[at] is not None]):
        # Autograd hands any backward pass an expanded gradient, whether that writes to it or not.
        is_incoming = list(kernel.params)[position] in kernel.signature.incoming
        inputs = _writable(inputs, position, [], may_overlap=is_incoming)
    has_view = not case.tags.isdisjoint(tags.OUT_TAGS)
    return Request(
        kernel.name,
        kernel.params,
        inputs,
        outputs,
        positions=case.answer.positions,
        may_be_view=kernel.may_be_view,
        other_data=same_call_other_data(case) if case.repeat else None,
        align=contract.align,
        over_read=contract.over_read or 0,
        out=contract.out,
        watch_reads=contract.over_read is not None,
        framework=contract.framework or kernel.target_framework,
        out_layouts=tuple(output_layout(case.out_view, shape) for shape, _ in outputs) if has_view else (),
        mutated=tuple(position for position in mutated if inputs[position] is not None),
        overwritten=tuple(overwritten),
        unwanted=kernel.unwanted(inputs),
    )


def through_autograd(request: Request, kernel: GradientKernel) -> Request:
    """A call of NAME_grad, for a target that has only NAME."""
    forward, inputs = kernel.forward, request.inputs
    for position in forward.mutated:
        inputs = _writable(inputs, position, [])
    autograd = Autograd(forward.name, kernel.differentiated, len(kernel.signature.incoming), forward.mutated)
    return request.replace(inputs=inputs, overwritten=(*request.overwritten, *forward.mutated), autograd=autograd)


def requires_grad_requests(request: Request, kernel: GradientKernel) -> Iterator[Request]:
    """A valid call of either pass again, where other inputs require a gradient: all, all but one, one, or none."""
    autograd = request.autograd or Autograd(request.kernel, kernel.differentiated, 0, request.mutated)
    present = [at for at in autograd.inputs if request.inputs[at] is not None]
    counts = {0, 1, len(present) - 1, len(present)} - {-1, 0 if request.autograd else len(present)}
    for frozen in (each for count in sorted(counts) for each in itertools.combinations(present, count)):
        unwanted = [index for index, at in enumerate(autograd.inputs) if request.autograd and at in frozen]
        yield request.replace(
            autograd=autograd._replace(frozen=frozen), unwanted=(*request.unwanted, *unwanted), other_data=None
        )


def earlier_requests(case: Case, request: Request) -> list[Request]:
    """The calls that come before a repeated one, each with another value of an attribute."""
    return [
        request.replace(inputs=inputs, outputs=_returned(case, outputs), out_layouts=(), other_data=None)
        for inputs, outputs in same_data_other_attribute(case)
    ]


def _described(case: Case) -> Outputs:
    return tuple([(out.shape, out.values.dtype) for out in case.answer.outputs])


def _returned(case: Case, outputs: Outputs) -> Outputs:
    """Those of an answer's outputs that are no mutated arguments."""
    return outputs[: case.kernel.output_count] if case.kernel.mutated else outputs


def fits_memory(request: Request) -> bool:
    """Whether there is room to lay out the inputs and the outputs. A system may grant more, and then kill us."""
    nbytes = sum([tensor.size * tensor.data.itemsize for tensor in request.tensors])
    nbytes += sum([math.prod(shape) * dtype.itemsize for shape, dtype in request.outputs])
    return nbytes < psutil.virtual_memory().available


def in_place_requests(request: Request, names: tuple[str, ...]) -> Iterator[Request]:
    """A valid call again, for each of the inputs `names` that has the shape and dtype of an output."""
    allowed = [
        position for position, name in enumerate(request.params) if name in names and position not in request.mutated
    ]
    for position in allowed:
        tensor = request.inputs[position]
        if tensor is not None and tensor.size and (tensor.shape, tensor.dtype) in request.outputs:
            inputs = _writable(request.inputs, position, allowed)
            if not inputs[position].alias:
                yield request.replace(inputs=inputs, other_data=None, in_place=position)


def _writable(inputs: Args, position: int, allowed: list[int], *, may_overlap: bool = False) -> Args:
    """A tensor that is written to keeps its view, unless two of its elements may lie in one place.

    It overlaps no input but those that are the very same tensor, and are `allowed` to be the output too.
    """
    tensor, changed = inputs[position], list(inputs)
    overlaps_itself = tensor is not None and not may_overlap and _may_overlap_itself(tensor)
    for index, other in enumerate(inputs):
        if isinstance(other, Tensor) and other.alias and position in (index, other.alias.position):
            owner = other.alias.position
            if overlaps_itself or not ({index, owner} <= {*allowed} and is_same_view(other, inputs[owner])):
                changed[index] = replace(other, alias=None)
    if overlaps_itself:
        changed[position] = Tensor(tensor.data, tensor.shape)
    return tuple(changed)


def _may_overlap_itself(tensor: Tensor) -> bool:
    """It cannot if each axis steps past all that the faster ones reach."""
    reach = 0
    for step, size in sorted(zip(map(abs, tensor.layout.strides or ()), tensor.shape, strict=False)):
        if size > 1 and step <= reach:
            return True
        reach += step * max(size - 1, 0)
    return False
