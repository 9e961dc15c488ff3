"""What a worker does: generate some replicates' data, and apply every estimator."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from covadjust.arrays import Floats
from covadjust.errors import InputError, listed, listing
from covadjust.results.distributions import critical_value
from covadjust.results.result import Result
from covadjust.simulation.listening import listening
from covadjust.simulation.scenarios import Scenario, key, stream
from covadjust.simulation.study import Estimators, Generate, estimator_names

FIELDS = ("estimate", "se", "lower", "upper")
_Z = critical_value(0.05)


class Chunk(NamedTuple):
    """The replicates start:stop of the scenario with this position."""

    scenario: int
    start: int
    stop: int


class Outcomes(NamedTuple):
    """By replicate, estimand and estimator. A failure has NaN for its values; no message is None."""

    values: Floats  # with FIELDS last
    failures: Any
    warnings: Any


def _by_label(value: Any) -> Mapping[Any, Any] | None:
    """A dict as it is, and a result or a table by its rows' labels."""
    if isinstance(value, dict | tuple | float):
        return value if isinstance(value, dict) else None
    value = value.tidy() if isinstance(value, Result) else value
    if "estimate" in getattr(value, "columns", ()):
        fields = FIELDS if "lower" in value.columns else FIELDS[:2]
        return dict(zip(value.index, map(tuple, value.reindex(columns=list(fields)).to_numpy()), strict=True))
    return value if isinstance(value, Mapping) else None


def _pick(value: Any, labels: list[str], name: str, kind: str) -> list[Any]:
    """The parts of what an estimator returned. With one label, the value need not be under it."""
    found = _by_label(value)
    if found is None and len(labels) == 1:
        return [value]
    if found is None or any(label not in found for label in labels):
        got = f"a {type(value).__name__}" if found is None else listing(found)
        advice = " The estimands are the keys of truth." if kind == "estimand" else ""
        raise InputError(f"'{name}' must return a value for each {kind}, {listing(labels)}; it gave {got}.{advice}")
    return [found[label] for label in labels]


def _numbers(value: Any, name: str) -> list[float]:
    """FIELDS, with normal 95% limits where only a standard error is given."""
    try:
        given = [math.nan if part is None else float(part) for part in (value if isinstance(value, tuple) else [value])]
    except (TypeError, ValueError):
        given = []
    if len(given) not in (1, 2, 4) or value is None:
        raise InputError(
            f"'{name}' must return a number, (estimate, se) or (estimate, se, lower, upper); it gave {value!r}."
        )
    estimate, se = (*given, math.nan)[:2]
    lower, upper = given[2:] or (estimate - _Z * se, estimate + _Z * se)
    if se < 0 or lower > upper:
        raise InputError(f"'{name}' gave {value!r}, with a negative se or crossed limits. The order is {FIELDS}.")
    return [estimate, se, lower, upper]


@dataclass(frozen=True, eq=False)
class Replicator:
    """The part of a study that travels to the workers."""

    generate: Generate
    estimators: Estimators
    estimands: list[str]
    seed: int

    def _spread(self, names: Any, value: Any) -> list[list[list[float]]]:
        """(estimands, the function's estimators, FIELDS)."""
        own = listed(names)
        parts = [value] if isinstance(names, str) else _pick(value, own, own[0], "estimator")
        picked = [_pick(part, self.estimands, name, "estimand") for name, part in zip(own, parts, strict=True)]
        return [[_numbers(*pair) for pair in zip(row, own, strict=True)] for row in zip(*picked, strict=True)]

    def __call__(self, scenario: Scenario, chunk: Chunk) -> tuple[Chunk, Outcomes]:
        """ValueError and ArithmeticError fail an estimator, as in the bootstrap. Other errors stop the run."""
        order = estimator_names(self.estimators)
        place = key(scenario)
        shape = chunk.stop - chunk.start, len(self.estimands), len(order)
        values = np.full((*shape, len(FIELDS)), np.nan)
        failures = np.full(shape, None)
        warned = np.full(shape, None)
        calls = []
        for names, function in self.estimators.items():
            own = listed(names)
            first = order.index(own[0])
            calls.append((names, function, key({"estimator": own[0]}), slice(first, first + len(own))))
        with listening() as heard:
            for row, replicate in enumerate(range(chunk.start, chunk.stop)):
                try:
                    heard.clear()
                    data = self.generate(dict(scenario), stream(self.seed, place, replicate, 0))
                    from_data = len(heard)
                    for names, function, user, columns in calls:
                        del heard[from_data:]
                        try:
                            value = function(data, stream(self.seed, place, replicate, user))
                        except (ArithmeticError, ValueError) as error:
                            failures[row, :, columns] = str(error) or type(error).__name__
                        else:
                            values[row, :, columns] = self._spread(names, value)
                        if heard:
                            warned[row, :, columns] = heard[0]
                except Exception as error:
                    error.add_note(f"In replicate {replicate} of the scenario {dict(scenario)}.")
                    raise
        lost = ~np.isfinite(values[..., 0])
        values[lost] = np.nan
        failures[lost & ~failures.astype(bool)] = "The estimate was missing or infinite."
        return chunk, Outcomes(values, failures, warned)
