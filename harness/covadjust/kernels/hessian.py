"""The exact Hessian of Firth's penalty."""

import numpy as np

from covadjust.kernels.compile import as_int, kernel
from covadjust.kernels.linalg import CHUNK, add_gram, add_multiple, aligned_zeros, combine, dot, gram, mirror
from covadjust.kernels.objective import BEND, ROOT, SPARE, TILT, VARIANCE, Problem, V, Work


@kernel
def exact_bend(problem: Problem, work: Work) -> None:
    """Set BEND, for an evaluated `work`, to (tr(inv(I) I_j inv(I) I_k) - tr(inv(I) I_jk)) / 2.

    I_j and I_jk are derivatives of the information. It costs about p / 2 evaluations.
    """
    z, v, tilt, spare = problem.z, work.rows[V], work.rows[TILT], work.rows[SPARE]
    p, n = z.shape
    width = work.vectors.shape[1]
    slopes = np.zeros((p, p + 2, width))  # root I_j root'
    white, scratch = aligned_zeros(p, min(n, CHUNK)), aligned_zeros(as_int(3), min(n, CHUNK))
    part, zero = aligned_zeros(p + 1, min(n, CHUNK)), as_int(0)
    for low in range(0, n, CHUNK):
        size = min(CHUNK, n - low)
        for j in range(p):
            for i in range(size):
                part[j, i] = z[j, low + i]
        for j in range(p):
            combine(part, j + 1, work.squares[ROOT, j], white[j], zero, size)
        for j in range(p):
            for i in range(size):
                part[p, i] = 2.0 * v[low + i] * tilt[low + i] * part[j, i]
            add_gram(white, p, part[p], slopes[j], scratch, zero, size)
    for i in range(n):
        spare[i] = v[i] * work.rows[VARIANCE, i] * (0.25 - 3.0 * tilt[i] * tilt[i])
    bend, flat = work.squares[BEND], slopes.reshape(p, (p + 2) * width)
    second = gram(z, spare)
    for j in range(p):
        mirror(slopes[j], p)
        for k in range(j + 1):
            bend[j, k] = bend[k, j] = 0.5 * dot(flat[j, : p * width], flat[k, : p * width])
    for j in range(p):
        add_multiple(bend[j], 1.0, second[j])
