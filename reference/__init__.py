"""The twelve kernels as their C++ computes them, in scalar loops.

Where the C++ is undefined these raise `UndefinedBehavior`; `reference.repaired` gives the intended answer instead.
"""

from . import repaired
from ._affine_channel import affine_channel
from ._bitwise import bitwise_and, bitwise_left_shift, bitwise_not, bitwise_or, bitwise_right_shift, bitwise_xor
from ._crop import crop
from ._fill_diagonal import fill_diagonal
from ._mul import broadcast_mul_4d, mul, mul_scalar
from ._mul_params import activation_range
from ._sanitizer import UndefinedBehavior

__all__ = [
    "UndefinedBehavior",
    "activation_range",
    "affine_channel",
    "bitwise_and",
    "bitwise_left_shift",
    "bitwise_not",
    "bitwise_or",
    "bitwise_right_shift",
    "bitwise_xor",
    "broadcast_mul_4d",
    "crop",
    "fill_diagonal",
    "mul",
    "mul_scalar",
    "repaired",
]
