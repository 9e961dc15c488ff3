"""Code a design's response for a family, as R does, and refuse what the family cannot model."""

from dataclasses import dataclass

import numpy as np

from covadjust.arrays import Floats
from covadjust.errors import InputError, listing, warn
from covadjust.formula.design import Design
from covadjust.formula.levels import in_one_case, oriented
from covadjust.formula.survival import Surv
from covadjust.formula.values import Factor, Logical, Matrix, numbers
from covadjust.models.family import Family


@dataclass(frozen=True, eq=False)
class Response:
    """y on the scale of the mean, with weights that include any numbers of trials."""

    y: Floats
    weights: Floats
    trials: Floats | None = None
    note: str = ""  # which level is the event, if the response has levels


def _check_range(name: str, y: Floats, family: Family) -> None:
    if family.name == "gaussian":
        return
    low = y.min()
    high = y.max()
    if family.is_binomial and (low < 0 or high > 1):
        raise InputError(
            f"The outcome '{name}' must lie between 0 and 1, but runs from {low:g} to {high:g}. "
            f"Say which value is the event, as in I({name} == {high:g}) ~ ..."
        )
    if (family.name.endswith("poisson") and low < 0) or (family.name == "Gamma" and low <= 0):
        raise InputError(f"The {family.name} family cannot model the value {low:g} in '{name}'. Choose another.")


def _from_factor(name: str, response: Factor, family: Family) -> tuple[Floats, str]:
    response = oriented(in_one_case(response), name, "the event")
    levels = response.levels
    if not family.is_binomial:
        raise InputError(
            f"The outcome '{name}' holds {listing(levels, 4)}, but the {family.name} family needs numbers. "
            "Convert it, or use family='binomial' for two categories."
        )
    if len(levels) == 1:
        raise InputError(f"The outcome '{name}' is {listing(levels)} in every row used. It needs two levels.")
    if len(levels) > 2 and response.text:
        raise InputError(
            f"The outcome '{name}' has {len(levels)} values: {listing(levels)}. Make them two, or say which "
            f'is the event, as in I({name} == "{levels[-1]}") ~ ...'
        )
    note = f"The event is {name} = {listing(levels[1:])}, against {listing(levels[:1])}."
    if len(levels) > 2:
        warn(f"The outcome has {len(levels)} levels. {note}")
    return (response.codes != 0).astype(float), note


def code_response(design: Design, family: Family) -> Response:
    """TRUE is the event; a factor's first level and text like "no" are not; two columns are events and non-events."""
    response, name = design.response, design.response_name
    assert response is not None
    if isinstance(response, Surv):
        raise InputError(f"The outcome '{name}' is a time to an event, which this model cannot take. Use cox.")
    weights = np.ones(len(design.rows)) if design.weights is None else design.weights
    trials, note = None, ""
    if isinstance(response, Factor):
        y, note = _from_factor(name, response, family)
    elif isinstance(response, Matrix) and response.values.shape[1] > 1:
        if not family.is_binomial or response.values.shape[1] != 2 or response.values.min() < 0:
            raise InputError(
                f"The outcome '{name}' has several columns. Only a binomial model takes that, as "
                "cbind(events, non_events) with no negative count."
            )
        trials = response.values.sum(axis=1)
        y = response.values[:, 0] / np.where(trials > 0, trials, 1)
        weights = weights * trials
    else:
        y = np.array(numbers(response))
        _check_range(name, y, family)
        note = f"The event is {name} = TRUE." if isinstance(response, Logical) else ""
    if not np.count_nonzero(weights):
        raise InputError("Every row has a weight of zero (or no trials). Give some rows a positive weight.")
    return Response(y, weights, trials, note)
