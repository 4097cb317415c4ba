"""What a run is asked to do, checked and merged with the project's configuration."""

import math
import os
import secrets
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypedDict

import msgspec

from oracle.declare import tags
from oracle.declare.gradients import GradientKernel
from oracle.declare.kernel import Kernel
from oracle.expect.allowances import Allowances
from oracle.kernels.registry import KERNELS
from oracle.model.case import Case
from oracle.model.errors import UsageError, unknown
from oracle.model.tags import DTYPE_TAGS, LIMIT_TAGS
from oracle.run import config
from oracle.run.config import KnownFailure
from oracle.run.definitions import catalogue, known_kernels, with_relatives
from oracle.targets.contract import Contract, Declaration
from oracle.targets.overrides import (
    ContractOverrides,
    anchored,
    check_names,
    contract_of,
    read_overrides,
    with_call_scoped,
)
from oracle.targets.supervised import Limits

StrPath = str | os.PathLike[str]
Names = str | Iterable[str]
Kernels = str | Kernel | Iterable[str | Kernel] | None
Declared = Declaration | Mapping[str, Any] | Names


DEFAULT_SAVE = ".kernel-oracle"


class SharedOptions(TypedDict, total=False):
    """The keywords that `check`, `replay`, `suite` and `fuzz_one_input` all take. `Options.of` has their defaults."""

    only: Names
    skip: Names
    allow: Names
    declare: Declared
    timeout: float
    memory: float
    device: str
    define: Iterable[StrPath]


@dataclass(frozen=True)
class Options:
    kernels: dict[str, Kernel]
    """Every kernel that is known, asked for or not."""
    named: tuple[str, ...]
    only: tuple[frozenset[str], ...]
    skip: tuple[frozenset[str], ...]
    allow: tuple[str, ...]
    known: tuple[KnownFailure, ...]
    limits: Limits
    device: str
    define: tuple[str, ...]
    save: Path | None
    objects: tuple[str, ...] = ()
    """The kernels that were given as `Kernel`s, and that no file defines."""
    declare: ContractOverrides = field(default_factory=dict)
    """The contract that this run gives every target."""
    configured: Mapping[str, ContractOverrides] = field(default_factory=dict)
    """The contract that the project gives each TARGET."""
    hooks: Declaration | None = None
    """The run's `declare`, if it has what only a target's own DECLARATION can: `convert`, `read` or `max_shapes`."""
    coverage: bool = False
    examples: tuple[Case, ...] = ()
    """Valid cases, for kernels whose declarations do not say what data they take."""
    against: object = None
    """The target that gives the answers, if the declarations do not."""
    against_declare: ContractOverrides = field(default_factory=dict)

    @classmethod
    def of(
        cls,
        kernels: Kernels = None,
        *,
        only: Names = (),
        skip: Names = (),
        allow: Names = (),
        declare: Declared = (),
        timeout: float = Limits.timeout,
        memory: float = Limits.memory,
        device: str = "cpu",
        define: Iterable[StrPath] = (),
        save: StrPath | None = None,
        coverage: bool = False,
        against: object = None,
        against_declare: Declared = (),
    ) -> "Options":
        project = config.load()
        asked = [kernels] if isinstance(kernels, str | Kernel) else list(kernels or ())
        if kernels is not None and not asked:
            raise UsageError("the list of kernels is empty")
        files = tuple(os.fspath(file) for file in define)
        by_name = known_kernels(map(Path, (*project.define, *files)), asked)
        strangers = {name.lower() for name in asked if isinstance(name, str) and name not in by_name} - by_name.keys()
        if strangers and not strangers.isdisjoint(with_relatives(catalogue().values())):
            files, by_name = (*files, config.CATALOGUE), KERNELS | with_relatives(catalogue().values()) | by_name
        named = dict.fromkeys(_kernel(kernel, by_name) for kernel in asked)
        vocabulary = frozenset().union(*map(tags.vocabulary, by_name.values()))
        allow = tuple(dict.fromkeys((*project.allow, *_listed(allow))))
        Allowances.parse(allow)
        declared = read_overrides(declare, "declare")
        check_names(declared, by_name, "declare")
        of_other = read_overrides(against_declare, "against-declare")
        check_names(of_other, by_name, "against-declare")
        if of_other and against is None:
            raise UsageError("against-declare gives the contract of the target that --against names, and there is none")
        for name, value in (("timeout", timeout), ("memory", memory)):
            if not 0 < value < math.inf:
                raise UsageError(f"{name} is {value}; it must be a positive number")
        return cls(
            by_name,
            tuple(named),
            tuple(_tags(name.split("+"), vocabulary) for name in _listed(only)),
            tuple(_tags(name.split("+"), vocabulary) for name in (*project.skip, *_listed(skip))),
            allow,
            tuple(_known(entry, by_name) for entry in project.known_failures),
            Limits(timeout, memory),
            device,
            files,
            None if save is None else Path(save),
            objects=tuple(with_relatives(kernel for kernel in asked if isinstance(kernel, Kernel))),
            declare=declared,
            configured={
                target: anchored(read_overrides(table, _table(target)), config.project_folder())
                for target, table in project.targets.items()
            },
            hooks=declare
            if isinstance(declare, Declaration) and (declare.convert or declare.read or declare.max_shapes)
            else None,
            coverage=coverage,
            against=against,
            against_declare=of_other,
        )

    @property
    def with_gradients(self) -> tuple[str, ...]:
        """The kernels that are named, each followed by its gradient."""
        kernels = (each for name in self.named for each in (self.kernels[name], self.kernels[name].grad))
        return tuple(dict.fromkeys(kernel.name for kernel in kernels if kernel))

    def overrides_for(self, names: Iterable[str]) -> list[ContractOverrides]:
        """What the project and then this run declare of a target that has these names."""
        targets = [name for name in dict.fromkeys(names) if name in self.configured]
        for target in targets:
            check_names(self.configured[target], self.kernels, _table(target))
        own = [
            name
            for name, kernel in self.kernels.items()
            if name not in KERNELS and not isinstance(kernel, GradientKernel)
        ]
        places = [*(self.configured[target] for target in targets), self.declare]
        return [with_call_scoped(place, self.named or (own if len(own) == 1 else ())) for place in places]

    def contracts_for(self, spelling: str | None) -> dict[Kernel, Contract]:
        """Those of all known kernels, for a target that is not loaded yet."""
        places = self.overrides_for([spelling, os.path.realpath(spelling)] if spelling else [])
        return {kernel: contract_of(kernel, places) for kernel in self.kernels.values()}

    def with_table(self, target: str | None) -> str | None:
        """The value of `--target`, which must have a contract in pyproject.toml."""
        if target and self.configured.keys().isdisjoint([target, os.path.realpath(target)]):
            raise UsageError(f'pyproject.toml has no table [tool.kernel-oracle.targets."{target}"]')
        return target

    def stray_tables(self, spelling: str) -> Iterator[str]:
        """Notes on the project's contracts for a file that has this target's name, and does not exist."""
        for name in self.configured:
            if name != spelling and Path(name).name == Path(spelling).name and not os.path.isfile(name):
                yield f"WARNING: {_table(name)} is not used: there is no such file beside pyproject.toml."

    def asked_dtypes(self, kernel: Kernel, contract: Contract) -> tuple[str, ...]:
        """Those of the kernel's wider dtypes that the contract or `only` asks for."""
        asked = {*map(str, contract.dtypes or ()), *(label for choice in self.only for label in choice)}
        return tuple(name for name in kernel.extended if asked & {name, "extended"})

    def selects(self, case: Case) -> bool:
        if not (self.only or self.skip):
            return True
        labels = case.labels
        wanted = not self.only or any(choice <= labels for choice in self.only)
        return wanted and not any(choice <= labels for choice in self.skip)

    @property
    def chooses_cases(self) -> bool:
        """Whether `only` asks for a kind of case, and not just for dtypes."""
        return any(choice - DTYPE_TAGS for choice in self.only)

    def asks_for_limit(self, kernel: Kernel) -> bool:
        names = {"limit", *LIMIT_TAGS, *(tag for tag, kind in kernel.tag_classes.items() if kind == "limit")}
        return any(choice & names for choice in self.only)


def choose_seed(seed: int | None) -> int:
    if seed is None:
        return secrets.randbelow(2**32)
    if seed < 0:
        raise UsageError(f"the seed is {seed}; it must not be negative")
    return seed


def _table(target: str) -> str:
    return f'pyproject.toml, [tool.kernel-oracle.targets."{target}"]'


def _listed(names: Names) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def _kernel(kernel: str | Kernel, kernels: dict[str, Kernel]) -> str:
    if isinstance(kernel, Kernel):
        return kernel.name
    for name in (kernel, str(kernel).lower()):
        if name in kernels:
            return name
    raise unknown("kernel", kernel, kernels | catalogue())


def _tags(names: Iterable[str], vocabulary: frozenset[str]) -> frozenset[str]:
    chosen = frozenset(name.strip().lower() for name in names)
    for name in sorted(chosen - vocabulary):
        raise unknown("class or tag", name, vocabulary)
    return chosen


def _known(entry: KnownFailure, kernels: dict[str, Kernel]) -> KnownFailure:
    try:
        kernel = _kernel(entry.kernel, kernels)
        chosen = _tags(entry.tags, tags.vocabulary(kernels[kernel]))
    except UsageError as error:
        raise UsageError(f"pyproject.toml: a known failure of {entry.kernel} has an {error}") from None
    return msgspec.structs.replace(entry, kernel=kernel, tags=tuple(sorted(chosen)))
