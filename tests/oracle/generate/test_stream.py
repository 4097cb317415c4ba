import itertools
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import Phase, Verbosity, given, settings
from hypothesis import strategies as st

import fast
import oracle
from oracle.casefile.files import case_line
from oracle.expect.solve import solve
from oracle.generate.stream import Stream
from oracle.kernels.registry import KERNELS
from oracle.model.case import Call
from oracle.model.tensor import Tensor
from oracle.run.definitions import space_of

DIGEST = """
import hashlib, sys
from tests.oracle.generate.test_stream import some_cases
print(hashlib.sha256("".join(some_cases(int(sys.argv[1]))).encode()).hexdigest())
"""
DRAWN = oracle.Kernel(
    "drawn", {"x": "tensor", "n": "int"}, lambda x, n: x, st.tuples(oracle.tensors("int8", (3,)), st.integers())
)


def some_cases(seed):
    streams = (Stream(space_of(kernel), seed, count=24, sweeps=False) for kernel in (*KERNELS.values(), DRAWN))
    return [case_line(case) for stream in streams for case in stream.cases(range(24))]


def test_the_seed_alone_decides_the_cases(pytestconfig):
    def digest(seed, first=""):
        return subprocess.check_output([sys.executable, "-c", first + DIGEST, str(seed)], cwd=pytestconfig.rootpath)

    assert digest(1) == digest(1, "import fast, tests.wrong")
    assert some_cases(1) != some_cases(2)


def test_a_seed_repeats_inside_a_given_test_and_under_any_profile(capsys):
    inside = []

    @settings(max_examples=1, database=None, deadline=None, phases=[Phase.generate])
    @given(st.integers())
    def test(_):
        inside.append(some_cases(1))
        assert oracle.check(fast, "crop", seed=1, cases=10, sweeps=False, save=None).ok

    test()
    name = settings.get_current_profile_name()
    settings.register_profile("odd", derandomize=True, max_examples=1, phases=[], verbosity=Verbosity.debug)
    settings.load_profile("odd")
    try:
        assert some_cases(1) == inside[0]
    finally:
        settings.load_profile(name)
    assert not capsys.readouterr().out


def test_exhaustive_has_every_pair_of_bytes_in_both_modes():
    stream, pairs = Stream(space_of(KERNELS["bitwise_right_shift"]), 1, sweeps=False, exhaustive=True), set()
    for index in (index for index, pins in enumerate(stream.pins) if pins.size == 2**16):
        x, y, mode = stream.call(index).plain_args()
        if x.shape == y.shape and x.itemsize == 1:
            pairs |= set(zip(itertools.repeat((x.dtype, mode)), x.ravel().tolist(), y.ravel().tolist()))
    assert len(pairs) == 4 * 256 * 256


@pytest.mark.parametrize("kernel", KERNELS)
@settings(max_examples=30, derandomize=True, deadline=None, database=None)
@given(data=st.data())
def test_cases_serve_a_users_own_hypothesis_test(kernel, data):
    case = data.draw(oracle.cases(kernel).filter(lambda case: "ncdhw" not in case.tags))
    if case.expected is None:
        with pytest.raises(ValueError, match=r"\w"):
            getattr(fast, kernel)(*case.args)
    else:
        np.testing.assert_array_equal(getattr(fast, kernel)(*case.args), case.expected, strict=True)


def test_a_tiled_operand_may_meet_an_empty_one():
    x, y = Tensor(np.float32([1, 2]), (500, 1)), Tensor.of(np.empty(0, np.float32))
    case = solve(Call(KERNELS["broadcast_mul_4d"], (x, y, Tensor.of(np.float32(0)), Tensor.of(np.float32(6)))))
    assert case.answer.outputs[0].shape == (500, 0)


def test_a_first_check_may_run_inside_a_hypothesis_test():
    @settings(max_examples=1, database=None, deadline=None)
    @given(st.none())
    def users_test(_):
        assert oracle.check(lambda x: np.asarray(~x), "bitwise_not", seed=1, cases=20, sweeps=False, save=None).ok

    with ThreadPoolExecutor() as pool:  # Each thread starts anew.
        pool.submit(users_test).result()
