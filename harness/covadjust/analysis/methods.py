"""The table of methods. `effect`, the command, the report and the docs' table of methods all read it."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from importlib import import_module
from typing import TYPE_CHECKING, Any

from covadjust.analysis import descriptions
from covadjust.errors import InputError, check_choice, listed

if TYPE_CHECKING:
    from covadjust.results.result import Result

ROLES = ("data", "outcome", "exposure", "covariates")
_HARMLESS = ("seed", "n_jobs", "backend", "progress")  # a method that has no use for these ignores them


@dataclass(frozen=True, eq=False)
class Method:
    """An estimator. Its options are the arguments of its function, which is imported when it is first needed."""

    name: str
    location: str  # of the function, under the package
    describe: Callable[[descriptions.Options, Any], str]
    exposures: tuple[str, ...] = ("two levels",)
    outcomes: tuple[str, ...] = ("continuous", "binary", "count")  # none, if it never looks at the outcome
    estimands: tuple[str, ...] = ("ATE",)
    renamed: Mapping[str, str] = field(default_factory=dict)  # the function's arguments, by their options' names
    fixed: Mapping[str, Any] = field(default_factory=dict)  # arguments that are no options
    implied: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)  # further arguments that an option sets
    bootstrap_intervals: bool = False  # whether its tables offer a choice among the bootstrap's intervals
    single_effect: bool = True  # whether the result is one `Effect`, which can be set beside others
    seeded: bool = False  # whether the default seed is a fixed one

    @cached_property
    def function(self) -> Callable[..., Any]:
        """Of the data, the outcome if it has one, the exposure and the covariates."""
        module, _, name = self.location.rpartition(".")
        return getattr(import_module(f"covadjust.{module}"), name)

    @cached_property
    def options(self) -> frozenset[str]:
        """By the names that `effect` and the command give them."""
        arguments = set(inspect.signature(self.function).parameters)
        own = arguments.difference(ROLES, self.fixed, self.renamed.values()).union(self.renamed, ["subset"])
        return frozenset(own | {"by"} if self.single_effect else own)

    @property
    def has_weights(self) -> bool:
        """Whether it weights or matches the rows."""
        return bool({"propensity", "weights", "integrate", "caliper"} & self.options)

    @property
    def takes_survey(self) -> bool:
        """Whether its `data` may be a survey."""
        return getattr(self.function, "takes_survey", False)

    @property
    def takes_sets(self) -> bool:
        """Whether its `data` may be imputed sets."""
        return "missing" in self.options

    def run(
        self, data: Any, outcome: str | None, exposure: str, covariates: Any, options: Mapping[str, Any]
    ) -> "Result":
        """With those of the options that it takes. `run_methods` has taken any subset."""
        arguments = {"data": data, "exposure": exposure, "covariates": covariates, **self.fixed}
        if self.outcomes:
            arguments["outcome"] = outcome
        for name in self.options.intersection(options):
            arguments[self.renamed.get(name, name)] = options[name]
            arguments |= self.implied.get(name, {})
        if self.single_effect and "by" in arguments:
            from covadjust.effects.subgroups import by_subgroup  # late, so that --help need not load the estimators

            return by_subgroup(self.function, arguments)
        return self.function(**arguments)


_THREE = ("ATE", "ATT", "ATC")
_FOUR = (*_THREE, "overlap")
_LEVELS = ("two levels", "more levels")
_ANY_EXPOSURE = (*_LEVELS, "dose")
_ANY_OUTCOME = ("continuous", "binary", "count", "time to event")
_BAC_NAMES = {"keep": "forced", "search": "method"}

METHODS = {
    method.name: method
    for method in (
        Method(
            "standardize",
            "effects.outcome_regression.standardize_data",
            descriptions.standardize,
            outcomes=_ANY_OUTCOME,
            exposures=_ANY_EXPOSURE,
            estimands=_THREE,
            bootstrap_intervals=True,
        ),
        Method(
            "backward",
            "effects.selection_on_data.select_on_data",
            descriptions.selection,
            outcomes=_ANY_OUTCOME,
            exposures=_ANY_EXPOSURE,
            fixed={"direction": "backward"},
            single_effect=False,
            bootstrap_intervals=True,
            seeded=True,
        ),
        Method(
            "forward",
            "effects.selection_on_data.select_on_data",
            descriptions.selection,
            outcomes=_ANY_OUTCOME,
            exposures=_ANY_EXPOSURE,
            fixed={"direction": "forward", "tau": None, "passive": None},
            single_effect=False,
            bootstrap_intervals=True,
            seeded=True,
        ),
        Method("bac", "averaging.bac.bac", descriptions.bac, exposures=("two levels", "dose"), renamed=_BAC_NAMES),
        Method(
            "omega",
            "averaging.omega.choose_omega",
            descriptions.omega,
            exposures=("two levels", "dose"),
            renamed=_BAC_NAMES | {"criterion": "by", "repeats": "repeats", "n_boot": "repeats"},
            implied={"n_boot": {"by": "bootstrap"}},
            single_effect=False,
        ),
        Method(
            "strategies",
            "effects.bac_strategies.bac_strategies",
            descriptions.strategies,
            renamed=_BAC_NAMES,
            single_effect=False,
        ),
        Method(
            "ipw",
            "effects.ipw.ipw",
            descriptions.ipw,
            outcomes=_ANY_OUTCOME,
            exposures=_ANY_EXPOSURE,
            estimands=_FOUR,
            bootstrap_intervals=True,
        ),
        Method(
            "aipw",
            "effects.aipw.aipw",
            descriptions.aipw,
            outcomes=_ANY_OUTCOME,
            exposures=_LEVELS,
            estimands=_THREE,
            bootstrap_intervals=True,
        ),
        Method(
            "tmle",
            "effects.tmle.tmle",
            descriptions.tmle,
            exposures=_LEVELS,
            estimands=_THREE,
            bootstrap_intervals=True,
        ),
        Method(
            "match", "effects.match.match", descriptions.match, outcomes=_ANY_OUTCOME, estimands=("ATT",), seeded=True
        ),
        Method(
            "balance",
            "effects.balance.balance",
            descriptions.weights,
            exposures=_ANY_EXPOSURE,
            outcomes=(),
            estimands=_FOUR,
            single_effect=False,
        ),
        Method(
            "scores",
            "weighting.bayesian.bayes_propensity",
            descriptions.score_draws,
            outcomes=(),
            estimands=(),
            single_effect=False,
        ),
        Method("bayes-ipw", "effects.bayes_ipw.bayes_ipw", descriptions.bayes_ipw, estimands=_FOUR),
        Method(
            "comparison",
            "effects.bayes_comparison.bayes_comparison",
            descriptions.bayes_comparison,
            estimands=_FOUR,
            single_effect=False,
        ),
        Method("psa", "effects.psa.psa", descriptions.psa),
        Method("bpsa", "effects.bpsa.bpsa", descriptions.bpsa, outcomes=("continuous", "binary")),
    )
}


def find_methods(names: Any) -> list[Method]:
    """By one name or several, in any letter case, with - or _."""
    found = {}
    for given in listed(names):
        name = given.lower().replace("_", "-") if isinstance(given, str) else given
        check_choice("method", name, METHODS)
        found[name] = METHODS[name]
    if not found:
        raise InputError("method is an empty list. Name one or more, such as ['standardize', 'ipw'].")
    return list(found.values())


def _is_every_methods(name: str, options: Mapping[str, Any]) -> bool:
    """Dropping incomplete rows is what a method does that has no other way."""
    return name == "missing" and options.get(name) == "drop"


def check_options(methods: list[Method], options: Mapping[str, Any], spell: Callable[[str], str] = str) -> None:
    """Refuse an option that none of the methods takes. `spell` gives an option's name as the user writes it."""
    for name in sorted(options):
        if name in _HARMLESS or _is_every_methods(name, options) or any(name in method.options for method in methods):
            continue
        chosen = ", ".join(method.name for method in methods)
        takers = ", ".join(method.name for method in METHODS.values() if name in method.options)
        raise InputError(f"{spell(name)} does not apply to {spell('method')} {chosen}, only to {takers}.")
    if len(methods) == 1:
        return
    for method in methods:
        if not method.single_effect:
            raise InputError(f"{method.name} gives no single effect to set beside others. Run it alone.")
        if "estimand" not in options and "ATE" not in method.estimands:
            raise InputError(
                f"{method.name} estimates the ATT. To compare it with others, set {spell('estimand')} ATT."
            )
        # Rows side by side must answer one question, on one model of the sampling.
        for name in ("estimand", "values", "person_time", "cluster", "missing"):
            is_default = name == "estimand" and str(options.get(name)).upper() == "ATE"
            is_default |= _is_every_methods(name, options)
            if name in options and name not in method.options and not is_default:
                raise InputError(f"{method.name} does not take {spell(name)}, so it would not compare. Leave it out.")
