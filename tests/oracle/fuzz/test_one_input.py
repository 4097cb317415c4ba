from types import SimpleNamespace

import numpy as np
import pytest

import fast
import oracle

pytestmark = pytest.mark.usefixtures("folder")
INPUTS = [b"", b"\xff" * 5000, *(np.random.default_rng(n).bytes(n) for n in range(1, 400, 2))]


def test_the_same_bytes_give_the_same_call():
    calls = []
    run = oracle.fuzz_one_input(SimpleNamespace(bitwise_not=lambda x: calls.append((x.shape, x.tobytes())) or ~x))
    for data in INPUTS * 2:
        run(data)
    assert calls[: len(calls) // 2] == calls[len(calls) // 2 :]
    assert len(set(calls)) > len(INPUTS) // 2


def test_a_failure_is_shrunk_saved_and_raised():
    run = oracle.fuzz_one_input(SimpleNamespace(bitwise_xor=fast.bitwise_or), save="found")
    with pytest.raises(AssertionError, match="FAIL bitwise_xor"):
        list(map(run, INPUTS))
    assert oracle.load("found")[0].expected.size == 1


def test_a_constant_in_the_bytes_reaches_the_tensor():
    seen = []
    run = oracle.fuzz_one_input(SimpleNamespace(bitwise_not=lambda x: seen.append(x.tobytes()) or ~x))
    for data in INPUTS[2:20]:
        run(data + b"MAGIC!!!" * 200)
    assert any(b"MAGIC" in data for data in seen)
