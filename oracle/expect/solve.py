"""From a call to a case: run the reference, and work out the class and the tags."""

from dataclasses import replace

import numpy as np

from oracle.declare.kernel import Kernel
from oracle.expect.case_tags import argument_tags, class_of, data_tags
from oracle.expect.declared import declared_outputs
from oracle.expect.other_answers import from_other_target, has_formula, without_formula
from oracle.expect.pieces import Evaluate, in_pieces
from oracle.model.arguments import Args
from oracle.model.case import Answer, Call, Case
from oracle.model.errors import ReferenceFailed, UsageError
from oracle.model.outcome import Bound, Output
from oracle.model.tags import LIMIT_TAGS
from oracle.model.tensor import DTYPE_NAMES, bits, outline

_SMALL = 128
"""Up to this many elements, a kernel that has a model is answered by its reference too."""


def _require_ieee_mode(tiny: float = 2.0**-1022, half_step: float = 2.0**-53) -> None:
    """A library built with fast-math changes the mode when it loads. The reference would then share its faults.

    The operands are parameters so that Python does not compute the results when it compiles this.
    """
    if tiny / 2 * 2 != tiny or 1 + half_step != 1 or 1 - half_step / 2 != 1:
        raise UsageError(
            "something has made this process flush subnormals or round in another mode, so the reference would be "
            "wrong; name the target by a TARGET string, which loads it in a worker"
        )


@np.errstate(all="ignore")
def solve(call: Call) -> Case:
    _require_ieee_mode()
    own_tags, call = argument_tags(call), _with_float32_attributes(call)
    kernel, answer = call.kernel, from_other_target(call, _answer(call, own_tags))
    tags = {*own_tags, *data_tags(call, answer)}
    if (
        call.recorded
        and call.recorded.error
        and not answer.error
        and DTYPE_NAMES[call.tensors[0].dtype] in kernel.extended
    ):
        tags.add("other-dtype")  # It was stored for a target that has none of the extended dtypes.
    return Case(
        kernel,
        call.inputs,
        call.repeat,
        None if answer.from_other_target else _with_bounds(call.recorded, answer),
        call.origin,
        call.cause,
        call.failed_in_place,
        call.out_view,
        reference_answer=answer,
        kind=class_of(call, tags, answer),
        tags=frozenset(tags),
        erratum=next((tag for tag in own_tags if kernel.tag_classes.get(tag) == "erratum"), ""),
    )


def _with_float32_attributes(call: Call) -> Call:
    """The reference and every target then get the same number, whether they round it or not."""
    if not call.kernel.float32:
        return call
    named = call.kernel.named(call.inputs)
    named |= {name: float(np.float32(named[name])) for name in call.kernel.float32}
    return replace(call, inputs=tuple(named.values()))


def _with_bounds(recorded: Answer | None, answer: Answer) -> Answer | None:
    """A stored answer with no bounds, or with today's, is held to the declared comparison, which also knows causes."""
    if recorded is None or len(recorded.outputs) != len(answer.outputs) or not any(out.bound for out in answer.outputs):
        return recorded
    outputs = (
        ours if ours.bound and _agrees(theirs, ours, ours.bound) else theirs
        for theirs, ours in zip(recorded.outputs, answer.outputs, strict=True)
    )
    return recorded._replace(outputs=tuple(outputs))


def _agrees(stored: Output, ours: Output, bound: Bound) -> bool:
    if (stored.shape, stored.values.dtype) != (ours.shape, ours.values.dtype):
        return False
    if stored.bound and [end.tobytes() for end in stored.bound[:2]] != [end.tobytes() for end in bound[:2]]:
        return False
    return bool((bound.holds(stored.values) | ((stored.values != stored.values) & (ours.values != ours.values))).all())


def _answer(call: Call, tags: list[str]) -> Answer:
    """A model answers only the calls that are valid as far as the tags tell. The reference answers the small ones."""
    kernel, inputs = call.kernel, call.inputs
    if not has_formula(kernel):
        return without_formula(call)
    is_valid = all(tag not in LIMIT_TAGS and kernel.tag_classes.get(tag) not in ("invalid", "limit") for tag in tags)
    if not (kernel.model and is_valid):
        return _evaluated(declared_outputs, kernel, inputs)
    modelled = _evaluated(_by_model, kernel, inputs)
    if not modelled.error and max([t.size for t in call.tensors] + [out.size for out in modelled.outputs]) > _SMALL:
        return modelled
    answer = _evaluated(declared_outputs, kernel, inputs)
    if len(answer.outputs) != len(modelled.outputs) or not all(map(_is_same, answer.outputs, modelled.outputs)):
        raise ReferenceFailed(f"the model of {kernel.name} disagrees with its reference on {outline(inputs)}")
    return answer


def _by_model(kernel: Kernel, inputs: Args) -> tuple[Output, ...]:
    """It gets no copies, since a huge case leaves no room for them."""
    assert kernel.model
    args = [each.view() if isinstance(each, np.ndarray) else each for each in Call(kernel, inputs).plain_args()]
    for array in (each for each in args if isinstance(each, np.ndarray)):
        array.flags.writeable = False
    returned = kernel.model(*args)
    results = map(np.asarray, returned if isinstance(returned, tuple) else [returned])
    return tuple(Output(result.reshape(-1), result.shape) for result in results)


def _evaluated(evaluate: Evaluate, kernel: Kernel, inputs: Args) -> Answer:
    try:
        return in_pieces(evaluate, kernel, inputs)
    except UsageError:
        raise
    except (ValueError, TypeError) as error:
        return Answer(error="TypeError" if isinstance(error, TypeError) else "ValueError", why=str(error))
    except Exception as error:
        raise ReferenceFailed(f"the reference of {kernel.name} failed with {error!r} on {outline(inputs)}") from error


def _is_same(a: Output, b: Output) -> bool:
    """One NaN is as good as another."""
    if (a.shape, a.values.dtype) != (b.shape, b.values.dtype):
        return False
    x, y = a.values, b.values
    return x.tobytes() == y.tobytes() or bool(((bits(x) == bits(y)) | ((x != x) & (y != y))).all())
