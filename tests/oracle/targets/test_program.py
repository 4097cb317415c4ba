"""Programs that break the exec protocol, in one kernel or in all."""

import json
import shlex
import sys

import pytest

import oracle
from oracle.targets import supervised

SOURCE = """
import json, os, sys, time

for line in sys.stdin:
    request = json.loads(line)
    x = request["tensors"].get("x")
    reply = {"unsupported": True}
    if request["kernel"] == "bitwise_not" and x["dtype"] == "uint8":
        data = bytes(byte ^ 255 for byte in bytes.fromhex(x["hex"]))
        reply = {"out": {**x, "hex": data.hex()}}
        if len(data) >= 3:
            FAULT
    elif request["kernel"] == "bitwise_right_shift" and x["dtype"] == "int8" and not x["hex"]:
        if x["shape"] == request["tensors"]["y"]["shape"]:
            reply = {"out": x}
    print(json.dumps(reply), flush=True)
"""


def request(kernel, dtype, size, names="x"):
    tensor = {"dtype": dtype, "shape": [size], "hex": "07" * size}
    return json.dumps({"format": 1, "kernel": kernel, "tensors": dict.fromkeys(names, tensor)})


CASES = [request("bitwise_not", "uint8", 1), request("bitwise_not", "uint8", 3)]
LATER = request("bitwise_right_shift", "int8", 0, "xy")


@pytest.fixture(autouse=True)
def _in_tmp_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def program(tmp_path):
    def program(fault="pass", source=SOURCE):
        (tmp_path / "my port.py").write_text(source.replace("FAULT", fault))
        return "exec:" + shlex.join([sys.executable, "-IS", "my port.py"])

    return program


@pytest.fixture
def replay(tmp_path):
    def replay(target, cases=(*CASES, LATER), **options):
        (tmp_path / "cases.jsonl").write_text("\n".join(cases))
        return oracle.replay(target, "cases.jsonl", **options)

    return replay


def check(target, **options):
    return oracle.check(target, seed=1, cases=40, sweeps=False, **options)


@pytest.mark.parametrize(
    ("fault", "symptom", "detail"),
    [
        ("print('Hello!', flush=True); continue", "bad reply", "the reply was b'Hello!'"),
        ("os.write(1, b'\\xff\\xfe\\n'); continue", "bad reply", "\\xff\\xfe"),
        ("reply = {}", "bad reply", 'exactly one of "out", "error" and "unsupported"'),
        ("reply['out']['hex'] = data[1:].hex()", "bad reply", "needs 3 bytes, but 2 are given"),
        ("os.write(1, 2 * (json.dumps(reply) + '\\n').encode()); continue", "bad reply", "a second line"),
        ("print(json.dumps(reply)[:9], end=''); sys.exit()", "exit", "stops short of a newline"),
        ("sys.exit(3)", "exit", "status 3, with no reply"),
        ("os.kill(os.getpid(), 9)", "crash (SIGKILL)", "SIGKILL"),
        ("reply = {'error': 'too long'}", "raised", "too long"),
        ("reply['out']['dtype'] = 'int8'", "wrong dtype", "int8"),
    ],
)
def test_a_fault_is_named_and_the_run_goes_on(program, replay, fault, symptom, detail):
    report = replay(program(fault))
    (failure,) = report.failures
    assert failure.symptom == symptom
    assert detail in failure.detail
    assert [result.total("passed") for result in report.results] == [1, 1]


@pytest.mark.parametrize(
    ("fault", "detail"),
    [
        ("print(json.dumps(reply)); continue", "Does it flush"),
        ("while not time.sleep(0.01): print(flush=True)", "only blank lines"),
    ],
)
def test_a_reply_that_never_comes_is_a_hang(program, replay, fault, detail):
    (failure,) = replay(program(fault), CASES, timeout=0.5).failures
    assert failure.symptom == "hang"
    assert detail in failure.detail


def test_an_exit_is_shrunk_and_shown_with_what_was_printed(program):
    (failure,) = check(program("sys.exit('no room')"), kernels="bitwise_not").failures
    assert (failure.symptom, failure.printed) == ("exit", "no room")
    assert oracle.load(failure.file)[0].args[0].size == 3


def test_a_program_that_dies_on_its_first_cases_is_still_checked(program, replay):
    report = replay(program("sys.exit(3)"), [CASES[1]] * 8 + [LATER])
    assert [failure.symptom for failure in report.failures] == ["exit"]
    assert report.results[-1].total("passed") == 1


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("import no_such_module", "(?s)exited with status 1.*No module named 'no_such_module'"),
        ("print('port 1.0 ready', flush=True)\n" + SOURCE, "the reply was b'port 1.0 ready'"),
        ("import sys\nfor line in sys.stdin: print('{\"unsupported\": true}')", "Does it flush"),
    ],
    ids=["exits at once", "greets", "never flushes"],
)
def test_a_program_that_does_not_speak_the_protocol_stops_the_run(program, monkeypatch, source, message):
    if "flush" in message:
        monkeypatch.setattr(supervised, "COMPILE_SECONDS", 0)
    with pytest.raises(oracle.UsageError, match=message):
        check(program(source=source), timeout=0.5 if "flush" in message else 10)


def test_kernels_that_it_lacks_are_absent_unless_asked_for(program, replay):
    cases = [*CASES, request("bitwise_and", "uint8", 2, "xy")]
    assert replay(program(), cases).ok
    assert replay(program(), cases, kernels=["bitwise_not", "bitwise_and"]).status == 2
    assert replay(program(), cases[-1:]).status == 2


def test_a_reply_may_be_dressed_in_other_ways(program, replay):
    fault = "print('\\r\\n' + json.dumps({**request, 'expect': reply}) + '\\r', flush=True); continue"
    report = replay(program(fault), [*CASES, request("bitwise_not", "uint8", 200_000)])
    assert report.results[0].total("passed") == 3


def test_a_request_does_not_give_the_answer_away(program, replay):
    (failure,) = replay(program("sys.exit(' '.join(sorted(request)))")).failures
    assert failure.printed == "attrs format kernel tensors"


@pytest.mark.parametrize(
    ("target", "message"),
    [("exec:", "needs a command"), ("exec:./absent", "./absent cannot be run"), ("exec:a 'b", "cannot be split")],
)
def test_a_bad_command_is_refused(target, message):
    with pytest.raises(oracle.UsageError, match=message):
        check(target)
