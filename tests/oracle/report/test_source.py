import json
from types import SimpleNamespace

import numpy as np
import pytest

import oracle
from oracle.kernels.registry import KERNELS
from oracle.run.budget import Budget
from oracle.run.generated import KernelCases


@pytest.mark.parametrize("kernel", KERNELS)
def test_a_printed_call_gives_the_same_bits_and_strides(kernel):
    for case in map(oracle.Case, KernelCases(KERNELS[kernel], Budget(5, 30, sweeps=False))):
        pasted = eval(repr(case), {"np": np, kernel: lambda *args: args})
        for ours, theirs in zip(case.args, pasted, strict=True):
            assert type(ours) is type(theirs)
            if isinstance(ours, np.ndarray | np.generic):
                assert (ours.dtype, ours.shape, ours.tobytes()) == (theirs.dtype, theirs.shape, theirs.tobytes())
                steps = zip(ours.shape, ours.strides, theirs.strides, strict=True)
                assert all(a == b for size, a, b in steps if size > 1 and ours.size)
            else:
                assert repr(ours) == repr(theirs)


def pasted(failure, function):
    return eval(failure.call, {"np": np, "oracle": oracle, "bitwise_not": function})


def stored(write, x, *, blank_lines=0):
    return write(
        "c.jsonl", "\n" * blank_lines + json.dumps({"format": 1, "kernel": "bitwise_not", "tensors": {"x": x}})
    )


def test_an_empty_view_keeps_its_strides(write):
    def bitwise_not(x):
        assert min(x.strides) >= 0
        return ~x

    path = stored(write, {"dtype": "int8", "shape": [0, 1], "hex": "", "strides": [-1, 1]})
    (failure,) = oracle.replay(SimpleNamespace(bitwise_not=bitwise_not), path).failures
    assert pasted(failure, lambda x: x.strides) == (-1, 1)


def test_a_view_keeps_the_padding_that_a_wrong_kernel_read(write):
    def bitwise_not(x):
        return ~np.lib.stride_tricks.as_strided(x.reshape(1), (2,), (-1,))[1]

    path = stored(write, {"dtype": "bool", "shape": [], "hex": "00", "offset": 1})
    (failure,) = oracle.replay(SimpleNamespace(bitwise_not=bitwise_not), path).failures
    assert not pasted(failure, bitwise_not)


def test_a_large_case_is_loaded_from_its_file(write):
    data = np.random.default_rng(1).bytes(100_000)
    path = stored(write, {"dtype": "uint8", "shape": [len(data)], "hex": data.hex()}, blank_lines=2)
    report = oracle.replay(SimpleNamespace(bitwise_not=lambda x: x.copy()), path)
    assert max(map(len, str(report).splitlines())) < 200
    assert pasted(report.failures[0], lambda x: x.tobytes()) == data


def test_a_failure_that_needs_an_aligned_array_is_loaded_too(folder):
    def bitwise_not(x):
        return np.asarray(x.copy() if x.ctypes.data % 64 == 0 else ~x)

    (failure,) = oracle.check(SimpleNamespace(bitwise_not=bitwise_not), seed=1, cases=20, sweeps=False).failures
    assert "oracle.load" in failure.call
    assert pasted(failure, lambda x: x.ctypes.data % 64) == 0
