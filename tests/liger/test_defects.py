"""What a check finds in Liger Kernel 0.8.7, each shown beside PyTorch with no comparison of the oracle's."""

import importlib
from pathlib import Path

import pytest
import torch
import torch.nn.functional as F


@pytest.fixture
def liger(monkeypatch):
    monkeypatch.setenv("LIGER", "0.8.7")
    monkeypatch.syspath_prepend(Path(__file__).parent)
    torch.manual_seed(0)
    return importlib.import_module("kernels")


def gradient(function, x, incoming=None):
    x = x.detach().requires_grad_()
    return torch.autograd.grad(function(x), x, incoming)[0]


def test_group_norm_gives_nan_where_the_mean_is_large(liger):
    x, weight, bias = 100 + 0.01 * torch.randn(4, 4, 64), torch.ones(4), torch.zeros(4)
    assert F.group_norm(x, 2, weight, bias).isfinite().all()
    assert liger.group_norm(x, 2, weight, bias, 1e-5).isnan().any()


def test_cross_entropy_returns_strided_logits_as_their_own_gradient(liger):
    """Its contiguous copy does not require a gradient, so the kernel computes none."""
    logits, target = torch.randn(2, 6)[:, ::2], torch.tensor([0, 1])
    assert torch.equal(gradient(lambda x: liger.cross_entropy(x, target, "mean"), logits), logits)


def test_cross_entropy_gives_nan_where_its_first_block_is_all_masked(liger):
    """The running maximum is still -inf after that block, and it subtracts that from itself."""
    logits, target = torch.zeros(1, 40_000), torch.tensor([39_999])
    logits[0, :35_000] = -torch.inf
    assert F.cross_entropy(logits, target).isfinite()
    assert liger.cross_entropy(logits, target, "mean").isnan()


def test_the_backward_pass_of_softmax_sums_in_bfloat16(liger):
    """The interpreter adds in order, so the error is larger here than in the tree of a GPU."""
    x, incoming = torch.randn(4096).bfloat16(), (1 + torch.randn(4096) / 10).bfloat16()
    exact = gradient(lambda x: x.softmax(-1), x.double(), incoming.double())
    ours, theirs = (gradient(each, x, incoming) - exact for each in (liger.softmax, lambda x: x.softmax(-1)))
    assert ours.norm() > 20 * theirs.norm()
