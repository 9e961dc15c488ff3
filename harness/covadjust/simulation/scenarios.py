"""Scenarios, and the random streams that are keyed by them."""

import hashlib
import json
from collections.abc import Mapping, Sized
from itertools import product
from typing import Any, TypeAlias

import numpy as np

from covadjust.errors import InputError, listed, listing

Scenario: TypeAlias = Mapping[str, Any]


def grid(**factors: Any) -> list[Scenario]:
    """Every combination of the factors' values, with the last factor changing fastest.

    >>> from covadjust.simulation import grid
    >>> grid(n=[50, 100], model="linear")
    [{'n': 50, 'model': 'linear'}, {'n': 100, 'model': 'linear'}]
    """
    return [dict(zip(factors, values, strict=True)) for values in product(*map(listed, factors.values()))]


def counted(scenarios: Sized) -> str:
    """How many, in words."""
    return "1 scenario" if len(scenarios) == 1 else f"{len(scenarios):,} scenarios"


def plain(value: Any, where: str) -> str | int | float | None:
    """A value as JSON can hold it."""
    value = value.item() if isinstance(value, np.generic) else value
    if not (value is None or isinstance(value, str | int | float)) or value != value:
        raise InputError(
            f"{where} must be a number, text, True, False or None; got {value!r}. "
            "Give it a label, and look the object up in generate."
        )
    return value


def key(scenario: Scenario) -> int:
    """128 bits that depend on the scenario's values alone: not on their order, nor on 1 against 1.0."""
    whole = {name: int(v) if isinstance(v, float) and v.is_integer() else v for name, v in scenario.items()}
    return int.from_bytes(hashlib.sha256(json.dumps(whole, sort_keys=True).encode()).digest()[:16], "little")


def stream(seed: int, scenario: int, replicate: int, user: int) -> np.random.Generator:
    """The generator for one `user` (0 for the data, or an estimator's key) in a replicate of a keyed scenario."""
    # Of fixed width, since SeedSequence would run integers of different lengths together.
    words = (seed | scenario << 128 | user << 256 | replicate << 384).to_bytes(56, "little")
    return np.random.Generator(np.random.PCG64(np.frombuffer(words, "<u4").astype(np.uint32)))


def checked(scenarios: Any) -> list[Scenario]:
    """A list of dicts, or a DataFrame's rows, as distinct scenarios with the same factors."""
    given = scenarios.to_dict("records") if hasattr(scenarios, "iloc") else listed(scenarios)
    if not given or not all(isinstance(one, Mapping) and all(isinstance(n, str) for n in one) for one in given):
        raise InputError("scenarios must be one or more dicts with text keys, as from grid(n=[100, 200]).")
    found: dict[int, Scenario] = {}
    for one in given:
        if different := one.keys() ^ given[0].keys():
            raise InputError(f"Only some scenarios have {listing(sorted(different))}. Give all the same keys.")
        scenario = {name: plain(one[name], f"A scenario's '{name}'") for name in given[0]}
        if found.setdefault(key(scenario), scenario) is not scenario:
            raise InputError(f"scenarios holds {scenario} twice, and both would get the same data. Remove one.")
    return list(found.values())
