"""Arguments that depend on each other. Every case keeps to them by construction, and so does every shrunk one."""

import numpy as np
import pytest
from hypothesis import strategies as st

import oracle
from oracle import Drawn, Int, MultipleOf, Offsets, OneOf, Tensor
from oracle.generate.stream import Stream
from oracle.run.definitions import space_of

pytestmark = pytest.mark.usefixtures("folder")


@oracle.define(
    q=Tensor("h s d", ["int16"]),
    k=Tensor("g t d w"),
    returns=Tensor("h s d"),
    sizes={"d": OneOf(4, 12), "h": MultipleOf("g", low=1), "g": (1, None), "s": (1, "t"), "w": MultipleOf(8, low=8)},
)
def grouped(q, k):
    assert q.shape[2] in (4, 12) and len(q) % len(k) == 0 == k.shape[3] % 8  # noqa: PT018
    assert 1 <= q.shape[1] <= k.shape[1]
    return q + k[:, : q.shape[1], :, -1].repeat(len(q) // len(k), 0)


@oracle.define(x=Tensor("n", ["int8"]), low=Int(-128, 127), high=Int("low", 127), returns=Tensor("n"))
def clamped(x, low, high):
    assert low <= high
    return np.clip(x, low, high)


@oracle.define(x=Tensor("*batch n", ["int32"]), k=Int(1, "n"), returns=Tensor("*batch k"))
def largest(x, k):
    assert 1 <= k <= x.shape[-1]
    return np.sort(x)[..., ::-1][..., :k].copy()


@oracle.define(
    cache=Tensor("slots d", ["int16"]),
    rows=Tensor("t d"),
    at=Tensor("t", ["int64"], low=0, high="slots-1", unique=True),
    returns=Tensor("slots d"),
)
def scattered(cache, rows, at):
    assert len(set(at.tolist())) == len(at)
    out = cache.copy()
    out[at] = rows
    return out


@oracle.define(x=Tensor("t", ["int32"]), starts=Offsets("b+1", ["int32"], total="t"), returns=Tensor("b"))
def ragged_sum(x, starts):
    assert (starts[0], starts[-1]) == (0, len(x)) and (np.diff(starts) >= 0).all()  # noqa: PT018
    return np.diff(np.concatenate([[0], x.cumsum()])[starts]).astype(np.int32)


@oracle.define(
    x=Tensor("*dims", ["int8"]),
    order=Drawn(lambda dims: st.permutations(range(len(dims)))),
    returns=Tensor("..."),
    ranks={"dims": (1, 4)},
)
def permuted(x, order):
    assert sorted(order) == list(range(x.ndim))
    return x.transpose(order).copy()


@oracle.define(
    x=Tensor("n", ["int8"]),
    wanted=Drawn(lambda x: st.lists(st.sampled_from(x.tolist()[:50]), max_size=4).map(np.int8)),
    returns=Tensor("_", ["int64"]),
    sizes={"n": (1, None)},
)
def places(x, wanted):
    assert np.isin(wanted, x).all()
    return np.flatnonzero(np.isin(x, wanted))


@oracle.define(
    x=Tensor("n", ["uint8"]),
    scales=Tensor("blocks"),
    block=OneOf(4, 32),
    returns=Tensor("n"),
    sizes={"blocks": lambda n, block: -(-n // block)},
)
def blockwise(x, scales, block):
    assert len(scales) == -(-len(x) // block)
    return x ^ scales.repeat(block)[: len(x)]


KERNELS = [grouped, clamped, largest, scattered, ragged_sum, permuted, places, blockwise]


def some_cases(kernel):
    stream = Stream(space_of(kernel), 1, count=300)
    stream.pins = stream.pins[:: len(stream.pins) // 250]
    return list(stream.cases(range(len(stream.pins))))


@pytest.mark.parametrize("kernel", KERNELS)
def test_no_case_is_thrown_away(kernel):
    """The references assert their constraints, and any other exception than a refusal stops a check."""
    assert {case.kind for case in some_cases(kernel)} == {"ordinary"}


def test_the_constraints_leave_room_to_vary():
    sizes = [grouped.signature.bind(grouped.named(case.inputs)) for case in some_cases(grouped)]
    assert {each["d"] for each in sizes} == {4, 12}
    assert {each["h"] // each["g"] for each in sizes} >= {1, 2, 3}
    assert {np.sign(each["t"] - each["s"]) for each in sizes if each["s"] > 8} == {0, 1}
    assert {(case.inputs[1] == case.inputs[0].shape[-1]) for case in some_cases(largest)} == {True, False}
    lengths = [np.diff(case.inputs[1].data) for case in some_cases(ragged_sum)]
    assert any(0 in each and each.max(initial=0) > 1 for each in lengths)


@pytest.mark.parametrize(
    ("kernel", "is_wrong", "shapes"),
    [
        (grouped, lambda q, k: len(q) > len(k) > 1, [(4, 1, 4), (2, 1, 4, 8)]),
        (clamped, lambda x, low, high: low > 5, [(1,), (), ()]),
        (largest, lambda x, k: k > 2, [(3,), ()]),
        (scattered, lambda cache, rows, at: len(at) > 2, [(3, 1), (3, 1), (3,)]),
        (ragged_sum, lambda x, starts: len(x) > 1 and len(starts) > 3, [(2,), (4,)]),
        (permuted, lambda x, order: order != sorted(order), [(1, 1), (2,)]),
        (blockwise, lambda x, scales, block: len(scales) > 1, [(5,), (2,), ()]),
    ],
)
def test_shrinking_keeps_to_the_constraints(kernel, is_wrong, shapes):
    def port(*args):
        right = kernel(*args)
        return right ^ right.dtype.type(bool(is_wrong(*args)))

    (failure,) = oracle.check(port, kernel, seed=1, sweeps=False, exitfirst=True).failures
    assert failure.symptom == "wrong value"
    assert [np.shape(arg) for arg in oracle.load(failure.file, kernel)[0].args] == shapes


def test_replace_narrows_a_kernel_and_keeps_its_other_constraints():
    narrowed = grouped.replace(sizes={"d": 4}, q=Tensor("h s d", ["int8"]))
    assert (narrowed.name, grouped.dtypes) == ("grouped", ["int16"])
    assert {(case.tensors[0].dtype.name, case.tensors[0].shape[2]) for case in some_cases(narrowed)} == {("int8", 4)}


def test_a_parameter_may_have_the_name_of_a_keyword():
    @oracle.define(x=Tensor("n", ["int8"]), grad=Tensor("n"), model=Int(0, 1), returns=Tensor("n"))
    def step(x, grad, model):
        return x - grad

    assert oracle.check(step.reference, step, seed=1, cases=20, sweeps=False).ok


def test_listed_calls_must_be_refused_and_tags_can_be_selected():
    @oracle.define(
        x=Tensor("n", ["int8"]),
        y=Tensor("n"),
        returns=Tensor("n"),
        sizes={"n": (0, 3)},
        special_cases=lambda rng: [(np.int8([1, 2]), np.int8([1]))],
        tags=oracle.Tags(lambda x, y: ["unequal"] * (x.shape != y.shape), invalid=["unequal"]),
    )
    def add(x, y):
        if x.shape != y.shape:
            raise ValueError("the lengths differ")
        return x + y

    (failure,) = oracle.check(np.add, add, seed=1, cases=0, only="unequal").failures
    assert (failure.kind, failure.symptom) == ("invalid", "bad input accepted")


def test_a_kernel_with_a_strategy_takes_a_comparison():
    strategy = st.tuples(st.integers(1, 40).map(lambda n: np.linspace(1, 9, n, dtype=np.float32)))
    kernel = oracle.Kernel("total", {"x": "tensor"}, lambda x: x.sum(), strategy, compare=oracle.Rounded("float32"))
    assert oracle.check(lambda x: x[::-1].cumsum()[-1], kernel, seed=1, cases=40).ok
    assert not oracle.check(lambda x: x.sum() * np.float32(1.001), kernel, seed=1, cases=40).ok


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"sizes": {"n": (1, "z")}}, "sizes of n has an unknown axis 'z'"),
        ({"sizes": {"n": (1, "m"), "m": (1, "n")}}, "depend on each other"),
        ({"sizes": {"n": MultipleOf(0)}}, "sizes of n is MultipleOf"),
        ({"sizes": {"n": OneOf(1.5)}}, "must list whole numbers"),
        ({"sizes": {"n": (5, "m"), "m": (1, 2)}}, "no sizes fit"),
        ({"a": Int(0, "b")}, "the range of a depends on b, which is not an earlier number"),
        ({"a": Drawn(lambda b: st.just(1))}, "the function of a depends on b"),
        ({"a": Drawn(lambda n: 3)}, "must return a Hypothesis strategy"),
        ({"a": Drawn(lambda n: st.just(n / 0))}, "the strategy of a failed with ZeroDivisionError"),
        ({"a": Offsets("m", ["float32"], total="n")}, "a needs integer dtypes"),
    ],
)
def test_a_mistake_in_a_dependence_is_named(changes, message):
    keywords = {"x": Tensor("m n", ["int8"]), "a": Int(0, 1), "b": Int(0, 1), "returns": Tensor("m n")}
    with pytest.raises(oracle.UsageError, match=message):

        @oracle.define(**keywords | changes)
        def same(x, a, b):
            return x


def test_a_function_may_bound_a_size():
    @oracle.define(
        x=Tensor("s t", ["int8"]),
        wide=OneOf(False, True),
        returns=Tensor("s t"),
        sizes={"s": (0, lambda t, wide: t if wide else None)},
    )
    def same(x, wide):
        return x.copy()

    seen = {(wide, x.shape[0] > x.shape[1]) for x, wide in (case.inputs for case in some_cases(same))}
    assert seen == {(False, False), (False, True), (True, False)}
