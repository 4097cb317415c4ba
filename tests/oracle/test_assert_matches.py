import copy
import re
import types

import numpy as np
import pytest

from oracle import UsageError, assert_matches

QUICK = {"time": 0.05}


@pytest.fixture
def torch():
    torch = pytest.importorskip("torch")
    torch.manual_seed(0)
    return torch


def data(*shape):
    return np.random.default_rng(0).normal(size=shape).astype(np.float32)


def softmax(x, axis=-1):
    weights = np.exp(x - x.max(axis, keepdims=True))
    return weights / weights.sum(axis, keepdims=True)


def failure_of(*args, **options):
    with pytest.raises(AssertionError) as caught:
        assert_matches(*args, **options)
    return str(caught.value)


def test_a_function_that_rounds_differently_matches():
    def mine(x, axis):
        weights = np.exp2((x - x.max(axis, keepdims=True)) * np.float32(np.log2(np.e)))
        return weights * (1 / weights.sum(axis, keepdims=True))

    assert_matches(mine, softmax, data(4, 37), 1, **QUICK)


def test_the_message_says_whether_the_given_arguments_fail():
    text = failure_of(lambda x: softmax(x) * np.float32(1.001), softmax, data(2, 3))
    assert text.startswith("the result of function differs from the reference's on the given arguments\n")
    assert "FAIL function  wrong value" in text


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_other_data_shows_what_the_given_data_hides():
    def no_maximum(x):
        return np.exp(x) / np.exp(x).sum(-1, keepdims=True)

    assert "other data (offset) in x, though not on the given" in failure_of(no_maximum, softmax, data(2, 3))


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_a_large_failing_call_can_be_pasted():
    def mine(x):
        return np.exp(x) / np.exp(x).sum(-1, keepdims=True)

    call = re.search(r"\n  (mine\(np\.full.*)", failure_of(mine, softmax, data(2, 2**15 + 1)))[1]
    assert np.isnan(eval(call)).all()


def test_other_layouts_show_a_stride_that_is_ignored():
    def as_dense(x):
        return softmax(x.ravel("K").reshape(x.shape))

    assert "a transposed view of x" in failure_of(as_dense, softmax, data(2, 3))
    assert_matches(as_dense, softmax, data(2, 3), declare="dense=true", **QUICK)


def test_integers_stay_as_given_and_the_reference_stays_finite():
    seen, index, x = [], np.array([2, 0, 2]), np.abs(data(3))
    mask = np.array([0, -np.inf, 0], np.float32)

    def reference(x, index, mask):
        return np.log(x)[index] + np.exp(mask)

    def mine(x, index, mask):
        seen.append((x.copy(), index.tolist(), mask[1], reference(x, index, mask)))
        return seen[-1][-1]

    with np.errstate(all="ignore"):
        assert_matches(mine, reference, x, index, mask)
    assert len({each[0].tobytes() for each in seen}) > 5
    assert all(each[1] == [2, 0, 2] and np.isfinite(each[3]).all() for each in seen)


def test_a_function_in_place_leaves_the_callers_array_alone():
    def relu(x):
        np.maximum(x, 0, out=x)

    x = np.abs(data(5))
    assert_matches(relu, relu, x, **QUICK)
    assert "other data" in failure_of(lambda x: None, relu, x)
    assert "the call changed x" in failure_of(lambda x: np.negative(x, out=x), lambda x: -x, x)
    assert np.array_equal(x, np.abs(data(5)))


def test_nested_arguments_and_results():
    def both(scale, pair, options):
        return {"sum": scale * (pair[0] + pair[1]), "top": pair[options["which"]].argmax()}

    arguments = 0.1, [data(4), data(4)[::-1]], {"which": 1, "unused": None}
    assert_matches(both, both, *arguments, **QUICK)
    assert "output 1" in failure_of(lambda *args: both(*args) | {"top": np.int64(9)}, both, *arguments)


def test_a_reference_may_work_in_float64_but_another_dtype_fails():
    assert_matches(softmax, lambda x: softmax(x.astype(np.float64)), data(5), **QUICK)
    assert "wrong dtype" in failure_of(lambda x: softmax(x).astype(np.float16), softmax, data(5))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((data(2), data(2)), "not their results"),
        ((abs, abs, 1.0), "needs a NumPy array or a PyTorch tensor"),
        ((abs, abs, np.ones(2, complex)), "x is complex128"),
        ((abs, lambda x: x[9], data(2)), "the reference failed with IndexError"),
        ((abs, lambda x: None, data(2)), "nothing to compare"),
        ((abs, lambda x: x + np.random.default_rng().random(), data(2)), "two results"),
    ],
)
def test_a_mistaken_call_is_no_assertion_error(arguments, message):
    with pytest.raises(UsageError, match=message):
        assert_matches(*arguments)


@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16"])
def test_modules_in_the_form_of_kernelbench(torch, dtype):
    class Model(torch.nn.Module):
        def __init__(self, features):
            super().__init__()
            self.linear, self.norm = torch.nn.Linear(features, 8), torch.nn.BatchNorm1d(8)

        def forward(self, x):
            return torch.nn.functional.gelu(self.norm(self.linear(x)))

    class ModelNew(Model):
        def __init__(self, features, gelu=torch.nn.functional.gelu):
            super().__init__(features)
            self.extension = types.ModuleType("extension")
            self.extension.gelu = gelu

        def forward(self, x):
            self.last = self.extension.gelu(self.norm(x @ self.linear.weight.T + self.linear.bias))
            return self.last

    def get_inputs():
        return [torch.rand(6, 16).to(getattr(torch, dtype))]

    def made(kind, *args):
        torch.manual_seed(0)
        return kind(16, *args).to(getattr(torch, dtype))

    new, model, inputs = made(ModelNew), made(Model), get_inputs()
    tensors = [*inputs, *new.state_dict().values(), *model.state_dict().values()]
    before, random_state = [each.clone() for each in tensors], torch.get_rng_state()
    assert_matches(new, model, *inputs, **QUICK)
    assert all(map(torch.equal, tensors, before))
    assert torch.equal(torch.get_rng_state(), random_state)
    assert not hasattr(new, "last")
    assert all(each.requires_grad and each.grad is None for each in model.parameters())
    assert "ModelNew differs" in failure_of(made(ModelNew, torch.relu), model, *inputs)


def test_an_argument_that_requires_a_gradient_gets_it_checked(torch):
    x, w = torch.randn(3, 4, requires_grad=True), torch.randn(4)
    assert_matches(lambda x, w: w * x * x, lambda x, w: x.square() * w, x, w, **QUICK)
    with pytest.warns(UserWarning, match="no gradient to check: it is forward-only"):
        assert_matches(lambda x, w: (x * w).detach(), torch.mul, x, w, **QUICK)
    text = failure_of(lambda x, w: w * x * x.detach(), lambda x, w: x.square() * w, x, w)
    assert text.startswith("the gradient of function differs")
    assert x.grad is None


def test_a_linear_layer_and_a_gelu_match_themselves_far_in_the_tail(torch):
    model = torch.nn.Sequential(torch.nn.Linear(1, 1, bias=False), torch.nn.GELU())
    torch.nn.init.constant_(model[0].weight, -2)
    assert_matches(model, model, torch.tensor([[2.0]]), **QUICK)


def test_a_module_that_checks_its_dtypes(torch):
    model, other, x = torch.nn.LSTM(2, 2), torch.nn.LSTM(2, 2), torch.rand(2, 1, 2)
    assert_matches(model, model, x, **QUICK)
    assert "LSTM differs" in failure_of(other, model, x)


@pytest.mark.parametrize("is_traced", [True, False])
def test_a_function_that_captures_such_a_module(torch, is_traced):
    model, x = torch.nn.GRU(2, 2), torch.rand(2, 1, 2)

    def reference(x):
        return model(x if is_traced else torch.fft.fft(x).real)[0]

    assert_matches(reference, reference, x, **QUICK)
    assert "function differs" in failure_of(lambda x: reference(x) * 1.01, reference, x)


def test_a_compiled_reference_shows_its_steps(torch):
    reference, x = torch.compile(lambda x: (x * x).sum(-1), backend="eager"), torch.randn(2, 9)
    assert_matches(lambda x: x.square().sum(-1), reference, x, **QUICK)
    assert "function differs" in failure_of(lambda x: x.square().sum(-1) * 1.00001, reference, x)


def test_the_gradients_of_the_weights_are_checked_with_those_of_the_arguments(torch):
    class Fused(torch.nn.Module):
        def __init__(self, model, share):
            super().__init__()
            self.w, self.b, self.norm = model[0].weight, model[0].bias, copy.deepcopy(model[1])
            self.share = share

        def forward(self, x):
            return self.norm(x @ self.w.T + self.share * self.b + (1 - self.share) * self.b.detach())

    model, x = torch.nn.Sequential(torch.nn.Linear(3, 4), torch.nn.LayerNorm(4)), torch.randn(5, 3)
    assert_matches(Fused(model, 0.5), model, x, **QUICK)
    assert_matches(Fused(model, 1), model, x.requires_grad_(), **QUICK)
    assert "the gradient of _0_bias" in failure_of(Fused(model, 0.5), model, x)
    assert all(each.grad is None for each in model.parameters())


def test_weights_that_are_all_alike_get_other_values(torch):
    class Skips(torch.nn.LayerNorm):
        def forward(self, x):
            return torch.nn.functional.layer_norm(x, x.shape[-1:])

    class Misplaces(Skips):
        def forward(self, x):
            return (super().forward(x) + self.bias) * self.weight

    class KeepsACopy(Skips):
        def __init__(self, size):
            super().__init__(size)
            self.folded = self.weight.detach().clone()

        def forward(self, x):
            return super().forward(x) * self.folded + self.bias

    model, x = torch.nn.LayerNorm(4), torch.randn(3, 4)
    busy = Skips(4)
    busy.config, busy.op = types.SimpleNamespace(eps=1e-5), torch.ops.aten.relu
    busy.register_buffer("unused", torch.arange(3.0))
    for wrong in Skips(4), Misplaces(4), busy:
        assert "all alike (weight, bias), though not on the given" in failure_of(wrong, model, x)
    with pytest.warns(UserWarning, match="the elements of weight are all alike"):
        assert_matches(KeepsACopy(4), model, x, **QUICK)
    assert model.weight.eq(1).all()


def test_the_statistics_that_a_module_updates_are_compared(torch):
    class Forgets(torch.nn.BatchNorm1d):
        def forward(self, x):
            return torch.nn.functional.batch_norm(x, None, None, self.weight, self.bias, True)

    class Compiled(torch.nn.BatchNorm1d):
        def __init__(self, size):
            super().__init__(size)
            self.compiled = lambda x: torch.nn.BatchNorm1d.forward(self, x)

        def forward(self, x):
            return self.compiled(x)

    model, x = torch.nn.BatchNorm1d(4), torch.randn(5, 4)
    assert "of the changed running_" in failure_of(Forgets(4), model, x)
    assert_matches(torch.nn.BatchNorm1d(4), model, x.requires_grad_(), **QUICK)
    with pytest.warns(UserWarning, match="could not be varied"):
        assert_matches(Compiled(4), model, x, **QUICK)


def test_a_module_may_have_any_buffer_and_run_in_inference_mode(torch):
    model = torch.nn.BatchNorm1d(4)
    model.register_buffer("quantized", torch.ones(4).to(torch.float8_e4m3fn))
    model.register_buffer("sparse", torch.eye(4).to_sparse())
    with torch.inference_mode():
        assert_matches(model, model, torch.randn(5, 4), **QUICK)


def test_what_a_module_keeps_between_calls_shows(torch):
    class Accumulates(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("workspace", torch.zeros(3))

        def forward(self, x):
            return self.workspace.add_(x).clone()

    assert "keeps between calls" in failure_of(Accumulates(), torch.nn.Identity(), torch.randn(3))
    assert_matches(Accumulates(), Accumulates(), torch.randn(3), **QUICK)


def test_a_reused_output_fails():
    out = np.empty(5, np.float32)
    assert "earlier result changed" in failure_of(lambda x: np.negative(x, out=out), lambda x: -x, data(5))


def test_a_patched_layer_gets_its_gradients_checked_even_on_integers(torch):
    model, indices = torch.nn.Embedding(3, 2), torch.tensor([1, 1, 2])
    patched = copy.deepcopy(model)
    patched.forward = types.MethodType(lambda self, at: 2 * self.weight[at] - self.weight.detach()[at], patched)
    assert "the gradient of Embedding differs" in failure_of(patched, model, indices)
    assert_matches(patched.eval(), model, indices, **QUICK)


@pytest.mark.parametrize("spoil", [lambda g: g.half().float(), lambda g: g.clamp(-10, 10)])
def test_the_incoming_gradient_may_be_tiny_or_large(torch, spoil):
    class Double(torch.autograd.Function):
        forward = staticmethod(lambda _, x: 2 * x)
        backward = staticmethod(lambda _, g: 2 * spoil(g.float()).to(g.dtype))

    x = torch.randn(9).bfloat16().requires_grad_()
    assert "the gradient of apply differs" in failure_of(Double.apply, lambda x: 2 * x, x)


@pytest.mark.parametrize("mode", ["bilinear", "bicubic"])
def test_an_interpolation_may_round_its_positions(torch, mode):
    def resize(x, corners=True):
        return torch.nn.functional.interpolate(x, (47, 61), mode=mode, align_corners=corners)

    x = torch.randn(1, 1, 32, 40, requires_grad=True)
    assert_matches(resize, resize, x, **QUICK)
    assert "on the given arguments\n" in failure_of(lambda x: resize(x, False), resize, x)


def test_topk_may_break_ties_either_way_and_a_stable_sort_may_not(torch):
    def last_first(x):
        values, indices = x.flip(-1).sort(descending=True, stable=True)
        return values[:2], (len(x) - 1 - indices)[:2]

    x = torch.tensor([1.0, 5, 5, 5, 0])
    assert_matches(last_first, lambda x: tuple(x.topk(2)), x, **QUICK)
    assert "differs" in failure_of(last_first, lambda x: [t[:2] for t in x.sort(descending=True, stable=True)], x)
    assert "differs" in failure_of(lambda x: (x.topk(2)[0], x.topk(2)[1] * 0), lambda x: tuple(x.topk(2)), x)


def test_a_reference_that_fails_in_its_own_dtype_is_pointed_out():
    def floored(x):
        return np.maximum(x, np.finfo(x.dtype).eps)

    assert "The reference fails there too" in failure_of(floored, floored, data(4))
    assert "The reference fails" not in failure_of(np.negative, np.positive, data(4))


def test_nothing_may_overflow_float16_inside_one_operator(torch):
    functional, x = torch.nn.functional, torch.full((1, 2, 4), 300.0).half()
    for function, reference in [
        (lambda x: x * x.square().mean(-1, keepdim=True).rsqrt(), lambda x: functional.rms_norm(x, [4], eps=0)),
        (lambda x: (x @ x.mT / 2).softmax(-1) @ x, lambda x: functional.scaled_dot_product_attention(x, x, x)),
        (lambda x: (x * 200).sum((1, 2), keepdim=True) / 8, lambda x: functional.avg_pool2d(x * 200, (2, 4))),
    ]:
        assert "on the given arguments\n" in failure_of(function, reference, x)


def test_a_silu_may_store_its_sigmoid(torch):
    assert_matches(lambda x: x * x.sigmoid(), torch.nn.functional.silu, torch.linspace(-20, 0, 99).half(), **QUICK)


def test_an_operator_with_no_rule_may_underflow_inside(torch):
    mish = torch.nn.functional.mish
    assert_matches(mish, mish, torch.linspace(-95, -85, 99, requires_grad=True), **QUICK)


def test_the_gradient_of_a_fused_attention_matches_itself_on_large_scores(torch):
    attention = torch.nn.functional.scaled_dot_product_attention
    assert_matches(attention, attention, *(500 * torch.randn(3, 1, 2, 16, 8)).requires_grad_(), **QUICK)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_no_data_is_tried_on_which_the_reference_itself_overflows():
    def no_maximum(x):
        return np.exp(x) / np.exp(x).sum(-1, keepdims=True)

    assert_matches(no_maximum, no_maximum, data(2, 3), **QUICK)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_given_elements_that_could_not_have_failed_are_pointed_out():
    with pytest.warns(UserWarning, match="1 of the result's elements could not have failed"):
        assert_matches(lambda x: x * x / x, lambda x: x * x / x, np.float16([1, 300]), **QUICK)


def test_a_wrong_number_does_not_shrink_to_an_overflow():
    with np.errstate(all="ignore"):
        text = failure_of(lambda x: (np.exp(2 * x) - 1) / (np.exp(2 * x) + 1), np.tanh, data(4, 64) / 100)
    assert "got nan" not in text


def test_a_stock_layer_is_not_blamed_for_the_gradients_of_its_weights(torch):
    """On a CPU, PyTorch sums them in bfloat16."""
    model = torch.nn.LayerNorm(4).bfloat16()
    assert_matches(model, model, torch.randn(64, 4).bfloat16().requires_grad_(), **QUICK)


@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16"])
def test_a_deep_model_matches_itself_and_not_one_that_drops_terms(torch, dtype):
    blocks = (layer for _ in range(4) for layer in (torch.nn.Linear(64, 64), torch.nn.LayerNorm(64), torch.nn.GELU()))
    model, x = torch.nn.Sequential(*blocks).to(getattr(torch, dtype)), torch.randn(16, 64).to(getattr(torch, dtype))
    assert_matches(model, model, x, **QUICK)
    assert "on the given arguments\n" in failure_of(lambda x: model(x * (torch.arange(64) < 60)), model, x)


def test_a_bound_that_would_let_zeros_pass_is_no_pass():
    def chaotic(x):
        for _ in range(12):
            x = np.sin(100 * x + 1)
        return x

    assert "even a result of zeros might pass" in failure_of(np.zeros_like, chaotic, data(8), **QUICK)


def test_a_long_sum_may_run_in_order_and_may_not_drop_terms():
    x = np.abs(data(2**19))
    assert_matches(lambda x: np.cumsum(x * x)[-1], lambda x: (x * x).sum(), x, **QUICK)
    assert "differs" in failure_of(lambda x: (x * x)[: -(2**11)].sum(), lambda x: (x * x).sum(), x)


def test_a_long_tensor_shrinks_to_the_value_that_matters():
    x = data(100, 64)
    x[50, 3] = 7.5
    assert "np.array([0.0, 7.5, 0.0], np.float32)" in failure_of(lambda x: x + (x == 7.5), lambda x: x + 0, x)


def test_a_variance_in_one_pass_fails():
    def one_pass(x):
        return (x * x).mean(-1) - x.mean(-1) ** 2

    assert "though not on the given" in failure_of(one_pass, lambda x: x.var(-1), data(2, 300))
    assert "though not on the given" in failure_of(one_pass, lambda x: x.var(-1), data(2, 4096))
