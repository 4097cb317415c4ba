"""Type aliases."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
import numpy.typing as npt

if TYPE_CHECKING:
    from ._jit.vector import Vector

Array: TypeAlias = npt.NDArray[Any]
DType: TypeAlias = np.dtype[Any]
Shape: TypeAlias = tuple[int, ...]
Scalar: TypeAlias = float | np.generic | Array
Flag: TypeAlias = int | np.bool_
Formula: TypeAlias = Callable[..., "Vector"]
Shortcut: TypeAlias = Callable[[int, object, tuple[object, ...]], Array | None]
