"""Numba kernels: arrays in, arrays and a status out."""

import numpy as np

# glibc gives freed memory back to the system, to be faulted in again by the next fit, until it has seen one large
# block freed (M_MMAP_THRESHOLD in mallopt(3)). That can double the time of a fit. This block is never touched.
np.empty(31 << 20, np.uint8)
