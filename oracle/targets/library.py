"""A shared library as a target. Each case runs several times, with its buffers in other places and other poison."""

import ctypes
import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from oracle.errors import UsageError
from oracle.targets import abi
from oracle.targets.call import Call, Offer, Outcome, sampled
from oracle.targets.guarded import Arena, Side
from oracle.targets.isolated import Suspicion
from oracle.tensor import DENSE, FILLER, POISON, Array, DType, Shape, Tensor, bits

_OUT = "the output"
_GUARDED_UP_TO = 2**19
"""A larger case runs between canaries only."""


class LibraryTarget:
    def __init__(self, path: str, kernels: Sequence[str], suspect: Callable[[Suspicion], None]) -> None:
        try:
            self._library = ctypes.CDLL(str(Path(path).resolve()))
        except OSError as error:
            raise UsageError(f"{path} did not load: {error}") from None
        self._suspect = suspect
        self._arenas: dict[int, Arena] = {}
        present = tuple(name for name in kernels if hasattr(self._library, abi.PREFIX + name))
        notes = [
            f"{name} is not checked; did you mean {abi.PREFIX}{name}?"
            for name in kernels
            if name not in present and hasattr(self._library, name)
        ]
        if not present:
            notes.append(
                f'a library exports {abi.PREFIX}KERNEL with C linkage (extern "C"): see `kernel-oracle init c`'
            )
        self.offer = Offer(present, tuple(notes), dense=True)

    def forget(self) -> None:
        pass

    def close(self) -> None:
        self._arenas.clear()

    def run(self, call: Call, *, hurry: bool = False) -> Outcome:
        if call.repeat:
            self._attempt(call, POISON, decoy=True)
        first = self._attempt(call, POISON)
        if not first.outputs:
            return first
        second = self._attempt(call, POISON ^ 0xFF)
        if not second.outputs:
            return second
        unwritten = np.flatnonzero(_holds(first.outputs[0], POISON) & _holds(second.outputs[0], POISON ^ 0xFF))
        if len(unwritten):
            at = unwritten[0] if call.positions is None else call.positions[unwritten[0]]
            detail = f"{len(unwritten)} output element(s) are never written, the first at flat index {at}"
            return first._replace(symptom="unwritten output", detail=detail)
        distinct = {output.tobytes(): output for output in (*first.outputs, *second.outputs)}
        for outcome in self._guarded_attempts(call):
            if not outcome.outputs:
                return outcome
            distinct.setdefault(outcome.outputs[0].tobytes(), outcome.outputs[0])
        return first._replace(outputs=tuple(distinct.values()))

    def _guarded_attempts(self, call: Call) -> Iterator[Outcome]:
        """No canary was touched, so a fault at a guard page is a read."""
        tensors = {
            name: value for name, value in zip(call.params, call.inputs, strict=True) if isinstance(value, Tensor)
        }
        if max(math.prod(call.out_shape), *(tensor.size for tensor in tensors.values())) > _GUARDED_UP_TO:
            return
        sides: tuple[Side, ...] = ("after", "before")
        for name, side in itertools.product([*tensors, _OUT], sides):
            where = "past the end" if side == "after" else "before the start"
            self._suspect(Suspicion("over-read", f"the kernel reads {where} of {name}"))
            yield self._attempt(call, POISON, guard=(name, side))

    def _attempt(self, call: Call, poison: int, guard: tuple[str, Side] | None = None, decoy: bool = False) -> Outcome:
        placed: dict[str, tuple[Arena, Array]] = {}

        def buffer(name: str, dtype: DType, shape: Shape, offset: int) -> Any:
            arena = self._arena(len(placed), math.prod(shape) * dtype.itemsize)
            side = guard[1] if guard and guard[0] == name else None
            # Canaries differ between buffers and between runs, so that no stray write can equal them all.
            array, address = arena.place(dtype, shape, offset, side, (FILLER + 17 * len(placed) ^ poison) & 0xFF)
            placed[name] = arena, array
            extents = (ctypes.c_int64 * len(shape))(*shape)
            return ctypes.byref(abi.CTensor(address, extents, array.size, len(shape), abi.DTYPE_CODES[dtype]))

        args, tensors = [], {}
        for (name, param), value in zip(call.params.items(), call.inputs, strict=True):
            if isinstance(value, Tensor):
                tensors[name] = Tensor((bits(value.data) ^ 1).view(value.dtype), value.shape) if decoy else value
                args.append(buffer(name, value.dtype, value.shape, value.layout.offset))
                tensors[name].write(placed[name][1])
            else:
                args.append(_ATTRIBUTES[param](value))
        offsets = [tensor.layout.offset for tensor in tensors.values() if tensor.layout != DENSE]
        args.append(buffer(_OUT, call.out_dtype, call.out_shape, 3 * sum(offsets)))
        out = placed[_OUT][1]
        out.reshape(-1).view(np.uint8).fill(poison)

        status = getattr(self._library, abi.PREFIX + call.kernel)(*args)

        for name, (arena, array) in placed.items():
            if damage := arena.damage():
                return Outcome(symptom="overrun", detail=f"{name}: {damage}")
            if name != _OUT and call.positions is None and array.tobytes() != tensors[name].values.tobytes():
                return Outcome(symptom="input changed", detail=f"the call changed {name}")
        if status == abi.OK:
            return Outcome((sampled(out, call.positions),), call.out_shape)
        if status == abi.UNSUPPORTED:
            return Outcome(unsupported=True)
        if status == abi.INVALID:
            return Outcome(error="KO_INVALID", detail="the kernel returned KO_INVALID")
        return Outcome(symptom="bad status", detail=f"it returned {status}, not KO_OK, KO_INVALID or KO_UNSUPPORTED")

    def _arena(self, slot: int, nbytes: int) -> Arena:
        if slot not in self._arenas or not nbytes <= self._arenas[slot].capacity <= max(2 * nbytes, 2**25):
            self._arenas[slot] = Arena(max(nbytes, 2**20))
        return self._arenas[slot]


def _holds(output: Array, byte: int) -> Array:
    return np.asarray(bits(output) == int.from_bytes([byte] * output.itemsize))


_ATTRIBUTES: dict[str, Callable[[Any], Any]] = {
    "int": ctypes.c_int64,
    "float": ctypes.c_double,
    "bool": ctypes.c_int32,
    "str": lambda text: ctypes.c_char_p(text.encode()),
    "ints": lambda values: ctypes.byref(abi.CInts((ctypes.c_int64 * len(values))(*values), len(values))),
}
