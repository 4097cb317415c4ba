"""Varies the strides that a `call` names, and no others."""

import zlib
from collections.abc import Callable, Collection
from dataclasses import replace
from random import Random

from oracle.declare.kernel import Kernel
from oracle.model import tags
from oracle.model.aliasing import is_same_view
from oracle.model.arguments import Args
from oracle.model.case import Case
from oracle.model.layouts import output_layout
from oracle.model.outcome import Request
from oracle.model.tensor import Layout, Shape, Tensor
from oracle.targets import abi
from oracle.targets.contract import Contract
from oracle.targets.statement import Statement, statement_of

_MAX_PAD = 7
_MAX_PADDED = 2**20


def with_more_padding(case: Case, contract: Contract) -> Case:
    """A generated case, and for one in three of the dense ones, with padded rows.

    Few generated cases have views, since Python's kernels often copy them. A leading dimension is in every loop.
    """
    if not contract.call or contract.dense or case.size > _MAX_PADDED or case.tags & {"strided", "aliased"}:
        return case
    statement, first = statement_of(case.kernel, contract), case.tensors[0]
    choices = Random(zlib.crc32(first.data[:8].tobytes() + repr([x.shape for x in case.tensors]).encode()))
    if choices.randrange(3):
        return case

    def padded(name: str, tensor: Tensor) -> Shape | None:
        axes, pad = statement.varying_axes(name, tensor.ndim), choices.randint(0, _MAX_PAD)
        return _padded(tensor.shape, [min(axes)], pad) if axes and pad and tensor.size else None

    out_view = choices.choice(("padded", "stepped", "transposed")) if case.out_view == "dense" else case.out_view
    return _laid_out(case, _with_strides(case.kernel, case.inputs, padded), out_view)


def fit_case(case: Case, contract: Contract) -> Case:
    """The same values, with only such strides as the `call` is told."""
    if not contract.call:
        return case
    statement = statement_of(case.kernel, contract)
    inputs = _with_strides(
        case.kernel, case.inputs, lambda name, x: _told(statement, name, x.shape, x.layout, x.dtype.itemsize)
    )
    outputs = zip(abi.output_names(case.kernel.output_count), case.answer.outputs, strict=False)
    keeps_view = case.out_view in ("dense", "misaligned") or any(
        _told(statement, name, out.shape, output_layout(case.out_view, out.shape), out.values.itemsize)
        for name, out in outputs
    )
    return _laid_out(case, inputs, case.out_view if keeps_view else "dense")


def fit_outputs(request: Request, kernel: Kernel, contract: Contract) -> Request:
    """With only such strides for the outputs as the `call` is told. One that is in place has its input's."""
    statement, names = statement_of(kernel, contract), abi.output_names(kernel.output_count)

    def told(index: int, layout: Layout) -> Shape | None:
        shape, dtype = request.outputs[index]
        return _told(statement, names[index], shape, layout, dtype.itemsize)

    layouts = (layout._replace(strides=told(index, layout)) for index, layout in enumerate(request.out_layouts))
    request = request.replace(out_layouts=tuple(layouts))
    if request.in_place is not None and request.in_place_output is not None:
        shared = request.inputs[request.in_place].layout
        if told(request.in_place_output, shared) != shared.strides:
            return request.replace(inputs=_with_strides(kernel, request.inputs, lambda *_: None))
    return request


def _laid_out(case: Case, inputs: Args, out_view: str) -> Case:
    if inputs is case.inputs and out_view == case.out_view:
        return case
    kept = {tag for value in inputs if isinstance(value, Tensor) for tag in tags.layout_tags(value)}
    return replace(case, inputs=inputs, out_view=out_view, tags=case.tags - tags.LAYOUT_TAGS | kept)


def _with_strides(kernel: Kernel, inputs: Args, strides_of: Callable[[str, Tensor], Shape | None]) -> Args:
    """Two views of one buffer stay so only if neither changes, or if they are still the very same view."""
    changed = list(inputs)
    for position, (name, tensor) in enumerate(kernel.named(inputs).items()):
        if (
            kernel.params[name] == "tensor"
            and tensor
            and (strides := strides_of(name, tensor)) != tensor.layout.strides
        ):
            changed[position] = replace(tensor, layout=tensor.layout._replace(strides=strides))
    if all(new is old for new, old in zip(changed, inputs, strict=True)):
        return inputs
    for position, tensor in enumerate(changed):
        if isinstance(tensor, Tensor) and tensor.alias:
            owner = tensor.alias.position
            is_untouched = tensor is inputs[position] and changed[owner] is inputs[owner]
            is_same = is_same_view(inputs[position], inputs[owner]) and is_same_view(tensor, changed[owner])
            changed[position] = tensor if is_untouched or is_same else replace(tensor, alias=None)
    return tuple(changed)


def _told(statement: Statement, operand: str, shape: Shape, layout: Layout, itemsize: int) -> Shape | None:
    """The layout's strides if the statement can take them, or else padded ones in their place. None is dense.

    A stride that it is not told must leave no gap after the axis inside it.
    """
    contract, strides = statement.contract, layout.strides
    if not strides or 0 in shape or not (varying := statement.varying_axes(operand, len(shape))):
        return None
    if len(varying) == len(shape) and (contract.dense is False or min(strides) > 0):
        return strides
    # Under `align`, a kernel may count on aligned rows wherever dense ones would be.
    step = max(1, contract.align // itemsize)
    pitches = [size * stride for size, stride in zip(shape[1:], strides[1:], strict=True)] + [1]
    pads = [stride - pitch for stride, pitch in zip(strides, pitches, strict=True)]
    if all(pad == 0 or (axis in varying and pad > 0 and pad % step == 0) for axis, pad in enumerate(pads)):
        return strides if any(pads) else None
    pad = step * (1 + sum(map(abs, strides)) % _MAX_PAD)
    return _padded(shape, [axis for axis in varying if pads[axis]] or [min(varying)], pad)


def _padded(shape: Shape, axes: Collection[int], pad: int) -> Shape:
    strides, pitch = [], 1
    for axis in reversed(range(len(shape))):
        strides.append(pitch + pad * (axis in axes))
        pitch = strides[-1] * shape[axis]
    return tuple(reversed(strides))
