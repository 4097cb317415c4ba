"""How many of the wrong kernels an export catches by itself: python -m tests.proof.exported DIR

A stored case can show every specimen but those that the zoo marks `stored=False`, which need an earlier call or more
than 2^31 elements.
"""

import sys
import tempfile
from pathlib import Path

from oracle.casefile.stored import stored_cases
from oracle.expect.solve import solve
from oracle.run.options import Options
from oracle.run.session import started
from tests.proof.catching import as_target
from tests.wrong import KERNELS, UNUSUAL, WRONG

REQUIRED = 0.9


def first_blamed(folder, kernel, specimens):
    """For each specimen, the first case that it fails, or None. The large cases come last."""
    options = Options.of([kernel])
    files = [path for path in (folder / f"{kernel}.jsonl", folder / "large" / f"{kernel}.jsonl") if path.exists()]
    cases = [solve(case.read()) for case in stored_cases(files, options.kernels, print)]
    with tempfile.TemporaryDirectory() as scratch, started([as_target(s, scratch) for s in specimens], options) as run:
        return {
            specimen: next((case for case in cases if executor.run(executor.adapt(case)).verdict.symptom), None)
            for specimen, executor in zip(specimens, run.executors(options.kernels[kernel]), strict=True)
        }


def main(folder):
    showable, blamed = [specimen for specimen in WRONG if specimen.stored], {}
    for kernel in KERNELS:
        blamed |= first_blamed(folder, kernel, [s for s in showable + UNUSUAL if s.kernel == kernel])
    caught = [specimen for specimen in showable if blamed[specimen]]
    by_large = sum(Path(blamed[specimen].origin[0]).parent != folder for specimen in caught)
    wronged = [specimen for specimen in UNUSUAL if blamed[specimen]]
    for specimen in showable:
        if not blamed[specimen]:
            print(f"missed: {specimen.kernel} {specimen.kind} {specimen.name}")
    print(f"caught {len(caught)} of {len(showable)} ({len(caught) / len(showable):.1%}), {by_large} only in large/")
    print(f"blamed {len(wronged)} of {len(UNUSUAL)} right kernels")
    return int(len(caught) < REQUIRED * len(showable) or bool(wronged))


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
