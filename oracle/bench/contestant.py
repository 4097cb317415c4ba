"""One target or peer of a benchmark, in its worker."""

import textwrap
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import psutil

from oracle.bench import runner
from oracle.bench.runner import CallFailed
from oracle.bench.targets import BenchTarget
from oracle.expect.allowances import Allowances
from oracle.kernels.registry import KERNELS
from oracle.model.case import Case
from oracle.model.errors import Unsupported, UsageError
from oracle.targets.frameworks import PEERS
from oracle.targets.overrides import contract_of
from oracle.targets.process import Died
from oracle.targets.requests import request_for, takes
from oracle.targets.supervised import Limits
from oracle.targets.worker_client import WorkerClient


class Contestant:
    """Its process is suspended between requests, or its idle threads would spin on the CPUs of the others."""

    def __init__(self, target: BenchTarget, timeout: float) -> None:
        self.target, self.name, self.is_peer, self._timeout = target, target.name, target.is_peer, timeout
        self._worker = WorkerClient(target.spelling, list(KERNELS), Limits(timeout), "cpu", target.env)
        self._has_died = False
        self._kernel = ""
        self._hung_in: set[str] = set()
        """Kernels whose remaining rows are not worth another wait."""
        self.capabilities = self._worker.capabilities
        overrides = [self.capabilities.overrides, *target.overrides]
        self.contracts = {name: contract_of(kernel, overrides) for name, kernel in KERNELS.items()}
        self.allowances = {
            name: replace(Allowances.parse(contract.allow), fused=target.spelling != "fast")
            for name, contract in self.contracts.items()
        }

    def begin(self, case: Case) -> None:
        """Set up a row, in a new process if the last one died."""
        self._kernel, contract = case.kernel.name, self.contracts[case.kernel.name]
        if not takes(contract, case.tensors):
            raise Unsupported("outside its DECLARATION")
        # A dense copy made beforehand would spare it work that the others are timed for. A peer makes its own.
        dense = (contract.dense or self.capabilities.dense) and self.target.spelling not in PEERS
        if dense and case.tensors[0].layout.strides and case.kernel.name in self.capabilities.kernels:
            raise Unsupported("takes only dense tensors")
        if case.kernel.name in self._hung_in:
            raise Unsupported("it hung on another row of this kernel")
        try:
            self._worker.start()
        except UsageError as error:
            raise CallFailed(str(error)) from None
        self._has_died = False
        self.ask("begin", request_for(case, contract))

    def ask(self, method: str, *args: Any) -> Any:
        """Call a method of the process's `Runner`. Raises `Unsupported` or `CallFailed`."""
        if self._has_died:
            raise Unsupported("its process was lost earlier on the row")
        child = self._worker.start()
        try:
            # If the process is gone, the child says how it went.
            with suppress(psutil.NoSuchProcess):
                psutil.Process(child.pid).resume()
            child.send(partial(runner.call, self.target.spelling, method, args))
            reply = child.receive(self._timeout)
            with suppress(psutil.NoSuchProcess):
                psutil.Process(child.pid).suspend()
        except Died as death:
            printed = textwrap.indent(child.take_printed(), "    ")
            self.close()
            self._has_died = True
            if death.symptom == "hang":
                self._hung_in.add(self._kernel)
            raise CallFailed(f"{death.symptom}: {death.detail}\n{printed}".strip()) from None
        child.take_printed()
        if isinstance(reply, Exception):
            raise reply
        return reply

    def close(self) -> None:
        self._worker.close()
