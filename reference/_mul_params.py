"""Mul's parameters and fused activations, from ONE's Params.h, PALUtils.h and Utils.cpp."""

from dataclasses import dataclass
from enum import Enum
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ._arithmetic import Scalar

DTYPES = ("float32", "int32", "int64")


class BroadcastableOpCategory(Enum):
    kNone = 0
    kNonBroadcast = 1
    kFirstInputBroadcastsFast = 2
    kSecondInputBroadcastsFast = 3
    kGenericBroadcast = 4
    kScalarFirstBroadcast = 5
    kScalarSecondBroadcast = 6


@dataclass
class ArithmeticParams:
    """The fields that Mul reads. Upstream has a pair of bounds for each type, and reads the pair for T."""

    activation_min: Scalar
    activation_max: Scalar
    broadcast_category: BroadcastableOpCategory = BroadcastableOpCategory.kNone


def get_activation_params(params: ArithmeticParams) -> tuple[Scalar, Scalar]:
    """getActivationParams."""
    return params.activation_min, params.activation_max


def activation_range(name: str, dtype: DTypeLike) -> tuple[Any, Any]:
    """calculateActivationRange: the bounds of "none", "relu", "relu_n1_to_1" or "relu6", as scalars of `dtype`."""
    T: np.dtype[Any] = np.dtype(dtype)
    if T.name not in DTYPES:
        raise TypeError(f"dtype is {T}; it must be one of {', '.join(DTYPES)}")
    limits = np.finfo(T) if T.kind == "f" else np.iinfo(T)
    ranges = {"none": (limits.min, limits.max), "relu": (0, limits.max), "relu_n1_to_1": (-1, 1), "relu6": (0, 6)}
    if not isinstance(name, str) or name.lower() not in ranges:
        raise ValueError(f"name is {name!r}; it must be one of {', '.join(ranges)}")
    activation_min, activation_max = ranges[name.lower()]
    return T.type(activation_min), T.type(activation_max)
