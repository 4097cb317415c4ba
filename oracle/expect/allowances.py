"""The ways in which an element may differ from the reference and still pass."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any

import numpy as np

from oracle.declare.kernel import Kernel
from oracle.expect.alternatives import alternatives, copied
from oracle.expect.declared import declared_outputs
from oracle.expect.estimate import Estimate
from oracle.expect.evaluation import arguments, traced_results
from oracle.expect.other_answers import has_formula
from oracle.expect.pieces import in_pieces
from oracle.expect.solve import solve
from oracle.expect.tracer import Tracer
from oracle.model.arguments import Args
from oracle.model.case import Call, Case
from oracle.model.errors import UsageError, unknown
from oracle.model.outcome import Bound, Output
from oracle.model.tensor import Array, DType, Tensor, bits, flush, is_float

_FLAGS = ("flush-subnormals", "signed-zero", "nan-to-bound", "tf32")
_BOUND_ENDINGS = ("min", "max", "low", "high")


@dataclass(frozen=True)
class Allowances:
    fused: bool = True
    flush_subnormals: bool = False
    signed_zero: bool = False
    ulp: int = 0
    nan_to_bound: bool = False
    """Where the result is a NaN, a clamp may give one of its bounds."""
    tf32: bool = False
    """A matrix product may round its inputs to 10 bits."""

    @classmethod
    def parse(cls, names: Iterable[str]) -> "Allowances":
        names, ulp = [name.strip().lower() for name in names], 0
        for name in names:
            if name.startswith("ulp"):
                if not re.fullmatch(r"ulp=[0-9]{1,9}", name):
                    raise UsageError(f"the allowance {name!r} must be ulp=N, with a whole number N below 10^9")
                ulp = max(ulp, int(name[4:]))
            elif name not in _FLAGS:
                raise unknown("allowance", name, (*_FLAGS, "ulp=N"))
        return cls(
            True, "flush-subnormals" in names, "signed-zero" in names, ulp, "nan-to-bound" in names, "tf32" in names
        )

    def wider_bound(self, case: Case, output: int) -> Bound | None:
        """The bound of an output that has one, under the allowances that change what a kernel computes."""
        if not (self.tf32 or self.flush_subnormals) or not case.reference_answer.outputs[output].bound:
            return None
        if case.reference_answer.positions is not None:
            return None  # Its bound would be for the sample, and not by position.
        outputs = _wider_outputs(case, self.flush_subnormals, self.tf32)
        return outputs[output].bound if outputs else None

    def excuse(
        self, case: Case, output: int, positions: Array, expected: Array, got: Array
    ) -> tuple[Array, dict[str, int]]:
        """Of elements whose bits differ: a mask of those that stay wrong, and how many each allowance excused."""
        wrong, used = np.ones(len(positions), bool), dict[str, int]()
        with np.errstate(all="ignore"):
            for name, accepted in self._acceptances(case, output, positions, expected, got):
                if count := int(np.count_nonzero(wrong & accepted)):
                    used[name] = used.get(name, 0) + count
                    wrong &= ~accepted
                    if not wrong.any():
                        break
        return wrong, used

    def _acceptances(
        self, case: Case, output: int, positions: Array, expected: Array, got: Array
    ) -> Iterator[tuple[str, Array]]:
        floats = is_float(expected.dtype)
        if not case.reference_answer.outputs:
            return
        # A copy has no rounding and makes no NaN, so only an allowance about its very values can apply to it.
        computed = ~copied(case, positions)

        def equals(values: Array) -> Array:
            same = bits(values) == bits(got)
            return np.asarray(same | (computed & np.isnan(values) & np.isnan(got)) if floats else same)

        yield "any-nan", equals(expected)
        candidates = [expected]
        if wider := self.wider_bound(case, output):
            yield "tf32" if self.tf32 else "flush-subnormals", wider.holds(got, positions)
        for name, enabled in (("fused", self.fused), ("flush-subnormals", self.flush_subnormals)):
            for values in _admitted(case, name, output, positions) if enabled else ():
                candidates.append(values)
                yield name, equals(values)
        if not floats:
            return
        if self.flush_subnormals:
            yield "flush-subnormals", equals(flush(expected))
        for bound in _bounds(case, expected, flushed=self.flush_subnormals) if self.nan_to_bound else ():
            is_bound = (bits(got) == bits(bound)) | (self.signed_zero & (got == bound))
            for values in candidates:
                yield "nan-to-bound", computed & np.isnan(values) & is_bound
        for values in candidates:
            if self.signed_zero:
                yield "signed-zero", (values == 0) & (got == 0)
            if self.ulp:
                yield f"ulp={self.ulp}", computed & _within(values, got, self.ulp)


def _admitted(case: Case, allowance: str, output: int, positions: Array) -> Iterable[Array]:
    """The other values that an allowance admits: those that the kernel lists, or else those of a run that flushes."""
    kernel = case.kernel
    is_listed = kernel.alternatives or kernel.copies or case.reference_answer.outputs[output].bound
    if allowance == "flush-subnormals" and not is_listed:
        return _flushed(kernel, output, positions, *case.inputs)
    return alternatives(case, allowance, positions)


def _bounds(case: Case, like: Array, *, flushed: bool) -> Iterator[Array]:
    """A clamp's bounds are the single numbers among the arguments whose names say so."""
    for name, value in zip(case.kernel.params, case.inputs, strict=True):
        number = value.data if isinstance(value, Tensor) and value.size == 1 else value
        if name.lower().endswith(_BOUND_ENDINGS) and isinstance(number, np.ndarray | float | int):
            bound = np.array(number, ndmin=1).astype(like.dtype)
            yield bound
            if flushed:
                yield flush(bound)


def _within(a: Array, b: Array, ulp: int) -> Array:
    """Whether two finite floats are 1 to `ulp` steps apart. The two zeros are left to signed-zero."""
    size = [bits(np.abs(values)).astype(np.uint64) for values in (a, b)]
    steps = np.where(np.signbit(a) == np.signbit(b), np.maximum(*size) - np.minimum(*size), size[0] + size[1])
    return np.asarray(np.isfinite(a) & np.isfinite(b) & (steps > 0) & (steps <= ulp))


@lru_cache(1)
def _wider_outputs(case: Case, flushes: bool, tf32: bool) -> tuple[Output, ...]:
    if not has_formula(case.kernel):
        return _answer_when_flushed(case.kernel, case.inputs) if flushes else case.reference_answer.outputs
    return in_pieces(partial(declared_outputs, flushes=flushes, tf32=tf32), case.kernel, case.inputs).outputs


def _answer_when_flushed(kernel: Kernel, inputs: Args) -> tuple[Output, ...]:
    """What the target of `--against` gives if subnormal inputs are zeros. There are none if it cannot be asked."""
    with suppress(UsageError):
        answer = solve(Call(kernel, _with_zeros_for_subnormals(inputs))).answer
        return () if answer.missing else answer.outputs
    return ()


def _with_zeros_for_subnormals(inputs: Args) -> Args:
    return tuple(Tensor(_Flushing().widened(x.data), x.shape) if isinstance(x, Tensor) else x for x in inputs)


class _Flushing(Tracer):
    """Computes in the arguments' own dtypes, and flushes each result."""

    def widened(self, values: Array) -> Array:
        return flush(values) if is_float(values.dtype) else values

    def cast(self, x: Estimate, dtype: DType) -> Estimate:
        return Estimate(self.widened(x.value.astype(dtype)))


def _flushed(kernel: Kernel, output: int, positions: Array, *inputs: Any) -> Iterator[Array]:
    """The result if subnormal inputs are read as zeros, and if every intermediate value is too."""
    flushed = _with_zeros_for_subnormals(inputs)
    results = [] if has_formula(kernel) else [out.values for out in _answer_when_flushed(kernel, inputs)[output:][:1]]
    with suppress(Exception):  # The reference may refuse the zeros, or not be traceable.
        results.append(declared_outputs(kernel, flushed, bounded=False)[output].values)
        results.append(traced_results(kernel, arguments(inputs), _Flushing())[output].value.reshape(-1))
    for values in results:
        if values.dtype == results[0].dtype and values.size > positions.max(initial=-1):
            yield values[positions]
            yield _Flushing().widened(values[positions])
