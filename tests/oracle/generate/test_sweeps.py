"""Each kind of case that a default check has on every seed, shown by a kernel that is wrong only there."""

from functools import cache
from types import SimpleNamespace

import numpy as np
import pytest

import oracle
from oracle import Float, Int, OneOf, Tensor
from oracle.generate import costly, shape_sweeps, sweeps, value_sweeps
from oracle.generate.stream import Stream
from oracle.kernels.registry import KERNELS
from oracle.model.tags import layout_tags
from oracle.model.tensor import Tensor as Value
from oracle.run.definitions import space_of

pytestmark = pytest.mark.usefixtures("folder")


@pytest.fixture
def only_rule(monkeypatch):
    """A check then has the cases of these rules alone, which shows that they do the catching, and is quick."""

    def only_rule(*rules):
        monkeypatch.setattr("oracle.generate.stream.RULES", rules)
        monkeypatch.setattr("oracle.generate.stream._latest", {})

    return only_rule


def is_caught(function, kernel, seed=1, **options):
    return bool(oracle.check(function, kernel, seed=seed, cases=0, exitfirst=True, save=None, **options).failures)


@oracle.define(x=Tensor("*shape", ["int8", "int32"]), returns=Tensor("*shape"))
def inverted(x):
    return ~x


@oracle.define(a=Tensor("m k", ["int8"]), b=Tensor("k n"), returns=Tensor("m n", ["int32"]))
def product(a, b):
    return a.astype(np.int32) @ b.astype(np.int32)


def plans(kernel, seed=1, **options):
    stream = Stream(space_of(kernel), seed, **options)
    return [stream.plan(index) for index in range(len(stream.pins))]


def test_each_inner_and_summed_axis_has_every_length(only_rule):
    only_rule(shape_sweeps.every_length)
    shapes = {(plan.parts["x"].dtype.name, plan.parts["x"].shape) for plan in plans(inverted)}
    assert shapes >= {(dtype, (n,)) for dtype in inverted.dtypes for n in range(257)}
    sizes = [plan.sizes for plan in plans(product)]
    for axis in "kn":
        assert {each[axis] for each in sizes if each["m"] == 1} >= set(range(257))
        assert {each[axis] for each in sizes if each["m"] > 1} >= set(range(257))


def test_under_a_bound_each_dtype_has_every_length_and_each_length_has_one_row_and_several(only_rule):
    only_rule(shape_sweeps.every_length)
    parts = [plan.parts["x"] for plan in plans(oracle.ops.sum)]
    assert len({(each.dtype, each.shape[-1]) for each in parts}) == 3 * 257
    assert len({(np.prod(each.shape[:-1]) > 1, each.shape[-1]) for each in parts}) == 2 * 257


def test_a_dropped_element_at_one_remainder(only_rule):
    def port(x):
        out = np.array(~x)
        if x.dtype == np.int8 and x.size % 64 == 41:
            out.flat[-1] = 0
        return out

    only_rule(shape_sweeps.every_length)
    assert is_caught(port, inverted)


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_a_short_axis_with_whole_blocks_on_another(only_rule, seed):
    only_rule(shape_sweeps.short_by_whole_blocks)
    assert is_caught(lambda a, b: product(a, b) + (len(a) == 4 and b.shape[1] % 64 == 0), product, seed)


def test_one_row_at_one_length_of_the_sum(only_rule):
    only_rule(shape_sweeps.every_length)
    assert is_caught(lambda a, b: product(a, b) + (a.shape == (1, 200)), product)


def test_a_shift_of_single_elements_by_the_width(only_rule):
    def port(x, y, is_arithmetic):
        right = KERNELS["bitwise_left_shift"](x, y, is_arithmetic)
        return x.copy() if x.dtype == np.int64 and x.ndim == y.ndim == 0 and y == 64 else right

    only_rule(value_sweeps.edge_values)
    assert is_caught(port, "bitwise_left_shift", declare="dtypes=int64")


def test_a_slice_that_loses_element_0_under_a_negative_step(only_rule):
    @oracle.define(
        x=Tensor("n", ["int32"]),
        begin=Int("-n", "n-1"),
        end=Int("-n-1", "n"),
        step=OneOf(-2, -1, 1, 2),
        returns=Tensor("_"),
        sizes={"n": (1, None)},
    )
    def strided_slice(x, begin, end, step):
        return x[begin:end:step].copy()

    def port(x, begin, end, step):
        is_whole = step < 0 and begin % len(x) == len(x) - 1 and end < -len(x)
        return strided_slice(x, begin, 0 if is_whole else end, step)

    only_rule(value_sweeps.edge_attributes)
    assert is_caught(port, strided_slice)


@pytest.mark.parametrize("compare", [oracle.Ulp(4), oracle.Rounded("float32")])
def test_every_binade_is_covered_densely(only_rule, compare):
    @oracle.define(x=Tensor("*shape", ["float32"]), returns=Tensor("*shape"), compare=compare)
    def tanh(x):
        return np.tanh(x)

    only_rule(value_sweeps.every_family)
    assert is_caught(lambda x: np.where((abs(x) > 44.36) & (abs(x) < 44.5), np.nan, np.tanh(x)), tanh)


def test_a_float_attribute_has_the_powers_of_two(only_rule):
    @oracle.define(x=Tensor("2", ["float32"]), scale=Float(0.001, 100), returns=Tensor("2"), compare=oracle.Exact())
    def scaled(x, scale):
        return x * np.float32(scale)

    only_rule(value_sweeps.edge_attributes)
    stream = Stream(space_of(scaled), 1)
    assert {stream.call(index).inputs[1] for index in range(len(stream.pins))} >= {2.0**n for n in range(-9, 7)}


def test_most_outputs_of_an_int8_product_are_not_saturated():
    @oracle.define(a=Tensor("m k", ["int8"]), b=Tensor("k n"), shift=Int(0, 8), returns=Tensor("m n"))
    def requantized(a, b, shift):
        return np.clip(product(a, b) >> shift, -128, 127).astype(np.int8)

    stream = Stream(space_of(requantized), 1, count=150, sweeps=False)
    outputs = [case.answer.outputs[0].values for case in stream.cases(range(150))]
    shares = [np.isin(values, (-128, 127)).mean() for values in outputs if len(values)]
    assert np.mean(shares) < 0.3
    assert max(shares) > 0.9


def test_a_case_is_budgeted_by_what_the_reference_allocates():
    @oracle.define(x=Tensor("s d", ["float32"]), returns=Tensor("s d"), compare=oracle.Exact())
    def self_attention(x):
        return (x @ x.T) @ x

    lengths = [plan.sizes["s"] for plan in plans(self_attention)]
    assert 1000 < max(lengths) < 2**14


def test_a_case_is_budgeted_by_the_steps_of_a_python_loop():
    @oracle.define(x=Tensor("n", ["int32"]), returns=Tensor("n"))
    def ranks(x):
        values = x.tolist()
        return np.array([sum(other < value for other in values) for value in values], np.int32)

    assert 256 <= max(plan.sizes["n"] for plan in plans(ranks)) < 3000


def test_huge_has_positions_past_what_float32_and_int32_count():
    @oracle.define(x=Tensor("n", ["int8"]), returns=Tensor("", ["int64"]), sizes={"n": (1, None)})
    def argmax(x):
        return x.argmax()

    stream = Stream(space_of(argmax), 1, sweeps=False, huge=True)
    assert max(pins.size for pins in stream.pins) > 2**31
    index = int(next(stream.cases([0])).answer.outputs[0].values[0])
    assert index > 2**24
    assert int(np.float32(index)) != index


def test_a_huge_result_is_answered_at_a_sample_of_its_positions():
    stream = Stream(space_of(inverted), 1, sweeps=False, huge=True)
    for index in (index for index, pins in enumerate(stream.pins) if pins.size > 2**31):
        (case,) = stream.cases([index])
        (x,), (out,), at = case.tensors, case.answer.outputs, case.answer.positions
        assert (at[0], at[-1]) == (0, x.size - 1)
        assert 2**31 in at
        assert (out.values == ~x.data[at % len(x.data)]).all()


def test_a_shape_that_the_reference_has_no_memory_for_is_left_out():
    @oracle.define(x=Tensor("s", ["float32"]), returns=Tensor("s"), compare=oracle.Exact())
    def pairwise(x):
        return (x[:, None] * x).max(1, initial=0)

    assert oracle.check(SimpleNamespace(pairwise=pairwise.reference), pairwise, shape={"s": 2**24}).status == 2
    assert costly.fits_memory(space_of(pairwise), Stream(space_of(pairwise), 1).pins[-1])


@cache
def swept_pairs(name):
    return [(plan.parts["x"], plan.parts["y"]) for plan in plans(KERNELS[name]) if plan.sizes]


def layout(recipe):
    return set(layout_tags(Value(np.zeros(1), recipe.shape, recipe.layout, recipe.alias)))


CROSSINGS = {
    "a column by a row of higher rank": lambda x, y: x.shape[1:] == (1,) == y.shape[1:2] and len(y.shape) == 3,
    "NCHW by a channel": lambda x, y: len(x.shape) == 4 and min(x.shape) > 1 and y.shape == (x.shape[1], 1, 1),
    "one tensor twice": lambda x, y: y.alias and x.shape == y.shape and not y.alias.start,
    "two windows of one buffer": lambda x, y: y.alias and x.shape == y.shape and y.alias.start and not y.layout.strides,
    "two remainders in mixed layouts": lambda x, y: sum(n > 64 for n in x.shape) > 1 and layout(x) != layout(y),
    "all axes long under a broadcast": lambda x, y: len(x.shape) == 3 and min(x.shape) > 8 and y.shape[1:2] == (1,),
}


@pytest.mark.parametrize("crossing", CROSSINGS)
def test_a_crossing_is_swept(crossing):
    assert any(x.dtype == np.float32 and CROSSINGS[crossing](x, y) for x, y in swept_pairs("broadcast_mul_4d"))


def test_another_seed_brings_other_shapes(only_rule):
    only_rule(shape_sweeps.every_view, sweeps.large)
    first, second = ({plan.parts["x"].shape for plan in plans(inverted, seed)} for seed in (1, 2))
    assert len(first - second) > len(first) / 2
