"""The programs behind docs/conformance.md do what the page says."""

import json
import signal
import subprocess
import sys
from contextlib import ExitStack
from functools import cache

import pytest

from docs.conformance.generate import FINDINGS

SPIN_SECONDS, MOST_SECONDS = 2, 120
# A framework takes far longer to import than a program takes to run, so each program runs in a fork of one import.
FORKING = """
import json, os, resource, signal, sys
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
__import__(sys.argv[1])
for line in sys.stdin:
    code, output, seconds = json.loads(line)
    if not os.fork():
        os.dup2(os.open(output, os.O_WRONLY | os.O_CREAT), 1)
        signal.alarm(seconds)
        exec(code, {})
        os._exit(0)
    print(os.waitstatus_to_exitcode(os.wait()[1]))
"""


@pytest.fixture(scope="module")
def imported():
    """From a package to the process that has imported it."""
    options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with ExitStack() as stack:
        yield cache(
            lambda name: stack.enter_context(subprocess.Popen([sys.executable, "-uc", FORKING, name], **options))
        )


def finding_param(finding):
    marks = [] if finding.targets == ["numpy"] else [pytest.mark.frameworks]
    return pytest.param(finding, id=f"{finding.targets[0]}: {finding.title}", marks=marks)


@pytest.mark.parametrize("finding", [finding_param(finding) for finding in FINDINGS])
def test_reproducer(finding, imported, tmp_path):
    assert "oracle" not in finding.code
    parent = imported(finding.targets[0].partition("-")[0].replace("litert", "ai_edge_litert.interpreter"))
    output, seconds = tmp_path / "output", SPIN_SECONDS if "hang" in finding.ends else MOST_SECONDS
    print(json.dumps([finding.code, str(output), seconds]), file=parent.stdin, flush=True)
    status = int(parent.stdout.readline())
    # Paddle adds its own account of a signal, under a line of dashes.
    assert output.read_text().partition("-" * 20)[0].strip() == finding.prints
    signals = finding.ends.replace("hang", "SIGALRM").split(" or ")
    assert status in ([-signal.Signals[name] for name in signals] if finding.ends else [0])
