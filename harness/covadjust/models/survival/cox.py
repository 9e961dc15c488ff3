"""`cox`: proportional hazards regression, with or without Firth's penalty."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from covadjust.arrays import Floats, Ints
from covadjust.errors import InputError, SeparationWarning, check_choice, listing, warn
from covadjust.formula.design import Design
from covadjust.formula.grouped import GroupedMatrix
from covadjust.formula.survival import Surv
from covadjust.formula.table import Table
from covadjust.kernels.objective import ROOT, evaluate
from covadjust.models.deviance import deviance_of
from covadjust.models.estimation import Estimate
from covadjust.models.fit import Fit
from covadjust.models.generalized import separating_terms
from covadjust.models.optimum import find_optimum
from covadjust.models.prediction import new_rows
from covadjust.models.response import Response
from covadjust.models.survey_fit import SurveyErrors, refuse_robust
from covadjust.models.survival.design import CoxDesign, build_cox_design, read_sampling
from covadjust.models.survival.events import Events
from covadjust.models.survival.hazards import Hazards
from covadjust.models.survival.likelihood import PartialLikelihood, partial_likelihood
from covadjust.models.survival.limits import probability_columns
from covadjust.models.survival.maxima import highest_maximum
from covadjust.models.survival.predicted import cumulative_hazards
from covadjust.models.survival.proportional import proportional_hazards
from covadjust.models.survival.score_test import score_statistic
from covadjust.results.distributions import chi_square_p, two_sided_p
from covadjust.results.sums import distinct
from covadjust.study.follow_up import FollowUp, check_times
from covadjust.study.sets import takes_sets
from covadjust.study.survey import takes_survey

TIES = ("efron", "breslow")
RESIDUALS = ("martingale", "deviance", "score", "dfbeta", "schoenfeld", "scaled schoenfeld")
_FEW_CLUSTERS = 20
_MOST_PREDICTIONS = 10_000_000


@dataclass(frozen=True, eq=False, repr=False)
class CoxFit(Fit):
    """The result of `cox`. It has no intercept, so `predict` gives hazard ratios against a row of zeros."""

    design: CoxDesign
    follow_up: FollowUp = field(kw_only=True)  # the outcome, with any competing events
    cov_type: str = "model"
    clusters: Ints | None = None  # a code for each of the design's rows

    @property
    def model(self) -> str:
        """ "cox", or "firth cox"."""
        return "firth cox" if self.firth else "cox"

    @property
    def firth(self) -> bool:
        """Whether the likelihood is penalised."""
        return self.optimum.likelihood.firth

    @property
    def _likelihood(self) -> PartialLikelihood:
        likelihood = self.optimum.likelihood
        assert isinstance(likelihood, PartialLikelihood)
        return likelihood

    @property
    def _has_many_levels(self) -> bool:
        return isinstance(self.design.columns, GroupedMatrix)

    @property
    def events(self) -> Events:
        """The rows' times, events, strata and weights."""
        return self._likelihood.events

    @property
    def ties(self) -> str:
        """ "efron" or "breslow"."""
        return self.events.ties

    @property
    def cause(self) -> str | None:
        """The event whose hazard is modelled, if others compete with it."""
        if not self.follow_up.has_competing_events:
            return None
        return self.follow_up.causes[self.follow_up.status[np.argmax(self.events.died)] - 1]

    @cached_property
    def hazards(self) -> Hazards:
        """The fit's risk sets, on arrays."""
        return Hazards(self.optimum)

    @property
    def n_events(self) -> int:
        """Events in the rows used, whatever their weights."""
        return int(np.count_nonzero(self.response.y * self.response.weights))

    @property
    def _intervals(self) -> tuple[str, ...]:
        if self.cov_type != "model":
            return ("wald",)
        # Among many levels some usually have no events, and to profile them all would take hours.
        if self.firth or (self.optimum.separation and not self._has_many_levels):
            return ("profile", "wald")
        return ("wald", "profile")

    @cached_property
    def _inverse_root(self) -> Floats:
        """F with F'F the inverse information."""
        return self._likelihood.to_coefficients(self.optimum.state.squares[ROOT, : self.rank, : self.rank])

    def _scores(self, hazards: Hazards) -> Floats:
        """The weighted score residuals in the basis, (rank, rows)."""
        scores = np.empty((self.rank, len(hazards.eta)))
        for j, column in enumerate(self._likelihood.basis.T):
            scores[j] = hazards.on_all_rows(hazards.scores(column))
        return scores

    def _by_unit(self, values: Floats) -> Floats:
        if self.clusters is None:
            return values
        sums = [np.bincount(self.clusters, row) for row in values]
        return np.array(sums, dtype=float).reshape(len(values), self.clusters.max() + 1)

    @cached_property
    def cov_factor(self) -> Floats:
        if self.cov_type == "model":
            return self._inverse_root
        whitened = self.hazards.root @ self._by_unit(self._scores(self.hazards))
        return np.linalg.qr(whitened.T, mode="r") @ self._inverse_root

    def _variances(self) -> Floats:
        if not (self._has_many_levels and self.cov_type.endswith("robust")):
            return super()._variances()
        # One coefficient at a time, since all the scores would have as many cells as the levels' columns.
        hazards = self.hazards
        variances = np.empty(len(self.coefficients))
        for j, direction in enumerate(self._inverse_root.T @ hazards.root):
            influence = hazards.on_all_rows(hazards.scores(self._likelihood.along(direction)))
            variances[j] = np.square(self._by_unit(influence[None])).sum()
        return variances

    def _pvalues(self) -> Floats:
        if self.firth:
            return chi_square_p(self._ratio_statistics, 1)
        with np.errstate(all="ignore"):
            return two_sided_p(self.coefficients / self._se)

    @property
    def llf(self) -> float:
        """The log partial likelihood, with any penalty."""
        return self.optimum.value

    @cached_property
    def llnull(self) -> float:
        """The same with every coefficient at zero."""
        likelihood = self.optimum.likelihood
        height = evaluate(likelihood.problem, likelihood.work(), np.zeros(likelihood.width), False)
        return height - likelihood.log_scale()

    @property
    def llr(self) -> float:
        """The (penalised) likelihood-ratio statistic against all coefficients being zero."""
        return max(2 * (self.llf - self.llnull), 0.0)

    @property
    def llr_pvalue(self) -> float:
        """The p-value of `llr`."""
        return float(chi_square_p(self.llr, self.rank))

    @property
    def deviance(self) -> float:
        """Twice the log-likelihood's distance from that of a model that always knows who dies next."""
        return 2 * (-self.optimum.likelihood.log_scale() - self.llf) if self.firth else deviance_of(self.optimum)

    @property
    def scale(self) -> float:
        """The dispersion, which is 1."""
        return 1.0

    @property
    def aic(self) -> float:
        """R's `AIC`. With Firth's penalty it is relative to the null model, since `llf` depends on the units."""
        return 2 * self.rank - (self.llr if self.firth else 2 * self.llf)

    @property
    def bic(self) -> float:
        """R's `BIC`, whose sample size is the number of events."""
        return self.aic + (float(np.log(self.n_events)) - 2) * self.rank

    def tests(self) -> pd.DataFrame:
        """The tests that all coefficients are zero: likelihood ratio, Wald and score.

        A robust fit has only the robust forms of the last two, and Firth's fit has no score test.
        """
        statistics = {"likelihood ratio": self.llr} if self.cov_type == "model" else {}
        factor = self.cov_factor[:, self._estimable]
        covariance = factor.T @ factor
        statistics["Wald"] = score_statistic(self.coefficients[self._estimable], covariance, np.diag(covariance))[0]
        if not self.firth:
            null = Hazards(self.optimum, np.zeros_like(self.coefficients))
            ones = np.ones(len(null.layout.time))
            if self.cov_type == "model":
                variance = null.information(ones)
            else:
                scores = self._by_unit(self._scores(null))
                variance = scores @ scores.T
            statistics["score"] = score_statistic(null.total_score(ones), variance, np.diag(variance))[0]
        values = list(statistics.values())
        columns = {"df": self.rank, "statistic": values, "p": chi_square_p(values, self.rank)}
        return pd.DataFrame(columns, pd.Index(statistics, dtype=object, name="test"))

    def proportional_hazards(self, transform: str = "km") -> pd.DataFrame:
        """Test, for each term and for all, whether its hazard ratio changes with time, as R's `cox.zph` does.

        `transform` is the scale of time: "km", "rank", "identity" or "log". Like R's, the test takes weights as counts
        of people and rows as independent, also in a robust fit. Grambsch and Therneau (1994).
        """
        if self.firth or not self.rank:
            raise InputError("The test of proportional hazards needs some coefficients, fitted without firth=True.")
        if self.optimum.separation:
            terms = listing(separating_terms(self.design, self.optimum))
            raise InputError(
                f"The test of proportional hazards needs finite coefficients, and some of {terms} are infinite. "
                "Put such a factor in strata(), or merge its levels that have no events."
            )
        return proportional_hazards(self.hazards, self.follow_up, self.design.term_columns, transform)

    def _by_column(self, values: Floats, index: pd.Index) -> pd.DataFrame:
        return pd.DataFrame(np.where(self._estimable, values.T, np.nan), index, self._index)

    def _schoenfeld(self, scaled: bool) -> pd.DataFrame:
        hazards = self.hazards
        columns = self.design.matrix[hazards.likelihood.used].T
        values = hazards.schoenfeld(columns, hazards.means(columns))
        if scaled:
            covariance = self._inverse_root.T @ self._inverse_root
            values = self.coefficients[:, None] + self.n_events * covariance @ values
        rows = hazards.likelihood.used[hazards.deaths]
        stops = self.follow_up.stop[rows]
        order = np.lexsort((rows, stops, hazards.layout.stratum[hazards.time_of_death]))
        return self._by_column(values[:, order], pd.Index(self.follow_up.times[stops[order]], name="time"))

    def residuals(self, kind: str = "martingale") -> pd.Series | pd.DataFrame:
        """R's "martingale", "deviance", "score", "dfbeta", "schoenfeld" or "scaled schoenfeld" residuals.

        The last two have a row for each event, by stratum and time. As in R, only dfbeta is multiplied by the weight.
        """
        check_choice("kind", kind, RESIDUALS)
        hazards, died = self.hazards, self.response.y
        if kind.endswith("schoenfeld"):
            return self._schoenfeld(scaled=kind != "schoenfeld")
        if kind == "dfbeta":
            return self._by_column(self._inverse_root.T @ hazards.root @ self._scores(hazards), self.design.index)
        weights = np.where(self.response.weights > 0, self.response.weights, np.nan)
        if kind == "score":
            scores = np.zeros((len(self.coefficients), len(died)))
            transform = self.optimum.likelihood.transform[:, self._estimable]
            scores[self._estimable] = np.linalg.solve(transform, self._scores(hazards))
            return self._by_column(scores / weights, self.design.index)
        expected = hazards.on_all_rows(hazards.expected_events) / weights
        values = died - expected
        if kind == "deviance":
            with np.errstate(divide="ignore"):
                log_expected = np.log(np.where(died > 0, expected, 1))
            values = np.sign(values) * np.sqrt(np.maximum(-2 * (values + log_expected), 0))
        return pd.Series(values, self.design.index, name=kind)

    def robust(self, cluster: Any = None) -> "CoxFit":
        """The same fit with the sandwich errors of Lin and Wei (1989), as R's `robust = TRUE` or `cluster` gives.

        `cluster` is a column's name or one value per row. Rows of one person, as with start and stop times, need it.
        """
        if self.firth:
            raise InputError("Firth's fit has no robust errors. Leave out cluster and robust, or firth=True.")
        clusters = self.design.source.groups(cluster, "cluster", self.design.rows)
        if clusters is None:
            return replace(self, cov_type="robust", clusters=None)
        values, clusters = np.unique(clusters, return_inverse=True)
        count = len(values)
        if count <= max(self.rank, 2):
            raise InputError(
                f"cluster has {count} values, too few to give errors for {self.rank} coefficients. "
                "Put a factor of many levels in strata(), or cluster by a unit of which there are more."
            )
        notes = self.notes
        if count < _FEW_CLUSTERS:
            notes += (warn(f"There are only {count} clusters, so the robust errors are probably too small."),)
        return replace(self, cov_type="cluster-robust", clusters=clusters, notes=notes)

    def baseline_hazard(self) -> pd.DataFrame:
        """The cumulative `hazard` of a row of zeros at each event time, as R's `basehaz(fit, centered = FALSE)`."""
        hazards, layout = self.hazards, self.hazards.layout
        order = np.lexsort((layout.time, layout.stratum))
        labels = np.array(self.design.strata.levels if self.design.strata else ["all"])
        table = pd.DataFrame(
            {"stratum": labels[layout.stratum[order]], "time": self.follow_up.times[layout.time[order]]}
        )
        steps = pd.Series(hazards.steps[order] * hazards.factor(np.zeros(1)))
        return table.assign(hazard=steps.groupby(table["stratum"]).cumsum())

    def survival(
        self, data: Any, times: Any = None, alpha: float = 0.05, method: str = "log", offset: Any = None
    ) -> pd.DataFrame:
        """The survival that is predicted for each row of `data`, as by R's `survfit(fit, newdata)`.

        There is an `estimate` with its `se` and limits for each `row` and each of `times`, by default the event
        times. It is NaN beyond the follow-up of the row's stratum. `method` is the scale of the limits: "log",
        "log-log" or "plain".
        """
        if self.cause is not None:
            raise InputError(
                "With competing events, one cause's hazard gives no probability. For risks, use "
                "standardize(fit, exposure, horizon=...) or kaplan_meier."
            )
        follow_up, events = self.follow_up, self.events
        times = follow_up.times[distinct(events.layout.time)] if times is None else check_times("times", times)
        table = Table(data)
        if table.size * len(times) > _MOST_PREDICTIONS:
            raise InputError(f"That is {table.size:,} rows at {len(times):,} times. Pass fewer rows, or fewer times.")
        matrix, shift, index = new_rows(self.design, self.optimum.likelihood, table, offset)
        strata = self.design.strata_for(table, np.arange(table.size))
        eta = matrix @ self.coefficients + shift
        hazard, se = cumulative_hazards(
            self.hazards, self.cov_factor, matrix, eta, strata, follow_up.count_up_to(times)
        )
        own_strata = np.zeros_like(events.stop) if events.strata is None else events.strata
        last = np.zeros(own_strata.max() + 1, dtype=np.int64)
        np.maximum.at(last, own_strata, events.stop)
        survival = np.where(times > follow_up.times[last[strata], None], np.nan, np.exp(-hazard))
        columns = probability_columns(survival.ravel(), (survival * se).ravel(), alpha, method)
        return pd.DataFrame({"row": np.repeat(index, len(times)), "time": np.tile(times, len(index))} | columns)

    def refit(self, design: Design) -> "CoxFit":
        """The same method on other terms, with model-based errors."""
        assert isinstance(design, CoxDesign)
        return fit_cox(design, self.ties, self.firth, self.cause)

    def _description(self) -> tuple[str, list[str]]:
        notes = [f"{self.n_events:,} events; {self.ties.title()}'s method for ties."]
        if self.cause is not None:
            notes.append(f"The hazard is that of '{self.cause}' among those who have had no event of any cause.")
        if self.design.strata is not None:
            notes.append(f"Each of {len(self.design.strata.levels):,} strata has its own baseline hazard.")
        if isinstance(self, SurveyErrors):
            notes.append(self._errors_note())
        elif self.clusters is not None:
            notes.append(f"Standard errors are cluster-robust, from {self.clusters.max() + 1:,} clusters.")
        elif self.cov_type != "model":
            notes.append("Standard errors are robust, with each row as an independent person.")
        elif self.firth:
            notes.append("p-values are from penalised likelihood ratios.")
        elif self.rank:
            notes.append(f"Likelihood ratio {self.llr:.6g} on {self.rank} degrees of freedom; AIC {self.aic:.6g}.")
        return "Firth's Cox regression" if self.firth else "Cox regression", notes


@dataclass(frozen=True, eq=False, repr=False)
class SurveyCoxFit(SurveyErrors, CoxFit):
    """The result of `cox` on a survey: R's `survey::svycoxph`. Binder (1992)."""

    cov_type: str = "survey"

    @cached_property
    def cov_factor(self) -> Floats:
        whitened = self.hazards.root @ self._scores(self.hazards)
        return self.survey.covariance_factor(whitened.T) @ self._inverse_root

    def tests(self) -> pd.DataFrame:
        """Wald's F test that all coefficients are zero."""
        return self._tests({"Wald": range(len(self.coefficients))}).rename_axis("test")

    def proportional_hazards(self, transform: str = "km") -> pd.DataFrame:
        raise InputError("This test would ignore the survey's design. Split the follow-up, and test an interaction.")

    def survival(self, *args: Any, **options: Any) -> pd.DataFrame:
        raise InputError("These limits would ignore the survey's design. Use standardize(fit, exposure, horizon=...).")


def _monotone_note(fit: CoxFit) -> str:
    terms = separating_terms(fit.design, fit.optimum)
    return (
        f"Monotone likelihood: by {listing(terms)}, whoever has an event is always at the extreme of those at risk, "
        "as when a level has no events. Some estimates are infinite; the values shown for them, and their Wald tests, "
        "mean nothing. firth=True gives finite estimates."
    )


def fit_cox(design: CoxDesign, ties: str, firth: bool, cause: Any = None) -> CoxFit:
    """`cox` on a design that is already built."""
    follow_up = FollowUp.of(design.response, design.response_name)
    assert isinstance(design.response, Surv)
    died = follow_up.status == follow_up.cause_code(cause)
    weights = np.ones(len(died)) if design.weights is None else design.weights
    if not weights[died].any():
        raise InputError("There are no events with a positive weight. Check the weights.")
    strata = None if design.strata is None else design.strata.codes
    events = Events(follow_up.start, follow_up.stop, died, strata, weights, ties)
    likelihood = partial_likelihood(design.columns, events, design.offset, firth)
    if firth and not likelihood.full_rank:
        aliased = [name for name, kept in zip(design.names, likelihood.kept, strict=True) if not kept]
        raise InputError(
            f"Among those at risk, the strata and earlier columns determine {listing(aliased)}, so Firth's penalty is "
            "undefined. Leave out what is constant or redundant, or merge levels."
        )
    optimum = find_optimum(likelihood)
    if firth:
        optimum = highest_maximum(optimum)
    response = Response(likelihood.y, weights, note=design.response.note)
    kind = CoxFit if design.survey is None else SurveyCoxFit
    solution = Estimate("firth" if firth else "glm", optimum, optimum, optimum.beta)
    fit = kind(design, response, solution, follow_up=follow_up)
    if optimum.separation:
        return replace(fit, notes=(warn(_monotone_note(fit), SeparationWarning),))
    return fit


@takes_sets
@takes_survey
def cox(
    formula: str,
    data: Any,
    weights: Any = None,
    ties: str = "efron",
    firth: bool = False,
    *,
    offset: Any = None,
    cluster: Any = None,
    robust: bool | None = None,
    cause: Any = None,
) -> CoxFit:
    """Fit Cox's proportional hazards model, as R's `survival::coxph` does. Coefficients are log hazard ratios.

    The outcome is `Surv(time, event)` or `Surv(start, stop, event)`, and terms may include `strata()`. Cox (1972).

    - `ties`: "efron" or "breslow".
    - `firth=True` maximises log L + 1/2 log det I, which is finite when the likelihood is monotone, and gives profile
      limits. With ties="breslow" it is R's `coxphf`. Heinze and Schemper (2001).
    - `weights`, `offset` and `cluster` are a column's name or one value per row. As in R, errors are `robust` by
      default if there are clusters, or weights that are not whole numbers.
    - `cause` names the event whose hazard is modelled, if the event is a factor of competing ones.

    >>> import covadjust as ca
    >>> fit = ca.cox("Surv(years, died) ~ treated + age + strata(stage)", ca.load_cohort())
    >>> fit.tidy(exponentiate=True)["estimate"].round(2).to_dict()
    {'treated': 0.64, 'age': 1.03}
    """
    check_choice("ties", ties, TIES)
    if firth not in (True, False):
        raise InputError(f"firth must be True or False; got {firth!r}.")
    table = Table(data)
    formula, cluster = read_sampling(formula, table, cluster, robust)
    design = build_cox_design(formula, table, weights, offset)
    if design.survey is not None:
        design.survey.check_variance()
        if cluster is not None or robust is not None:
            raise refuse_robust()
        if firth:
            raise InputError("Firth's fit has no errors under a survey's design. Leave out firth=True.")
    elif robust is None:
        has_fractions = design.weights is not None and bool(np.any(design.weights % 1))
        robust = cluster is not None or (has_fractions and not firth)
    fit = fit_cox(design, ties, bool(firth), cause)
    return fit.robust(cluster) if robust else fit
