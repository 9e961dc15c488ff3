"""The exact Hessian of Firth's penalty."""

import numpy as np

from covadjust.kernels.compile import as_int, by_problem, kernel
from covadjust.kernels.interrupts import allow_interrupt
from covadjust.kernels.linalg import CHUNK, add_gram, add_multiple, aligned_zeros, combine, dot, gram, mirror
from covadjust.kernels.objective import HALF_MINUS_P, PENALTY_HESSIAN, ROOT, SPARE, VARIANCE, Problem, V, Work


@by_problem
@kernel
def exact_penalty_hessian(problem: Problem, work: Work) -> None:
    """Set PENALTY_HESSIAN, for an evaluated `work`, to (tr(inv(I) I_j inv(I) I_k) - tr(inv(I) I_jk)) / 2.

    I_j and I_jk are derivatives of the information. It costs about p / 2 evaluations.
    """
    z = problem.z
    v = work.rows[V]
    half_minus_p = work.rows[HALF_MINUS_P]
    spare = work.rows[SPARE]
    p, n = z.shape
    width = work.vectors.shape[1]
    slopes = np.zeros((p, p + 2, width))  # root I_j root'
    whitened = aligned_zeros(p, min(n, CHUNK))
    scratch = aligned_zeros(as_int(3), min(n, CHUNK))
    part = aligned_zeros(p + 1, min(n, CHUNK))
    zero = as_int(0)
    for low in range(0, n, CHUNK):
        size = min(CHUNK, n - low)
        for j in range(p):
            for i in range(size):
                part[j, i] = z[j, low + i]
        for j in range(p):
            combine(part, j + 1, work.squares[ROOT, j], whitened[j], zero, size)
        for j in range(p):
            for i in range(size):
                part[p, i] = 2.0 * v[low + i] * half_minus_p[low + i] * part[j, i]
            add_gram(whitened, p, part[p], slopes[j], scratch, zero, size)
            allow_interrupt(size * p * p)
    for i in range(n):
        spare[i] = v[i] * work.rows[VARIANCE, i] * (0.25 - 3.0 * half_minus_p[i] * half_minus_p[i])
    penalty_hessian = work.squares[PENALTY_HESSIAN]
    flat = slopes.reshape(p, (p + 2) * width)
    second = gram(z, spare)
    for j in range(p):
        mirror(slopes[j], p)
        for k in range(j + 1):
            penalty_hessian[j, k] = penalty_hessian[k, j] = 0.5 * dot(flat[j, : p * width], flat[k, : p * width])
    for j in range(p):
        add_multiple(penalty_hessian[j], 1.0, second[j])
