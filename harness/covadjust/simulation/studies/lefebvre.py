"""The three scenarios of Lefebvre et al. (2014), section 4. The true effect is 0.1 in each."""

import math
from functools import partial

from numpy.random import Generator
from scipy.special import expit

from covadjust.arrays import Floats
from covadjust.effects.bac_strategies import NAMES, bac_strategies
from covadjust.simulation.scenarios import Scenario, grid
from covadjust.simulation.study import Study

ESTIMATORS = NAMES[1:]  # the tables leave out the crude estimate
_LOG_2 = math.log(2)


def _treat(log_odds: Floats, rng: Generator) -> Floats:
    return (rng.random(len(log_odds)) < expit(log_odds)).astype(float)


def _first(scenario: Scenario, rng: Generator) -> dict[str, Floats]:
    u1, u2, u3, u4, noise = rng.standard_normal((5, scenario["n"]))
    x = _treat(_LOG_2 * (u1 + u2) + math.log(1.2) * u3, rng)
    return {"y": u1 + 0.1 * u2 + u3 + u4 + 0.1 * x + noise, "x": x, "u1": u1, "u2": u2, "u3": u3, "u4": u4}


def _second(scenario: Scenario, rng: Generator) -> dict[str, Floats]:
    u1, u2, e3, u4, e5, noise = rng.standard_normal((6, scenario["n"]))
    u3 = u2 + e3
    u5 = u4 + e5
    x = _treat(_LOG_2 * (u1 + u2 + u4), rng)
    return {"y": u3 + 0.1 * u4 + u5 + 0.1 * x + noise, "x": x, "u1": u1, "u2": u2, "u3": u3, "u4": u4, "u5": u5}


def _third(scenario: Scenario, rng: Generator) -> dict[str, Floats]:
    e1, e2, e3, u4, e5, e6, u7, u8, noise = rng.standard_normal((9, scenario["n"]))
    u1, u2, u3 = u4 + e1, u4 + e2, u4 + e3
    u5 = u1 + e5
    x = _treat(_LOG_2 * (u1 + u2 + u3), rng)
    mediator = 0.5 * x + u3 + e6
    y = 0.1 * (u4 + u5 + mediator) + 0.05 * x + noise
    return {"y": y, "x": x, "u1": u1, "u2": u2, "u3": u3, "u4": u4, "u5": u5, "u7": u7, "u8": u8}


def _strategies(n_boot: int, data: dict[str, Floats], rng: Generator) -> dict[str, tuple[float, float]]:
    seed = int(rng.integers(2**63))
    found = bac_strategies(data, "y", "x", ".", n_boot, variance="model", seed=seed, progress=False)
    return dict(zip(NAMES, zip(found.estimates, found.errors, strict=True), strict=True))


def study(number: int, n_boot: int = 1000) -> Study:
    """Table 4 + `number`."""
    return Study(
        f"lefebvre-{number}",
        grid(scenario=number, n=[200, 500] if number == 3 else [200, 500, 1000, 2000]),
        (_first, _second, _third)[number - 1],
        {ESTIMATORS: partial(_strategies, n_boot)},
        truth=0.1,
        chunk=max(5000 // (n_boot + 20), 1),
        settings={"n_boot": n_boot},
    )
