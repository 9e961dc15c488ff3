"""Confounder adjustment in Python, with a harness that proves its results against R."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from covadjust.errors import (
    ConvergenceError,
    CovadjustError,
    CovadjustWarning,
    FormulaError,
    GoldenError,
    InputError,
    MismatchError,
    MultipleMaximaWarning,
    RError,
    RUnavailableError,
    RWarning,
    SeparationWarning,
)

if TYPE_CHECKING:
    from covadjust.averaging.bac import bac
    from covadjust.averaging.omega import choose_omega
    from covadjust.data.examples import load_cabg, load_nhefs
    from covadjust.data.files import read
    from covadjust.diagnostics.description import characteristics
    from covadjust.effects.after_selection import bootstrap_selection
    from covadjust.effects.beta_binomial import bayes_ipw
    from covadjust.effects.estimators import aipw, ipw, tmle
    from covadjust.effects.score_adjustment import psa
    from covadjust.effects.score_posterior import bpsa
    from covadjust.effects.side_by_side import bayes_comparison
    from covadjust.effects.standardization import standardize
    from covadjust.effects.strategies import bac_strategies
    from covadjust.effects.weighted_balance import balance
    from covadjust.models.generalized import glm
    from covadjust.models.nested import add1, anova, drop1
    from covadjust.models.penalized import firth, flac, flic
    from covadjust.parity.crosscheck import cross_validate
    from covadjust.ports.from_python import register
    from covadjust.ports.pairing import compare
    from covadjust.ports.r_side import run_r
    from covadjust.resampling.bootstrap import bootstrap
    from covadjust.resampling.rrandom import RRandom
    from covadjust.stepwise.selection import backward, forward
    from covadjust.weighting.bayesian import bayes_propensity

__version__ = "0.1.0"

# Loaded on first use, so that `import covadjust` pays for neither pandas nor numba.
_MODULES = {
    "data.examples": ["load_cabg", "load_nhefs"],
    "data.files": ["read"],
    "diagnostics.description": ["characteristics"],
    "effects.after_selection": ["bootstrap_selection"],
    "effects.standardization": ["standardize"],
    "resampling.bootstrap": ["bootstrap"],
    "resampling.rrandom": ["RRandom"],
    "stepwise.selection": ["backward", "forward"],
    "effects.estimators": ["aipw", "ipw", "tmle"],
    "effects.weighted_balance": ["balance"],
    "effects.strategies": ["bac_strategies"],
    "averaging.bac": ["bac"],
    "averaging.omega": ["choose_omega"],
    "weighting.bayesian": ["bayes_propensity"],
    "effects.beta_binomial": ["bayes_ipw"],
    "effects.side_by_side": ["bayes_comparison"],
    "effects.score_adjustment": ["psa"],
    "effects.score_posterior": ["bpsa"],
    "ports.from_python": ["register"],
    "ports.pairing": ["compare"],
    "ports.r_side": ["run_r"],
    "parity.crosscheck": ["cross_validate"],
    "models.generalized": ["glm"],
    "models.nested": ["add1", "anova", "drop1"],
    "models.penalized": ["firth", "flac", "flic"],
}

__all__ = [
    "ConvergenceError",
    "CovadjustError",
    "CovadjustWarning",
    "FormulaError",
    "GoldenError",
    "InputError",
    "MismatchError",
    "MultipleMaximaWarning",
    "RError",
    "RRandom",
    "RUnavailableError",
    "RWarning",
    "SeparationWarning",
    "add1",
    "aipw",
    "anova",
    "bac",
    "bac_strategies",
    "backward",
    "balance",
    "bayes_comparison",
    "bayes_ipw",
    "bayes_propensity",
    "bootstrap",
    "bootstrap_selection",
    "bpsa",
    "characteristics",
    "choose_omega",
    "compare",
    "cross_validate",
    "drop1",
    "firth",
    "flac",
    "flic",
    "forward",
    "glm",
    "ipw",
    "load_cabg",
    "load_nhefs",
    "psa",
    "read",
    "register",
    "run_r",
    "standardize",
    "tmle",
]


def __getattr__(name: str) -> Any:
    for module, names in _MODULES.items():
        if name in names:
            globals()[name] = value = getattr(import_module(f"{__name__}.{module}"), name)
            return value
    raise AttributeError(f"module 'covadjust' has no attribute '{name}'")


def __dir__() -> list[str]:
    return __all__
