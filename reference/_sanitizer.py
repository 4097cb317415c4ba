"""How undefined behaviour is reported: a checked helper traps, and the kernel it ran under names the erratum."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

import numpy as np

Hazard = Literal[
    "division_by_zero",
    "float_to_integer",
    "missing_axis",
    "narrowing",
    "negative_size",
    "out_of_bounds",
    "overflow",
    "shift_count",
    "unwritten",
]


class UndefinedBehavior(Exception):
    """The C++ has no defined result for these arguments. `erratum` is the name that the manual gives the defect."""

    def __init__(self, erratum: str, detail: str) -> None:
        super().__init__(erratum, detail)
        self.erratum = erratum
        self.detail = detail

    def __str__(self) -> str:
        return f"{self.erratum}: {self.detail}"


class Trap(Exception):
    """An operation that C++ leaves undefined, seen by a helper that does not know which kernel called it."""

    def __init__(self, hazard: Hazard, detail: str) -> None:
        super().__init__(detail)
        self.hazard = hazard


@contextmanager
def sanitized(**errata: str) -> Iterator[None]:
    """Run C++: floats overflow in silence, and each hazard is raised as the erratum given for it."""
    errata = {"narrowing": "index-overflow", **errata}
    try:
        with np.errstate(all="ignore"):
            yield
    except Trap as trap:
        raise UndefinedBehavior(errata[trap.hazard], str(trap)) from None
