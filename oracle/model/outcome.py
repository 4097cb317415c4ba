"""What goes to a target and what comes back. No expected value is part of either."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import msgspec
import numpy as np

from oracle.model.arguments import Args, Param
from oracle.model.tags import HUGE
from oracle.model.tensor import Array, DType, Layout, Shape, Tensor


class Bound(NamedTuple):
    """For each element, the least and the greatest value that pass. A NaN means no limit, and lets a NaN pass."""

    low: Array
    high: Array
    exact: Array | None = None
    """In float64, the result before it is rounded to its dtype. Only a small case has it."""
    slack: Array | None = None
    """How far from `exact` a right kernel can be before that rounding."""
    unstable: bool = False
    """Whether the reference's formula loses far more than its inputs' rounding explains, and so widened the bound."""
    overflows: bool = False
    """Whether an exponential overflows in the reference's formula as it is written, though not in a right kernel."""

    def holds(self, got: Array, at: Array | slice = slice(None)) -> Array:
        """Which of the values `got` pass, as the elements `at`."""
        low, high = self.low[at], self.high[at]
        unlimited = (low != low) | (high != high)
        return np.asarray(~(got < low) & ~(got > high) & (unlimited | (got == got)))


class Output(NamedTuple):
    """One tensor of a result, flat and in C order. Only an answer's can have a `bound`."""

    values: Array
    shape: Shape
    bound: Bound | None = None

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def array(self) -> Array:
        return self.values.reshape(self.shape)


class Autograd(NamedTuple):
    """How to call a PyTorch function whose inputs require gradients. These are the arguments of `oracle.backward`."""

    function: str
    inputs: tuple[int, ...]
    outputs: int
    mutated: tuple[int, ...] = ()
    frozen: tuple[int, ...] = ()


class Request(msgspec.Struct, frozen=True, eq=False):
    """One call. A check makes several for each case, and a Struct is much quicker to copy and to send than a tuple."""

    kernel: str
    params: Mapping[str, Param]
    inputs: Args
    outputs: tuple[tuple[Shape, DType], ...]
    """The shape and dtype of each that is returned. A call that must be refused has those of its first tensor."""
    positions: Array | None = None
    """For a huge result: the flat positions to send back."""
    may_be_view: bool = False
    other_data: Args | None = None
    """The same arguments with other data, for a first call on the same buffers."""
    align: int = 1
    """Every buffer must start at a multiple of this many bytes. The inputs' offsets keep to it already."""
    over_read: int = 0
    """So many bytes past the end of each input must be readable."""
    out: bool = False
    """A Python target gets the keyword `out`."""
    in_place: int | None = None
    """The position of the input whose memory is the output. It has no alias of its own."""
    watch_reads: bool = False
    """A Python target's inputs also go against an unreadable page, as those of compiled code always do."""
    framework: str = "numpy"
    """Whose tensors a Python target gets, unless it converts them itself."""
    out_layouts: tuple[Layout, ...] = ()
    """How each output lies in memory that the target is given; by default, dense. Any offset asks for misalignment."""
    mutated: tuple[int, ...] = ()
    """The positions of the inputs that the kernel changes. In an outcome, they follow the outputs."""
    scratch: tuple[int, ...] = ()
    """The length in bytes of each buffer of working memory that the target is given."""
    overwritten: tuple[int, ...] = ()
    """The positions of the inputs that may hold anything after the call."""
    unwanted: tuple[int, ...] = ()
    """The outputs that the target need not give."""
    autograd: Autograd | None = None

    def replace(self, **changes: Any) -> "Request":
        return msgspec.structs.replace(self, **changes)

    @property
    def in_place_name(self) -> str:
        return "" if self.in_place is None else list(self.params)[self.in_place]

    @property
    def in_place_output(self) -> int | None:
        """Which output lies in that input: the first with its shape and dtype."""
        if self.in_place is None:
            return None
        tensor = self.inputs[self.in_place]
        return self.outputs.index((tensor.shape, tensor.dtype))

    @property
    def tensors(self) -> list[Tensor]:
        return [value for value in self.inputs if isinstance(value, Tensor)]

    @property
    def elements(self) -> int:
        """Those of its largest tensor."""
        shapes = [value.shape for value in self.inputs if isinstance(value, Tensor)]
        return max(map(math.prod, shapes + [shape for shape, _ in self.outputs]))

    @property
    def huge(self) -> bool:
        """There is no room for spare copies of its tensors, even if the result is small."""
        return self.elements > HUGE


class Outcome(NamedTuple):
    """A result, an error, "unsupported", or a `symptom` that is a fault whatever the right answer is."""

    outputs: tuple[Output, ...] = ()
    reruns: tuple[tuple[Output, ...], ...] = ()
    """The other results, if the target ran several times and they differ."""
    error: str = ""
    unsupported: bool = False
    symptom: str = ""
    detail: str = ""
    printed: str = ""
    restart_seconds: float = 0.0
    """Seconds that the death of the target's process cost."""
    notes: tuple[str, ...] = ()
    """What else helps to understand a failure, such as where the pointers lay."""
    no_room: bool = False
    """The case is `unsupported` for lack of memory, and so counts as not run."""
    unsent: str = ""
    """The case is `unsupported` because it cannot be sent to this target, for this reason."""
    needed_alignment: int = 0
    """The target declined buffers beside a guard page until they were aligned to this."""
    layout_tags: frozenset[str] | None = None
    """Those that were still true after the target's `convert`."""
    breaks_process: bool | None = False
    """After the target's exception, a call that had worked fails too. It is None if there was no such call to try."""
    races: bool = False
    """The very same call gave several results, and other threads had worked."""
    request: Request | None = None
    """The call that failed, if that was not a case's first."""
