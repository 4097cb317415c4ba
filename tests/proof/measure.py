"""The figures of docs/catch-rate.md: python -m tests.proof.measure oracle|baseline [SEEDS]"""

import statistics
import sys
from collections import defaultdict

from tests.proof.baseline import examples_needed
from tests.proof.catching import cases_needed, specimens_of
from tests.wrong import KERNELS

BUDGETS = (100, 500, 4000)


def baseline(kernel, seed):
    return examples_needed(kernel, specimens_of(kernel), seed, BUDGETS[-1])


def main(name, seeds="10"):
    method, needed = {"oracle": cases_needed, "baseline": baseline}[name], defaultdict(list)
    for seed in range(1, int(seeds) + 1):
        for kernel in KERNELS:
            for specimen, count in method(kernel, seed).items():
                needed[specimen].append(count)
    wrong = {specimen: counts for specimen, counts in needed.items() if specimen.kind != "unusual"}
    blamed = [specimen.name for specimen, counts in needed.items() if specimen not in wrong and any(counts)]
    for specimen, counts in wrong.items():
        if not all(counts):
            print(f"missed on {counts.count(None)} seeds: {specimen.kind} {specimen.name}")
    runs = [count for counts in wrong.values() for count in counts]
    caught = sorted(filter(None, runs))
    print(f"caught on every seed: {sum(map(all, wrong.values()))} of {len(wrong)}")
    print(f"caught on a seed: {len(caught) / len(runs):.1%}")
    for budget in BUDGETS:
        print(f"caught within {budget} cases: {sum(count <= budget for count in caught) / len(runs):.1%}")
    print(f"cases needed: median {statistics.median(caught)}, 90% {caught[len(caught) * 9 // 10]}, most {caught[-1]}")
    print(f"right kernels blamed on some seed: {len(blamed)} of {len(needed) - len(wrong)}", *blamed)
    return int(len(caught) < len(runs) or bool(blamed))


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
