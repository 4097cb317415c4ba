import pytest

import oracle
from tests.wrong import KERNELS


@pytest.mark.parametrize("kernel", KERNELS)
def test_fast_passes_the_default_check(kernel):
    report = oracle.check("fast", kernel, seed=1, save=None)
    assert report.ok, report
