"""Memory that a target writes to: strided outputs, views in place, and mutated arguments."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

import oracle
from oracle.casefile.files import case_line
from oracle.expect.solve import solve
from oracle.kernels.registry import KERNELS
from oracle.model.aliasing import with_shared_values
from oracle.model.case import Call
from oracle.model.layouts import OUT_VIEWS
from oracle.model.outcome import Request
from oracle.model.tags import OUT_TAGS
from oracle.model.tensor import Alias, Layout, Tensor
from oracle.report.source import call_source
from oracle.targets.contract import Contract
from oracle.targets.python import PythonTarget
from oracle.targets.python_arguments import fresh_arguments
from oracle.targets.requests import adapted, request_for

pytestmark = pytest.mark.usefixtures("folder")

MATRIX = Tensor.of(np.arange(12, dtype=np.int32).reshape(3, 4))


def with_out(out_view, x=MATRIX):
    return adapted(solve(Call(KERNELS["bitwise_not"], (x,), out_view=out_view)), Contract(out=True))


def replay(function, case, **declared):
    with open("case.jsonl", "w") as file:
        file.write(case_line(case))
    return oracle.replay(function, "case.jsonl", case.kernel, declare=declared)


def densely(array):
    """The elements that a kernel sees if it ignores the strides."""
    return np.lib.stride_tricks.as_strided(array, (array.size,), (array.itemsize,))


@pytest.mark.parametrize("out_view", OUT_VIEWS)
def test_the_pasted_call_has_the_output_that_the_target_got(out_view):
    seen, case = [], with_out(out_view)

    def bitwise_not(x, out):
        seen.append((out.strides, out.ctypes.data % 16 != 0))
        np.invert(x, out=out)

    report = replay(bitwise_not, case, out=True)
    eval(call_source(case, request_for(case, Contract(out=True))), {"np": np, "bitwise_not": bitwise_not})
    assert report.ok
    assert seen[0][0] == seen[-1][0]
    assert (seen[0] == ((16, 4), False)) == (out_view == "dense")
    tags = {"dense": set(), "misaligned": {"misaligned-out"}}.get(out_view, {"strided-out"})
    assert OUT_TAGS & set(report.results[0].tags) == tags


@pytest.mark.parametrize("declared", [{}, {"out": True, "dense": True}])
def test_a_strided_output_is_not_claimed_of_a_target_that_cannot_get_one(declared):
    def bitwise_not(x, out=None):
        assert out is None or out.flags.c_contiguous
        return np.invert(x, out=out)

    report = replay(bitwise_not, with_out("stepped"), **declared)
    assert (report.ok, "strided-out" in report.results[0].tags) == (True, False)


def test_a_kernel_that_ignores_the_strides_of_out_is_shrunk_with_its_view_and_fails_again():
    def bitwise_not(x, out):
        if min(out.strides, default=0) < 0:
            raise oracle.Unsupported
        densely(out)[:] = ~x.ravel()

    (failure, *_) = oracle.check(bitwise_not, seed=1, cases=60, sweeps=False, declare="out=true").failures
    assert "strided-out" in failure.tags
    assert '"format":1' in failure.case
    assert not oracle.replay(bitwise_not, failure.file, declare="out=true").ok
    x, out = eval(failure.call, {"np": np, "bitwise_not": lambda x, out: (x, out)})
    assert (x.size <= 4, out.flags.c_contiguous) == (True, False)


def test_a_view_that_the_fault_does_not_need_is_dropped():
    def bitwise_not(x, out):
        out[...] = x

    report = oracle.check(bitwise_not, seed=1, cases=60, sweeps=False, declare="out=true", only="strided-out")
    assert all("strided-out" in failure.tags for failure in report.failures)
    for failure in oracle.check(bitwise_not, seed=1, cases=60, sweeps=False, declare="out=true").failures:
        assert (OUT_TAGS & set(failure.tags), "out=" in failure.case) == (set(), False)


def test_a_store_into_the_padding_of_the_output_is_an_overrun():
    def bitwise_not(x, out):
        np.lib.stride_tricks.as_strided(out, (2, 5), out.strides)[...] = 0
        np.invert(x, out=out)

    (failure,) = replay(bitwise_not, with_out("padded"), out=True).failures
    assert failure.symptom == "overrun"
    assert failure.detail.startswith("the output: 2 element(s) written in the gaps")


def test_an_in_place_call_keeps_its_view():
    def bitwise_not(x, out=None):
        if out is not x:
            return ~x
        densely(out)[:] = ~x
        return out

    case = solve(Call(KERNELS["bitwise_not"], (Tensor.of(np.array([1, 3], np.int32), Layout((2,))),)))
    assert replay(np.invert, case, in_place="x").ok
    (failure,) = replay(bitwise_not, case, in_place="x").failures
    assert failure.symptom == "overrun in place"


@pytest.mark.parametrize("strides", [(0, 1), (1, 1)])
def test_an_input_that_overlaps_itself_is_copied_to_be_the_output(strides):
    x = Tensor.of(np.ones((3, 4), np.int32), Layout(strides))
    report = replay(np.invert, solve(Call(KERNELS["bitwise_not"], (x,))), in_place="x")
    assert (report.ok, "in-place" in report.results[0].tags) == (True, True)


def run(function, outputs=(), **fields):
    x, y = replace(MATRIX, layout=Layout((6, 1))), Tensor.of(np.array([1, 2], np.int32))
    request = Request("update", {"x": "tensor", "y": "tensor"}, (x, y), outputs, mutated=(0,), **fields)
    return PythonTarget(SimpleNamespace(update=function), ["update"]).run(request)


def test_a_mutated_argument_follows_what_is_returned():
    def update(x, y):
        x += y[1]
        return y * 3

    changed = list(range(2, 14))
    assert [out.values.tolist() for out in run(update).outputs] == [changed]
    assert [out.values.tolist() for out in run(update, (((2,), MATRIX.dtype),)).outputs] == [[3, 6], changed]


def test_a_kernel_may_return_the_argument_that_it_mutates_also_when_it_is_called_twice():
    other = replace(MATRIX, data=MATRIX.data + 1), Tensor.of(np.array([5, 6], np.int32))
    outcome = run(lambda x, y: np.add(x, y[0], out=x), (((3, 4), MATRIX.dtype),), other_data=other)
    assert (outcome.symptom, [out.values[0] for out in outcome.outputs]) == ("", [1, 1])


@pytest.mark.parametrize(
    ("update", "symptom"),
    [(lambda x, y: densely(x).fill(0), "overrun"), (lambda x, y: y.fill(0), "input changed")],
)
def test_only_the_elements_of_a_mutated_argument_may_change(update, symptom):
    assert run(update).symptom == symptom


@pytest.mark.parametrize("strides", [None, (2,)])
def test_an_update_of_the_next_float_is_not_absorbed_by_what_lies_there(strides):
    def add_one(x):
        np.lib.stride_tricks.as_strided(x, (4,), (4,))[...] += 1

    request = Request("add_one", {"x": "tensor"}, (Tensor.of(np.ones(3, "f4"), Layout(strides)),), (), mutated=(0,))
    assert PythonTarget(SimpleNamespace(add_one=add_one), ["add_one"]).run(request).symptom == "overrun"


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (np.s_[0, :-1], np.s_[0, 1:]),
        (np.s_[0, 0::2], np.s_[0, 1::2]),
        (np.s_[:, :2], np.s_[:, 2:]),
        (np.s_[:, 1:], np.s_[:, 2:3]),
    ],
)
def test_two_views_of_one_buffer_reach_the_target_the_file_and_the_pasted_call(first, second):
    x, y = MATRIX.values[first], MATRIX.values[second]
    distance = y.ctypes.data - x.ctypes.data

    def tensor(view):
        return Tensor.of(view, Layout(None if view.flags.c_contiguous else tuple(step // 4 for step in view.strides)))

    def bitwise_xor(a, b):
        assert (a.tolist(), b.tolist(), b.ctypes.data - a.ctypes.data) == (x.tolist(), y.tolist(), distance)
        return a ^ b

    inputs = with_shared_values((tensor(x), replace(tensor(y), alias=Alias(0, distance // 4))))
    case = solve(Call(KERNELS["bitwise_xor"], inputs))
    bitwise_xor(*fresh_arguments(case.kernel.params, inputs))
    eval(call_source(case), {"np": np, "bitwise_xor": bitwise_xor})
    assert replay(bitwise_xor, case).ok
    assert '"format":3' in case_line(case)
    assert "aliased" not in adapted(case, Contract()).tags


@oracle.define(x=oracle.Tensor("m n", ["int32"], mutated=True), y=oracle.Tensor("n"), returns=None)
def xor_rows(x, y):
    x ^= y


def test_a_declared_kernel_that_returns_nothing_is_judged_by_what_it_mutates():
    def right(x, y):
        x ^= y

    def skips_a_row(x, y):
        x[:-1] ^= y

    def clears_the_padding(x, y):
        x ^= y
        if x.size and len(x) > 1 and x.strides[0] > x.strides[1] * x.shape[1] > 0:
            np.lib.stride_tricks.as_strided(x, (1, x.shape[1] + 1), x.strides)[0, -1] = 0

    def failures(function):
        return oracle.check(function, xor_rows, seed=1, cases=100, sweeps=False, save=function.__name__).failures

    assert failures(right) == []
    assert {failure.symptom for failure in failures(clears_the_padding)} == {"overrun"}
    (failure,) = failures(skips_a_row)
    assert (failure.symptom, oracle.replay(right, failure.file, xor_rows).ok) == ("wrong value", True)
    assert not oracle.replay(skips_a_row, failure.file, xor_rows).ok
