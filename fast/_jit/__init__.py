"""The Numba engine. Importing it loads Numba.

A call flows through `plan` (axes and blocks), `pool` (threads), `walk` (block by block) and `loop` (SIMD). Only the
last is compiled for each operation and dtype: the others see addresses and strides.
"""
