"""The tables and figures of each class of result. A class that is not registered has those of its base."""

import warnings
from functools import cache, partial, singledispatch

import numpy as np
import pandas as pd

from covadjust.averaging.bac import Bac, BacGrid
from covadjust.averaging.omega import OmegaChoice
from covadjust.diagnostics.differences import Balance
from covadjust.effects.bac_strategies import BacStrategies
from covadjust.effects.balance import balance
from covadjust.effects.bayes_comparison import BayesComparison
from covadjust.effects.bayes_ipw import BayesIpwEffect
from covadjust.effects.bpsa import BpsaEffect
from covadjust.effects.match import MatchedEffect
from covadjust.effects.psa import PsaEffect
from covadjust.effects.selection_result import SelectionBootstrap
from covadjust.effects.standardization import StandardizedEffect
from covadjust.effects.weighted import WeightedEffect
from covadjust.formula.syntax import names_in, parse
from covadjust.formula.table import Table
from covadjust.inference.comparison import EffectComparison
from covadjust.inference.effect import Effect
from covadjust.models.learners import is_learner
from covadjust.report.analysis import Analysis
from covadjust.report.contents import BALANCE, ESTIMATES, Contents
from covadjust.report.estimates import ReportedNumber, distinct_names, method_name
from covadjust.results.result import Result
from covadjust.weighting.bayesian import BayesianScores

_INCLUSION = "How often, or how probably, each covariate is in the outcome model."
_TRACE = "The Markov chains. They should overlap, and show no trend."
_OVERLAP = "Propensity scores by arm. Where one arm has no rows, the estimate rests on the models alone."
_SCORES = "Propensity scores, by row of the data"
_DIAGNOSTICS = "Diagnostics of the chains"


def _ranked(models: pd.DataFrame) -> pd.DataFrame:
    """A model's terms as text, and its rank as the index."""
    terms = models.columns[0]
    table = models.assign(**{terms: [" + ".join(model) or "none" for model in models[terms]]})
    return table.set_axis(pd.RangeIndex(1, len(table) + 1, name="rank"))


def _add_models(contents: Contents, result: Bac | SelectionBootstrap) -> None:
    """Each covariate's share, and the ten leading models."""
    title = "How often, or how probably, each covariate is in the model"
    contents.add_table("inclusion", title, lambda: result.inclusion)
    contents.add_table("models", "The leading models", lambda: _ranked(result.models.head(10)))
    contents.add_figure(_INCLUSION, result.plot_inclusion)


def _by_row(values: pd.Series | pd.DataFrame) -> pd.DataFrame:
    return pd.DataFrame(values).set_axis(pd.Index(values.index + 1, name="row"))


def _columns_of(term: str, data: Table) -> set[str]:
    """The columns that a term reads."""
    return {term} if term in data else set(names_in(parse(term)))


def _unadjusted_balance(analysis: Analysis) -> Balance:
    own = _columns_of(analysis.exposure, analysis.columns)
    terms = [term for term in analysis.described.terms if own.isdisjoint(_columns_of(term, analysis.columns))]
    with warnings.catch_warnings(action="ignore"):  # the estimate has warned of the same rows
        used = None if analysis.described.sets else np.where(analysis.described.used, 1.0, np.nan)
        found = balance(analysis.analysed, analysis.exposure, terms, used)
    exposed = f"The exposed are those with {list(analysis.described.sizes)[1]}."
    convention = (
        "These are the differences before adjustment. smd is exposed less unexposed, over the root of the arms' "
        "mean variance; vr is the exposed's variance over the unexposed's."
    )
    return Balance(found.table.filter(regex="^mean|_before$"), found.title, (convention, exposed))


def _basic(analysis: Analysis, is_random: bool) -> Contents:
    """The unadjusted differences, if there are two arms and covariates."""
    contents = Contents(is_random=is_random)
    if analysis.described.terms and analysis.described.has_arms and "values" not in analysis.options:
        contents.add_balance(partial(_unadjusted_balance, analysis), analysis.labels)
    return contents


@singledispatch
def contents_of(result: Result, analysis: Analysis) -> Contents:
    """All that a result can show beyond its estimates."""
    return _basic(analysis, is_random=False)


@contents_of.register
def effect_contents(result: Effect, analysis: Analysis) -> Contents:
    """What any effect has."""
    contents = _basic(analysis, is_random=result.bootstrap is not None)
    contrasts = result.contrasts
    if contrasts.levels:
        title = f"The {result.outcome_kind} if all had each level of the exposure"
        contents.add_table("means", title, partial(result.means, **analysis.display))
    contents.effects = {method_name(result): result}
    if result.has_dose_response:
        title, alpha = f"The {result.outcome_kind} if all had each dose", analysis.alpha
        contents.add_table("dose-response", title, partial(result.dose_response, alpha=alpha))
        caption = f"{title}. The limits hold for each dose alone."
        contents.add_figure(caption, partial(result.plot_dose_response, alpha=alpha), ESTIMATES)
    if result.bootstrap is not None:
        difference = contrasts.names[len(contrasts.levels)]
        caption = "The bootstrap replicates of the difference."
        contents.add_figure(caption, partial(result.bootstrap.plot, difference))
    return contents


@contents_of.register
def _standardized(result: StandardizedEffect, analysis: Analysis) -> Contents:
    def conditional() -> list[ReportedNumber]:
        if result.conditional is None:
            return []
        table = result.conditional.tidy(analysis.alpha)[["estimate", "lower", "upper", "p"]]
        rows = zip(table.index, table.to_numpy().tolist(), strict=True)
        return [ReportedNumber("Logistic regression", label[len("cOR ") :], "cOR", *row) for label, row in rows]

    contents = effect_contents(result, analysis)
    contents.further_estimates = conditional
    return contents


@contents_of.register
def _weighted(result: WeightedEffect, analysis: Analysis) -> Contents:
    contents = effect_contents(result, analysis)
    if not result.has_dose_response:  # a dose's weights are not made to balance its two halves
        contents.weights, contents.estimand = result.weights, result.estimand
    if analysis.described.terms:
        contents.add_balance(result.balance, analysis.labels, result.has_dose_response)
    contents.add_table("overlap", "Weights and scores by arm", lambda: result.overlap, BALANCE)
    if result.has_scores:
        contents.add_table("scores", _SCORES, lambda: _by_row(result.scores), None)
        contents.add_figure(_OVERLAP, result.plot_overlap, BALANCE)
    contents.add_figure("The weights. A few large ones make the estimate unstable.", result.plot_weights, BALANCE)
    contents.is_random |= any(is_learner(analysis.options.get(name)) for name in ("propensity", "outcome_model"))
    return contents


@contents_of.register
def _matched(result: MatchedEffect, analysis: Analysis) -> Contents:
    def pairs() -> pd.DataFrame:
        table = result.pairs
        return table.assign(exposed=table["exposed"] + 1, unexposed=table["unexposed"] + 1).set_index("exposed")

    contents = _weighted(result, analysis)
    contents.add_table("pairs", "The matches, by row of the data", pairs, None)
    return contents


@contents_of.register
def _bayes_ipw(result: BayesIpwEffect, analysis: Analysis) -> Contents:
    contents = _weighted(result, analysis)
    contents.is_random = True
    if analysis.described.terms:
        contents.add_balance(partial(result.balance, analysis.alpha), analysis.labels)
    diagnostics = [result.diagnostics]
    if result.propensity is None:
        contents.add_figure(_TRACE, result.plot_trace)
    else:
        diagnostics.append(result.propensity.diagnostics)
        caption = "The Markov chains of the scores' model, which should overlap."
        contents.add_figure(caption, result.propensity.plot_trace)
    contents.add_table("diagnostics", _DIAGNOSTICS, lambda: pd.concat(diagnostics))
    return contents


@contents_of.register
def _score_regression(result: PsaEffect | BpsaEffect, analysis: Analysis) -> Contents:
    contents, alpha = effect_contents(result, analysis), analysis.alpha
    title = "The exposure's coefficient, then the exposure model's"
    contents.add_table("coefficients", title, lambda: result.coefficients(alpha))
    contents.add_table(
        "scores", "Propensity scores as log odds, by row of the data", lambda: _by_row(result.log_odds), None
    )
    if analysis.described.terms:
        check = cache(lambda: result.balance(alpha))
        contents.add_summary("balance", lambda: check().summary(), BALANCE)
        title = "Each covariate's association with the exposure and the outcome"
        contents.add_table("associations", title, lambda: check().tidy())
        caption = "Balance with respect to the {}. The nearer to 0, the less a covariate can confound."
        contents.figures[BALANCE] = {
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
        contents.add_figure("Each row's score by the two analyses.", result.plot_scores)
        contents.add_figure(_TRACE, result.plot_trace)
    return contents


@contents_of.register
def _bac(result: Bac, analysis: Analysis) -> Contents:
    contents = effect_contents(result, analysis)
    caption = "The estimate beside that of ordinary model averaging."
    contents.add_figure(caption, partial(result.plot, alpha=analysis.alpha))
    _add_models(contents, result)
    contents.add_figure("The estimates of the distinct outcome models, each counted once.", result.plot_estimates)
    contents.add_figure("The estimates of the most probable outcome models.", result.plot_models)
    if result.method == "mcmc":
        contents.is_random = True
        contents.add_figure(_TRACE, result.plot_trace)
    return contents


def _differences(table: pd.DataFrame) -> list[ReportedNumber]:
    """A table of differences, a row for each method."""
    rows = table.reindex(columns=["estimate", "lower", "upper", "p"]).to_numpy().tolist()
    return [ReportedNumber(name, "", "RD", *row) for name, row in zip(table.index, rows, strict=True)]


@contents_of.register
def _bac_grid(result: BacGrid, analysis: Analysis) -> Contents:
    contents = _basic(analysis, is_random=result.method == "mcmc")
    contents.further_estimates = lambda: _differences(result.tidy(analysis.alpha).rename(index="BAC, ω = {:g}".format))
    return contents


@contents_of.register
def _omega(result: OmegaChoice, analysis: Analysis) -> Contents:
    contents = _bac_grid(result.grid, analysis)
    contents.is_random = True
    contents.add_figure("The criterion at each ω.", result.plot)
    return contents


@contents_of.register
def _strategies(result: BacStrategies, analysis: Analysis) -> Contents:
    contents = _basic(analysis, is_random=result.method == "mcmc" or result.bootstrap is not None)
    contents.further_estimates = lambda: _differences(result.tidy(analysis.alpha).drop("om_crude"))
    return contents


@contents_of.register
def _selection(result: SelectionBootstrap, analysis: Analysis) -> Contents:
    def estimates() -> list[ReportedNumber]:
        table, rows = result.tidy(**analysis.display), []
        for model, name in (("full", "Full model"), ("selected", "After selection")):
            for estimand in result.estimands:
                if estimand in ("cOR", "cHR", "mRR", "mRD"):  # the other conditional ones equal the marginal
                    numbers = table.loc[f"{estimand} {model}", ["estimate", "lower", "upper"]]
                    rows.append(ReportedNumber(name, "", estimand.removeprefix("m"), *numbers))
        return rows

    contents = _basic(analysis, is_random=True)
    contents.further_estimates = estimates
    caption = "The bootstrap replicates under the full model, and with selection repeated."
    contents.add_figure(caption, result.plot_bootstrap)
    _add_models(contents, result)
    return contents


@contents_of.register
def _comparison(result: EffectComparison, analysis: Analysis) -> Contents:
    """The tables and figures are those of the first method that has weights, or else of the first of all."""
    effects = {name: effect for name, effect in result.results.items() if name != "naive"}  # which is the crude one
    each = [contents_of(effect, analysis) for effect in effects.values()]
    further = [own.further_estimates for own in each]
    contents = next((own for own in each if "overlap" in own.tables), each[0])
    if len(each) > 1 and contents.balance_words:
        contents.balance_words += f" The tables and figures of balance are those of {next(iter(contents.effects))}."
    contents.effects = dict(zip(distinct_names(effects), effects.values(), strict=True))
    contents.further_estimates = lambda: [row for rows in further for row in rows()]
    contents.is_random = any(own.is_random for own in each)
    contents.tables.pop("means", None)
    if isinstance(result, BayesComparison) and analysis.described.terms:
        contents.add_balance(result.balance, analysis.labels)
    return contents


@contents_of.register
def _scores(result: BayesianScores, analysis: Analysis) -> Contents:
    def draws() -> pd.DataFrame:
        names = [f"draw{k + 1}" for k in range(len(result.scores))]
        return _by_row(pd.DataFrame(result.scores.T, result.mean_scores.index, names))

    contents = _basic(analysis, is_random=True)
    contents.add_figure("The coefficients of the scores' model.", partial(result.plot, **analysis.display), ESTIMATES)
    contents.add_table("scores", _SCORES, lambda: _by_row(result.mean_scores), None)
    contents.add_table("draws", "Draws of the propensity scores, by row of the data", draws, None)
    contents.add_table("diagnostics", _DIAGNOSTICS, lambda: result.diagnostics)
    contents.add_figure(_TRACE, result.plot_trace)
    contents.add_figure(_OVERLAP, result.plot_overlap, BALANCE)
    return contents


@contents_of.register
def _balance(result: Balance, analysis: Analysis) -> Contents:
    contents = Contents()
    contents.add_balance(lambda: result, analysis.labels, is_dose=not result.levels)
    return contents
