"""Pooling against `mice::pool` on the same sets, and our imputations against mice's."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import pandas as pd

from covadjust.imputation.given import imputed_sets
from covadjust.imputation.impute import impute
from covadjust.models.generalized import glm
from covadjust.models.nested import anova
from covadjust.models.survival.cox import cox
from covadjust.parity.case import Case
from covadjust.parity.cases.surveys import FULL
from covadjust.parity.monte_carlo import BATCHES, by_z
from covadjust.study.survey import survey

_SCRIPTS = ("model.R", "glm.R", "survey.R", "imputation.R")
_POOLED: dict[str, dict[str, Any]] = {
    "gaussian": {"formula": "y_seen ~ a * bmi + group", "smaller": "y_seen ~ a * bmi"},
    "binomial": {"formula": "event_seen ~ a + log(bmi) + group", "family": "binomial", "smaller": "event_seen ~ a"},
    "cox": {"formula": "Surv(time, died) ~ a + bmi + group", "model": "cox"},
    "survey": {"formula": "y_seen ~ a + bmi", "model": "survey", "design": FULL},
}


def _pool(
    data: Any, formula: str, model: str = "glm", smaller: str | None = None, design: Any = None, **options: Any
) -> dict[str, Any]:
    sets = imputed_sets(data) if design is None else survey(imputed_sets(data), **design)
    fit_to: Any = partial(cox if model == "cox" else glm, data=sets, **options)
    fit = fit_to(formula)
    pooling = fit.pooling().drop(columns="monte_carlo_error").rename(columns={"df": "pooled_df"})
    found = dict(fit.tidy().items()) | dict(pooling.items())
    if smaller is not None:
        found["test"] = dict(anova(fit_to(smaller), fit).iloc[0].rename({"df_resid": "denominator"}))
    return found


def _statistics(data: pd.DataFrame, completed: pd.DataFrame) -> dict[str, float]:
    bmi, y, event, group = (completed.loc[data[name].isna(), name] for name in ("bmi", "y_seen", "event_seen", "group"))
    found = {"bmi_mean": bmi.mean(), "bmi_sd": bmi.std(), "y": y.mean(), "y_sd": y.std(), "event": event.mean()}
    found |= {level: (group == level).mean() for level in "bc"}
    fit = glm("y_seen ~ a + bmi + group + event_seen", completed)
    return found | dict(fit.params.rename({"event_seen": "event_seen1"}))


def _draws(data: Any, columns: list[str], m: int, iterations: int) -> dict[str, pd.Series]:
    data = data.assign(group=data["group"].mask(data["age"] % 6 == 0))[columns]
    sets = impute(data, m, iterations, seed=1)
    statistics = pd.DataFrame([_statistics(data, sets.complete(k)) for k in range(m)])
    return {"value": statistics.mean(), "error": statistics.sem()}


def cases() -> Iterator[Case]:
    """Each kind of fit, then the imputations themselves."""
    for name, model in _POOLED.items():
        packages = ("mice", "survey") if "design" in model else ("mice", "mitml")
        yield Case(f"imputation/pool-{name}", _SCRIPTS, "mice_pool", _pool, "data/sampled_mice", model, packages)
    run = {"columns": ["age", "group", "x", "bmi", "a", "y_seen", "event_seen"], "m": BATCHES, "iterations": 3}
    yield Case("imputation/draws", _SCRIPTS, "mice_draws", _draws, "data/sampled", run, ("mice",), judge=by_z)
