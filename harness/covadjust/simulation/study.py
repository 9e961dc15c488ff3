"""`Study`: scenarios, a data generator, estimators and true values."""

import math
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from numbers import Real
from typing import Any, TypeAlias

import numpy as np

from covadjust.errors import InputError, check_choice, check_count, listed, listing, suggestion
from covadjust.simulation.measures import COLUMNS
from covadjust.simulation.scenarios import Scenario, checked, counted, key, plain

Generate: TypeAlias = Callable[[Scenario, np.random.Generator], Any]
Estimators: TypeAlias = Mapping[Any, Callable[[Any, np.random.Generator], Any]]
SOLE_ESTIMAND = "effect"
_RESERVED = {"estimand", "estimator", "truth", "replicate", "estimate", "se", "lower", "upper", "failure", "warning"}


def estimator_names(estimators: Estimators) -> list[str]:
    """With the names of a function that gives several estimators spread out."""
    return [name for names in estimators for name in listed(names)]


@dataclass(frozen=True, eq=False, repr=False)
class Study:
    """A simulation study, as Morris, White and Crowther (2019) lay one out. `simulate` runs it.

    - `scenarios`: dicts with the same keys, as from `grid`; or a DataFrame.
    - `generate(scenario, rng)` returns one data set, in any form. Estimators share it, so they must not change it.
    - `estimators` maps a name to a function of `(data, rng)`. That returns a number, a tuple `(estimate, se)` or
      `(estimate, se, lower, upper)`, or a dict of those by estimand; a covadjust result or its `tidy()` serves as
      such a dict. Under a tuple of names, one function returns a dict or a table by estimator.
    - `truth`: a number, a dict by estimand, or a function of the scenario that returns either.
    - `reference`: the estimator that relative efficiency compares with; by default the first.
    - `reps`: how many replicates to run by default. `chunk`: how many to save at a time; aim at a few seconds' work.
    - `settings`: whatever else the numbers depend on, so that a store made with others is refused.

    >>> from covadjust.simulation import Study, grid
    >>> study = Study(
    ...     "location",
    ...     grid(n=[20, 80]),
    ...     lambda scenario, rng: rng.normal(size=scenario["n"]),
    ...     {"mean": lambda x, rng: (x.mean(), x.std(ddof=1) / len(x) ** 0.5)},
    ...     truth=0,
    ... )
    >>> study.where(n=20)
    Study 'location': 1 scenario of 'n'; estimators 'mean'
    """

    name: str
    scenarios: Sequence[Scenario]
    generate: Generate
    estimators: Estimators
    truth: Any
    _: KW_ONLY
    reference: str | None = None
    reps: int = 1000
    chunk: int = 100
    settings: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if not isinstance(self.name, str):
            raise InputError("A study's name comes first, as in Study('mine', scenarios, generate, estimators, truth).")
        object.__setattr__(self, "scenarios", checked(self.scenarios))
        object.__setattr__(self, "settings", {str(k): plain(v, f"The setting '{k}'") for k, v in self.settings.items()})
        if taken := sorted({*_RESERVED, *COLUMNS}.intersection(self.scenarios[0])):
            raise InputError(f"The results have their own columns {listing(taken)}. Rename these in scenarios.")
        if not callable(self.generate):
            raise InputError("generate must be a function of (scenario, rng) that returns a data set.")
        if not (
            isinstance(self.estimators, Mapping) and self.estimators and all(map(callable, self.estimators.values()))
        ):
            raise InputError("estimators must be a dict from names to functions of (data, rng).")
        names = estimator_names(self.estimators)
        if not all(isinstance(name, str) for name in names) or len(set(names)) < len(names):
            raise InputError(f"estimators must have distinct names, each text or a tuple of it; got {listing(names)}.")
        check_choice("reference", names[0] if self.reference is None else self.reference, names)
        check_count("reps", self.reps)
        check_count("chunk", self.chunk)

    def __repr__(self) -> str:
        names = listing(estimator_names(self.estimators), 14)
        return f"Study '{self.name}': {counted(self.scenarios)} of {listing(self.scenarios[0])}; estimators {names}"

    def truths(self) -> list[dict[str, float]]:
        """Each scenario's true values, by estimand."""
        found: list[dict[str, float]] = []
        for scenario in self.scenarios:
            given = self.truth(dict(scenario)) if callable(self.truth) else self.truth
            values = given if isinstance(given, Mapping) else {SOLE_ESTIMAND: given}
            sound = all(isinstance(k, str) and isinstance(v, Real) and math.isfinite(v) for k, v in values.items())
            if not (values and sound and (not found or values.keys() == found[0].keys())):
                raise InputError(
                    f"truth must be a finite number, or a dict of them with the same estimands in every scenario. "
                    f"For {scenario} it is {given!r}."
                )
            found.append({name: float(values[name]) for name in (found[0] if found else values)})
        return found

    def _check_factor(self, name: str) -> None:
        if name not in self.scenarios[0]:
            raise InputError(f"The scenarios have no '{name}'. {suggestion(name, self.scenarios[0])}")

    def where(self, /, **wanted: Any) -> "Study":
        """The scenarios with these values, as in `where(n=[200, 500])`. Picking changes none of their numbers."""
        kept = self.scenarios
        for name, values in wanted.items():
            self._check_factor(name)
            known = dict.fromkeys(scenario[name] for scenario in kept)
            values = listed(values)
            if absent := [value for value in values if value not in known]:
                raise InputError(f"No scenario has {name} = {absent[0]!r}. Choose from {listing(known, 12)}.")
            kept = [scenario for scenario in kept if scenario[name] in values]
        return replace(self, scenarios=kept)

    def sample(self, count: int, by: str | Sequence[str] = (), seed: int = 1) -> "Study":
        """A random `count` of the scenarios, or of each group that shares its values of the factors `by`."""
        check_count("count", count)
        check_count("seed", seed, 0, 2**128 - 1)
        factors = listed(by)
        groups = defaultdict(list)
        for name in factors:
            self._check_factor(name)
        for scenario in self.scenarios:
            groups[tuple(scenario[name] for name in factors)].append(scenario)
        drawn = {
            key(scenario)
            for group in groups.values()
            for scenario in sorted(group, key=lambda one: key({"scenario": key(one), "seed": int(seed)}))[:count]
        }
        return replace(self, scenarios=[scenario for scenario in self.scenarios if key(scenario) in drawn])
