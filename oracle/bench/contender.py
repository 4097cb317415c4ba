"""The benchmark's handle on a contender's process."""

import multiprocessing
from typing import Any

import psutil

from oracle.bench.player import serve


class Contender:
    def __init__(self, name: str) -> None:
        self.name = name
        context = multiprocessing.get_context("spawn")
        self._connection, theirs = context.Pipe()
        self._child = context.Process(target=serve, args=(theirs, name), daemon=True)
        self._child.start()
        theirs.close()
        self._process = psutil.Process(self._child.pid)

    def ask(self, method: str, *args: Any) -> Any:
        self._process.resume()
        self._connection.send((method, args))
        reply = self._connection.recv()
        self._process.suspend()
        if isinstance(reply, Exception):
            raise reply
        return reply

    def close(self) -> None:
        self._child.kill()
        self._child.join()
