"""The shrinker by itself: `accepts` stands for a target that still fails."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from oracle.explain.shrink import OutOfBudget, shrink
from oracle.generate.stream import Stream
from oracle.kernels.registry import KERNELS
from oracle.model.case import Call
from oracle.model.tensor import DENSE, Layout, Tensor
from oracle.run.definitions import space_of

SEEDED = settings(max_examples=25, derandomize=True, database=None, deadline=None)


def call_of(kernel, *args, repeat=False):
    return Call(KERNELS[kernel], tuple(Tensor.of(a) if isinstance(a, np.ndarray) else a for a in args), repeat)


def test_all_that_the_fault_does_not_need_goes():
    x = Tensor.of(np.arange(60, dtype=np.int32).reshape(3, 4, 5), Layout((1, 3, 12), 2))
    small = shrink(call_of("bitwise_not", x, repeat=True), lambda call: bool((call.tensors[0].data == 37).any()))
    assert (small.tensors[0].values.tolist(), small.tensors[0].layout, small.repeat) == ([37], DENSE, False)


def test_a_layout_that_the_fault_needs_stays():
    x = Tensor.of(np.arange(40, dtype=np.int8), Layout((-3,), 5))

    def reversed_view(call):
        (tensor,) = call.tensors
        return tensor.size > 1 and min(tensor.layout.strides or [1]) < 0

    (tensor,) = shrink(call_of("bitwise_not", x), reversed_view).tensors
    assert (tensor.shape, tensor.layout) == ((2,), Layout((-1,)))


def test_minus_one_and_minus_two_are_told_apart():
    call = call_of("fill_diagonal", np.zeros((1, 1), np.int32), 0.0, -2, False)
    assert shrink(call, lambda call: call.inputs[2] < 0).inputs[2] == -1


@SEEDED
@given(least=st.integers(1, 200), more=st.integers(0, 300))
def test_a_fault_from_some_length_is_shrunk_to_that_length(least, more):
    x = np.arange(least + more).astype(np.int16)
    small = shrink(call_of("bitwise_xor", x, x), lambda call: call.tensors[0].size == call.tensors[1].size >= least)
    assert small.tensors[0].shape == (least,)


@SEEDED
@given(kernel=st.sampled_from(sorted(KERNELS)), index=st.integers(0, 1000), random=st.randoms(use_true_random=True))
def test_the_result_is_the_last_call_that_was_accepted_even_when_the_budget_ends(kernel, index, random):
    accepted = [Stream(space_of(KERNELS[kernel]), 1, sweeps=False).call(index)]
    budget = iter(range(random.randrange(1, 80)))

    def accepts(call):
        if next(budget, None) is None:
            raise OutOfBudget
        accepted.extend([call] * (random.random() < 0.3))
        return accepted[-1] is call

    assert shrink(accepted[0], accepts) is accepted[-1]


def test_a_nan_loses_its_payload():
    call = call_of("crop", np.uint32([0xFF800001]).view(np.float32), [1], [0])
    small = shrink(call, lambda call: bool(np.isnan(call.tensors[0].data).any()))
    assert small.tensors[0].data.tobytes() == np.float32(np.nan).tobytes()
