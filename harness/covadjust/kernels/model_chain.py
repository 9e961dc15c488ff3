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
from covadjust.kernels.linalg import add_multiple, assign, assign_rows
from covadjust.kernels.subsets import LOGLIK, RANK, Bench, Space, fit_model

_RIDGE = 1e-7  # keeps the approximation defined for aliased columns
_ANY_STATE = 0.01  # the share of proposals that ignore the approximation
UNIFORMS = 6  # for each covariate in a sweep


class Walker(NamedTuple):
    """One side of the chain. Fits are cached under the exclusive-or of their covariates' `codes`."""

    space: Space
    bench: Bench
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


@internal
def _flip(walker: Walker, m: int) -> None:
    walker.included[m] = not walker.included[m]
    for j in range(walker.space.starts[m], walker.space.starts[m + 1]):
        _sweep(walker.swept, walker.space.problem.z.shape[0], j, walker.swept[-1])


@internal
def _refresh(walker: Walker) -> None:
    """Sweep from the start, so that rounding does not build up."""
    starts, p = walker.space.starts, walker.space.problem.z.shape[0]
    assign_rows(walker.swept, walker.space.gram, p + 1)
    for j in range(p + 1):
        walker.swept[j, j] += _RIDGE * (walker.swept[j, j] + 1.0)
    m = -1
    for j in range(p):
        while m < walker.included.size and j >= starts[m + 1]:
            m += 1
        if not 0 <= m < walker.included.size or walker.included[m]:
            _sweep(walker.swept, p, j, walker.swept[-1])


@internal
def _guess(walker: Walker, first: int, second: int) -> float:
    """The approximate change in -BIC / 2 on flipping one covariate, or two if they differ."""
    space, block, columns = walker.space, walker.bench.factor, walker.bench.columns
    p, k, growth = space.problem.z.shape[0], 0, 0
    for turn in range(1 if first == second else 2):
        m = second if turn else first
        for j in range(space.starts[m], space.starts[m + 1]):
            columns[k] = j
            k += 1
            growth += -1 if walker.included[m] else 1
    for a in range(k + 1):
        for b in range(a + 1):
            block[a, b] = walker.swept[columns[a] if a < k else p, columns[b] if b < k else p]
    for j in range(k):
        for a in range(j + 1, k + 1):
            for b in range(j + 1, a + 1):
                block[a, b] -= block[a, j] * block[b, j] / block[j, j]
    before, after = walker.swept[p, p], block[k, k]
    loss = space.size * math.log(after / before) if space.problem.family == GAUSSIAN else after - before
    return -0.5 * (loss + growth * math.log(space.size))


@internal
def _look_up(walker: Walker) -> Floats:
    key = 1
    for m in range(walker.included.size):
        key ^= walker.codes[m] if walker.included[m] else 0
    slot = (key >> 1) & (walker.keys.size - 1)
    if walker.keys[slot] != key:
        fit_model(walker.space, walker.included, walker.bench, as_bool(True), walker.cache[slot])
        walker.keys[slot] = key
    return walker.cache[slot]


@internal
def _change(walker: Walker, first: int, second: int) -> float:
    """The exact change in -BIC / 2 on flipping one covariate, or two if they differ."""
    included = walker.included
    found = _look_up(walker)
    loglik, rank = found[LOGLIK], found[RANK]
    before = included[first], included[second]
    included[first], included[second] = not before[0], not before[1]
    change = -math.inf
    if walker.sizes[0] <= included.sum() <= walker.sizes[1]:
        found = _look_up(walker)
        change = found[LOGLIK] - loglik - 0.5 * (found[RANK] - rank) * math.log(walker.space.size)
    included[first], included[second] = before
    return change


@inlined
def _update(x: Walker, y: Walker, m: int, log_omega: float, u: Floats, chances: Floats) -> None:
    """Redraw covariate m's place in both models. Bit 0 of a move flips it in x, and bit 1 in y."""
    in_x, in_y, gain_x, gain_y = x.included[m], y.included[m], _guess(x, m, m), _guess(y, m, m)
    priors, top = chances[4:], -math.inf
    for move in range(4):
        priors[move] = -log_omega if in_x != bool(move & 1) and in_y == bool(move & 2) else 0.0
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
def _swap(x: Walker, y: Walker, first: int, second: int, u: Floats) -> None:
    """Exchange two covariates' places, which leaves the prior as it is. Delayed acceptance."""
    in_x, in_y = x.included[first] != x.included[second], y.included[first] != y.included[second]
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
def run_sweeps(x: Walker, y: Walker, log_omega: float, partners: Ints, uniforms: Floats) -> tuple[Bools, Floats]:
    """One sweep over the covariates for each row of `uniforms`, (sweeps, M, UNIFORMS).

    `partners` lists the covariates that each may swap with. Returns both models after each sweep,
    (sweeps, 2, M), and their fits, (sweeps, 2, 5).
    """
    sweeps, count = uniforms.shape[0], x.included.size
    states, fits, chances = np.empty((sweeps, 2, count), np.bool_), np.empty((sweeps, 2, 5)), np.empty(8)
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
