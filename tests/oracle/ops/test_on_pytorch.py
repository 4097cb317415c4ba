"""PyTorch's own kernels pass, with their gradients."""

import pytest

import oracle
from oracle import ops


def check(name, **options):
    pytest.importorskip("torch")
    from oracle.targets.frameworks import torch_catalogue

    function, kernel = getattr(torch_catalogue, name), getattr(ops, name)
    return oracle.check(function, kernel, declare="framework=torch", seed=1, save=None, **options)


def test_a_whole_check_passes():
    report = check("rms_norm")
    assert report.ok, report
    assert [result.kernel for result in report.results] == ["rms_norm", "rms_norm_grad"]


@pytest.mark.parametrize("name", ["topk", "linear", "rope", "kv_cache_write", "w4a16_matmul", "quantize_int8"])
def test_a_short_check_passes(name):
    report = check(name, sweeps=False, cases=40)
    assert report.ok, report


def test_the_gradient_of_silu_may_be_that_of_its_formula(tmp_path):
    """Near the root of the derivative, its two terms cancel and their roundings do not."""
    torch = pytest.importorskip("torch")
    x = torch.linspace(-1.4, -1.2, 27).repeat(100).bfloat16()
    incoming = torch.linspace(1, 2, len(x)).bfloat16()
    pytest.importorskip("safetensors.torch").save_file(
        {"x": x, "grad_out": incoming}, file := tmp_path / "x.safetensors"
    )
    report = oracle.check(
        lambda x: x * (1 / (1 + (-x).exp())), ops.silu.grad, declare="framework=torch", inputs=file, save=None
    )
    assert report.ok, report


def test_a_hook_that_reads_results_need_not_detach_them():
    torch = pytest.importorskip("torch")
    declare = oracle.Declaration(dtypes=["float32"], convert=torch.from_numpy, read=lambda tensor: tensor.numpy())
    report = oracle.check(lambda x: x.sum(-1), ops.sum, declare=declare, seed=1, sweeps=False, cases=40, save=None)
    assert report.ok, report
