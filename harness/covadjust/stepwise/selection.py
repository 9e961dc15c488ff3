"""`backward` and `forward`."""

import math
import sys
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from covadjust.errors import InputError, check_choice, listed
from covadjust.formula.design import Design
from covadjust.models.fit import Fit
from covadjust.models.nested import check_fit, choose_test, refit
from covadjust.models.survival.cox import CoxFit
from covadjust.results.distributions import chi_square_p
from covadjust.results.result import Result, Summary
from covadjust.stepwise.candidates import Rule, Test
from covadjust.stepwise.paths import Procedure, full_candidate

SELECTED = (
    "These terms were selected on the same data, and the limits and p-values ignore that: they are too "
    "narrow and too small. Report the full model, or use bootstrap_selection."
)
Names = str | Iterable[str] | None


@dataclass(frozen=True, eq=False, repr=False)
class Selection(Result):
    """The selected `fit`, the `full` one, and the way between them."""

    fit: Fit
    full: Fit
    procedure: Procedure
    path: tuple[Test, ...]

    @property
    def selected(self) -> list[str]:
        """The terms of the selected model."""
        return list(self.fit.design.term_columns)

    @property
    def added(self) -> list[str]:
        """The terms that forward selection entered, in order."""
        return [step.term for step in self.path] if self.procedure.forward else []

    @property
    def removed(self) -> list[str]:
        """The terms that were eliminated, in order; or those that forward selection did not enter."""
        if self.procedure.forward:
            return [term for term in self.full.design.term_columns if term not in self.fit.design.term_columns]
        return [step.term for step in self.path]

    @property
    def steps(self) -> pd.DataFrame:
        """One row per step: the `term`, its test, and by AIC or BIC the `change` in that criterion."""
        table = pd.DataFrame(self.path, pd.RangeIndex(1, len(self.path) + 1, name="step"), Test._fields)
        df, statistic, p = (table[name].to_numpy(dtype=float) for name in ("df", "statistic", "p"))
        table["p"] = np.where(np.isnan(p), chi_square_p(statistic, df), p)
        strength = table.pop("strength")
        if self.procedure.rule.by_p_value:
            return table
        return table.assign(change=-strength if self.procedure.forward else strength)

    def tidy(self, alpha: float = 0.05) -> pd.DataFrame:
        """The selected `estimate`s (0 if left out) beside the full model's, whose limits are the valid ones."""
        full = self.full.tidy(alpha).add_prefix("full_")
        full.insert(0, "estimate", self.fit.params.reindex(full.index, fill_value=0.0))
        return full

    def summary(self, alpha: float = 0.05) -> Summary:
        """`tidy()` with the terms that left."""
        notes = [f"Left out: {', '.join(self.removed) or 'nothing'}.", describe(self.procedure)]
        notes.append("The limits are the full model's. For the selected model's, use bootstrap_selection.")
        return Summary(f"Selected: {self.fit.formula}", self.tidy(alpha), tuple(notes))


def describe(procedure: Procedure) -> str:
    """The procedure in words."""
    rule = procedure.rule
    by = "AIC" if rule.charge == 2 else "BIC"
    if rule.by_p_value:
        by = f"p-value at {rule.alpha:g}"
    kind = "Forward selection" if procedure.forward else "Backward elimination"
    if procedure.tau is None:
        return f"{kind} by {by}."
    return f"{kind} by {by}, augmented with tau = {procedure.tau:g}."


def _terms(design: Design, names: Names) -> frozenset[str]:
    return frozenset(map(design.find_term, () if names is None else listed(names)))


def make_procedure(
    fit: Fit,
    keep: Names,
    alpha: float,
    criterion: str,
    test: str | None = None,
    tau: float | None = None,
    passive: Names = None,
    forward: bool = False,
) -> Procedure:
    """Check the arguments of `backward` or `forward`."""
    check_fit(fit)
    design = fit.design
    test = choose_test(fit, test)
    criterion = str(criterion).lower()
    check_choice("criterion", criterion, ["p", "aic", "bic"])
    if not (isinstance(alpha, int | float) and 0 <= alpha <= 1):
        raise InputError(f"alpha must be a number from 0 to 1, such as 0.157; got {alpha!r}.")
    if criterion != "p" and fit.family.name.startswith("quasi"):
        raise InputError(f"The {fit.family.name} family has no {criterion.upper()}. Use criterion='p'.")
    if (tau is None and passive is not None) or not (tau is None or (isinstance(tau, int | float) and tau >= 0)):
        raise InputError(f"Augmented elimination needs a tau of 0 or more, such as 0.05; got {tau!r}.")
    size = fit.nobs if fit.model == "glm" else fit.response.weights.sum()  # Firth's weights are replications
    if isinstance(fit, CoxFit):
        size = fit.n_events
    charge = {"p": math.nan, "aic": 2.0, "bic": math.log(size)}[criterion]
    rule = Rule(float(alpha), charge, test if criterion == "p" else "LRT")
    watched = None if passive is None else _terms(design, passive)
    return Procedure(rule, _terms(design, keep), design.within, forward, tau, watched)


def select(fit: Fit, procedure: Procedure, trace: bool = False) -> Selection:
    """Run a procedure, and fit what it selects."""
    design = fit.design
    steps, columns = procedure.run(full_candidate(design, fit.solution))
    kept = set(columns)
    terms = [term for term, span in design.term_columns.items() if span.start in kept]
    chosen = fit if len(terms) == len(design.terms) else refit(fit, design.subset(terms))
    selection = Selection(replace(chosen, notes=(*chosen.notes, SELECTED), selected=True), fit, procedure, tuple(steps))
    if trace:
        print(selection.steps.to_string() if steps else "No step was taken.", file=sys.stderr)
    return selection


def backward(
    fit: Fit,
    keep: Names = None,
    alpha: float = 0.157,
    criterion: str = "p",
    *,
    test: str | None = None,
    tau: float | None = None,
    passive: Names = None,
    trace: bool = False,
) -> Selection:
    """Remove the weakest term and refit, until all terms but those in `keep` are strong enough.

    A term is weak if its `drop1` p-value is at least `alpha`; or, with `criterion` "aic" or "bic", if removing
    it lowers that. Factors and splines leave whole, interactions leave before their main effects, and the rows
    never change. R's equivalents are `logistf::backward` and `step`. Luijken et al. (2022) advise against it.

    With `tau` it is augmented (Dunkler et al. 2014, who use alpha=0.2 and tau=0.05): a weak term stays if its
    removal would move the coefficient of a `passive` term, by default any other, by `tau` in standardised units.

    >>> import covadjust as ca
    >>> full = ca.flic("Postoperative.stroke ~ .", ca.load_cabg())
    >>> ca.backward(full, keep=["CT"]).removed[:2]
    ['Lipid.Lowering', 'Number.of.Diseased.Coronary.Vessels']
    """
    return select(fit, make_procedure(fit, keep, alpha, criterion, test, tau, passive), trace)


def forward(
    fit: Fit,
    keep: Names = None,
    alpha: float = 0.157,
    criterion: str = "p",
    *,
    test: str | None = None,
    trace: bool = False,
) -> Selection:
    """Start from the terms in `keep`, and add the strongest of `fit`'s others while it is not weak.

    The tests are those of `add1`, on `fit`'s rows; an interaction waits for its main effects. Arguments are
    those of `backward`. R's equivalents are `logistf::forward` and `step(direction = "forward")`.

    >>> import covadjust as ca
    >>> full = ca.glm("death ~ qsmk + sex + age + race", ca.load_nhefs(), "binomial")
    >>> ca.forward(full, keep=["qsmk"], criterion="bic").added
    ['age', 'sex']
    """
    return select(fit, make_procedure(fit, keep, alpha, criterion, test, forward=True), trace)
