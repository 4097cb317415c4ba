"""What each comparison accepts and refuses, on fixed inputs."""

import math

import ml_dtypes
import numpy as np
import pytest
import safetensors.numpy

import oracle
from oracle import Close, Exact, MixedPrecision, Rounded, Satisfies, Tensor, Ulp
from oracle.expect import pieces
from oracle.expect.declared import declared_outputs
from oracle.model import tensor as model
from tests.declared import numerics
from tests.oracle.expect.judging import (
    BF16,
    F16,
    F32,
    MIXED,
    ROUNDED,
    case_of,
    expected,
    in_order,
    normal,
    passes,
    verdict_of,
)

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def softmax(x):
    weights = np.exp(x - x.max(-1, keepdims=True))
    return weights / weights.sum(-1, keepdims=True)


def attention(q, k, v):
    return softmax(q @ k.mT / math.sqrt(q.shape[-1])) @ v


def rms_norm(x, weight):
    return x / np.sqrt((x * x).mean(-1, keepdims=True) + 1e-6) * weight


def wide(*arrays):
    return [array.astype(F32) for array in arrays]


# Real sizes.


def test_a_long_norm():
    x = normal(1, 131072)
    case = case_of(lambda x: x / (np.linalg.norm(x, axis=-1, keepdims=True) + 1e-6), x)
    right = x / (np.sqrt(in_order(x * x)) + F32(1e-6))
    assert passes(case, right)
    assert not passes(case, right * 1.01)


@pytest.mark.parametrize("over", [None, "x_shape"])
def test_a_softmax_that_scipy_hides(over):
    special, x = pytest.importorskip("scipy.special"), normal(2, 128256)
    case = case_of(lambda x: special.softmax(x, -1), x, compare=Rounded("float32", over))
    weights = np.exp(x - x.max(-1, keepdims=True))
    right = weights / in_order(weights)[:, None]
    assert passes(case, right)
    assert not passes(case, right * 1.1)


@pytest.mark.parametrize("dtype", [F32, BF16])
def test_a_long_dot_product(dtype):
    a, b = normal(100_000, dtype=dtype), normal(100_000, dtype=dtype, seed=1)
    case, terms = case_of(lambda a, b: a @ b, a, b, compare=MIXED), a.astype(F32) * b.astype(F32)
    assert passes(case, in_order(terms))
    assert passes(case, in_order(np.sort(terms)))
    assert not passes(case, 0)


def test_a_mean_squared_error_of_eight_million_terms():
    a, b = normal(2048, 4096), normal(2048, 4096, seed=1)
    case = case_of(lambda a, b: ((a - b) ** 2).mean(), a, b)
    assert passes(case, in_order(np.square(a - b).ravel()) / a.size)
    assert not passes(case, 0)


@pytest.mark.parametrize("term", [0.1, 0.51, 1.0, 1.9])
@pytest.mark.parametrize("count", [128, 256, 384, 512])
def test_a_sum_with_more_terms_than_the_accumulator_counts_is_still_not_zero(term, count):
    row = np.full(count, term, BF16)
    case = case_of(lambda x: x.sum(), row, compare=Rounded("bfloat16"))
    assert passes(case, in_order(row))
    assert not passes(case, 0)


@pytest.mark.parametrize(
    "row",
    [
        np.full(4096, 0.1),
        np.repeat([0.1, -0.3], [30_000, 10_000]),
        np.tile(normal(7), 10_000),
        np.linspace(-30, 30, 50_000),
        np.concatenate([[2.0**24], np.random.default_rng(0).uniform(0.5, 1, 5000), [-(2.0**24)]]),
    ],
)
def test_terms_that_round_alike_pass_in_any_order(row):
    row = row.astype(F32)
    case = case_of(lambda x: x.sum(), row)
    for terms in (row, row[::-1], np.sort(row)):
        assert passes(case, in_order(terms))


def test_no_element_of_a_large_backward_pass_is_blamed():
    def backward(x, weight, grad):
        rstd = 1 / np.sqrt((x * x).mean(-1, keepdims=True) + 1e-6)
        scaled = grad * weight
        return rstd * (scaled - x * rstd**2 * (scaled * x).mean(-1, keepdims=True))

    args = normal(40_000, 3), normal(3, seed=1), normal(40_000, 3, seed=2)
    case = case_of(backward, *args)
    assert passes(case, backward(*args))
    assert not passes(case, backward(*args) * 1.0001)


def test_large_scores_are_worked_out_in_pieces(monkeypatch):
    monkeypatch.setattr(pieces, "_CUT_FROM", 2**14)
    monkeypatch.setattr(pieces, "_PIECE", 2**12)
    tensors = {"q": Tensor("h s d", ["float32"]), "k": Tensor("h t d"), "v": Tensor("h t d")}
    kernel, rows = oracle.define(**tensors, returns=Tensor("h s d"), compare=MIXED)(attention), []

    def evaluate(kernel, inputs):
        rows.append(inputs[0].shape[1])
        return declared_outputs(kernel, inputs)

    q = normal(2, 128, 8)
    (output,) = pieces.in_pieces(evaluate, kernel, (model.Tensor.of(q),) * 3).outputs
    assert max(rows) == 16
    assert output.bound.holds(attention(q, q, q).ravel()).all()


# MixedPrecision and casts.


def test_attention_in_bfloat16():
    q, k, v = (normal(2, 256, 64, dtype=BF16, seed=seed) for seed in range(3))
    stored = lambda x: x.astype(BF16).astype(F32)  # noqa: E731
    eager = stored(softmax(stored(q.astype(F32) @ k.astype(F32).mT) / 8)) @ v.astype(F32)
    case = case_of(attention, q, k, v, compare=MIXED)
    assert passes(case, eager)
    assert not passes(case, eager * 1.03)
    assert not passes(case_of(attention, q, k, v), eager)


def test_mixed_precision_still_sums_in_float32():
    x, weight = normal(4, 1024, dtype=BF16), normal(1024, dtype=BF16, seed=1)
    case, (wide_x, wide_weight) = case_of(rms_norm, x, weight, compare=MIXED), wide(x, weight)
    assert passes(case, rms_norm(wide_x, 1).astype(BF16) * weight)
    assert not passes(case, rms_norm(wide_x, wide_weight) * 1.03)
    narrow = numerics.accumulated_in(BF16)(wide_x * wide_x)[:, None] / 1024
    assert not passes(case, wide_x / np.sqrt(narrow) * wide_weight)


def test_for_float32_the_two_agree():
    args = normal(3, 40), normal(40)
    mixed, rounded = (case_of(rms_norm, *args, compare=each).answer.outputs[0].bound for each in (MIXED, ROUNDED))
    assert np.array_equal(mixed[:2], rounded[:2])


def test_a_square_may_overflow_float16_unless_the_reference_casts_up():
    x, weight = normal(2, 8, dtype=F16, scale=1000), np.ones(8, F16)
    assert passes(case_of(rms_norm, x, weight, compare=MIXED), rms_norm(x, weight))
    case = case_of(lambda x, weight: rms_norm(x.astype(F32), weight), x, weight, compare=MIXED)
    assert not passes(case, rms_norm(x, weight))
    assert not passes(case_of(lambda x: x.mean(), np.full(4096, 30, F16), compare=MIXED), np.inf)


@pytest.mark.parametrize("dtype_of", [lambda x: BF16, lambda x: x.dtype])
def test_a_cast_is_a_place_where_a_kernel_may_round(dtype_of):
    x, weight = normal(4, 64, dtype=BF16), normal(64, dtype=BF16, seed=1)
    case = case_of(lambda x, weight: rms_norm(x, 1).astype(dtype_of(x)) * weight, x, weight)
    twice = rms_norm(x.astype(F32), 1).astype(BF16) * weight
    assert passes(case, twice)
    assert passes(case, rms_norm(*wide(x, weight)))
    assert not passes(case_of(rms_norm, x, weight), twice)


def test_a_cast_never_makes_the_expected_value_worse():
    a, b = F32([[1e8, 1, -1e8]]), np.ones((3, 1), F32)
    assert expected(case_of(lambda a, b: a.astype(F32) @ b.astype(F32), a, b)) == 1


def test_a_last_cast_is_the_one_rounding_of_the_result():
    x = normal(64, dtype=BF16)
    case = case_of(lambda x: (x * 1.1).astype(BF16), x)
    assert not passes(case, numerics.truncated(x.astype(F32) * F32(1.1), x))


def test_tf32_is_an_allowance():
    a, b = normal(8, 512), normal(512, 8, seed=1)
    case, short = case_of(lambda a, b: a @ b, a, b), numerics.shortened(a, 10) @ numerics.shortened(b, 10)
    assert not passes(case, short)
    assert verdict_of(case, short, allow=["tf32"]).allowed["tf32"] > 0
    assert not passes(case, a @ b * 1.02, allow=["tf32"])


def test_over_takes_a_computed_axis():
    kernel = oracle.define(x=Tensor("2*n", ["float32"]), returns=Tensor(""), compare=MixedPrecision(over="2*n"))(
        lambda_named(lambda x: math.fsum(x.tolist()))
    )
    assert oracle.check(lambda x: numerics.sequential(x), kernel, seed=1, cases=40, sweeps=False, save=None).ok


def lambda_named(function):
    function.__name__ = "operation"
    return function


# Formulas.


def test_gelu_accepts_a_polynomial_erf():
    def polynomial(x):
        t = 1 / (1 + F32(0.3275911) * np.abs(x))
        series = np.polyval(F32([1.061405429, -1.453152027, 1.421413741, -0.284496736, 0.254829592, 0]), t)
        return np.sign(x) * (1 - series * np.exp(-x * x))

    x = np.linspace(-9, 9, 20_001, dtype=F32)
    case = case_of(lambda x: 0.5 * x * (1 + oracle.erf(x / math.sqrt(2))), x)
    assert passes(case, 0.5 * x * (1 + polynomial(x / math.sqrt(2))))
    assert not passes(case, 0.5 * x * (1 + np.tanh(0.7978845608 * (x + 0.044715 * x**3))))


def test_a_variance_from_the_mean_square_fails():
    def layer_norm(x, variance=lambda x: x.var(-1, keepdims=True)):
        return (x - x.mean(-1, keepdims=True)) / np.sqrt(variance(x) + 1e-6)

    x = normal(16, 4096, mean=100, scale=0.01)
    case = case_of(layer_norm, x)
    assert passes(case, layer_norm(x))
    assert not passes(case, layer_norm(x, lambda x: (x * x).mean(-1, keepdims=True) - x.mean(-1, keepdims=True) ** 2))


def test_a_softmax_without_the_maximum_fails_in_bfloat16():
    q, k, v = (normal(4, 16, dtype=BF16, seed=seed, scale=16) for seed in range(3))
    weights = np.exp(q.astype(F32) @ k.astype(F32).T / 4)
    assert not passes(case_of(attention, q, k, v, compare=MIXED), weights / weights.sum(-1)[:, None] @ v.astype(F32))


def test_a_stored_product_may_underflow():
    a = np.full((1, 9), 3.8e-4, np.float16)
    case, stored = case_of(lambda a: a @ a.T, a, compare=MIXED), (a * a).sum(-1, F32, keepdims=True).astype(np.float16)
    assert passes(case, stored)
    assert not passes(case, 2 * stored)


def test_a_textbook_softmax_does_not_blame_the_stable_one():
    x = F32([730, 0, 700])
    assert passes(case_of(lambda x: np.exp(x) / np.exp(x).sum(), x), softmax(x))


@pytest.mark.parametrize("dtype", [np.float16, F32])
@pytest.mark.parametrize(
    ("textbook", "stable"),
    [
        (lambda x: np.exp(x) / np.exp(x).sum(), softmax),
        (lambda x: np.log(np.exp(x).sum(keepdims=True)), lambda x: np.logaddexp.reduce(x, keepdims=True)),
        (lambda x: np.log1p(np.exp(x)), lambda x: np.logaddexp(x, 0)),
        (lambda x: (np.exp(2 * x) - 1) / (np.exp(2 * x) + 1), np.tanh),
    ],
)
@np.errstate(all="ignore")
def test_a_textbook_formula_does_not_excuse_an_exponential_that_overflows(textbook, stable, dtype):
    x = np.array([100, 0.5, 99], dtype)
    case = case_of(textbook, x)
    assert passes(case, stable(x.astype(F32)).astype(dtype))
    assert not passes(case, textbook(x))


@np.errstate(all="ignore")
def test_an_exponential_that_is_only_scaled_may_overflow():
    x, y = F32([100, 1]), F32([1e-9, 1])
    assert passes(case_of(lambda x, y: np.exp(x) * y, x, y), np.exp(x) * y)


def test_a_formula_that_sets_its_own_bound_is_named():
    x = F32([-12.3, 1])
    right = np.log1p(np.exp(x))
    assert verdict_of(case_of(lambda x: np.log(np.exp(x) + 1), x), right).unstable
    stable = case_of(lambda x: np.log1p(np.exp(x)), x)
    assert not verdict_of(stable, right).unstable
    assert not passes(stable, right * [1.008, 1])
    assert not verdict_of(case_of(lambda x, y: x - y, x, x * F32(1.0001)), x - x * F32(1.0001)).unstable


@pytest.mark.parametrize("compare", [ROUNDED, Close(1e-6, 0)])
def test_a_float_attribute_may_be_rounded(compare):
    m, g, beta = np.zeros(8, F32), normal(8), F32(0.999)
    case = case_of(lambda m, g, beta: beta * m + (1 - beta) * g, m, g, 0.999, compare=compare)
    assert passes(case, beta * m + (1 - beta) * g)
    assert passes(case, (1 - 0.999) * g)
    assert not passes(case, (1 - 0.999) * g * 1.0001)


def test_a_scattered_sum_is_a_sum():
    def index_add(base, index, source):
        np.add.at(base, index, source)
        return base

    args = F32([-0.02, 1]), np.array([0, 0]), F32([100, -100])
    case = case_of(index_add, *args)
    assert passes(case, index_add(args[0].copy(), *args[1:]))
    assert not passes(case, [0, 1])


# Choices.


def test_an_index_may_be_that_of_any_value_within_the_bound():
    case = case_of(lambda x: (x * 0.1 + 3).argmax(-1), F32([[1e-8, 2e-8, -1], [0, 1, 2]]), returns=[np.int64])
    assert [passes(case, got) for got in ([0, 2], [1, 2], [2, 2], [1, 1])] == [True, True, False, False]
    exact = case_of(lambda x: x.argmax(-1), F32([1, 1, 0]), returns=[np.int64])
    assert not passes(exact, 1)


def test_routing_may_go_either_way_only_for_a_close_token():
    def routed(x, experts):
        return x * experts[(x * 0.1 + 3).argmax(-1)]

    x, experts = F32([[1e-8, 2e-8], [0, 1]]), F32([[1, 2], [5, 7]])
    case = case_of(routed, x, experts)
    assert passes(case, x * experts[[0, 1]])
    assert passes(case, x * experts[[1, 1]])
    assert not passes(case, x * experts[[1, 0]])


def test_a_threshold_may_go_either_way_only_beside_it():
    x = F32([0.3, 0.5, 0.1])
    case = case_of(lambda x: np.where(x * 10 > 3, 1.0, x), x)
    assert [passes(case, got) for got in ([1, 1, 0.1], [0.3, 1, 0.1], [1, 0.5, 0.1])] == [True, True, False]


def test_a_branch_in_doubt_leaves_the_case_unjudged():
    case = case_of(lambda x: x if (x * 10).sum() > 3 else -x, F32([0.3]))
    assert verdict_of(case, [7]).vacuous


def test_satisfies_accepts_any_of_the_ties():
    def is_top(result, x):
        values, indices = result
        return (values == x.max(-1)) & (np.take_along_axis(x, indices[:, None], -1)[:, 0] == values)

    case = case_of(lambda x: (x.max(-1), x.argmax(-1)), F32([[2, 1, 2]]), compare=Satisfies(is_top), returns=[F32, int])
    assert [passes(case, [2], [index]) for index in (0, 1, 2, 3)] == [True, False, True, False]
    assert verdict_of(case, [2], [1]).detail.endswith("the predicate of Satisfies is false")


def test_a_predicate_that_raises_is_the_users_mistake():
    case = case_of(lambda x: x, F32([1]), compare=Satisfies(lambda result: True))
    with pytest.raises(oracle.UsageError, match="the predicate of operation failed with TypeError"):
        passes(case, [1])


# NaN, infinity and overflow.


def test_where_float64_overflows_nothing_is_compared():
    case = case_of(lambda x: np.log(np.exp(x)), F32([1000, 2000]))
    assert verdict_of(case, [7, 7]).vacuous
    partly = case_of(lambda x: np.log(np.exp(x)), F32([1000, 1]))
    assert (verdict_of(partly, [7, 1]).unjudged, passes(partly, [7, 7])) == (1, False)


@pytest.mark.parametrize("compare", [ROUNDED, MIXED, Ulp(1), Close(1e-3, 1e-3)])
def test_a_relu_must_keep_a_nan_and_a_large_value(compare):
    x = F32([np.nan, 3e19, 3e38, -np.inf, np.inf])
    case, right = case_of(lambda x: np.maximum(x, 0), x, compare=compare), np.maximum(x, 0)
    assert passes(case, right)
    for at, wrong in enumerate([0, np.nan, np.inf, np.nan, np.nan]):
        assert not passes(case, np.where(np.arange(5) == at, wrong, right))


def test_a_nan_is_demanded_only_where_the_result_depends_on_it():
    def causal(scores, v):
        return softmax(np.where(np.tri(3, dtype=bool), scores, -np.inf)) @ v

    scores, v = normal(3, 3), normal(3, 2, seed=1)
    clean = causal(scores, v)
    v[2, 0] = np.nan
    case, skipping = case_of(causal, scores, v), clean.copy()
    skipping[2, 0] = np.nan
    assert passes(case, causal(scores, v))
    assert passes(case, skipping)
    assert not passes(case, clean)
    assert not passes(case, np.where([[0, 1], [0, 0], [0, 0]], np.nan, skipping))


def test_a_nan_must_stay_in_its_row():
    x, weight = F32([[1, np.nan], [1, 2]]), np.ones(2, F32)
    case = case_of(rms_norm, x, weight)
    assert passes(case, rms_norm(x, weight))
    assert not passes(case, np.full((2, 2), np.nan))


def test_an_infinite_factor_of_a_computed_value_may_give_nan():
    """PyTorch's batch norm multiplies x and the mean by the weight, and then subtracts."""
    case = case_of(lambda x, weight: (x - x.mean()) * weight, F32([1, 2]), F32([np.inf]))
    results = [-np.inf, np.inf], [np.nan, np.nan], [np.inf, np.inf], [0, 0]
    assert [passes(case, got) for got in results] == [True, True, False, False]
    assert not passes(case_of(lambda x, weight: x * weight, F32([1]), F32([np.inf])), [np.nan])


def test_an_overflow_may_show_through_a_mask_that_is_added():
    def masked(x):
        return np.where([True, False], x * x, -np.inf)

    assert passes(case_of(masked, F16([1, 1000]), compare=MIXED), [1, np.nan])
    assert not passes(case_of(masked, F16([1, 100]), compare=MIXED), [1, np.nan])


def test_a_sum_with_an_infinite_term_is_not_finite():
    case = case_of(lambda x: x.sum(), F32([1, np.inf, 2]))
    assert [passes(case, got) for got in (np.inf, np.nan, -np.inf, 3)] == [True, True, False, False]


@pytest.mark.parametrize("compare", [ROUNDED, Ulp(2)])
def test_an_intermediate_may_overflow_float32(compare):
    x, weight = F32([[1e30, -1e29]]), np.ones(2, F32)
    case = case_of(rms_norm, x, weight, compare=compare)
    assert passes(case, rms_norm(x, weight))
    assert passes(case, expected(case))
    assert passes(case, [[np.nan] * 2])  # As a Newton step makes of the reciprocal root of infinity.
    silu = case_of(lambda x: x / (1 + np.exp(-x)), F32([-100]), compare=compare)
    assert passes(silu, [0])
    assert not passes(silu, [np.nan])


def test_a_variance_may_overflow_where_the_squared_mean_does():
    case = case_of(lambda x: x.var(-1), F32([[3e19, 3e19], [3e9, 3e9]]))
    assert [passes(case, got) for got in ([np.nan, 0], [0, np.nan])] == [True, False]


def test_three_factors_may_be_multiplied_in_any_order():
    for args in (F32([1e30]), F32([1e-25]), F32([1e20])), (F32([1e20]), F32([1e-20]), F32([1e-24])):
        a, b, c = args
        case = case_of(lambda a, b, c: a * b * c, *args)
        assert all(passes(case, got) for got in (a * b * c, a * c * b, b * c * a))
    assert not passes(case_of(lambda a, b, c: a * b * c, F32([1e30]), F32([2]), F32([3])), [np.nan])


# Ulp, Close and the allowances.


@pytest.mark.parametrize("compare", [Ulp(0), Close(0, 0)])
def test_under_a_tolerance_the_reference_runs_in_float64(compare):
    case = case_of(lambda x: x.sum(), np.ones(263, BF16), compare=compare)
    assert (passes(case, 264), passes(case, 256)) == (True, False)


def test_the_largest_error_in_ulp_is_measured():
    x = normal(1000)
    case, right = case_of(lambda x: np.exp(x), x, compare=Ulp(2)), np.exp(x.astype(float)).astype(F32)
    assert 1 < verdict_of(case, np.nextafter(right, 9)).ulps <= 1.5
    assert "the largest error is 4." in verdict_of(case, (right.view(np.int32) + 4).view(F32)).detail


@pytest.mark.parametrize("compare", [Exact(), ROUNDED])
def test_flushing_a_dtype_without_a_negative_zero(compare):
    x = np.array([-(2.0**-9)]).astype(ml_dtypes.float8_e4m3fnuz)
    case = case_of(lambda x: x.copy(), x, compare=compare)
    assert passes(case, [0], allow=["flush-subnormals"])
    assert not passes(case, [np.nan], allow=["flush-subnormals"])


@pytest.mark.parametrize("compare", [Exact(), ROUNDED, Ulp(2)])
def test_flushing_covers_intermediates_and_every_output(compare):
    x = F32([-88, 1])
    case = case_of(lambda x: (x, x * (1 / (1 + np.exp(-x)))), x, compare=compare, returns=[F32, F32])
    flushed = [-0.0, expected(case, 1)[1]]
    assert passes(case, x, flushed, allow=["flush-subnormals"])
    assert not passes(case, x, [-0.0, 0], allow=["flush-subnormals"])
    scaled = case_of(lambda x: x * F32(1e30), F32([1e-39]), compare=compare)
    assert (passes(scaled, [0]), passes(scaled, [0], allow=["flush-subnormals"])) == (False, True)


@pytest.mark.parametrize("compare", [ROUNDED, Ulp(0)])
@pytest.mark.parametrize("dtype", [ml_dtypes.float8_e5m2, ml_dtypes.float8_e4m3fn])
def test_a_cast_to_float8_may_saturate(compare, dtype):
    x, top = F32([1e6, -1e6]), float(ml_dtypes.finfo(dtype).max)
    case = case_of(lambda x: x.astype(dtype), x, compare=compare, returns=[dtype])
    assert passes(case, [top, -top])
    assert passes(case, x)
    assert not passes(case, [top / 2, -top])


def test_a_pass_says_how_small_a_fault_would_have_failed():
    x, weight = normal(4, 64, dtype=BF16), normal(64, dtype=BF16)
    case = case_of(rms_norm, x, weight, compare=MIXED)
    exact = case.answer.outputs[0].bound.exact.reshape(x.shape)
    sharpness = verdict_of(case, exact).sharpness
    assert not passes(case, exact * (1 + 1.01 * sharpness))
    assert not passes(case, exact * (1 - 1.01 * sharpness))
    assert passes(case, exact * (1 + sharpness / 2))


# Declarations.


@pytest.mark.parametrize("compare", [Exact(), MIXED])
def test_a_mutated_argument_follows_the_returned_outputs(compare):
    def step(x, residual):
        residual[1:] += x[1:]
        return residual * 2

    x, residual = normal(3), normal(3, seed=1)
    case = case_of(step, x, residual, compare=compare, residual=Tensor("*x_shape", mutated=True))
    changed = residual.copy()
    result = step(x, changed)
    assert passes(case, result, changed)
    assert not passes(case, result, residual)
    assert np.array_equal(case.inputs[1].values, residual)


# Reports.


def declared_rms_norm(compare):
    @oracle.define(
        x=Tensor("m n", ["bfloat16"]), weight=Tensor("n"), returns=Tensor("m n"), sizes={"n": (1, 64)}, compare=compare
    )
    def norm(x, weight):
        return rms_norm(*wide(x, weight)).astype(x.dtype) if compare == Exact() else rms_norm(x, weight)

    return norm


def rounds_midway(x, weight):
    return rms_norm(x.astype(F32), 1).astype(BF16) * weight


@pytest.mark.parametrize("compare", [Exact(), ROUNDED])
def test_a_failure_that_mixed_precision_accepts_says_so(compare, tmp_path):
    x, weight = normal(4, 64, dtype=BF16), normal(64, dtype=BF16)
    safetensors.numpy.save_file({"x": x, "weight": weight}, path := tmp_path / "norm.safetensors")
    options = {"inputs": [path], "cases": 0, "sweeps": False, "save": None, "exitfirst": True}
    assert "MixedPrecision" in str(oracle.check(rounds_midway, declared_rms_norm(compare), **options))

    def also_wrong(x, weight):
        return rounds_midway(x, weight) * BF16(1.5 if x.shape[-1] > 32 else 1)

    report = oracle.check(also_wrong, declared_rms_norm(compare), **options)
    assert "MixedPrecision" not in str(report)
    assert "[1, 33]" in str(report) or "33)" in str(report)
