"""All that the oracle knows about one kernel. The runner, shrinker and reporter know none by name."""

import inspect
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import KW_ONLY, dataclass, field
from functools import cached_property
from typing import Any, get_args

from oracle.declare.axes import OPEN, shape_of
from oracle.declare.comparisons import Comparison, Exact, read_comparison
from oracle.declare.parameters import OneOf, TensorType
from oracle.declare.reading import read_dtype
from oracle.declare.signature import Signature
from oracle.declare.tags import MODE, Tags
from oracle.model.arguments import READERS, TENSOR_PARAMS, Args, Param, Rng
from oracle.model.errors import UsageError, unknown
from oracle.model.tensor import DTYPE_NAMES, DType, Shape

CaseList = Callable[[Rng], Iterable[tuple[Any, ...]]]
"""Given a NumPy generator for their data, it yields the arguments of calls."""


@dataclass(frozen=True, eq=False, repr=False)
class Kernel:
    """A kernel to check. `oracle.define` makes one from a declaration; this form takes a Hypothesis strategy.

    `reference` takes the arguments as a target does, and raises ValueError or TypeError for those it refuses.
    `strategy` draws a tuple of arguments. The keywords are those of `define`.
    """

    name: str
    params: Mapping[str, Param]
    reference: Callable[..., Any]
    strategy: Any = None
    _: KW_ONLY
    compare: Comparison | tuple[Comparison, ...] = Exact()  # noqa: RUF009  # It is frozen.
    framework: str = "numpy"
    """Whose tensors the reference takes: "numpy" or "torch"."""
    model: Callable[..., Any] | None = None
    """A quicker twin of the reference. It answers the large cases, and must agree on the small ones."""
    checks_arguments: bool = False
    """The reference answers or refuses any call in its dtypes, also one that breaks the other constraints."""
    extended: Collection[str] = ()
    """More dtypes of the first tensor, which a target gets only if its contract names them."""
    tags: Tags = field(default_factory=Tags)
    special_cases: CaseList | None = None
    """Calls that no signature implies, such as those that must be refused. Every check has them."""
    exhaustive_cases: CaseList | None = None
    """More of them, for `--exhaustive`."""
    likely_causes: Mapping[str, Callable[..., Any]] = field(default_factory=dict)
    """By the sentence that names it, a wrong kernel. It is called like a target."""
    alternatives: Mapping[str, Callable[..., Iterable[Any]]] = field(default_factory=dict)
    """For the name of an allowance, (at, *arguments): the other values that it admits for some elements of the result.

    `at(array)` picks those elements from an array that broadcasts to the result.
    """
    copies: Callable[..., Any] | None = None
    """(at, *arguments): which of those elements are copies, and so keep the bits of a NaN."""
    float32: Collection[str] = ()
    """The float attributes that are a C `float`. Every case holds their values rounded to float32."""
    defaults: Callable[[DType], Mapping[str, Any]] | None = None
    """For the dtype of the first tensor: the values of the arguments that a case file may leave out."""

    def __post_init__(self) -> None:
        for name in (self.name, *self.params):
            if not (isinstance(name, str) and name.isidentifier() and name.isascii()):
                raise UsageError(f"{name!r} cannot name a kernel or its parameter: it must be an ASCII identifier")
        for name, param in self.params.items():
            if param not in get_args(Param):
                raise UsageError(f"{self.name}: {name} is {param!r}; it must be one of {', '.join(get_args(Param))}")
        if next(iter(self.params.values()), None) != "tensor":
            raise UsageError(f'{self.name}: the first parameter must be a "tensor"')
        if self.framework not in ("numpy", "torch"):
            raise UsageError(f"{self.name} has an {unknown('framework', self.framework, ('numpy', 'torch'))}")
        if not isinstance(self.tags, Tags):
            raise UsageError(f"{self.name}: tags is {self.tags!r:.80}; it must be an oracle.Tags")
        if self.model and (self.mutated or not all(isinstance(each, Exact) for each in self.signature.comparisons)):
            raise UsageError(f"{self.name}: a model needs `compare=Exact()`, and no mutated argument")
        self.signature  # noqa: B018  # It reads `compare`.
        try:
            with suppress(ValueError):  # Some built-in functions have no signature.
                inspect.signature(self.reference, follow_wrapped=False).bind(*self.params)
        except TypeError as error:
            raise UsageError(f"the reference of {self.name} cannot take {', '.join(self.params)}: {error}") from None

    def __repr__(self) -> str:
        return f"<kernel {self.name}({', '.join(self.params)})>"

    @cached_property
    def signature(self) -> Signature:
        """With a strategy, nothing is known of the shapes, and there is an output for each comparison."""
        dtypes = tuple(DTYPE_NAMES)
        tensors = {
            name: TensorType(f"*{OPEN}{name}", dtypes, scalar=param == "scalar")
            for name, param in self.params.items()
            if param in TENSOR_PARAMS
        }
        given = self.compare if isinstance(self.compare, tuple | list) else [self.compare]
        comparisons = tuple(read_comparison(each, _dtypes_named_by(each) or dtypes, ()) for each in given)
        return Signature(tensors, returns=(TensorType("...", dtypes),) * len(given), comparisons=comparisons)

    @cached_property
    def dtypes(self) -> list[str]:
        """Those of the first tensor, without the extended ones. A strategy does not tell."""
        declared = () if self.strategy is not None else self.signature.dtypes_of(self.signature.first)
        return [DTYPE_NAMES[dtype] for dtype in declared if DTYPE_NAMES[dtype] not in self.extended]

    @property
    def has_one_shape(self) -> bool:
        """Whether every size is fixed, as in the kernel of `assert_matches`."""
        return self.strategy is None and not self.signature.rules

    @cached_property
    def output_count(self) -> int:
        """How many tensors it returns."""
        return sum(not output.mutated for output in self.signature.returns)

    @cached_property
    def mutated(self) -> tuple[int, ...]:
        """The positions of the arguments that the kernel changes. In an answer, they follow the returned outputs."""
        tensors = self.signature.tensors
        return tuple(at for at, name in enumerate(self.params) if name in tensors and tensors[name].mutated)

    @cached_property
    def may_be_view(self) -> bool:
        """Whether a result may share memory with an input."""
        return any(output.view for output in self.signature.returns)

    @property
    def grad(self) -> "Kernel | None":
        """The kernel NAME_grad, if `define` got `grad`."""
        return None

    @property
    def target_framework(self) -> str:
        """Whose tensors a Python target gets, unless its contract says."""
        return self.framework

    @property
    def notes(self) -> Sequence[str]:
        """What each report on it says."""
        return ()

    @cached_property
    def tag_classes(self) -> dict[str, str]:
        """For each of its own tags: the class that it implies, or `MODE`."""
        return dict.fromkeys(self._mode_tags.values(), MODE) | self.tags.classes

    @cached_property
    def _mode_tags(self) -> dict[tuple[str, str], str]:
        """By parameter and the spelling of its value: a tag for each absent tensor and each choice of a `OneOf`.

        A kernel that lists its own modes has none.
        """
        tags = {(name, repr(None)): f"no-{name}" for name, tensor in self.signature.tensors.items() if tensor.optional}
        for name, attribute in self.signature.attributes.items():
            for value in attribute.values if isinstance(attribute, OneOf) else ():
                if isinstance(value, int) or str(value).isidentifier():
                    tags[name, repr(value)] = f"{name}-{value}"
        return {} if self.tags.modes else {key: tag.lower() for key, tag in tags.items()}

    def mode_tags(self, inputs: Args) -> Iterator[str]:
        for name, value in zip(self.params, inputs, strict=True) if self._mode_tags else ():
            if isinstance(value, int | str | None) and (tag := self._mode_tags.get((name, repr(value)))):
                yield tag

    def results(self, returned: Any, args: Sequence[Any]) -> list[Any]:
        """After a call of the reference: its outputs, and then its mutated arguments."""
        several = isinstance(returned, tuple) or (isinstance(returned, list) and self.output_count > 1)
        # A function that works in place often returns the argument that it changed.
        outputs = [] if not self.output_count else list(returned) if several else [returned]
        return outputs + [args[at] for at in self.mutated]

    def output_name(self, index: int) -> str:
        if self.mutated and index >= self.output_count:
            return f"the changed {list(self.params)[self.mutated[index - self.output_count]]}"
        return f"output {index}"

    def unwanted(self, inputs: Args) -> tuple[int, ...]:
        """The outputs that mean nothing in this call, and so may be anything."""
        return ()

    def output_shapes(self, inputs: Args) -> list[Shape] | None:
        """None unless the declaration tells them all."""
        sizes, outputs = self.signature.bind(self.named(inputs)), self.signature.output_axes
        if sizes is None or not all(name in sizes for axes in outputs for axis in axes for name in axis.names):
            return None
        return [shape_of(axes, sizes) for axes in outputs]

    def default_arguments(self, dtype: DType) -> dict[str, Any]:
        """As a case holds them."""
        defaults = self.defaults(dtype) if self.defaults else {}
        return {name: None if value is None else READERS[self.params[name]](value) for name, value in defaults.items()}

    def named(self, inputs: Args) -> dict[str, Any]:
        return dict(zip(self.params, inputs, strict=True))


def _dtypes_named_by(comparison: Any) -> list[DType]:
    """A strategy's dtypes are not known, so a tolerance that lists some is taken at its word."""
    listed = (value for value in getattr(comparison, "__dict__", {}).values() if isinstance(value, Mapping))
    return [read_dtype("compare", dtype) for dtype in next(listed, ())]
