"""The answer of a kernel from `oracle.define`: its reference's outputs, each with the bound of its comparison."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from oracle.declare.axes import bind
from oracle.declare.comparisons import Close, Comparison, Exact, MixedPrecision, Rounded, Ulp
from oracle.declare.gradients import GradientKernel
from oracle.declare.kernel import Kernel
from oracle.expect import tolerances
from oracle.expect.evaluation import arguments, plain_results
from oracle.expect.precision import Precision
from oracle.expect.rounding import Estimation, wide_results
from oracle.expect.tracer import values_of
from oracle.model.arguments import Args
from oracle.model.errors import ReferenceFailed
from oracle.model.outcome import Bound, Output
from oracle.model.tensor import DTYPE_NAMES, Array, DType, Tensor, is_float, outline, round_to


@np.errstate(all="ignore")
def declared_outputs(
    kernel: Kernel,
    inputs: Args,
    *,
    bounded: bool = True,
    comparisons: Sequence[Comparison] = (),
    flushes: bool = False,
    tf32: bool = False,
) -> tuple[Output, ...]:
    """Raises what the reference raises, or `ReferenceFailed` if its result does not fit the declaration.

    `comparisons` replace the declared ones. `flushes` and `tf32` are the allowances that widen a bound.
    """
    signature, args = kernel.signature, arguments(inputs)
    comparisons = list(comparisons or signature.comparisons)
    sizes = signature.bind(kernel.named(inputs)) or {}
    rounded = next((each for each in comparisons if isinstance(each, Rounded)), None)
    runs: dict[Any, tuple[list[Array], Estimation | None]] = {}
    outputs = []
    for index, comparison in enumerate(comparisons):
        # Beside a rounded output, an exact one comes from the same run in float64.
        governing = rounded if rounded and isinstance(comparison, Exact) else comparison
        key = governing if isinstance(governing, Rounded) else type(governing)
        if key not in runs:
            if isinstance(governing, Exact):
                runs[key] = plain_results(kernel, args), None
            elif bounded and isinstance(governing, Rounded | Ulp | Close):
                precision = _precision(kernel, inputs, governing, flushes=flushes, tf32=tf32)
                terms = governing.terms(sizes) if isinstance(governing, Rounded) and governing.over else 0
                estimation = Estimation(kernel, args, precision, terms)
                runs[key] = values_of(estimation.results), estimation
            else:
                runs[key] = wide_results(kernel, args), None
            _require_fit(kernel, inputs, runs[key][0])
            if kernel.strategy is not None and len(comparisons) == 1:
                comparisons *= len(runs[key][0]) or 1  # Only the reference knows how many outputs there are.
        results, run = runs[key]
        dtype = _output_dtype(kernel, inputs, index, results[index], comparison, wide=not isinstance(governing, Exact))
        output = Output(_cast(results[index].reshape(-1), dtype), results[index].shape)
        if run and isinstance(comparison, Rounded):
            output = output._replace(bound=run.bound(index, dtype))
        elif run and isinstance(comparison, Ulp | Close):
            output = output._replace(bound=run.widened(index, tolerances.bound(comparison, output.values)))
        if run and run.overflows and output.bound:
            output = output._replace(bound=output.bound._replace(overflows=True))
        outputs.append(output)
    for index in kernel.unwanted(inputs):
        shape = (kernel.output_shapes(inputs) or [])[index]
        zeros = np.zeros(math.prod(shape), outputs[index].values.dtype)
        outputs[index] = Output(zeros, shape, Bound(np.full_like(zeros, np.nan), np.full_like(zeros, np.nan)))
    return tuple(outputs)


def _precision(kernel: Kernel, inputs: Args, comparison: Comparison, *, flushes: bool, tf32: bool) -> Precision:
    dtypes = [value.dtype for value in inputs if isinstance(value, Tensor)]
    if not isinstance(comparison, Rounded):
        return Precision.of_range(np.dtype(np.float64 if np.float64 in dtypes else np.float32), flushes, tf32)
    declared = [
        [np.dtype(dtype) for dtype in each.dtypes or ()] for each in kernel.signature.returns if kernel.strategy is None
    ]
    dtypes += [each[0] for each in declared if each and dtypes[0] not in each]
    stored_in = dtypes if isinstance(comparison, MixedPrecision) else ()
    return Precision.of(np.dtype(comparison.accumulate), stored_in, flushes=flushes, tf32=tf32)


def _require_fit(kernel: Kernel, inputs: Args, results: list[Array]) -> None:
    def misfit(problem: str) -> ReferenceFailed:
        return ReferenceFailed(f"the reference of {kernel.name} {problem}, for {outline(inputs)}")

    signature, returned = kernel.signature, len(results) - len(kernel.mutated)
    is_open = kernel.strategy is not None and kernel.output_count == 1
    if returned != kernel.output_count and not (is_open and returned):
        raise misfit(f"returned {returned} output{'s' * (returned != 1)}, where `returns` has {kernel.output_count}")
    sizes = None if signature.forward else signature.bind(kernel.named(inputs))  # Autograd gives the right shapes.
    for index, result in enumerate(results[:returned]):
        name = _name(kernel, index)
        if result.dtype not in DTYPE_NAMES:
            what = f"{result.dtype} data" if result.ndim else f"{result.item()!r:.40}"
            raise misfit(f"returned {what} for `{name}`")
        if (
            not is_open
            and sizes is not None
            and (sizes := bind([(signature.output_axes[index], result.shape)], sizes)) is None
        ):
            raise misfit(
                f'returned the shape {list(result.shape)}, where `{name}` is "{signature.returns[index].axes}"'
            )


def _name(kernel: Kernel, index: int) -> str:
    return f"returns[{index}]" if kernel.output_count > 1 else "returns"


def _output_dtype(
    kernel: Kernel, inputs: Args, index: int, result: Array, comparison: Comparison, *, wide: bool
) -> DType:
    """The declared one. If there are several, the first tensor's, or else the one that the reference gave."""
    if kernel.mutated and index >= kernel.output_count:
        mutated: Tensor = inputs[kernel.mutated[index - kernel.output_count]]
        return mutated.dtype
    if isinstance(kernel, GradientKernel) and isinstance(tensor := inputs[kernel.differentiated[index]], Tensor):
        return tensor.dtype
    first = next(value for value in inputs if isinstance(value, Tensor)).dtype
    declared = kernel.signature.returns[min(index, kernel.output_count - 1)]
    allowed = [np.dtype(dtype) for dtype in declared.dtypes or [first]]
    preferred = (first, result.dtype) if wide and is_float(first) == is_float(result.dtype) else (result.dtype, first)
    dtype = next((dtype for dtype in preferred if dtype in allowed), allowed[0])
    if (
        result.dtype != dtype
        and isinstance(comparison, Exact)
        and not (wide and is_float(result.dtype) == is_float(dtype))
    ):
        raise ReferenceFailed(
            f"the reference of {kernel.name} returned {result.dtype}, where `{_name(kernel, index)}` is {dtype}, for "
            f"{outline(inputs)}; cast its result, or declare that dtype. If kernels may round differently, give "
            "`compare=MixedPrecision()`"
        )
    return dtype


def _cast(flat: Array, dtype: DType) -> Array:
    if flat.dtype == dtype:
        return flat
    return (
        round_to(flat.astype(np.float64), dtype) if is_float(flat.dtype) and dtype.kind != "b" else flat.astype(dtype)
    )
