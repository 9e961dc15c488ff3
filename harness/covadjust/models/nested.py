"""Tests between nested models: `drop1`, `add1` and `anova`.

For Firth, FLIC and FLAC every test maximises the larger model's objective with the tested
coefficients at zero. Subtracting two separate fits would compare two different penalties.
"""

from collections.abc import Iterable
from itertools import pairwise
from typing import Any, TypeGuard

import numpy as np
import pandas as pd

from covadjust.arrays import Floats
from covadjust.errors import InputError, check_choice, listed
from covadjust.formula.design import Design
from covadjust.models.deviance import ReferenceFit, deviances_and_ranks, deviances_without
from covadjust.models.family import gaussian_log_likelihood
from covadjust.models.fit import Fit
from covadjust.models.generalized import GlmFit, fit_glm
from covadjust.models.grouped.likelihood import GroupedLikelihood
from covadjust.models.grouped.profiling import profiler_of
from covadjust.models.likelihood import Likelihood
from covadjust.models.optimum import find_optimum
from covadjust.models.penalized import fit_penalized
from covadjust.models.survival.cox import CoxFit
from covadjust.models.survival.likelihood import PartialLikelihood
from covadjust.models.wald import WaldTests
from covadjust.results.distributions import chi_square_p, f_p


def check_fit(fit: Any) -> None:
    """Refuse what is not one of our fits."""
    if isinstance(fit, WaldTests) and not isinstance(fit, Fit):
        raise InputError("This takes no multinomial fit, and no fit to imputed sets. To test their terms, use drop1.")
    if not isinstance(fit, Fit):
        raise InputError(f"fit must come from glm, firth, flic, flac or cox; got {type(fit).__name__}.")


def refit(fit: Fit, design: Design) -> Fit:
    """The same method on another design."""
    if isinstance(fit, CoxFit):
        return fit.refit(design)
    return fit_glm(design, fit.family) if isinstance(fit, GlmFit) else fit_penalized(design, fit.model)


def _has_deviance_tests(fit: Fit) -> TypeGuard[GlmFit | CoxFit]:
    """Whether it is a maximum-likelihood fit, which can be compared with a separate fit of fewer terms."""
    return fit.solution.model == "glm"


def choose_test(fit: Fit, test: str | None) -> str:
    """The test asked for, if the fit allows it; by default F where the dispersion is estimated."""
    if fit.design.survey is not None:
        raise InputError("A fit to a survey has no likelihood to compare or select by. Test its terms with drop1.")
    if _has_deviance_tests(fit) and fit.cov_type != "model":
        advice = "Pass the fit from before .robust()."
        if isinstance(fit, CoxFit):
            advice = "Use the Wald tests of tidy(); or, if the rows are independent people, fit with robust=False."
        raise InputError(f"Deviance tests would ignore the robust covariance. {advice}")
    choices = ["F", "LRT"] if fit.family.has_dispersion else ["LRT"]
    check_choice("test", test or choices[0], choices)
    return test or choices[0]


def _table(labels: list[str], columns: dict[str, Any]) -> pd.DataFrame:
    return pd.DataFrame(columns, pd.Index(labels, dtype=object, name="term"))


def _penalized_table(labels: list[str], df: list[int], statistic: list[float]) -> pd.DataFrame:
    return _table(labels, {"df": df, "statistic": statistic, "p": chi_square_p(statistic, df)})


def _submodels(fit: GlmFit | CoxFit, models: Iterable[Iterable[str]]) -> Floats:
    return deviances_and_ranks(
        find_optimum(fit.optimum.likelihood.with_columns(fit.design.columns_of(terms))) for terms in models
    )


def _one_term_table(fit: GlmFit | CoxFit, labels: list[str], others: Floats, test: str) -> pd.DataFrame:
    df, change, statistic, p = ReferenceFit.of(fit.optimum).tests(others, test)
    deviance, rank = others
    if fit.family.name == "gaussian":  # not from the fit's own AIC, which is minus infinity if it is saturated
        weights = fit.response.weights[fit.optimum.likelihood.used]
        aic = 2 * (rank + 1 - gaussian_log_likelihood(weights, deviance))
    else:
        aic = fit.aic + change + 2 * (rank - fit.rank)
    return _table(labels, {"df": df.astype(int), "deviance": deviance, "aic": aic, "statistic": statistic, "p": p})


def drop1(fit: Fit | WaldTests, terms: str | Iterable[str] | None = None, test: str | None = None) -> pd.DataFrame:
    """Test each term's removal, as R's `drop1` does: columns `df`, `statistic` and `p`.

    By default `terms` are those that no interaction contains. For a glm the table also has each smaller
    model's `deviance` and `aic`, and `test` is "LRT" or "F" (the default if the dispersion is estimated).
    A multinomial fit, and a fit to a survey or to imputed sets, gets Wald's F test.

    >>> import covadjust as ca
    >>> fit = ca.firth("Postoperative.stroke ~ CT + Status", ca.load_cabg())
    >>> ca.drop1(fit)["df"].to_dict()
    {'CT': 1, 'Status': 2}
    """
    if isinstance(fit, WaldTests):
        check_choice("test", test or "F", ["F"])
        return fit._test_terms(terms)
    check_fit(fit)
    design = fit.design
    test = choose_test(fit, test)
    if terms is None:
        terms = [term for term in design.term_columns if term not in design.within]
    labels = [design.find_term(term) for term in listed(terms)]
    if _has_deviance_tests(fit):
        smaller = deviances_without(fit.optimum, [design.term_columns[label] for label in labels])
        return _one_term_table(fit, labels, smaller, test)
    profiler = profiler_of(fit.optimum)
    columns = design.term_columns
    statistics = [profiler.statistic(columns[label], label) for label in labels]
    return _penalized_table(labels, [len(columns[label]) for label in labels], statistics)


def _own_columns(fit: Fit) -> Likelihood:
    """A likelihood whose basis spans the design's columns, without those that FLAC adds."""
    if isinstance(fit, CoxFit):
        return PartialLikelihood(fit.design.matrix, fit.events)
    return Likelihood(fit.design.matrix, fit.response.y, fit.response.weights, None, fit.family)


def _not_nested(small: Fit, large: Fit) -> InputError:
    return InputError(f"'{small.formula}' is not nested in '{large.formula}'. Compare their AIC instead.")


def _check_nested(small: Fit, large: Fit) -> None:
    """With a large factor it tries one arbitrary combination of the smaller model's columns, and builds none."""
    outer = large.optimum.likelihood
    if not isinstance(outer, GroupedLikelihood):
        _span_test(small, large)
        return
    w = outer.w[outer.used]
    noise = np.random.default_rng(0).normal(size=len(w))
    combination = (small.design.columns @ small.optimum.likelihood.least_squares(noise, w))[outer.used]
    fitted = (large.design.columns @ outer.least_squares(combination, w))[outer.used]
    if np.abs(combination - fitted).max() > 1e-6 * np.abs(combination).max():
        raise _not_nested(small, large)


def _span_test(small: Fit, large: Fit) -> Floats:
    """Contrasts of the larger model's coefficients that are zero just where it is the smaller model."""
    outer, inner = _own_columns(large), _own_columns(small)
    w, z = outer.w[outer.used], inner.problem.z[:, : inner.problem.n]
    if isinstance(outer, PartialLikelihood):
        z = outer.centred(z)
    inside = np.array([outer.project(row, w)[: outer.rank] for row in z]).reshape(inner.rank, outer.rank)
    if not np.allclose(inside @ outer.problem.z[:, : outer.problem.n], z, rtol=0, atol=1e-6):
        raise _not_nested(small, large)
    complement = np.linalg.svd(inside)[2][inner.rank :]
    contrasts = np.zeros((len(complement), large.optimum.likelihood.x.shape[1]))
    contrasts[:, np.flatnonzero(outer.kept)] = np.linalg.solve(outer.transform[:, outer.kept], complement.T).T
    return contrasts


def _compare_penalized(labels: list[str], pairs: Iterable[tuple[Fit, Fit]]) -> pd.DataFrame:
    df, statistics = [], []
    for label, (small, large) in zip(labels, pairs, strict=True):
        contrasts = _span_test(small, large)
        df.append(len(contrasts))
        statistics.append(profiler_of(large.optimum).statistic(contrasts, label))
    return _penalized_table(labels, df, statistics)


def add1(fit: Fit, terms: str | Iterable[str], test: str | None = None) -> pd.DataFrame:
    """Test the addition of each of `terms`, as R's `add1` does. The table is that of `drop1`.

    >>> import covadjust as ca
    >>> fit = ca.firth("Postoperative.stroke ~ CT", ca.load_cabg())
    >>> ca.add1(fit, ["Gender", "ns(Age, 3)"])["df"].tolist()
    [1, 3]
    """
    check_fit(fit)
    test = choose_test(fit, test)
    labels = listed(terms)
    larger = []
    for term in labels:
        design = fit.design.extend([term])
        if lost := len(fit.design.rows) - len(design.rows):
            raise InputError(f"'{term}' is missing in {lost} of the fit's rows. Fit the model without those rows.")
        if len(design.terms) == len(fit.design.terms):
            raise InputError(f"'{term}' is in the model already, or has no coefficient. Use drop1 to test a term.")
        larger.append(refit(fit, design))
        _check_same_data(fit, larger[-1])
    if _has_deviance_tests(fit):
        return _one_term_table(fit, labels, deviances_and_ranks(other.optimum for other in larger), test)
    return _compare_penalized(labels, ((fit, other) for other in larger))


def _check_same_data(first: Fit, other: Fit) -> None:
    if (first.model, first.family) != (other.model, other.family):
        raise InputError("anova compares fits of one method and family. Refit one of them.")
    if not np.array_equal(first.design.rows, other.design.rows):
        raise InputError("The fits use different rows. Drop the rows with missing values, then fit both again.")
    if isinstance(first, CoxFit) and isinstance(other, CoxFit) and not first.events.equals(other.events):
        raise InputError(
            "The fits differ in times, events, strata, weights or ties, so neither is nested in the other."
        )
    offsets = [0 * fit.response.y if fit.design.offset is None else fit.design.offset for fit in (first, other)]
    pairs = [(first.response.y, other.response.y), (first.response.weights, other.response.weights), offsets]
    if not all(np.array_equal(a, b) for a, b in pairs):
        raise InputError("The fits differ in outcome, weights or offset, so neither is nested in the other.")


def _wald_anova(fits: list[Any]) -> pd.DataFrame:
    if len(fits) < 2 or not all(isinstance(fit, WaldTests) for fit in fits):
        raise InputError("This fit has only Wald's tests. Use drop1, or pass anova two nested fits of its kind.")
    fits = sorted(fits, key=lambda fit: len(fit.design.names))
    return pd.concat([large._test_beyond(small) for small, large in pairwise(fits)])


def anova(fit: Fit, *others: Fit, test: str | None = None) -> pd.DataFrame:
    """Test nested fits against each other, smallest first, or one fit's terms in order (R's `anova`).

    Each row tests a model against the one before it. For a glm the table also has the model's
    `df_resid` and `deviance`, and the dispersion is the largest model's.

    >>> import covadjust as ca
    >>> data = ca.load_cabg()
    >>> straight = ca.firth("Postoperative.stroke ~ CT + Age", data)
    >>> curved = ca.firth("Postoperative.stroke ~ CT + ns(Age, 3)", data)
    >>> ca.anova(straight, curved)["df"].tolist()
    [2]
    """
    if isinstance(fit, WaldTests):
        check_choice("test", test or "F", ["F"])
        return _wald_anova([fit, *others])
    for other in (fit, *others):
        check_fit(other)
        _check_same_data(fit, other)
        test = choose_test(other, test)
    fits = sorted([fit, *others], key=lambda other: other.rank)
    labels = [other.formula for other in fits[1:]] if others else list(fit.design.term_columns)
    leading_terms = [labels[:count] for count in range(len(labels) + 1)]
    largest = fits[-1]
    if not _has_deviance_tests(largest):
        if not others:
            fits = [refit(fit, fit.design.subset(terms)) for terms in leading_terms[:-1]] + [fit]
        return _compare_penalized(labels, pairwise(fits))
    for small, large in pairwise(fits):
        _check_nested(small, large)
    if others:
        deviance, rank = deviances_and_ranks(other.optimum for other in fits)
    else:
        deviance, rank = _submodels(largest, leading_terms)
    df = np.diff(rank)
    with np.errstate(all="ignore"):
        statistic = np.where(df > 0, -np.diff(deviance) / largest.scale, np.nan)
        if test == "F":
            statistic /= df
    p = f_p(statistic, df, largest.df_resid) if test == "F" else chi_square_p(statistic, df)
    df_resid = (fit.nobs - rank[1:]).astype(int)
    columns = {"df": df.astype(int), "df_resid": df_resid, "deviance": deviance[1:], "statistic": statistic, "p": p}
    return _table(labels, columns)
