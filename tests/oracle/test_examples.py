"""The example targets under docs/examples build without a warning and pass, and the kernel pages are true."""

import doctest
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import oracle
from oracle.kernels.registry import KERNELS
from oracle.model.tags import LIMIT_TAGS
from oracle.targets import abi
from reference import repaired

TESTS = Path(__file__).parents[1]
EXAMPLES = TESTS.parent / "docs" / "examples"
SHARED = ["-O2", "-Wall", "-Wextra", "-Werror", "-pedantic", "-shared", "-fPIC"]
MULS = {"mul", "mul_scalar"}


@pytest.fixture(autouse=True)
def _in_tmp_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")


def needs(compiler):
    return pytest.mark.skipif(not shutil.which(compiler), reason=f"there is no {compiler}")


def built(*command):
    subprocess.run([*command, "-o", "port.so"], check=True)
    return "./port.so"


def assert_passes(target, kernels):
    """On random cases, and on upstream's recorded results."""
    reports = oracle.check(target, seed=1, cases=60, sweeps=False), oracle.replay(target, TESTS / "vectors")
    for report in reports:
        assert report.ok, report
        assert {result.kernel for result in report.results if result.total("passed")} == set(kernels)
    return reports


def test_the_header_is_the_generated_one():
    assert (EXAMPLES / "c" / abi.HEADER_NAME).read_text() == abi.header(KERNELS.values())


def test_c_covers_every_case_of_every_kernel():
    reports = assert_passes(built("cc", "-std=c99", *SHARED, *(EXAMPLES / "c").glob("*.c")), KERNELS)
    assert not any(result.total("unsupported") for report in reports for result in report.results)


@needs("g++")
def test_cpp():
    library = built("g++", "-std=c++20", *SHARED, "-I", EXAMPLES / "c", EXAMPLES / "cpp" / "shift.cpp")
    assert_passes(library, {"bitwise_left_shift", "bitwise_right_shift"})


@needs("rustc")
def test_rust():
    flags = ["--edition", "2021", "-O", "-D", "warnings", "--crate-type", "cdylib"]
    assert_passes(built("rustc", *flags, EXAMPLES / "rust" / "mul.rs"), MULS)


def test_exec():
    command = shlex.join([sys.executable, "-IS", str(EXAMPLES / "exec" / "program.py")])
    assert_passes(f"exec:{command}", {"crop", "mul_scalar"})


def test_numpy():
    assert_passes(EXAMPLES / "python" / "numpy_port.py", {"affine_channel", "broadcast_mul_4d", *MULS})


def test_torch():
    pytest.importorskip("torch")
    assert_passes(EXAMPLES / "python" / "torch_port.py", {"bitwise_and", "bitwise_not"})


def test_the_page_of_the_twelve_is_true_and_names_every_tag():
    path = EXAMPLES.parent / "kernels.md"
    results = doctest.testfile(str(path), False, globs={"np": np, **vars(repaired)}, encoding="utf-8")
    assert results.attempted
    assert not results.failed
    tags = {tag for kernel in KERNELS.values() for tag in kernel.tags.classes}
    assert tags - LIMIT_TAGS <= set(re.findall(r"`([\w-]+)`", path.read_text("utf-8")))
