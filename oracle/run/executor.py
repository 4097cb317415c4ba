"""Runs cases of one kernel on one target, and compares each outcome with the answer."""

import importlib.util
import os
import zlib
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from oracle.declare.gradients import GradientKernel
from oracle.declare.kernel import Kernel
from oracle.expect.allowances import Allowances
from oracle.expect.other_answers import has_formula
from oracle.expect.verdict import WRONG_VALUE, Verdict, compare
from oracle.explain.causes import causes
from oracle.explain.execution import Execution
from oracle.model.case import Case
from oracle.model.errors import UsageError
from oracle.model.outcome import Outcome, Output, Request
from oracle.model.results import SHARED
from oracle.model.tags import LARGE, LAYOUT_TAGS, OUT_TAGS
from oracle.model.tensor import DTYPE_NAMES
from oracle.run.config import KnownFailure
from oracle.run.options import Options
from oracle.targets import c_requests, strides
from oracle.targets.attempts import same_results
from oracle.targets.autograd import NO_GRADIENT
from oracle.targets.base import NO_ROOM
from oracle.targets.opening import FAST_CONTRACT, NamedTarget
from oracle.targets.overrides import contract_of
from oracle.targets.requests import (
    ROOM_ASKED_FROM,
    adapted,
    covers,
    earlier_requests,
    fits_memory,
    in_place_requests,
    request_for,
    requires_grad_requests,
    through_autograd,
)
from oracle.targets.worker_client import WorkerClient

IN_PLACE_TAG = "in-place"
"""The tag of a case that also ran in place."""
_IN_PLACE, _WITH_OUT, _WITH_REQUIRES_GRAD = "in place", "with out", "with other requires_grad"
"""The endings of symptoms."""
_REQUIRES_GRAD_ONE_IN = 3


class Submission(NamedTuple):
    """A case that a target has been given, and has not yet answered."""

    case: Case
    earlier: list[Request]
    """The calls with the same data and another attribute, whose outcomes do not count."""
    requests: list[Request]
    """The plain call, and then those in place. There is none for a case that cannot be sent."""
    unsent: Outcome = Outcome(unsupported=True)
    is_sample: bool = False
    """`requests` holds only one of the ways of calling."""


class Executor:
    """With a `rival`, a fault that it shares bit for bit is no difference, and passes."""

    def __init__(self, target: NamedTarget, kernel: Kernel, options: Options, rival: NamedTarget | None = None) -> None:
        self.target, self.kernel, self.options, self.rival = target, kernel, options, rival
        capabilities = target.handle.capabilities
        names = target.name, target.spelling, os.path.realpath(target.spelling)
        places = [FAST_CONTRACT if target.strict else capabilities.overrides, *options.overrides_for(names)]
        self.contract = c_requests.as_offered(contract_of(kernel, places), kernel, capabilities)
        gradient = kernel.grad or kernel
        self._gradient = gradient if isinstance(gradient, GradientKernel) else None
        self.uses_autograd = bool(
            self._gradient
            and (kernel.grad or kernel.name not in capabilities.kernels)
            and (self.gets_torch or capabilities.tensors == "torch")
            and self.contract.grad
            and not self.contract.out
        )
        """Whether the target gets PyTorch's tensors that require a gradient."""
        self._kept_to = self.contract._replace(
            dense=c_requests.is_dense(self.contract, kernel, capabilities),
            out=self.contract.out if capabilities.takes_out is None else capabilities.takes_out,
        )
        self.allowances = replace(Allowances.parse((*options.allow, *self.contract.allow)), fused=not target.strict)
        self.takes_limit = target.strict or options.asks_for_limit(kernel)
        self.asked_dtypes = options.asked_dtypes(kernel, self.contract)
        self.extended_dtypes = tuple(kernel.extended) if target.strict else self.asked_dtypes
        """Those of the kernel's wider dtypes that this target gets. The ones not asked for share a single sweep."""
        self._rival = rival and Executor(rival, kernel, options)
        self._survives_earlier_calls = True
        self._harmless: Case | None = None
        """A valid case that passed, and had elements to compute."""
        self.known: Sequence[KnownFailure] = [
            entry for entry in options.known if entry.kernel == kernel.name and entry.target in (None, *names)
        ]

    @property
    def gets_torch(self) -> bool:
        """Whether the contract or the kernel gives the target PyTorch's tensors."""
        framework = self.contract.framework or self.kernel.target_framework
        return self.target.handle.capabilities.tensors == "arrays" and framework == "torch"

    @property
    def function_name(self) -> str:
        """What a pasted call is a call of."""
        is_derived = self.uses_autograd and self.kernel is self._gradient
        return (self.target.function + "_grad" * is_derived) if self.target.function else self.kernel.name

    def plain_request(self, case: Case) -> Request:
        request = request_for(case, self.contract)
        is_derived = self.uses_autograd and self.kernel is self._gradient
        return through_autograd(request, self._gradient) if self._gradient and is_derived else request

    def adapt(self, case: Case) -> Case:
        """The case as it reaches the target."""
        capabilities = self.target.handle.capabilities
        case = strides.fit_case(case, self.contract)
        return adapted(case, self._kept_to, places=capabilities.places, wide_aliases=capabilities.wide_aliases)

    def applies(self, case: Case) -> bool:
        return not self.why_left_out(case)

    def why_left_out(self, case: Case) -> str:
        """Nothing if the case is for this target. Otherwise the end of a note, with a place for a count."""
        if case.kind not in ("extended", "limit"):
            return ""
        dtype = DTYPE_NAMES[case.tensors[0].dtype]
        if "other-dtype" in case.tags and dtype in self.kernel.extended:
            return "which expect the refusal of a dtype that the kernel now takes: {}."
        gets_it = self.takes_limit if case.kind == "limit" else dtype in self.extended_dtypes
        return "" if gets_it else f"of class {case.kind}: {{}}. `--only {case.kind}` runs them."

    def known_as(self, case: Case) -> list[KnownFailure]:
        return [entry for entry in self.known if case.labels.issuperset(entry.tags)]

    def would_report(self, case: Case) -> bool:
        """Whether the run has selected the case, and no known failure covers it."""
        return self.options.selects(case) and not self.known_as(case)

    def under(self, key: str, value: object) -> "Executor":
        """The same, with one more key in the target's contract."""
        declare = {**self.options.declare, (self.kernel.name, key): value}
        return Executor(self.target, self.kernel, replace(self.options, declare=declare))

    def run(self, case: Case, *, short_timeout: bool = False) -> Execution:
        return self.finish(self._submission(self.adapt(case)), short_timeout=short_timeout)

    def outcome_of(self, case: Case) -> Outcome:
        """That of the case's plain call, which is not judged."""
        submission = self._submission(self.adapt(case))
        return self.target.handle.run(submission.requests[0]) if submission.requests else submission.unsent

    def call_once(self, case: Case) -> Outcome:
        """The outcome of the plain call, which nobody judges."""
        submission = self._submission(self.adapt(case))
        return self.target.handle.run(submission.requests[0]) if submission.requests else submission.unsent

    def displace_last_call(self) -> None:
        """A target's cache often holds only its last call, which this replaces with one that has no fault."""
        if self._harmless:
            self.run(self._harmless)

    def begin(self, cases: Sequence[Case]) -> list[Submission]:
        """Start on adapted cases. They must be finished in order, and nothing else may use the target in between."""
        submissions = [self._submission(case, is_generated=not case.origin) for case in cases]
        if isinstance(self.target.handle, WorkerClient):
            self.target.handle.post([request for each in submissions for request in (*each.earlier, *each.requests)])
        return submissions

    def _submission(self, case: Case, *, is_generated: bool = False) -> Submission:
        contract, one_way = self.contract, is_generated and self.target.strict
        if not covers(contract, case):
            return Submission(case, [], [])
        if (name := case.failed_in_place) and name not in contract.in_place:
            reason = f"it is a saved failure that shows only with `--declare in-place={name}`"
            return Submission(case, [], [], Outcome(unsupported=True, unsent=reason))
        fit = partial(c_requests.fit_request, kernel=self.kernel, contract=contract)
        request = fit(self.plain_request(case))
        has_room = sum(request.scratch) < self.options.limits.memory * 2**29
        if not has_room or (case.size >= ROOM_ASKED_FROM and not fits_memory(request)):
            return Submission(case, [], [], NO_ROOM)
        requests, valid = [request], bool(case.answer.outputs)
        if one_way and valid and not case.repeat:
            return Submission(case, [], [self._one_way(case, request)], is_sample=True)
        if self.target.strict:
            # For `fast`, `out` is a choice. Without it, the result's memory is its own business, and is checked too.
            requests = [request.replace(out=False), *[request.replace(other_data=None)] * valid]
        if contract.in_place and valid and not request.autograd and self.target.handle.capabilities.places:
            requests += map(fit, in_place_requests(request, contract.in_place))
        if self.uses_autograd and self._gradient and valid:
            others = list(requires_grad_requests(request, self._gradient))
            # Some generated cases get one of them. A stored case, or one that is being shrunk, gets all.
            turn = self._turn(case) % (_REQUIRES_GRAD_ONE_IN * len(others) or 1)
            requests += others[turn : turn + 1] if is_generated else others
        earlier = earlier_requests(case, requests[0]) if case.repeat and self._survives_earlier_calls else []
        return Submission(case, list(map(fit, earlier)), requests[:1] if one_way else requests)

    def _one_way(self, case: Case, request: Request) -> Request:
        """A generated case of `fast` is called plainly, with `out` or in place, since all three run the same loops."""
        if not case.tags.isdisjoint(OUT_TAGS):
            return request
        way = self._turn(case) % 4
        if way >= 2 and (in_place := list(in_place_requests(request, self.contract.in_place))):
            return in_place[way % len(in_place)]
        return request if way == 1 else request.replace(out=False)

    def _turn(self, case: Case) -> int:
        """It follows from the case and the target alone, so it does not depend on the order of the cases."""
        return zlib.crc32(self.target.name.encode() + case.tensors[0].data[:8].tobytes(), case.size % 2**32)

    def finish(self, submission: Submission, *, short_timeout: bool) -> Execution:
        case, earlier, requests, unsent, is_sample = submission
        run = partial(self.target.handle.run, short_timeout=short_timeout)
        for request in earlier:
            # A death here is not this case's. The cases that are like this call will show it.
            self._survives_earlier_calls = self._survives_earlier_calls and not run(request).restart_seconds
        first = self._judged(case, run(requests[0]) if requests else unsent)
        if first.verdict.symptom and is_sample:
            in_every_way = self.run(case, short_timeout=short_timeout)
            if in_every_way.verdict.symptom:
                return in_every_way
            return _failed_with_out(first, requests[0]) if requests[0].out else first
        if first.verdict.symptom:
            told = c_requests.statement_values(requests[0], self.kernel, self.contract)
            return first._replace(outcome=first.outcome._replace(notes=(*told, *first.outcome.notes)))
        if first.outcome.unsupported:
            return first
        tags = self._tags_that_arrived(submission, first.outcome)
        if tags != case.tags:
            first = first._replace(case=replace(first.case, tags=tags))
        if not self._harmless and first.outcome.outputs and "empty" not in case.tags and case.size < LARGE:
            self._harmless = case
        in_place = requests[0].in_place is not None
        for request in requests[1:]:
            outcome = _with_unwanted(run(request), request, first.outcome)
            if outcome.symptom == NO_GRADIENT and self.kernel.grad:
                continue  # The check of the gradient reports that.
            is_same = (
                not (outcome.symptom or outcome.reruns) and outcome.outputs and same_results(outcome, first.outcome)
            )
            later = first if is_same else self._judged(case, outcome)
            if later.verdict.symptom:
                return _failed_with_out(later, request)
            in_place |= request.in_place is not None and not outcome.unsupported
        return first._replace(verdict=first.verdict._replace(in_place=True)) if in_place else first

    def _tags_that_arrived(self, submission: Submission, outcome: Outcome) -> frozenset[str]:
        case, tags = submission.case, submission.case.tags
        if outcome.layout_tags is not None:
            tags -= LAYOUT_TAGS - outcome.layout_tags
        if case.repeat and not (submission.earlier or submission.requests[0].other_data):
            tags -= {"repeat"}
        return tags

    def _judged(self, case: Case, outcome: Outcome) -> Execution:
        if outcome.unsupported:
            return Execution(case, outcome, Verdict())
        verdict = compare(case, outcome, self.allowances, self.target.strict)
        if case.answer.missing and verdict.symptom in ("", WRONG_VALUE):
            return Execution(case, Outcome(unsupported=True, unsent=case.answer.missing), Verdict())
        if verdict.symptom and self._rival and _alike(outcome, self._rival.run(case).outcome):
            verdict = Verdict(allowed={SHARED: 1})
        return Execution(case, outcome, verdict)

    def causes(self, execution: Execution, among: Sequence[str] | None = None) -> list[str]:
        # The plain call was right, so no wrong formula is the cause.
        with_out = execution.verdict.symptom.endswith((_IN_PLACE, _WITH_OUT, _WITH_REQUIRES_GRAD))
        return [] if with_out or not has_formula(self.kernel) else causes(*execution, self.allowances, among)


def check_device(executors: Sequence[Executor], device: str) -> None:
    """Refuse a run that needs PyTorch and cannot have it, and a device that no target would get."""
    if any(executor.gets_torch for executor in executors):
        if not importlib.util.find_spec("torch"):
            raise UsageError("framework=torch needs PyTorch, which is not installed")
    elif device != "cpu" and not any(each.target.handle.capabilities.tensors == "torch" for each in executors):
        raise UsageError(
            f"no target would get its tensors on device {device!r}. For a function that takes PyTorch's tensors, "
            "declare framework=torch"
        )


def _with_unwanted(outcome: Outcome, request: Request, first: Outcome) -> Outcome:
    """The outputs that this call need not give are taken from the case's first."""

    def whole(outputs: tuple[Output, ...]) -> tuple[Output, ...]:
        return tuple(first.outputs[index] if index in request.unwanted else out for index, out in enumerate(outputs))

    if not request.unwanted:
        return outcome
    return outcome._replace(outputs=whole(outcome.outputs), reruns=tuple(map(whole, outcome.reruns)))


def _failed_with_out(execution: Execution, request: Request) -> Execution:
    """The plain call has passed, so this is a symptom of its own, which shrinking then keeps."""
    case, outcome, verdict = execution
    how, note = _WITH_OUT, "it fails when it is given out, and passes without"
    if name := request.in_place_name:
        how, note = _IN_PLACE, f"it fails when out is {name}, and passes when the result has memory of its own"
    if autograd := request.autograd:
        needed = [name for at, name in enumerate(request.params) if at in {*autograd.inputs} - {*autograd.frozen}]
        who = f"requires_grad is set on only {' and '.join(needed)}" if needed else "no input has requires_grad"
        how, note = (
            _WITH_REQUIRES_GRAD,
            f"it fails when {who}, and passes when {'all' if autograd.outputs else 'none'} have it",
        )
    outcome = outcome._replace(notes=(note, *outcome.notes), request=request)
    return Execution(case, outcome, verdict._replace(symptom=f"{verdict.symptom} {how}"))


def _alike(*outcomes: Outcome) -> bool:
    first, second = (
        (
            o.unsupported,
            bool(o.error),
            o.symptom,
            [(out.shape, out.values.dtype, out.values.tobytes()) for out in o.outputs],
        )
        for o in outcomes
    )
    return first == second
