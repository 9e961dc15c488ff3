"""A Markov chain on pairs of an exposure and an outcome model.

Moves are proposed from the quadratic approximation in each space's `gram`, which the sweep operator updates
cheaply, and then corrected by exact fits. So only promising models are fitted, and the target is exact.
"""

import math
from typing import NamedTuple

import numpy as np

from covadjust.arrays import Bools, Floats, Ints
from covadjust.kernels.compile import as_bool, inlined, internal, kernel
from covadjust.kernels.families import GAUSSIAN
from covadjust.kernels.interrupts import allow_interrupt
from covadjust.kernels.linalg import add_multiple, assign, assign_rows
from covadjust.kernels.subsets import LOGLIK, RANK, Space, SubsetWork, fit_model

_RIDGE = 1e-7  # keeps the approximation defined for aliased columns
_ANY_STATE = 0.01  # the share of proposals that ignore the approximation
UNIFORMS = 6  # for each covariate in a sweep


class ChainSide(NamedTuple):
    """One side of the chain. Fits are cached under the exclusive-or of their covariates' `codes`."""

    space: Space
    subset: SubsetWork
    included: Bools
    swept: Floats
    codes: Ints
    keys: Ints
    cache: Floats  # (a power of two, 5)
    sizes: Ints  # the least and the most covariates allowed


@internal
def _sweep(matrix: Floats, p: int, j: int, row: Floats) -> None:
    """Move column j into the regression, or out of it."""
    assign(row, matrix[j])
    pivot = row[j]
    for a in range(p + 1):
        add_multiple(matrix[a], -row[a] / pivot, row)
    for a in range(p + 1):
        matrix[a, j] = matrix[j, a] = row[a] / abs(pivot)
    matrix[j, j] = -1.0 / pivot
    allow_interrupt(p * p)


@internal
def _flip(side: ChainSide, m: int) -> None:
    side.included[m] = not side.included[m]
    for j in range(side.space.starts[m], side.space.starts[m + 1]):
        _sweep(side.swept, side.space.problem.z.shape[0], j, side.swept[-1])


@internal
def _refresh(side: ChainSide) -> None:
    """Sweep from the start, so that rounding does not build up."""
    starts = side.space.starts
    p = side.space.problem.z.shape[0]
    assign_rows(side.swept, side.space.gram, p + 1)
    for j in range(p + 1):
        side.swept[j, j] += _RIDGE * (side.swept[j, j] + 1.0)
    m = -1
    for j in range(p):
        while m < side.included.size and j >= starts[m + 1]:
            m += 1
        if not 0 <= m < side.included.size or side.included[m]:
            _sweep(side.swept, p, j, side.swept[-1])


@internal
def _guess(side: ChainSide, first: int, second: int) -> float:
    """The approximate change in -BIC / 2 on flipping one covariate, or two if they differ."""
    space, block, columns = side.space, side.subset.factor, side.subset.columns
    p = space.problem.z.shape[0]
    k = 0
    growth = 0
    for turn in range(1 if first == second else 2):
        m = second if turn else first
        for j in range(space.starts[m], space.starts[m + 1]):
            columns[k] = j
            k += 1
            growth += -1 if side.included[m] else 1
    for a in range(k + 1):
        for b in range(a + 1):
            block[a, b] = side.swept[columns[a] if a < k else p, columns[b] if b < k else p]
    for j in range(k):
        for a in range(j + 1, k + 1):
            for b in range(j + 1, a + 1):
                block[a, b] -= block[a, j] * block[b, j] / block[j, j]
    before, after = side.swept[p, p], block[k, k]
    loss = space.size * math.log(after / before) if space.problem.family == GAUSSIAN else after - before
    return -0.5 * (loss + growth * math.log(space.size))


@internal
def _look_up(side: ChainSide) -> Floats:
    key = 1
    for m in range(side.included.size):
        key ^= side.codes[m] if side.included[m] else 0
    slot = (key >> 1) & (side.keys.size - 1)
    if side.keys[slot] != key:
        fit_model(side.space, side.included, side.subset, as_bool(True), side.cache[slot])
        side.keys[slot] = key
    return side.cache[slot]


@internal
def _change(side: ChainSide, first: int, second: int) -> float:
    """The exact change in -BIC / 2 on flipping one covariate, or two if they differ."""
    included = side.included
    found = _look_up(side)
    loglik, rank = found[LOGLIK], found[RANK]
    before = included[first], included[second]
    included[first] = not before[0]
    included[second] = not before[1]
    change = -math.inf
    if side.sizes[0] <= included.sum() <= side.sizes[1]:
        found = _look_up(side)
        change = found[LOGLIK] - loglik - 0.5 * (found[RANK] - rank) * math.log(side.space.size)
    included[first], included[second] = before
    return change


@inlined
def _update(x: ChainSide, y: ChainSide, m: int, log_omega: float, u: Floats, chances: Floats) -> None:
    """Redraw covariate m's place in both models. Bit 0 of a move flips it in x, and bit 1 in y."""
    in_x = x.included[m]
    in_y = y.included[m]
    gain_x = _guess(x, m, m)
    gain_y = _guess(y, m, m)
    priors, top = chances[4:], -math.inf
    for move in range(4):
        ends_in_x = in_x != bool(move & 1)
        ends_in_y = in_y != bool(move & 2)
        priors[move] = -log_omega if ends_in_x and not ends_in_y else 0.0
        chances[move] = priors[move] + (gain_x if move & 1 else 0.0) + (gain_y if move & 2 else 0.0)
        top = max(top, chances[move])
    total = 0.0
    for move in range(4):
        chances[move] = math.exp(chances[move] - top)
        total += chances[move]
    move, left = 0, u[0]
    for other in range(4):
        chances[other] = (1.0 - _ANY_STATE) * chances[other] / total + 0.25 * _ANY_STATE
        move = other if left >= 0.0 else move
        left -= chances[other]
    if move == 0 or priors[move] == -math.inf:
        return
    ratio = priors[move] - priors[0] + math.log(chances[0] / chances[move])
    ratio += (_change(x, m, m) if move & 1 else 0.0) + (_change(y, m, m) if move & 2 else 0.0)
    if math.log(u[1]) < ratio:
        if move & 1:
            _flip(x, m)
        if move & 2:
            _flip(y, m)


@inlined
def _swap(x: ChainSide, y: ChainSide, first: int, second: int, u: Floats) -> None:
    """Exchange two covariates' places, which leaves the prior as it is. Delayed acceptance."""
    in_x = x.included[first] != x.included[second]
    in_y = y.included[first] != y.included[second]
    guess = (_guess(x, first, second) if in_x else 0.0) + (_guess(y, first, second) if in_y else 0.0)
    if not (in_x or in_y) or not math.log(u[3]) < guess:
        return
    exact = (_change(x, first, second) if in_x else 0.0) + (_change(y, first, second) if in_y else 0.0)
    if math.log(u[4]) < exact - guess:
        for m in (first, second):
            if in_x:
                _flip(x, m)
            if in_y:
                _flip(y, m)


@kernel
def run_sweeps(x: ChainSide, y: ChainSide, log_omega: float, partners: Ints, uniforms: Floats) -> tuple[Bools, Floats]:
    """One sweep over the covariates for each row of `uniforms`, (sweeps, M, UNIFORMS).

    `partners` lists the covariates that each may swap with. Returns both models after each sweep,
    (sweeps, 2, M), and their fits, (sweeps, 2, 5).
    """
    sweeps = uniforms.shape[0]
    count = x.included.size
    states = np.empty((sweeps, 2, count), np.bool_)
    fits = np.empty((sweeps, 2, 5))
    chances = np.empty(8)
    _refresh(x)
    _refresh(y)
    for sweep in range(sweeps):
        for m in range(count):
            u = uniforms[sweep, m]
            _update(x, y, m, log_omega, u, chances)
            if partners.shape[1] and u[5] < 0.5:
                _swap(x, y, m, partners[m, int(u[2] * partners.shape[1])], u)
        for m in range(count):
            states[sweep, 0, m], states[sweep, 1, m] = x.included[m], y.included[m]
        assign(fits[sweep, 0], _look_up(x))
        assign(fits[sweep, 1], _look_up(y))
    return states, fits
