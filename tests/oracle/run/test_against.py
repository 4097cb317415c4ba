"""`check --against`, with the answers from another target."""

import re
import shlex

import numpy as np
import pytest

import oracle
from tests.oracle.targets.c_kernels import GEMM, GEMM_CALL, matmul

pytestmark = pytest.mark.usefixtures("folder")

FEW = {"seed": 1, "cases": 40, "sweeps": False}
DECLARATION = """
import oracle

@oracle.define(x=oracle.Tensor("n", ["uint8"]), k=oracle.Int(1, 9), returns=oracle.Tensor("n"), compare=oracle.Exact())
def add(x, k):
    \"""The C is the specification.\"""
    ...
"""
ADD = """
void add(const unsigned char *x, int k, unsigned char *y, int n)
{
    BEFORE;
    for (int i = 0; i < n; i++)
        y[i] = x[i] + k;
    AFTER;
}
"""


@pytest.fixture
def check(command, write):
    def check(*arguments, after="", before_reference=""):
        write("ops.py", DECLARATION)
        write("mine.c", ADD.replace("BEFORE", "").replace("AFTER", after))
        write("plain.c", ADD.replace("BEFORE", before_reference).replace("AFTER", ""))
        contract = "--define", "ops.py", "--declare", "call=add(x, k, out, n)"
        return command("check", "mine.c", *contract, "--seed", 1, "--cases", 40, "--no-sweeps", *arguments)

    return check


def again(printed):
    return shlex.split(re.search("again: kernel-oracle (.*)", printed)[1])


def test_a_declaration_without_a_body_takes_its_answers_from_the_other_target_in_every_job(check):
    status, printed = check("--against", "plain.c", "--jobs", 2)
    assert (status, "The answers of add came from plain.c" in printed) == (0, True), printed


def test_a_difference_is_shrunk_and_replays_with_or_without_the_other_target(check, command):
    status, printed = check("--against", "plain.c", after="if (n > 2) y[2]++")
    assert (status, "FAIL mine.c  add  wrong value" in printed, "n=3" in printed) == (1, True, True), printed
    words = again(printed)
    at = words.index("--against")
    assert command(*words)[0] == command(*words[:at], *words[at + 2 :])[0] == 1


def test_a_crash_of_the_reference_is_its_own_failure_with_its_case(check, command):
    status, printed = check("--against", "plain.c", "-x", before_reference="if (n > 2 && k > 7) __builtin_trap()")
    assert (status, "FAIL mine.c" in printed) == (1, False), printed
    assert re.search(r"FAIL plain.c \(reference\)  add  crash.*\n  add\(", printed)
    assert command(*again(printed))[0] == 1


def test_cases_that_the_reference_declines_are_not_passes(check):
    status, printed = check("--against", "plain.c", "--against-declare", "call=return KO_UNSUPPORTED", after="*y = 0")
    assert status != 0
    assert "the target of --against declined" in printed


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ([], "has no formula"),
        (["--against", "./mine.c"], "compared with itself"),
        (["--against", "reference"], "it has no add"),
        (["--against-declare", "empty=false"], "there is none"),
    ],
)
def test_a_run_without_answers_does_not_start(check, arguments, words):
    status, printed = check(*arguments)
    assert (status, words in printed) == (2, True), printed


def declared(compare, dtype="float32"):
    @oracle.define(x=oracle.Tensor("n", [dtype], low=1, high=2), returns=oracle.Tensor("n"), compare=compare)
    def same(x): ...

    return same


def off_by(ulps):
    return lambda x: (x.view(np.int32) + ulps).view(np.float32)


def test_under_a_tolerance_both_targets_may_be_off_by_it():
    kernel = declared(oracle.Ulp(2))
    assert oracle.check(off_by(2), kernel, against=off_by(-2), **FEW).ok
    assert oracle.check(off_by(3), kernel, against=off_by(-2), **FEW).failures


def test_a_bound_that_needs_a_formula_says_that_there_is_none():
    with pytest.raises(oracle.UsageError, match="no formula, and Rounded"):
        oracle.check(np.copy, declared(oracle.Rounded("float32")), against=np.copy, **FEW)


def test_a_reference_that_sums_in_float32_does_not_blame_a_kernel_that_sums_otherwise(write):
    write("plain.c", GEMM)
    write("mine.c", GEMM.replace("long p = 0; p < k; p++", "long p = k; p--;"))
    report = oracle.check("mine.c", matmul, against="plain.c", declare=GEMM_CALL, **FEW)
    assert (report.ok, "both targets were held to that" in str(report)) == (True, True), report
    write("plain.c", GEMM.replace("= sum;", "= -sum;"))
    report = oracle.check("mine.c", matmul, against="plain.c", declare=GEMM_CALL, **FEW)
    assert {failure.target for failure in report.failures} == {"plain.c (reference)"}


def test_exact_answers_come_from_the_other_target_even_if_there_is_a_formula():
    assert oracle.check(np.copy, "bitwise_not", against=np.copy, only="ordinary", **FEW).ok
    assert oracle.check(np.invert, "bitwise_not", against=np.copy, only="ordinary", **FEW).failures
