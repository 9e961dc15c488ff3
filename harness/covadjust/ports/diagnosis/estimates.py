"""Explain why two models with the same design have other estimates. Python's columns are in R's order."""

from dataclasses import replace
from typing import Any

import numpy as np

from covadjust.arrays import Floats
from covadjust.errors import listing
from covadjust.ports.diagnosis.recomputing import close, refit, reproduces
from covadjust.ports.findings import Finding, explained
from covadjust.ports.records import FitRecord, Rows

_NEAR_THE_MAXIMUM = 0.5  # standard errors


def _ridge(model: FitRecord, rows: Rows) -> Floats:
    """Newton's method on the penalised likelihood, from the model's own estimate."""
    from covadjust.models.family import get_family

    family, beta = get_family(model.family, model.link), model.coef
    penalty = model.ridge * (np.ptp(rows.x, axis=0) > 0)
    for _ in range(25):
        mu, _, slope, variance = family.means(rows.x @ beta + rows.offset)
        score = rows.x.T @ (rows.w * (rows.y - mu) * slope / variance) - penalty * beta
        information = rows.x.T * (rows.w * slope**2 / variance) @ rows.x + np.diag(penalty)
        beta = beta + np.linalg.lstsq(information, score, rcond=None)[0]
    return beta


def _r_fault(r: FitRecord, rows: Rows, right: Any) -> str:
    """Which of logistf's known faults gives R's estimates, when Python's are the `right` ones."""
    from covadjust.kernels.objective import SCORE, evaluate
    from covadjust.models.estimation import flac_likelihood

    if r.method == "flic":
        slopes = rows.x[:, 1:] @ right.coefficients[1:]
        ways = {"flic-offset-twice": (rows.w, 2 * rows.offset), "flic-option-weights": (rows.w * 0 + 1, rows.offset)}
        for name, (w, offset) in ways.items():
            alone = refit(r, Rows(rows.x[:, :1], rows.y, w, slopes + offset), "glm")
            if alone is not None and close(np.append(alone.coefficients, right.coefficients[1:]), r.coef):
                return name
    if r.method == "flac":
        for times in (1, 2):  # given a fit with offset() in its formula, flac() counts it twice in the leverages
            first = refit(r, replace(rows, offset=times * rows.offset), "firth")
            if first is None:
                continue
            both = flac_likelihood(first.optimum)
            stacked = refit(r, Rows(both.x, both.y, both.w, 0 * both.y), "glm")
            if stacked is not None and close(stacked.coefficients[:-1], r.coef):
                return "flac-offset"
    if r.method != "firth":
        return ""
    if reproduces(refit(r, replace(rows, y=np.floor(rows.y))), r.coef):
        return "firth-fractional-outcome"
    likelihood = right.optimum.likelihood
    work = likelihood.work()
    if not evaluate(likelihood.problem, work, likelihood.theta(r.coef), False) < right.optimum.height - 1e-9:
        return ""
    if np.abs(work.vectors[SCORE]).max() < 1e-3:
        return "firth-lower-maximum"
    if np.isclose(np.abs(r.coef).max(), 130):
        return "firth-step-cap"
    return "firth-probability-one" if (rows.x @ r.coef + rows.offset).max() > 30 else ""


def r_fault(name: str, stage: str = "estimates") -> Finding:
    """A named difference."""
    return explained(
        "r-fault", f"Recomputing gives Python's values, and R's known fault '{name}' accounts for R's.", stage
    )


def explain_estimates(r: FitRecord, rows: Rows, python: FitRecord) -> Finding | None:
    """`rows` are R's, and Python's differ from them at most in the offset."""
    own, right = python.rows or rows, refit(r, rows)
    aliased = np.isnan(r.coef)
    if aliased.any() and close(rows.x @ np.nan_to_num(r.coef), rows.x @ np.nan_to_num(python.coef), 1e-3):
        names = listing(np.array(r.names)[aliased])
        return explained(
            "aliased",
            f"Other columns determine {names}. R gives NA and Python shares the effect; the fits are the same.",
        )
    if right is None:
        return None
    if right.optimum.separation and python.ridge:
        return explained("ridge", "The data are separated. Only scikit-learn's ridge penalty keeps Python's finite.")
    if right.optimum.separation:
        return explained(
            "separation", "The data are separated, so some estimates are infinite and each side shows where it stopped."
        )
    if reproduces(right, python.coef):
        name = _r_fault(r, rows, right)
        return r_fault(name) if name else None
    if not reproduces(right, r.coef):
        return None
    if not close(rows.offset, own.offset, 1e-6) and reproduces(refit(r, own), python.coef):
        how = "leaves out R's offset" if not own.offset.any() else "has another offset than R"
        return explained("offset", f"Python {how}. With Python's, R's model gives Python's estimates.")
    if python.ridge and python.family:
        shrunk = _ridge(python, own)  # scikit-learn's solvers stop early, so it need only be far nearer than R's
        if np.linalg.norm(rows.x @ (shrunk - python.coef)) < 0.5 * np.linalg.norm(rows.x @ (r.coef - python.coef)):
            return explained(
                "ridge",
                f"scikit-learn's ridge penalty ({python.ridge:g}) shrinks the estimates; a refit with it gives them.",
            )
    kinds = [f"{model.method} ({model.family}, {model.link})" for model in (r, python)]
    if kinds[0] != kinds[1] and reproduces(refit(python, own), python.coef):
        return explained("family", f"R fits {kinds[0]} and Python {kinds[1]}; refitting as each gives its estimates.")
    short = np.nanmax(np.abs(python.coef - r.coef) / right.bse.to_numpy())
    if short < _NEAR_THE_MAXIMUM and reproduces(refit(python, own), r.coef):
        return explained(
            "convergence",
            f"Python's optimiser stopped {short:.1g} standard errors short. Run to the end, it gives R's estimates.",
        )
    return None
