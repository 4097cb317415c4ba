"""A case as a Python call to paste, exact to the bit and to the stride. It needs only `import numpy as np`,
and `import ml_dtypes` for bfloat16 and float8.
"""

import math
from typing import Any

import numpy as np

from oracle.model.aliasing import is_same_view, is_wide, shared_buffer
from oracle.model.case import Call
from oracle.model.outcome import Request
from oracle.model.tensor import DENSE, ML_DTYPES, Array, DType, Layout, Shape, Tensor, bits, dense_strides, is_float

_SPELT_OUT = 12
"""More values than these are written by a rule, if they follow one."""


def call_source(call: Call, request: Request | None = None) -> str:
    """Inputs that share memory get a name: `mul(x := np.array(...), x, ...)`. A `request` adds its `out`."""
    names, kinds = list(call.kernel.params), list(call.kernel.params.values())
    owners = {tensor.alias.position for tensor in call.tensors if tensor.alias}
    owners |= {request.in_place} if request and request.in_place is not None else set()
    wide = {tensor.alias.position for tensor in call.tensors if tensor.alias and is_wide(tensor, call.inputs)}
    in_buffers = {at: source for owner in wide for at, source in _views_of_buffer(call, owner).items()}
    args, named = [], set[int]()
    for position, value in enumerate(call.inputs):
        alias = value.alias if isinstance(value, Tensor) else None
        owner = alias.position if alias else position
        if owner not in owners or owner in wide:
            args.append(in_buffers.get(position) or _argument(kinds[position], value))
            continue
        source = names[owner] if owner in named else f"({names[owner]} := {_tensor(call.inputs[owner])})"
        named.add(owner)
        args.append(_view_of(source, value, call.inputs[owner]) if alias else source)
    if request and request.outputs:
        layouts = request.out_layouts or [DENSE] * len(request.outputs)
        outs = [_output(*output, layout) for output, layout in zip(request.outputs, layouts, strict=True)]
        if request.in_place is not None:
            outs[request.in_place_output or 0] = names[request.in_place]
        args.append(f"out={outs[0]}" if len(outs) == 1 else f"out=({', '.join(outs)})")
    return f"{call.kernel.name}({', '.join(args)})"


def _output(shape: Shape, dtype: DType, layout: Layout) -> str:
    """Memory for an output: a transpose, or a slice of one axis, if its layout is one."""
    name, (strides, offset) = _dtype(dtype), layout
    if strides is None and offset:
        return f"np.empty({math.prod(shape) + 3 * offset}, {name})[{3 * offset}:].reshape({shape})"
    if strides is None:
        return f"np.empty({shape}, {name})"
    if strides == dense_strides(shape[::-1])[::-1]:
        return f'np.empty({shape}, {name}, order="F")'
    for axis, size in enumerate(shape):
        pitch = strides[axis - 1] // max(abs(strides[axis]), 1) if axis else size
        for length, step, cut in ((2 * size, 2, "::2"), (size, -1, "::-1"), (pitch, 1, f":{size}")):
            stored = (*shape[:axis], length, *shape[axis + 1 :])
            if length >= size and strides == _stepped(stored, axis, step):
                return f"np.empty({stored}, {name})[{':, ' * axis}{cut}]"
    first, end = Layout(strides).extent(shape)
    steps = tuple(stride * dtype.itemsize for stride in strides)
    return f"np.ndarray({shape}, {name}, np.empty({end}, {name}), {first * dtype.itemsize}, {steps})"


def _stepped(stored: Shape, axis: int, step: int) -> Shape:
    """The strides of a dense array once one axis is sliced with this step."""
    return tuple(stride * (step if at == axis else 1) for at, stride in enumerate(dense_strides(stored)))


def _views_of_buffer(call: Call, owner: int) -> dict[int, str]:
    """By position: inputs that overlap in part, as views of one flat array, which the first of them names."""
    buffer, views = shared_buffer(call.inputs, owner)
    name, sources = f"{list(call.kernel.params)[owner]}_memory", dict[int, str]()
    flat = _tensor(Tensor(buffer, buffer.shape, Layout(None, call.inputs[owner].layout.offset)))
    for position, view in sorted(views.items()):
        memory, skipped = name if sources else f"({name} := {flat})", view.ctypes.data - buffer.ctypes.data
        if view.ndim == 1 and view.strides[0] > 0:
            start, step = skipped // view.itemsize, view.strides[0] // view.itemsize
            sources[position] = f"{memory}[{start}:{start + (view.size - 1) * step + 1}{f':{step}' * (step > 1)}]"
        else:
            sources[position] = f"np.ndarray({view.shape}, {_dtype(view.dtype)}, {memory}, {skipped}, {view.strides})"
    return sources


def _view_of(source: str, tensor: Tensor, owner: Tensor) -> str:
    assert tensor.alias
    start, strides = tensor.alias.start, tensor.layout.strides
    if is_same_view(tensor, owner):
        return source
    if strides is None:
        return f"{source}.ravel()[{start or ''}:{start + tensor.size}].reshape({tensor.shape})"
    if (start, tensor.shape, strides) == (0, owner.shape[::-1], dense_strides(owner.shape)[::-1]):
        return f"{source}.T"
    steps = tuple(stride * tensor.dtype.itemsize for stride in strides)
    return f"np.lib.stride_tricks.as_strided({source}.ravel()[{start}:], {tensor.shape}, {steps})"


def _dtype(dtype: DType) -> str:
    """NumPy knows the names of ml_dtypes's types once that is imported."""
    return f"np.{dtype}" if dtype.name not in ML_DTYPES else f'"{dtype}"'


def _argument(param: str, value: Any) -> str:
    if not isinstance(value, Tensor):
        return _number(value) if isinstance(value, float) else repr(value)
    if param == "scalar" and not value.ndim:
        plain = value.dtype.name not in ML_DTYPES and not _has_odd_nan(value.data)
        return f"np.{value.dtype}({_number(value.data[0])})" if plain else f"{_array(value.values)}[()]"
    return _tensor(value)


def _number(value: Any) -> str:
    if not (isinstance(value, float) or (isinstance(value, np.generic) and is_float(value.dtype))):
        return str(value)
    if not math.isfinite(value):
        return "-" * bool(np.signbit(value)) + ("np.nan" if math.isnan(value) else "np.inf")
    # ml_dtypes prints a negative zero as -0, which Python reads as the integer 0.
    return str(value) if isinstance(value, float | np.floating) else repr(float(str(value)))


def _has_odd_nan(values: Array) -> bool:
    if not is_float(values.dtype):
        return False
    with np.errstate(invalid="ignore"):
        return bool((bits(np.abs(values[np.isnan(values)])) != bits(np.array(np.nan, values.dtype))).any())


def _nested(values: Any, spell: Any) -> str:
    return f"[{', '.join(_nested(row, spell) for row in values)}]" if np.ndim(values) else spell(values[()])


def _array(values: Array) -> str:
    """A new dense array."""
    dtype, shape, flat = _dtype(values.dtype), values.shape, values.reshape(-1)
    if not flat.size:
        return f"np.empty({shape}, {dtype})"
    if _has_odd_nan(flat):
        return f"np.array({_nested(bits(values), hex)}, np.uint{8 * flat.itemsize}).view({dtype})"
    if flat.size > 4 and (bits(flat) == bits(flat[:1])).all():
        return f"np.full({shape}, {_number(flat[0])}, {dtype})"
    if flat.size > _SPELT_OUT:
        reshape = f".reshape{shape}" * (len(shape) > 1)
        if flat.tobytes() == (np.arange(flat.size) % 100 + 1).astype(flat.dtype).tobytes():
            count = f"np.arange(1, {flat.size + 1})" if flat.size <= 100 else f"(np.arange({flat.size}) % 100 + 1)"
            return f"{count}.astype({dtype}){reshape}"
        starts = np.flatnonzero(np.r_[True, bits(flat)[1:] != bits(flat)[:-1]])
        if 4 * len(starts) <= flat.size:
            return f"{_array(flat[starts])}.repeat({np.diff(starts, append=flat.size).tolist()}){reshape}"
    return f"np.array({_nested(values, _number)}, {dtype})"


def _dense(tensor: Tensor) -> str:
    if not tensor.tiled:
        return _array(tensor.values)
    if len(np.unique(bits(tensor.data))) == 1 and not _has_odd_nan(tensor.data):
        return f"np.full({tensor.shape}, {_number(tensor.data[0])}, {_dtype(tensor.dtype)})"
    return f"np.resize({_array(tensor.data)}, {tensor.shape})"


def _tensor(tensor: Tensor) -> str:
    """What lies around a view is as a target finds it, since that is what a wrong kernel reads instead."""
    shape, (strides, offset) = tensor.shape, tensor.layout
    if strides is None or strides == dense_strides(shape):
        if not offset:
            return _dense(tensor)
        margin = _array(Tensor(tensor.data[:0], (0,), Layout(None, offset)).place()[1][:offset])
        return f"np.append({margin}, {_dense(tensor)})[{offset}:].reshape({shape})"
    placed, base = tensor.place()
    start, end = tensor.layout.extent(shape)
    # A kernel that takes the view for dense reads on from its first element.
    reach = max(end, start + tensor.size, 1)
    if tensor.size and not offset and (view := _plain_view(tensor, strides, base, reach)):
        return view
    buffer = _array(base[:reach])
    return f"np.ndarray({shape}, {_dtype(tensor.dtype)}, {buffer}, {start * base.itemsize}, {placed.strides})"


def _plain_view(tensor: Tensor, strides: tuple[int, ...], base: Array, reach: int) -> str:
    """The view as a transpose, or as a slice or broadcast of one axis, if it is one."""
    shape = tensor.shape
    if strides == dense_strides(shape[::-1])[::-1]:
        return f"np.asfortranarray({_dense(tensor)})"
    for axis in range(len(shape)):
        for step in (2, -1, 0):
            stored = (*shape[:axis], shape[axis] * abs(step) or 1, *shape[axis + 1 :])
            if strides != _stepped(stored, axis, step):
                continue
            size = math.prod(stored)
            if reach <= size:
                source = _array(np.resize(base, stored))
            else:
                source = f"{_array(base[:reach])}[:{size}]" + f".reshape{stored}" * (len(stored) > 1)
            return f"{source}[{':, ' * axis}::{step}]" if step else f"np.broadcast_to({source}, {shape})"
    return ""
