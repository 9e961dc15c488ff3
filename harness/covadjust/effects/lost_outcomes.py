"""A regression's design with the rows that lack only the outcome, so that standardisation can average over them."""

from dataclasses import replace

import numpy as np

from covadjust.arrays import Bools
from covadjust.errors import holding_warnings
from covadjust.formula.design import Design, build_design
from covadjust.formula.evaluator import evaluate
from covadjust.formula.values import Matrix, is_missing, take
from covadjust.models.family import LOGISTIC
from covadjust.models.grouped.likelihood import likelihood_of
from covadjust.models.prediction import undetermined
from covadjust.study.variables import filled_in


def with_lost_outcomes(complete: Design) -> tuple[Design, Bools | None, list[str]]:
    """The design in which such rows have the weight 0; which rows they are, if there are any; and notes.

    The outcome's model does not need them, but the population does (Hernan and Robins 2020, section 13.3). A row of
    events and non-events that lacks them is of unknown size, and stays out.
    """
    table, parsed = complete.source, complete.parsed
    if len(complete.rows) == complete.size or isinstance(complete.response, Matrix):
        return complete, None, []
    assert parsed is not None
    outcome = evaluate(parsed.variables[complete.response_name], table, complete.states)
    is_lost = is_missing(outcome)
    if not is_lost.any():
        return complete, None, []
    terms = complete.formula.removeprefix(complete.response_name)
    with holding_warnings():  # the complete rows gave them already
        design = build_design(terms, table)
        is_followed = ~is_lost[design.rows] * 1.0
        of_followed = likelihood_of(design.columns, is_followed, is_followed, None, LOGISTIC)
        is_unlike = undetermined(of_followed, design.columns)
        if is_unlike.any():
            design = build_design(terms, table, within=design.rows[~is_unlike])
    notes = []
    if unlike := np.count_nonzero(is_unlike):
        notes.append(f"{unlike:,} rows without an outcome are left out, as no row with one has their levels.")
    lost = is_lost[design.rows]
    if not lost.any():
        return complete, None, notes
    weights = ~lost * (1.0 if design.weights is None else design.weights)
    response = filled_in(take(outcome, design.rows))
    design = replace(design, response=response, response_name=complete.response_name, weights=weights, parsed=parsed)
    return design, lost, notes
