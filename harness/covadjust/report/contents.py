"""The tables and figures of each class of result. A class that is not registered has those of its base."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, partial, singledispatch
from typing import Any

import numpy as np
import pandas as pd

from covadjust.averaging.bac import Bac, BacGrid
from covadjust.averaging.omega import OmegaChoice
from covadjust.diagnostics.differences import Balance
from covadjust.effects.bac_strategies import BacStrategies
from covadjust.effects.balance import balance
from covadjust.effects.bayes_comparison import BayesComparison
from covadjust.effects.bayes_ipw import BayesIpwEffect
from covadjust.effects.bootstrap_selection import SelectionBootstrap
from covadjust.effects.bpsa import BpsaEffect
from covadjust.effects.psa import PsaEffect
from covadjust.effects.subgroups import SubgroupEffect
from covadjust.effects.weighted import WeightedEffect
from covadjust.formula.syntax import names_in, parse
from covadjust.inference.comparison import EffectComparison
from covadjust.inference.effect import Effect
from covadjust.report.analysis import Analysis
from covadjust.results.result import Result, Summary
from covadjust.weighting.bayesian import BayesianScores

Figures = dict[str, Callable[[], Any]]  # by caption

_ESTIMATES = "The estimates with their limits."
_INCLUSION = "How often, or how probably, each covariate is in the outcome model."
_TRACE = "The Markov chains. They should overlap, and show no trend."
_OVERLAP = "Propensity scores by arm. Where one arm has no rows, the estimate rests on the models alone."
_SCORES = "Propensity scores, by row of the data"
_DIAGNOSTICS = "Diagnostics of the chains"


@dataclass
class Contents:
    """Each table and figure is made when it is asked for."""

    tables: dict[str, Callable[[], Summary]] = field(default_factory=dict)
    estimate_figures: Figures = field(default_factory=dict)
    balance_figures: Figures = field(default_factory=dict)
    balance_words: str = ""  # how balance was checked
    is_random: bool = False

    def add_table(self, name: str, title: str, table: Callable[[], pd.DataFrame]) -> None:
        """One that has no notes."""
        self.tables[name] = lambda: Summary(title, table())

    def add_balance(self, check: Callable[[], Balance]) -> None:
        """Standardised differences, as a table and a love plot."""
        once = cache(check)
        self.tables["balance"] = lambda: once().summary()
        self.balance_figures["Standardised mean differences. The dotted lines are at 0.1."] = lambda: once().plot()
        self.balance_words = "The arms were compared by standardised mean differences (Austin and Stuart 2015)."

    def add_models(self, result: Bac | SelectionBootstrap) -> None:
        """Each covariate's share, and the ten leading models."""
        title = "How often, or how probably, each covariate is in the model"
        self.add_table("inclusion", title, lambda: result.inclusion)
        self.add_table("models", "The leading models", lambda: _ranked(result.models.head(10)))
        self.estimate_figures[_INCLUSION] = result.plot_inclusion


def _ranked(models: pd.DataFrame) -> pd.DataFrame:
    """A model's terms as text, and its rank as the index."""
    terms = models.columns[0]
    table = models.assign(**{terms: [" + ".join(model) or "none" for model in models[terms]]})
    return table.set_axis(pd.RangeIndex(1, len(table) + 1, name="rank"))


def _by_row(values: pd.Series | pd.DataFrame) -> pd.DataFrame:
    return pd.DataFrame(values).set_axis(pd.Index(values.index + 1, name="row"))


def _columns_of(term: str, data: pd.DataFrame) -> set[str]:
    """The columns that a term reads."""
    return {term} if term in data else set(names_in(parse(term)))


def _unadjusted_balance(analysis: Analysis) -> Balance:
    own = _columns_of(analysis.exposure, analysis.data)
    terms = [term for term in analysis.described.terms if own.isdisjoint(_columns_of(term, analysis.data))]
    with warnings.catch_warnings(action="ignore"):  # the estimate has warned of the same rows
        found = balance(analysis.data, analysis.exposure, terms, np.where(analysis.described.used, 1.0, np.nan))
    exposed = f"The exposed are those with {list(analysis.described.sizes)[1]}."
    convention = (
        "These are the differences before adjustment. smd is exposed less unexposed, over the root of the arms' "
        "mean variance; vr is the exposed's variance over the unexposed's."
    )
    return Balance(found.table.filter(regex="^mean|_before$"), found.title, (convention, exposed))


def _basic(result: Any, analysis: Analysis, is_random: bool) -> Contents:
    """The result's own plot; and the unadjusted differences, if there are two arms and covariates."""
    contents = Contents(estimate_figures={_ESTIMATES: partial(result.plot, **analysis.display)}, is_random=is_random)
    if analysis.described.terms and analysis.described.has_arms and "values" not in analysis.options:
        contents.add_balance(partial(_unadjusted_balance, analysis))
    return contents


@singledispatch
def contents_of(result: Result, analysis: Analysis) -> Contents:
    """All that a result can show beyond its estimates."""
    return _basic(result, analysis, is_random=False)


@contents_of.register
def _effect(result: Effect, analysis: Analysis) -> Contents:
    contents = _basic(result, analysis, is_random=result.bootstrap is not None)
    contrasts = result.contrasts
    if contrasts.levels:
        title = "Mean outcome if all had each level of the exposure"
        contents.add_table("means", title, partial(result.means, **analysis.display))
    title = "E-values: the risk ratio with both exposure and outcome that a confounder needs to explain the effect away"
    contents.add_table("e-values", title, partial(result.e_value, analysis.display["alpha"]))
    if "RR" in contrasts.measures:
        contents.estimate_figures = {
            "The difference with its limits.": partial(result.plot, "RD", **analysis.display),
            "The ratio with its limits.": partial(result.plot, "RR", **analysis.display),
        }
    if result.bootstrap is not None:
        difference = contrasts.names[len(contrasts.levels)]
        caption = "The bootstrap replicates of the difference."
        contents.estimate_figures[caption] = partial(result.bootstrap.plot, difference)
    return contents


@contents_of.register
def _weighted(result: WeightedEffect, analysis: Analysis) -> Contents:
    contents = _effect(result, analysis)
    if analysis.described.terms:
        contents.add_balance(result.balance)
    contents.add_table("overlap", "Weights and scores by arm", lambda: result.overlap)
    contents.add_table("scores", _SCORES, lambda: _by_row(result.scores))
    contents.balance_figures[_OVERLAP] = result.plot_overlap
    contents.balance_figures["Weights by arm. A few large ones make the estimate unstable."] = result.plot_weights
    return contents


@contents_of.register
def _bayes_ipw(result: BayesIpwEffect, analysis: Analysis) -> Contents:
    contents = _weighted(result, analysis)
    contents.is_random = True
    if analysis.described.terms:
        contents.add_balance(partial(result.balance, analysis.display["alpha"]))
    diagnostics = [result.diagnostics]
    if result.propensity is None:
        contents.estimate_figures[_TRACE] = result.plot_trace
    else:
        diagnostics.append(result.propensity.diagnostics)
        caption = "The Markov chains of the scores' model, which should overlap."
        contents.estimate_figures[caption] = result.propensity.plot_trace
    contents.add_table("diagnostics", _DIAGNOSTICS, lambda: pd.concat(diagnostics))
    return contents


@contents_of.register
def _score_regression(result: PsaEffect | BpsaEffect, analysis: Analysis) -> Contents:
    contents, alpha = _effect(result, analysis), analysis.display["alpha"]
    title = "The exposure's coefficient, then the exposure model's"
    contents.add_table("coefficients", title, lambda: result.coefficients(alpha))
    contents.add_table("scores", "Propensity scores as log odds, by row of the data", lambda: _by_row(result.log_odds))
    if analysis.described.terms:
        check = cache(lambda: result.balance(alpha))
        contents.tables["balance"] = lambda: check().summary()
        title = "Each covariate's association with the exposure and the outcome"
        contents.add_table("associations", title, lambda: check().tidy())
        caption = "Balance with respect to the {}. The nearer to 0, the less a covariate can confound."
        contents.balance_figures = {
            caption.format("treatment"): lambda: check().plot("treatment"),
            caption.format("outcome"): lambda: check().plot("outcome"),
        }
        contents.balance_words = (
            "Balance was checked by each covariate's association with the exposure, and with the outcome among the "
            "unexposed, given the score (McCandless et al. 2009)."
        )
    if isinstance(result, BpsaEffect):
        contents.is_random = True
        contents.add_table("diagnostics", _DIAGNOSTICS, lambda: result.diagnostics)
        contents.estimate_figures["Each row's score by the two analyses."] = result.plot_scores
        contents.estimate_figures[_TRACE] = result.plot_trace
    return contents


@contents_of.register
def _bac(result: Bac, analysis: Analysis) -> Contents:
    contents = _effect(result, analysis)
    contents.add_models(result)
    figures = contents.estimate_figures
    figures["The estimates of the distinct outcome models, each counted once."] = result.plot_estimates
    figures["The estimates of the most probable outcome models."] = result.plot_models
    if result.method == "mcmc":
        contents.is_random = True
        figures[_TRACE] = result.plot_trace
    return contents


@contents_of.register
def _bac_grid(result: BacGrid, analysis: Analysis) -> Contents:
    return _basic(result, analysis, is_random=result.method == "mcmc")


@contents_of.register
def _omega(result: OmegaChoice, analysis: Analysis) -> Contents:
    contents = _basic(result, analysis, is_random=True)
    contents.estimate_figures = {
        "The criterion at each ω.": result.plot,
        "The estimate at each ω.": partial(result.grid.plot, **analysis.display),
    }
    return contents


@contents_of.register
def _strategies(result: BacStrategies, analysis: Analysis) -> Contents:
    return _basic(result, analysis, is_random=result.method == "mcmc" or result.bootstrap is not None)


@contents_of.register
def _selection(result: SelectionBootstrap, analysis: Analysis) -> Contents:
    contents = _basic(result, analysis, is_random=True)
    caption = "The bootstrap replicates under the full model, and with selection repeated."
    contents.estimate_figures[caption] = result.plot_bootstrap
    contents.add_models(result)
    return contents


@contents_of.register
def _comparison(result: EffectComparison, analysis: Analysis) -> Contents:
    is_random = any(contents_of(one, analysis).is_random for one in result.results.values())
    contents = _basic(result, analysis, is_random)
    if isinstance(result, BayesComparison) and analysis.described.terms:
        contents.add_balance(result.balance)
    return contents


@contents_of.register
def _scores(result: BayesianScores, analysis: Analysis) -> Contents:
    def draws() -> pd.DataFrame:
        names = [f"draw{k + 1}" for k in range(len(result.scores))]
        return _by_row(pd.DataFrame(result.scores.T, result.mean_scores.index, names))

    contents = _basic(result, analysis, is_random=True)
    contents.add_table("scores", _SCORES, lambda: _by_row(result.mean_scores))
    contents.add_table("draws", "Draws of the propensity scores, by row of the data", draws)
    contents.add_table("diagnostics", _DIAGNOSTICS, lambda: result.diagnostics)
    contents.estimate_figures[_TRACE] = result.plot_trace
    contents.balance_figures[_OVERLAP] = result.plot_overlap
    return contents


@contents_of.register
def _balance(result: Balance, analysis: Analysis) -> Contents:
    contents = Contents()
    contents.add_balance(lambda: result)
    return contents


@contents_of.register
def _subgroups(result: SubgroupEffect, analysis: Analysis) -> Contents:
    contents = _effect(result, analysis)
    contents.is_random = any(contents_of(one, analysis).is_random for one in result.results.values())
    if result.uncertainty.can_test:
        title = "Tests that the effect is the same in all subgroups"
        contents.add_table("interaction", title, partial(result.interaction, analysis.display["alpha"]))
    if result.has_weights and analysis.described.terms:
        contents.add_balance(result.balance)
    return contents
