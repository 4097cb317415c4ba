"""The table `[tool.kernel-oracle]` of the nearest pyproject.toml."""

import os
import tomllib
from pathlib import Path
from typing import Annotated, Any

import msgspec

from oracle.model.errors import UsageError, unknown

CATALOGUE = "oracle.ops"
"""It may stand in `define` as a file does."""
_MAX_BYTES = 2**22


class KnownFailure(msgspec.Struct, frozen=True):
    """Cases of `kernel` that have all of `tags`, which may include a class."""

    kernel: str
    reason: Annotated[str, msgspec.Meta(pattern=r"\S")]
    tags: tuple[str, ...] = ()
    target: str | None = None


class Config(msgspec.Struct, rename="kebab"):
    define: list[str] = []
    allow: list[str] = []
    skip: list[str] = []
    known_failures: list[KnownFailure] = []
    targets: dict[str, dict[str, Any]] = {}
    """The contract of each TARGET, as `read_overrides` takes it."""


def project_folder() -> Path:
    """That of the nearest pyproject.toml, or else the current one."""
    folders = Path.cwd(), *Path.cwd().parents
    return next((folder for folder in folders if (folder / "pyproject.toml").is_file()), folders[0])


def load() -> Config:
    """The files in `define`, and each target that is a file, come back as absolute paths."""
    if not (path := project_folder() / "pyproject.toml").is_file():
        return Config()
    try:
        if path.stat().st_size > _MAX_BYTES:
            raise ValueError(f"the file is larger than {_MAX_BYTES} bytes")
        config = _parse(tomllib.loads(path.read_text("utf-8-sig")).get("tool"))
    except (OSError, ValueError, RecursionError) as error:
        raise UsageError(f"{path}: {error}") from None
    config.define = [name if name == CATALOGUE else str(path.parent / name) for name in config.define]
    for index, entry in enumerate(config.known_failures):
        if entry.target:
            config.known_failures[index] = msgspec.structs.replace(entry, target=_resolved(entry.target, path.parent))
    tables, config.targets = config.targets, {}
    for target, table in tables.items():
        if config.targets.setdefault(_resolved(target, path.parent), table) is not table:
            raise UsageError(f"{path}: two tables under [tool.kernel-oracle.targets] name the file {target}")
    return config


def _resolved(target: str, folder: Path) -> str:
    return os.path.realpath(folder / target) if os.path.isfile(folder / target) else target


def _parse(tools: Any) -> Config:
    if not isinstance(tools, dict):
        return Config()
    for name in tools:
        if name != "kernel-oracle" and name.lower().replace("_", "").replace("-", "") == "kerneloracle":
            raise ValueError(f"[tool.{name}] must be spelt [tool.kernel-oracle]")
    table = tools.get("kernel-oracle", {})
    _check_keys(table, Config, "key in [tool.kernel-oracle]")
    if isinstance(table, dict) and isinstance(entries := table.get("known-failures"), list):
        for entry in entries:
            _check_keys(entry, KnownFailure, "key in a known failure")
    return msgspec.convert(table, Config)


def _check_keys(table: Any, schema: type[msgspec.Struct], what: str) -> None:
    names = [field.encode_name for field in msgspec.structs.fields(schema)]
    for key in table if isinstance(table, dict) else ():
        if key not in names:
            raise unknown(what, key, names)
