"""`multinomial`: logistic regression for an outcome with several unordered levels."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from covadjust.arrays import Bools, Floats, Ints
from covadjust.errors import InputError, SeparationWarning, check_choice, listing, warn
from covadjust.formula.design import Design
from covadjust.formula.levels import in_one_case
from covadjust.formula.plain import make_design
from covadjust.formula.values import Matrix, as_factor
from covadjust.kernels.objective import Y
from covadjust.models.family import LOGISTIC
from covadjust.models.likelihood import Likelihood
from covadjust.models.prediction import new_rows
from covadjust.models.softmax import MOST_COEFFICIENTS, MOST_LEVELS, Climb, Softmax, log_probabilities
from covadjust.models.survey_fit import refuse_robust
from covadjust.models.wald import WaldFit, hotelling_test
from covadjust.results.distributions import LARGE_DF
from covadjust.results.result import rows_note
from covadjust.results.sandwich import cluster_sums
from covadjust.study.sets import takes_sets
from covadjust.study.survey import takes_survey

# At a maximum the steps shrink quadratically. Under separation they keep moving some log odds by about 1.
_SETTLED = 1e-10  # the squared length of a step in standard errors, at weights of mean 1
_STILL_MOVING = 0.1
_POLISHED = 1e-19


@dataclass(frozen=True, eq=False)
class MultinomialOptimum:
    """A fit on arrays, as loops and estimating equations use it."""

    basis: Likelihood  # for its well-conditioned columns, and the rows and columns that it keeps
    objective: Softmax  # with weights of mean 1
    climb: Climb
    weight_scale: float  # the mean of the weights as given
    separated: Bools  # of the rows of positive weight, those with a probability that tends to 0

    @cached_property
    def coefficients(self) -> Floats:
        """(levels - 1, columns), with 0 where aliased."""
        return self.climb.point.theta @ self.basis.transform

    def probabilities(self, x: Floats | None = None) -> Floats:
        """Of each level, (levels, rows), for the rows of `x`: by default all, even those of weight zero."""
        return np.exp(log_probabilities(self.coefficients @ (self.basis.x if x is None else x).T))

    @cached_property
    def cov_factor(self) -> Floats:
        """F with F'F the inverse information for the flattened coefficients."""
        root, rank = self.climb.root, self.basis.rank
        return (root.reshape(len(root), -1, rank) @ self.basis.transform).reshape(
            len(root), -1
        ) / self.weight_scale**0.5

    def influence(self, gradient: Floats) -> Floats:
        """Each row's influence on a quantity with this `gradient` in the coefficients, (levels - 1, columns)."""
        root, n = self.climb.root, self.basis.problem.n
        direction = root @ (gradient @ self.basis.transform.T).ravel() @ root
        reach = direction.reshape(len(gradient), -1) @ self.objective.z
        influence = np.zeros(len(self.basis.y))
        influence[self.basis.used] = np.einsum("ki,ki->i", self._residuals, reach)[:n]
        return influence

    @cached_property
    def _residuals(self) -> Floats:
        return self.objective.residuals(self.climb.point)

    def coefficient_influence(self) -> Floats:
        """Of each row on each of the flattened coefficients, (rows, coefficients)."""
        n = self.basis.problem.n
        scores = self._residuals[:, None, :n] * self.objective.z[:, :n]
        influence = np.zeros((len(self.basis.y), self.coefficients.size))
        whitened = self.climb.root @ scores.reshape(-1, n)
        influence[self.basis.used] = whitened.T @ self.cov_factor * self.weight_scale**0.5
        return influence


def fit_multinomial(x: Floats, codes: Ints, weights: Floats, levels: int) -> MultinomialOptimum:
    """By maximum likelihood. `codes` count the levels from 0, the reference; a weight may be a row's count."""
    if (levels - 1) * x.shape[1] > MOST_COEFFICIENTS:
        raise InputError(
            f"{levels} levels and {x.shape[1]} columns need over {MOST_COEFFICIENTS:,} coefficients. Use fewer."
        )
    if not np.bincount(codes, weights, levels).all():
        raise InputError("A level of the outcome has no row of positive weight. Drop or merge that level.")
    basis = Likelihood(x, codes.astype(float), weights, None, LOGISTIC)
    if not basis.rank:
        raise InputError("The model has no columns. Keep the intercept, or add a term.")
    used_weights, z = weights[basis.used], basis.problem.z
    scale = float(used_weights.mean())
    objective = Softmax(z, basis.problem.rows[Y].astype(np.int64), basis.padded(used_weights / scale), levels)
    climb = objective.climb(np.zeros((levels - 1, basis.rank)), _SETTLED)

    moves = np.vstack([np.zeros(basis.problem.n), climb.step @ z[:, : basis.problem.n]])
    separated = np.ptp(moves, axis=0) > _STILL_MOVING
    if not separated.any():
        climb = objective.climb(climb.point.theta + climb.step, _POLISHED * len(used_weights))
    return MultinomialOptimum(basis, objective, climb, scale, separated)


@dataclass(frozen=True, eq=False, repr=False)
class MultinomialFit(WaldFit):
    """The result of `multinomial`. A coefficient is named by its level and its column, as in "high:age"."""

    design: Design
    levels: tuple[str, ...]  # the reference first
    optimum: MultinomialOptimum
    notes: tuple[str, ...] = ()
    cov_type: str = "model"
    _robust_factor: Floats | None = None
    _robust_df: float = LARGE_DF

    @property
    def title(self) -> str:
        return f"multinomial: {self.formula}"

    @cached_property
    def _estimable(self) -> Bools:
        return np.tile(self.optimum.basis.kept, len(self.levels) - 1)

    @property
    def params(self) -> pd.Series:
        names = [f"{level}:{name}" for level in self.levels[1:] for name in self.design.names]
        values = np.where(self._estimable, self.optimum.coefficients.ravel(), np.nan)
        return pd.Series(values, pd.Index(names, dtype=object, name="term"), name="estimate")

    def coefficient_table(self) -> pd.DataFrame:
        """`params` with a row for each level but the reference, as R's `coef` has them."""
        values = self.params.to_numpy().reshape(len(self.levels) - 1, -1)
        return pd.DataFrame(values, pd.Index(self.levels[1:], name="level"), list(self.design.names), copy=True)

    def cov_params(self) -> pd.DataFrame:
        factor = self.optimum.cov_factor if self._robust_factor is None else self._robust_factor
        factor, index = np.where(self._estimable, factor, np.nan), self.params.index
        return pd.DataFrame(factor.T @ factor, index, index)

    @property
    def nobs(self) -> int:
        """Rows used, without those of weight zero."""
        return self.optimum.basis.problem.n

    @property
    def rank(self) -> int:
        """Coefficients estimated."""
        return int(self._estimable.sum())

    @property
    def df_resid(self) -> int:
        """Rows less coefficients; or the degrees of freedom of the clusters or the survey."""
        return self.nobs - self.rank if self._robust_df == LARGE_DF else int(self._robust_df)

    @property
    def llf(self) -> float:
        """The log-likelihood; NaN for a survey, which has none."""
        return np.nan if self.cov_type == "survey" else self.optimum.climb.point.value * self.optimum.weight_scale

    @property
    def deviance(self) -> float:
        """Minus twice the log-likelihood."""
        return -2 * self.llf

    @property
    def aic(self) -> float:
        """R's `AIC`."""
        return self.deviance + 2 * self.rank

    def predict(self, data: Any = None, scale: str = "response") -> pd.DataFrame:
        """Each level's probability for new `data`, or for the rows used; on the "link" scale its log odds."""
        check_choice("scale", scale, ["response", "link"])
        matrix, _, index = new_rows(self.design, self.optimum.basis, data, None)
        if scale == "link":
            return pd.DataFrame(matrix @ self.optimum.coefficients.T, index, list(self.levels[1:]))
        return pd.DataFrame(self.optimum.probabilities(matrix).T, index, list(self.levels))

    def robust(self, cluster: Any = None) -> "MultinomialFit":
        """The same fit with sandwich errors (HC0). With `cluster`, limits are on the clusters' degrees of freedom."""
        if self.cov_type == "survey":
            raise refuse_robust()
        used = self.optimum.basis.used
        influence = self.optimum.coefficient_influence()[used]
        codes = self.design.source.groups(cluster, "cluster", self.design.rows[used])
        terms = influence if codes is None else cluster_sums(influence, codes)
        return replace(
            self,
            cov_type="HC0" if codes is None else "cluster-robust HC0",
            _robust_factor=np.asarray(np.linalg.qr(terms, mode="r")),
            _robust_df=LARGE_DF if codes is None else len(terms) - 1,
        )

    def _df(self) -> float:
        return self._robust_df

    def _joint_test(self, positions: list[int]) -> tuple[float, float]:
        covariance = self.cov_params().to_numpy()[np.ix_(positions, positions)]
        return hotelling_test(self.params.to_numpy()[positions], covariance, self._robust_df)

    def _notes(self) -> list[str]:
        design = self.design
        notes = [rows_note(len(design.rows), design.size)]
        notes.append(f"Coefficients are log odds against {design.response_name} = {listing(self.levels[:1])}.")
        if self.cov_type != "survey":
            notes.append(f"Deviance {self.deviance:.6g}; AIC {self.aic:.6g}.")
        if self.cov_type not in ("model", "survey"):
            notes.append(f"Standard errors are {self.cov_type}.")
        aliased = [name for name, kept in zip(design.names, self.optimum.basis.kept, strict=True) if not kept]
        if aliased:
            notes.append(f"Not estimated, as earlier columns determine them: {', '.join(aliased)}.")
        return [*notes, *self.notes, *design.notes]


def _outcome(design: Design) -> tuple[Ints, tuple[str, ...]]:
    """Each row's code, and the levels in use."""
    assert design.response is not None
    name = design.response_name
    if isinstance(design.response, Matrix):
        raise InputError(f"The outcome '{name}' has several columns. Give one row for each level, with weights.")
    factor = in_one_case(as_factor(design.response))
    factor = factor.recode(factor.used_levels())
    if not 2 <= len(factor.levels) <= MOST_LEVELS:
        raise InputError(
            f"The outcome '{name}' has {len(factor.levels):,} levels in the rows used, and multinomial takes 2 to "
            f"{MOST_LEVELS}. Merge levels, or use glm for an amount."
        )
    return factor.codes, factor.levels


def _separation_note(design: Design, levels: tuple[str, ...], optimum: MultinomialOptimum) -> str:
    moves = np.abs(optimum.climb.step @ optimum.basis.transform) * np.ptp(design.matrix, axis=0)
    names = [f"{levels[k + 1]}:{design.names[j]}" for k, j in np.argwhere(moves > _STILL_MOVING)]
    note = (
        f"Separation: some level is ruled out exactly in {optimum.separated.sum():,} rows, so the estimates of "
        f"{listing(names)} are infinite. The values shown for them, and their tests, mean nothing. Merge rare levels."
    )
    return warn(note, SeparationWarning)


@takes_sets
@takes_survey
def multinomial(formula: Any, data: Any, weights: Any = None) -> MultinomialFit:
    """Fit a multinomial logistic regression by maximum likelihood, as R's `nnet::multinom` does.

    Each level of the outcome has its own log odds against the first. `formula` and `data` are as for `glm`, and
    `weights` count people. Separation is named in a warning. Agresti (2013, chapter 8).

    >>> import covadjust as ca
    >>> fit = ca.multinomial("exercise ~ age + sex", ca.load_nhefs())
    >>> fit.coefficient_table().index.tolist(), fit.predict().shape
    (['1', '2'], (1629, 3))
    """
    design = make_design(formula, data, weights, None)
    if design.offset is not None:
        raise InputError("multinomial takes no offset. Remove it from the formula.")
    codes, levels = _outcome(design)
    row_weights = np.ones(len(codes)) if design.weights is None else design.weights
    optimum = fit_multinomial(design.matrix, codes, row_weights, len(levels))
    notes = (_separation_note(design, levels, optimum),) if optimum.separated.any() else ()
    if design.survey is None:
        return MultinomialFit(design, levels, optimum, notes)
    factor = design.survey.covariance_factor(optimum.coefficient_influence())
    return MultinomialFit(design, levels, optimum, notes, "survey", factor, design.survey.degrees_of_freedom)
