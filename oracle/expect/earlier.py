"""The calls that come before a repeated one, to show a stale cache or a reused buffer."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from oracle.declare.drawing import drawn_value
from oracle.declare.parameters import Float, Int, OneOf, Sampled, attribute_range
from oracle.expect.declared import declared_outputs
from oracle.expect.other_answers import has_formula
from oracle.expect.solve import solve
from oracle.model.aliasing import with_shared_values
from oracle.model.arguments import READERS, Args
from oracle.model.case import Answer, Call, Case
from oracle.model.tensor import DType, Shape, Tensor, bits

Outputs = tuple[tuple[Shape, DType], ...]
"""The shape and the dtype of each."""
_DRAWS = 6


def same_call_other_data(case: Case) -> Args | None:
    """The same call on other data that the kernel accepts.

    A user's reference may answer what the kernel's caller never sends, such as a zero divisor. So unless the kernel
    states its range, the decoy only moves the case's own values about.
    """
    own, signature = _shapes(case.reference_answer), case.kernel.signature
    states_range = case.kernel.strategy is None and not signature.rounded  # There a zero must not become a subnormal.
    for change in (_flipped, _rolled) if states_range else (_rolled,):
        inputs = with_shared_values(_each_tensor(case, change))
        if _outputs(case, inputs) == own:
            return inputs
    return None


def same_data_other_attribute(case: Case) -> list[tuple[Args, Outputs]]:
    """The same call with one attribute changed, for each attribute.

    A cache may hold only the last call. So unless the case names the one that comes last, that varies with its size.
    """
    kernel = case.kernel
    if not case.answer.outputs or case.erratum or case.kind == "limit":
        return []
    named, others = kernel.named(case.inputs), _other_attributes(case)
    changed = [tuple((named | {name: value}).values()) for name, value in others.items()]
    turn = [*others].index(str(case.repeat)) + 1 if case.repeat in others else case.size % max(len(changed), 1)
    found = ((inputs, _outputs(case, inputs)) for inputs in changed[turn:] + changed[:turn])
    return [(inputs, outputs) for inputs, outputs in found if outputs]


def repetitions(case: Case) -> Iterator[Case]:
    """The case after earlier calls, in each order that may matter. There are none if it already has such calls."""
    if not case.repeat:
        yield solve(Call(case.kernel, case.inputs, repeat=True))
        for name in _other_attributes(case) if len(same_data_other_attribute(case)) > 1 else ():
            yield solve(Call(case.kernel, case.inputs, repeat=name))


def _other_attributes(case: Case) -> dict[str, Any]:
    """Another value for each attribute that can change by itself."""
    kernel, signature, named = case.kernel, case.kernel.signature, case.kernel.named(case.inputs)
    others = {}
    for name in (name for name, kind in kernel.params.items() if kind != "tensor" and named[name] is not None):
        is_tied = name in signature.size_attributes or signature.needed_by_a_draw(name)
        if kernel.strategy is None and (kernel.checks_arguments or not is_tied):
            candidates = (READERS[kernel.params[name]](value) for value in _candidates(case, name))
            if (other := next((each for each in candidates if _differs(each, named[name])), None)) is not None:
                others[name] = other
    return others


def _candidates(case: Case, name: str) -> Iterator[Any]:
    kernel, signature, named = case.kernel, case.kernel.signature, case.kernel.named(case.inputs)
    attribute, kind, sizes = signature.attributes.get(name), kernel.params[name], signature.bind(named)
    if isinstance(attribute, Int | Float):
        yield from reversed(attribute_range(attribute, signature.known(named, sizes)))
    elif isinstance(attribute, OneOf | Sampled):
        yield from attribute.values
    elif name not in signature.drawn or (kernel.checks_arguments and kind != "ints"):
        # A lower bound that rose past the upper one would change no result.
        numbers = (0, -1) if name.endswith(("min", "low")) else (0, 1)
        yield from (np.array(number).astype(named[name].dtype) if kind == "scalar" else number for number in numbers)
    elif sizes is not None:
        known = {"dtype": case.tensors[0].dtype} | named | sizes
        yield from (drawn_value(name, signature.drawn[name], known, seed) for seed in range(1, _DRAWS))


def _differs(a: Any, b: Any) -> bool:
    return bool((a.data != b.data).any()) if isinstance(a, Tensor) else bool(a != b)


def _each_tensor(case: Case, change: Callable[[Tensor], Tensor]) -> Args:
    """Data that keeps to a pattern stays as it is, and so does data that another argument was drawn for."""
    kernel, signature = case.kernel, case.kernel.signature

    def is_free(name: str) -> bool:
        return not (signature.tensors[name].is_patterned or signature.needed_by_a_draw(name))

    return tuple(
        change(value) if kernel.params[name] == "tensor" and value is not None and is_free(name) else value
        for name, value in kernel.named(case.inputs).items()
    )


def _flipped(tensor: Tensor) -> Tensor:
    """An integer goes one step towards zero, or from 0 to 1, so that no product begins to overflow."""
    data = tensor.data
    if data.dtype.kind in "iu":
        return replace(tensor, data=data - np.sign(data) + (data == 0))
    return replace(tensor, data=(bits(data) ^ 1).view(tensor.dtype))


def _rolled(tensor: Tensor) -> Tensor:
    """Along every axis, so that elements which share their memory stay equal."""
    values = np.roll(tensor.values, 1, tuple(range(tensor.ndim))) if tensor.ndim else tensor.values
    return replace(tensor, data=values.reshape(-1))


def _outputs(case: Case, inputs: Args) -> Outputs | None:
    """For other arguments. There are none for a refusal, and it is None if the kernel's caller never sends them."""
    kernel = case.kernel
    if not kernel.checks_arguments and kernel.signature.violation(kernel.named(inputs)):
        return None
    try:
        with np.errstate(all="ignore"):
            if kernel.model or not has_formula(kernel):
                return _shapes(solve(Call(kernel, inputs)).answer)
            return _shapes(Answer(declared_outputs(kernel, inputs, bounded=False)))
    except Exception:
        return None


def _shapes(answer: Answer) -> Outputs:
    return tuple((out.shape, out.values.dtype) for out in answer.outputs)
