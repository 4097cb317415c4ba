"""Our side of the worker, which holds a Python target or a shared library."""

import sys
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from oracle.errors import UsageError
from oracle.targets.call import Call, Outcome
from oracle.targets.process import Child, Died
from oracle.targets.supervised import Limits, Supervised

_LOAD_SECONDS = 120


class Hello(NamedTuple):
    target: str
    kernels: Sequence[str]
    device: str
    path: Sequence[str]


class Suspicion(NamedTuple):
    """What a memory fault from now on would mean."""

    symptom: str
    detail: str


class Isolated(Supervised):
    def __init__(
        self, target: str, kernels: Sequence[str], limits: Limits, device: str, env: Mapping[str, str] | None = None
    ) -> None:
        super().__init__(limits)
        self._hello, self._env = Hello(target, kernels, device, list(sys.path)), env
        self._posted: Call | None = None
        self.start()

    def post(self, call: Call) -> None:
        """Have the worker begin the call that `run` gets next."""
        self.start().send(call)
        self._posted = call

    def _launch(self) -> Child:
        child = Child.python("oracle.targets.worker", self._env)
        try:
            child.send(self._hello)
            reply = child.receive(_LOAD_SECONDS + self._limits.timeout)
            if isinstance(reply, UsageError):
                raise reply
        except BaseException as error:
            printed = child.take_printed()
            child.close()
            if isinstance(error, Died):
                raise UsageError(f"{self._hello.target} did not load: {error}\n{printed}".strip()) from None
            raise
        child.take_printed()
        self.offer = reply
        return child

    def _exchange(self, child: Child, call: Call, seconds: float, memory: float) -> Outcome:
        if call is not self._posted:
            child.send(call)
        self._posted = suspicion = None
        try:
            while isinstance(reply := child.receive(seconds, memory), Suspicion):
                suspicion = reply
        except Died as death:
            if suspicion and death.symptom in ("crash (SIGSEGV)", "crash (SIGBUS)"):
                raise Died(*suspicion) from None
            raise
        outcome: Outcome = reply
        return outcome
