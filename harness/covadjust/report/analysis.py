"""An analysis of an effect: its question, its result, and the tables that they give."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from covadjust.diagnostics.description import Characteristics, characteristics
from covadjust.diagnostics.differences import Balance
from covadjust.effects.weighted_balance import balance
from covadjust.errors import InputError, listing
from covadjust.formula.syntax import names_in, parse
from covadjust.results.result import Summary

_SAMPLED = ("omega", "scores", "bayes-ipw", "comparison", "bpsa")
_OF_THE_DATA = ("rows", "characteristics")


def _columns_of(term: str, data: pd.DataFrame) -> set[str]:
    """The columns that a term reads."""
    return {term} if term in data else set(names_in(parse(term)))


def _joined(models: pd.DataFrame) -> pd.DataFrame:
    """A model's terms as text, and its rank as the index."""
    terms = models.columns[0]
    table = models.assign(**{terms: [" + ".join(model) or "none" for model in models[terms]]})
    return table.set_axis(pd.RangeIndex(1, len(table) + 1, name="rank")).head(10)


def _by_row(values: pd.Series | pd.DataFrame) -> pd.DataFrame:
    return pd.DataFrame(values).set_axis(pd.Index(values.index + 1, name="row"))


def _draws(fit: Any) -> pd.DataFrame:
    return pd.DataFrame(fit.scores.T, fit.mean_scores.index, [f"draw{k + 1}" for k in range(len(fit.scores))])


def _diagnostics(result: Any) -> pd.DataFrame:
    """Of the effect, and of any fit that gave its scores."""
    return pd.concat([part.diagnostics for part in (result, getattr(result, "propensity", None)) if part is not None])


def _titled(title: str, table: Callable[[], pd.DataFrame]) -> Summary:
    return Summary(title, table())


@dataclass(frozen=True, eq=False)
class Analysis:
    """`run` gives the result, and is called when that is first needed."""

    data: pd.DataFrame
    outcome: str | None
    exposure: str
    covariates: list[str]
    method: str
    options: Mapping[str, Any]  # of the method, by the command's names
    run: Callable[[], Any]

    @cached_property
    def result(self) -> Any:
        """What the method returns."""
        return self.run()

    @property
    def alpha(self) -> float:
        """Limits have the level 1 - alpha."""
        return self.options["alpha"]

    @property
    def shown(self) -> dict[str, Any]:
        """The arguments of the result's `summary` and `plot`."""
        names = {"alpha": "alpha", "interval": "method", "measure": "measure"}
        return {own: self.options[name] for name, own in names.items() if name in self.options}

    @property
    def is_random(self) -> bool:
        """Whether the result depends on a seed."""
        result = self.result
        sampled = self.method in _SAMPLED or getattr(result, "method", "") == "mcmc"
        return sampled or getattr(result, "bootstrap", None) is not None

    @property
    def seed(self) -> str:
        """The seed in words."""
        if not self.is_random:
            return "None: nothing here is random."
        return str(self.options.get("seed", "R's set.seed(i) for replicate i, as in Luijken et al. (2022)."))

    @cached_property
    def described(self) -> Characteristics:
        """The rows that the method uses."""
        scores = {name: name for name in [self.options.get("propensity", "glm")] if name not in ("glm", "firth", "bac")}
        if "scores" in self.options:
            scores = {"a given score, or another value": self.result.scores.reindex(self.data.index)}
        return characteristics(self.data, self.exposure, self.covariates, self.outcome, scores)

    @cached_property
    def balance(self) -> Any:
        """The method's own check; or else the unadjusted differences, if there are two arms and covariates."""
        if isinstance(self.result, Balance):
            return self.result
        if not self.described.terms:
            return None
        if hasattr(self.result, "balance"):
            return (
                self.result.balance(self.alpha)
                if self.method in ("bayes-ipw", "psa", "bpsa")
                else self.result.balance()
            )
        if not self.described.has_arms or "values" in self.options:
            return None
        own = _columns_of(self.exposure, self.data)
        terms = [term for term in self.described.terms if own.isdisjoint(_columns_of(term, self.data))]
        found = balance(self.data, self.exposure, terms, np.where(self.described.used, 1.0, np.nan))
        notes = (
            "These are the differences before adjustment. smd is exposed less unexposed, over the root of the arms' "
            "mean variance; vr is the exposed's variance over the unexposed's.",
            found.notes[-1],
        )
        return Balance(found.table.filter(regex="^mean|_before$"), found.title, notes)

    def _details(self) -> dict[str, Callable[[], Summary]]:
        result = self.result
        limits = {name: value for name, value in self.shown.items() if name != "measure"}
        tables = {
            "means": ("Mean outcome if all had each level of the exposure", lambda: result.means(**limits)),
            "overlap": ("Weights and scores by arm", lambda: result.overlap),
            "inclusion": ("How often, or how probably, each covariate is in the model", lambda: result.inclusion),
            "models": ("The leading models", lambda: _joined(result.models)),
            "coefficients": (
                "The exposure's coefficient, then the exposure model's",
                lambda: result.coefficients(self.alpha),
            ),
            "scores": ("Propensity scores, by row of the data", lambda: _by_row(result.scores)),
        }
        tables = {name: entry for name, entry in tables.items() if hasattr(type(result), name)}
        if self.method == "scores":
            tables["scores"] = tables["scores"][0], lambda: _by_row(result.mean_scores)
            tables["draws"] = "Draws of the propensity scores, by row of the data", lambda: _by_row(_draws(result))
        if self.method in ("psa", "bpsa"):
            tables["scores"] = "Propensity scores as log odds, by row of the data", lambda: _by_row(result.log_odds)
            tables["associations"] = (
                "Each covariate's association with the exposure and the outcome",
                lambda: self.balance.tidy(),
            )
        if self.method in ("scores", "bayes-ipw", "bpsa"):
            tables["diagnostics"] = "Diagnostics of the chains", lambda: _diagnostics(result)
        return {name: partial(_titled, *entry) for name, entry in tables.items()}

    def tables(self) -> dict[str, Callable[[], Summary]]:
        """All that the analysis can show, by name."""
        tables = {name: partial(self.table, name) for name in ("estimates", *_OF_THE_DATA)}
        return tables | ({} if self.balance is None else {"balance": self.balance.summary}) | self._details()

    def table(self, name: str) -> Summary:
        """One of `tables`. Those of the data alone need no result."""
        if name in _OF_THE_DATA:
            return self.described.rows() if name == "rows" else self.described.summary()
        if name == "estimates":
            return self.result.summary(**({} if isinstance(self.result, Balance) else self.shown))
        if name not in (tables := self.tables()):
            raise InputError(f"--method {self.method} has no table '{name}'. Choose from {listing(tables, 20)}.")
        return tables[name]()
