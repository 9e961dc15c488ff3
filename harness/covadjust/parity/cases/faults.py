"""The named differences: faults of R that we do not reproduce."""

from collections.abc import Callable, Iterator
from typing import Any

import pandas as pd

from covadjust.models.generalized import glm
from covadjust.models.nested import drop1
from covadjust.models.penalized import firth, flac, flic
from covadjust.parity.case import Case
from covadjust.rbridge.tolerances import P_VALUE

_SCRIPTS = ("model.R", "glm.R", "logistf.R", "direct.R", "faults.R")
_TINY_COLUMNS = " + ".join(f"I(sin({k} * x + age) / 1e4)" for k in range(1, 16))
_HUGE_COLUMNS = " + ".join(f"I(sin({k} * x + age) * 1e15)" for k in range(1, 12))


def _of(fitter: Callable[..., Any], read: Callable[..., Any], **fixed: Any) -> Callable[..., Any]:
    """Fit, then `read(fit, data, column)`."""

    def python(data: pd.DataFrame, column: int = 1, quantity: str = "", **model: Any) -> object:
        return read(fitter(data=data, **model, **fixed), data, column - 1)

    return python


def _coef(fit: Any, *_: Any) -> Any:
    return fit.params


def _se(fit: Any, *_: Any) -> Any:
    return fit.bse


def _llf(fit: Any, *_: Any) -> Any:
    return fit.llf


def _p(fit: Any, _: Any, j: int) -> Any:
    return fit.pvalues.iloc[j]


def _upper(fit: Any, _: Any, j: int) -> Any:
    return fit.conf_int()["upper"].iloc[j]


def _predict(fit: Any, data: pd.DataFrame, _: int) -> Any:
    return fit.predict(data.head())


def _zero_weight(data: pd.DataFrame, **model: Any) -> dict[str, float]:
    fit = glm(data=data, weights=data["w"] - 1, **model)
    return {"loglik": fit.llf, "bic": fit.bic}


def _robust_se(data: pd.DataFrame, formula: str, type: str, cluster: str | None = None) -> pd.Series:
    return glm(formula, data).robust(type, cluster).bse


def _fault(name: str, what: str, function: str, python: Callable[..., Any], data: str, **arguments: Any) -> Case:
    fixture = "data/mixed" if data == "mixed" else f"cases/{data}/data"
    is_p = function.endswith("_p") or arguments.get("quantity") == "p"
    tolerances = {"": P_VALUE} if is_p else {}
    packages = ("logistf", "sandwich") if python is _robust_se else ("logistf",)
    return Case(f"difference/{name}", _SCRIPTS, function, python, fixture, arguments, packages, tolerances, what)


# fmt: off
def _glm() -> Iterator[Case]:
    binomial = {"family": "binomial"}
    yield _fault("glm-covariance-behind", "glm's covariance is one iterate behind its estimate",
                 "glm_covariance_behind", _of(glm, _se, **binomial), "mixed", formula="rare ~ x + a")
    yield _fault("glm-tight-epsilon", "A tight epsilon makes glm keep an aliased column",
                 "glm_tight_epsilon", _of(glm, _coef, **binomial), "mixed", formula="event ~ x + z + I(x - 3 * z)")
    yield _fault("glm-confint", "confint() interpolates the profile, so its limits are near the roots only",
                 "glm_confint", _of(glm, lambda fit, *_: fit.conf_int()["upper"], **binomial), "mixed",
                 formula="rare ~ x + a")
    yield _fault("glm-zero-weight-gaussian", "A weight of zero makes the Gaussian log-likelihood minus infinity",
                 "glm_zero_weight", _zero_weight, "mixed", formula="y ~ x", family="gaussian")
    yield _fault("glm-zero-weight-bic", "BIC() counts rows of weight zero, though nobs() does not",
                 "glm_zero_weight", _zero_weight, "mixed", formula="count ~ x", family="poisson")
    yield _fault("glm-fractional-weights", "logLik() rounds binomial weights, so it is 0 if they sum to 1",
                 "glm_fractional_weights", _of(glm, _llf, **binomial), "mixed", formula="event ~ x + a", weights="ipw")
    yield _fault("robust-one-cluster", "vcovCL() gives errors to coefficients that rest on one cluster",
                 "glm_no_robust_error", _robust_se, "mixed", formula="y ~ x + g", type="HC0", cluster="g")
    yield _fault("robust-one-row", "vcovHC() gives an error to a level of one row",
                 "glm_no_robust_error", _robust_se, "mixed", formula="y ~ z + I(x == max(x))", type="HC1")
    yield _fault("formula-state", "predict() works out mean(x), cut(x, 3) and the like afresh on new data",
                 "formula_state", _of(glm, _predict), "mixed", formula="y ~ I(x - mean(x)) + I(scale(z)^2)")


def _logistf() -> Iterator[Case]:
    coef = _of(firth, _coef)
    simple = {"formula": "y ~ x"}
    yield _fault("firth-probability-one", "logistf stops as soon as a fitted probability rounds to 1",
                 "firth_coef", coef, "firth-probability-one", **simple)
    yield _fault("firth-lower-maximum", "logistf returns a lower local maximum",
                 "firth_coef", coef, "firth-two-maxima", **simple)
    yield _fault("firth-started-high", "Started at the higher maximum, logistf reports a wrong log-likelihood",
                 "firth_started_high", _of(firth, _llf), "firth-two-maxima", **simple)
    yield _fault("firth-profile-branch", "The profile follows a lower branch, so the interval is too short",
                 "firth_upper", _of(firth, _upper), "firth-profile-branch", formula="y ~ x + z + a", column=2)
    yield _fault("firth-separated-limits", "Under separation the outer profile limit falls short",
                 "firth_upper", _of(firth, _upper), "firth-separated-ci", column=2, **simple)
    yield _fault("firth-step-cap", "By default no coefficient can pass 130, which an uncentred year needs",
                 "firth_default_coef", coef, "firth-calendar-year", formula="y ~ year")
    yield _fault("firth-small-units", "The same cap stops the slope of a covariate in small units",
                 "firth_default_coef", coef, "mixed", formula="event ~ I(x / 10000)")
    yield _fault("firth-unchecked-p", "The restricted fits behind p-values are never checked for convergence",
                 "firth_unchecked_p", _of(firth, _p), "mixed", formula="event ~ I(x + 600) + I(z + 600)", column=2)
    yield _fault("firth-tiny-p", "A p-value under 1e-16 is rounded to zero",
                 "firth_p", _of(firth, _p), "firth-tiny-p", formula="y ~ x + z", column=2)
    yield _fault("firth-fractional-outcome", "An outcome between 0 and 1 is truncated to an integer",
                 "firth_coef", coef, "firth-fractional-response", weights="m", **simple)
    yield _fault("firth-intercept-only", "An intercept-only model gets the limits (0, 0) and p = 0",
                 "firth_upper", _of(firth, _upper), "mixed", formula="event ~ 1", column=1)
    yield _fault("firth-null-no-intercept", "Without an intercept, the null model leaves the first column free",
                 "firth_null", _of(firth, lambda fit, *_: fit.llnull), "mixed", formula="event ~ 0 + x + a")
    yield _fault("firth-predict-offset", "predict() leaves the offset out for new data",
                 "firth_predict_offset", _of(firth, _predict), "mixed", formula="event ~ x + offset(o)")
    yield _fault("firth-predict-limits", "Limits for a probability add a standard error on the logit scale",
                 "firth_predict_limits", _of(firth, lambda fit, data, _: fit.predict(data.head(), alpha=0.05)["upper"]),
                 "mixed", formula="event ~ x + a")
    yield _fault("firth-predict-text", "predict() fails on new text data that lack a level",
                 "firth_predict_text", _of(firth, lambda fit, data, _: fit.predict(data.head(1), "link")),
                 "mixed", formula="event ~ x + g")
    yield _fault("firth-aic-sign", "extractAIC() has the wrong sign, so the better model scores worse",
                 "firth_aic", _of(firth, lambda fit, *_: fit.aic), "mixed", formula="event ~ x + a")
    yield _fault("firth-small-determinant", "A log determinant under -200 is called singular",
                 "firth_coef", coef, "mixed", formula=f"event ~ {_TINY_COLUMNS}")
    yield _fault("firth-counts", "A cbind() outcome fails",
                 "firth_counts", coef, "mixed", formula="cbind(s, f) ~ x")
    yield _fault("firth-dot-weights", "logistftest() is wrong for a weighted fit written with a dot",
                 "firth_dot_p", _of(firth, _p, weights="w"), "firth-weights-offset", formula="y ~ x + a", column=2)
    yield _fault("firth-drop1-ordered", "drop1() fails on an ordered factor of five levels",
                 "firth_drop1_ordered", _of(firth, lambda fit, *_: drop1(fit)["statistic"]), "mixed",
                 formula="rare ~ x + grade")
    yield _fault("firth-aliased", "An aliased column gives a bare Cholesky error that does not name it",
                 "firth_obscure_error", coef, "firth-aliased", formula="y ~ x + a + a_copy")
    yield _fault("firth-one-two", "An outcome coded 1 and 2 gives the same bare error",
                 "firth_obscure_error", coef, "response-one-two", formula="status ~ x")


def _corrections() -> Iterator[Case]:
    plain = {"formula": "y ~ x + a"}
    shifted = {"formula": "y ~ x + a + offset(o)"}
    weighted = {"formula": "event ~ x + a", "weights": "w"}
    yield _fault("flic-variance", "flic() weights its covariance by p, not p(1 - p)",
                 "flic_quantity", _of(flic, _se), "flic-variance", quantity="se", **plain)
    yield _fault("flic-offset-twice", "flic() counts the offset twice",
                 "flic_quantity", _of(flic, _coef), "flic-offset", quantity="coef", **shifted)
    yield _fault("flic-predict-offset", "flic()'s predictions leave the offset out",
                 "flic_mean_prediction", _of(flic, lambda fit, *_: fit.predict().mean()), "flic-offset", **shifted)
    yield _fault("flic-weights", "flic() leaves weights out of its log-likelihood, errors and limits",
                 "flic_quantity", _of(flic, _llf), "mixed", quantity="loglik", **weighted)
    yield _fault("flic-option-weights", "logistf(flic = TRUE) ignores weights in the intercept",
                 "flic_option_weights", _of(flic, _coef), "mixed", **weighted)
    yield _fault("flic-option-missing", "logistf(flic = TRUE) fails on missing values",
                 "flic_option_missing", _of(flic, _coef), "mixed", formula="event ~ gappy + a")
    yield _fault("flic-intercept-p", "flic()'s p-value for the intercept contradicts its own interval",
                 "flic_quantity", _of(flic, _p), "flic-variance", quantity="p", **plain)
    yield _fault("flic-alpha", "flic() and flac() ignore the fit's alpha",
                 "flic_alpha", _of(flic, lambda fit, *_: fit.conf_int(0.2)["lower"].iloc[0]), "flic-variance", **plain)
    yield _fault("flic-no-intercept", "Without an intercept, flic() overwrites the first slope",
                 "flic_undefined", _of(flic, _coef), "flic-no-intercept", formula="y ~ 0 + x + a")
    yield _fault("flic-no-events", "With no events, flic() returns a finite intercept",
                 "flic_undefined", _of(flic, _coef), "flic-no-events", formula="y ~ a")
    yield _fault("flic-overflow", "flic() overflows or fails on many covariates in large units",
                 "flic_quantity", _of(flic, _llf), "mixed", quantity="loglik", formula=f"event ~ {_HUGE_COLUMNS}")
    yield _fault("flic-dot", "flic() fails on a fit written with a dot",
                 "flic_quantity", _of(flic, _coef), "flic-variance", quantity="coef", formula="y ~ .")
    yield _fault("flac-probability-one", "flac() stops early when a fitted probability rounds to 1",
                 "flac_probability_one", _of(flac, _coef), "firth-probability-one", formula="y ~ x + sin(9 * x)")
    yield _fault("flac-offset", "flac() drops the offset from the stacked fit",
                 "flac_coef", _of(flac, _coef), "flac-offset", **shifted)
    yield _fault("flac-no-intercept", "Without an intercept, flac() labels one as the first slope",
                 "flac_coef", _of(flac, _coef), "mixed", formula="event ~ 0 + x + a + z")
    yield _fault("flac-one-predictor", "flac() fails with one predictor",
                 "flac_coef", _of(flac, _coef), "flac-one-predictor", formula="y ~ x")
    yield _fault("flac-factor-outcome", "flac() fails with a factor as the outcome",
                 "flac_coef", _of(flac, _coef), "mixed", formula="answer ~ x + a")
# fmt: on


def cases() -> Iterator[Case]:
    """One case a fault."""
    yield from _glm()
    yield from _logistf()
    yield from _corrections()
