"""The int8 scheme that inference and training share."""

from functools import cache

import numpy as np

# Seven bits: without VNNI, x86 adds pairs of 8-bit products in 16 bits, and full-range weights would overflow.
WEIGHT_RANGE = 63
BLOCK = 32


@cache
def hadamard() -> np.ndarray:
    matrix = np.ones((1, 1))
    while len(matrix) < BLOCK:
        matrix = np.block([[matrix, matrix], [matrix, -matrix]]) / np.sqrt(2)
    return matrix.astype(np.float32)
