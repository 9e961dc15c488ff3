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
from covadjust.kernels.elementary import exp_negative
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


@inlined
def _shift_afresh(exits: Ints, k: int, low: int, high: int, w: Floats, eta: Floats, own_risk: Floats) -> float:
    """The highest linear predictor at risk at time k among some rows. Their risks are set against it."""
    shift = -math.inf
    for i in range(low, high):
        if exits[i] > k:
            shift = max(shift, eta[i])
    for i in range(low, high):
        if exits[i] > k:
            own_risk[i] = w[i] * math.exp(eta[i] - shift)
    return shift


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
    total = peak = 0.0
    shift = lowest = eta[0]
    for i in range(n):
        shift, lowest = max(shift, eta[i]), min(lowest, eta[i])
    one_shift = shift - lowest < _HEADROOM  # as is usual; then the exponentials can be taken several at a time
    if one_shift:
        for i in range(n):
            own_risk[i] = w[i] * exp_negative(eta[i] - shift)
    for k in range(times):
        high = joined[k + 1]
        restart = block_start[k] == k
        if not restart:
            for m in range(left[k], left[k + 1]):
                rows[count], risks[count] = leaving[m], -own_risk[leaving[m]]
                total += risks[count]
                count += 1
            for i in range(joined[k], high):
                if not one_shift:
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
            if not one_shift:
                shift = _shift_afresh(exits, k, low, high, w, eta, own_risk)
            total = peak = 0.0
            for i in range(low, high):
                if exits[i] > k:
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
    times, moves, width = first_death.size, moved[first_death.size], values.shape[0]
    # A move adds to the last one's sum unless it starts afresh. A slot's sum lies between that of all its time's
    # moves, and that before its deaths joined. So no loop over columns has a branch that depends on the data.
    carried = np.ones(moves + 1)
    ends, before_deaths = np.empty(totals.size, np.uint64), np.empty(totals.size, np.uint64)
    on_end, on_before = np.empty(totals.size), np.empty(totals.size)
    for k in range(times):
        first_dying = moved[k + 1] - (joined[k + 1] - first_death[k])
        if afresh[k]:
            carried[moved[k]] = 0.0
        for slot in range(slots[k], slots[k + 1]):
            ends[slot] = moved[k + 1]
            before_deaths[slot] = 0 if afresh[k] and first_dying == moved[k] else first_dying
            on_end[slot], on_before[slot] = slot_share[slot] / totals[slot], (1.0 - slot_share[slot]) / totals[slot]
    sums = np.zeros((moves + 1, 4))
    for low in range(0, width, 4):  # four sums at a time, since each waits for its last term
        j1, j2, j3 = min(low + 1, width - 1), min(low + 2, width - 1), min(low + 3, width - 1)
        x0, x1, x2, x3 = values[low], values[j1], values[j2], values[j3]
        s0 = s1 = s2 = s3 = 0.0
        for m in range(moves):
            i, risk, keep, after = np.uint64(rows[m]), risks[m], carried[m], np.uint64(m + 1)
            s0, s1 = keep * s0 + risk * x0[i], keep * s1 + risk * x1[i]
            s2, s3 = keep * s2 + risk * x2[i], keep * s3 + risk * x3[i]
            sums[after, 0], sums[after, 1], sums[after, 2], sums[after, 3] = s0, s1, s2, s3
        y0, y1, y2, y3 = out[low], out[j1], out[j2], out[j3]
        for slot in range(totals.size):
            end, before, whole, spared = ends[slot], before_deaths[slot], on_end[slot], on_before[slot]
            y0[slot] = whole * sums[end, 0] + spared * sums[before, 0]
            y1[slot] = whole * sums[end, 1] + spared * sums[before, 1]
            y2[slot] = whole * sums[end, 2] + spared * sums[before, 2]
            y3[slot] = whole * sums[end, 3] + spared * sums[before, 3]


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


@inlined
def subtract_expected_products(sets: RiskSets, sweep: Sweep, z: Floats, values: Floats, out: Floats) -> None:
    """Take from out[i] the sum over j of z[j, i] times the `expected_sums` of values[j], in one sweep for all j."""
    joined, first_death, slots = sets.joined, sets.first_death, sets.slots
    rows, risks, moved, afresh, _, totals = sweep
    p = z.shape[0]
    cumulative, own = np.zeros(p), np.zeros(p)  # the second is without the hazard that the dying are spared
    for k in range(first_death.size - 1, -1, -1):
        for j in range(p):
            own[j] = cumulative[j]
        for slot in range(slots[k], slots[k + 1]):
            hazard, share = sets.slot_weight[slot] / totals[slot], sets.slot_share[slot]
            for j in range(p):
                step = hazard * values[j, np.uint64(slot)]
                cumulative[j] += step
                own[j] += share * step
        first_dying = moved[k + 1] - (joined[k + 1] - first_death[k])
        for m in range(moved[k], moved[k + 1]):
            i, is_dying, product = np.uint64(rows[m]), m >= first_dying, 0.0
            for j in range(p):
                product += z[j, i] * (own[j] if is_dying else cumulative[j])
            out[i] -= risks[m] * product
        if afresh[k]:
            cumulative[:] = 0.0


@inlined
def _raise_distances(run: Floats, distances: Floats) -> None:
    """To each value's distance from the mean, in units of the average distance, where that is further."""
    mean = spread = 0.0
    for i in range(run.size):
        mean += run[i] - run[0]
    mean = run[0] + mean / run.size
    for i in range(run.size):
        spread += abs(run[i] - mean)
    scale = run.size / spread if spread > 1e-290 else 0.0
    for i in range(run.size):
        distances[i] = max(distances[i], abs(run[i] - mean) * scale)


@kernel
def centred_columns(x: Floats, order: Ints, bounds: Ints, z: Floats) -> Floats:
    """Set z[j] to x[j, order], centred between each pair of `bounds`. Returns each row's share in its centre.

    The centre is the mean of the rows no further out than average, since one far-out row would move the rest so far
    from zero that their variance cancelled. They are the same rows in every column, so that a sum of columns stays
    their sum. A constant run becomes exactly zero.
    """
    distances, shares = np.zeros(order.size), np.empty(order.size)
    for j in range(x.shape[0]):
        column, out = x[j], z[j]
        for i in range(order.size):
            out[i] = column[np.uint64(order[i])]
        for block in range(bounds.size - 1):
            low, high = bounds[block], bounds[block + 1]
            _raise_distances(out[low:high], distances[low:high])
        allow_interrupt(10 * order.size)
    for block in range(bounds.size - 1):
        low, high = bounds[block], bounds[block + 1]
        own_distances, own_shares = distances[low:high], shares[low:high]
        total = near = 0.0
        for i in range(high - low):
            total += own_distances[i]
        for i in range(high - low):
            own_shares[i] = 0.0 if own_distances[i] * (high - low) > 1.001 * total else 1.0
            near += own_shares[i]
        first = 0
        while own_shares[first] == 0.0:
            first += 1
        for i in range(high - low):
            own_shares[i] /= near
        for j in range(x.shape[0]):
            run = z[j, low:high]
            level, centre = run[first], 0.0
            for i in range(run.size):
                centre += own_shares[i] * (run[i] - level)
            centre += level
            for i in range(run.size):
                run[i] -= centre
    return shares
