"""`ipw`, `aipw` and `tmle`."""

from dataclasses import dataclass
from functools import partial
from typing import Any, Unpack

import numpy as np
import pandas as pd

from covadjust.arrays import Floats, Ints
from covadjust.diagnostics.differences import Balance, balance_table
from covadjust.diagnostics.overlap import WeightPlots, arm_sizes, overlap_problem, weight_note, weight_table
from covadjust.effects.contrasts import Contrasts, Effect, measures_of
from covadjust.effects.equations import ESTIMANDS, Equations, OutcomeDesign, Solution, check_estimand
from covadjust.errors import InputError, SeparationWarning, check_choice, check_keywords, warn
from covadjust.formula.design import numeric_argument
from covadjust.formula.table import Table
from covadjust.models.family import get_family
from covadjust.resampling.bootstrap import BootstrapOptions, plan_if_asked
from covadjust.resampling.replicates import run_bootstrap
from covadjust.results.sandwich import cluster_sums
from covadjust.study.study import Covariates, Study, build_study
from covadjust.weighting.scores import AveragedScores, GivenScores, LogisticScores, ScoreModel

_MODELS = ("glm", "firth", "bac")
_TITLES = {"ipw": "Inverse probability weighting", "aipw": "Augmented IPW", "tmle": "TMLE"}


class WeightOptions(BootstrapOptions, total=False):
    """See `ipw`."""

    estimand: str
    propensity: Any
    family: str | None
    trim: Any
    truncate: Any
    variance: str
    n_boot: int | None


class OutcomeOptions(WeightOptions, total=False):
    """See `aipw`."""

    outcome_covariates: Covariates | None
    by_arm: bool


class TargetOptions(OutcomeOptions, total=False):
    """See `tmle`."""

    target_weights: bool


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class WeightedEffect(Effect, WeightPlots):
    """An effect that rests on propensity scores."""

    study: Study
    estimand: str
    _scores: Floats
    _weights: Floats

    @property
    def scores(self) -> pd.Series:
        """Each row's propensity score."""
        return pd.Series(self._scores, self.study.design.index, name="score")

    @property
    def weights(self) -> pd.Series:
        """Each row's weight; zero if it was trimmed."""
        return pd.Series(self._weights, self.study.design.index, name="weight")

    @property
    def overlap(self) -> pd.DataFrame:
        """By arm: `n`, the effective sample size `ess`, the largest weight's share, and the range of the scores."""
        return weight_table(self.study.exposure.values, self._weights, self._scores)

    def balance(self) -> Balance:
        """The covariates' balance under these weights."""
        return balance_table(self.study, self._weights, self.estimand)


def _bounds(argument: str, given: Any) -> tuple[float, float] | None:
    if given is None:
        return None
    try:
        low, high = (float(given), 1 - float(given)) if np.ndim(given) == 0 else map(float, given)
    except (TypeError, ValueError):
        low = high = np.nan
    if not 0 <= low < high <= 1:
        raise InputError(f"{argument} must be a score under 0.5, such as 0.01, or a pair (low, high); got {given!r}.")
    return low, high


def per_row(table: Table, given: Any, argument: str) -> list[Floats]:
    """A column's name or values, as `build_study` takes them in `also`."""
    return [numeric_argument(table.vector(given, argument), argument, given)]


def _replicate(equations: Equations, contrasts: Contrasts, rows: Ints) -> Floats:
    return contrasts.values(equations.solve(np.bincount(rows, minlength=len(equations.y)).astype(float)).means)


def _notes(equations: Equations, solution: Solution) -> list[str]:
    """On the scores and the weights. Whatever casts doubt on the estimate also warns."""
    kept, fitted = solution.weights > 0, solution.scores.optimum
    arms = arm_sizes(equations.a, solution.weights)
    notes = [equations.propensity.note, weight_note(arms)]
    if equations.trim:
        notes.append(
            f"{np.sum(~kept):,} rows with scores outside {equations.trim[0]:g} to {equations.trim[1]:g} were dropped "
            "and the scores refitted; the effect is that in the rest."
        )
    if equations.truncate:
        moved = np.isin(solution.scores.exposed[kept], equations.truncate).sum()
        notes.append(f"{moved:,} scores were moved to {equations.truncate[0]:g} or {equations.truncate[1]:g}.")
    solution.scores.comparable()
    for role, optimum in (("exposure", fitted), ("outcome", solution.outcome_fit)):
        if optimum is not None and optimum.separation:
            advice = " Merge rare levels, or use propensity='firth'." * (role == "exposure")
            note = f"Separation: the {role} model predicts {optimum.separation.rows.sum():,} rows exactly.{advice}"
            notes.append(warn(note, SeparationWarning))
    if problem := overlap_problem(arms, solution.scores.exposed[kept], equations.estimand):
        notes.append(warn(problem))
    return notes


def _contrasts(study: Study, solution: Solution, notes: list[str]) -> Contrasts:
    """Those of the outcome's family; but no ratios, and a note, if a mean is on a bound."""
    contrasts = Contrasts(study.exposure.levels, measures_of(study.family))
    arms = (study.y[(study.exposure.values == arm) & (solution.weights > 0)] for arm in (0, 1))
    on_a_bound = study.family != "gaussian" and any(
        y.max() == 0 or (study.family == "binomial" and y.min() == 1) for y in arms
    )
    if not on_a_bound and np.isfinite(contrasts.values(solution.means)).all():
        return contrasts
    notes.append(warn("A mean is at or beyond a bound of the outcome, so ratios are undefined and left out."))
    return Contrasts(contrasts.levels, measures_of("gaussian"))


def _estimate(
    method: str, data: Any, outcome: str, exposure: str, covariates: Covariates, given_options: Any
) -> WeightedEffect:
    options: TargetOptions = given_options
    check_keywords(options, {"ipw": WeightOptions, "aipw": OutcomeOptions, "tmle": TargetOptions}[method])
    table, source, seed = Table(data), options.get("propensity", "glm"), options.get("seed")
    named = isinstance(source, str) and (source in _MODELS or source not in table)
    given = [] if named else per_row(table, source, "propensity")
    study = build_study(
        table, outcome, exposure, covariates, options.get("family"), options.get("outcome_covariates"), given
    )
    study.require_binary_exposure(method)
    estimand = check_estimand(options.get("estimand", "ATE"), ESTIMANDS if method == "ipw" else ESTIMANDS[:3])
    variance, n_boot = options.get("variance", "stacked"), options.get("n_boot")
    check_choice("variance", variance, ["stacked", "plain"])
    propensity: ScoreModel
    if not named:
        propensity = GivenScores(given[0][study.design.rows])
    elif source == "bac":  # an average of models has no estimating equations
        propensity = AveragedScores.of(study, seed if isinstance(seed, int) else None)
        n_boot = 500 if n_boot is None and variance == "stacked" else n_boot
    else:
        check_choice("Unless it is a column or values, propensity", source, _MODELS)
        propensity = LogisticScores(study, source == "firth")
    x, a = study.outcome_design.matrix, study.exposure.values
    design = None if method == "ipw" else OutcomeDesign.of(x, a, options.get("by_arm", False))
    limits = _bounds("trim", options.get("trim")), _bounds("truncate", options.get("truncate"))
    equations = Equations(
        method,
        estimand,
        study.y,
        a,
        get_family(study.family),
        propensity,
        design,
        *limits,
        options.get("target_weights", False),
    )
    solution = equations.solve(np.ones(len(study.y)), variance)
    notes, replicates = _notes(equations, solution), None
    contrasts = _contrasts(study, solution, notes)
    values, influence = contrasts.values(solution.means), solution.influence
    assert influence is not None
    if (plan := plan_if_asked(table, study.design.rows, n_boot, options)) is None:
        if options.get("strata") is not None:
            raise InputError("strata applies to the bootstrap. Pass n_boot.")
        if (clusters := table.groups(options.get("cluster"), "cluster", study.design.rows)) is not None:
            influence = cluster_sums(influence, clusters)
        errors = contrasts.standard_errors(solution.means, influence)
    else:
        replicates = run_bootstrap(partial(_replicate, equations, contrasts), contrasts.quantities, values, *plan)
        errors = replicates.errors
    how = (
        "stacked estimating equations"
        if variance == "stacked"
        else "the influence function with the models taken as known"
    )
    return WeightedEffect(
        f"{_TITLES[method]} ({estimand}): effect of {study.comparison}",
        contrasts,
        values,
        errors,
        replicates,
        (*notes, *study.notes()),
        variance=how + ", by cluster" * (options.get("cluster") is not None),
        estimator=f"{_TITLES[method]} ({estimand})",
        study=study,
        estimand=estimand,
        _scores=solution.scores.exposed,
        _weights=solution.weights,
    )


def ipw(
    data: Any, outcome: str, exposure: str, covariates: Covariates, **options: Unpack[WeightOptions]
) -> WeightedEffect:
    """The difference and ratios of the arms' means, weighted by the inverse probability of exposure.

    Weights are normalised within each arm, as by R's `survey::svyglm(outcome ~ exposure)`. `covariates` are
    columns or formula terms. Hernan and Robins (2020, chapter 12); Lunceford and Davidian (2004). Options:

    - `estimand`: "ATE" (the default), "ATT", "ATC" or "overlap".
    - `propensity`: "glm" (the default), "firth", "bac", or your own scores as a column's name or values.
    - `family`: "gaussian", "binomial" or "poisson"; by default as in `bac`. It decides which ratios are given.
    - `trim` drops rows with scores outside (t, 1 - t) or (low, high), and refits. `truncate` moves such scores
      to the bounds. Neither is done unless asked for.
    - `variance`: "stacked" (the default) allows for the estimated models; "plain" takes them as known.
    - `cluster`, for either variance or the bootstrap. `n_boot`, with the options of `bootstrap`, gives bootstrap
      limits; it is 500 by default with propensity="bac".

    >>> import covadjust as ca
    >>> result = ca.ipw(ca.load_nhefs(), "wt82_71", "qsmk", ["sex", "race", "ns(age, 3)", "wt71"])
    >>> result.tidy().index.tolist(), result.overlap["n"].tolist()
    (['RD'], [1163, 403])
    """
    return _estimate("ipw", data, outcome, exposure, covariates, options)


def aipw(
    data: Any, outcome: str, exposure: str, covariates: Covariates, **options: Unpack[OutcomeOptions]
) -> WeightedEffect:
    """Augmented IPW: standardisation plus weighted residuals, consistent if either of its two models is right.

    It takes the options of `ipw`, except overlap weights. The outcome model is a glm on the exposure and
    `outcome_covariates`, by default `covariates`; with `by_arm=True` each arm has its own. This is the doubly robust
    estimator of Lefebvre et al. (2014). Robins, Rotnitzky and Zhao (1994).

    >>> import covadjust as ca
    >>> ca.aipw(ca.load_nhefs(), "death", "qsmk", ["sex", "age", "smokeyrs"]).tidy().index.tolist()
    ['RD', 'RR', 'OR']
    """
    return _estimate("aipw", data, outcome, exposure, covariates, options)


def tmle(
    data: Any, outcome: str, exposure: str, covariates: Covariates, **options: Unpack[TargetOptions]
) -> WeightedEffect:
    """Targeted maximum likelihood: doubly robust like `aipw`, with means that stay within the outcome's range.

    Each arm's predictions are shifted on the logit scale, with its weight as the covariate; `target_weights=True`
    fits a constant shift with those weights instead. It takes the options of `aipw`. R's equivalent is
    `tmle::tmle` with `Qform` and `gform`, which also truncates the scores. Van der Laan and Rubin (2006).

    >>> import covadjust as ca
    >>> result = ca.tmle(ca.load_nhefs(), "wt82_71", "qsmk", ["sex", "age", "wt71"], estimand="ATT")
    >>> result.means().index.tolist()
    ['0', '1']
    """
    return _estimate("tmle", data, outcome, exposure, covariates, options)
