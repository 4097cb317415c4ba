"""Default checks of Liger Kernel, with the catalogue's declarations. Each takes a few minutes."""

import json
from pathlib import Path

import pytest

import oracle
from oracle import ops

TARGET = str(Path(__file__).with_name("kernels.py"))
ONE_BLOCK = {"n": (1, 65536)}
"""Liger refuses a longer row in these."""
LAYER_NORM = ops.layer_norm.replace(sizes=ONE_BLOCK, grad=None)
KL_DIV = ops.kl_div.replace(grad=None)
KL_DIV_WITHOUT_ZEROS = KL_DIV.replace(
    log_p=oracle.Tensor("b v", ["float32"], high=0),
    target=oracle.Tensor("b v", low=1e-6, high=1),
    sizes={"v": oracle.MultipleOf(2**14, low=1)},
)
"""In 0.3.0 a zero gives NaN, also in a block's padding. That hides what is wrong with the second block."""


@pytest.fixture
def release(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    return lambda number: monkeypatch.setenv("LIGER", number)


def first_tensor(failure):
    return next(iter(json.loads(failure.case)["tensors"].values()))


@pytest.mark.parametrize(
    ("kernel", "wrong", "fixed", "is_the_bug"),
    [
        (LAYER_NORM, "0.5.3", "0.5.4", lambda failure: "float32" in failure.tags),
        (LAYER_NORM, "0.6.0", "0.6.1", lambda failure: "float32" not in failure.tags),
        (KL_DIV, "0.3.0", "0.3.1", lambda failure: "float32" in failure.tags),
        (KL_DIV_WITHOUT_ZEROS, "0.3.0", "0.3.1", lambda failure: first_tensor(failure)["shape"][1] > 2**14),
        (ops.cross_entropy.replace(grad=None), "0.4.2", "0.5.0", lambda failure: failure.symptom == "wrong shape"),
        (ops.cross_entropy.grad, "0.5.8", "0.5.9", lambda failure: "reduction-none" in failure.tags),
    ],
    ids=["padding", "half precision", "log of zero", "a second block", "no reduction", "incoming gradient"],
)
def test_a_bug_shows_before_its_fix_and_is_gone_after_it(release, kernel, wrong, fixed, is_the_bug):
    """A release may hold other bugs too."""
    release(wrong)
    report = oracle.check(TARGET, kernel, seed=1)
    release(fixed)
    assert any(oracle.replay(TARGET, each.file, kernel).ok for each in filter(is_the_bug, report.failures)), report


def is_strided_gradient(failure):
    return failure.kernel.endswith("_grad") and "strided" in failure.tags


def has_a_masked_block(failure):
    return "inf" in failure.tags and first_tensor(failure)["shape"][1] > 2**15


@pytest.mark.parametrize(
    ("kernel", "is_confirmed"),
    [
        (ops.rms_norm.replace(sizes=ONE_BLOCK), lambda failure: False),
        (ops.swiglu.replace(sizes=ONE_BLOCK), lambda failure: False),
        (ops.softmax, lambda failure: failure.kernel == "softmax_grad" and "bfloat16" in failure.tags),
        (ops.cross_entropy, lambda failure: is_strided_gradient(failure) or has_a_masked_block(failure)),
    ],
    ids=["rms_norm", "swiglu", "softmax", "cross_entropy"],
)
def test_todays_release_fails_only_where_test_defects_confirms_it(release, kernel, is_confirmed):
    release("0.8.7")
    report = oracle.check(TARGET, kernel, seed=1)
    assert all(map(is_confirmed, report.failures)), report
    assert not report.unchecked
    assert [{"float32", "float16", "bfloat16"} <= {*result.tags} for result in report.results] == [True, True]


def test_todays_group_norm_loses_its_variance(release):
    release("0.8.7")
    assert oracle.check(TARGET, ops.group_norm.replace(grad=None), seed=1, exitfirst=True).failures[0].mismatches
