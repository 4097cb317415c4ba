"""Shares a run among processes.

Each is a new interpreter, since a fork hangs once PyTorch has started threads, and loses CUDA. It does not run the
user's script again: what the script defines travels by value, through cloudpickle.
"""

import importlib.util
import inspect
import io
import math
import os
import pickle
import select
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack
from importlib.machinery import ModuleSpec
from typing import Any, ClassVar, NamedTuple

import cloudpickle

from oracle.declare.kernel import Kernel
from oracle.kernels.registry import KERNELS
from oracle.model.errors import UsageError
from oracle.run.batches import Done
from oracle.run.options import Options
from oracle.targets.process import Channel, Child, Died

Work = Callable[[int], Iterator[Done]]
"""From a job's number to its results."""


class CannotShare(Exception):
    """No other process can take up this work. The message says why."""


class _Order(NamedTuple):
    number: int
    stderr: int
    path: list[str]
    modules: dict[str, str]
    """The file of each module that the first job has imported."""
    define: tuple[str, ...]
    kernels: bytes
    """The user's own, that no file defines."""
    work: bytes


class Jobs:
    """Jobs 1 and up. The caller is job 0."""

    inside_one: ClassVar[bool] = False

    def __init__(self, stack: ExitStack, count: int, work: Work, options: Options) -> None:
        """The processes end with `stack`."""
        if Jobs.inside_one:
            raise CannotShare("a job has imported a module that starts a run")
        self._kernels, self._busy = options.kernels, list[Child]()
        try:
            own = cloudpickle.dumps([options.kernels[name] for name in options.objects if name not in KERNELS])
            pickled = _dumps(work, self._kernels)
        except Exception as error:  # An object may raise anything when it is pickled.
            raise CannotShare(str(error)) from None
        stack.callback(os.close, stderr := os.dup(2))
        for number in range(1, count):
            self._busy.append(child := Child.python(__name__, fds=[stderr]))
            stack.callback(child.close)
            child.send(_Order(number, stderr, sys.path, _module_files(), options.define, own, pickled))
        for child in self._busy:
            if obstacle := self._receive(child):
                raise CannotShare(obstacle)

    def with_results_of(self, own: Iterator[Done]) -> Iterator[Done]:
        """Those of all jobs, as they come. The first job rests while the caller reads one."""
        for done in own:
            yield done
            # Other jobs must not keep this one from its own share, however fast they are.
            for _ in range(8):
                yield from self._arrived(wait=False)
        while self._busy:
            yield from self._arrived(wait=True)

    def _arrived(self, *, wait: bool) -> Iterator[Done]:
        ready = [child for child in self._busy if child.has_message()]
        if not ready:
            readable, _, _ = select.select([child.replies_fd for child in self._busy], [], [], None if wait else 0)
            ready = [child for child in self._busy if child.replies_fd in readable]
        for child in ready:
            if (done := self._receive(child)) is None:
                self._busy.remove(child)
            else:
                yield done

    def _receive(self, child: Child) -> Any:
        try:
            message = _loads(child.receive(math.inf), self._kernels)
        except Died as death:
            raise UsageError(f"a job ended unexpectedly: {death}; try fewer jobs") from None
        if isinstance(message, UsageError):
            raise message
        return message


def _module_files() -> dict[str, str]:
    # `getattr` would make a lazy module load.
    files = {name: vars(each).get("__file__") for name, each in sys.modules.copy().items() if inspect.ismodule(each)}
    return {name: file for name, file in files.items() if isinstance(file, str)}


def main() -> None:
    """A job answers its order with what stands in its way, or with nothing. Its results follow, and then None."""

    def send(message: object) -> None:
        channel.send(_dumps(message, kernels))

    channel, kernels, Jobs.inside_one = Channel(), dict[str, Kernel](), True
    order: _Order = channel.receive()
    for output in (1, 2):
        os.dup2(order.stderr, output)
    sys.path[:] = order.path
    sys.meta_path.append(_ModulesByFile(order.modules))
    try:
        kernels = Options.of(pickle.loads(order.kernels) or None, define=order.define).kernels
        work: Work = _loads(order.work, kernels)
    except Exception as error:  # It runs the user's imports.
        send(repr(error))
        return
    send("")
    try:
        for done in work(order.number):
            send(done)
        send(None)
    except UsageError as error:
        send(UsageError(str(error)))


class _ModulesByFile:
    """Finds the modules that are on no path, such as those that pytest has imported by their files."""

    def __init__(self, files: Mapping[str, str]) -> None:
        self._files = files

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        return importlib.util.spec_from_file_location(name, self._files[name]) if name in self._files else None


def _dumps(message: object, kernels: Mapping[str, Kernel]) -> bytes:
    """The run's kernels travel by name."""

    class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
        def persistent_id(self, value: object) -> str | None:
            return value.name if isinstance(value, Kernel) and kernels.get(value.name) is value else None

    Pickler(data := io.BytesIO()).dump(message)
    return data.getvalue()


def _loads(data: bytes, kernels: Mapping[str, Kernel]) -> Any:
    class Unpickler(pickle.Unpickler):
        def persistent_load(self, name: str) -> Kernel:
            return kernels[name]

    return Unpickler(io.BytesIO(data)).load()
