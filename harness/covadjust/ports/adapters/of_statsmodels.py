"""statsmodels' fits and tests."""

from copy import copy
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from covadjust.ports.adapters.general import estimates, floats, frames_of, other_errors, several_tests
from covadjust.ports.adapters.proportional_hazards import other_ties
from covadjust.ports.capture.hooks import WatchedCall
from covadjust.ports.records import CurveRecord, FitRecord, HypothesisTest, Rows, Several, Variant

_LINKS = {"inversepower": "inverse", "inverse_power": "inverse", "cauchy": "cauchit"}
_FAMILIES = {"gamma": "Gamma", "inversegaussian": "inverse.gaussian", "negativebinomial": "negative binomial"}
_FIXED_FAMILY = {
    "OLS": ("gaussian", "identity"),
    "WLS": ("gaussian", "identity"),
    "Logit": ("binomial", "logit"),
    "Probit": ("binomial", "probit"),
    "Poisson": ("poisson", "log"),
}
_CORRELATIONS = {"independence": "Independence", "exchangeable": "Exchangeable", "ar1": "Autoregressive"}
_TEST_NAMES = {"survdiff": "Log-rank test", "ttest_ind": "t-test"}
_EXPECTED = "with the expected information, which R uses, in place of the observed"


def _base(result: Any, count: int | None = None) -> FitRecord:
    """The first `count` parameters."""
    model = result.model
    coef = floats(result.params)[:count]
    names = [str(name) for name in model.exog_names or []][: len(coef)]
    if len(names) != len(coef):
        names = [f"x{j + 1}" for j in range(len(coef))]
    formula = getattr(model, "formula", None)
    return FitRecord(
        names,
        coef,
        floats(result.bse)[:count] if hasattr(type(result), "bse") else None,
        formula=formula if isinstance(formula, str) else f"{model.endog_names} ~",
        nobs=len(model.endog),
        df=_degrees_of_freedom(result),
    )


def _degrees_of_freedom(result: Any) -> float | None:
    use_t = getattr(result, "use_t", None)
    if use_t is None:
        return None
    return float(getattr(result, "df_resid_inference", result.df_resid)) if use_t else np.inf


def _add_rows(record: FitRecord, model: Any, y: Any, weights: Any = None) -> None:
    shifts = [getattr(model, name, None) for name in ("offset", "exposure")]
    record.rows = Rows.of(model.exog, y, weights, sum(shift for shift in shifts if shift is not None))
    record.nobs = len(record.rows.y)
    record.frames = frames_of(getattr(model.data, "frame", None))


def _family(model: Any) -> tuple[str, str]:
    family = type(model.family).__name__.lower()
    link = type(model.family.link).__name__.lower()
    return _FAMILIES.get(family, family), _LINKS.get(link, link)


def _inverse_information(x: Any, weights: Any) -> Any:
    return np.sqrt(np.linalg.pinv(x.T * weights @ x).diagonal())


def _glm(result: Any, rows: bool) -> FitRecord:
    model = result.model
    name = type(model).__name__
    record = _base(result)
    record.method = "glm"
    weights = model.weights if name == "WLS" else None  # the others keep weights=, but ignore it
    if name == "GLM":
        record.family, record.link = _family(model)
        weights = model.var_weights * model.freq_weights * getattr(model, "n_trials", 1)
        if record.family in ("binomial", "poisson") and result.scale != 1:
            record.family = f"quasi{record.family}"
    else:
        record.family, record.link = _FIXED_FAMILY[name]
    record.options = {"covariance": getattr(result, "cov_type", ""), "clusters": getattr(result, "n_groups", 0)}
    if rows:
        _add_rows(record, model, model.endog, weights)
    if rows and name == "Probit":
        eta = model.exog @ record.coef
        information = model.pdf(eta) ** 2 / (model.cdf(eta) * model.cdf(-eta))
        se = _inverse_information(model.exog, information)
        record.variants.append(other_errors(record, "observed-information", _EXPECTED, se))
    if record.options["covariance"] not in ("nonrobust", "") and record.se is not None:
        se = np.sqrt(result.scale * np.diagonal(result.normalized_cov_params))
        record.variants.append(other_errors(record, "covariance-type", "with the model's own covariance", se))
    return record


def _negative_binomial(result: Any, rows: bool) -> FitRecord:
    model = result.model
    record = _base(result, model.exog.shape[1])
    record.method, record.family, record.link = "glm", "negative binomial", "log"
    record.nuisance = floats(result.params)[model.exog.shape[1] :]
    record.loglik = float(result.llf)
    if rows:
        _add_rows(record, model, model.endog)
        mean = result.predict()
        se = _inverse_information(model.exog, mean / (1 + record.nuisance.sum() * mean))
        record.variants.append(other_errors(record, "observed-information", _EXPECTED, se))
    return record


def _gee_as_r(rows: Rows, groups: Any, family: Any, r: FitRecord) -> FitRecord | None:
    """geepack's moment estimate of the correlation has no correction for the coefficients."""
    from statsmodels.genmod import cov_struct
    from statsmodels.genmod.generalized_estimating_equations import GEE

    wanted = _CORRELATIONS.get(r.options.get("correlation", ""))
    if wanted is None:
        return None
    structure = getattr(cov_struct, wanted)(**({"grid": True} if wanted == "Autoregressive" else {}))
    weights = rows.w if np.ptp(rows.w) else None
    model = GEE(rows.y, rows.x, groups, family=family, cov_struct=structure, offset=rows.offset, weights=weights)
    return _base(model.fit(ddof_scale=0)._results)


def _gee(result: Any, rows: bool) -> FitRecord:
    model = result.model
    record = _base(result)
    record.method = "gee"
    record.family, record.link = _family(model)
    structure = type(model.cov_struct).__name__
    record.options = {"covariance": result.cov_type, "clusters": model.num_group}
    if result.cov_type != "robust":
        se = np.sqrt(result.cov_robust.diagonal())
        record.variants.append(other_errors(record, "covariance-type", "with the robust covariance", se))
    if rows:
        _add_rows(record, model, model.endog, model.weights)
    if record.rows is not None:
        remake = partial(_gee_as_r, record.rows, np.asarray(model.groups), model.family)
        change = f"with R's working correlation and ddof_scale=0. Its own is {structure}"
        record.variants.append(Variant("working-correlation", change, remake))
    return record


def _conditional_errors(result: Any) -> Any:
    """Given the variances, as lme4 reports them: from the fixed effects' own block of the information."""
    model = result.model
    information = np.zeros((model.k_fe, model.k_fe))
    for x, z in zip(model.exog_li, model.exog_re_li, strict=True):
        spread = np.asarray(result.cov_re) / result.scale
        middle = np.linalg.solve(np.eye(len(spread)) + spread @ z.T @ z, spread)
        information += x.T @ x - x.T @ z @ middle @ z.T @ x
    return np.sqrt(result.scale * np.linalg.inv(information).diagonal())


def _mixed_as_r(y: Any, x: Any, groups: Any, z: Any, own_reml: bool, r: FitRecord) -> FitRecord | None:
    from statsmodels.regression.mixed_linear_model import MixedLM

    if r.options.get("reml", own_reml) == own_reml:
        return None
    result = MixedLM(y, x, groups, z).fit(reml=not own_reml)._results
    record = _mixed(result, rows=False)
    record.se = _conditional_errors(result)
    return record


def _mixed(result: Any, rows: bool) -> FitRecord:
    model = result.model
    record = _base(result, model.k_fe)
    record.method, record.family, record.link = "mixed", "gaussian", "identity"
    record.nuisance = np.sort([*np.diagonal(result.cov_re), *result.vcomp, result.scale])
    record.loglik = float(result.llf)
    if rows:
        _add_rows(record, model, model.endog)
    if rows and not model.k_vc:
        change = "with errors that take the variances as known, as lme4's do"
        record.variants.append(other_errors(record, "observed-information", change, _conditional_errors(result)))
        remake = partial(_mixed_as_r, model.endog, model.exog, np.asarray(model.groups), model.exog_re, model.reml)
        record.variants.append(Variant("reml", f"with reml={not model.reml}", remake))
    return record


def _multinomial(result: Any, rows: bool) -> FitRecord:
    model = result.model
    levels = [model._ynames_map[k] for k in range(1, model.J)]
    names = [f"{level}:{term}" for level in levels for term in model.exog_names]
    coef, se = floats(result.params.T), floats(result.bse.T)
    return FitRecord(names, coef, se, method="multinomial", nobs=len(model.endog), loglik=float(result.llf))


def _ordinal(result: Any, rows: bool) -> FitRecord:
    """statsmodels has the first threshold and the logarithms of the steps to the others. R has the thresholds."""
    record = _base(result)
    first = result.model.k_vars
    steps = np.append(1.0, np.exp(record.coef[first + 1 :]))
    jacobian = np.eye(len(record.coef))
    jacobian[first:, first:] = np.tril(np.tile(steps, (len(steps), 1)))
    record.coef[first:] = record.coef[first] + np.cumsum(steps) - 1
    record.se = np.sqrt((jacobian @ result.cov_params() @ jacobian.T).diagonal())
    record.names[first:] = [name.replace("/", "|") for name in record.names[first:]]
    record.method = "ordinal"
    record.loglik = float(result.llf)
    return record


def _cox(result: Any, rows: bool) -> FitRecord:
    model = result.model
    record = _base(result)
    record.method = "cox"
    if rows:
        _add_rows(record, model, model.status)
    if record.rows is not None and model.entry is None:
        record.variants.append(other_ties(record.rows, model.endog, model.strata, model.ties))
    return record


_FITS = dict.fromkeys([*_FIXED_FAMILY, "GLM"], _glm) | {
    "NegativeBinomial": _negative_binomial,
    "NegativeBinomialP": _negative_binomial,
    "GEE": _gee,
    "MixedLM": _mixed,
    "MNLogit": _multinomial,
    "OrderedModel": _ordinal,
    "PHReg": _cox,
}


def _table_of_tests(table: pd.DataFrame) -> Several | None:
    p = [name for name in table if str(name).lower().startswith(("pr", "pvalue"))]
    statistic = [name for name in table if name in ("F", "F Value", "statistic")]
    if not p:
        return None
    return several_tests(table.index, np.hstack(list(table[p[0]])), np.hstack(list(table[statistic[0]])))


def _others(result: Any, name: str) -> Any:
    match type(result).__name__:
        case "DataFrame":
            return _table_of_tests(result)
        case "WaldTestResults":
            return _table_of_tests(result.table)
        case "AnovaResults":
            return _table_of_tests(result.anova_table)
        case "MultivariateTestResults":
            return Several(test for term in result.results.values() for test in _table_of_tests(term["stat"]) or [])
        case "ContrastResults" if getattr(result, "effect", None) is not None:
            tests = several_tests(range(1, np.size(result.pvalue) + 1), result.pvalue, result.statistic)
            return Several([estimates(None, result.effect, result.sd), *tests])
        case "DiscreteMargins" | "GEEMargins":
            return estimates(result.summary_frame().index, result.margeff, result.margeff_se)
        case "TukeyHSDResults":
            return several_tests(range(1, len(result.pvalues) + 1), result.pvalues)
        case "SurvfuncRight":
            return CurveRecord.of(result.title, result.surv_times, result.surv_prob, result.n_risk, result.n_events)
        case kind if kind.startswith("PredictionResults") and np.size(result.predicted) <= 1000:
            return estimates(None, result.predicted, result.se)
    if name in ("mcnemar", "test_nominal_association") and getattr(result, "df", None) is None:
        return HypothesisTest(name, float(result.pvalue))  # the exact test's statistic is a count
    if isinstance(result, tuple) and name:
        return HypothesisTest(_TEST_NAMES.get(name, name), floats(result[1])[0], floats(result[0])[0])
    return None


def from_statsmodels(value: Any, call: WatchedCall | None, rows: bool) -> Any:
    """None for what is neither a fit nor a test."""
    result = value if isinstance(value, pd.DataFrame) else getattr(value, "_results", value)
    if isinstance(result, pd.DataFrame) or not (hasattr(result, "model") and hasattr(result, "params")):
        return _others(value, call.function.__name__ if call else "")
    # statsmodels caches what is asked of a result. The user's own object must stay as it is.
    result = copy(result)
    result._cache = dict(getattr(result, "_cache", {}))
    adapter = _FITS.get(type(result.model).__name__)
    if adapter is None or not hasattr(type(result), "bse"):
        return _base(result) if hasattr(result.model, "endog") else None
    return adapter(result, rows)
