"""From a failing call to a minimal one: fewer elements, plainer layouts, simpler attributes and values."""

import hashlib
import itertools
import math
import operator
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from oracle.declare.axes import positions
from oracle.declare.drawing import drawn_value
from oracle.declare.parameters import Attribute, Drawn, Float, Int, OneOf, Sampled, attribute_range, evaluated
from oracle.explain.constraints import conformed
from oracle.model.aliasing import with_shared_values
from oracle.model.arguments import READERS, Args
from oracle.model.case import Call
from oracle.model.layouts import simple_layouts
from oracle.model.tensor import DENSE, Array, Layout, Tensor, bits

Axes = tuple[tuple[int, int], ...]
"""Axes that change together, each as (position of the argument, axis)."""

_ONE_BY_ONE = 48
"""A tensor up to this size has its values simplified singly."""
_TOO_LONG_TO_PRINT = 2**12
"""A report can hardly show a tensor of this size, unless it has one value."""
_STRETCHES = 24
"""Stretches of data are halved while at most so many hold something."""
_REDRAWS = 5
"""How many values a `Drawn` argument tries, when what it depends on has changed."""


class OutOfBudget(Exception):
    """Raised by `accepts` to end the search with what it has."""


def shrink(call: Call, accepts: Callable[[Call], bool]) -> Call:
    """Greedy: each move is repeated while one of its candidates is accepted, and all while any made progress."""
    moves = (
        _absent,
        _layouts,
        _one_element,
        _unbroadcast,
        _per_axis_lists,
        _fewer_axes,
        _shorter_axes,
        _not_empty,
        _attributes,
        _values,
    )
    seen = {_identity(call)}
    seeds = range(_REDRAWS if call.kernel.signature.drawn and not call.kernel.checks_arguments else 1)

    def step(move: Callable[[Call], Iterable[Args]]) -> bool:
        nonlocal call
        for inputs, seed in ((inputs, seed) for inputs in move(call) for seed in seeds):
            if (kept := conformed(call.kernel, inputs, call.inputs, seed)) is not None:
                candidate = Call(call.kernel, _still_aliased(kept, call.inputs), call.repeat)
                if (identity := _identity(candidate)) not in seen:
                    seen.add(identity)
                    if accepts(candidate):
                        call = candidate
                        return True
        return False

    try:
        if call.repeat and accepts(once := Call(call.kernel, call.inputs)):
            call = once
        apart = Call(
            call.kernel, _with(call.inputs, {i: replace(t, alias=None) for i, t in _tensors(call).items()}), call.repeat
        )
        if any(tensor.alias for tensor in call.tensors) and accepts(apart):
            call = apart
        progress = True
        while progress:
            progress = False
            for move in moves:
                while step(move):
                    progress = True
    except OutOfBudget:
        pass
    return call


def _identity(call: Call) -> bytes:
    digest = hashlib.blake2b()
    for value in call.inputs:
        if isinstance(value, Tensor):
            digest.update(repr((value.shape, value.layout, value.alias, len(value.data))).encode())
            digest.update(np.ascontiguousarray(bits(value.data)).data)
        else:
            digest.update(ascii((value,)).encode())
    return digest.digest()


def _still_aliased(inputs: Args, before: Args) -> Args:
    """Tensors that shared memory go on doing so. One that no longer fits in the other moves until it does."""
    changes = {}
    for index, (tensor, old) in enumerate(zip(inputs, before, strict=True)):
        if (
            isinstance(tensor, Tensor)
            and isinstance(old, Tensor)
            and old.alias
            and (owner := inputs[old.alias.position])
        ):
            first, end = tensor.layout._replace(offset=0).extent(tensor.shape)
            start = old.alias.start and max(first, min(old.alias.start, owner.size - end + first))
            changes[index] = replace(tensor, alias=old.alias._replace(start=start))
    return with_shared_values(_with(inputs, changes))


def _with(inputs: Args, changes: dict[int, Any]) -> Args:
    return tuple(changes.get(index, value) for index, value in enumerate(inputs))


def _tensors(call: Call) -> dict[int, Tensor]:
    return {index: value for index, value in enumerate(call.inputs) if isinstance(value, Tensor)}


def _unbroadcast(call: Call) -> Iterator[Args]:
    """The same call on vectors. It has more elements, but shows whether broadcasting is part of a fault."""
    axes, names = call.kernel.signature.axes, list(call.kernel.params)
    tensors = {at: t for at, t in _tensors(call).items() if any(axis.broadcasts for axis in axes[names[at]])}
    shapes = call.kernel.output_shapes(call.inputs)
    is_elementwise = len({axes[names[at]] for at in tensors}) == 1 and all(len(axes[names[at]]) == 1 for at in tensors)
    if is_elementwise and shapes and len({t.shape for t in tensors.values()}) > 1 and 0 < math.prod(shapes[0]) <= 2**18:
        whole = np.broadcast_arrays(*(tensor.values for tensor in tensors.values()))
        yield _with(call.inputs, {at: Tensor.of(each.reshape(-1)) for at, each in zip(tensors, whole, strict=True)})


def _per_axis_lists(call: Call) -> Iterator[Args]:
    """Lists of integers often have an entry for each axis of the first tensor, as sizes, offsets and pads do.

    An axis goes together with its entries, or gets shorter together with one of them.
    """
    x, kinds = call.tensors[0], call.kernel.params.values()
    lists = {at: call.inputs[at] for at, kind in enumerate(kinds) if kind == "ints"}
    if not lists or x.size >= 2**24 or not (call.kernel.checks_arguments or call.kernel.strategy is not None):
        return
    for axis, size in enumerate(x.shape):
        entries = [each[axis] for each in lists.values() if axis < len(each)]
        for index in dict.fromkeys(min(max(entry, 0), size - 1) for entry in (*entries[::-1], 0) if x.ndim > 1):
            kept = x.values.take(index, axis) if size else np.zeros(_without(x.shape, axis), x.dtype)
            layout = x.layout._replace(strides=x.layout.strides and _without(x.layout.strides, axis))
            yield _with(
                call.inputs, {0: Tensor.of(kept, layout)} | {at: _without(each, axis) for at, each in lists.items()}
            )
        for at, each in ((at, each) for at, each in lists.items() if len(each) == x.ndim):
            if each[axis] < 0:
                # It may stand for the rest of the axis.
                for rest in {size, *(size - entry for entry in entries if 0 <= entry <= size)}:
                    yield _with(call.inputs, {at: [*each[:axis], rest, *each[axis + 1 :]]})
            most = min(size - 1, each[axis])
            for cut in dict.fromkeys((most, most - 1, *(2**k for k in reversed(range(max(most, 0).bit_length()))))):
                for start in (0, cut) if cut > 0 else ():
                    less = [*each[:axis], each[axis] - cut, *each[axis + 1 :]]
                    yield _with(call.inputs, {0: x.sliced(axis, start, start + size - cut), at: less})


def _without(entries: Any, at: int) -> Any:
    return entries[:at] + entries[at + 1 :]


def _absent(call: Call) -> Iterator[Args]:
    declared = call.kernel.signature.tensors
    for index, name in enumerate(call.kernel.params):
        if name in declared and declared[name].optional:
            yield _with(call.inputs, {index: None})


def _layouts(call: Call) -> Iterator[Args]:
    tensors = _tensors(call)
    yield _with(call.inputs, {index: replace(tensor, layout=DENSE) for index, tensor in tensors.items()})
    for index, tensor in tensors.items():
        strides, offset = tensor.layout
        plainer = [DENSE, Layout(None, min(offset, 1)), Layout(None, offset)]
        for layout in simple_layouts(tensor.shape) if strides else ():
            if layout.strides == strides:
                break
            plainer.append(layout)
        for layout in (*plainer, Layout(strides)):
            if layout.strides == strides or 0 not in (layout.strides or ()):
                yield _with(call.inputs, {index: replace(tensor, layout=layout)})


def _groups(call: Call) -> list[Axes]:
    """Axes that may be tied together: by a declaration, by broadcasting, or by having one size; and each alone."""
    sizes = {(index, axis): size for index, t in _tensors(call).items() for axis, size in enumerate(t.shape)}
    from_end = {(index, axis): call.inputs[index].ndim - axis for index, axis in sizes}
    groups = list(_declared_groups(call))
    for key, size in sorted(sizes.items(), key=lambda item: -item[1]):
        alike = [other for other in sizes if sizes[other] == size]
        groups.append(tuple(other for other in alike if from_end[other] == from_end[key]))
        groups += [tuple(alike), tuple(other for other in alike if other == key or call.inputs[other[0]].ndim == 1)]
    return list(dict.fromkeys([*groups, *((key,) for key in sizes)]))


def _declared_groups(call: Call) -> Iterable[Axes]:
    """The axes of one name, but for those that broadcast."""
    declared, named = call.kernel.signature, dict[tuple[str, int], list[tuple[int, int]]]()
    for index, tensor in _tensors(call).items():
        for axis, span in positions(declared.axes[list(call.kernel.params)[index]], tensor.ndim) or ():
            for at in span:
                named.setdefault((axis.text, span.stop - at), []).append((index, at))
    for axes in named.values():
        longest = max(call.inputs[index].shape[at] for index, at in axes)
        yield tuple((index, at) for index, at in axes if call.inputs[index].shape[at] == longest)


def _sliced(call: Call, axes: Axes, start: int, stop: int) -> Args:
    tensors = _tensors(call)
    for index, axis in axes:
        tensors[index] = tensors[index].sliced(axis, start, stop)
    return _with(call.inputs, tensors)


def _one_element(call: Call) -> Iterator[Args]:
    """The boldest step comes first, since each try may cost a crash or a hang."""
    firsts = {
        index: Tensor(t.data[:1], (1,) * t.ndim, Layout(None, t.layout.offset))
        for index, t in _tensors(call).items()
        if t.size > 1
    }
    for rank in (1, None):
        yield _with(call.inputs, {index: replace(t, shape=t.shape[:rank]) for index, t in firsts.items()})


def _not_empty(call: Call) -> Iterator[Args]:
    """An empty tensor in a report should mean that the fault needs one."""
    shapes = {index: tuple(size or 1 for size in t.shape) for index, t in _tensors(call).items() if not t.size}
    if all(math.prod(shape) <= 2**16 for shape in shapes.values()):
        yield _with(call.inputs, {i: Tensor.of(np.ones(shape, call.inputs[i].dtype)) for i, shape in shapes.items()})


def _shorter_axes(call: Call) -> Iterator[Args]:
    for axes in _groups(call):
        index, axis = axes[0]
        size = call.inputs[index].shape[axis]
        cuts = [size - kept for kept in (1, 2, 3, *_allowed_sizes(call, size))] + [
            2**k for k in reversed(range(size.bit_length()))
        ]
        for cut in (cut for cut in cuts if 0 < cut < size):
            yield _sliced(call, axes, 0, size - cut)
            if not call.inputs[index].tiled:
                yield _sliced(call, axes, cut, size)
        if 2 < size <= 8:
            yield from (_sliced(call, axes, start, start + 1) for start in range(1, size - 1))


def _allowed_sizes(call: Call, size: int) -> list[int]:
    """Shorter sizes that a constraint may ask for: those that it lists, and multiples."""
    signature = call.kernel.signature
    known = signature.bind(call.kernel.named(call.inputs)) or {}
    listed = {each for rule in signature.sizes.values() for each in rule.choices}
    factors = {evaluated(rule.factor, known) or 1 for rule in signature.sizes.values()} - {1}
    least = {evaluated(rule.low, known) or 1 for rule in signature.sizes.values()}
    multiples = {each for factor in factors for each in (factor, size // factor // 2 * factor, size - factor)}
    return sorted(listed | multiples | least)[:40]


def _fewer_axes(call: Call) -> Iterator[Args]:
    tensors = {index: tensor for index, tensor in _tensors(call).items() if tensor.ndim > 1}
    if all(tensor.layout.strides is None for tensor in tensors.values()):
        yield _with(call.inputs, {index: replace(tensor, shape=(tensor.size,)) for index, tensor in tensors.items()})
    for axes in _groups(call):
        changes = {}
        for index, axis in axes:
            tensor = call.inputs[index]
            shape = tensor.shape[:axis] + tensor.shape[axis + 1 :]
            if index in tensors and math.prod(shape) == tensor.size:
                strides = tensor.layout.strides and tensor.layout.strides[:axis] + tensor.layout.strides[axis + 1 :]
                changes[index] = Tensor(tensor.data, shape, tensor.layout._replace(strides=strides))
        yield _with(call.inputs, changes)


def _attributes(call: Call) -> Iterator[Args]:
    signature, defaults = call.kernel.signature, call.kernel.default_arguments(call.tensors[0].dtype)
    for index, (name, value) in enumerate(zip(call.kernel.params, call.inputs, strict=True)):
        declared = signature.attributes.get(name)
        simpler = [*([defaults[name]] if name in defaults else []), *_simpler_attributes(call, name, declared)]
        if declared:
            simpler = list(itertools.takewhile(partial(operator.ne, value), simpler))
        yield from (_with(call.inputs, {index: other}) for other in simpler)


def _simpler_attributes(call: Call, name: str, declared: Attribute | None) -> list[Any]:
    """The simplest first. Of a strategy, only values that it has drawn are known to be allowed."""
    signature, named = call.kernel.signature, call.kernel.named(call.inputs)
    value, sizes = named[name], signature.bind(named)
    if isinstance(declared, OneOf):
        return list(declared.values)
    if isinstance(declared, Sampled):
        return [declared.values[0], *sorted(declared.values, key=_simplicity)[:8]]
    if isinstance(declared, Drawn) and not call.kernel.checks_arguments:
        known = {"dtype": call.tensors[0].dtype} | named | (sizes or {})
        drawn = [READERS[call.kernel.params[name]](drawn_value(name, declared, known, seed)) for seed in range(12)]
        return [drawn[0], *sorted((each for each in drawn if _simplicity(each) < _simplicity(value)), key=_simplicity)]
    if isinstance(value, list):
        return [[*value[:i], less, *value[i + 1 :]] for i, entry in enumerate(value) for less in _nearer(entry)]
    if not isinstance(value, int | float) or isinstance(value, bool):
        return []
    if not isinstance(declared, Int | Float):
        return _nearer(value)
    low, high = attribute_range(declared, signature.known(named, sizes))
    return [type(value)(min(max(0, low), high)), *(each for each in _nearer(value) if low <= each <= high)]


def _simplicity(value: Any) -> tuple[int, str]:
    return len(repr(value)), repr(value)


def _nearer(number: Any) -> list[Any]:
    """Numbers of the same type that are simpler, the simplest first."""
    small = [0, 1, -1, 2, -2]
    if number in small and (number or math.copysign(1, number) > 0):
        return [type(number)(other) for other in small[: small.index(number)]]
    if isinstance(number, int):
        sign, power = (1 if number > 0 else -1), 1 << abs(number).bit_length() - 1
        near = [
            abs(number) % 2**7,
            sign * power,
            sign * (abs(number) // 2),
            *([number - sign] if abs(number) < 300 else []),
        ]
        return small + [other for other in near if other != number]
    if not math.isfinite(number):
        return [*map(float, small), *[math.nan] * math.isnan(number)]  # A NaN may have a payload, or a sign.
    rounded = [float(f"{number:.{digits}g}") for digits in (1, 2, 4)]
    return [float(other) for other in small] + rounded[: rounded.index(number) if number in rounded else None]


def _values(call: Call) -> Iterator[Args]:
    defaults = call.kernel.default_arguments(call.tensors[0].dtype)
    for index, tensor in _tensors(call).items():
        default = defaults.get(list(call.kernel.params)[index])
        if tensor.size < 2**24 and (not isinstance(default, Tensor) or default.data.tobytes() != tensor.data.tobytes()):
            for data in _simpler_data(tensor.data):
                # Elements that share their memory must stay equal.
                candidate = replace(tensor, data=data)
                if (
                    0 not in (tensor.layout.strides or ())
                    or candidate.place()[0].tobytes() == candidate.values.tobytes()
                ):
                    yield _with(call.inputs, {index: candidate})


def _simpler_data(data: Array) -> Iterator[Array]:
    """Zeros, ones, a count from 1, one value; then stretches of zeros or ones; then one element at a time."""
    zeros, ones = np.zeros_like(data), np.ones_like(data)
    for simple in (zeros, ones, (np.arange(len(data)) % 100 + 1).astype(data.dtype)):
        if simple.tobytes() == data.tobytes():
            return
        yield simple
    if len(data) > _TOO_LONG_TO_PRINT:
        if (bits(data) == bits(data)[0]).all():
            return
        yield from (np.full_like(data, data[at]) for at in (0, -1))
    length, left = len(data) // 2, np.flatnonzero(bits(data))
    while (
        length > (len(data) <= _ONE_BY_ONE) and len(used := np.flatnonzero(np.bincount(left // length))) <= _STRETCHES
    ):
        for start, simple in itertools.product(used * length, (zeros, ones)):
            if (bits(data[start : start + length]) > bits(simple[:1])).any():
                yield np.concatenate([data[:start], simple[start : start + length], data[start + length :]])
        length //= 2
    for at, value in enumerate(data.tolist() if len(data) <= _ONE_BY_ONE else ()):
        for other in _nearer(value) if data.dtype.kind != "b" else [False]:
            if other >= 0 or data.dtype.kind != "u":
                changed = data.copy()
                with np.errstate(all="ignore"):
                    changed[at] = other
                yield changed
