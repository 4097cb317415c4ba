import numpy as np
import pytest

import oracle
from oracle.expect import verdict
from oracle.expect.allowances import Allowances
from oracle.expect.solve import solve
from oracle.expect.verdict import compare
from oracle.kernels.registry import KERNELS
from oracle.model.case import Answer, Call
from oracle.model.outcome import Outcome, Output
from oracle.model.tensor import Tensor, bits

EXACT = Allowances(fused=False)
VALID = solve(Call(KERNELS["bitwise_not"], (Tensor.of(np.int8([[1, 2, 3]])),)))
INVALID = solve(Call(KERNELS["bitwise_or"], (Tensor.of(np.int8([1, 2])), Tensor.of(np.int8([1, 2, 3])))))
RIGHT = np.int8([[-2, -3, -4]])


def outputs(*arrays):
    return tuple(Output(array.reshape(-1), array.shape) for array in arrays)


@pytest.mark.parametrize(
    ("case", "outcome", "symptom"),
    [
        (VALID, Outcome(outputs(RIGHT)), ""),
        (VALID, Outcome(outputs(RIGHT[0])), "wrong shape"),
        (VALID, Outcome(outputs(RIGHT.view(np.uint8))), "wrong dtype"),
        (VALID, Outcome(outputs(RIGHT, RIGHT)), "wrong number of outputs"),
        (VALID, Outcome(), "wrong number of outputs"),
        (VALID, Outcome(outputs(RIGHT), reruns=(outputs(RIGHT), outputs(-RIGHT))), "wrong value"),
        (VALID, Outcome(outputs(RIGHT), symptom="result aliases input"), "result aliases input"),
        (VALID, Outcome(error="ValueError"), "raised"),
        (VALID, Outcome(error="MemoryError"), "out of memory"),
        (INVALID, Outcome(error="RuntimeError"), ""),
        (INVALID, Outcome(outputs(RIGHT)), "bad input accepted"),
        (INVALID, Outcome(symptom="crash (SIGSEGV)"), "crash (SIGSEGV)"),
    ],
)
def test_each_outcome_has_its_symptom(case, outcome, symptom):
    assert compare(case, outcome, EXACT).symptom == symptom


def test_only_a_strict_comparison_asks_for_the_references_exception():
    assert not compare(INVALID, Outcome(error="ValueError"), EXACT, strict=True).symptom
    assert compare(INVALID, Outcome(error="RuntimeError"), EXACT, strict=True).symptom == "wrong exception"


@pytest.mark.parametrize("kernel", ["affine_channel", "crop", "fill_diagonal", "bitwise_right_shift", "mul"])
def test_the_wrong_elements_are_just_those_with_a_flipped_bit(kernel, random_cases, monkeypatch):
    monkeypatch.setattr(verdict, "_PIECE", 7)
    rng, checked = np.random.default_rng(1), 0
    for case in (case for case in random_cases(kernel) if case.answer.outputs):
        ((right, shape, _),) = case.answer.outputs
        assert not compare(case, Outcome((Output(right.copy(), shape),)), EXACT).symptom
        # A computed NaN may be any NaN.
        flipped, got = np.flatnonzero((rng.random(len(right)) < 0.2) & (right == right)), right.copy()
        width = 1 if got.dtype == bool else 8 * got.itemsize
        bits(got)[flipped] ^= bits(got).dtype.type(1) << rng.integers(0, width, len(flipped)).astype(bits(got).dtype)
        if len(flipped):
            assert compare(case, Outcome((Output(got, shape),)), EXACT).wrong.tolist() == flipped.tolist()
            checked += 1
    assert checked > 30


def test_an_answer_at_some_positions_is_compared_there_alone():
    answer = Answer((Output(np.int8([-2, -4]), (1, 3)),), positions=np.array([0, 2]))
    case = solve(Call(VALID.kernel, VALID.inputs, recorded=answer))
    assert not compare(case, Outcome(outputs(np.int8([[-2, 9, -4]]))), EXACT).symptom
    assert compare(case, Outcome(outputs(np.int8([[-2, -3, 9]]))), EXACT).wrong.tolist() == [1]


@oracle.define(
    x=oracle.Tensor("n", ["float32"]),
    returns=(oracle.Tensor("n"), oracle.Tensor("n")),
    compare=(oracle.Exact(), oracle.Ulp(4)),
)
def both(x):
    return -x, x


@pytest.mark.parametrize(
    ("steps", "failing", "used"),
    [((0, 0), None, 0), ((0, 1), None, 0.25), ((0, 4), None, 1), ((0, 5), 1, None), ((1, 0), 0, None)],
)
def test_each_output_has_its_own_bound(steps, failing, used):
    case = solve(Call(both, (Tensor.of(np.float32([1.5])),)))
    got = outputs(*((bits(np.float32([x])) + n).view(np.float32) for x, n in zip((-1.5, 1.5), steps, strict=True)))
    result = compare(case, Outcome(got), EXACT)
    assert (result.output if result.symptom else None, result.bound_used) == (failing, used)
    assert failing is None or result.detail.startswith(f"output {failing}: 1 of 1 elements")
