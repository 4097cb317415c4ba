"""Reads the keywords of `oracle.define` into a signature. Each mistake gets one message that names its place."""

import inspect
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from graphlib import CycleError
from numbers import Integral
from typing import Any

from oracle.declare.axes import Axis, parse_axes
from oracle.declare.comparisons import read_comparison
from oracle.declare.parameters import Attribute, Drawn, Float, MultipleOf, OneOf, TensorType, attribute_needs, names_in
from oracle.declare.read_parameter import MAX_RANK, drawn_kinds, read_attribute, read_bound, read_dtypes, read_tensor
from oracle.declare.reading import is_number
from oracle.declare.signature import Signature
from oracle.declare.sizes import SizeRule
from oracle.declare.solver import plain_sizes
from oracle.model.arguments import Param
from oracle.model.errors import UsageError, unknown
from oracle.model.tensor import DType

MAX_PARAMETERS = 256
MAX_SIZE = 2**24
"""Of an axis's least size."""


def parameters_of(
    function: Callable[..., Any], given: Collection[str], reserved: Collection[str], options: Collection[str]
) -> dict[str, inspect.Parameter]:
    """The function's parameters, each of which needs a keyword in `given`. Later ones may keep their defaults.

    A parameter may have the name of one of the `options`, and that keyword then describes it.
    """
    try:
        taken = dict(inspect.signature(function).parameters)
    except ValueError:
        raise UsageError("the reference must be a Python function with named parameters") from None
    for name in given:
        named = name in taken and taken[name].kind not in (
            inspect.Parameter.VAR_POSITIONAL,
            inspect.Parameter.VAR_KEYWORD,
        )
        if not (named or name in reserved or name in options):
            raise UsageError(f"{name} is declared, but the function has no such parameter; it takes {', '.join(taken)}")
    while taken and (last := next(reversed(taken))) not in given and taken[last].default is not inspect.Parameter.empty:
        del taken[last]
    for name in taken:
        if name in reserved:
            raise UsageError(f"the parameter {name} needs another name, since that is a keyword of oracle.define")
        if name not in given:
            raise UsageError(
                f"the parameter {name} is not declared; add {name}=oracle.Tensor(...), Int, Float or OneOf"
            )
        if not name.isascii():
            raise UsageError(f"the name of the parameter {name} must be ASCII")
    if len(taken) > MAX_PARAMETERS:
        raise UsageError(f"it has {len(taken)} parameters, and the limit is {MAX_PARAMETERS}")
    return taken


def read(
    parameters: Mapping[str, Any], returns: Any, sizes: Any, ranks: Any, compare: Any, extended: Any
) -> tuple[dict[str, Param], Signature]:
    """How each argument travels, and the signature."""
    first_name, first = next(iter(parameters.items()), ("", None))
    if not isinstance(first, TensorType) or first.optional or first.scalar:
        raise UsageError(
            f"the first parameter{first_name and f', {first_name},'} must be a Tensor that is not optional"
        )
    if first.dtypes is None:
        raise UsageError(f'{first_name} needs dtypes, as the first tensor: Tensor("{first.axes}", ["float32"])')
    dtypes = read_dtypes(first_name, first.dtypes) + (read_dtypes("extended", extended) if extended else ())
    parameters = {**parameters, first_name: replace(first, dtypes=dtypes)}
    tensors = {n: read_tensor(n, each, dtypes) for n, each in parameters.items() if isinstance(each, TensorType)}
    kinds: dict[str, Param] = {name: "scalar" if tensor.scalar else "tensor" for name, tensor in tensors.items()}
    attributes: dict[str, Attribute] = {}
    for name in (name for name in parameters if name not in tensors):
        kinds[name], attributes[name] = read_attribute(name, parameters[name])
    outputs = _outputs(returns, tensors, dtypes)
    is_group = _axis_names(tensors, outputs, kinds)
    axes = [name for name in is_group if name not in attributes]
    comparisons = compare if isinstance(compare, tuple | list) else [compare] * len(outputs)
    if len(comparisons) != len(outputs):
        raise UsageError(f"compare has {len(comparisons)} entries, and returns has {len(outputs)}")
    signature = Signature(
        tensors,
        attributes,
        tuple(outputs.values()),
        {name: _size_rule(name, value) for name, value in _by_axis("sizes", sizes, axes).items()},
        {name: _ranks(name, value) for name, value in _by_axis("ranks", ranks, filter(is_group.get, axes)).items()},
        tuple(
            read_comparison(comparison, output.dtypes or dtypes, is_group)
            for comparison, output in zip(comparisons, outputs.values(), strict=True)
        ),
    )
    _check_needs(signature, list(parameters), kinds)
    plain_sizes(signature, 3)
    if any(isinstance(attribute, Drawn) and not attribute.kind for attribute in attributes.values()):
        drawn, signature = drawn_kinds(signature, list(parameters))
        kinds |= drawn
    return {name: kinds[name] for name in parameters}, signature


def _outputs(returns: Any, tensors: Mapping[str, TensorType], dtypes: Sequence[DType]) -> dict[str, TensorType]:
    """The returned tensors, and then the mutated arguments."""
    mutated = {name: tensor for name, tensor in tensors.items() if tensor.mutated}
    if returns is None and mutated:
        return mutated
    several = isinstance(returns, tuple | list)
    listed = {f"returns[{index}]": each for index, each in enumerate(returns)} if several else {"returns": returns}
    if not (listed and all(isinstance(each, TensorType) for each in listed.values())):
        raise UsageError(
            f"returns is {returns!r}; it must be a Tensor or a tuple of them, unless an argument is `mutated`"
        )
    for name, output in listed.items():
        if output.optional or output.mutated:
            raise UsageError(f"{name} cannot be {'optional' if output.optional else 'mutated'}")
    return {name: read_tensor(name, each, dtypes) for name, each in listed.items()} | mutated


def _axis_names(
    tensors: Mapping[str, TensorType], outputs: Mapping[str, TensorType], kinds: Mapping[str, Param]
) -> dict[str, bool]:
    """Each name in the axes, and whether it is that of a group."""
    found: dict[str, tuple[str, Axis]] = {}
    for name, tensor in (*tensors.items(), *outputs.items()):
        for axis in parse_axes(tensor.axes, name if name in tensors else "out"):
            for word in axis.names:
                if name not in tensors and word not in found and word not in kinds and not word.startswith("_"):
                    raise UsageError(
                        f"{name} has an {unknown('axis', word, [each for each in found if each[0] != '_'])}"
                    )
                owner, earlier = found.setdefault(word, (name, axis))
                if earlier.is_group != axis.is_group:
                    raise UsageError(
                        f"{word} is a group of axes in only one of {owner} and {name}; write *{word} in both or neither"
                    )
                if word in kinds and word not in tensors and (kinds[word] != "int" or axis.is_group):
                    raise UsageError(f"{name} has the axis {word}, which is also an attribute but no single integer")
    return {word: axis.is_group for word, (_, axis) in found.items()}


def _by_axis(keyword: str, given: Any, names: Any) -> dict[str, Any]:
    if not isinstance(given or {}, Mapping):
        raise UsageError(f'{keyword} is {given!r}; it must be a mapping such as {{"n": (1, None)}}')
    names, entries = list(names), {str(key).lstrip("*#"): value for key, value in (given or {}).items()}
    for name in (name for name in entries if name not in names):
        raise UsageError(f"{keyword} has an {unknown('axis' if keyword == 'sizes' else 'group of axes', name, names)}")
    return entries


def _is_count(value: Any) -> bool:
    return is_number(value, Integral) and value >= 0


def _ends(value: Any) -> tuple[Any, Any]:
    low, high = value if isinstance(value, tuple | list) and len(value) == 2 else (value, value)
    return 0 if low is None and value is not None else low, high


def _size_rule(name: str, value: Any) -> SizeRule:
    place = f"sizes of {name}"
    if isinstance(value, Drawn):
        return SizeRule(drawn=value)
    if callable(value):
        return SizeRule(formula=value)
    if isinstance(value, OneOf):
        if not (value.values and all(_is_count(size) and size <= MAX_SIZE for size in value.values)):
            raise UsageError(f"{place} is {value!r}; it must list whole numbers from 0 to {MAX_SIZE}")
        return SizeRule(choices=tuple(dict.fromkeys(map(int, value.values))))
    bounds = (value.low, value.high, value.factor) if isinstance(value, MultipleOf) else (*_ends(value), 1)
    read: list[Any] = [read_bound(place, bound) if isinstance(bound, str) else bound for bound in bounds]
    low, high, factor = read
    well_formed = all(
        isinstance(bound, str) or callable(bound) or _is_count(bound)
        for bound in (low, factor, 0 if high is None else high)
    )
    if not well_formed or factor == 0 or (_is_count(low) and _is_count(high) and high < low):
        raise UsageError(
            f"{place} is {value!r}; it must be (least, greatest), from 0 up, or one number, OneOf or MultipleOf"
        )
    if any(_is_count(bound) and bound > MAX_SIZE for bound in (low, factor)):
        raise UsageError(f"{place} is {value!r}, and the limit is {MAX_SIZE}")
    low, high, factor = (int(bound) if _is_count(bound) else bound for bound in (low, high, factor))
    return SizeRule(low, high, factor)


def _ranks(name: str, value: Any) -> tuple[int, int]:
    low, high = _ends(value)
    if not (_is_count(low) and (high is None or (_is_count(high) and high >= low))):
        raise UsageError(f"ranks of {name} is {value!r}; it must be (least, greatest), from 0 up, or one number")
    if max(low, high or 0) > MAX_RANK:
        raise UsageError(f"ranks of {name} is {value!r}, and the limit is {MAX_RANK}")
    return int(low), max(low, 6) if high is None else int(high)


def _check_needs(signature: Signature, order: list[str], kinds: Mapping[str, Param]) -> None:
    """Whatever a bound or a function names must exist, and must be known by the time that it is needed."""
    input_axes = [axis for axes in signature.axes.values() for axis in axes]
    axes = {name for axis in input_axes for name in axis.names} - signature.attributes.keys()
    varying = {name for axis in input_axes if axis.is_group or axis.broadcasts for name in axis.names}
    numbers = [name for name in signature.attributes if kinds[name] in ("int", "float")]

    def check(place: str, needs: Collection[str], arguments: Collection[str], *, is_bound: bool) -> None:
        for name in sorted(needs):
            if name in signature.attributes.keys() | signature.tensors.keys() and name not in (*arguments, *axes):
                wanted = "an earlier number" if is_bound else "an earlier argument that does not wait for the sizes"
                raise UsageError(f"{place} depends on {name}, which is not {wanted}")
            if name not in (*axes, *arguments):
                raise UsageError(f"{place} has an {unknown('axis', name, [*axes, *arguments])}")
            if is_bound and name in varying:
                raise UsageError(f"{place} depends on {name}, which must then be one axis, without # or *")

    for at, name in enumerate(order):
        tensor, earlier = signature.tensors.get(name), order[:at]
        if drawn := signature.drawn.get(name):
            check(f"the function of {name}", drawn.needs, [*earlier, "dtype"], is_bound=False)
        if tensor:
            independent = [other for other in numbers if other in earlier or other not in signature.drawn]
            check(f"the range of {name}", names_in(tensor.low, tensor.high), independent, is_bound=True)
        elif not drawn:
            earlier_numbers = [other for other in earlier if other in numbers]
            check(f"the range of {name}", attribute_needs(signature.attributes[name]), earlier_numbers, is_bound=True)
    early = [name for name in signature.size_attributes if not isinstance(signature.attributes[name], Float)]
    for name, rule in signature.sizes.items():
        check(f"sizes of {name}", rule.needs, early, is_bound=rule.is_free)
    for name in signature.attributes:
        if any(name in axis.names for axis in input_axes) or name in signature.size_attributes:
            check("an axis", [name], early, is_bound=False)
            check(f"{name}, which sizes an axis,", attribute_needs(signature.attributes[name]), early, is_bound=False)
    try:
        signature.rules  # noqa: B018  # It sorts them.
    except CycleError as error:
        raise UsageError(f"the sizes of {' and '.join(error.args[1][1:])} depend on each other") from None
