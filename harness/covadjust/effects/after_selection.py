"""What selection does to an effect and its interval: Table 1 of Luijken et al. (2022)."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Unpack

import numpy as np
import pandas as pd

from covadjust.arrays import Floats, Ints
from covadjust.effects.standardization import Standardizer, refit_replicate
from covadjust.errors import InputError, check_choice, check_keywords, listed
from covadjust.models.estimation import Estimate, estimate
from covadjust.models.fit import Fit
from covadjust.models.nested import check_fit
from covadjust.plots import distributions, dots, intervals
from covadjust.plots.canvas import MOST_ROWS, Axes
from covadjust.resampling.bootstrap import BootstrapOptions, plan_bootstrap
from covadjust.resampling.replicates import Bootstrap, run_bootstrap
from covadjust.resampling.schemes import PER_REPLICATE
from covadjust.results.result import Result, Summary, rows_note
from covadjust.stepwise.paths import Procedure, full_candidate
from covadjust.stepwise.selection import SELECTED, Names, Selection, describe, make_procedure, select
from covadjust.study.exposure import exposure_terms

_MODELS = ("full", "selected", "refitted")  # selection repeated; and the data's own selected model held fixed
_CONDITIONAL = {"logit": "cOR", "log": "cRR", "identity": "cRD"}


@dataclass(frozen=True, eq=False)
class _Statistic:
    """The two estimands under the three models, then a flag for each term that was selected."""

    original: Estimate
    standardizer: Standardizer
    procedure: Procedure
    chosen: list[int]  # the columns selected on the data
    contrast: Floats | None  # gives the conditional effect, where one number does
    is_ratio: bool

    def _effects(self, solution: Estimate, columns: list[int], shares: Floats) -> list[float]:
        self.standardizer.check_determined(solution.base.likelihood, shares, columns)
        coefficients = np.zeros(len(self.original.coefficients))
        coefficients[columns] = solution.coefficients
        reference, exposed = self.standardizer.means(coefficients, shares)
        marginal = float(np.log(exposed / reference) if self.is_ratio else exposed - reference)
        return [marginal] if self.contrast is None else [float(self.contrast @ coefficients), marginal]

    def values(self, full: Estimate, selected: list[int], shares: Floats) -> Floats:
        """From the full model's fit and the columns selected with it."""
        everything = list(range(len(full.coefficients)))
        found = {tuple(everything): self._effects(full, everything, shares)}
        for columns in (selected, self.chosen):
            if tuple(columns) not in found:
                solution = estimate(full.model, full.base.likelihood.with_columns(columns))
                found[tuple(columns)] = self._effects(solution, columns, shares)
        kept = set(selected)
        flags = [not kept.isdisjoint(span) for span in self.standardizer.design.term_columns.values()]
        effects = np.array([found[tuple(columns)] for columns in (everything, selected, self.chosen)])
        return np.concatenate([effects.T.ravel(), flags])

    def __call__(self, rows: Ints) -> Floats:
        full = refit_replicate(self.original, rows)
        selected = self.procedure.run(full_candidate(self.standardizer.design, full))[1]
        return self.values(full, selected, self.standardizer.population(rows))


@dataclass(frozen=True, eq=False, repr=False)
class SelectionBootstrap(Result):
    """An effect under the full and the selected model, with selection repeated in each replicate."""

    selection: Selection
    bootstrap: Bootstrap
    estimands: dict[str, bool]  # whether each is a ratio, and so a logarithm in `bootstrap`
    title: str
    _coefficient: tuple[str, float] | None  # the one that is the conditional effect, and its multiplier

    def _row(self, estimand: str, model: str, alpha: float, method: str) -> list[Any]:
        j, is_log = self.bootstrap.names.index(f"{estimand} {model}"), self.estimands[estimand]
        value, how = self.bootstrap.estimates[j], "bootstrap"
        if model != "selected" and self._coefficient and estimand.startswith("c"):
            (name, multiplier), fit = self._coefficient, self.selection.full if model == "full" else self.selection.fit
            limits, how = np.sort(fit.conf_int(alpha, terms=name).to_numpy()[0] * multiplier), "profile"
            limits = np.exp(limits) if is_log else limits
        else:
            limits = self.bootstrap.limits(alpha, method, [j], is_log)[0]
        how = {"full": how, "selected": "bootstrap, selection repeated", "refitted": f"{how}, selection ignored"}[model]
        return [np.exp(value) if is_log else value, *limits, how, model != "refitted"]

    def tidy(self, alpha: float = 0.05, method: str = "percentile", invalid: bool = False) -> pd.DataFrame:
        """Each estimand under the full and the selected model, with valid limits.

        `invalid=True` adds the limits that treat the selected model as given, which makes it Table 1.
        """
        labels = {"full": "full", "refitted": "selected (invalid)", "selected": "selected"}
        rows = {
            f"{estimand} {label}": self._row(estimand, model, alpha, method)
            for estimand in self.estimands
            for model, label in labels.items()
            if invalid or model != "refitted"
        }
        return pd.DataFrame(
            list(rows.values()), pd.Index(rows, name="estimand"), ["estimate", "lower", "upper", "interval", "valid"]
        )

    @property
    def stability(self) -> pd.DataFrame:
        """Relative conditional bias and root mean squared difference ratio (Heinze et al. 2018), ratios as logs."""
        rows = {}
        for estimand in self.estimands:
            j = self.bootstrap.names.index(f"{estimand} full")
            value, full, selected = self.bootstrap.estimates[j], *self.bootstrap.good[:, j : j + 2].T
            with np.errstate(all="ignore"):
                rows[estimand] = (
                    selected.mean() / value - 1,
                    np.sqrt(np.mean((selected - value) ** 2)) / full.std(ddof=1),
                )
        return pd.DataFrame(list(rows.values()), pd.Index(rows, name="estimand"), ["RCB", "RMSDR"])

    @property
    def _flags(self) -> Floats:
        return self.bootstrap.good[:, len(_MODELS) * len(self.estimands) :]

    @property
    def inclusion(self) -> pd.DataFrame:
        """The share of replicates that select each term, and whether the data do."""
        terms = pd.Index(self.selection.full.design.term_columns, name="term")
        return pd.DataFrame(
            {"frequency": self._flags.mean(axis=0), "selected": terms.isin(self.selection.selected)}, terms
        )

    @property
    def models(self) -> pd.DataFrame:
        """The selected sets of terms, most frequent first."""
        terms = np.array(list(self.selection.full.design.term_columns))
        counts = Counter(tuple(terms[flags > 0].tolist()) for flags in self._flags).most_common()
        rows = [
            (model, count, count / len(self._flags), list(model) == self.selection.selected) for model, count in counts
        ]
        return pd.DataFrame(rows, columns=["terms", "count", "frequency", "selected"])

    def summary(self, alpha: float = 0.05, method: str = "percentile", invalid: bool = False) -> Summary:
        """`tidy()` with the stability measures."""
        full, models = self.selection.full, self.models
        notes = [
            f"{describe(self.selection.procedure)} Left out: {', '.join(self.selection.removed) or 'nothing'}.",
            *(f"{name}: RCB {rcb:+.1%}, RMSDR {rmsdr:.3f}." for name, (rcb, rmsdr) in self.stability.iterrows()),
            f"The replicates chose {len(models):,} different models, "
            f"and this one {models['count'][models['selected']].sum():,} times.",
            f"Limits are {100 * (1 - alpha):g}%. " + " ".join(self.bootstrap.notes()),
            rows_note(len(full.design.rows), full.design.size),
        ]
        table = self.tidy(alpha, method, invalid).drop(columns="valid")
        return Summary(self.title, table, tuple(filter(None, (*notes, full.response.note, *full.notes))))

    def plot(
        self, alpha: float = 0.05, method: str = "percentile", invalid: bool = False, ax: Axes | None = None
    ) -> Axes:
        """A forest plot of `tidy()`."""
        table, ratios = self.tidy(alpha, method, invalid), all(self.estimands.values())
        return intervals.forest(table, self.title, intervals.with_level("Estimate", alpha), ratios, ax=ax)

    def plot_inclusion(self, top: int | None = MOST_ROWS, ax: Axes | None = None) -> Axes:
        """How often the replicates select each term, for the `top` most frequent; None shows all."""
        frequency, selected = self.inclusion["frequency"], self.inclusion["selected"]
        table = pd.DataFrame({"selected on the data": frequency.where(selected), "left out": frequency.mask(selected)})
        return dots.shares(table, "Selection frequencies", "Share of replicates that select the term", top, ax)

    def plot_bootstrap(self, estimand: str | None = None, ax: Axes | None = None) -> Axes:
        """An estimand's replicates under the full model and with selection repeated; by default the marginal one's."""
        estimand = list(self.estimands)[-1] if estimand is None else estimand
        check_choice("estimand", estimand, self.estimands)
        full, runs = self.bootstrap.names.index(f"{estimand} full"), self.bootstrap
        draws = {"full model": runs.good[:, full], "selection repeated": runs.good[:, full + 1]}
        marks = {"full estimate": runs.estimates[full], "selected estimate": runs.estimates[full + 1]}
        return distributions.histograms(draws, self.title, estimand, marks, self.estimands[estimand], ax=ax)


def _conditional_contrast(standardizer: Standardizer, width: int) -> Floats | None:
    """The exposure's effect on the linear predictor, if it is the same in every row."""
    reference, exposed = standardizer.levels
    change, contrast = exposed.change - reference.change, np.zeros(width)
    contrast[exposed.columns] = change[0]
    constant = np.allclose(change, change[0], rtol=1e-9, atol=1e-12 * np.abs(change).max())
    same_offset = np.all(exposed.offset_change == reference.offset_change)
    return contrast if constant and same_offset and standardizer.family.link in _CONDITIONAL else None


def bootstrap_selection(
    fit: Fit,
    exposure: str,
    alpha: float = 0.157,
    n_boot: int = 500,
    *,
    keep: Names = None,
    criterion: str = "p",
    tau: float | None = None,
    passive: Names = None,
    direction: str = "backward",
    values: Sequence[Any] | None = None,
    **options: Unpack[BootstrapOptions],
) -> SelectionBootstrap:
    """Estimate an effect under the full model `fit` and after selection, repeating selection in each replicate.

    For a logistic model the estimands are the conditional odds ratio (cOR; not if the exposure interacts) and the
    marginal risk ratio (mRR). Every term that holds the exposure is kept. Selection is as in `backward` or
    `forward`, `values` as in `standardize`, and the options as in `bootstrap`. The defaults are those of Luijken
    et al. (2022): seed="per-replicate", and events and non-events drawn apart (`strata=None` turns that off).

    >>> import covadjust as ca
    >>> fit = ca.flic("Postoperative.stroke ~ .", ca.load_cabg())
    >>> result = ca.bootstrap_selection(fit, "CT", n_boot=20)
    >>> result.tidy()["estimate"].round(2).to_dict()
    {'cOR full': 4.48, 'cOR selected': 3.83, 'mRR full': 3.68, 'mRR selected': 3.24}
    """
    check_fit(fit)
    check_keywords(options, BootstrapOptions)
    check_choice("direction", direction, ["backward"] if tau is not None else ["backward", "forward"])
    if SELECTED in fit.notes:
        raise InputError("This fit was already selected, so the bootstrap would miss that. Pass the full model.")
    design, standardizer = fit.design, Standardizer.of(fit, exposure, values)
    if len(labels := standardizer.contrasts.levels) != 2:
        raise InputError(f"'{exposure}' has {len(labels)} levels. Name two to compare, as in values={labels[:2]}.")
    kept = [*exposure_terms(design, exposure), *listed(keep or ())]
    procedure = make_procedure(fit, kept, alpha, criterion, None, tau, passive, direction == "forward")
    y = fit.response.y
    events_first = (y == 0).astype(np.int64) if fit.family.is_binomial and not np.any(y % 1) else None
    options.setdefault("seed", PER_REPLICATE)
    plan = plan_bootstrap(design.source, design.rows, n_boot, options, events_first)

    selection, is_ratio = select(fit, procedure), "RR" in standardizer.contrasts.measures
    contrast, chosen = _conditional_contrast(standardizer, len(design.names)), design.columns_of(selection.selected)
    estimands = {} if contrast is None else {_CONDITIONAL[fit.family.link]: fit.family.link != "identity"}
    estimands["mRR" if is_ratio else "mRD"] = is_ratio
    statistic = _Statistic(fit.solution, standardizer, procedure, chosen, contrast, is_ratio)
    names = [f"{estimand} {model}" for estimand in estimands for model in _MODELS] + [
        f"in {t}" for t in design.term_columns
    ]
    replicates = run_bootstrap(
        statistic, names, statistic.values(fit.solution, chosen, standardizer.population()), *plan
    )
    coefficient = None
    if contrast is not None and len(used := np.flatnonzero(contrast)) == 1:
        coefficient = design.names[used[0]], float(contrast[used[0]])
    title = (
        f"Effect of {exposure} = {labels[1]} against {labels[0]} on {design.response_name}, before and after selection"
    )
    return SelectionBootstrap(selection, replicates, estimands, title, coefficient)
