"""The report as one HTML file, with no script and nothing to fetch."""

import html
from collections.abc import Iterator
from importlib import resources
from string import Template

from oracle.report import summary
from oracle.report.model import KernelResult, Report
from oracle.report.text import failure_text


def report_html(report: Report) -> bytes:
    template = Template((resources.files("oracle.report") / "page.html").read_text("utf-8"))
    heads = (f"<th>{_text(t.name)}<small>{_text(t.version)}</small></th>" for t in report.targets)
    return template.substitute(
        command=_text(report.command),
        state="ok" if report.ok else "failed",
        conclusion=_text(summary.conclusion(report)),
        heads="".join(heads),
        rows="\n".join(_rows(report)),
        remarks="\n".join(_remarks(report)),
    ).encode()


def _text(text: str) -> str:
    return html.escape(summary.printable(text))


def _rows(report: Report) -> Iterator[str]:
    for row, (kernel, results) in enumerate(summary.by_kernel(report).items()):
        kinds = [
            kind
            for kind in summary.classes(report)
            if any(summary.cell_text(result.cells.get(kind)) != "-" for result in results.values())
        ]
        yield "<tbody>"
        for kind in kinds:
            name = f'<th rowspan="{len(kinds)}">{_text(kernel)}</th>' * (kind == kinds[0])
            cells = (
                _cell(results.get(target.name), kind, f"cell-{row}-{kind}-{column}")
                for column, target in enumerate(report.targets)
            )
            yield f"<tr>{name}<td>{kind}</td>{''.join(cells)}</tr>"
        yield "</tbody>"


def _cell(result: KernelResult | None, kind: str, name: str) -> str:
    cell = result.cells.get(kind) if result else None
    text = summary.cell_text(cell)
    if result is None or cell is None or text == "-":
        return '<td class="idle">-</td>'
    state = "failed" if cell.failed else "known" if cell.known else "ok" if cell.passed else "idle"
    counts = ", ".join(
        f"{n} {count.replace('_', ' ')}" for count in cell.__struct_fields__ if (n := getattr(cell, count))
    )
    cases = "".join(
        f"<pre>{_text(failure_text(failure))}</pre>" for failure in result.failures if kind in failure.counts
    )
    reasons = "".join(f"<p>Known: {_text(known.reason)}</p>" for known in result.known if known.failed and cell.known)
    title = _text(f"{result.target}: {result.kernel}, {kind}")
    return (
        f'<td class="{state}"><button popovertarget="{name}">{text}</button><div popover id="{name}">'
        f'<button popovertarget="{name}" class="close">Close</button><h2>{title}</h2><p>{counts}</p>{reasons}{cases}'
        "</div></td>"
    )


def _remarks(report: Report) -> Iterator[str]:
    for target in report.targets:
        lines = [*target.notes, *summary.remarks(report, target.name)]
        lines.append(f"Tags exercised: {summary.tag_counts(report, target.name)}.")
        yield f"<details><summary>{_text(target.name)}: tags, and what was left out</summary>"
        yield from (f"<p>{_text(line)}</p>" for line in lines)
        yield "</details>"
    yield from (f"<p>{_text(note)}</p>" for note in report.notes)
