"""`bayes_comparison`: the six estimators of Spertus and Normand (2017) on one set of rows."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Unpack

import pandas as pd

from covadjust.diagnostics.differences import Balance
from covadjust.effects.beta_binomial import BayesianWeighting, StepOptions, weigh
from covadjust.effects.contrasts import Effect
from covadjust.effects.drawn import DrawnEffect
from covadjust.effects.estimators import ipw, tmle
from covadjust.errors import ConvergenceError, InputError, Warned, check_choice, check_keywords, listing, warn
from covadjust.plots.canvas import Axes
from covadjust.plots.intervals import measure_forest
from covadjust.resampling.schemes import fixed_seed
from covadjust.results.result import Result, Summary
from covadjust.study.cohort import Cohort, build_cohort

ESTIMATORS = ("naive", "ipw", "tmle", "student_t", "horseshoe", "bart")
_COLUMNS = ["estimate", "se", "lower", "upper"]


@dataclass(frozen=True, eq=False, repr=False)
class SideBySide(Result):
    """`results` holds the result of each estimator that has one."""

    title: str
    results: Mapping[str, Effect | DrawnEffect]
    notes: tuple[str, ...]

    def tidy(self, alpha: float = 0.05, measure: str = "RD") -> pd.DataFrame:
        """A row for each estimator, of "RD", "RR" or "OR". One without an answer has NaN."""
        tables = {name: result.tidy(alpha) for name, result in self.results.items()}
        check_choice("measure", measure, tables["horseshoe"].index)
        rows = {name: table.loc[measure, _COLUMNS] for name, table in tables.items() if measure in table.index}
        return pd.DataFrame(rows).T.reindex(pd.Index(ESTIMATORS, name="estimator"))

    def summary(self, alpha: float = 0.05, measure: str = "RD") -> Summary:
        """`tidy()` with what casts doubt on any row."""
        level = (
            f"Rows give the {measure} with {100 * (1 - alpha):g}% limits, which are credible ones in the last three."
        )
        return Summary(self.title, self.tidy(alpha, measure), (level, *self.notes))

    def plot(self, alpha: float = 0.05, measure: str = "RD", ax: Axes | None = None) -> Axes:
        """A forest plot of `tidy()`."""
        return measure_forest(self.tidy(alpha, measure), measure, self.title, alpha, ax)

    def balance(self) -> Balance:
        """Standardised differences before weighting, and their mean over the draws of each Bayesian model."""
        checks = {name: own.balance() for name, own in self.results.items() if isinstance(own, BayesianWeighting)}
        first, after = checks["horseshoe"], {f"smd_{name}": check.table["smd_after"] for name, check in checks.items()}
        notes = ("smd is exposed less unexposed, over the unweighted standard deviation that suits the estimand.",)
        return Balance(first.table.loc[:, :"smd_before"].assign(**after), first.title, notes)


def _frequentist(cohort: Cohort, estimand: str) -> dict[str, Callable[[], Effect]]:
    """On the cohort's own rows and columns, under names that cannot clash."""
    study, x = cohort.study, cohort.dense()
    assert study.outcome is not None
    columns = {f"x{j + 1}": column for j, column in enumerate(x.T)}
    frame = pd.DataFrame(columns | {"outcome": study.y, "exposure": study.exposure.values}, study.design.index)
    options: Any = {"estimand": estimand, "family": study.family}
    return {
        "naive": lambda: ipw(frame, "outcome", "exposure", [], **options),
        "ipw": lambda: ipw(frame, "outcome", "exposure", ".", **options),
        "tmle": lambda: tmle(frame, "outcome", "exposure", ".", **options),
    }


def bayes_comparison(
    data: Any, outcome: str, exposure: str, covariates: Any, **options: Unpack[StepOptions]
) -> SideBySide:
    """The naive estimate, `ipw` and `tmle`, beside `bayes_ipw` with Student-t, horseshoe and BART scores.

    It takes the options of `bayes_ipw` that apply to all three models. Where `ipw` or `tmle` has no answer, as with
    more covariates than rows, its row is NaN and a warning says why. Spertus and Normand (2017).

    >>> import covadjust as ca
    >>> ca.bayes_comparison(ca.load_nhefs(), "death", "qsmk", ["sex", "age"], draws=200, seed=1).tidy().index.tolist()
    ['naive', 'ipw', 'tmle', 'student_t', 'horseshoe', 'bart']
    """
    check_keywords(options, StepOptions)
    if own := {"scores", "prior_scale", "trees"}.intersection(options):
        raise InputError(f"{listing(sorted(own))} would apply to one model alone. Call bayes_ipw for that model.")
    cohort = build_cohort(data, outcome, exposure, covariates, options.get("family"))
    options["seed"] = fixed_seed(options.get("seed"))
    drawn = {model: weigh(cohort, model, options) for model in ESTIMATORS[3:]}
    results: dict[str, Effect | DrawnEffect] = {}
    estimand, notes = drawn["bart"].estimand, [f"The chains have the seed {options['seed']}."]
    for name, estimate in _frequentist(cohort, estimand).items():
        try:
            results[name] = estimate()
        except (InputError, ConvergenceError) as error:
            notes.append(warn(f"{name} has no answer: {error}"))
    results |= drawn
    notes += [
        f"{name}: {note}" for name, result in results.items() for note in result.notes if isinstance(note, Warned)
    ]
    return SideBySide(f"Effect ({estimand}) of {cohort.study.comparison}", results, (*notes, *cohort.study.notes()))
