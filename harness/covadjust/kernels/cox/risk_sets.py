"""Sums over the rows at risk at each event time, and over the event times at which each row is at risk.

Both take one sweep through time, from the last event to the first, in which rows join the risk set and may leave it
again. So nothing has the size of rows times event times.

Each event time has one or more slots. Breslow's method has one. Efron's has one for each of the d tied events, and in
the l-th of them the dying rows count only by the share 1 - l / d.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from covadjust.arrays import Bools, Floats, Ints
from covadjust.kernels.compile import inlined, kernel
from covadjust.kernels.interrupts import allow_interrupt

_HEADROOM = 100.0  # how far a linear predictor may lie above the shift, so that no sum overflows
_CANCELLED = 1e-4  # the share of its peak under which a sum that rows have left is added up afresh
_MOST_MOVES = 200  # for each row; only a linear predictor that is running off to infinity needs more


class RiskSets(NamedTuple):
    """Event times are numbered k in the sweep's order, and rows in the order in which they join.

    A block is a run of event times that is linked by rows at risk at several. Each stratum starts a new one.
    """

    joined: Ints  # rows joined[k] to joined[k + 1] join at time k
    first_death: Ints  # and from this one on they die at it
    exits: Ints  # for each row, the first time at which it is no longer at risk
    leaving: Ints  # the rows that leave before their block ends, by their exits
    left: Ints  # leaving[left[k] : left[k + 1]] leave at time k
    block_start: Ints  # for each time, the first of its block
    slots: Ints  # time k has the slots from slots[k] to slots[k + 1]
    slot_weight: Floats  # the weight of the events that a slot stands for
    slot_share: Floats


class Sweep(NamedTuple):
    """The moves that turn each risk set into the next, at one linear predictor."""

    rows: Ints
    risks: Floats  # w exp(eta - shift) of a row that joins, and minus that of one that leaves
    moved: Ints  # moves moved[k] to moved[k + 1] belong to time k; those of its deaths come last
    afresh: Bools  # whether the sum starts from nothing at time k
    shifts: Floats  # by time
    totals: Floats  # the sum of the risks in each slot; NaN if the sweep was given up


@inlined
def _grown(values: Any, used: int, size: int) -> Any:
    larger = np.empty(size, values.dtype)
    for m in range(used):
        larger[m] = values[m]
    return larger


@kernel
def sweep_arrays(sets: RiskSets, w: Floats, eta: Floats) -> tuple[Ints, Floats, Ints, Bools, Floats, Floats]:
    """The fields of a `Sweep`.

    The sum starts afresh, with a new shift, wherever it would overflow or has lost digits to rows that left.
    """
    joined, first_death, exits, leaving, left, block_start, slots, _, slot_share = sets
    n, times = exits.size, first_death.size
    most = n + leaving.size  # moves, if no sum starts afresh within a block
    rows, risks = np.empty(most, np.int64), np.empty(most)
    own_risk = np.empty(n)
    moved = np.zeros(times + 1, np.int64)
    afresh = np.zeros(times, np.bool_)
    shifts = np.zeros(times)
    totals = np.full(slots[times], np.nan)
    count = 0
    shift = total = peak = 0.0
    for k in range(times):
        high = joined[k + 1]
        restart = block_start[k] == k
        if not restart:
            for m in range(left[k], left[k + 1]):
                rows[count], risks[count] = leaving[m], -own_risk[leaving[m]]
                total += risks[count]
                count += 1
            for i in range(joined[k], high):
                restart |= eta[i] > shift + _HEADROOM
                own_risk[i] = w[i] * math.exp(eta[i] - shift)
                rows[count], risks[count] = i, own_risk[i]
                total += own_risk[i]
                count += 1
            restart |= total < _CANCELLED * peak
        if restart:
            low = joined[block_start[k]]
            count = moved[k]
            if count > _MOST_MOVES * n:
                break
            if count + most - low - left[k] > rows.size:
                rows, risks = _grown(rows, count, 2 * (count + most)), _grown(risks, count, 2 * (count + most))
            shift = -math.inf
            for i in range(low, high):
                if exits[i] > k:
                    shift = max(shift, eta[i])
            total = peak = 0.0
            for i in range(low, high):
                if exits[i] > k:
                    own_risk[i] = w[i] * math.exp(eta[i] - shift)
                    rows[count], risks[count] = i, own_risk[i]
                    total += own_risk[i]
                    count += 1
            allow_interrupt(high - low)
        peak = max(peak, total)
        moved[k + 1], afresh[k], shifts[k] = count, restart, shift
        dying = 0.0
        for i in range(first_death[k], high):
            dying += own_risk[i]
        for slot in range(slots[k], slots[k + 1]):
            totals[slot] = total - (1.0 - slot_share[slot]) * dying
    return rows, risks, moved, afresh, shifts, totals


@kernel
def risk_means(sets: RiskSets, sweep: Sweep, values: Floats, out: Floats) -> None:
    """Set out[j, slot] to the mean of values[j] over the slot's risk set, weighted by risk."""
    joined, first_death, slots, slot_share = sets.joined, sets.first_death, sets.slots, sets.slot_share
    rows, risks, moved, afresh, _, totals = sweep
    width = values.shape[0]
    sums, dying = np.zeros(width), np.zeros(width)
    for k in range(first_death.size):
        if afresh[k]:
            for j in range(width):
                sums[j] = 0.0
        for m in range(moved[k], moved[k + 1]):
            i, risk = np.uint64(rows[m]), risks[m]
            for j in range(width):
                sums[j] += risk * values[j, i]
        first = np.uint64(slots[k])
        scale = 1.0 / totals[first]
        for j in range(width):
            out[j, first] = sums[j] * scale
        if slots[k + 1] == slots[k] + 1:
            continue
        for j in range(width):
            dying[j] = 0.0
        for m in range(moved[k + 1] - (joined[k + 1] - first_death[k]), moved[k + 1]):
            i, risk = np.uint64(rows[m]), risks[m]
            for j in range(width):
                dying[j] += risk * values[j, i]
        for slot in range(slots[k] + 1, slots[k + 1]):
            gone, scale = 1.0 - slot_share[slot], 1.0 / totals[slot]
            for j in range(width):
                out[j, np.uint64(slot)] = (sums[j] - gone * dying[j]) * scale


@kernel
def expected_sums(sets: RiskSets, sweep: Sweep, values: Floats, out: Floats) -> None:
    """Set out[i] to the sum over slots of values[slot] times the weighted events that row i is expected to have in it.

    With values of 1 that is the row's weight times its cumulative hazard.
    """
    joined, first_death, slots = sets.joined, sets.first_death, sets.slots
    slot_weight, slot_share = sets.slot_weight, sets.slot_share
    rows, risks, moved, afresh, _, totals = sweep
    out[:] = 0.0
    cumulative = 0.0
    for k in range(first_death.size - 1, -1, -1):
        spared = 0.0  # the part of this time's hazard that the dying rows are not exposed to
        for slot in range(slots[k], slots[k + 1]):
            hazard = values[slot] * slot_weight[slot] / totals[slot]
            cumulative += hazard
            spared += (1.0 - slot_share[slot]) * hazard
        first_dying = moved[k + 1] - (joined[k + 1] - first_death[k])
        for m in range(moved[k], moved[k + 1]):
            out[rows[m]] += risks[m] * (cumulative - spared if m >= first_dying else cumulative)
        if afresh[k]:
            cumulative = 0.0


@kernel
def centred_columns(x: Floats, order: Ints, bounds: Ints, z: Floats) -> None:
    """Set z[j] to x[j, order], centred between each pair of `bounds`. A constant run becomes exactly zero.

    The centre is the mean of the values no further out than average, since one far-out row would move the rest so
    far from zero that their variance cancelled.
    """
    for j in range(x.shape[0]):
        column = x[j]
        for block in range(bounds.size - 1):
            rows = order[bounds[block] : bounds[block + 1]]
            run = z[j, bounds[block] : bounds[block + 1]]
            level = column[rows[0]]
            for i in range(rows.size):
                run[i] = column[np.uint64(rows[i])]
            mean = distance = bulk = near = 0.0
            for i in range(run.size):
                mean += run[i] - level
            mean = level + mean / run.size
            for i in range(run.size):
                distance += abs(run[i] - mean)
            distance *= 1.001 / run.size
            for i in range(run.size):
                is_near = 1.0 if abs(run[i] - mean) <= distance else 0.0
                bulk += is_near * (run[i] - mean)
                near += is_near
            centre = mean + bulk / max(near, 1.0)
            for i in range(run.size):
                run[i] -= centre
        allow_interrupt(10 * order.size)
