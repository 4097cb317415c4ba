"""A call of a kernel, and the case that it becomes once the reference has answered it."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

from oracle.model.arguments import Args, CaseClass
from oracle.model.outcome import Output
from oracle.model.tensor import Array, Tensor

if TYPE_CHECKING:
    from oracle.declare.kernel import Kernel


class Answer(NamedTuple):
    """The right `outputs`, or else the name of the exception that refuses the call."""

    outputs: tuple[Output, ...] = ()
    error: str = ""
    positions: Array | None = None
    """The flat positions that the outputs' values stand for, if not all."""
    why: str = ""
    """The refusal's message."""
    from_other_target: bool = False
    missing: str = ""
    """Why there is no answer, if none could be had. The outputs then give only shapes and dtypes."""


@dataclass(frozen=True, eq=False, repr=False)
class Call:
    """A kernel and its arguments."""

    kernel: "Kernel"
    inputs: Args
    repeat: bool | str = False
    """Whether other calls come first, to show a stale cache or a reused buffer.

    A name says which attribute differs in the last of them.
    """
    recorded: Answer | None = None
    """The answer that a case file gave."""
    origin: tuple[str, int] | None = None
    """The file and line that it was read from."""
    cause: str | None = None
    """For a saved failure: the likely cause that was named then, or "" if there was none."""
    failed_in_place: str = ""
    """For a saved failure that shows only in place: the input that was the output."""
    out_view: str = "dense"
    """One of `OUT_VIEWS`: how the outputs lie in memory, for a target that writes into ours."""

    @cached_property
    def tensors(self) -> list[Tensor]:
        return [value for value in self.inputs if isinstance(value, Tensor)]

    def plain_args(self) -> list[Any]:
        """The arguments with dense arrays and NumPy scalars. They must not be written to."""
        return [
            value if not isinstance(value, Tensor) else value.values[()] if param == "scalar" else value.values
            for param, value in zip(self.kernel.params.values(), self.inputs, strict=True)
        ]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Case(Call):
    """A call with the reference's answer, and the class and tags that follow from both."""

    reference_answer: Answer
    kind: CaseClass
    tags: frozenset[str]
    erratum: str = ""

    @property
    def answer(self) -> Answer:
        """What a target is held to: the answer that the case was stored with, or else the reference's."""
        return self.recorded or self.reference_answer

    @property
    def refusable(self) -> bool:
        """Whether a target may refuse it, though it has an answer."""
        return bool(self.answer.outputs) and not self.tags.isdisjoint(self.kernel.tags.refusable)

    @cached_property
    def labels(self) -> frozenset[str]:
        """The tags and the class, which selections and known failures name alike."""
        return self.tags | {self.kind}

    @cached_property
    def size(self) -> int:
        return max([*(out.size for out in self.reference_answer.outputs), *(tensor.size for tensor in self.tensors)])
