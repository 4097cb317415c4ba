"""How many failures each wrong kernel gives, and their causes: python -m tests.proof.reports [--help]

Whether a cause is right is for the reader to judge, from the mistake that is printed above it.
"""

import argparse
import sys
import tempfile
from collections import Counter

from oracle.run.budget import Budget
from oracle.run.generated import KernelCases
from oracle.run.kernel_run import KernelRun
from oracle.run.options import Options
from oracle.run.saving import store
from oracle.run.session import started
from tests.proof.catching import as_target, specimens_of
from tests.proof.pasting import fails_when_pasted
from tests.wrong import CROSSINGS, KERNELS

_PLENTY = 10


def checked(specimens, seed, every, folder):
    """Each specimen of one kernel with its failures. They share the cases of one default check."""
    options = Options.of([specimens[0].kernel], save=folder)
    kernel = options.kernels[specimens[0].kernel]
    with started([as_target(s, folder) for s in specimens], options) as session:
        runs = list(map(KernelRun, session.executors(kernel)))
        for number, (_, batch) in enumerate(KernelCases(kernel, Budget(seed)).batches()):
            due = [r for r in runs if not number % every or sum(c.failed for c in r.totals.cells.values()) < _PLENTY]
            cases = list(batch.cases) if due else []
            for run in due:
                run.feed(*cases)
                run.grouper.examine(shrink=True, thorough=False)
        for specimen, run in zip(specimens, runs, strict=True):
            failures = run.result(shrink=True).failures
            for failure in failures:
                store(failure, options, run.executor.target)
            yield specimen, failures


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="kernels or wrong kernels; by default all")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--every", type=int, default=1, help=f"after {_PLENTY} failing cases, run one batch in so many")
    parser.add_argument(
        "--no-crossings", action="store_true", help="leave out those that need several features at once"
    )
    args, counts, unpasted = parser.parse_args(), Counter(), 0
    for kernel in KERNELS:
        specimens = [
            s
            for s in specimens_of(kernel)
            if s.kind != "unusual" and not (args.no_crossings and s in CROSSINGS)
            if not args.names or {kernel, s.name} & {*args.names}
        ]
        with tempfile.TemporaryDirectory() as folder:
            for specimen, failures in checked(specimens, args.seed, args.every, folder) if specimens else ():
                counts[len(failures)] += 1
                print(f"{specimen.name}: {' '.join(specimen.function.__doc__.split())}")
                for failure in failures:
                    unpasted += (passes := not fails_when_pasted(specimen, failure))
                    print(f"    {failure.symptom}, {failure.kind}, {failure.counts}, {failure.common}: {failure.cause}")
                    print(f"      {failure.call:.150}", "PASSES WHEN PASTED" * passes, flush=True)
    print(f"exactly one failure: {counts[1]} of {counts.total()}; by number: {dict(sorted(counts.items()))}")
    print(f"calls that pass when pasted: {unpasted}")
    return int(counts[1] < 0.95 * counts.total())


if __name__ == "__main__":
    sys.exit(main())
