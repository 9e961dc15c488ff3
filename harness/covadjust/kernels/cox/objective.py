"""Cox's log partial likelihood, with or without Firth's penalty, as the optimiser wants it.

With the risks r = w exp(eta), a slot's total risk S, its weight of events d and its mean a of z, weighted by risk,

    log L = sum over deaths of w eta - sum over slots of d log S,
    I     = z diag(v) z' - a diag(d) a',

where v is each row's expected events. The objective is log L less its value if only the dying were at risk, and alike.
"""

import math
from typing import NamedTuple

from covadjust.arrays import Floats
from covadjust.kernels.compile import as_int, inlined, kernel
from covadjust.kernels.cox.risk_sets import (
    RiskSets,
    Sweep,
    expected_sums,
    risk_means,
    subtract_expected_products,
    sweep_arrays,
)
from covadjust.kernels.hessian import exact_penalty_hessian
from covadjust.kernels.interrupts import allow_interrupt
from covadjust.kernels.linalg import (
    CHUNK,
    add_gram,
    add_multiple,
    add_products,
    aligned_zeros,
    clear,
    combine,
    inverse_root,
    mirror,
    squared_norms,
)
from covadjust.kernels.newton import is_flat, separates
from covadjust.kernels.objective import (
    CONDITION,
    ETA,
    INFO,
    OFFSET,
    PENALTY_SCORE,
    RESIDUAL,
    ROOT,
    SCALARS,
    SCORE,
    SPARE,
    UNIT,
    V,
    W,
    Work,
    Y,
    evaluate,
)
from covadjust.kernels.simd import PAD

MEANS = 3  # after its usual rows, Work.scratch has one for each column of z, with its mean in each slot


class CoxProblem(NamedTuple):
    """The fields of a `Problem`, in which y marks the deaths; and the risk sets."""

    z: Floats
    rows: Floats
    n: int
    family: int
    link: int
    firth: bool
    sets: RiskSets


@inlined
def _log_likelihood(problem: CoxProblem, sweep: Sweep, eta: Floats) -> float:
    w, shifts, totals = problem.rows[W], sweep.shifts, sweep.totals
    joined, first_death, _, _, _, _, slots, slot_weight, slot_share = problem.sets
    value = 0.0
    product, power = 1.0, slot_weight[0]  # of a run of slots of one weight, which then need only one logarithm
    for k in range(first_death.size):
        dying = own = 0.0
        for i in range(first_death[k], joined[k + 1]):
            dying += w[i]
            own += w[i] * (eta[i] - shifts[k])
        for slot in range(slots[k], slots[k + 1]):
            if slot_weight[slot] != power or not 1e-100 < product < 1e100:
                own -= power * math.log(product)
                product, power = 1.0, slot_weight[slot]
            product *= totals[slot] / (slot_share[slot] * dying)
        value += own
    return value - power * math.log(product)


@inlined
def _times_inverse(root: Floats, means: Floats, p: int, padded_slots: int) -> Floats:
    """inv(I) a, for each slot."""
    products, inverse_row = aligned_zeros(p, padded_slots), aligned_zeros(as_int(1), p + 2)[0]
    for j in range(p):
        inverse_row[:] = 0.0
        for row in range(j, p):
            add_multiple(inverse_row, root[row, j], root[row, : inverse_row.size])
        combine(means, p, inverse_row, products[j], as_int(0), padded_slots)
    return products


@inlined
def _set_penalty_score(problem: CoxProblem, work: Work, sweep: Sweep, padded_slots: int) -> None:
    """The derivative of log det I / 2 is half the sum over slots of d E[(z - a)' inv(I) (z - a) (z - a)].

    Multiplied out, with q = z' inv(I) z, that gives each row's z the factor
    (v q + expected sum of (2 a' inv(I) a - E[q]) - 2 z' expected sum of inv(I) a) / 2.
    """
    z, root, means = problem.z, work.squares[ROOT], work.scratch[MEANS:]
    p, n = z.shape
    zero = as_int(0)
    by_row, by_slot = aligned_zeros(as_int(2), problem.n), aligned_zeros(as_int(2), problem.n)
    factor, part, v = by_row[0], by_row[1], work.rows[V]
    mean_norm, own = by_slot[0], by_slot[1]
    squared_norms(z, p, root, factor, zero, n)
    risk_means(problem.sets, sweep, by_row[:1], by_slot)
    squared_norms(means, p, root, own, zero, padded_slots)
    for slot in range(padded_slots):
        own[slot] = 2.0 * own[slot] - mean_norm[slot]
    expected_sums(problem.sets, sweep, own, part)
    for i in range(n):
        factor[i] = 0.5 * (v[i] * factor[i] + part[i])
    subtract_expected_products(problem.sets, sweep, z, _times_inverse(root, means, p, padded_slots), factor)
    allow_interrupt(n * p * p)
    work.vectors[PENALTY_SCORE] = 0.0
    add_products(z, p, factor, work.vectors[PENALTY_SCORE], zero, n)


@inlined
def _padded_slots(sets: RiskSets) -> int:
    return (sets.slot_weight.size + PAD - 1) // PAD * PAD


@inlined
def set_linear_predictor(problem: CoxProblem, work: Work, theta: Floats) -> None:
    """Set ETA."""
    p, n = problem.z.shape
    for low in range(0, n, CHUNK):
        combine(problem.z, p, theta, work.rows[ETA], low, min(low + CHUNK, n))
    add_multiple(work.rows[ETA], 1.0, problem.rows[OFFSET])


@inlined
def sweep_through(problem: CoxProblem, eta: Floats) -> tuple[Sweep, float]:
    """The risk sets at a linear predictor, and the log-likelihood."""
    rows, risks, moved, afresh, shifts, totals = sweep_arrays(problem.sets, problem.rows[W], eta)
    sweep = Sweep(rows, risks, moved, afresh, shifts, totals)
    return sweep, _log_likelihood(problem, sweep, eta)


@inlined
def set_derivatives(problem: CoxProblem, work: Work, sweep: Sweep) -> None:
    """Set V, RESIDUAL and the MEANS, the log-likelihood's SCORE and INFO, and the UNIT."""
    z, sets = problem.z, problem.sets
    y, w = problem.rows[Y], problem.rows[W]
    eta, v, residual, spare = work.rows[ETA], work.rows[V], work.rows[RESIDUAL], work.rows[SPARE]
    score, info, means = work.vectors[SCORE], work.squares[INFO], work.scratch[MEANS:]
    p, n = z.shape
    slots, padded_slots = sets.slot_weight.size, _padded_slots(sets)
    spare[:] = 1.0
    expected_sums(sets, sweep, spare, v)
    weight = size = 0.0
    for i in range(n):
        residual[i] = w[i] * y[i] - v[i]
        weight += w[i]
        size += abs(v[i]) * eta[i] * eta[i]
    unit = 1.0 if problem.firth else min(weight / problem.n, 1.0)
    work.vectors[SCALARS, UNIT] = unit + 1e-11 * size / problem.n  # the second term is the floor that rounding sets

    score[:] = 0.0
    clear(info, p + 2)
    for low in range(0, n, CHUNK):
        high = min(low + CHUNK, n)
        add_products(z, p, residual, score, low, high)
        add_gram(z, p, v, info, work.scratch, low, high)
        allow_interrupt((high - low) * p * p)
    risk_means(sets, sweep, z, means)
    for slot in range(padded_slots):
        spare[slot] = -sets.slot_weight[slot] if slot < slots else 0.0
    for low in range(0, padded_slots, CHUNK):
        high = min(low + CHUNK, padded_slots)
        add_gram(means, p, spare, info, work.scratch, low, high)
        allow_interrupt((high - low) * p * p)
    mirror(info, p)


@evaluate.register(CoxProblem)
@kernel
def evaluate_cox(problem: CoxProblem, work: Work, theta: Floats, observed: bool) -> float:
    """As `evaluate`. The observed information is the only one."""
    p = problem.z.shape[0]
    scalars, root = work.vectors[SCALARS], work.squares[ROOT]
    set_linear_predictor(problem, work, theta)
    sweep, value = sweep_through(problem, work.rows[ETA])
    if not math.isfinite(value):
        return -math.inf
    set_derivatives(problem, work, sweep)
    scalars[CONDITION] = inverse_root(work.squares[INFO], p, root)
    if scalars[CONDITION] == 0.0:
        return -math.inf
    if problem.firth:
        _set_penalty_score(problem, work, sweep, _padded_slots(problem.sets))
        add_multiple(work.vectors[SCORE], 1.0, work.vectors[PENALTY_SCORE])
        for j in range(p):
            value -= math.log(root[j, j])
    return value


separates.register(CoxProblem)(is_flat)


@exact_penalty_hessian.register(CoxProblem)
def _keep_secants(problem: CoxProblem, work: Work) -> None:
    """The exact Hessian would need fourth moments of each risk set, so the climb's own estimate stays."""
