import json
import re
import shlex
from pathlib import Path

import numpy as np
import pytest

import oracle

VECTORS = Path(__file__).parents[2] / "vectors"
QUICK = ("--seed", 1, "--cases", 60, "--no-sweeps")
NOT = "def bitwise_not(x): return ~x"
MASKED = """
    from shifting import shift
    def bitwise_right_shift(x, y, is_arithmetic):
        return shift(x, np.asarray(y & 31), is_arithmetic)
"""
SHIFTING = """
    import fast, reference
    assert fast.MINE and reference.MINE
    def shift(x, y, is_arithmetic):
        lanes = x.dtype if is_arithmetic else f"u{x.itemsize}"
        return np.asarray(x.view(lanes) >> y.view(lanes)).view(x.dtype)
"""


@pytest.mark.parametrize("kernel", ["affine_channel", "mul_scalar"])
def test_fast_passes_the_default_check_on_every_installed_engine(command, kernel):
    """One kernel of each upstream project. tests/proof has all twelve."""
    status, printed = command("check", "fast", "-k", kernel, "--seed", 1, "--json", "report.json")
    assert status == 0, printed
    for result in json.loads(Path("report.json").read_text())["results"]:
        assert sum(cell["passed"] for cell in result["cells"].values()) >= 500
        assert all(result["cells"][kind]["passed"] for kind in ("ordinary", "limit"))
        assert all(result["tags"][tag] for tag in ("large", "empty", "strided", "misaligned", "repeat"))


def test_a_pass_of_all_twelve_is_short(command):
    status, printed = command("check", "fast", "--seed", 1, "--cases", 100, "--no-sweeps")
    assert (status, len(printed.splitlines()) <= 25) == (0, True), printed


def test_fast_replays_the_recorded_vectors(command):
    status, printed = command("replay", "fast", VECTORS)
    assert status == 0, printed
    assert re.search(r"PASSED: (1800|3600) comparisons", printed)


def test_a_masked_count_gets_a_one_element_case_beside_the_users_own_reference_and_fast(write, launch):
    write("reference.py", "MINE = True")
    write("fast.py", "MINE = True")
    write("shifting.py", SHIFTING)
    process = launch("-m", "oracle", "check", write("mine.py", MASKED), *QUICK, "--json", "r.json")
    printed = process.communicate()[0]
    assert process.returncode == 1, printed
    (failure,) = (f for f in json.loads(Path("r.json").read_text())["failures"] if "count" in (f["cause"] or ""))
    assert [np.size(argument) for argument in oracle.load(failure["file"])[0].args[:2]] == [1, 1]


def test_the_command_that_a_failure_gives_fails_again_and_passes_once_fixed(command, write):
    write("my port.py", "def bitwise_not(x): return np.ones_like(x) if x.dtype == bool else ~x")
    status, printed = command("check", "my port.py", *QUICK)
    assert status == 1
    assert "seed 1" in printed
    _, *again = shlex.split(re.search("again: (.*)", printed)[1])
    assert command(*again)[0] == 1
    write("my port.py", NOT)
    assert command(*again)[0] == 0


def test_a_module_is_a_target(command, write):
    write("port/__init__.py", "")
    write("port/logic.py", NOT)
    status, printed = command("check", "port.logic", *QUICK)
    assert status == 0
    assert re.search(r"bitwise_not +ok \d+", printed)


def test_several_targets_stand_side_by_side(command, write):
    status, printed = command("check", write("a.py", NOT), write("b.py", "def bitwise_not(x): return x + 0"), *QUICK)
    assert status == 1
    assert re.search(r"bitwise_not +ordinary +ok \d+ +FAIL \d+/\d+", printed)


def test_a_near_miss_is_pointed_out(command, write):
    status, printed = command("check", write("mine.py", f"{NOT}\ndef fill_diagonl(x): pass"), *QUICK)
    assert status == 0
    assert "fill_diagonl is not checked; did you mean fill_diagonal?" in printed


@pytest.mark.parametrize(
    ("args", "message"),
    [
        ("check fsat", "Did you mean fast?"),
        ("check absent.py", "there is no file absent.py"),
        ("check empty.py", "has none of the kernels"),
        ("check broken.py", "broken.py did not import: ZeroDivisionError"),
        ("check dies.py", "did not load: the process exited with status 3"),
        ("check mine.py -k corp", "did you mean crop?"),
        ("check mine.py -k crop", "there is no crop"),
        ("check mine.py --only strides", "did you mean strided?"),
        ("check mine.py --allow ulp=x", "must be ulp=N"),
        ("check mine.py --allow signed-zeros", "did you mean signed-zero?"),
        ("check mine.py --timeout 0", "timeout is 0.0"),
        ("check mine.py --jobs 0", "it must be auto, or a number from 1"),
        ("check mine.py --time 0s", "the time is '0s'"),
        ("check mine.py --json .", "not a file that can be written"),
        ("check mine.py --json a --junit a", "a file of their own"),
        ("check mine.py --cases 0 --no-sweeps", "NOT PASSED"),
        ("check mine.py --cases 9 --no-sweeps --only huge", "NOT PASSED"),
        ("check mine.py --define empty.py", "defines no oracle.Kernel"),
        ("replay mine.py absent", "there is no file or folder absent"),
        ("replay mine.py .", "there are no cases in"),
        ("replay mine.py mine.py", "mine.py:1: "),
        ("fuzz mine.py --time soon", "the time is 'soon'"),
        ("fuzz mine.py --corpus mine.py", "is not a folder"),
        ("fuzz fsat", "Did you mean fast?"),
    ],
)
def test_a_run_that_cannot_mean_anything_says_why(command, write, args, message):
    for name, source in {"mine": NOT, "empty": "", "broken": "1 / 0", "dies": "import os; os._exit(3)"}.items():
        write(f"{name}.py", source)
    status, printed = command(*args.split())
    assert status == 2
    assert message in printed
    assert "Traceback" not in printed


def stored_crop(dtype="int32", **fields):
    x = {"dtype": dtype, "shape": [2], "hex": "0700000009000000"}
    return json.dumps(
        {"format": 1, "kernel": "crop", "tensors": {"x": x}, "attrs": {"shape": [1], "offsets": [1]}} | fields
    )


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        (stored_crop(expect={"out": {"dtype": "int32", "shape": [1], "hex": "08000000"}}), 1, "`expect` is wrong"),
        (stored_crop(expect={"error": "invalid_argument"}), 1, "`expect` is wrong"),
        (stored_crop("uint32"), 2, "`--only extended` runs them"),
        (stored_crop(kernel="leaky"), 2, "needs --define"),
    ],
)
def test_replay_says_what_is_amiss_with_the_file(command, write, line, status, message):
    result, printed = command("replay", "reference.repaired", write("case.jsonl", line))
    assert (result, message in printed) == (status, True), printed
