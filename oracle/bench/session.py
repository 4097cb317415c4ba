"""A run: for each row, prepare every contender, then time them in interleaved rounds."""

import platform
import statistics
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing, suppress
from pathlib import Path

from oracle import frameworks
from oracle.bench.clock import SLOW
from oracle.bench.contender import Contender
from oracle.bench.copy_limit import Copy, usable_cpus
from oracle.bench.results import MODES, Mode, Results, RowResult, Timing, Untimed
from oracle.bench.rows import SIZES, Row
from oracle.bench.summary import summarize
from oracle.errors import Unsupported

_ROUNDS_IF_SLOW = 3


def run(
    targets: Sequence[str], peers: Sequence[str], rows: Sequence[Row], rounds: int, on_row: Callable[[int, Row], None]
) -> Results:
    missing = {peer: advice for peer in peers if (advice := frameworks.why_missing(peer))}
    peers = [peer for peer in peers if peer not in missing]
    with ExitStack() as stack:
        contenders = [stack.enter_context(closing(Contender(name))) for name in dict.fromkeys([*targets, *peers])]
        versions = {contender.name: contender.ask("version") for contender in contenders}
        done: dict[int, RowResult] = {}
        # In order of size, each row reuses the pages that the last one freed.
        for i, row in sorted(enumerate(rows), key=lambda entry: SIZES[entry[1].size]):
            on_row(len(done), row)
            done[i] = _measure(row, contenders, peers, rounds)
    measured = [done[i] for i in range(len(rows))]
    notes = [f"Skipped: {advice}" for advice in missing.values()]
    return Results(_machine(), list(targets), peers, versions, notes, measured, summarize(measured, targets))


def _measure(row: Row, contenders: Sequence[Contender], peers: Sequence[str], rounds: int) -> RowResult:
    idioms: dict[tuple[Contender, Mode], str] = {}
    untimed = []
    for contender in contenders:
        for mode in MODES:
            try:
                idioms[contender, mode] = contender.ask("prepare", row, mode)
            except (Unsupported, RuntimeError) as error:
                untimed.append(Untimed(contender.name, mode, str(error), not isinstance(error, Unsupported)))

    copy, copies = Copy(row.traffic), []
    medians: dict[tuple[Contender, Mode], list[float]] = {entry: [] for entry in idioms}
    for i in range(rounds):
        copies.append(copy.turn())
        for contender, mode in reversed(medians) if i % 2 else medians:
            so_far = medians[contender, mode]
            if i < _ROUNDS_IF_SLOW or contender.name not in peers or min(so_far) < SLOW:
                so_far.append(contender.ask("turn", mode))

    result = RowResult(
        row.kernel, row.variant, row.size, row.shape, row.dense, row.traffic, statistics.median(copies), {}, {}, untimed
    )
    for mode in MODES:
        _record(result, mode, {c.name: (idioms[c, m], v) for (c, m), v in medians.items() if m == mode}, peers)
    return result


def _record(result: RowResult, mode: Mode, entries: dict[str, tuple[str, list[float]]], peers: Sequence[str]) -> None:
    seconds = {name: statistics.median(rounds) for name, (_, rounds) in entries.items()}
    fastest = min((peer for peer in peers if peer in seconds), key=seconds.__getitem__, default=None)
    if fastest:
        result.fastest_peer[mode] = fastest
    result.timings[mode] = {
        name: Timing(
            seconds=seconds[name],
            rounds=rounds,
            idiom=idiom,
            gb_per_s=result.traffic / seconds[name] / 1e9,
            speedup=seconds[fastest] / seconds[name] if fastest else None,
            over_copy=seconds[name] / result.copy_seconds,
        )
        for name, (idiom, rounds) in entries.items()
    }


def _machine() -> str:
    cpu = platform.processor() or platform.machine()
    with suppress(OSError, StopIteration):
        lines = Path("/proc/cpuinfo").read_text().splitlines()
        cpu = next(line for line in lines if line.startswith("model name")).partition(":")[2].strip()
    return f"{cpu}, {len(usable_cpus())} CPUs, {platform.system()}, Python {platform.python_version()}"
