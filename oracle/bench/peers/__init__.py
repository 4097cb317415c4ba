"""The frameworks that a target is timed against.

Each module yields the built-in adapter's way to make a call and any other that might be faster. The benchmark checks
them all and times the fastest, row by row.
"""

import importlib

from oracle.bench.idioms import Idioms

PEERS = ("numpy", "paddle", "torch", "jax-jit", "onnxruntime")


def idioms_of(peer: str) -> Idioms:
    idioms: Idioms = importlib.import_module(f"{__name__}.{peer.replace('-', '_')}_idioms").idioms
    return idioms
