"""Matching as weights: a matched exposed row counts once, and its controls share one count between them."""

from dataclasses import dataclass
from numbers import Real

import numpy as np

from covadjust.arrays import Floats, Ints
from covadjust.errors import InputError, OverlapWarning, check_count, warn
from covadjust.kernels.matching.nearest import match_with_replacement, match_without_replacement
from covadjust.study.moments import column_moments
from covadjust.study.study import Study
from covadjust.weighting.scores import ScoreModel
from covadjust.weighting.weights import PropensityWeighter, PropensityWeights

MOST_MATCHES = 50_000_000  # exposed rows times the ratio
_MOST_UNMATCHED = 0.05  # of the exposed, above which the effect is said to be of another population


def nearest_neighbours(
    scores: Floats, is_exposed: np.ndarray, strata: Ints, ratio: int, caliper: float, replace: bool, seed: int
) -> tuple[Ints, Ints]:
    """The exposed rows, and the rows of their controls, (exposed, ratio), with -1 where none was found.

    The highest scores choose first. Ties are broken at random: the rows' own order may follow the outcome.
    """
    shuffled = np.random.default_rng(seed).permutation(len(scores))
    order = shuffled[np.lexsort((scores[shuffled], strata[shuffled]))]
    is_first = np.append(True, (np.diff(scores[order]) != 0) | (np.diff(strata[order]) != 0))
    run_of, is_control = np.cumsum(is_first), ~is_exposed[order]
    run_scores = np.concatenate([[0.0], scores[order][is_first], [0.0]])
    run_strata = np.concatenate([[-1], strata[order][is_first], [-1]])
    sizes = np.bincount(run_of[is_control], minlength=len(run_scores))
    ends = np.cumsum(sizes)

    is_empty = sizes == 0
    is_empty[[0, -1]] = False  # the pointers end there
    lower, higher = np.arange(len(sizes)) - is_empty, np.arange(len(sizes)) + is_empty
    exposed, runs = order[~is_control][::-1], run_of[~is_control][::-1].copy()
    matches = np.full((len(exposed), ratio), -1)
    find = match_with_replacement if replace else match_without_replacement
    find(run_scores, run_strata, ends - sizes, ends, lower, higher, runs, caliper, matches)
    in_data_order = np.argsort(exposed)
    return exposed[in_data_order], np.append(order[is_control], -1)[matches[in_data_order]]


@dataclass(frozen=True, eq=False)
class MatchedWeights(PropensityWeights):
    """Each pair is an exposed row and one of its controls."""

    exposed: Ints
    unexposed: Ints
    shares: Floats  # of each pair's control in its matched set


@dataclass(frozen=True, eq=False)
class Matcher:
    """Greedy nearest-neighbour matching on the propensity score, within exact `strata`."""

    study: Study
    model: ScoreModel
    strata: Ints
    ratio: int
    caliper: float | None  # in standard deviations of the score
    replace: bool
    seed: int
    estimand: str = "ATT"

    def __post_init__(self) -> None:
        exposed = int(self.study.exposure.values.sum())
        check_count("ratio", self.ratio, 1, min(len(self.strata) - exposed, max(MOST_MATCHES // exposed, 1)))
        if not isinstance(self.replace, bool | np.bool_):
            raise InputError(f"replace must be True or False; got {self.replace!r}.")
        if self.caliper is not None and not (isinstance(self.caliper, Real) and float(self.caliper) >= 0):
            raise InputError(f"caliper must be a number of standard deviations, such as 0.2; got {self.caliper!r}.")

    @property
    def _by_score(self) -> PropensityWeighter:
        return PropensityWeighter(self.study.exposure.values, "ATT", self.model)

    def fit(self, counts: Floats) -> MatchedWeights:
        """Only for counts of one: a bootstrap does not hold for matching (Abadie and Imbens 2008)."""
        assert np.all(counts == 1)
        scores, is_exposed = self.model.fit(counts).comparable(), self.study.exposure.values == 1
        width = np.inf if self.caliper is None else self.caliper * float(scores.exposed.std(ddof=1))
        settings = int(self.ratio), width, self.replace, self.seed
        exposed, controls = nearest_neighbours(scores.exposed, is_exposed, self.strata, *settings)
        sets, turns = np.nonzero(controls >= 0)
        if not sets.size:
            raise InputError("No exposed row has a match. Widen the caliper, or match exactly on fewer columns.")

        exposed, unexposed = exposed[sets], controls[sets, turns]
        shares = 1 / np.bincount(sets)[sets]
        is_matched = 1.0 * (np.bincount(exposed, minlength=len(counts)) > 0)
        uses = np.bincount(unexposed, shares, len(counts)).astype(float)
        # A control's uses stand for its odds of exposure, and so move with its log odds as those do.
        slopes = [uses, np.zeros(len(counts))]
        return MatchedWeights(
            counts, is_matched, [uses, is_matched], scores, slopes, counts > 0, exposed, unexposed, shares
        )

    def _how(self) -> str:
        controls = "control" if self.ratio == 1 else f"{self.ratio} controls"
        how = f"Each exposed row was matched to its nearest {controls}"
        how += f" on the score, {'with' if self.replace else 'without'} replacement"
        if self.caliper is not None:
            how += f", within {self.caliper:g} of the score's standard deviations"
        if self.strata.any():
            how += f", in {self.strata.max() + 1:,} exact strata"
        return f"{how}."

    def _who_is_unmatched(self, weights: MatchedWeights) -> str:
        """Why some exposed rows have no match, and how they differ most from those that have."""
        study, is_matched = self.study, weights.target > 0
        is_exposed = study.exposure.values == 1
        is_unmatched = is_exposed & ~is_matched
        has_controls = np.bincount(self.strata, ~is_exposed)[self.strata] > 0
        alone, count = np.count_nonzero(is_unmatched & ~has_controls), np.count_nonzero(is_unmatched)
        reasons = [f"{alone:,} have no control in their stratum"] if alone else []
        if count > alone:
            reasons.append(f"{count - alone:,} found no control {'left' if self.caliper is None else 'near enough'}")
        scores = weights.scores.exposed[is_unmatched]
        note = f"Unmatched are {count:,} of the {is_exposed.sum():,} exposed: {', and '.join(reasons)}. "
        note += f"Their scores run from {scores.min():.3g} to {scores.max():.3g}"

        groups = 1.0 * np.array([is_unmatched, is_matched, is_exposed])
        (own, others, _), variances = column_moments(study.design.columns, groups)
        spread = np.sqrt(variances[-1])
        if spread.any():
            most = np.argmax(np.abs(own - others) / np.where(spread > 0, spread, np.inf))
            note += f", and they differ most in '{study.design.names[most]}' (mean {own[most]:.3g}, against "
            note += f"{others[most]:.3g} in the matched)"
        note += ". The effect is that in the matched exposed only."
        return warn(note, OverlapWarning) if count > _MOST_UNMATCHED * is_exposed.sum() else note

    def notes(self, weights: MatchedWeights) -> list[str]:
        exposed = self.study.exposure.values
        used, offered = np.count_nonzero(weights.by_level[0]), np.count_nonzero(exposed == 0)
        matched = int(weights.target.sum())
        counts = f"Matched are {matched:,} of {exposed.sum():,.0f} exposed and {used:,} of {offered:,} unexposed."
        if short := np.unique(weights.exposed[weights.shares > 1 / self.ratio]).size:
            counts += f" {short:,} of those exposed have under {self.ratio} controls."
        notes = [*self._by_score.notes(weights), self._how(), counts]
        return notes if matched == exposed.sum() else [*notes, self._who_is_unmatched(weights)]
