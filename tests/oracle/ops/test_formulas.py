"""The catalogue accepts the formulas that good libraries ship, and refuses the known bad ones."""

import math

import numpy as np
import pytest

import oracle
from oracle import ops
from oracle.generate.stream import Stream
from oracle.run.definitions import space_of

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def in_float32(function):
    def kernel(*args):
        wide = [each.astype(np.float32) if isinstance(each, np.ndarray) else each for each in args]
        return np.asarray(function(*wide)).astype(args[0].dtype)

    return kernel


def polynomial_gelu(x, approximate):
    if approximate == "tanh":
        return x / (1 + np.exp(-2 * math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)))
    z = x * math.sqrt(0.5)
    t = 1 / (1 + 0.3275911 * np.abs(z))  # Abramowitz and Stegun, 7.1.26.
    tail = t * (0.254829592 + t * (-0.284496736 + t * (1.421413741 + t * (-1.453152027 + t * 1.061405429))))
    return x / 2 * (1 + np.copysign(1 - tail * np.exp(-z * z), z))


def silu_by_tanh(x):
    return x * (0.5 + 0.5 * np.tanh(x / 2))


def silu_that_clamps(x):
    return x / (1 + np.exp(-np.maximum(x, -30)))


def log_softmax_that_rounds_twice(x):
    shifted = (x - x.max(-1, keepdims=True)).astype(np.float32)
    return (shifted - np.log(np.exp(shifted).sum(-1, keepdims=True))).astype(x.dtype)


def one_pass_layer_norm(x, weight, bias, eps):
    mean = x.mean(-1, keepdims=True)
    variance = np.maximum((x * x).mean(-1, keepdims=True) - mean * mean, 0)
    return (x - mean) / np.sqrt(variance + eps) * weight + bias


def softmax_with_no_maximum(x):
    return np.exp(x) / np.exp(x).sum(-1, keepdims=True)


def check(function, kernel):
    return oracle.check(in_float32(function), kernel, seed=1, sweeps=False, exitfirst=True, save=None)


@pytest.mark.parametrize(("function", "kernel"), [(polynomial_gelu, ops.gelu), (silu_by_tanh, ops.silu)])
def test_a_good_formula_passes(function, kernel):
    report = check(function, kernel)
    assert report.ok, report


def test_log_softmax_may_round_the_shifted_values():
    report = oracle.check(log_softmax_that_rounds_twice, ops.log_softmax, seed=1, sweeps=False, cases=200, save=None)
    assert report.ok, report


@pytest.mark.parametrize(
    ("function", "kernel"),
    [(silu_that_clamps, ops.silu), (one_pass_layer_norm, ops.layer_norm), (softmax_with_no_maximum, ops.softmax)],
)
def test_a_bad_formula_fails(function, kernel):
    assert [failure.symptom for failure in check(function, kernel).failures] == ["wrong value"]


def test_the_losses_may_be_added_in_order(tmp_path):
    def mine(logits, target, reduction):
        losses = np.log(np.exp(logits).sum(-1)) - logits[:, 0]
        return np.cumsum(losses)[-1] / np.float32(len(losses))

    logits, target = np.zeros((10_000, 2), np.float32), np.zeros(10_000, np.int64)
    np.savez(file := tmp_path / "call.npz", logits=logits, target=target, reduction="mean")
    assert oracle.check(mine, ops.cross_entropy, inputs=file, save=None).ok


def sizes_of_large_cases(kernel):
    stream = Stream(space_of(kernel), 1)
    return [stream.plan(index).sizes for index, pins in enumerate(stream.pins) if pins.size > 5000]


@pytest.mark.parametrize("kernel", [ops.cross_entropy, ops.embedding])
def test_a_vocabulary_is_as_large_as_a_model_has(kernel):
    assert max(sizes["v"] for sizes in sizes_of_large_cases(kernel)) > 2**17


def test_attention_has_long_sequences_at_the_usual_head_sizes_and_stays_small():
    cases = sizes_of_large_cases(ops.attention)
    assert {64, 128} <= {sizes["d"] for sizes in cases if sizes["t"] > 200}
    assert max(sizes["b"] * sizes["g"] * sizes["t"] * sizes["d"] for sizes in cases) <= 2**22


@pytest.mark.parametrize("mean", [2000, 14000])
def test_group_norm_refuses_a_variance_in_one_pass(mean, tmp_path):
    def one_pass(x, groups, weight, bias, eps):
        rows = x.reshape(len(x), groups, -1)
        centre = rows.mean(-1, keepdims=True)
        variance = np.abs((rows * rows).mean(-1, keepdims=True) - centre * centre)
        return ((rows - centre) / np.sqrt(variance + np.float32(eps))).reshape(x.shape)

    x, ones = np.random.default_rng(0).normal(mean, 1, (2, 4, 8)).astype(np.float32), np.ones(4, np.float32)
    np.savez(file := tmp_path / "call.npz", x=x, groups=2, weight=ones, bias=0 * ones, eps=1e-5)
    assert oracle.check(one_pass, ops.group_norm, inputs=file, save=None).failures[0].mismatches
