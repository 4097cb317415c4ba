"""The script that writes docs/conformance.md."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

import oracle
from docs.conformance import generate
from oracle.report.machine import report_json

PAGE = generate.HERE.with_suffix(".md")


@pytest.fixture
def report():
    Path("report.json").write_bytes(report_json(oracle.check("numpy", "crop", seed=3, cases=200, sweeps=False)))
    return generate.read_report(Path("report.json"))


def test_the_page_adds_up_its_reports(report):
    page, result = generate.page(report, report), report.results[0]
    assert f"| `crop` | **{2 * result.total('failed')}/{2 * result.total('compared')}** |" in page
    assert re.search(rf"\| `numpy` \| A slice is clipped[^|]*\| {2 * result.total('failed')} \|", page)


def test_a_failure_without_a_finding_is_refused(report):
    report.failures[0].cause = "something new"
    with pytest.raises(ValueError, match=r"add findings for:\n  numpy crop: .*something new"):
        generate.page(report)


@pytest.mark.parametrize("content", [None, "nonsense", "{}", "[]"])
def test_a_file_that_is_no_report(content):
    if content:
        Path("report.json").write_text(content)
    done = subprocess.run([sys.executable, generate.__file__, "report.json"], capture_output=True, text=True)
    assert done.returncode == 1
    assert done.stderr.startswith("error: report.json")


def test_the_page_has_every_finding():
    page = PAGE.read_text("utf-8")
    assert [finding.title for finding in generate.FINDINGS if finding.title not in page] == []
