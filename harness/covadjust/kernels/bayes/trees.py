"""Probit BART (Chipman, George and McCulloch 2010) on binned covariates.

Node v has the children 2v and 2v + 1, so a row's leaf fits in a byte, and each step is a masked pass over the rows
that the compiler vectorises. The moves are to grow a leaf, and to prune or change a twig: a node with two leaves.
A rule is proposed from its prior, so both cancel. A tree with an empty leaf has no prior mass.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from covadjust.arrays import Floats, Ints
from covadjust.kernels.bayes.variates import probit_errors
from covadjust.kernels.compile import as_int, inlined, internal, kernel

CUTS, NODES = 100, 256
VARIABLE, CUT, COUNT = 0, 1, 2  # a leaf's variable is -1
_SPLIT = (*(0.95 / (1 + depth) ** 2 for depth in range(7)), 0.0, 0.0)
_GROW = _PRUNE = 0.3
_MOVES = 2  # for each visit to a tree; they share its passes for the leaves' sums and values


class Forest(NamedTuple):
    """`bins` counts the cut points below each value. `eta` is the sum of the trees."""

    bins: Ints  # (k, n) bytes
    signs: Floats
    variance: float  # of a leaf's value
    leaves: Ints  # (trees, n) bytes
    nodes: Ints  # (trees, NODES, 3)
    values: Floats  # (trees, NODES)
    eta: Floats


@internal
def _leaf_sum(leaf: Ints, node: int, r: Floats) -> float:
    total = 0.0
    wanted = np.uint8(node)
    for i in range(r.size):
        value = r[i]
        total += value if leaf[i] == wanted else 0.0
    return total


@internal
def _add_to_leaf(leaf: Ints, node: int, amount: float, r: Floats) -> None:
    wanted = np.uint8(node)
    for i in range(r.size):
        r[i] += amount if leaf[i] == wanted else 0.0


@internal
def _going_left(leaf: Ints, first: int, second: int, bins: Ints, cut: int, r: Floats) -> tuple[float, int, int]:
    """Of the rows in two leaves that a rule sends left: their sum, and their number from each."""
    total = 0.0
    one = np.uint8(first)
    other = np.uint8(second)
    top = np.uint8(cut)
    for i in range(r.size):
        value = r[i]
        total += value if ((leaf[i] == one) | (leaf[i] == other)) & (bins[i] <= top) else 0.0
    from_one = from_other = 0
    for low in range(0, r.size, 32768):  # narrow counters make for wide vectors
        part = leaf[low : low + 32768]
        values = bins[low : low + 32768]
        a = np.uint16(0)
        b = np.uint16(0)
        for i in range(part.size):
            a = np.uint16(a + np.uint16((part[i] == one) & (values[i] <= top)))
            b = np.uint16(b + np.uint16((part[i] == other) & (values[i] <= top)))
        from_one = from_one + as_int(int(a))
        from_other = from_other + as_int(int(b))
    return total, from_one, from_other


@internal
def _relabel(leaf: Ints, first: int, second: int, bins: Ints, cut: int, left: int, right: int) -> None:
    one = np.uint8(first)
    other = np.uint8(second)
    top = np.uint8(cut)
    low = np.uint8(left)
    high = np.uint8(right)
    for i in range(leaf.size):
        old = leaf[i]
        new = low if bins[i] <= top else high
        leaf[i] = new if (old == one) | (old == other) else old


@internal
def _list_nodes(nodes: Ints, lists: Ints) -> tuple[int, int]:
    """List the leaves in lists[0] and the twigs in lists[1]. Returns their numbers."""
    leaves, twigs, v = 0, 0, 1
    while v:
        if nodes[v, VARIABLE] >= 0:
            lists[1, twigs] = v
            twigs += nodes[2 * v, VARIABLE] < 0 and nodes[2 * v + 1, VARIABLE] < 0
            v *= 2
        else:
            lists[0, leaves] = v
            leaves += 1
            while v & 1:
                v >>= 1
            v += v > 0
    return leaves, twigs


@internal
def _log_marginal(total: float, count: int, variance: float) -> float:
    """The log marginal likelihood of a leaf with `count` residuals that add up to `total`, up to a constant."""
    spread = 1.0 + count * variance
    return 0.5 * (variance * total * total / spread - math.log(spread))


@inlined
def _growth_odds(v: int, leaves: int, twigs: int) -> float:
    """The log odds of prior and proposal for splitting v, with `leaves` before and `twigs` after."""
    depth = 0
    while v >> (depth + 1):
        depth += 1
    prior = _SPLIT[depth] * (1.0 - _SPLIT[depth + 1]) ** 2 / (1.0 - _SPLIT[depth])
    return math.log(prior * _PRUNE * leaves / ((_GROW if leaves > 1 else 1.0) * twigs))


@inlined
def _draw_cut(random: Generator, nodes: Ints, v: int, variable: int) -> int:
    """One of the cut points that v's ancestors leave open, or -1."""
    low = 0
    high = CUTS - 1
    while v > 1:
        if nodes[v >> 1, VARIABLE] == variable:
            cut = nodes[v >> 1, CUT]
            if v & 1:  # a right child
                low = max(low, cut + 1)
            else:
                high = min(high, cut - 1)
        v >>= 1
    return low + int(random.random() * (high - low + 1)) if low <= high else -1


@inlined
def _move(random: Generator, forest: Forest, t: int, lists: Ints, sums: Floats, r: Floats, shift: float) -> None:
    """One Metropolis step on tree t. `sums` has each leaf's residuals, r + shift, with its own value added back."""
    leaf = forest.leaves[t]
    nodes = forest.nodes[t]
    values = forest.values[t]
    variance = forest.variance
    leaves, twigs = _list_nodes(nodes, lists)
    u = random.random() if twigs else 0.0
    grow, prune = u < _GROW, _GROW <= u < _GROW + _PRUNE
    v = lists[0, int(random.random() * leaves)] if grow else lists[1, int(random.random() * twigs)]
    if 2 * v >= NODES:
        return
    first = v if grow else 2 * v
    second = 0 if grow else 2 * v + 1
    count = nodes[v, COUNT]
    total = sums[first] + sums[second]
    gain = -_log_marginal(sums[first], nodes[first, COUNT], variance)
    gain -= _log_marginal(sums[second], nodes[second, COUNT], variance)  # nothing, for node 0
    variable, cut, left_sum, left_count = -1, 0, 0.0, 0
    if prune:
        gain += _log_marginal(total, count, variance) - _growth_odds(v, leaves - 1, twigs)
    else:
        variable = int(random.random() * forest.bins.shape[0])
        cut = _draw_cut(random, nodes, v, variable)
        if cut < 0:
            return
        left_sum, from_first, from_second = _going_left(leaf, first, second, forest.bins[variable], cut, r)
        left_sum += from_first * (values[first] + shift) + from_second * (values[second] + shift)
        left_count = from_first + from_second
        if left_count == 0 or left_count == count:
            return
        gain += _log_marginal(left_sum, left_count, variance) + _log_marginal(
            total - left_sum, count - left_count, variance
        )
        if grow:
            gain += _growth_odds(v, leaves, twigs + (v == 1 or nodes[v ^ 1, VARIABLE] >= 0))
    if not -random.standard_exponential() < gain:
        return
    if not grow:  # give both leaves the same value, so that rows may pass between them
        _add_to_leaf(leaf, second, values[second] - values[first], r)
    left, right = (v, v) if prune else (2 * v, 2 * v + 1)
    _relabel(leaf, first, second, forest.bins[variable], cut, left, right)
    values[left] = values[right] = values[first]
    sums[left] = left_sum
    nodes[left, COUNT] = left_count
    nodes[left, VARIABLE] = -1
    sums[right] = total - left_sum
    nodes[right, COUNT] = count - left_count
    nodes[right, VARIABLE] = -1
    nodes[v, VARIABLE], nodes[v, CUT] = variable, cut


@kernel
def sweep_trees(random: Generator, forest: Forest, sweeps: int) -> None:
    """Redraw the latent normals and then every tree, `sweeps` times."""
    eta, n = forest.eta, forest.eta.size
    r = np.empty(n)
    sums = np.zeros(NODES)
    lists = np.empty((2, NODES), np.int64)
    for _ in range(sweeps):
        probit_errors(random, eta, forest.signs, r)
        # The residuals are r + shift, and add up to `total`. So one leaf of each tree needs no pass.
        shift, total = 0.0, 0.0
        for i in range(n):
            eta[i] += r[i]
            total += r[i]
        for t in range(forest.leaves.shape[0]):
            leaf, nodes, values = forest.leaves[t], forest.nodes[t], forest.values[t]
            leaves = _list_nodes(nodes, lists)[0]
            rest = total
            for m in range(leaves - 1, -1, -1):
                v = lists[0, m]
                own = _leaf_sum(leaf, v, r) + nodes[v, COUNT] * shift if m else rest
                rest -= own
                sums[v] = own + nodes[v, COUNT] * values[v]
            for _ in range(_MOVES):
                _move(random, forest, t, lists, sums, r, shift)
            common, total = 0.0, 0.0
            for m in range(_list_nodes(nodes, lists)[0]):
                v = lists[0, m]
                variance = forest.variance / (1.0 + nodes[v, COUNT] * forest.variance)
                value = variance * sums[v] + math.sqrt(variance) * random.standard_normal()
                if m:
                    _add_to_leaf(leaf, v, values[v] - value - common, r)
                else:
                    common = values[v] - value
                values[v] = value
                total += sums[v] - nodes[v, COUNT] * value
            shift += common
        for i in range(n):
            eta[i] -= r[i] + shift


@kernel
def probit_log_odds(eta: Floats, out: Floats) -> None:
    """The log odds of the probabilities that have the probits `eta`."""
    for i in range(eta.size):
        tail = max(0.5 * math.erfc(abs(eta[i]) / math.sqrt(2.0)), 1e-300)
        out[i] = math.copysign(math.log((1.0 - tail) / tail), eta[i])
