"""The cases in files and folders. They are read twice, so that only one is in memory at a time."""

import codecs
import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO, NamedTuple

import msgspec

from oracle.casefile import records, tensor_files
from oracle.casefile.files import misspelt_fields, parse_case
from oracle.declare.kernel import Kernel
from oracle.model.case import Call
from oracle.model.errors import UsageError

Warn = Callable[[str], object]

_PIECE_BYTES = 2**24


class StoredCase(NamedTuple):
    """Where a sound case lies."""

    kernel: Kernel
    size: int
    path: Path
    number: int
    start: int | bytes
    """The line's offset in its file; or the line itself, if that is a pipe."""

    def read(self) -> Call:
        with _blaming(self.path, self.number):
            if isinstance(self.start, bytes):
                line = self.start
            else:
                with self.path.open("rb") as file:
                    file.seek(self.start)
                    line = _next_line(file) or b""
            return replace(parse_case(line, {self.kernel.name: self.kernel}), origin=(str(self.path), self.number))


class _Named(msgspec.Struct):
    kernel: str


def stored_cases(
    paths: Iterable[Path], kernels: Mapping[str, Kernel], warn: Warn, *, skip_others: bool = False
) -> list[StoredCase]:
    """Every line is checked before anything runs, so that a bad one is refused at once."""
    paths = list(paths)
    cases = [case for file in _case_files(paths) for case in _scan(file, kernels, warn, skip_others=skip_others)]
    if not cases:
        raise UsageError(f"there are no cases in {', '.join(map(str, paths))}")
    return cases


def corpus_cases(folder: Path, kernels: Sequence[Kernel], warn: Warn) -> list[StoredCase]:
    """The cases of these kernels, the smallest first.

    A corpus need not exist yet. It outlives changes to a kernel's declaration, so a bad file gets only a warning.
    """
    by_name, cases = {kernel.name: kernel for kernel in kernels}, list[StoredCase]()
    for file in _case_files([folder] * folder.is_dir()):
        try:
            cases.extend(_scan(file, by_name, warn, skip_others=True))
        except UsageError as error:
            warn(f"A saved case cannot be read, so the rest of its file is left out: {error}")
    return sorted(cases, key=lambda case: case.size)


def place_in_file(path: str, number: int) -> int:
    """How many cases come before this line. Of a pipe, which cannot be read again, no line is taken for blank."""
    if not Path(path).is_file():
        return number - 1
    with _blaming(Path(path), number), open(path, "rb") as file:
        return sum(bool(_next_line(file)) for _ in range(number - 1))


def _case_files(paths: Iterable[Path]) -> list[Path]:
    """The files themselves, and each .jsonl file under the folders."""
    files = []
    for path in paths:
        if not path.exists():
            raise UsageError(f"there is no file or folder {path}")
        if path.suffix.lower() in tensor_files.SUFFIXES and not path.is_dir():
            raise UsageError(f"{path} holds tensors, not cases; run it with `check TARGET -k KERNEL --inputs {path}`")
        found = (file for file in path.rglob("*") if file.suffix.lower() == ".jsonl" and file.is_file())
        files += sorted(found) if path.is_dir() else [path]
    return files


def _scan(path: Path, kernels: Mapping[str, Kernel], warn: Warn, *, skip_others: bool = False) -> Iterator[StoredCase]:
    misspelt = set[str]()
    with _blaming(path, 1), path.open("rb") as file:
        for number in itertools.count(1):
            with _blaming(path, number):
                offset, line = file.tell() if file.seekable() else None, _next_line(file)
                if line is None:
                    return
                if not line or (skip_others and not _is_of(line, kernels)):
                    continue
                kernel, size = _outline(parse_case(line, kernels))
                for field, meant in misspelt_fields(line):
                    if field not in misspelt:
                        warn(f"WARNING: {path}:{number}: the unknown field {field!r} is ignored; did you mean {meant}?")
                        misspelt.add(field)
            yield StoredCase(kernel, size, path, number, line if offset is None else offset)


def _is_of(line: bytes, kernels: Mapping[str, Kernel]) -> bool:
    name = msgspec.json.decode(line, type=_Named).kernel
    return name in kernels or name.lower() in kernels


def _outline(call: Call) -> tuple[Kernel, int]:
    return call.kernel, max(tensor.size for tensor in call.tensors)


def _next_line(file: BinaryIO) -> bytes | None:
    pieces = [file.readline(_PIECE_BYTES).removeprefix(codecs.BOM_UTF8)]
    # What does not start like a case is not read to its end, which it may not have.
    while pieces[-1] and not pieces[-1].endswith(b"\n") and pieces[0].lstrip().startswith(b"{"):
        records.require_room("the line", len(pieces) * _PIECE_BYTES)
        pieces.append(file.readline(_PIECE_BYTES))
    return b"".join(pieces).strip() if pieces[0] else None


@contextmanager
def _blaming(path: Path, number: int) -> Iterator[None]:
    try:
        yield
    except UsageError:
        raise
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{path}:{number}: {error}") from None
    except MemoryError:
        raise UsageError(f"{path}:{number}: there is not enough memory for this case") from None
    except OSError as error:
        raise UsageError(f"{path} cannot be read: {error.strerror}") from None
