from dataclasses import replace
from random import Random
from types import SimpleNamespace

import numpy as np
import pytest

import oracle
from oracle.expect.earlier import repetitions
from oracle.expect.solve import solve
from oracle.kernels.registry import KERNELS
from oracle.model.case import Call
from oracle.model.tensor import Alias, Layout, Tensor
from oracle.run.kernel_run import KernelRun
from oracle.run.options import Options
from oracle.run.session import started
from tests.proof.pasting import fails_when_pasted
from tests.wrong import CROSSINGS, WRONG, right
from tests.wrong.tricks import remember

pytestmark = pytest.mark.usefixtures("folder")
ZOO = {specimen.name: specimen for specimen in WRONG + CROSSINGS}


def failures(kernel, function, **options):
    """On random cases alone, which is quick. `tests.proof.reports` runs whole checks."""
    quick = {"seed": 1, "cases": 400, "sweeps": False}
    return oracle.check(SimpleNamespace(**{kernel: function}), **quick | options).failures


def mul_call(dtype, x, low, high, layout=None):
    x, y = Tensor.of(np.array(x, dtype), layout or Layout()), Tensor.of(np.full(len(x), 3, dtype))
    return Call(KERNELS["mul"], (x, y, *(Tensor.of(np.array(bound, dtype)) for bound in (low, high))))


IN_EACH_CLASS = ("int32", [1, 2, 3], -99, 99), ("float32", [1, 2, 3], 5, -5), ("int32", [1, 2**30, 3], -99, 99)


@np.errstate(all="ignore")
def result_on(calls, function):
    with started([function], Options.of([calls[0].kernel.name])) as session:
        run = KernelRun(*session.executors(calls[0].kernel))
        run.feed(*map(solve, calls))
        return run.result(shrink=True)


def failures_on(calls, function):
    return result_on(calls, function).failures


def of_specimen(name, **options):
    return failures(ZOO[name].kernel, ZOO[name].function, **options)


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("fill_runs_into_next_row", "the offset runs into the next row"),
        ("crop_odd_word", "the tail after the last whole vector"),
        ("not_row_pitch", "strides are ignored"),
        ("affine_body_flushes", "subnormals are flushed"),
        ("mul_upper_bound_first", "the upper bound is applied first"),
    ],
)
def test_one_fault_is_reported_once_with_its_cause(name, cause):
    (failure,) = of_specimen(name)
    assert cause in failure.cause


def fill_call(x, value=9.0, offset=0, layout=None):
    return Call(KERNELS["fill_diagonal"], (Tensor.of(x, layout or Layout()), value, offset, False))


def counting(*shape, dtype="float32"):
    return np.arange(1, np.prod(shape) + 1).reshape(shape).astype(dtype)


def test_an_inherited_erratum_is_named():
    calls = [fill_call(counting(n, n, dtype="float16"), 2.0**-power) for n in (2, 5) for power in (1, 80, 85)]
    (failure,) = failures_on(calls, ZOO["fill_half_tiny"].function)
    assert "erratum fill-half-tiny is inherited" in failure.cause


@pytest.mark.parametrize(
    "name",
    ["fill_wraps_once", "fill_in_place", "affine_scale_rank_unchecked", "affine_unknown_layout", "and_bool_masks"],
)
def test_one_fault_is_reported_once_without_a_cause_that_only_looks_right(name):
    (failure,) = of_specimen(name)
    assert failure.cause is None


@pytest.mark.parametrize("name", ["left_promoted_count_masked", "left_count_in_int32", "and_scalar_immediate"])
def test_a_replay_names_the_cause_that_the_check_named(name):
    target = SimpleNamespace(**{ZOO[name].kernel: ZOO[name].function})
    failure = oracle.check(target, seed=1, cases=200, sweeps=False).failures[0]
    assert [again.cause for again in oracle.replay(target, failure.file).failures] == [failure.cause]


def test_what_the_failing_cases_have_in_common_holds_for_the_minimal_one():
    calls = [
        Call(KERNELS["affine_channel"], (*map(Tensor.of, (x, x[0, :, 0] * 0 + 1, x[0, :, 0] * 0)), "NCHW"))
        for dtype in ("float32", "float64")
        for size in range(1, 12)
        for x in (np.full((1, 1, size), value, dtype) for value in (1.5, 2.0**-140))
    ]
    (failure,) = failures_on(calls, ZOO["affine_body_flushes"].function)
    assert failure.common == ["float32", "subnormal", "of 4 elements or more"]


def test_an_accepted_input_comes_with_the_rule_that_it_breaks():
    assert "the reference says: scale" in str(of_specimen("affine_scale_rank_unchecked")[0])


def test_a_quirk_and_a_wrong_value_hide_neither_the_other():
    def mul(x, y, low, high):
        out = right.mul(x, y, low, high)
        return out + x.dtype.type(3) if x.dtype == np.int32 or low > high else out

    found = failures_on([mul_call(*values) for values in IN_EACH_CLASS[:2]], mul)
    assert sorted(failure.kind for failure in found) == ["ordinary", "quirk"]


def test_faults_with_one_symptom_are_told_apart_by_their_triggers():
    def bitwise_xor(x, y):
        out = right.bitwise_xor(x, y)
        if x.dtype == np.int16 and any(stride < 0 for stride in x.strides):
            return out * np.int16(3)
        return out * np.int64(5) if x.dtype == np.int64 and x.size > 1 and not y.ndim else out

    calls = [
        Call(
            KERNELS["bitwise_xor"], (Tensor.of(counting(n, dtype=dtype), layout), Tensor.of(np.full(shape, 77, dtype)))
        )
        for dtype in ("int8", "int16", "int64")
        for n in (3, 20)
        for layout in (Layout(), Layout((-1,)))
        for shape in ((), (n,))
    ]
    found = failures_on(calls, bitwise_xor)
    assert sorted(("strided" in failure.tags, "int16" in failure.tags) for failure in found) == [(0, 0), (1, 1)]


def test_shrinking_keeps_the_class_and_what_was_asked_for():
    (failure,) = failures("mul", lambda x, y, low, high: x * 0 + 3, only="crossed-bounds+int32", skip="erratum")
    assert failure.kind == "quirk"
    assert {"crossed-bounds", "int32"} <= set(failure.tags)


def test_a_fault_that_does_not_come_back_is_said_to_be_flaky():
    calls = iter(range(10**9))
    (failure,) = failures("bitwise_not", lambda x: None if next(calls) == 5 else ~x, cases=20)
    assert "did not fail again" in str(failure)


def zero_tail(out):
    flat = out.reshape(-1)
    flat[len(flat) // 8 * 8 :] *= len(flat) < 8
    return out


def narrowed(x, shape, offsets):
    out = right.crop(x, shape, offsets)
    return out.astype(np.int32).astype(np.int64) if x.dtype == np.int64 else out


def nan_to_upper_bound(x, y, low, high):
    return np.where(np.isnan(x * y), high, right.mul(x, y, low, high))


def unsigned_zero(x, y, low, high):
    return np.asarray(right.mul(x, y, low, high) + x.dtype.type(0))


@pytest.mark.parametrize(
    ("kernel", "function", "cause"),
    [
        ("crop", narrowed, "the data is narrowed to 32 bits"),
        ("mul", nan_to_upper_bound, "the clamp turns NaN into the upper bound"),
        ("mul", unsigned_zero, "a zero has the wrong sign"),
        ("mul", lambda *args: np.zeros_like(right.mul(*args)), "the result is all zeros"),
    ],
)
@np.errstate(all="ignore")
def test_the_cause_explains_all_failing_cases(kernel, function, cause):
    (failure,) = failures(kernel, function)
    assert cause in failure.cause


def test_a_shortcut_is_not_taken_for_a_formula_that_does_the_same_there():
    shapes = [(rows, rows + more) for rows in range(1, 5) for more in (1, 2, 7)]
    tensors = [counting(*shape, dtype=dtype) for shape in shapes for dtype in ("float32", "float64", "int32", "int64")]
    calls = [fill_call(x, 99.0, offset) for x in tensors for offset in range(x.shape[1])]
    assert [f.cause for f in failures_on(calls, ZOO["fill_offset_against_rows"].function)] == [
        "x is returned unchanged"
    ]

    views = [Tensor.of(counting(n, dtype="int8") - 5) for n in range(2, 30)]
    calls = [Call(KERNELS["bitwise_right_shift"], (x, replace(x, alias=Alias(0)), True)) for x in views]
    assert [f.cause for f in failures_on(calls, ZOO["right_by_itself_zero"].function)] == ["the result is all zeros"]


def test_a_missing_check_is_not_taken_for_a_formula():
    def lenient(x, value, offset, wrap):
        if x.shape != (1, 1) or offset or value != 2.0**64:
            return right.fill_diagonal(x, value, offset, wrap)
        return np.full((1, 1), value).astype(x.dtype)

    np.savez("given.npz", x=np.zeros((1, 1), np.uint64), value=2.0**64, offset=0, wrap=False)
    with np.errstate(all="ignore"):
        (failure,) = failures("fill_diagonal", lenient, inputs="given.npz", only="uint64")
    assert failure.symptom == "bad input accepted"
    assert "offset" not in (failure.cause or "")


def test_faults_that_share_a_trigger_keep_their_own_failures_and_causes():
    def by_a_mask(x, value, offset, wrap):
        """It quiets a NaN, fills the textbook's diagonal, and casts any value."""
        return np.where(np.eye(*x.shape, k=offset, dtype=bool), np.float32(value).astype(x.dtype), x * x.dtype.type(1))

    signalling = np.uint32([[0x7F800001] * 3] * 2).view(np.float32)
    calls = [fill_call(signalling, offset=offset) for offset in (0, 1)]
    calls += [fill_call(signalling[:1, :1], offset=1), fill_call(counting(3, 2), offset=-1)]
    calls += [fill_call(counting(2, 2, dtype="int32"), value) for value in (np.nan, 1e30)]
    assert sorted((f.symptom, f.cause or "") for f in failures_on(calls, by_a_mask)) == [
        ("bad input accepted", ""),
        ("wrong value", "a copied NaN changes its bits"),
        ("wrong value", "it fills the textbook's diagonal, not upstream's"),
    ]


def test_a_formula_that_fits_by_chance_is_not_blamed_for_a_layout():
    calls = [
        fill_call(counting(n, n), offset=offset, layout=Layout((1, n))) for n in (2, 3, 6) for offset in (-1, 0, 1)
    ]
    (failure,) = failures_on(calls, ZOO["fill_in_memory_order"].function)
    assert "offset" not in (failure.cause or "")


def test_an_error_in_every_class_is_one_failure():
    def mul(x, *others):
        if any(stride < 0 for stride in x.strides):
            raise ValueError("negative strides are not supported")
        return right.mul(x, *others)

    calls = [mul_call(*values, layout=layout) for values in IN_EACH_CLASS for layout in (Layout(), Layout((-1,)))]
    (failure,) = failures_on(calls, mul)
    assert (failure.kind, list(failure.counts)) == ("ordinary", ["ordinary", "quirk", "erratum"])


@pytest.mark.parametrize("name", ["affine_cached_axis", "crop_compiled_offsets", "mul_cached_upper_bound"])
def test_a_cache_of_the_last_call_is_shrunk_with_its_earlier_calls_though_the_target_cannot_restart(name):
    (failure,) = of_specimen(name, sweeps=True, exitfirst=True, save="saved")
    assert "repeat" in failure.tags
    assert oracle.load(failure.file)[0].args[0].size <= 4
    assert fails_when_pasted(ZOO[name], failure)


@pytest.mark.parametrize("bounds", [(-1, 1), (0, 0)])
@pytest.mark.parametrize("kept", [0, 1])
def test_a_stale_bound_fails_again_whichever_it_is_and_also_where_the_bounds_are_equal(kept, bounds):
    cache, x = {}, Tensor.of(np.float32([-90, 90]))

    def mul(x, y, *bounds):
        return right.mul(x, y, *remember(cache, (x.shape, bounds[kept].tobytes()), lambda: bounds))

    case = solve(Call(KERNELS["mul"], (x, Tensor.of(np.ones(2, "f4")), *(Tensor.of(np.float32(b)) for b in bounds))))
    results = []
    for repeated in map(oracle.Case, repetitions(case)):
        cache.clear()
        results.append(repeated.run(mul).tolist())
    assert any(result != [*bounds] for result in results)


def test_a_leak_is_one_failure():
    calls = iter(range(1, 10**9))

    def mul(*args):
        if next(calls) % 97 == 0:
            raise MemoryError
        return right.mul(*args)

    with np.errstate(all="ignore"):
        (failure,) = failures("mul", mul)
    assert failure.symptom == "out of memory"


# Each takes the arguments of `mul` and a result, and spoils it for one reason.
MISTAKES = {
    "strided": lambda x, y, low, high, out: out + 1 if x.size > 1 and min(x.strides) < 0 else out,
    "nan": lambda x, y, low, high, out: np.where(np.isnan(x), x.dtype.type(7), out),
    "crossed-bounds": lambda x, y, low, high, out: np.where((low > high) & (out == out), low, out),
    "tail": lambda x, y, low, high, out: zero_tail(out.copy()),
}


@pytest.mark.parametrize("seed", range(6))
@np.errstate(all="ignore")
def test_each_of_any_mistakes_is_one_failure_and_every_failing_case_is_counted_once(seed):
    chosen = Random(seed).sample(sorted(MISTAKES), 1 + seed % 3)

    def mul(*args):
        out = right.mul(*args)
        for name in chosen:
            out = np.asarray(MISTAKES[name](*args, out)).astype(out.dtype)
        return out

    calls = [
        mul_call(dtype, [*range(1, size), first][::-1], *bounds, layout)
        for dtype, first in (("int32", 1), ("float32", 1), ("float32", np.nan))
        for size in (1, 3, 8, 11, 29)
        for bounds in ((-99, 99), (5, -5))
        for layout in (Layout(), Layout((-1,)))
    ]
    result = result_on(Random(seed).sample(calls, len(calls)), mul)
    needs = [{*failure.tags} & {*MISTAKES} or {"tail"} for failure in result.failures]
    assert sorted(name for names in needs for name in names) == sorted(chosen)
    assert sum(count for failure in result.failures for count in failure.counts.values()) == result.total("failed")
