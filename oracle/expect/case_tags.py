"""The tags of a case, and the class that follows from them."""

from collections.abc import Iterator

import numpy as np

from oracle.model import tags as tagging
from oracle.model.arguments import CaseClass
from oracle.model.case import Answer, Call
from oracle.model.errors import ReferenceFailed, UsageError
from oracle.model.tensor import DTYPE_NAMES, Tensor, is_float, outline

_PIECE = 2**20
_SHAPES_ONLY_FROM = 2**28
"""From this many elements, a kernel's own tags see each tensor as copies of its first element."""


def argument_tags(call: Call) -> list[str]:
    """Those that the kernel's declaration gives the arguments. They say whether the call is one that it has at all."""
    kernel, signature, dtype = call.kernel, call.kernel.signature, call.tensors[0].dtype
    named = kernel.named(call.inputs)
    if signature.dtype_violation(named):
        return ["mixed-dtypes" if dtype in signature.dtypes_of(signature.first) else "other-dtype"]
    tags = [*kernel.mode_tags(call.inputs), *_own_tags(call)]
    if DTYPE_NAMES[dtype] in kernel.extended:
        tags = [tag for tag in tags if kernel.tag_classes.get(tag) != "erratum"]  # The original has no such dtype.
    return tags if kernel.checks_arguments or not signature.violation(named) else [*tags, "undeclared"]


def _own_tags(call: Call) -> list[str]:
    kernel = call.kernel
    if kernel.tags.function is None:
        return []
    if any(tensor.tiled and tensor.size >= _SHAPES_ONLY_FROM for tensor in call.tensors):
        args = [np.broadcast_to(v.data[0], v.shape) if isinstance(v, Tensor) and v.size else v for v in call.inputs]
    else:
        args = call.plain_args()
    try:
        tags = list(kernel.tags.function(*args))
    except Exception as error:
        raise ReferenceFailed(f"the tags of {kernel.name} failed with {error!r} on {outline(call.inputs)}") from error
    for tag in tags:
        if tag not in kernel.tag_classes and tag not in tagging.OTHER_TAGS:
            raise UsageError(f"{kernel.name} has the tag {tag!r}; list it in its Tags, under its class")
    return tags


def data_tags(call: Call, answer: Answer) -> Iterator[str]:
    """Those that any kernel's case can have."""
    tensors = call.tensors
    yield DTYPE_NAMES[tensors[0].dtype]
    yield f"rank-{max([len(tensor.shape) for tensor in tensors])}"
    yield from ["repeat"] * bool(call.repeat)
    yield from tagging.size_tags([out.size for out in answer.outputs] + [tensor.size for tensor in tensors])
    for tensor in tensors:
        yield from tagging.layout_tags(tensor)
    arrays = [tensor.data for tensor in tensors] + [out.values for out in answer.outputs]
    for dtype in {array.dtype for array in arrays if is_float(array.dtype)}:
        alike = [array for array in arrays if array.dtype == dtype]
        if sum(map(len, alike)) < _PIECE:
            alike = [np.concatenate(alike)]
        for array in alike:
            for start in range(0, len(array), _PIECE):
                yield from tagging.value_tags(array[start : start + _PIECE])


def class_of(call: Call, tags: set[str], answer: Answer) -> CaseClass:
    """A kernel that lists calls outside its declaration means those that its reference refuses to be refused."""
    kernel = call.kernel
    implied = {kernel.tag_classes.get(tag) for tag in tags}
    limits = tags & tagging.LIMIT_TAGS
    if "limit" in implied or limits - ({"undeclared"} if answer.error and kernel.special_cases else set()):
        return "limit"
    if DTYPE_NAMES[call.tensors[0].dtype] in kernel.extended:
        return "extended"
    if "erratum" in implied:
        return "erratum"
    return "invalid" if answer.error else "quirk" if "quirk" in implied else "ordinary"
