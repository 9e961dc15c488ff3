"""Recognise standard errors and limits by recomputing them in every usual way."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from covadjust.arrays import Floats
from covadjust.errors import CovadjustError
from covadjust.ports.diagnosis.estimates import r_fault
from covadjust.ports.diagnosis.recomputing import refit
from covadjust.ports.findings import AGREES, Finding, explained
from covadjust.ports.records import BootstrapRecord, FitRecord
from covadjust.rbridge.tolerances import relative_errors

_R_SLACK = 1e-3  # R's confint interpolates, and glm's covariance is one iterate behind
_MAX_VALUES = 2500
_FISHER, _FLIC_FAULT = "the inverse Fisher information", "the covariance weighted by p"


@dataclass(frozen=True, eq=False)
class Recipe:
    """Values that one way of computing gives. Only recipes of one `source` and `kind` stand in for each other."""

    source: int
    kind: str  # "errors" or "intervals"
    name: str
    values: Floats

    def error(self, values: Floats) -> float:
        """How far the worst of `values` is from the nearest of these, or of their exponentials."""
        with np.errstate(over="ignore"):
            pools = (np.sort(pool[np.isfinite(pool)]) for pool in (self.values, np.exp(self.values)))
        errors = [np.inf]
        for pool in (pool for pool in pools if pool.size):
            above = np.minimum(np.searchsorted(pool, values), len(pool) - 1)
            floor = 0.1 * np.median(np.abs(values))
            errors.append(np.minimum(*(relative_errors(values, pool[k], floor) for k in (above, above - 1))).max())
        return min(errors)


def _of_model(source: int, model: FitRecord) -> Iterator[Recipe]:
    from scipy.special import ndtri, stdtrit

    if model.method == "gee":  # where clusters are single rows, its errors are a glm's HC0
        model = replace(model, method="glm")
    if model.rows is None or (fit := refit(model, model.rows)) is None:
        return
    rows, beta = model.rows, fit.params.to_numpy()
    covariances = {"the model's covariance": fit.cov_params().to_numpy()}
    if model.method == "glm":
        for kind in ("HC0", "HC1", "HC2", "HC3"):
            with contextlib.suppress(CovadjustError):
                covariances[kind] = fit.robust(kind).cov_params().to_numpy()
        if "HC0" in covariances:
            covariances["svyglm's covariance (HC0 times n / (n - 1))"] = covariances["HC0"] * fit.nobs / (fit.nobs - 1)
    else:
        p = fit.predict().to_numpy()
        for name, v in ((_FISHER, rows.w * p * (1 - p)), (_FLIC_FAULT, p))[: 1 + (model.method == "flic")]:
            covariances[name] = np.linalg.pinv(rows.x.T * v @ rows.x)
    for name, covariance in covariances.items():
        se = np.sqrt(covariance.diagonal())
        yield Recipe(source, "errors", name, se)
        yield Recipe(source, "errors", name, covariance.ravel())
        for label, quantile in (("Wald", ndtri(0.975)), ("Wald (t)", stdtrit(max(fit.df_resid, 1), 0.975))):
            yield Recipe(
                source,
                "intervals",
                f"{label} limits from {name}",
                np.append(beta - quantile * se, beta + quantile * se),
            )
    with contextlib.suppress(CovadjustError):
        if model.method == "glm" and fit.wald_df:
            yield Recipe(source, "intervals", "profile limits (t)", fit.conf_int().to_numpy().ravel())
            fit = fit.with_df(np.inf)
        yield Recipe(source, "intervals", "profile limits", fit.conf_int().to_numpy().ravel())


def _could_come_from(model: FitRecord, values: Floats) -> bool:
    """Whether each value is near one of the model's errors, covariances or limits, or their exponentials."""
    if model.se is None or len(values) > max(2 * len(model.se), len(model.se) ** 2):
        return False
    if len(values) == len(model.se) ** 2:
        return True
    ratios = np.abs(values)[:, None] / model.se
    with np.errstate(all="ignore"):
        near_errors = ((ratios > 0.3) & (ratios < 3)).any(axis=1)
        distances = [np.abs(scaled[:, None] - model.coef) / model.se for scaled in (values, np.log(values))]
    return bool(near_errors.all() or any((distance < 6).any(axis=1).all() for distance in distances))


def _bootstrap_summaries(draws: Floats, estimates: Floats) -> dict[str, Floats]:
    from covadjust.resampling.intervals import interval

    names = {"percentile": "quantile's rule (np.percentile)", "percentile-boot": "boot.ci's percentile rule"}
    names |= {"basic": "basic limits", "normal": "normal limits"}
    found = {
        label: np.ravel(
            [interval(estimate, column, 0.05, method) for estimate, column in zip(estimates, draws.T, strict=True)]
        )
        for method, label in names.items()
    }
    return found | {"standard deviation": draws.std(axis=0, ddof=1), "mean": draws.mean(axis=0)}


class Cookbook:
    """The recipes of some models and of R's bootstraps, worked out when first needed."""

    def __init__(self, models: list[FitRecord], bootstraps: list[BootstrapRecord]) -> None:
        self.models = models
        self._recipes: dict[int, list[Recipe]] = {}
        self.bootstraps = [BootstrapRecord(b.estimates, b.draws[np.isfinite(b.draws).all(axis=1)]) for b in bootstraps]

    def _recipes_near(self, values: Floats) -> Iterator[Recipe]:
        """Of the models whose errors or limits these values could be. Refitting all would be slow."""
        for source, model in enumerate(self.models):
            if _could_come_from(model, values):
                if source not in self._recipes:
                    self._recipes[source] = list(_of_model(source, model))
                yield from self._recipes[source]

    def _from_models(self, r: Floats, python: Floats) -> Finding | None:
        errors = [(recipe.error(r), recipe.error(python), recipe) for recipe in self._recipes_near(python)]
        pairs = [
            (r_error + python_error, theirs, mine)
            for r_error, _, theirs in errors
            for _, python_error, mine in errors
            if r_error < _R_SLACK and python_error < 1e-5 and (theirs.source, theirs.kind) == (mine.source, mine.kind)
        ]
        if not pairs:
            return None
        _, theirs, mine = min(pairs, key=lambda pair: pair[0])
        if theirs.name == mine.name:
            if relative_errors(r, python, 0.1 * np.median(np.abs(r))).max() > _R_SLACK:
                return None
            return Finding(
                AGREES, f"Both are {mine.name}; R's are less exact ('glm-confint', 'glm-covariance-behind')."
            )
        if theirs.name == _FLIC_FAULT:
            return r_fault("flic-variance", "errors")
        same_method = theirs.name.partition(" from ")[0] == mine.name.partition(" from ")[0]
        if _FISHER in mine.name:
            cause = "fisher-information"
        elif mine.kind == "intervals" and not same_method:
            cause = "interval-type"
        else:
            cause = "covariance-type"
        return explained(cause, f"Recomputing gives R's values as {theirs.name}, and Python's as {mine.name}.")

    def _from_bootstrap(self, bootstrap: BootstrapRecord, r: Floats, python: Floats) -> Finding | None:
        summaries = _bootstrap_summaries(bootstrap.draws, bootstrap.estimates)
        theirs, mine = (
            [name for name, values in summaries.items() if Recipe(0, "", name, values).error(side) < 1e-9]
            for side in (r, python)
        )
        if not theirs:
            return None
        if mine:
            return explained(
                "percentile-rule", f"From R's own replicates, {theirs[0]} gives R's values, and {mine[0]} Python's."
            )
        # How much the same summary varies between runs, from resampling the replicates.
        generator, count, values = np.random.default_rng(0), len(bootstrap.draws), summaries[theirs[0]]
        runs = [
            _bootstrap_summaries(bootstrap.draws[generator.integers(count, size=count)], bootstrap.estimates)[theirs[0]]
            for _ in range(100)
        ]
        spread = np.std(runs, axis=0)[np.abs(values - r[:, None]).argmin(axis=1)]
        if np.all(np.abs(r - python) <= 4 * np.sqrt(2) * spread):
            return explained(
                "random-draws",
                "R's values summarise its bootstrap replicates, and Python's lie within four Monte Carlo errors.",
            )
        return None

    def explain(self, r: Floats, python: Floats) -> Finding | None:
        """For values that are paired but differ."""
        finite = np.isfinite(r) & np.isfinite(python)
        if not 0 < finite.sum() <= _MAX_VALUES or not np.array_equal(np.isfinite(r), np.isfinite(python)):
            return None
        r, python = r[finite], python[finite]
        findings = (
            self._from_bootstrap(bootstrap, r, python) for bootstrap in self.bootstraps if len(bootstrap.draws) >= 40
        )
        return next(filter(None, findings), None) or self._from_models(r, python)
