"""Kernels from `oracle.define`: the cases that they get, and what passes."""

from types import SimpleNamespace

import ml_dtypes
import numpy as np
import pytest
from hypothesis import strategies as st

import oracle
from oracle import Close, Float, Int, OneOf, Tensor, Ulp
from oracle.generate.stream import Stream
from oracle.run.definitions import space_of

SHORT = {"n": (1, 9)}


def check(function, kernel, **options):
    return oracle.check(function, kernel, **{"seed": 1, "cases": 20, "save": None, "exitfirst": True} | options)


def arguments(kernel, cases=20):
    stream = Stream(space_of(kernel), 1, count=cases)
    return [stream.call(index).plain_args() for index in range(len(stream.pins))]


@oracle.define(x=Tensor("n", ["int16"]), returns=(Tensor("n", ["int32"]), Tensor("n", ["int64"])), sizes=SHORT)
def widened(x):
    """Twice."""
    return x.astype(np.int32), x.astype(np.int64)


def test_the_result_is_a_kernel_that_can_still_be_called():
    assert isinstance(widened, oracle.Kernel)
    assert (widened.name, widened.__doc__) == ("widened", "Twice.")
    assert widened(x=np.int16([3]))[1].tolist() == [3]


@pytest.mark.parametrize(
    ("port", "symptom"),
    [
        (lambda x: [x.astype("i4"), x.astype("i8")], None),
        (lambda x: (x.astype("i8"), x.astype("u1")), "wrong dtype"),
        (lambda x: (x.astype("i4"), x.astype("i8") & -2), "wrong value"),
        (lambda x: x.astype("i4"), "wrong number of outputs"),
        (lambda x: (x.astype("i4"), x.astype("i8"), x.copy()), "wrong number of outputs"),
    ],
)
def test_each_output_is_compared_by_itself(port, symptom):
    assert [failure.symptom for failure in check(port, widened).failures] == [symptom] * bool(symptom)


def test_a_tuple_of_other_dtypes_does_not_pass_for_a_kernel_with_a_strategy():
    kernel = oracle.Kernel("widened", {"x": "tensor"}, widened.reference, st.tuples(oracle.tensors("int16", (3,))))
    assert check(widened.reference, kernel).ok
    assert not check(lambda x: (x.astype("i8"), x.astype("u1")), kernel).ok


def test_cases_keep_to_the_declaration_and_reach_its_ends():
    @oracle.define(
        x=Tensor("2 n", ["float32"], low=0.5, high=3, also=[-np.inf]),
        bias=Tensor("n", ["int8"], low=-5, high=5, optional=True),
        count=Int(-3, 2**31 - 1),
        eps=Float(1e-8, 1e-3),
        mode=OneOf("sum", "mean"),
        drawn=st.integers(2**30, 2**31 - 1),
        returns=Tensor("2 n"),
        sizes={"n": (2, 11)},
    )
    def kept(x, bias, count, eps, mode, drawn):
        return x

    x, bias, count, eps, mode, drawn = zip(*arguments(kept), strict=True)
    values = np.concatenate([each.ravel() for each in x])
    assert {each.shape for each in x} == {(2, n) for n in range(2, 12)}
    assert {0.5, 3, -np.inf} <= set(values.tolist())
    assert ((values == -np.inf) | ((values >= 0.5) & (values <= 3))).all()
    assert any(each is None for each in bias)
    assert {value for each in bias if each is not None for value in each.tolist()} == set(range(-5, 6))
    assert {-3, -2, -1, 0, 1, 2**31 - 2, 2**31 - 1} <= set(count)
    assert (min(count), max(count), min(eps), max(eps)) == (-3, 2**31 - 1, 1e-8, 1e-3)
    assert set(mode) == {"sum", "mean"}
    assert (min(drawn), max(drawn)) == (2**30, 2**31 - 1)


def test_shrinking_keeps_to_the_declaration():
    @oracle.define(
        x=Tensor("m n", ["int32"], low=7, high=99),
        y=Tensor("n", optional=True),
        step=Int(5, 50),
        returns=Tensor("m n"),
        sizes={"m": (3, 8), "n": (2, 8)},
    )
    def stepped(x, y, step):
        return x + step

    def port(x, y, step):
        assert len(x) >= 3 and x.min() >= 7 and step >= 5  # noqa: PT018
        return x + step + 1

    (failure,) = check(port, stepped).failures
    x, y, step = eval(failure.call, {"port": lambda *args: args, "np": np})
    assert (failure.symptom, x.shape, y, step) == ("wrong value", (3, 2), None, 5)


@pytest.mark.parametrize("dtype", ["bfloat16", "float8_e4m3fn", "float8_e5m2"])
def test_the_dtypes_of_ml_dtypes_are_checked_to_the_bit(dtype):
    @oracle.define(x=Tensor("n", [dtype]), returns=Tensor("n"), sizes=SHORT)
    def negated(x):
        return -x

    assert check(np.negative, negated).ok
    (failure,) = check(lambda x: np.where(x.astype(np.float32) == 0, x, -x), negated).failures
    (x,) = eval(failure.call, {"YOUR_FUNCTION": lambda *args: args, "np": np, "ml_dtypes": ml_dtypes})
    assert (x.dtype, x.tolist()) == (dtype, [0])


def stepped_up(x, steps):
    for _ in range(steps):
        x = np.nextafter(x, x.dtype.type(np.inf))
    return x


@pytest.mark.parametrize(
    ("compare", "passes", "fails"),
    [
        (Ulp(2), lambda x: stepped_up(x, 2), lambda x: stepped_up(x, 3)),
        (Ulp({"float16": 1, "float32": 3}), lambda x: stepped_up(x, x.itemsize - 1), lambda x: stepped_up(x, 2)),
        (Close(0.01, 0), lambda x: x * 1.008, lambda x: x * 1.012),
        (Close(0, 0.5), lambda x: x + 0.45, lambda x: x + 0.55),
    ],
)
def test_a_tolerance_holds_up_to_its_edge_and_the_report_says_how_much_was_used(compare, passes, fails):
    @oracle.define(
        x=Tensor("n", ["float16", "float32"], low=1, high=9), returns=Tensor("n"), sizes=SHORT, compare=compare
    )
    def same(x):
        return x

    passed, failed = check(passes, same, sweeps=False), check(fails, same, sweeps=False)
    assert passed.ok
    assert 0.7 < passed.results[0].bound_used <= 1
    assert not failed.ok
    assert "bound" in str(failed)


def test_no_tolerance_lets_a_nan_or_an_infinity_pass_for_a_number():
    @oracle.define(x=Tensor("n", ["float32"]), returns=Tensor("n"), sizes=SHORT, compare=Close(1e9, 1e30))
    def same(x):
        return x

    assert check(np.copy, same).status == 2  # Zeros would pass too.
    assert check(np.nan_to_num, same).failures
    assert check(lambda x: np.where(x == 0, np.float32("nan"), x), same).failures


def test_an_attribute_may_size_an_axis():
    @oracle.define(x=Tensor("n+k", ["int8"]), k=Int(1, 4), returns=Tensor("k"), sizes={"n": (0, 9)})
    def first(x, k):
        return x[:k].copy()

    assert check(first.reference, first).ok
    assert not check(lambda x, k: x[: min(k, 3)].copy(), first).ok


def high_product(x, y, multiplier, shift, ties_up=True):
    product = int(x[0]) * int(y[0]) * multiplier << shift
    rounded = (product + 2**30) >> 31 if ties_up or product >= 0 else -((2**30 - product) >> 31)
    return np.int64([rounded])


def test_a_strategy_reaches_the_ends_of_its_range_as_under_given():
    small = st.integers(-128, 127).map(lambda value: np.int8([value]))
    strategy = st.tuples(small, small, st.integers(2**30, 2**31 - 1), st.integers(0, 3))
    params = {"x": "tensor", "y": "tensor", "multiplier": "int", "shift": "int"}
    kernel = oracle.Kernel("high_product", params, high_product, strategy)
    assert not check(SimpleNamespace(high_product=lambda *args: high_product(*args, False)), kernel, cases=500).ok


def test_a_shrinking_step_that_the_reference_cannot_take_is_dropped():
    def third(x):
        return x[2:3] + x[2]

    kernel = oracle.Kernel("third", {"x": "tensor"}, third, st.tuples(oracle.tensors("int8", (8,))))
    (failure,) = check(lambda x: third(x) + 1, kernel).failures
    assert eval(failure.call, {"YOUR_FUNCTION": len, "np": np}) == 3
