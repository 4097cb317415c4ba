"""Triton's interpreter, in a worker, since it must be switched on before Triton is imported."""

import importlib.util

import numpy as np
import pytest

from oracle.model.outcome import Request
from oracle.model.tensor import Tensor
from oracle.targets.supervised import Limits
from oracle.targets.worker_client import WorkerClient

pytestmark = [pytest.mark.frameworks, pytest.mark.usefixtures("folder")]

KERNELS = """
    import torch, triton, triton.language as tl
    from triton.language.extra import libdevice
    from triton.language.extra.cuda import libdevice as cuda_libdevice

    @triton.jit
    def kernel(x, out, scale, HOW: tl.constexpr):
        value = tl.load(x)
        if HOW == "rsqrt":
            value = libdevice.rsqrt(value)
        if HOW == "cuda":
            value = cuda_libdevice.rsqrt(value)
        if HOW == "scaled":
            value *= scale.to(tl.float32)
        if HOW == "argmax":
            value += tl.argmax(tl.full([2], float("nan"), tl.float32), 0)
        if HOW == "typo":
            value = tl.no_such_function(value)
        tl.store(out, value + value)

    def launching(how, launched=kernel):
        def function(x):
            launched[(1,)](x, out := torch.empty_like(x), 1.0, how)
            return out
        return function

    double, rsqrt, cuda, scaled, argmax, typo = map(launching, ("", "rsqrt", "cuda", "scaled", "argmax", "typo"))
    tuned = launching("", triton.autotune([triton.Config({}, num_warps=n) for n in (1, 2)], key=[])(kernel))

    def eager(x):
        return x + x

    def mended(x):
        libdevice.rsqrt = lambda value: tl.rsqrt(value)
        return rsqrt(x)
"""


def test_a_kernel_is_not_blamed_for_the_interpreter(write):
    if not importlib.util.find_spec("triton"):
        pytest.skip("it needs Triton")
    names = ["double", "rsqrt", "cuda", "scaled", "argmax", "typo", "tuned", "eager", "mended"]
    worker = WorkerClient(write("mine.py", KERNELS), names, Limits(), "cpu", {"TRITON_INTERPRET": "1"})

    def says(name, dtype="float32"):
        x = Tensor.of(np.array([4], dtype))
        outcome = worker.run(Request(name, {"x": "tensor"}, (x,), (((1,), x.dtype),), framework="torch"))
        return outcome.unsent or outcome.detail or float(outcome.outputs[0].values[0])

    try:
        assert says("double") == says("double", "float16") == says("eager", "bfloat16") == 8
        assert "computes bfloat16 wrongly" in says("double", "bfloat16")
        assert "uses libdevice" in says("rsqrt")
        assert "uses libdevice" in says("cuda")
        assert "a Python float" in says("scaled")
        assert "a block of NaNs" in says("argmax")
        assert "asked for a GPU" in says("tuned")
        assert "no_such_function" in says("typo")
        assert says("mended") == 1
    finally:
        worker.close()
