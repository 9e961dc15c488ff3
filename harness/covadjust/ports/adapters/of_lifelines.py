"""lifelines' fits, curves and tests."""

from typing import Any

import numpy as np
import pandas as pd

from covadjust.ports.adapters.general import floats, frames_of, several_tests
from covadjust.ports.adapters.proportional_hazards import other_ties
from covadjust.ports.capture.hooks import WatchedCall
from covadjust.ports.records import CurveRecord, FitRecord, HypothesisTest, Rows


def _add_rows(record: FitRecord, fit: Any, data: pd.DataFrame) -> None:
    x = fit.regressors.transform_df(data)["beta_"][record.names]
    event = data[fit.event_col] if fit.event_col else 1
    record.rows = Rows.of(x, event, data[fit.weights_col] if fit.weights_col else None)
    record.frames = frames_of(data)
    if fit.entry_col is None:
        strata = data.groupby(fit.strata).ngroup() if fit.strata else None
        record.variants.append(other_ties(record.rows, data[fit.duration_col], strata, "efron"))


def _cox(fit: Any, call: WatchedCall | None, rows: bool) -> FitRecord:
    record = FitRecord(
        [str(name) for name in fit.params_.index],
        floats(fit.params_),
        floats(fit.standard_errors_),
        method="cox",
        nobs=fit._n_examples,
        loglik=float(fit.log_likelihood_),
    )
    if rows and call and type(fit).__name__ == "CoxPHFitter":
        _add_rows(record, fit, call.arguments[1] if len(call.arguments) > 1 else call.options["df"])
    return record


def _test(result: Any, call: WatchedCall | None) -> Any:
    if np.size(result.p_value) > 1 or "logrank" not in str(result.test_name):
        return several_tests(result.summary.index, result.summary["p"], result.summary["test_statistic"])
    test = HypothesisTest("Log-rank test", float(result.p_value), float(result.test_statistic))
    test.df = floats(result.degrees_of_freedom)
    return test


def from_lifelines(value: Any, call: WatchedCall | None, rows: bool) -> Any:
    """None for what is neither a fitted model nor a test."""
    name = type(value).__name__
    if name == "StatisticalResult":
        return _test(value, call)
    if name == "KaplanMeierFitter" and hasattr(value, "event_table"):
        table = value.event_table
        at_times = value.survival_function_.iloc[:, 0].reindex(table.index)
        return CurveRecord.of(str(value.label), table.index, at_times, table["at_risk"], table["observed"], "log-log")
    if name in ("CoxPHFitter", "CoxTimeVaryingFitter") and hasattr(value, "params_"):
        return _cox(value, call, rows)
    return None
