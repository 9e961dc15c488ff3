"""Every case that the harness checks."""

from functools import cache

from covadjust.parity.case import Case
from covadjust.parity.cases import (
    any_exposure,
    bac,
    bayes,
    faults,
    formulas,
    glms,
    horizon,
    imputation,
    incomplete,
    multinomial,
    penalized,
    resampling,
    selection,
    standardized,
    subgroups,
    surveys,
    survival,
    weighting,
)


@cache
def all_cases() -> tuple[Case, ...]:
    """The cases, in the order of the parity table."""
    return tuple(
        case
        for module in (
            formulas,
            glms,
            multinomial,
            penalized,
            selection,
            resampling,
            standardized,
            subgroups,
            bac,
            weighting,
            any_exposure,
            survival,
            horizon,
            surveys,
            imputation,
            incomplete,
            bayes,
            faults,
        )
        for case in module.cases()
    )
