import pytest

from tests.proof.baseline import examples_needed
from tests.proof.catching import cases_needed, specimens_of
from tests.wrong import KERNELS


@pytest.mark.parametrize("kernel", KERNELS)
def test_the_default_check_catches_every_wrong_kernel_and_blames_no_right_one(kernel):
    needed = cases_needed(kernel, seed=1)
    assert {s.name for s, count in needed.items() if count} == {s.name for s in needed if s.kind != "unusual"}


@pytest.mark.parametrize("kernel", KERNELS)
def test_the_baseline_catches_something_of_each_kernel(kernel):
    assert any(examples_needed(kernel, specimens_of(kernel), seed=1, examples=100).values())
