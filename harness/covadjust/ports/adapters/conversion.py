"""Python's objects as the common records. No library is imported to recognise its results."""

import hashlib
import re
import types
from collections.abc import Callable, Iterator, Mapping
from datetime import date
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from covadjust.errors import InputError
from covadjust.ports.adapters.general import from_unknown, plain_table
from covadjust.ports.adapters.of_covadjust import from_covadjust
from covadjust.ports.adapters.of_lifelines import from_lifelines
from covadjust.ports.adapters.of_scipy import from_scipy
from covadjust.ports.adapters.of_sklearn import from_sklearn
from covadjust.ports.adapters.of_statsmodels import from_statsmodels
from covadjust.ports.capture.hooks import WatchedCall
from covadjust.ports.records import (
    RESULTS,
    Aggregates,
    FitRecord,
    Parts,
    Reference,
    Skipped,
    Variables,
    fingerprint,
    parts_of,
)

# By package: a function of the object, of the call that made it if that is known, and of whether rows are wanted.
_ADAPTERS = {
    "covadjust": from_covadjust,
    "statsmodels": from_statsmodels,
    "scipy": from_scipy,
    "lifelines": from_lifelines,
    "sklearn": from_sklearn,
    "firthmodels": from_sklearn,
}
_REGISTERED: dict[type, Callable[[Any], Any]] = {}
_MOST_DEPTH = 10
_MOST_ITEMS = 1000  # of a list of anything but numbers and text
_MOST_CELLS = 10_000_000  # of a variable
_MOST_PRINTED_CELLS = 10_000
_HAS_NUMBER = re.compile(r"\d|\b(nan|inf|NA|None)\b")
_SINGLE = (Real, np.bool_, str, types.NoneType)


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


def _failure(value: Any, error: Exception) -> Skipped:
    return Skipped(f"converting the class '{type(value).__name__}' failed: {type(error).__name__}: {error}")


def result_of(value: Any, call: WatchedCall | None, rows: bool) -> Any:
    """The record of a fit or a test; None for anything else."""
    module = type(value).__module__ if call is None else call.function.__module__
    adapter = _ADAPTERS.get(module.partition(".")[0])
    try:
        with np.errstate(all="ignore"):
            record = adapter(value, call, rows) if adapter else None
            return from_unknown(value) if record is None else record
    except Exception as error:  # any library's lazy attribute may raise anything
        return _failure(value, error)


def quick_fingerprint(value: Any) -> float | None:
    """The `fingerprint` of the fits that long loops make most, without converting them."""
    inner = getattr(value, "_results", None)
    if type(getattr(inner, "model", None)).__name__ in ("OLS", "WLS", "GLM", "Logit", "Probit", "Poisson", "GEE"):
        return float(np.arcsinh(inner.params).sum())  # type: ignore[union-attr]
    return None


def key_of(record: Any) -> str:
    """What tells a result from all others."""
    models = [part for part in parts_of(record) if isinstance(part, FitRecord)]
    errors = [np.append(model.se, model.df or 0).tobytes() for model in models if model.se is not None]
    formulas = [model.formula for model in models if not model.formula.endswith("~")]  # those that the fit itself holds
    errors += [formula.encode(errors="replace") for formula in formulas]
    return f"{fingerprint(record)!r} {hashlib.sha256(b''.join(errors)).hexdigest()[:16]}"


def _sequence(items: Any, known: set[str] | None, depth: int) -> Any:
    if len(items) > _MOST_CELLS:
        return Skipped("it has too many values")
    if all(isinstance(item, _SINGLE) for item in items):
        return pd.Series(list(items))
    if len(items) > _MOST_ITEMS:
        return Skipped("the list is too long")
    converted = [_convert(item, known, depth + 1) for item in items]
    shapes = {np.shape(item) if isinstance(item, np.ndarray | pd.Series) else None for item in converted}
    return np.array(converted) if len(shapes) == 1 and None not in shapes else converted


def _convert(value: Any, known: set[str] | None, depth: int) -> Any:
    for kind, converter in _REGISTERED.items():
        if isinstance(value, kind):
            return _convert(converter(value), known, depth + 1)
    if value is None or isinstance(value, (*RESULTS, Parts, Aggregates, Skipped, str, date)):
        return value
    if isinstance(value, Real | np.bool_):
        return float(value)
    if type(value).__name__ == "Styler":
        value = value.data
    if isinstance(value, pd.DataFrame) or hasattr(type(value), "get_column"):
        return plain_table(value) if np.prod(value.shape) <= _MOST_CELLS else Skipped("it has too many values")
    if isinstance(value, pd.Categorical):
        return value
    if isinstance(value, pd.Series):
        if value.dtype != object or pd.api.types.infer_dtype(value) != "mixed":
            return value
        value = value.to_dict()
    if not isinstance(value, np.ndarray) and type(value) not in (list, tuple, dict):
        record = result_of(value, None, rows=known is None)
        if record is not None and known is not None and isinstance(record, RESULTS):
            return Reference(key_of(record)) if key_of(record) in known else result_of(value, None, rows=True)
        if record is not None:
            return record
    if isinstance(value, Mapping) and depth < _MOST_DEPTH and len(value) <= _MOST_ITEMS:
        return {str(key): _convert(item, known, depth + 1) for key, item in value.items()}
    if isinstance(value, list | tuple | range) and depth < _MOST_DEPTH:
        return _sequence(value, known, depth)
    if hasattr(type(value), "__array__") and (array := np.asarray(value)).dtype.kind in "iufbUOM":
        if array.size > _MOST_CELLS:
            return Skipped("it has too many values")
        array = np.atleast_1d(array)
        return array if array.dtype.kind != "O" else pd.Series(array.ravel()).map(str, na_action="ignore")
    return Skipped(f"no converter for the class '{type(value).__name__}'")


def from_python(value: Any, known: set[str] | None = None) -> Any:
    """One object. Results whose keys are `known` become references, and a failure is a `Skipped` that says so."""
    try:
        return _convert(value, known, 0)
    except Exception as error:
        return _failure(value, error)


def printed_values(items: tuple[Any, ...]) -> Iterator[Any]:
    """The arguments of one `print`: its text and single numbers as one line, and each small table on its own."""
    words = [str(item) for item in items if isinstance(item, _SINGLE)]
    if any(_HAS_NUMBER.search(word) for word in words):
        yield " ".join(words)[: _MOST_PRINTED_CELLS * 10]
    for item in items:
        shape = getattr(item, "shape", None)
        is_small = isinstance(shape, tuple) and np.prod(shape) <= _MOST_PRINTED_CELLS
        if isinstance(item, _SINGLE) or not (
            is_small or type(item) in (list, tuple, dict) or hasattr(item, "to_latex")
        ):
            continue
        if not isinstance(value := from_python(item, set()), Skipped):
            yield value


def script_variables(scope: Mapping[str, Any], known: set[str] | None) -> Iterator[tuple[str, Any]]:
    """A script's variables, without its modules, functions and private names. A column of fits is one of its own."""
    for name, value in list(scope.items()):
        if not (name.startswith("_") or value is None or isinstance(value, types.ModuleType) or callable(value)):
            yield name, from_python(value, known)
            for heading, column in value.items() if isinstance(value, pd.DataFrame) else ():
                if column.dtype == object and len(column) and result_of(column.iloc[0], None, rows=False) is not None:
                    yield f"{name}${heading}", from_python(column.tolist(), known)


def namespace(scope: Mapping[str, Any]) -> Variables:
    """A dict of Python's values, as if a script had left them."""
    return Variables(script_variables(scope, None)).capture_variables()
