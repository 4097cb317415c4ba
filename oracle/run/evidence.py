"""What a run left unchecked, and whether the rest is enough to be called a pass."""

from collections.abc import Iterator, Sequence

import numpy as np

from oracle.explain.grouping import FailureGroup
from oracle.model.tags import DTYPE_TAGS
from oracle.model.tensor import DTYPE_NAMES
from oracle.run.executor import IN_PLACE_TAG, Executor
from oracle.run.totals import Totals
from oracle.targets.python import PythonTarget

_LEAST_SHARE = 0.05
_LEAST_WHEN_CUT_SHORT = 10
_LEAST_TO_BLAME_A_DTYPE = 5


def shortfall(totals: Totals, *, chosen: bool, cut_short: bool = False, no_room: int = 0) -> str:
    """Why it has not, or nothing. What counts is the comparison of a result that has elements and could have failed.

    Where the user has `chosen` the cases, refusals and empty results are no waste, and are enough if there is nothing
    else. `cut_short` says that time ran out, and `no_room` counts the cases, asked for by name, that memory refused.
    """
    telling, meant = +totals.telling, +(totals.meant_with_values if chosen else totals.meant)
    compared = sum(cell.compared for cell in totals.cells.values())
    count = compared if chosen and not meant else telling.total()
    if no_room:
        return f"the free memory is too small for {no_room} of the cases that were asked for"
    if cut_short and count < _LEAST_WHEN_CUT_SHORT:
        return f"time ran out after {count} of the {_LEAST_WHEN_CUT_SHORT} comparisons that a pass needs; raise --time"
    if not count and any(cell.vacuous for cell in totals.cells.values()):
        return "no result could have failed, since the comparison accepts any value there"
    if not count:
        return "only refusals and empty tensors were compared" if compared else "nothing was compared"
    errors = [tally.result().least_error for tally in totals.worth.values()]
    if errors and all(error and error >= 1 for error in errors):
        return (
            "the bound is as large as the values, so even a result of zeros might pass. Check a smaller part, or give "
            "a tight tolerance as compare=oracle.Close(rtol, atol)"
        )
    # A port may well have only some of the dtypes, so one is enough. The report names the others.
    if meant and all(telling[dtype] < _LEAST_SHARE * meant[dtype] for dtype in meant):
        return (
            f"only {count} of {meant.total()} cases compared a value. The others were declined, invalid, "
            "empty or unable to fail; state the kernel's limits in its declaration or the target's contract"
        )
    return ""


def unmeant_dtypes(executor: Executor, totals: Totals, groups: Sequence[FailureGroup]) -> Iterator[str]:
    """A port that fails most cases of some dtypes, and none of the others, may not be meant to take them."""
    failing = {tag for group in groups for bucket in group.buckets for tag in bucket.summary.some & DTYPE_TAGS}
    right = [name for name in DTYPE_NAMES.values() if totals.tags[name] and name not in failing]
    failed = sum(cell.failed for cell in totals.cells.values())
    mostly = failed >= _LEAST_TO_BLAME_A_DTYPE and 2 * failed > sum(totals.tags[name] for name in failing)
    if failing and right and mostly and executor.contract.dtypes is None and not executor.target.strict:
        yield (
            f"most cases in {' and '.join(sorted(failing))} fail, and no other does. If the kernel is not meant for "
            f"them, add `--declare dtypes={','.join(right)}`."
        )


def rationed(totals: Totals) -> Iterator[str]:
    if totals.rationed:
        yield (
            f"the target is slow, so its time went to the cases that differ most. {totals.rationed} were left out, "
            f"and the largest that ran had {totals.largest} elements. `--time` gives it longer."
        )


def unguarded(executor: Executor, totals: Totals) -> Iterator[str]:
    """The cases and guards that did not reach the target."""
    for reason, count in totals.unsent.items():
        yield f"{count} {'case was' if count == 1 else 'cases were'} not sent: {reason}."
    if totals.needed_alignment:
        size = totals.needed_alignment
        yield (
            f"the target declined pointers that were not aligned to {size} bytes, so a read that stays within {size} "
            f"bytes past a buffer may go unseen. `--declare align={size}` sends it every case aligned."
        )
    align, watched = executor.contract.align, executor.contract.over_read is not None
    capabilities = executor.target.handle.capabilities
    if align > 1 and capabilities.places and (watched or capabilities.dense):
        yield f"a read past a buffer, up to the next multiple of {align} bytes, shows only if it changes the result."
    if executor.contract.dense is False and capabilities.dense and executor.kernel.name not in capabilities.strided:
        how = (
            "build it with the header that `kernel-oracle init` writes today" if capabilities.is_c else "it takes none"
        )
        yield f"WARNING: no case had strides, in spite of dense=false: {how}."
    if watched and capabilities.copies == "without canaries":
        yield "over-read was not checked: convert copies each tensor, and the memory around it cannot go along."
    elif watched and (capabilities.copies != "no" or (executor.gets_torch and executor.options.device != "cpu")):
        yield "a copy on a device has no unreadable page, so a read past over-read shows only if it changes the result."
    elif watched and isinstance(executor.target.handle, PythonTarget):
        yield "in this process, a read past over-read shows only if it changes the result. Name the target by its file."
    passed = any(cell.passed and cell.valid_compared for cell in totals.cells.values())
    if executor.contract.in_place and passed and not (totals.tags[IN_PLACE_TAG] or totals.first_failure):
        if not capabilities.places:
            yield "no case ran in place, because this program gets only values. One from `init serve` can run in place."
        elif not executor.target.strict:
            yield "no case ran in place: the target declined, or no output had the shape and dtype of such an input."


def unchecked_dtypes(executor: Executor, totals: Totals) -> Iterator[str]:
    """Why a check compared nothing in a dtype."""
    kernel, options = executor.kernel, executor.options
    if executor.target.handle.capabilities.tentative and not totals.compared:
        return
    declared = [str(dtype) for dtype in executor.contract.dtypes or ()]
    known = [*(kernel.dtypes or sorted(totals.offered_dtypes)), *kernel.extended]
    others = kernel.signature.tensors.values() if executor.contract.call and kernel.strategy is None else ()
    typed = {np.dtype(dtype).name for tensor in others for dtype in tensor.dtypes or ()}
    if foreign := [name for name in declared if name not in (*known, *typed)]:
        yield f"no case has the declared {' or '.join(foreign)}, because the kernel's first tensor never does."
    sent = [name for name in known if name in totals.offered_dtypes and name in (declared or known)]
    unasked = [name for name in kernel.extended if name not in executor.extended_dtypes]
    declined = [name for name in sent if not totals.tags[name] and name not in unasked]
    if declined and not (options.only or options.skip or totals.first_failure):
        yield f"nothing was compared in {', '.join(declined)}, because each such case was unsupported or not run."
    if unasked and not (declared or options.only):
        such = (
            f"the dtypes {', '.join(unasked)} are"
            if not any(c.valid_compared for c in totals.cells.values())
            else "the wider dtypes are"
        )
        yield f"{such} checked only if the contract names them (`--declare dtypes=...`), or with `--only extended`."
