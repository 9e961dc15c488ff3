"""Python's objects in the common forms. No library is imported to recognise its results."""

import contextlib
import types
from collections.abc import Callable, Mapping
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from covadjust.errors import ConvergenceError, InputError
from covadjust.ports.objects import Aggregates, Draws, Model, Parts, Rows, Skipped, Variables, WithFaults

_REGISTERED: dict[type, Callable[[Any], Any]] = {}
_LINKS = {"inversepower": "inverse", "inverse_power": "inverse", "cauchy": "cauchit"}
_DISCRETE = {"Logit": ("binomial", "logit"), "Probit": ("binomial", "probit"), "Poisson": ("poisson", "log")}
_SKLEARN = {
    "LogisticRegression": ("binomial", "logit"),
    "PoissonRegressor": ("poisson", "log"),
    "GammaRegressor": ("Gamma", "log"),
}
TRAINING_DATA = "_covadjust_training_data"  # where the script runner leaves what a scikit-learn model was fitted to
_MAX_DEPTH = 20
_BACPRIOR_CUTOFF = 1e-4


def register(kind: type, converter: Callable[[Any], Any]) -> None:
    """Teach `compare` a class: `converter(object)` returns numbers, tables, a dict of them, or a known result.

    >>> import fractions, covadjust as ca
    >>> ca.register(fractions.Fraction, float)
    >>> ca.compare(0.75, fractions.Fraction(3, 4)).ok
    True
    """
    if not (isinstance(kind, type) and callable(converter)):
        raise InputError("register takes a class and a function, as in register(Fraction, float).")
    _REGISTERED[kind] = converter


def _from_bac(result: Any) -> WithFaults:
    """With what BACprior.lm would give, if the models are linear and few enough for it to keep them all."""
    from covadjust.averaging.exact import exact_posteriors
    from covadjust.averaging.spaces import Spaces

    table = result.tidy().set_axis([f"omega {posterior.omega:g}" for posterior in result.posteriors])
    layout = result.layout
    if layout.study.family != "gaussian" or layout.study.exposure.levels or not 1 < len(layout.candidates) <= 16:
        return WithFaults(table, {})
    spaces = Spaces(replace(layout, sizes=(1, len(layout.candidates))))
    rows = []
    for posterior in exact_posteriors(spaces, [posterior.omega for posterior in result.posteriors], with_models=True):
        models: Any = posterior.outcome
        (effect, variance), weights = models.effects, models.probability * (models.probability > _BACPRIOR_CUTOFF)
        mean = weights @ effect
        rows.append([posterior.estimate, posterior.se, mean, np.sqrt(weights @ (variance + effect**2) - mean**2)])
    faults = zip(("bacprior-null-models", "bacprior-cutoff"), np.hsplit(np.array(rows), 2), strict=True)
    return WithFaults(table, {name: pd.DataFrame(values, table.index, ["estimate", "se"]) for name, values in faults})


def _from_ours(result: Any) -> Any:
    name = type(result).__name__
    if hasattr(result, "solution"):
        design, response = result.design, result.response
        model = Model(
            list(design.names),
            result.params.to_numpy(),
            result.bse.to_numpy(),
            method=result.model,
            family=result.family.name,
            link=result.family.link,
            rows=Rows.of(design.matrix, response.y, response.weights, design.offset),
            frames=[_table(design.table.frame)] if design.table else [],
        )
        if result.model != "glm" and result.nobs * result.rank**3 < 1e10:
            with contextlib.suppress(ConvergenceError):  # the rest can still be compared
                model.lower, model.upper = result.conf_int().to_numpy().T
        return model
    if name == "Selection":
        return _from_ours(result.fit)
    if name == "Bootstrap":
        return Draws(result.estimates, result.draws)
    if name == "OmegaChoice":
        return Parts(best=result.best, criterion=result.criterion)
    return _from_bac(result) if name in ("Bac", "BacGrid") else result.tidy()


def _from_statsmodels(result: Any) -> Model:
    model = result.model
    family, link = _DISCRETE.get(type(model).__name__, ("gaussian", "identity"))
    weights = model.weights if type(model).__name__ == "WLS" else None  # others keep weights=, but ignore it
    if hasattr(model, "family") and hasattr(model, "var_weights"):
        family, link = (type(part).__name__.lower() for part in (model.family, model.family.link))
        family, link = family.replace("gamma", "Gamma"), _LINKS.get(link, link)
        weights = model.var_weights * model.freq_weights * getattr(model, "n_trials", 1)
        family = f"quasi{family}" if family in ("binomial", "poisson") and result.scale != 1 else family
    shifts = [shift for name in ("offset", "exposure") if (shift := getattr(model, name, None)) is not None]
    frame = getattr(model.data, "frame", None)
    return Model(
        list(model.exog_names),
        np.asarray(result.params, dtype=float),
        np.asarray(result.bse, dtype=float),
        method="glm",
        family=family,
        link=link,
        rows=Rows.of(model.exog, model.endog, weights, sum(shifts)),
        frames=[frame] if isinstance(frame, pd.DataFrame) else [],
    )


def _from_sklearn(model: Any) -> Model | Skipped:
    slopes, name = np.ravel(model.coef_), type(model).__name__
    if len(slopes) != model.n_features_in_:
        return Skipped("it has several outcomes or classes")
    constant = int(model.fit_intercept)
    names = getattr(model, "feature_names_in_", [f"x{j + 1}" for j in range(len(slopes))])
    rows, ridge = None, float(getattr(model, "alpha", 0.0))
    if hasattr(model, TRAINING_DATA):
        x, y, w = getattr(model, TRAINING_DATA)
        x, y = np.asarray(x.toarray() if hasattr(x, "toarray") else x, dtype=float), np.asarray(y)
        rows = Rows.of(
            np.hstack([np.ones((len(x), constant)), x]), y == model.classes_[1] if hasattr(model, "classes_") else y, w
        )
        ridge *= rows.w.sum() if name.endswith("Regressor") else 1
    if hasattr(model, "C"):
        ridge = 0.0 if getattr(model, "penalty", "l2") is None else 1 / model.C
    family, link = ("binomial", "logit") if "Logistic" in name else _SKLEARN.get(name, ("gaussian", "identity"))
    coef = np.concatenate([np.ravel(model.intercept_)[:constant], slopes])
    method = "firth" if "Firth" in name else "glm"
    return Model(
        ["(Intercept)"] * constant + list(names), coef, method=method, family=family, link=link, ridge=ridge, rows=rows
    )


def _table(frame: Any) -> pd.DataFrame:
    if not isinstance(frame, pd.DataFrame):
        return pd.DataFrame({name: frame[name].to_numpy() for name in frame.columns})
    plain = [column.dtype != object or pd.api.types.infer_dtype(column) != "mixed" for _, column in frame.items()]
    return pd.DataFrame(frame.loc[:, plain])


def _convert(value: Any, depth: int) -> Any:
    for kind, converter in _REGISTERED.items():
        if isinstance(value, kind):
            return _convert(converter(value), depth + 1)
    package = type(value).__module__.partition(".")[0]
    if isinstance(value, Model | Draws | Parts | Aggregates | Skipped):
        return value
    if isinstance(value, Real | np.bool_):
        return float(value)
    if isinstance(value, str | pd.Series | pd.Categorical):
        return value
    if isinstance(value, pd.DataFrame) or hasattr(value, "get_column"):
        return _table(value)
    if package == "covadjust" and hasattr(value, "tidy"):
        return _from_ours(value)
    if package == "statsmodels" and hasattr(value, "params") and hasattr(value, "bse"):
        return _from_statsmodels(value)
    if hasattr(value, "coef_") and hasattr(value, "n_features_in_"):
        return _from_sklearn(value)
    if hasattr(value, "pvalue") and hasattr(value, "statistic"):  # SciPy's tests
        parts = {"statistic": "statistic", "pvalue": "p", "df": "df", "dof": "df"}
        return Parts({name: getattr(value, own) for own, name in parts.items() if hasattr(value, own)})
    if isinstance(value, Mapping) and depth < _MAX_DEPTH:
        return {str(key): _convert(item, depth + 1) for key, item in value.items()}
    if isinstance(value, list | tuple | range) and depth < _MAX_DEPTH:
        items = [item if item is None else _convert(item, depth + 1) for item in value]
        if all(item is None or isinstance(item, float | str) for item in items):
            return pd.Series(items)
        shapes = {np.shape(item) if isinstance(item, np.ndarray | pd.Series) else None for item in items}
        return np.array(items) if len(shapes) == 1 and None not in shapes else items
    if hasattr(value, "__array__") and (array := np.asarray(value)).dtype.kind in "iufbUOM":
        array = np.atleast_1d(array)
        return array if array.dtype.kind != "O" else pd.Series(array.ravel()).map(str, na_action="ignore")
    return Skipped(f"no converter for the class '{type(value).__name__}'")


def from_python(value: Any) -> Any:
    """One object. A failure to convert it is a `Skipped` that says so."""
    try:
        return _convert(value, 0)
    except Exception as error:  # any library's lazy attribute may raise anything
        return Skipped(f"converting the class '{type(value).__name__}' failed: {error}")


def namespace(scope: Mapping[str, Any]) -> Variables:
    """A script's variables, without its modules, functions and private names."""
    ignored = (types.ModuleType, type, types.NoneType)
    return Variables(
        {
            name: from_python(value)
            for name, value in scope.items()
            if not (name.startswith("_") or isinstance(value, ignored) or callable(value))
        }
    )
