"""From a plan to a call: NumPy fills in the data."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from hypothesis import strategies as st

from oracle.declare.axes import positions
from oracle.declare.drawing import draw_argument, seeded
from oracle.declare.gradients import GradientKernel
from oracle.declare.kernel import Kernel
from oracle.declare.parameters import Drawn, Float, Int, attribute_needs, attribute_range
from oracle.generate import families, values, views
from oracle.generate.attributes import attribute_value
from oracle.generate.plan import AttributeChoice, Plan, Recipe, View
from oracle.generate.values import Domain, Extreme, Positional
from oracle.model.aliasing import with_shared_values
from oracle.model.arguments import READERS, TENSOR_PARAMS, Rng
from oracle.model.case import Call
from oracle.model.errors import UsageError
from oracle.model.tensor import Array, DType, Layout, Tensor, finfo, from_ordinals, is_float, ordinal

_TILED_FROM, _POSITIONAL_TILED_FROM = 2**22, 2**25
_PERIOD = 65_521
"""A tensor of millions of elements repeats a tile of this length, a prime, so that its failure fits in a file."""
_ATTEMPTS = 30
_INCOMING_ABSENT, _INCOMING_VARIED = 0.3, 0.2


class _EmptyRange(Exception):
    """Earlier attributes have left an argument no value."""


def realize(kernel: Kernel, plan: Plan, draw: st.DrawFn | None = None) -> Call:
    """`draw` serves the `Drawn` arguments. Without it, Hypothesis draws them from the plan's seed."""
    if draw is None and any(_awaits_a_draw(plan, name) for name in kernel.signature.drawn):
        rng = np.random.default_rng([plan.seed, 1])
        return seeded(lambda draw: realize(kernel, plan, draw), rng, kernel.name, edges=plan.edges)
    for attempt in range(_ATTEMPTS):
        try:
            with np.errstate(all="ignore"):
                inputs = _Arguments(kernel, plan, draw, attempt).made()
        except _EmptyRange as empty:
            problem = empty
            continue
        if any(isinstance(value, Tensor) and value.alias for value in inputs):
            inputs = with_shared_values(inputs)
        return Call(kernel, inputs, plan.repeat, out_view=plan.out_view)
    raise UsageError(f"{kernel.name}: {problem}; check the ranges that it depends on")


def drawn_ahead(kernel: Kernel, plan: Plan, draw: st.DrawFn) -> Plan:
    """With the `Drawn` attributes that need no data, which saves them an example of their own."""
    signature, drawn = kernel.signature, dict[str, Any]()
    for name, kind in kernel.params.items() if plan.sizes and not plan.edges else ():
        known = {"dtype": plan.parts[signature.first].dtype} | drawn | plan.sizes
        if (
            kind != "tensor"
            and name in signature.drawn
            and _awaits_a_draw(plan, name)
            and known.keys() >= {*signature.drawn[name].needs}
        ):
            value = draw_argument(draw, name, signature.drawn[name], known)
            drawn[name] = np.asarray(value, plan.parts[name].dtype) if kind == "scalar" else value
    return plan._replace(drawn=drawn) if drawn else plan


def _awaits_a_draw(plan: Plan, name: str) -> bool:
    if name in plan.drawn:
        return False
    return isinstance(plan.parts[name], Recipe) if name in plan.parts else name not in plan.sizes


class _Arguments:
    def __init__(self, kernel: Kernel, plan: Plan, draw: st.DrawFn | None, attempt: int) -> None:
        self._kernel, self._signature = kernel, kernel.signature
        self._plan, self._draw, self._attempt = plan, draw, attempt
        self._rng = np.random.default_rng(plan.seed)
        self._made: dict[str, Any] = {}

    def made(self) -> tuple[Any, ...]:
        """Attributes come before the data where they can, since some families of data lie near them."""
        params = self._kernel.params
        for name in (*(name for name in params if params[name] != "tensor"), *params):
            if name not in self._made and self._is_ready(name):
                self._made[name] = self._argument(name)
        return tuple(self._made[name] for name in params)

    def _is_ready(self, name: str) -> bool:
        declared = self._signature.tensors.get(name) or self._signature.attributes.get(name)
        needs = () if declared is None else getattr(declared, "needs", None) or _needs_of(declared)
        return all(each in self._made or each in self._plan.sizes or each not in self._kernel.params for each in needs)

    def _known(self) -> dict[str, Any]:
        return {"dtype": self._plan.parts[self._signature.first].dtype} | self._made | self._plan.sizes

    def _argument(self, name: str) -> Any:
        parts, kind = self._plan.parts, self._kernel.params[name]
        if name not in parts and name in self._signature.rules:
            return self._read(name, self._plan.sizes[name])
        if name not in parts and name in self._signature.incoming:
            return self._incoming(name)
        if name not in parts:
            return self._read(name, self._drawn(name))
        if isinstance(part := parts[name], Recipe) and kind in TENSOR_PARAMS:
            return self._tensor(name, part)
        if isinstance(part, AttributeChoice):
            return self._attribute(name, part)
        is_absent = part is None and name in self._signature.tensors and self._signature.tensors[name].optional
        return None if is_absent else self._read(name, part)

    def _incoming(self, name: str) -> Tensor | None:
        """The gradient of an output whose shape depends on the other arguments, so that no plan can hold it."""
        assert isinstance(self._kernel, GradientKernel)
        signature, rng = self._signature, self._rng
        others = (self._plan.parts.get(each) or self._made.get(each) for each in signature.incoming if each != name)
        if any(others) and rng.random() < _INCOMING_ABSENT:
            return None
        try:
            shape = self._kernel.incoming_shapes([self._made[each] for each in self._kernel.forward.params])[name]
        except Exception:
            shape = ()  # The reference will raise it again.
        dtype = np.dtype((signature.tensors[name].dtypes or [self._made[signature.first].dtype])[0])
        fills = list(families.rounded_families(signature.tensors[name]).values())
        fill = fills[rng.integers(len(fills)) if rng.random() < _INCOMING_VARIED else 0][0]
        kind = str(rng.choice(["one value", "one value", "misaligned", "padded", "stepped", "expanded", "transposed"]))
        chosen = [View(kind, *map(int, rng.integers(720, size=2)))] if rng.random() < _INCOMING_VARIED else []
        return self._tensor(name, Recipe(dtype, shape, fill, views.layout_of(shape, chosen)))

    def _drawn(self, name: str) -> Any:
        if name in self._plan.drawn:
            return self._plan.drawn[name]
        assert self._draw
        return draw_argument(self._draw, name, self._signature.drawn[name], self._known())

    def _read(self, name: str, value: Any) -> Any:
        """An array that is a view keeps its strides."""
        kind = self._kernel.params[name]
        try:
            read = READERS[kind](value)
        except (TypeError, ValueError, OverflowError):
            raise UsageError(
                f'the strategy of {self._kernel.name} drew {value!r:.200} for {name}, which is of kind "{kind}"'
            ) from None
        is_view = kind == "tensor" and isinstance(value, np.ndarray) and not value.flags.c_contiguous
        if is_view and not any(stride % value.itemsize for stride in value.strides):
            return replace(read, layout=Layout(tuple(stride // value.itemsize for stride in value.strides)))
        return read

    def _attribute(self, name: str, choice: AttributeChoice) -> Any:
        attribute, accumulate = self._signature.attributes[name], self._signature.accumulate
        assert not isinstance(attribute, Drawn)
        ends: Any = attribute_range(attribute, self._known()) if isinstance(attribute, Int | Float) else (0, 0)
        if isinstance(attribute, Int):
            ends = math.ceil(ends[0]), math.floor(ends[1])
        if ends[0] > ends[1]:
            raise _EmptyRange(f"{name} must be from {ends[0]} to {ends[1]}, and nothing is")
        if self._attempt:
            choice = AttributeChoice(
                "usual" if self._attempt > 2 else choice.kind, int(self._rng.integers(2**30)) + self._attempt
            )
        least = math.ulp(0) if accumulate is None else finfo(accumulate).tiny
        return attribute_value(attribute, choice, ends, self._plan.parts[self._signature.first].shape, least)

    def _tensor(self, name: str, recipe: Recipe) -> Tensor:
        declared = self._signature.tensors[name]
        if declared.values:
            drawn = np.asarray(self._drawn(name))
            if drawn.size != math.prod(recipe.shape):
                raise UsageError(
                    f"the strategy of {name} drew the shape {list(drawn.shape)}, where it needs {list(recipe.shape)}"
                )
            return Tensor(drawn.astype(recipe.dtype).reshape(-1), recipe.shape, recipe.layout)
        domain = self._domain(name, recipe.dtype)
        if declared.needs and (ends := domain.declared.range_in(recipe.dtype))[0] > ends[1]:
            raise _EmptyRange(f"{name} must be from {ends[0]} to {ends[1]}, and no {recipe.dtype} is")
        return filled(recipe, domain, self._rng, self._row_axis(name, recipe))

    def _domain(self, name: str, dtype: DType) -> Domain:
        declared, accumulate = self._signature.tensors[name], self._signature.accumulate
        declared = declared.bounded_by(self._known()) if declared.needs else declared
        numbers = tuple(_numbers(self._made, self._kernel.params))
        if accumulate is None or not is_float(dtype):
            return Domain(dtype, declared, numbers)
        summed = (self._plan.sizes[axis] for axis in self._signature.summed)
        terms, limits = (
            math.prod(math.prod(size) if isinstance(size, tuple) else size for size in summed),
            finfo(accumulate),
        )
        largest = min(math.sqrt(limits.max / max(terms, 1)) / 4, finfo(dtype).max)
        return Domain(dtype, declared, numbers, 16 * math.sqrt(limits.tiny), largest)

    def _row_axis(self, name: str, recipe: Recipe) -> int:
        """The last of the tensor's axes that the kernel sums along; or else its last."""
        signature, shape = self._signature, recipe.shape
        if not (signature.rounded and isinstance(recipe.fill, Positional)) or signature.tensors[name].is_patterned:
            return -1
        spans = positions(signature.axes[name], len(shape)) or ()
        summed = [at for axis, span in spans if any(n in signature.summed for n in axis.names) for at in span]
        return next((at for at in reversed(summed) if shape[at] > 1), -1)


def _needs_of(declared: Any) -> frozenset[str]:
    return attribute_needs(declared) if isinstance(declared, Int | Float) else frozenset()


def _numbers(made: Mapping[str, Any], params: Mapping[str, str]) -> Iterator[Any]:
    for name, value in made.items():
        if params[name] in ("int", "float"):
            yield value
        elif params[name] == "scalar" and value is not None:
            yield value.data[0]


def filled(recipe: Recipe, domain: Domain, rng: Rng, row_axis: int = -1) -> Tensor:
    """A fill whose values depend on their place lays its rows along `row_axis`."""
    _, shape, fill, layout, alias = recipe

    def data(shape: tuple[int, ...]) -> Array:
        made = np.asarray(fill(rng, shape, domain))
        if domain.largest < math.inf and not isinstance(fill, Extreme):
            made = np.where(np.isfinite(made), np.clip(made, -domain.largest, domain.largest), made)
        return domain.fit(rng, made)

    strides = layout.strides or ()
    tiled_from = _POSITIONAL_TILED_FROM if isinstance(fill, Positional) else _TILED_FROM
    if math.prod(shape) >= tiled_from and 0 not in strides and not domain.declared.is_patterned:
        return Tensor(data((_PERIOD,)), shape, layout, alias)
    stored = (
        tuple(n if stride else min(n, 1) for n, stride in zip(shape, strides, strict=True)) if 0 in strides else shape
    )
    if row_axis == -1:
        made = data(stored)
    else:
        made = np.moveaxis(data((*stored[:row_axis], *stored[row_axis + 1 :], stored[row_axis])), -1, row_axis)
    flat = np.ascontiguousarray(made if stored == shape else np.broadcast_to(made, shape)).reshape(-1)
    return Tensor(_without_repeats(flat, domain, rng) if domain.declared.unique else flat, shape, layout, alias)


def _without_repeats(data: Array, domain: Domain, rng: Rng) -> Array:
    """Each repeat becomes an unused value: a plain one, or else any in the range, or else one of `also`."""
    dtype, count = domain.dtype, len(data)
    low, high = (ordinal(dtype, end) for end in domain.declared.range_in(dtype))
    low, high = max(low, -(2**61)), min(high, max(low, 0) + 2**61)
    anywhere = from_ordinals(dtype, low + rng.choice(high - low + 1, min(2 * count, high - low + 1), replace=False))
    pool = np.concatenate([data, domain.fit(rng, values.plain(rng, (count,), domain)), anywhere])
    is_first = np.zeros(len(pool), bool)
    is_first[np.unique(pool.astype(np.float64) if is_float(dtype) else pool, return_index=True)[1]] = True
    repeats = np.flatnonzero(~(is_first[:count] | domain.declared.listed(data)))
    unused = np.concatenate([pool[count:][is_first[count:]], np.resize(values.listed(domain), count)])
    data = data.copy()
    data[repeats] = unused[: len(repeats)]
    return data
