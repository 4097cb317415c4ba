"""What a case of given sizes costs, so that no case outgrows its budget.

Each cost is a product of sizes. The declaration gives those of the tensors and of the work. The memory and the steps of
the reference are measured, since it may make a matrix of scores that no axis shows, or may loop in Python.
"""

import gc
import math
import sys
import time
import tracemalloc
from collections.abc import Callable, Iterator, Mapping, Sequence
from types import FrameType
from typing import Any, Literal, NamedTuple

from oracle.declare.axes import Sizes
from oracle.declare.signature import Signature
from oracle.generate.plan import Place

Unit = Literal["elements", "work", "bytes", "steps"]

_PER_ELEMENT: Mapping[Unit, int] = {"elements": 1, "work": 64, "bytes": 2**10, "steps": 8}
"""What a case may cost for each element of its budget."""
_AT_LEAST: Mapping[Unit, int] = {"elements": 1, "work": 1, "bytes": 2**21, "steps": 20_000}
_AT_MOST: Mapping[Unit, float] = {"elements": math.inf, "work": 2**25, "bytes": 2**26, "steps": 10**6}
_PROBE_SIZES = (16, 64, 256, 1024, 4096)


class Term(NamedTuple):
    unit: Unit
    factor: float
    powers: Mapping[str, int]

    def at(self, sizes: Sizes) -> float:
        """An empty axis counts as 1, so that it cannot hide a huge one."""
        value = self.factor
        for name, power in self.powers.items():
            size = sizes[name]
            value *= (math.prod([each or 1 for each in size]) if type(size) is tuple else abs(size) or 1) ** power
        return value


class Cost:
    def __init__(self, terms: Sequence[Term]) -> None:
        self.terms = terms

    def limits(self, budget: int, least: Sizes) -> list[float]:
        """For each term. Where the `least` sizes of a case already pass the budget, they leave a little room."""
        return [
            max(min(max(budget * _PER_ELEMENT[term.unit], _AT_LEAST[term.unit]), _AT_MOST[term.unit]), term.at(least))
            for term in self.terms
        ]

    def excess(self, limits: Sequence[float], sizes: Sizes) -> float:
        """How many times its limit the worst term is."""
        return max([term.at(sizes) / limit for term, limit in zip(self.terms, limits, strict=True)], default=0)

    def room(self, limits: Sequence[float], sizes: Sizes, growths: Mapping[Place, float]) -> float:
        """The greatest r for which each of these axes may grow by the factor exp(r * growth)."""
        rooms = [
            math.log(limit / term.at(sizes)) / rate
            for term, limit in zip(self.terms, limits, strict=True)
            if (rate := sum([growth * term.powers.get(place.name, 0) for place, growth in growths.items()]))
        ]
        return min(rooms, default=0)

    def is_affordable(self, sizes: Sizes) -> bool:
        """Whether a default check may have a case of these sizes."""
        return all(
            term.at(sizes) <= 2 * min(_AT_MOST[term.unit], 2**21 * _PER_ELEMENT[term.unit]) for term in self.terms
        )

    def most(self, unit: Unit, sizes: Sizes) -> float:
        return max((term.at(sizes) for term in self.terms if term.unit == unit), default=0)


def counted_axes(signature: Signature) -> list[str]:
    """Those whose sizes are numbers of their own."""
    in_shapes = {name for axis in signature.every_axis for name in axis.names}
    return [name for name, rule in signature.rules.items() if not rule.formula and (name in in_shapes or rule.is_free)]


def declared_terms(signature: Signature) -> Iterator[Term]:
    names, seen = counted_axes(signature), []
    for axes in (*signature.axes.values(), *signature.output_axes):
        used = [name for axis in axes for name in axis.names if name in names]
        constant = math.prod(axis.size({}) or 1 for axis in axes if not axis.names)
        seen.append(Term("elements", constant, {name: used.count(name) for name in used}))
    seen += [Term("elements", 1, {name: 1}) for name in names if not any(name in term.powers for term in seen)]
    yield from (term for at, term in enumerate(seen) if term.powers and term not in seen[:at])
    # A product of all axes is how many terms a matrix product has. An axis that is indexed, or only groups, adds none.
    indexed = {name for tensor in signature.tensors.values() for name in tensor.needs}
    working = {name: 1 for name in names if name not in indexed and not _divides_another(signature, name)}
    if not any(working.keys() <= term.powers.keys() for term in seen):
        yield Term("work", 1, working)


def _divides_another(signature: Signature, name: str) -> bool:
    return any(rule.factor == name for rule in signature.rules.values())


class _Usage(NamedTuple):
    bytes: int
    steps: int
    seconds: float


Probe = Callable[[Mapping[str, int]], tuple[Sizes, Callable[[], object]] | None]
"""From wishes for some axes to the sizes that it could give, with the others short, and a call of the reference."""


def measured_terms(signature: Signature, probe: Probe) -> Iterator[Term]:
    """First each axis grows alone, which shows its power. Then they grow together, which shows the factors."""
    names = [name for name in counted_axes(signature) if signature.rules[name].is_free]
    if not (names and (least := probe({}))):
        return
    least[1]()  # What it imports or caches must not count.
    base = _usage(least[1])

    def usage(wishes: Mapping[str, int]) -> tuple[Sizes, _Usage]:
        sizes, call = probe(wishes) or least
        return sizes, _Usage(*(max(now - before, 0) for now, before in zip(_usage(call), base, strict=True)))  # type: ignore[arg-type]

    powers, loops = {}, False
    for name in names:
        powers[name], last = _power(name, usage)
        loops |= last.steps > 2000
    if any(power > 1 for power in powers.values()):
        yield Term("work", 1, powers)
    listed = {name: 1 for name in counted_axes(signature) if name not in names}
    for left_out in (None, *(names if len(names) > 2 else ())):
        grown = {name: power for name, power in powers.items() if name != left_out}
        side = round((2**10 if loops else 2**15) ** (1 / sum(grown.values())))
        sizes, used = usage(dict.fromkeys(grown, max(side, 2)))
        unit = Term("bytes", 1, grown | listed)
        # A factor is rounded to a power of two, so that a few bytes more or less do not change the cases.
        if used.bytes > 2**14:
            yield unit._replace(factor=2 ** round(math.log2(used.bytes / unit.at(sizes))))
        if loops and used.steps:
            yield unit._replace(unit="steps", factor=2 ** round(math.log2(used.steps / unit.at(sizes))))


def _power(name: str, usage: Callable[[Mapping[str, int]], tuple[Sizes, _Usage]]) -> tuple[int, _Usage]:
    """How the reference's cost grows with one axis, and what it used at the longest."""
    runs = []
    for size in _PROBE_SIZES:
        sizes, used = usage({name: size})
        runs.append((Term("work", 1, {name: 1}).at(sizes), used))
        if len(runs) > 1 and (used.bytes > 2**23 or used.steps > 20_000 or used.seconds > 0.2):
            break
    (before, earlier), (after, last) = runs[-2:]

    def power(first: float, second: float, least: float, doubt: float) -> int:
        """A small amount is mostly noise, and so is much of any time."""
        if after <= before or second < least or not first:
            return 1
        return math.ceil(math.log(second / first) / math.log(after / before) - doubt)

    # What the least case allocates may be gone by the peak of a larger one, so a small peak is measured too low.
    earlier = earlier._replace(bytes=max(earlier.bytes, 2**17))
    powers = map(power, earlier, last, (2**18, 2000, 0.05), (0.25, 0.25, 0.8))
    return min(max(1, *powers), 3), last


def _usage(call: Callable[[], object]) -> _Usage:
    """The steps are the lines of Python that it runs. Unlike seconds, they are the same in every run."""
    steps, was_tracing, tracer = 0, tracemalloc.is_tracing(), sys.gettrace()

    def count(frame: FrameType, event: str, argument: Any) -> Any:
        nonlocal steps
        steps += 1
        return count

    collects = gc.isenabled()
    gc.disable()  # In a large process, one collection takes long enough to pass for a steep cost.
    tracemalloc.start()
    tracemalloc.reset_peak()
    before, began = tracemalloc.get_traced_memory()[0], time.thread_time()
    sys.settrace(count)
    try:
        call()
    finally:
        sys.settrace(tracer)
        used = _Usage(tracemalloc.get_traced_memory()[1] - before, steps, time.thread_time() - began)
        if not was_tracing:
            tracemalloc.stop()
        if collects:
            gc.enable()
    return used
