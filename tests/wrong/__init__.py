"""A zoo of kernels with one fault each, and of right ones with unusual habits, for measuring the oracle."""

from . import affine, crop, fill, logic, mul, shift, tricks, unusual
from .zoo import KERNELS, KINDS, UNUSUAL, WRONG, Specimen

__all__ = [
    "KERNELS",
    "KINDS",
    "UNUSUAL",
    "WRONG",
    "Specimen",
    "affine",
    "crop",
    "fill",
    "logic",
    "mul",
    "shift",
    "tricks",
    "unusual",
]
