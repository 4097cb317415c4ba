"""The contract in the report: where it comes from, what it leaves unchecked, and the keys that it lacks."""

from types import SimpleNamespace

import numpy as np
import pytest

import oracle
from reference import repaired

pytestmark = pytest.mark.usefixtures("folder")


def check(target, kernel="bitwise_xor", **options):
    return oracle.check(target, kernel, **{"seed": 1, "cases": 80, "sweeps": False} | options)


def flat(report):
    return " ".join(str(report).split())


def no_negative_strides(x, y):
    if min(x.strides + y.strides, default=0) < 0:
        raise ValueError("negative strides")
    return x ^ y


def lenient(x, y):
    try:
        return x ^ y
    except ValueError:
        return x.copy()


@pytest.mark.parametrize(
    ("port", "key"),
    [
        (lenient, "validates=false"),
        (no_negative_strides, "dense=true"),
        (lambda x, y: x ^ y if x.size and y.size else x.max() + y.max(), "empty=false"),
        (lambda x, y, *, out: np.bitwise_xor(x, y, out=out), "out=true"),
    ],
)
def test_a_missing_key_is_suggested_and_then_printed(port, key):
    assert f"`--declare {key}`, or `{key.replace('=', ' = ')}` under [tool" in str(check(port, cases=200).failures[0])
    report = check(port, declare=key)
    assert report.ok
    assert f"Contract: {key}" in str(report)


def test_a_target_that_wants_pytorchs_tensors_is_told_how_to_get_them():
    pytest.importorskip("torch")
    text = str(check(lambda x: x.bitwise_not(), "bitwise_not", declare="dtypes=int32", cases=20).failures[0])
    assert '`--declare framework=torch`, or `framework = "torch"` under' in text


def test_the_line_that_replays_a_failure_of_the_catalogue_runs():
    def mine(x):
        return x

    again = check(mine, oracle.ops.softmax, exitfirst=True, save="saved").failures[0].again
    assert eval(again, {"oracle": oracle, "mine": mine}).failures


def test_a_table_for_a_missing_file_of_the_same_name_gets_a_warning(write):
    write("pyproject.toml", '[tool.kernel-oracle.targets."mine.py"]\nin-place = ["x"]')
    target = write("ports/mine.py", "from numpy import bitwise_xor")
    assert 'targets."mine.py"] is not used' in flat(check(target, cases=5))
    write("mine.py", "")
    assert "WARNING" not in flat(check(target, cases=5))


def test_the_reads_that_alignment_hides_are_not_claimed():
    assert "next multiple of 32 bytes" in flat(check(np.bitwise_xor, declare=["align=32", "over-read=0"], cases=5))


def test_a_call_through_convert_fails_when_pasted_as_its_note_says():
    class Own:
        def __init__(self, array):
            self.values = array

    def bitwise_xor(x, y):
        return x.values | y.values

    names = {"np": np, "oracle": oracle, "bitwise_xor": bitwise_xor, "DECLARATION": oracle.Declaration(convert=Own)}
    (failure,) = check(bitwise_xor, declare=names["DECLARATION"]).failures
    exec(*(note.partition("run ")[2] for note in failure.notes if "convert" in note), names)
    assert (eval(failure.call, names) != oracle.load(failure.file)[0].expected).any()


def test_no_key_is_suggested_for_a_plain_mistake():
    assert "--declare" not in str(check(np.bitwise_or).failures[0])


def test_the_places_of_a_contract_merge_key_by_key(write, command):
    write("pyproject.toml", """
        [tool.kernel-oracle.targets."./ports/mine.py"]
        align = 16
        over-read = 8
        allow = ["signed-zero"]
        [tool.kernel-oracle.targets."./ports/mine.py".bitwise_not]
        align = 32
        in-place = ["x"]
        [tool.kernel-oracle.targets."other.py"]
        empty = false
    """)  # fmt: skip
    write("ports/mine.py", """
        import oracle
        DECLARATION = oracle.Declaration(dtypes={"bitwise_or": ["int8"]}, align=8, validates=False, allow=["ulp=1"])
        from numpy import bitwise_not, bitwise_or
    """)  # fmt: skip
    flags = "--cases", 80, "--no-sweeps", "--seed", 1, "--declare", "over-read=4", "--declare", "bitwise_or.ranks=1,2"
    status, printed = command("check", "ports/mine.py", *flags)
    assert status == 0
    for line in (
        "Contract of bitwise_or: dtypes=int8 ranks=1,2 align=16 over-read=4 validates=false allow=ulp=1,signed-zero",
        "Contract of bitwise_not: align=32 over-read=4 in-place=x validates=false allow=ulp=1,signed-zero",
    ):
        assert line in printed


@pytest.mark.parametrize(
    ("declare", "message"),
    [
        ("alignment=32", "unknown key 'alignment'; did you mean align"),
        ("align=24", "align is '24'; it must be a power of two"),
        ("over-read=-1", "over-read is '-1'; it must be a whole number from 0 to 4096"),
        ("out", "'out' must be KEY=VALUE"),
        ("empty=no", "must be true or false"),
        ("dtypes=flaot32", "did you mean float32"),
        ("in-place=z", "in-place names an unknown input 'z'"),
        ("bitwise_not.in-place=y", "in-place names an unknown input 'y'"),
        ("mull.align=8", "did you mean mul"),
        ({"so": {"mul": {"align": 8}}}, "put a target's name in quotes"),
        ("allow=anything", "unknown allowance"),
        ({"mul": {"align": [1]}}, r"align is \[1\]"),
        (oracle.Declaration(convert=np.copy), "belong in its own DECLARATION"),
    ],
)
def test_a_bad_key_is_refused(declare, message):
    with pytest.raises(oracle.UsageError, match=message):
        check(SimpleNamespace(bitwise_xor=np.bitwise_xor), declare=declare)


def test_an_allowance_holds_for_its_kernel_alone():
    def clamping(kernel):
        def port(x, y, low, high):
            out = kernel(x, y, low, high)
            return np.where(out != out, low, out)

        return port

    target = SimpleNamespace(mul=clamping(repaired.mul), mul_scalar=clamping(repaired.mul_scalar))
    report = check(target, None, cases=150, declare={"mul": {"allow": ["nan-to-bound"]}})
    assert {failure.kernel for failure in report.failures} == {"mul_scalar"}
    assert report.results[0].allowed["nan-to-bound"]


@pytest.mark.parametrize(
    ("options", "wider"),
    [
        ({}, set()),
        ({"declare": "dtypes=int8,uint32"}, {"uint32"}),
        ({"only": "uint16"}, {"uint16"}),
        ({"only": "extended"}, {"uint16", "uint32", "uint64"}),
    ],
)
def test_a_wider_dtype_runs_when_it_is_asked_for(options, wider):
    report = check(np.bitwise_xor, **options)
    assert report.ok
    assert {"uint16", "uint32", "uint64"} & set(report.results[0].tags) == wider


def test_a_dtype_without_comparisons_is_explained():
    def only(dtype):
        def port(x, y):
            if x.dtype != dtype:
                raise oracle.Unsupported
            return x ^ y

        return port

    assert "uint16, uint32, uint64 are checked only if the contract names them" in flat(check(only("uint32")))
    text = flat(check(only("int8"), declare="dtypes=int8,int16,float32"))
    assert "No case has the declared float32" in text
    assert "Nothing was compared in int16," in text


@pytest.mark.parametrize("only", [(), "invalid"])
def test_a_target_that_raises_on_every_call_passes_no_invalid_case(only):
    report = check(lambda x, y: {}["no such table"], only=only, cases=200)
    cell = report.results[0].cells["invalid"]
    assert (report.ok, cell.passed, cell.not_run > 0) == (False, 0, True)
    assert "refuses every valid case too (KeyError" in flat(report)


def test_a_port_for_one_dtype_is_told_how_to_say_so():
    def as_if_int32(x, y):
        return repaired.bitwise_xor(x, y) if x.dtype == np.int32 else ~repaired.bitwise_xor(x, y)

    def wrong_on_rank_2(x, y):
        return ~(x ^ y) if x.dtype == np.int8 and x.ndim == 2 else repaired.bitwise_xor(x, y)

    assert "`--declare dtypes=int32`" in flat(check(as_if_int32))
    rare = check(wrong_on_rank_2, cases=300)
    assert rare.failures
    assert "not meant for" not in flat(rare)


def clears_out_first(x, y, *, out):
    out[...] = 0
    np.bitwise_xor(x, y, out=out)


@pytest.mark.parametrize("others", [[], ["in-place=x"]])
def test_a_saved_failure_in_place_does_not_pass_without_its_key(others):
    (failure,) = check(clears_out_first, declare=["out=true", "in-place=y"], save="saved", exitfirst=True).failures
    assert oracle.replay(clears_out_first, failure.file, "bitwise_xor", declare=["out=true", "in-place=y"]).failures
    report = oracle.replay(clears_out_first, failure.file, "bitwise_xor", declare=["out=true", *others])
    assert report.status == 2
    assert "shows only with `--declare in-place=y`" in flat(report)


def test_in_place_of_an_input_that_none_of_the_targets_kernels_has_is_refused():
    with pytest.raises(oracle.UsageError, match="unknown input 'bias'; choose from x, y"):
        check(repaired.bitwise_xor, declare="in-place=bias")


@pytest.mark.parametrize(
    ("dtype", "compare", "note"),
    [
        ("float32", {}, "compared bit for bit"),
        ("float32", {"compare": oracle.Exact()}, ""),
        ("int32", {}, ""),
        ("bfloat16", {"compare": oracle.Rounded("bfloat16", over="n")}, "from 256 terms almost any result passes"),
        ("bfloat16", {"compare": oracle.Rounded("float32", over="n")}, ""),
    ],
)
def test_a_comparison_that_may_be_a_slip_gets_a_note(dtype, compare, note):
    @oracle.define(x=oracle.Tensor("n", [dtype]), returns=oracle.Tensor("n"), **compare)
    def negate(x):
        return -x

    (result,) = check(lambda x: -x, negate, cases=10).results
    assert [note in each for each in result.notes] == [True] * bool(note)


def test_replay_of_one_kernel_passes_over_unknown_ones(write):
    assert check(lambda x, y: x | y, save="saved", exitfirst=True).failures
    write("saved/other.jsonl", '{"format": 1, "kernel": "softmax", "tensors": {}}')
    assert oracle.replay(repaired, "saved", "bitwise_xor").ok
    with pytest.raises(oracle.UsageError, match="unknown kernel 'softmax'"):
        oracle.replay(repaired, "saved")
