"""The pages that a new user follows, run from top to bottom, and the links of every page.

After a change to the cases or the bounds, `python -m tests.test_manual [PAGE...]` rewrites what the pages show.
"""

import difflib
import re
import shlex
import subprocess
import sys
import tempfile
from importlib import metadata
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
FOLLOWED = ["README.md", "docs/tutorial.md", "docs/shapes.md", "docs/c-library.md", "docs/validating.md"]
BLOCK = re.compile(r"(?s)```(\w+)\n(.*?)```")

SHOWN_WITH = ROOT / "tests" / "manual_versions.txt"
"""The versions under which the pages were last rewritten. With others, a seed may give other cases."""
INSTALLED = "".join(f"{name} {metadata.version(name)}\n" for name in ("hypothesis", "numpy"))


def without_times(text):
    """Also without a failure's count of cases, since `-x` goes on for a fixed time after the first."""
    return " ".join(re.sub(r"\d+\.\d s\b|\(\d+ of \d+ cases.*|(?<=^Versions:).*", " ", text, flags=re.M).split())


def without_figures(text):
    """Also without the names of saved cases, and the rows of a failure's map."""
    return without_times(re.sub(r"(?m)-\w{10}\.jsonl|-?\d[\d.,]*|(?<=^    )[x.]+$", "#", text))


def commands(language, block):
    if language == "python":
        yield [sys.executable, "-B", "-c", block]
    for program, *words in map(shlex.split, block.replace("\\\n", "").splitlines()) if language == "sh" else ():
        if program in ("kernel-oracle", "cc"):
            yield [*([program] if program == "cc" else [sys.executable, "-B", "-m", "oracle"]), *words]


def follow(text, folder):
    """Each block of shown output, with what the last program before it printed.

    Code that starts with a file's name is saved, and other Python and the commands run.
    """
    printed = ""
    for block in BLOCK.finditer(text):
        language, code = block.groups()
        if name := re.match(r"(?:#|/\*) (\w+\.(?:py|c))\s", code):
            Path(folder, name[1]).write_text(code)
            continue
        for command in commands(language, code):
            done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
            printed = done.stdout
            assert done.returncode == (language == "sh" and "FAILED" in printed), done.stdout + done.stderr
        if language == "text":
            yield block, printed


def missing_lines(shown, printed, mask):
    """A page may leave out lines, and the end of a line."""
    return [line for line in shown.splitlines() if mask(line) and not re.search(whole(mask(line)), mask(printed))]


def whole(words):
    return rf"(?<!\w){re.escape(words)}(?!\.?\w)"


@pytest.mark.parametrize("page", FOLLOWED)
def test_a_page_prints_what_it_shows(page, tmp_path):
    mask = without_times if SHOWN_WITH.read_text() == INSTALLED else without_figures
    outputs = list(follow((ROOT / page).read_text("utf-8"), tmp_path))
    assert outputs
    for block, printed in outputs:
        assert missing_lines(block[2], printed, mask) == [], printed


def refreshed(shown, printed):
    """The shown lines, each replaced by the printed one that it is most like, or left out if none is."""
    lines = printed.splitlines()
    for line in shown.splitlines():
        if not missing_lines(line, printed, without_times):
            yield line
        elif alike := difflib.get_close_matches(without_figures(line), list(map(without_figures, lines)), 1, 0.5):
            yield lines.pop(list(map(without_figures, lines)).index(alike[0]))
        else:
            print(f"left out, since nothing like it is printed: {line}")


def test_a_changed_value_is_noticed_and_rewritten_and_a_changed_time_is_not():
    shown, printed = "mul  ok 11\n\nPASSED: 1.0 s, seed 1\n", "title\nmul  ok 110\n\nPASSED: 2.5 s, seed 1\n"
    assert missing_lines(shown, printed, without_times) == ["mul  ok 11"]
    assert list(refreshed(shown, printed)) == ["mul  ok 110", "", "PASSED: 1.0 s, seed 1"]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    prose = re.sub(r"(?s)```.*?```", "", page.read_text("utf-8"))
    for link in re.findall(r"\]\((?!https?:)([^) ]+)\)", prose):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        assert target.exists(), link
        if anchor:
            headings = re.findall("(?m)^#+ (.*)", target.read_text("utf-8"))
            assert anchor in {re.sub(r"[^\w\- ]", "", each.lower()).replace(" ", "-") for each in headings}, link


def rewrite(page):
    text = (ROOT / page).read_text("utf-8")
    with tempfile.TemporaryDirectory() as folder:
        for block, printed in reversed(list(follow(text, folder))):
            lines = "".join(f"{line}\n" for line in refreshed(block[2], printed))
            text = text[: block.start(2)] + lines + text[block.end(2) :]
    (ROOT / page).write_text(text, "utf-8")


if __name__ == "__main__":
    for page in sys.argv[1:] or FOLLOWED:
        rewrite(page)
    if not sys.argv[1:]:
        SHOWN_WITH.write_text(INSTALLED)
