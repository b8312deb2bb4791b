"""Arrays laid out for the processor."""

import numpy as np
from numpy.typing import DTypeLike


def aligned_zeros(count: int, dtype: DTypeLike) -> np.ndarray:
    """Values that start on a cache line, so that no vector of them straddles two."""
    size = count * np.dtype(dtype).itemsize
    memory = np.zeros(size + 64, np.uint8)
    return memory[-memory.ctypes.data % 64 :][:size].view(dtype)
