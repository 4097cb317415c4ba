"""Write docs/conformance.md from the JSON reports of checks: `python docs/conformance/generate.py REPORT...`.

checks.sh makes the reports. This refuses a report with a failure that no finding explains.
"""

import re
import sys
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from string import Template
from typing import Literal

import msgspec

from oracle.kernels.registry import KERNELS
from oracle.model.results import FailureRecord, KernelResult
from oracle.report.printing import Report

HERE = Path(__file__).parent


class Finding(msgspec.Struct, kw_only=True, forbid_unknown_fields=True):
    """One difference, and a program that shows it in the framework alone."""

    title: str
    targets: list[str]
    """Those whose failures it may explain. The program uses the first."""
    failures: str
    """A regular expression, searched for in the `outline` of each failure."""
    kind: Literal["defect", "documented", "unspecified"]
    """A defect contradicts the framework's documentation, or is a crash or a hang on input that it allows."""
    source: str
    """The documentation that decides the kind."""
    text: str = ""
    code: str
    prints: str = ""
    ends: str = ""
    """The signals that may kill the program, or "hang"."""

    def explains(self, failure: FailureRecord) -> bool:
        return failure.target in self.targets and bool(re.search(self.failures, outline(failure)))


FINDINGS = msgspec.toml.decode((HERE / "findings.toml").read_bytes(), type=dict[str, list[Finding]])["finding"]


def outline(failure: FailureRecord) -> str:
    parts = failure.kernel, failure.symptom, failure.cause or "", " ".join(failure.tags), failure.detail, failure.call
    return ": ".join([*parts, *(f"got {each.got}" for each in failure.mismatches[:1])]).replace("\n", " ")


def finding_of(failure: FailureRecord) -> Finding | None:
    return next((finding for finding in FINDINGS if finding.explains(failure)), None)


def read_report(path: Path) -> Report:
    """The JSON lists the failures apart from their results."""
    try:
        fields = msgspec.json.decode(path.read_bytes())
        for result in fields["results"]:
            own = result["target"], result["kernel"]
            result["failures"] = [each for each in fields["failures"] if (each["target"], each["kernel"]) == own]
        return msgspec.convert(fields, Report)
    except (OSError, ValueError) as error:
        raise ValueError(f"{path}: {error}") from None
    except (KeyError, TypeError):
        raise ValueError(f"{path} is not a report that `kernel-oracle check --json` wrote") from None


def page(*reports: Report) -> str:
    if any(each.interrupted for each in reports):
        raise ValueError("a run was interrupted")
    failures = [failure for report in reports for failure in report.failures]
    if unexplained := [failure for failure in failures if not finding_of(failure)]:
        raise ValueError("add findings for:" + "".join(f"\n  {f.target} {outline(f)}" for f in unexplained))
    results = [result for report in reports for result in report.results]
    versions = {target.version: None for report in reports for target in report.targets}
    return Template((HERE / "page.md.in").read_text("utf-8")).substitute(
        versions=", ".join(versions),
        catalogue=_counts([result for result in results if result.kernel not in KERNELS]),
        twelve=_counts([result for result in results if result.kernel in KERNELS]),
        **{kind: _findings(kind, failures) for kind in ("defect", "documented", "unspecified")},
    )


def _table(heads: list[str], rows: Iterable[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in (heads, ["---"] * len(heads), *rows))


def _counts(results: list[KernelResult]) -> str:
    """A row for each operation, with its gradient, and a column for each target."""
    compared, failed = Counter[tuple[str, str]](), Counter[tuple[str, str]]()
    for result in results:
        compared[result.kernel, result.target] += result.total("compared")
        failed[result.kernel, result.target] += result.total("failed")

    def cell(kernel: str, target: str) -> str:
        keys = (key for key in ((kernel, target), (f"{kernel}_grad", target)) if compared[key])
        texts = (f"**{failed[key]:,}/{compared[key]:,}**" if failed[key] else f"{compared[key]:,}" for key in keys)
        return " + ".join(texts) or "-"

    targets = dict.fromkeys(target for _, target in compared)
    kernels = dict.fromkeys(kernel.removesuffix("_grad") for kernel, _ in compared)
    rows = [[f"`{kernel}`", *(cell(kernel, target) for target in targets)] for kernel in kernels]
    return _table(["Kernel", *(f"`{target}`" for target in targets)], rows)


def _findings(kind: str, failures: list[FailureRecord]) -> str:
    """A report may merge two findings into one failure, or lack the case for one. Its program still shows each."""

    def row(finding: Finding) -> list[str]:
        count = sum(sum(failure.counts.values()) for failure in failures if finding_of(failure) is finding)
        behaviour = f"{finding.title}. {finding.text}".strip()
        return [f"`{finding.targets[0]}`", behaviour, f"{count:,}" if count else "-", finding.source]

    return _table(["Target", "Behaviour", "Cases", "Source"], (row(each) for each in FINDINGS if each.kind == kind))


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    try:
        HERE.with_suffix(".md").write_text(page(*(read_report(Path(name)) for name in sys.argv[1:])), "utf-8")
    except (OSError, ValueError) as error:
        sys.exit(f"error: {error}")
