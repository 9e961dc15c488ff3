"""What the adapters share, and the record of a class that has no adapter."""

from copy import copy
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from covadjust.arrays import Floats
from covadjust.ports.records import FitRecord, HypothesisTest, Several, Variant

_MOST_FRAME_CELLS = 2_000_000  # of the data that a fit takes along for diagnosis
# The names under which libraries keep estimates and their errors.
_MEMBERS = (("params", "bse"), ("params", "std_errors"), ("coef", "se"), ("params_", "standard_errors_"))


def floats(values: Any) -> Floats:
    """A flat copy."""
    return np.array(values, dtype=float).ravel()


def plain_table(frame: Any) -> pd.DataFrame:
    """A pandas or polars table, without columns of objects such as fits."""
    if not isinstance(frame, pd.DataFrame):
        frame = pd.DataFrame({name: frame[name].to_numpy() for name in frame.columns})
    objects = np.flatnonzero(frame.dtypes.to_numpy() == np.dtype(object))
    odd = [j for j in objects if pd.api.types.infer_dtype(frame.iloc[:, j]) == "mixed"]
    return pd.DataFrame(frame.iloc[:, np.delete(np.arange(frame.shape[1]), odd)] if odd else frame)


def frames_of(frame: Any) -> list[pd.DataFrame]:
    """A fit's data, if it is a table of moderate size."""
    is_usable = isinstance(frame, pd.DataFrame) and frame.size <= _MOST_FRAME_CELLS
    return [plain_table(frame)] if is_usable else []


def estimates(labels: Any, estimate: Any, se: Any) -> FitRecord:
    """Contrasts, marginal effects and the like: rows that stand each on its own."""
    values = floats(estimate)
    names = [str(k + 1) for k in range(len(values))] if labels is None else [str(label) for label in labels]
    return FitRecord(names, values, None if se is None else floats(se), method="estimates")


def several_tests(labels: Any, p: Any, statistic: Any = None) -> Several:
    """A table of tests. Rows with no p-value, such as the residuals', are not tests."""
    values = floats(p)
    statistics = [None] * len(values) if statistic is None else floats(statistic).tolist()
    rows = zip(labels, values.tolist(), statistics, strict=True)
    return Several(HypothesisTest(f"test of {label}", own, size) for label, own, size in rows if not np.isnan(own))


def _given(record: Any, r_record: Any) -> Any:
    return record


def other_errors(model: FitRecord, cause: str, change: str, se: Any) -> Variant:
    """The same estimates with other standard errors."""
    changed = replace(model, se=floats(se), rows=None, frames=[], variants=[])
    return Variant(cause, change, partial(_given, changed))


def already_made(cause: str, change: str, record: Any) -> Variant:
    """A variant that needs no further work."""
    return Variant(cause, change, partial(_given, record))


def from_unknown(value: Any) -> Any:
    """Its estimates and errors, or its p-value. Nothing is assumed of its family."""
    if isinstance(value, pd.DataFrame | pd.Series):
        return None
    if hasattr(type(value), "to_list") and hasattr(value, "all_fitted_models"):  # several fits of pyfixest
        return Several(from_unknown(fit) for fit in value.to_list())
    members = set(dir(value))
    for pair in _MEMBERS:
        if members.issuperset(pair):
            own = copy(value)  # reading a member may fill a cache
            members_of_pair = [getattr(own, name) for name in pair]
            coef, se = (member() if callable(member) else member for member in members_of_pair)
            model = estimates(getattr(coef, "index", None), coef, se)
            nobs = getattr(own, "nobs", getattr(own, "_N", 0))
            formula = getattr(getattr(own, "model", None), "formula", None) or getattr(own, "_fml", "")
            return replace(model, method="", nobs=int(nobs), formula=str(formula))
    if {"pvalue", "statistic"} <= members and np.size(value.pvalue) == 1:
        return HypothesisTest(type(value).__name__, floats(value.pvalue)[0], floats(value.statistic)[0])
    return None
