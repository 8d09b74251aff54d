"""Arrays laid out for the training loop, which allocates them once and then works in place."""

import math
from collections.abc import Sequence
from itertools import accumulate

import numpy as np
from numpy.typing import DTypeLike

from ..core.arrays import Floats

# Vector instructions and BLAS's kernels for small matrices slow down on data that straddles lines.
_CACHE_LINE = 64


def aligned_zeros(shape: tuple[int, ...], dtype: DTypeLike) -> Floats:
    """Like `np.zeros`, but starting on a cache line."""
    n_bytes = math.prod(shape) * np.dtype(dtype).itemsize
    memory = np.zeros(n_bytes + _CACHE_LINE, np.uint8)
    start = -memory.ctypes.data % _CACHE_LINE
    return memory[start : start + n_bytes].view(dtype).reshape(shape)


class Packed:
    """Copies of `arrays` that are views of one vector, so that one call can update them all."""

    def __init__(self, arrays: Sequence[Floats]) -> None:
        line = _CACHE_LINE // arrays[0].itemsize
        self.starts = [0, *accumulate(line * math.ceil(array.size / line) for array in arrays)]
        self.flat = aligned_zeros((self.starts[-1],), arrays[0].dtype)
        self.arrays = [
            self.flat[start : start + array.size].reshape(array.shape)
            for start, array in zip(self.starts, arrays, strict=False)
        ]
        for view, array in zip(self.arrays, arrays, strict=True):
            view[...] = array
