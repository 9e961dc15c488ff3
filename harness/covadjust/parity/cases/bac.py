"""BAC against brute force, BACprior and bacr. JSON has no infinity, so omega travels as text."""

from collections.abc import Iterator
from typing import Any

from covadjust.averaging.bac import Bac, bac
from covadjust.averaging.omega import OMEGAS, choose_omega
from covadjust.parity.case import Case
from covadjust.rbridge.tolerances import Tolerance
from covadjust.resampling.rrandom import RRandom

_SCRIPTS = ("model.R", "glm.R", "bac.R")
_GRID = [f"{omega:g}".replace("inf", "Inf") for omega in OMEGAS]
_SAMPLED = Tolerance(0.03, "bacr samples: this is four Monte Carlo errors of its standard deviation")
_TERMS = ["x", "ns(z, 2)", "g", "gappy", "flag"]
_MODELS: dict[str, dict[str, Any]] = {
    "binary-exposure": {"outcome": "y", "exposure": "a"},
    "continuous-exposure": {"outcome": "y", "exposure": "x.base"},
    "binary-outcome": {"outcome": "event", "exposure": "a", "family": "binomial"},
    "count-outcome": {"outcome": "count", "exposure": "a", "family": "poisson"},
    "binary-outcome-slope": {"outcome": "event", "exposure": "x.base", "family": "binomial"},
    "count-outcome-slope": {"outcome": "count", "exposure": "age", "family": "poisson"},
    "forced": {"outcome": "y", "exposure": "a", "forced": ["grade", "age"]},
    "collinear": {"outcome": "y", "exposure": "a", "covariates": ["x", "z", "I(x - 2 * z)", "h", "k"]},
}
_FAULTS: dict[str, tuple[str, str, dict[str, Any]]] = {
    "cutoff": ("BACprior.lm does not renormalise after its cutoff, which inflates the sd", "bac_big", {}),
    "shift": (
        "So adding a multiple of the exposure to the outcome changes its sd",
        "bac_cv",
        {"shift": 100, "cutoff": 0.002},
    ),
    "null-models": ("BACprior.lm leaves out the models with no covariate", "bac_nullish", {"cutoff": 0}),
    "one-covariate": ("BACprior.lm fails with one covariate", "bac_one", {}),
}


def _posterior(data: Any, omega: str, **model: Any) -> dict[str, Any]:
    result = bac(data, omega=float(omega), variance="model", **model)
    assert isinstance(result, Bac)
    (posterior,) = result.posteriors
    inclusion = result.inclusion.loc[model["covariates"]]
    found = {"estimate": result.estimate, "within": posterior.within, "between": posterior.between}
    return found | dict(inclusion.items()) | {"best": result.models["probability"][:2]}


def _grid(data: Any, omega: list[str], **_: Any) -> dict[str, Any]:
    grid = bac(data, "Y", "X", ".", list(map(float, omega)), min_size=1, variance="model")
    return dict(grid.tidy()[["estimate", "se"]].items())


def _choice(data: Any, omega: list[str], seed: int, **how: Any) -> Any:
    return choose_omega(data, "Y", "X", ".", list(map(float, omega)), seed=RRandom(seed), min_size=1, **how)


def _estimate(data: Any, outcome: str, exposure: str, covariates: Any, omega: float, **_: Any) -> dict[str, float]:
    result = bac(data, outcome, exposure, covariates, omega, variance="model")
    assert isinstance(result, Bac)
    return {"estimate": result.estimate, "se": result.se}


def _averaged(data: Any, shift: float = 0, **_: Any) -> dict[str, float]:
    return _estimate(data.assign(Y=data["Y"] + shift * data["X"]), "Y", "X", ".", 1)


def _fault(name: str, what: str, function: str, python: Any, data: str, arguments: dict[str, Any]) -> Case:
    return Case(
        f"difference/bacprior-{name}",
        _SCRIPTS,
        function,
        python,
        f"bac/{data}",
        arguments,
        ("BACprior",),
        difference=what,
    )


def cases() -> Iterator[Case]:
    """Every kind of model by brute force; then the two packages."""
    for name, model in _MODELS.items():
        for omega in ("1", "4", "Inf"):
            arguments = {"covariates": _TERMS, "omega": omega} | model
            yield Case(f"bac/{name}-omega-{omega}", _SCRIPTS, "brute_force", _posterior, "data/mixed", arguments)
    for data in ("bac_big", "bac_cv", "bac_nullish"):
        arguments = {"omega": _GRID, "cutoff": 0, "maxmodels": 1000}
        yield Case(
            f"bac/bacprior-{data[4:]}", _SCRIPTS, "bacprior_grid", _grid, f"bac/{data}", arguments, ("BACprior",)
        )
    for by in ("cvm", "cv", "bootstrap"):
        arguments = {"omega": _GRID, "by": by, "repeats": 20, "seed": 1}
        yield Case(
            f"bac/bacprior-by-{by}",
            _SCRIPTS,
            "bacprior_choice",
            lambda **a: _choice(**a).criterion,
            "bac/bac_cv",
            arguments,
            ("BACprior",),
        )
    arguments = {
        "outcome": "thickness",
        "exposure": "smoker",
        "covariates": ["age", "bmi", "alcohol", "male"],
        "seed": 1,
        "iterations": 10000,
    }
    tolerances = dict.fromkeys(["estimate", "se"], _SAMPLED)
    yield Case(
        "bac/bacr",
        _SCRIPTS,
        "bacr_summary",
        lambda **a: _estimate(omega=float("inf"), **a),
        "bac/bac_binary",
        arguments,
        ("bacr",),
        tolerances,
    )
    for name, (what, data, arguments) in _FAULTS.items():
        yield _fault(name, what, "bacprior_fault", _averaged, data, arguments)
    what = "Collinear covariates make BACprior.lm fail or go wrong"
    yield _fault(
        "collinear",
        what,
        "bacprior_collinear",
        lambda data: _averaged(data.assign(U9=data["U1"] - data["U2"])),
        "bac_cv",
        {},
    )
    arguments = {"omega": ["1", "5", "100", "Inf"], "repeats": 20, "seed": 1}
    yield _fault(
        "best",
        "BACprior.CV's best is always the first omega",
        "bacprior_best",
        lambda **a: _choice(**a).best,
        "bac_cv",
        arguments,
    )
