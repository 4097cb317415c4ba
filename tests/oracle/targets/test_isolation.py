import os
import signal
from pathlib import Path

import pytest

import oracle

FAULTY = """
    import ctypes, os, sys, time
    def bitwise_not(x):
        if x.size >= 3:
            print("about to fail")
            {fault}
        return ~x
    def bitwise_or(x, y):
        return x | y
"""


def check(target, **options):
    return oracle.check(target, **{"seed": 1, "cases": 25, "sweeps": False} | options)


@pytest.mark.parametrize(
    ("fault", "symptom", "limits"),
    [
        ("ctypes.string_at(0)", "crash (SIGSEGV)", {}),
        ("os.abort()", "crash (SIGABRT)", {}),
        ("os._exit(0)", "exit", {}),
        ("sys.exit(1)", "exit", {}),
        ("while True: pass", "hang", {"timeout": 1}),
        ("kept = [np.ones(2**26, 'u1') for _ in range(8)]; time.sleep(60)", "out of memory", {"memory": 0.2}),
        ("np.empty(2**60, 'u1')", "out of memory", {}),
    ],
)
def test_a_death_is_shrunk_and_saved_and_the_run_goes_on(write, monkeypatch, fault, symptom, limits):
    monkeypatch.setattr("oracle.targets.supervised.COMPILE_SECONDS", 2)
    monkeypatch.setattr("oracle.run.minimize._SECONDS", 300)
    report = check(write("mine.py", FAULTY.format(fault=fault)), cases=8, **limits)
    (failure,) = report.failures
    assert (failure.kernel, failure.symptom) == ("bitwise_not", symptom)
    assert oracle.load(failure.file)[0].args[0].size == 3
    assert "about to fail" in failure.printed
    assert report.results[0].kernel == "bitwise_or"
    assert report.results[0].total("passed")


def test_a_slow_first_call_is_no_hang(write):
    source = """
        import functools, time
        compiled = functools.cache(lambda: time.sleep(3))
        def bitwise_not(x):
            compiled()
            return ~x
    """
    assert check(write("mine.py", source), timeout=2).ok


def test_what_a_target_prints_or_reads_does_not_disturb_the_run(write):
    source = """
        import os, sys
        print("loading")
        def bitwise_not(x):
            os.write(1, bytes(range(256)) * 500)
            assert not sys.stdin.read()
            return ~x
    """
    assert check(write("mine.py", source)).ok


def test_ctrl_c_gives_the_report_so_far_and_leaves_no_process(write, launch):
    source = """
        import subprocess, time
        def bitwise_and(x, y):
            return x | y
        def bitwise_not(x):
            subprocess.Popen(["sleep", "600"])
            with open("ready", "w") as pipe:
                pipe.write("now")
            time.sleep(600)
    """
    os.mkfifo("ready")
    process = launch("-m", "oracle", "check", write("mine.py", source), "--cases", 20, "--no-sweeps", "--seed", 1)
    assert Path("ready").read_text() == "now"
    printed = process.stop(signal.SIGINT)
    assert process.returncode == 1
    assert "FAIL bitwise_and" in printed
    assert "interrupted" in printed
    assert "Traceback" not in printed
