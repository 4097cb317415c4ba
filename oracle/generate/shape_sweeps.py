"""The sweeps of sizes, broadcasts and views."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from oracle.declare.sizes import SHORT
from oracle.generate import broadcasts, values, views
from oracle.generate.plan import Pins, Place, Stretch, View
from oracle.generate.shapes import around
from oracle.generate.sweep import BULK, LARGE, SMALL, TILES, Sweep

EVERY_LENGTH = range(257)
_LONG_LENGTHS = (*around([2**power for power in range(9, 17)]), 2**16 + 7, 2**17 + 9)
"""2^16 + 7 is more rows than a GPU's grid has blocks along its second axis."""
_SLICES = "misaligned", "padded", "stepped", "reversed", "expanded"


def every_length(sweep: Sweep) -> Iterator[Pins]:
    """Each inner axis has every length in a single row. In several rows, the dtypes take turns.

    Under a bound a case costs more, so of three or more dtypes, the one whose turn it is has no single row.
    No kernel walks along an axis that it only indexes, such as the rows of a table.
    """
    indexed = {name for each in sweep.signature.tensors.values() if not each.is_patterned for name in each.needs}
    walked = [place for at, place in enumerate(sweep.space.inner_axes) if not at or place.name not in indexed]
    for at, place in enumerate(walked):
        rows = [other for other in sweep.free_axes[::-1] if other != place and other not in sweep.space.inner_axes]
        one_row = {other: 1 for other in rows if not other.from_end and sweep.space.sizes_with({other: 1})}
        in_several = sweep.dealt(EVERY_LENGTH) if rows else []
        spared = set(in_several if sweep.signature.rounded and sweep.among > 2 else ())
        for length in (each for each in EVERY_LENGTH if each not in spared) if at < 2 else sweep.dealt(EVERY_LENGTH):
            first = list(sweep.with_lengths({**one_row, place: length}, long=False, ranks=sweep.ranks(1)))
            yield from first or sweep.with_lengths({place: length}, long=False)
        for length in in_several:
            yield from sweep.with_lengths({place: length}, long=False, shortest=2, ranks=sweep.ranks(2))


def long_axes(sweep: Sweep) -> Iterator[Pins]:
    """Each axis passes each power of two. A long row hides one wrong term or index, unless its data shows that up."""
    first = sweep.signature.first
    for place in sweep.free_axes:
        is_inner = place in sweep.space.inner_axes
        indices = [name for name in sweep.space.filled if place.name in sweep.signature.tensors[name].needs]
        far = {name: values.range_ends for name in indices if not sweep.signature.tensors[name].is_patterned}
        for length in sweep.dealt(_LONG_LENGTHS[:: 1 if is_inner else 3], 1 + (is_inner and sweep.among > 2)):
            yield from sweep.with_lengths({place: length}, long=False, ranks=sweep.ranks(1), fills=far)
        # A long row that several rows share, or that has one factor, is cut into blocks in its own way.
        for name, stretch in itertools.product(sweep.space.broadcasting({}) if is_inner else (), broadcasts.COMMON):
            pinned = {"broadcast": {name: stretch}, "long": False, "shortest": 2, "ranks": sweep.ranks(2)}
            yield from sweep.with_lengths({place: sweep.random.randrange(2**12, 2**14)}, size=LARGE, **pinned)
        longest = (list(sweep.with_lengths({place: n}, long=False)) for n in _LONG_LENGTHS[-2::-1])
        for pins in next(filter(None, longest), []):
            yield replace(pins, fills=far, ranks=sweep.ranks(1))
            families = sweep.space.families(first, sweep.dtype) if is_inner else []
            telling: list[values.Fill] = [each[0] for each in families if type(each[0]) is values.Positional]
            # Equal terms make a sum as large as it gets beside each of them, so that it overflows or stalls.
            equal = [values.exactly(1)] * bool(families and sweep.signature.rounded)
            for fill in (*sweep.dealt(telling, 2), *equal):
                yield replace(pins, fills={**far, first: fill}, ranks=sweep.ranks(1))


def ends_of_sizes(sweep: Sweep) -> Iterator[Pins]:
    """Each listed size, each end of a declared range, each rank, and a zero on each axis."""
    for place in sweep.space.axes:
        rule = sweep.signature.rules[place.name]
        ends = [
            end + step
            for end, step in ((rule.low, 0), (rule.low, 1), (rule.high, 0), (rule.high, -1))
            if isinstance(end, int)
        ]
        for size in sweep.some(rule.choices, 32) or ends:
            yield from sweep.with_lengths({place: size})
    for group, (low, high) in sweep.signature.groups.items():
        for rank in range(low, high + 1):
            # No two axes of a high rank can be merged, if they differ in their broadcast or their layout.
            for features in ((), ("views",), ("broadcast",), ("views", "broadcast"))[: 4 if rank > 3 else 2]:
                yield sweep.pins(
                    ranks={group: rank}, long=False, shortest=2, features=features, size=max(SMALL, 2**rank * 2)
                )
            for from_end in range(min(rank, 4)):
                yield from sweep.with_lengths({Place(group, from_end): 0}, ranks={group: rank}, features=("broadcast",))


def short_by_whole_blocks(sweep: Sweep) -> Iterator[Pins]:
    """A kernel has a path for each small number of rows, and one for rows of whole blocks."""
    pairs = list(itertools.permutations(sweep.free_axes, 2))
    for short, blocked in sweep.some(pairs, 6):
        for size in range(1, SHORT + 1) if len(pairs) <= 6 else sweep.dealt(range(1, SHORT + 1)):
            yield from sweep.with_lengths({short: size, blocked: 64 * sweep.random.randint(1, 4)}, size=TILES)


def several_tiles(sweep: Sweep) -> Iterator[Pins]:
    """Two axes span several tiles, with a corner where their ragged edges meet, under each kind of view."""
    for pair in sweep.some(itertools.combinations(sweep.free_axes, 2), 6):
        viewed = [{name: (View(kind),)} for name in sweep.space.viewed[:3] for kind in ("transposed", "padded")]
        for chosen in [{}, {}, *(viewed if len(sweep.free_axes) < 3 else sweep.dealt(viewed))]:
            lengths = {place: sweep.random.randint(65, 140) for place in pair}
            yield from sweep.with_lengths(lengths, views=chosen, long=False, size=BULK)


def every_broadcast(sweep: Sweep) -> Iterator[Pins]:
    """Each mask with short axes, also at each lower rank, and then with all axes long."""

    def with_long_axes(ranks: Mapping[str, int], forms: Sequence[Any], **pinned: Any) -> Pins:
        features, form = ("equal",) * (sweep.random.random() < 0.5), sweep.random.choice(forms)
        return sweep.pins(ranks=ranks, broadcast=form, long=True, full=True, size=TILES, features=features, **pinned)

    groups = sweep.signature.groups
    for rank in range(1, 5) if groups else [0]:
        ranks, counts = dict.fromkeys(groups, rank), sweep.space.broadcasting(dict.fromkeys(groups, rank))
        if not all(low <= rank <= high for low, high in groups.values()) or not 0 < sum(counts.values()) <= 9:
            continue
        masks = list(broadcasts.every_broadcast(counts))
        one_sided, others = ([each for each in masks if (len(each) == 1) == side] for side in (True, False))
        for mask in (*one_sided, *(others if len(others) < 20 else sweep.dealt(others))):
            forms = [mask, *broadcasts.lower_ranks(mask, counts)]
            for form in forms if rank < 4 else (forms[0], forms[-1])[: len(forms)]:
                yield sweep.pins(ranks=ranks, broadcast=form, long=False, shortest=2)
            yield with_long_axes(ranks, forms)
        # An axis of 1 in every tensor is where kernels squeeze or merge axes, and where ranks come to differ.
        for group, at in itertools.product(groups if rank < 4 else (), range(rank + 1)):
            for mask in others if rank < groups[group][1] else ():
                wider = {name: Stretch(_with_bit(stretch.mask, at)) for name, stretch in mask.items()}
                more, unit = {**ranks, group: rank + 1}, {Place(group, at): 1}
                if at < rank:
                    yield with_long_axes(more, [wider], lengths=unit)
                    continue
                for name in wider:
                    shorter = wider | {name: Stretch(wider[name].mask, 1)}
                    yield sweep.pins(ranks=more, lengths=unit, broadcast=shorter, long=False, shortest=2)


def _with_bit(mask: int, at: int) -> int:
    """With a 1 inserted, and the higher bits moved up."""
    return (mask >> at << 1 | 1) << at | mask & (1 << at) - 1


def short_rows(sweep: Sweep) -> Iterator[Pins]:
    """Many rows of two to four elements, as pixels and points are, get loops that go across the rows."""
    first = sweep.signature.first
    variations: list[dict[str, Any]] = [{}, *({"views": {first: (View(kind),)}} for kind in _SLICES[1:4])]
    variations += [{"broadcast": {name: broadcasts.ROW}} for name in sweep.space.broadcasting({})]
    for place, size, pinned in itertools.product(sweep.row, (2, 3, 4), variations):
        if sweep.signature.rounded and sweep.random.randrange(sweep.among):
            continue
        mode = sweep.random.choice(sweep.modes())
        yield from sweep.with_lengths(
            {place: size}, long=True, full=True, size=TILES, ranks=sweep.ranks(3), arguments=mode, **pinned
        )


def broadcast_tails(sweep: Sweep) -> Iterator[Pins]:
    """A scalar, a row and a column each get their own inner loop, whose tail may have a step for each remainder."""
    whole = max(16, 64 // sweep.dtype.itemsize)
    for name, place in itertools.product(sweep.space.broadcasting({}), sweep.row):
        for stretch, remainder in itertools.product(broadcasts.COMMON, range(1, 16)):
            if remainder < SHORT or sweep.random.random() < 0.25:
                pinned = {"broadcast": {name: stretch}, "long": False, "shortest": 2, "ranks": sweep.ranks(2)}
                yield from sweep.with_lengths({place: whole + remainder}, **pinned)


def every_view(sweep: Sweep) -> Iterator[Pins]:
    """Each order of the axes, with short axes and with all axes long; each slice of each tensor; and each alias."""
    names, first = sweep.space.viewed, sweep.signature.first
    chosen: dict[str, tuple[View, ...]]
    spelt = len(sweep.signature.axes[first])
    for rank in range(2, 5) if any(axis.is_group for axis in sweep.signature.axes[first]) else [min(spelt, 4)]:
        orders = [View("permuted", amount=number) for number in range(1, math.factorial(rank))]
        for order in orders if rank < 4 else [View("channels last"), *sweep.dealt(orders, 2)]:
            for long, mode in zip((False, True, True), itertools.cycle(sweep.some(sweep.modes() * 2, 2)), strict=False):
                chosen = dict.fromkeys(sweep.random.choice([[first], names, [sweep.random.choice(names)]]), (order,))
                pinned = {"size": TILES, "full": True, "whole_blocks": sweep.random.random() < 0.5} if long else {}
                yield sweep.pins(ranks=sweep.ranks(rank), views=chosen, long=long, shortest=2, arguments=mode, **pinned)
        for mask, kind in sweep.dealt(itertools.product(range(1, 2**rank), ("expanded", "reversed")), 2):
            chosen = {first: tuple(View(kind, at) for at in range(rank) if mask >> at & 1)}
            yield sweep.pins(ranks=sweep.ranks(rank), views=chosen, long=False, shortest=2)
        # The paths for aligned data need whole blocks on every axis.
        for mode, kinds in itertools.product(sweep.modes(), ((), (), ("channels last",), ("transposed",))):
            pinned = {"size": BULK, "full": True, "whole_blocks": True, "arguments": mode}
            yield sweep.pins(ranks=sweep.ranks(rank), views={first: tuple(map(View, kinds))}, long=True, **pinned)
    for name, kind, axis in itertools.product(names[:6], _SLICES, (-1, 0)):
        chosen = {name: (View(kind, axis, sweep.random.randrange(720)),)}
        yield sweep.pins(views=chosen, shortest=2, long=sweep.row, size=SMALL * 4)
    for kind in ("misaligned", *_SLICES) if len(names) > 1 else ():
        # A long loop may peel elements until one pointer is aligned, which leaves the others as they are.
        chosen = {name: (View(kind, -1, sweep.random.randrange(720)),) for name in names}
        yield sweep.pins(views=chosen, long=True, full=True, size=TILES, ranks=sweep.ranks(2))
    for kind in views.ALIASES if sweep.space.alias_pairs else ():
        for features in (("alias",), ("alias", "equal"), ("alias", "broadcast"), ("alias", "values", "attributes")):
            yield sweep.pins(alias=kind, features=features, shortest=2)
