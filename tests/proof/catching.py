"""The default check, run on the zoo. A kernel's specimens share its cases, and each stops at its first failure."""

import tempfile
from pathlib import Path
from types import SimpleNamespace

from oracle.run.budget import Budget
from oracle.run.generated import KernelCases
from oracle.run.kernel_run import KernelRun
from oracle.run.options import Options
from oracle.run.saving import store
from oracle.run.session import started
from tests.wrong import CROSSINGS, UNUSUAL, WRONG

ROOT = Path(__file__).parents[2]


def as_file(specimen, folder):
    """A TARGET file with this one function."""
    path, place = Path(folder, f"{specimen.name}.py"), (WRONG + CROSSINGS + UNUSUAL).index(specimen)
    path.write_text(
        f"import sys\nsys.path.append({str(ROOT)!r})\nfrom tests.wrong import CROSSINGS, UNUSUAL, WRONG\n"
        f"{specimen.kernel} = (WRONG + CROSSINGS + UNUSUAL)[{place}].function\n"
    )
    return str(path)


def as_target(specimen, folder):
    """One that hunts for the answer in its process, or keeps state there, gets a worker. Others are quicker without."""
    if specimen.kind in ("stolen-answer", "stale-state"):
        return as_file(specimen, folder)
    return SimpleNamespace(**{specimen.kernel: specimen.function})


def specimens_of(kernel):
    """All but those that only --huge can catch."""
    return [s for s in WRONG + CROSSINGS + UNUSUAL if s.kernel == kernel and s.kind != "index-32"]


def checked(name, seed, folder, *, shrink=True):
    """By specimen, its result. The failures are saved in the folder."""
    specimens = specimens_of(name)
    options = Options.of([name], save=folder)
    kernel = options.kernels[name]
    with started([as_target(s, folder) for s in specimens], options) as session:
        runs = [KernelRun(executor) for executor in session.executors(kernel)]
        for _, batch in KernelCases(kernel, Budget(seed)).batches():
            cases = list(batch.cases)
            for run in runs:
                if not run.failing:
                    run.feed(*cases)
                    run.grouper.examine(shrink=shrink, thorough=False)
        results = [run.result(shrink=shrink) for run in runs]
        for run, result in zip(runs, results, strict=True):
            for failure in result.failures:
                store(failure, options, run.executor.target)
    assert all(result.total("compared") for result in results)
    return dict(zip(specimens, results, strict=True))


def cases_needed(kernel, seed):
    """By specimen, the number of cases that ran until one failed; None if none did."""
    with tempfile.TemporaryDirectory() as folder:
        return {s: result.first_failure for s, result in checked(kernel, seed, folder, shrink=False).items()}
