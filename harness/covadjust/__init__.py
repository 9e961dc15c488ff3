"""Confounder adjustment in Python, with a harness that proves its results against R."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from covadjust.errors import (
    BalanceWarning,
    ConvergenceError,
    CovadjustError,
    CovadjustWarning,
    DoseCodeWarning,
    EventCodeWarning,
    FormulaError,
    GoldenError,
    InputError,
    MismatchError,
    MissingRowsWarning,
    MultipleMaximaWarning,
    OverlapWarning,
    RError,
    RUnavailableError,
    RWarning,
    SeparationWarning,
)

if TYPE_CHECKING:
    from covadjust.analysis.effect import effect
    from covadjust.averaging.bac import Bac, BacGrid, bac
    from covadjust.averaging.omega import OmegaChoice, choose_omega
    from covadjust.data.examples import load_cabg, load_cohort, load_nhefs
    from covadjust.data.files import read
    from covadjust.diagnostics.characteristics import Characteristics
    from covadjust.diagnostics.description import characteristics
    from covadjust.diagnostics.differences import Balance
    from covadjust.effects.aipw import aipw
    from covadjust.effects.bac_strategies import BacStrategies, bac_strategies
    from covadjust.effects.balance import balance
    from covadjust.effects.bayes_comparison import BayesComparison, bayes_comparison
    from covadjust.effects.bayes_ipw import BayesIpwEffect, bayes_ipw
    from covadjust.effects.bootstrap_selection import bootstrap_selection
    from covadjust.effects.bpsa import BpsaEffect, bpsa
    from covadjust.effects.ipw import ipw
    from covadjust.effects.match import MatchedEffect, match
    from covadjust.effects.psa import PsaEffect, psa
    from covadjust.effects.score_balance import ScoreBalance
    from covadjust.effects.selection_result import SelectionBootstrap
    from covadjust.effects.standardization import StandardizedEffect, standardize
    from covadjust.effects.subgroups import SubgroupEffect
    from covadjust.effects.survival.result import SurvivalEffect
    from covadjust.effects.tmle import tmle
    from covadjust.effects.weighted import WeightedEffect
    from covadjust.imputation.given import imputed_sets
    from covadjust.imputation.impute import impute
    from covadjust.imputation.imputed import Imputed
    from covadjust.imputation.pooled_effect import PooledEffect
    from covadjust.imputation.pooled_fit import PooledFit
    from covadjust.imputation.pooling import pool
    from covadjust.inference.comparison import EffectComparison
    from covadjust.inference.effect import Effect
    from covadjust.inference.posterior import BayesianEffect
    from covadjust.models.fit import Fit
    from covadjust.models.generalized import GlmFit, glm
    from covadjust.models.multinomial import MultinomialFit, multinomial
    from covadjust.models.nested import add1, anova, drop1
    from covadjust.models.penalized import FirthFit, FlacFit, FlicFit, firth, flac, flic
    from covadjust.models.survival.cox import CoxFit, cox
    from covadjust.models.survival.kaplan_meier import KaplanMeier, kaplan_meier
    from covadjust.parity.comparison import Comparison
    from covadjust.parity.crosscheck import cross_validate
    from covadjust.ports.adapters.conversion import register
    from covadjust.ports.capture.r_run import run_r
    from covadjust.ports.judging import compare
    from covadjust.ports.refitting.checking import check_script
    from covadjust.ports.refitting.porting import port_script
    from covadjust.ports.scripts import compare_scripts
    from covadjust.ports.verdict import Verdict
    from covadjust.resampling.bootstrap import bootstrap
    from covadjust.resampling.replicates import Bootstrap
    from covadjust.resampling.rrandom import RRandom
    from covadjust.results.result import Result, Summary
    from covadjust.stepwise.selection import Selection, backward, forward
    from covadjust.study.survey import Survey, survey
    from covadjust.weighting.bayesian import BayesianScores, bayes_propensity

__version__ = "0.1.0"

# Loaded on first use, so that `import covadjust` pays for neither pandas nor numba.
_MODULES = {
    "data.examples": ["load_cabg", "load_cohort", "load_nhefs"],
    "data.files": ["read"],
    "diagnostics.description": ["characteristics"],
    "effects.bootstrap_selection": ["bootstrap_selection"],
    "effects.standardization": ["standardize"],
    "resampling.bootstrap": ["bootstrap"],
    "resampling.rrandom": ["RRandom"],
    "stepwise.selection": ["backward", "forward"],
    "effects.ipw": ["ipw"],
    "effects.match": ["match"],
    "effects.aipw": ["aipw"],
    "effects.tmle": ["tmle"],
    "analysis.effect": ["effect"],
    "effects.balance": ["balance"],
    "effects.bac_strategies": ["bac_strategies"],
    "averaging.bac": ["bac"],
    "averaging.omega": ["choose_omega"],
    "weighting.bayesian": ["bayes_propensity"],
    "effects.bayes_ipw": ["bayes_ipw"],
    "effects.bayes_comparison": ["bayes_comparison"],
    "effects.psa": ["psa"],
    "effects.bpsa": ["bpsa"],
    "ports.adapters.conversion": ["register"],
    "ports.judging": ["compare"],
    "ports.scripts": ["compare_scripts"],
    "ports.refitting.checking": ["check_script"],
    "ports.refitting.porting": ["port_script"],
    "ports.capture.r_run": ["run_r"],
    "parity.crosscheck": ["cross_validate"],
    "models.generalized": ["glm"],
    "models.multinomial": ["multinomial"],
    "study.survey": ["survey"],
    "imputation.given": ["imputed_sets"],
    "imputation.impute": ["impute"],
    "imputation.pooling": ["pool"],
    "models.nested": ["add1", "anova", "drop1"],
    "models.penalized": ["firth", "flac", "flic"],
    "models.survival.cox": ["cox"],
    "models.survival.kaplan_meier": ["kaplan_meier"],
}
_RESULTS = {
    "averaging.bac": ["Bac", "BacGrid"],
    "averaging.omega": ["OmegaChoice"],
    "diagnostics.characteristics": ["Characteristics"],
    "diagnostics.differences": ["Balance"],
    "effects.bac_strategies": ["BacStrategies"],
    "effects.bayes_comparison": ["BayesComparison"],
    "effects.bayes_ipw": ["BayesIpwEffect"],
    "effects.selection_result": ["SelectionBootstrap"],
    "effects.bpsa": ["BpsaEffect"],
    "effects.match": ["MatchedEffect"],
    "effects.psa": ["PsaEffect"],
    "effects.score_balance": ["ScoreBalance"],
    "effects.standardization": ["StandardizedEffect"],
    "effects.subgroups": ["SubgroupEffect"],
    "effects.survival.result": ["SurvivalEffect"],
    "effects.weighted": ["WeightedEffect"],
    "imputation.imputed": ["Imputed"],
    "imputation.pooled_effect": ["PooledEffect"],
    "imputation.pooled_fit": ["PooledFit"],
    "inference.comparison": ["EffectComparison"],
    "inference.effect": ["Effect"],
    "inference.posterior": ["BayesianEffect"],
    "models.fit": ["Fit"],
    "models.generalized": ["GlmFit"],
    "models.multinomial": ["MultinomialFit"],
    "models.penalized": ["FirthFit", "FlacFit", "FlicFit"],
    "models.survival.cox": ["CoxFit"],
    "models.survival.kaplan_meier": ["KaplanMeier"],
    "parity.comparison": ["Comparison"],
    "ports.verdict": ["Verdict"],
    "resampling.replicates": ["Bootstrap"],
    "results.result": ["Result", "Summary"],
    "stepwise.selection": ["Selection"],
    "study.survey": ["Survey"],
    "weighting.bayesian": ["BayesianScores"],
}

__all__ = [
    "Bac",
    "BacGrid",
    "BacStrategies",
    "Balance",
    "BalanceWarning",
    "BayesComparison",
    "BayesIpwEffect",
    "BayesianEffect",
    "BayesianScores",
    "Bootstrap",
    "BpsaEffect",
    "Characteristics",
    "Comparison",
    "ConvergenceError",
    "CovadjustError",
    "CovadjustWarning",
    "CoxFit",
    "DoseCodeWarning",
    "Effect",
    "EffectComparison",
    "EventCodeWarning",
    "FirthFit",
    "Fit",
    "FlacFit",
    "FlicFit",
    "FormulaError",
    "GlmFit",
    "GoldenError",
    "Imputed",
    "InputError",
    "KaplanMeier",
    "MatchedEffect",
    "MismatchError",
    "MissingRowsWarning",
    "MultinomialFit",
    "MultipleMaximaWarning",
    "OmegaChoice",
    "OverlapWarning",
    "PooledEffect",
    "PooledFit",
    "PsaEffect",
    "RError",
    "RRandom",
    "RUnavailableError",
    "RWarning",
    "Result",
    "ScoreBalance",
    "Selection",
    "SelectionBootstrap",
    "SeparationWarning",
    "StandardizedEffect",
    "SubgroupEffect",
    "Summary",
    "Survey",
    "SurvivalEffect",
    "Verdict",
    "WeightedEffect",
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
    "check_script",
    "choose_omega",
    "compare",
    "compare_scripts",
    "cox",
    "cross_validate",
    "drop1",
    "effect",
    "firth",
    "flac",
    "flic",
    "forward",
    "glm",
    "impute",
    "imputed_sets",
    "ipw",
    "kaplan_meier",
    "load_cabg",
    "load_cohort",
    "load_nhefs",
    "match",
    "multinomial",
    "pool",
    "port_script",
    "psa",
    "read",
    "register",
    "run_r",
    "standardize",
    "survey",
    "tmle",
]


def __getattr__(name: str) -> Any:
    for module, names in (*_MODULES.items(), *_RESULTS.items()):
        if name in names:
            globals()[name] = value = getattr(import_module(f"{__name__}.{module}"), name)
            return value
    raise AttributeError(f"module 'covadjust' has no attribute '{name}'")


def __dir__() -> list[str]:
    return __all__
