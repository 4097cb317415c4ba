"""The entry for a coverage-guided fuzzer, which brings the bytes and the steering."""

import weakref
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from typing import Unpack

import numpy as np

from oracle.declare.drawing import CHOICE_BYTES
from oracle.declare.kernel import Kernel
from oracle.expect.solve import solve
from oracle.generate.data import realize
from oracle.generate.decoding import decoder
from oracle.model.aliasing import with_shared_values
from oracle.model.arguments import Args
from oracle.model.tensor import Tensor
from oracle.run.definitions import space_of
from oracle.run.kernel_run import KernelRun
from oracle.run.options import DEFAULT_SAVE, Kernels, Options, SharedOptions, StrPath
from oracle.run.saving import store
from oracle.run.session import started


def fuzz_one_input(
    target: object,
    kernels: Kernels = None,
    *,
    save: StrPath | None = DEFAULT_SAVE,
    **shared: Unpack[SharedOptions],
) -> Callable[[bytes], None]:
    """A function that turns any bytes into one case, and runs it on `target`. The arguments are those of `check`.

    The first byte picks the kernel, the next ones make its strategy's choices, and the rest go into the tensors.
    A failure is shrunk and saved, and raises AssertionError with its report.
    """
    options, stack = Options.of(kernels, save=save, **shared), ExitStack()
    with stack:
        session = stack.enter_context(started([target], options))
        entries = [(kernel, decoder(space_of(kernel)), session.executors(kernel)) for kernel in session.kernels]
        close = stack.pop_all().close

    def test_one_input(data: bytes) -> None:
        kernel, decode, executors = entries[data[0] % len(entries) if data else 0]
        drawn = decode(bytes(data[1:]) + bytes(CHOICE_BYTES))
        if drawn is None:
            return
        plan, used = drawn
        call = realize(kernel, plan)
        overlaid = _overlaid(call.inputs, data[1 + len(used) :])
        case = solve(replace(call, inputs=overlaid) if _takes_any_data(kernel, overlaid) else call)
        for run in map(KernelRun, executors):
            run.feed(case)
            if run.failing:
                failure = run.result(shrink=True).failures[0]
                store(failure, options, run.executor.target)
                raise AssertionError(str(failure))

    weakref.finalize(test_one_input, close)
    return test_one_input


def _takes_any_data(kernel: Kernel, inputs: Args) -> bool:
    """Data must keep to the declared range, and nothing can tell whether a strategy could have drawn it."""
    return kernel.checks_arguments or not (kernel.signature.drawn or kernel.signature.violation(kernel.named(inputs)))


def _overlaid(inputs: Args, raw: bytes) -> Args:
    """With `raw` dealt out as the tensors' first elements, so that a fuzzer can plant the constants that it sees."""
    changed = list(inputs)
    # A bool has only two valid bytes, and the elements of a broadcast view must stay equal.
    free = {
        index: value
        for index, value in enumerate(inputs)
        if isinstance(value, Tensor) and value.dtype.kind != "b" and 0 not in (value.layout.strides or ())
    }
    datas, at = {index: tensor.data.copy() for index, tensor in free.items()}, 0
    for element in range(len(raw)):
        for data in datas.values():
            if element < len(data) and at + data.itemsize <= len(raw):
                data[element : element + 1] = np.frombuffer(raw, data.dtype, 1, at)
                at += data.itemsize
    for index, tensor in free.items():
        changed[index] = replace(tensor, data=datas[index])
    return with_shared_values(tuple(changed))
