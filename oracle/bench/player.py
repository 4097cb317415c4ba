"""A contender's side of the benchmark, in its own process."""

import importlib
import os
from typing import Any

import numpy as np

from oracle import frameworks
from oracle.bench import clock, inputs, peers
from oracle.bench.idioms import plain
from oracle.bench.results import Mode
from oracle.bench.rows import Row
from oracle.errors import Unsupported


class Player:
    def __init__(self, name: str) -> None:
        if name.startswith("fast-"):
            os.environ["FAST_ENGINE"] = name[5:]
            name = "fast"
        self._idioms = peers.idioms_of(name) if name in peers.PEERS else plain
        self._target = frameworks.load(name) if name in frameworks.NAMES else importlib.import_module(name)
        self._chosen: dict[Mode, clock.Stopwatch] = {}
        self._row: Row | None = None

    def version(self) -> str:
        return getattr(getattr(self._target, "DECLARATION", None), "version", "")

    def prepare(self, row: Row, mode: Mode) -> str:
        if row != self._row:
            self._chosen.clear()
            self._row, self._args = row, inputs.arguments(row)
        out = np.ones(row.shape, row.dtype) if mode == "out" else None
        idioms = list(self._idioms(self._target, row.kernel, self._args, out))
        if not idioms:
            raise Unsupported("takes no out=")
        for idiom in idioms:
            assert np.asarray(idiom.read(idiom.call())).shape == row.shape
        watches = {idiom.name: clock.Stopwatch(idiom.call) for idiom in idioms}
        name = clock.fastest(watches)
        self._chosen[mode] = watches[name]
        return name

    def turn(self, mode: Mode) -> float:
        return self._chosen[mode].turn()


def serve(connection: Any, name: str) -> None:
    player = Player(name)
    while True:
        method, args = connection.recv()
        try:
            connection.send(getattr(player, method)(*args))
        except Unsupported as error:
            connection.send(error)
        except Exception as error:
            connection.send(RuntimeError(repr(error)))
