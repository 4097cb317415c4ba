"""A result that is mostly clamped hides a fault in the arithmetic, so such a case is made again on smaller data."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from oracle.generate.data import realize
from oracle.generate.plan import AttributeChoice, Plan, Recipe
from oracle.generate.space import Space
from oracle.model.aliasing import with_shared_values
from oracle.model.arguments import Rng
from oracle.model.case import Call, Case
from oracle.model.tensor import is_float, value_range

_TOO_MUCH = 0.6
"""A ReLU leaves about half."""
_MAX_ELEMENTS = 2**18
_WIDTHS = (2, 1, 4, 2, 1)
"""The bits of the data in each attempt."""
_SAME_ATTRIBUTES = 2
"""The first so many attempts keep the case's attributes."""
_FEW = 4


def unsaturated(space: Space, plan: Plan, case: Case) -> Case:
    """The case itself, or else the least saturated of a few like it. Only plain integers are scaled."""
    has_numbers = not {"int", "float", "scalar"}.isdisjoint(space.kernel.params.values())
    is_integer = case.tensors[0].dtype.kind in "iu"
    can_change = is_integer or (has_numbers and not space.signature.rounded)
    if not (plan.sizes and can_change) or (least := _saturated_share(case)) <= _TOO_MUCH:
        return case
    recipes = [(name, part) for name, part in plan.parts.items() if isinstance(part, Recipe)]
    is_plain = all(part.fill is space.families(name, part.dtype)[0][0] for name, part in recipes)
    if not (is_plain or is_integer):
        return case
    scales = is_plain and is_integer
    rng = np.random.default_rng([plan.seed, 2])
    call = Call(case.kernel, case.inputs, case.repeat, out_view=case.out_view)
    for attempt, bits in enumerate(_WIDTHS if scales else _WIDTHS[:has_numbers]):
        if attempt >= _SAME_ATTRIBUTES or not scales:
            call = realize(space.kernel, _with_other_attributes(plan, rng))
        other = space.answer(_scaled_down(call, dict(recipes), bits, rng) if scales else call)
        if other.answer.outputs and (share := _saturated_share(other)) < least:
            case, least = other, share
        if least <= _TOO_MUCH:
            break
    return case


def _saturated_share(case: Case) -> float:
    """Of the first output: the share of its elements that are its least or its greatest, or else its dtype's."""
    data, outputs = case.tensors[0].data, case.answer.outputs
    values = outputs[0].values if outputs and case.size <= _MAX_ELEMENTS else data[:0]
    if not (len(values) and len(data)) or values.dtype.kind == "b" or is_float(values.dtype) != is_float(data.dtype):
        return 0
    if len(values) < _FEW:
        low, high = value_range(values.dtype)
        return float(sum(value == high or value == low != 0 for value in values.tolist()) / len(values))
    with np.errstate(invalid="ignore"):
        share = np.count_nonzero((values == values.min()) | (values == values.max())) / len(values)
        return share if share > _TOO_MUCH and float(data.max()) - float(data.min()) > 1 else 0


def _with_other_attributes(plan: Plan, rng: Rng) -> Plan:
    """Those that were chosen for their values stay."""
    usual = (name for name, part in plan.parts.items() if isinstance(part, AttributeChoice) and part.kind == "usual")
    parts = {**plan.parts, **{name: AttributeChoice("usual", int(rng.integers(2**32))) for name in usual}}
    return plan._replace(parts=parts, seed=int(rng.integers(2**32)), drawn={})


def _scaled_down(call: Call, names: Iterable[str], bits: int, rng: Rng) -> Call:
    """With the integers of these tensors within 2^bits of zero, or of an attribute that may be a zero point."""
    signature, named = call.kernel.signature, call.kernel.named(call.inputs)
    numbers = [sign * value for value in named.values() if type(value) is int for sign in (1, -1)]
    for name in names:
        declared = signature.tensors[name]
        tensor, is_free = named[name], not (declared.needs or declared.is_patterned or signature.needed_by_a_draw(name))
        if is_free and tensor is not None and tensor.dtype.kind in "iu" and tensor.size:
            low, high = declared.range_in(tensor.dtype)
            width = max(int(tensor.data.max()), -int(tensor.data.min())).bit_length()
            centres = [0, *(number for number in numbers if low + 2**bits <= number <= high - 2**bits)]
            centre = centres[rng.integers(len(centres))] if rng.random() < 0.5 and width > bits else 0
            data = (tensor.data >> max(width - bits, 0)) + tensor.dtype.type(centre)
            named[name] = replace(tensor, data=data.clip(*np.array([low, high], tensor.dtype)))
    return replace(call, inputs=with_shared_values(tuple(named.values())))
