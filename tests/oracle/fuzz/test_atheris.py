import shutil
from pathlib import Path

import pytest

import oracle


@pytest.mark.frameworks
def test_the_example_finds_a_needle_that_check_misses(folder, launch):
    shutil.copytree(Path(__file__).parents[3] / "docs" / "examples" / "atheris", folder, dirs_exist_ok=True)
    assert oracle.check("needle.py", seed=1, sweeps=False).ok
    printed = launch("fuzz_port.py", "-seed=1", "-runs=300000", "-len_control=0").communicate()[0]
    assert "FAIL bitwise_not" in printed
    assert oracle.load(".kernel-oracle")[0].args[0].ravel().tolist() == [0x1F2E3D4C]
