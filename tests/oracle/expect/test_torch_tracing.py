"""PyTorch references: each is traced to the same value, accepts what PyTorch gives in three dtypes, and stays sharp."""

import numpy as np
import pytest

import oracle
from oracle.expect import error_model, rounding
from tests.oracle.expect.judging import BF16, F16, F32, MIXED, case_of, expected, normal, passes, verdict_of
from tests.oracle.expect.test_precision import attention

torch = pytest.importorskip("torch")
functional = torch.nn.functional
LABELS = torch.tensor([3, 0, -100, 3, 7, 1])
INDEX = LABELS.abs() % 6


def run(function, *arrays):
    from oracle.expect.torch_arrays import to_numpy, to_torch

    result = function(*(to_torch(each.copy()) for each in arrays))
    return [to_numpy(each) for each in (result if isinstance(result, tuple) else [result])]


def heads(x):
    return x.view(1, 6, 2, 12).transpose(1, 2)


def in_place(a, b):
    a = a.clone()
    a[:, :10].mul_(b[:, :10])
    a[a < 0] = 0.1
    out = torch.zeros(6, 24, dtype=a.dtype)
    out[1:] += a[:-1].exp()
    return out


def llama_norm(a, b):
    wide = a.to(torch.float32)
    return b[0] * (wide * torch.rsqrt(wide.pow(2).mean(-1, keepdim=True) + 1e-6)).to(a.dtype)


def routed(a, b):
    weights, experts = torch.softmax(a, -1).topk(2)
    return torch.zeros_like(a).scatter(1, experts, weights / weights.sum(-1, keepdim=True)) * b


FUNCTIONS = [
    in_place,
    llama_norm,
    routed,
    lambda a, b: functional.gelu(functional.linear(a, b, b[:, 0])),
    lambda a, b: functional.gelu(a, approximate="tanh") * b,
    lambda a, b: functional.silu(a) * b + torch.sigmoid(a) * torch.tanh(b),
    lambda a, b: functional.relu(a * b) + functional.softplus(a) + functional.leaky_relu(b),
    lambda a, b: functional.mish(a) * functional.elu(b),
    lambda a, b: functional.layer_norm(a, (24,), b[0], b[1]),
    lambda a, b: functional.rms_norm(a, (24,), b[0], 1e-6),
    lambda a, b: functional.group_norm(a.view(2, 6, 12), 3, b[0, :6], b[1, :6]),
    lambda a, b: (a * b).masked_fill(torch.eye(6, 24) > 0, torch.finfo(a.dtype).min).softmax(-1),
    lambda a, b: (a * b + torch.full((6, 24), torch.finfo(a.dtype).min, dtype=a.dtype).triu(1)).softmax(-1),
    lambda a, b: functional.normalize(a * b),
    lambda a, b: functional.glu(a * b),
    lambda a, b: functional.scaled_dot_product_attention(heads(a), heads(b), heads(a + b)),
    lambda a, b: functional.scaled_dot_product_attention(heads(a), heads(b), heads(b), is_causal=True),
    lambda a, b: functional.cross_entropy(a * b, LABELS),
    lambda a, b: functional.cross_entropy(a * b, LABELS, b[0].detach().abs(), reduction="none", label_smoothing=0.1),
    lambda a, b: functional.kl_div(a.log_softmax(-1), b.softmax(-1), reduction="none"),
    lambda a, b: functional.mse_loss(a, b) + functional.l1_loss(a, b),
    lambda a, b: functional.binary_cross_entropy_with_logits(a, b.detach().sigmoid()) * b[0, 0],
    lambda a, b: functional.conv2d(a.view(1, 4, 6, 6), b.view(4, 4, 3, 3), b[0, :4], 2, 1),
    lambda a, b: functional.conv_transpose1d(a.view(1, 4, 36), b.view(4, 4, 9), stride=2),
    lambda a, b: functional.max_pool2d(a.view(1, 4, 6, 6), 2) * b[0, 0],
    lambda a, b: functional.embedding(INDEX, a) * b + a.index_add(0, INDEX, b, alpha=2),
    lambda a, b: a[INDEX] * b.gather(0, INDEX[:, None].expand(6, 24)) + b.repeat_interleave(2, 0)[:6],
    lambda a, b: torch.cat([-a[:, 12:], a[:, :12]], -1) * torch.cos(torch.arange(24) / 7).to(a.dtype) + b,
    lambda a, b: torch.einsum("ij,kj->ik", a, b).tril().cumsum(-1),
    lambda a, b: a.var(-1) + (a * b).std(-1) + (a * b).logsumexp(-1) + a.amax(-1) + b.max(-1).values,
    lambda a, b: functional.pad(a * b, (1, 2), value=3).sort().values.clamp(-1, 4).masked_fill(torch.eye(6, 27) > 0, 1),
    lambda a, b: torch.lerp(a, b, 0.3) + torch.addcmul(a, a, b, value=2) + torch.where(a > 0, a, b),
]
UNRULED = [
    lambda a, b: (
        torch.view_as_real(torch.view_as_complex(a.float().view(6, 12, 2)) * (0.6 + 0.8j)).view(6, 24).type_as(a) * b
    ),
    lambda a, b: functional.interpolate(a.view(1, 4, 6, 6), size=(7, 9), mode="bilinear") * b[0, 0],
    lambda a, b: functional.smooth_l1_loss(a, b),
    lambda a, b: functional.avg_pool2d(a.view(1, 4, 6, 6), 3, 2, 1) * b[0, 0],
    lambda a, b: functional.batch_norm(a, None, None, b[0], b[1], training=True),
]


def gradient(function):
    def backward(a, b):
        a, b = a.requires_grad_(), b.requires_grad_()
        out = function(a, b)
        incoming = ((torch.arange(out.numel()) * 5 % 7 + 1) / 4).view(out.shape).to(out.dtype)
        return torch.autograd.grad(out, (a, b), incoming)

    return backward


def check(function, dtype):
    a, b = normal(6, 24, dtype=dtype), normal(6, 24, dtype=dtype, seed=1)
    got = run(function, a, b)
    case = case_of(function, a, b, compare=MIXED, framework="torch", returns=[dtype] * len(got))
    assert passes(case, *got)
    if dtype == F32:
        for at, exact in enumerate(run(function, a.astype(float), b.astype(float))):
            np.testing.assert_allclose(expected(case, at), exact, 1e-5, 1e-5)
    return verdict_of(case, *got).sharpness


@pytest.mark.parametrize("dtype", [F32, F16, BF16])
@pytest.mark.parametrize("function", FUNCTIONS)
def test_an_operator_with_a_rule(function, dtype, monkeypatch):
    monkeypatch.setattr(rounding, "_untraced", lambda *_: pytest.fail("it was not traced"))
    assert check(function, dtype) < {F32: 2e-5, F16: 0.01, BF16: 0.08}[dtype]
    assert check(gradient(function), dtype) < {F32: 1e-4, F16: 0.025, BF16: 0.2}[dtype]


@pytest.mark.parametrize("function", UNRULED)
def test_an_operator_without_one(function):
    for each in (function, gradient(function)):
        assert check(each, F32) < 1e-3
        assert check(each, BF16) < 1


def test_fused_attention_is_as_sharp_as_its_numpy_twin(monkeypatch):
    monkeypatch.setattr(error_model, "probed", lambda *_: pytest.fail("it was probed"))
    q, k, v = (normal(1, 2, 256, 64, dtype=BF16, seed=seed) for seed in range(3))
    fused = lambda q, k, v: functional.scaled_dot_product_attention(q, k, v)  # noqa: E731
    cases = case_of(fused, q, k, v, compare=MIXED, framework="torch"), case_of(attention, q, k, v, compare=MIXED)
    ours, twin = (verdict_of(case, *run(fused, q, k, v)).sharpness for case in cases)
    assert ours < min(1.2 * twin, 0.03)


def test_a_module_keeps_its_state_and_passes_against_itself():
    module = torch.nn.Sequential(
        torch.nn.Linear(1, 1), torch.nn.GELU(), torch.nn.PReLU(), torch.nn.BatchNorm1d(1).eval()
    )
    torch.nn.init.constant_(module[0].weight, -2)
    before, x = {name: each.clone() for name, each in module.state_dict().items()}, F32([[2], [1]])
    case = case_of(lambda x: module(x), x, framework="torch")
    assert passes(case, *run(module, x))
    assert not passes(case, expected(case) * 1.01)
    assert all(torch.equal(each, module.state_dict()[name]) for name, each in before.items())


def test_a_cast_to_the_inputs_dtype_is_a_place_to_round():
    a, b = normal(6, 24, dtype=BF16), normal(6, 24, dtype=BF16, seed=1)
    assert passes(case_of(llama_norm, a, b, framework="torch"), *run(llama_norm, a, b))


@pytest.mark.parametrize("dtype", [F32, BF16])
def test_a_default_eps_is_that_of_the_real_dtype(dtype):
    x, norm = normal(2, 24, dtype=dtype, scale=1e-4), torch.nn.RMSNorm(24, elementwise_affine=False)
    assert passes(case_of(lambda x: norm(x), x, compare=MIXED, framework="torch"), *run(norm, x))


def test_an_exact_reference_gets_the_real_dtypes():
    x = normal(5, dtype=BF16)
    case = case_of(lambda x: x * x + x, x, compare=oracle.Exact(), framework="torch")
    assert passes(case, x * x + x)


@pytest.mark.parametrize("reference", [lambda x: torch.softmax(x, -1), lambda x: x.float(), lambda x: x.sum(dim=0)])
def test_a_reference_that_is_not_declared_as_pytorchs_is_told_so(reference):
    with pytest.raises(oracle.UsageError, match='add `framework="torch"`'):
        case_of(reference, normal(3))
