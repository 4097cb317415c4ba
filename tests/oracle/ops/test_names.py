"""The ways to reach the catalogue."""

import subprocess
import sys
from pathlib import Path

import pytest
from typer.testing import CliRunner

import oracle
from oracle.cli import app
from oracle.run.options import Options

pytestmark = pytest.mark.usefixtures("folder")

FEW = ("--seed", "1", "--cases", "30", "--no-sweeps")
OWN = """
import oracle

@oracle.define(x=oracle.Tensor("n", ["int8"]), returns=oracle.Tensor("n"))
def softmax(x):
    return x.copy()
"""


def run(*words):
    result = CliRunner().invoke(app, words, catch_exceptions=False)
    return result.exit_code, result.output


def test_importing_it_loads_neither_hypothesis_nor_a_framework():
    program = "import sys, oracle; oracle.ops.softmax; assert not {'hypothesis', 'torch', 'scipy'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", program], check=True)


def test_it_is_known_only_on_request():
    assert "softmax" not in Options.of().kernels
    assert Options.of("Softmax").kernels["softmax"] is oracle.ops.softmax
    Path("pyproject.toml").write_text('[tool.kernel-oracle]\ndefine = ["oracle.ops"]\n')
    assert Options.of().kernels.keys() > set(oracle.ops.__all__)


@pytest.mark.parametrize("define", [["own.py"], ["own.py", "oracle.ops"], ["oracle.ops", "own.py"]])
def test_a_kernel_of_the_user_wins(define):
    Path("own.py").write_text(OWN)
    kernels = Options.of(["softmax", "silu"], define=define).kernels
    assert (kernels["softmax"].dtypes, kernels["silu"]) == (["int8"], oracle.ops.silu)


def test_a_failure_of_a_named_operation_can_be_replayed():
    Path("mine.py").write_text("def cumsum(x):\n    return x.cumsum(0).astype(x.dtype)\n")
    status, printed = run("check", "mine.py", "-k", "cumsum", "-x", *FEW)
    command = printed.partition("kernel-oracle replay")[2].splitlines()[0]
    assert (status, run("replay", *command.split())[0]) == (1, 1)


def test_the_command_lists_every_operation_or_those_that_are_named():
    printed = run("ops")[1]
    assert [line.partition("(")[0] for line in printed.splitlines() if line[:1].strip()] == oracle.ops.__all__
    assert "key_cache: [blocks, page, g, d], changed in place" in run("ops", "kv_cache_write")[1]
    with pytest.raises(oracle.UsageError, match="did you mean softmax"):
        run("ops", "softmx")


@pytest.mark.parametrize(("kind", "file"), [("python", "my_kernels.py"), ("c", "my_kernels.c")])
def test_init_outlines_the_operations_that_are_named(kind, file):
    status, printed = run("init", kind, "-k", "topk", "-k", "kv_cache_write")
    outline = Path(file).read_text()
    assert (status, "--define oracle.ops" in printed) == (0, True)
    assert [name for name in oracle.ops.__all__ if f"{name}(" in outline] == ["topk", "kv_cache_write"]


def test_the_manual_has_each_signature():
    page = (Path(__file__).parents[3] / "docs" / "ops.md").read_text()
    for name in oracle.ops.__all__:
        assert f"`{name}({', '.join(getattr(oracle.ops, name).params)})`" in page
