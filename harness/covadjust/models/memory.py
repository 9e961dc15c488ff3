"""Reuse the memory of finished fits.

glibc gives large freed blocks back to the system, and faulting them in again can double the time of the next fit.
Its thresholds belong to the whole process, so we leave them alone and keep a few blocks of our own.
"""

import weakref
from collections import deque
from contextlib import suppress

import numpy as np

from covadjust.arrays import Floats
from covadjust.kernels.linalg import aligned_zeros

_SMALLEST, _LARGEST = 1 << 15, 1 << 21  # cells of a block worth keeping: 256 kB to 16 MB
_LARGE_PAGES = 1 << 19  # cells from which NumPy asks for them: 4 MB
_spare: deque[Floats] = deque(maxlen=4)  # a deque, since any thread may add to it at any moment


def _spare_block(cells: int) -> Floats:
    """One that has enough cells and at most twice as many, or else a new one."""
    with suppress(IndexError):  # another thread took the last
        for _ in range(len(_spare)):
            block = _spare.popleft()
            if cells <= block.size <= 2 * cells:
                return block
            _spare.append(block)
    return aligned_zeros(1, cells + cells // 8)[0]  # with room to spare, since replicates vary in size


def padded_zeros(rows: int, length: int) -> Floats:
    """As `aligned_zeros`. A large block comes from NumPy, which asks for large pages and touches none of them."""
    if rows * length < _LARGE_PAGES:
        return aligned_zeros(rows, length)
    width = aligned_zeros(0, length).shape[1]
    raw = np.zeros(rows * width + 8)
    skip = -raw.ctypes.data % 64 // 8
    return raw[skip : skip + rows * width].reshape(rows, width)


def padded_rows(rows: int, length: int) -> Floats:
    """As `aligned_zeros`, but only the padding is sure to be zero."""
    if not _SMALLEST <= rows * length <= _LARGEST:
        return padded_zeros(rows, length)
    width = aligned_zeros(0, length).shape[1]
    block = _spare_block(rows * width)
    # Every view of an array made from a buffer keeps that array alive, so the block returns only after the last.
    lent = np.frombuffer(block.data, count=rows * width)
    weakref.finalize(lent, _spare.append, block)
    out = lent.reshape(rows, width)
    out[:, length:] = 0.0
    return out
