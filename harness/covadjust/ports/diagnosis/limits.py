"""Whether two results with equal estimates and errors take their p-values and limits from the same distribution."""

import math
from typing import Any

from covadjust.ports.findings import Finding, explained
from covadjust.ports.records import CurveRecord, FitRecord

_WIDER_BY = 1.21  # over df: how much wider 95% limits are with t than with the normal, for large df


def _distribution(df: float) -> str:
    return "the normal distribution" if math.isinf(df) else f"t on {df:,.6g} degrees of freedom"


def other_limits(r: Any, python: Any, tolerance: float) -> Finding | None:
    """None if they do, or if one side does not say."""
    if isinstance(r, CurveRecord) and isinstance(python, CurveRecord):
        if r.scale in ("", "none", python.scale) or not python.scale:
            return None
        detail = f"The curves agree, but R's limits are on the {r.scale} scale and Python's on the {python.scale}."
        return explained("curve-limits", detail)
    if not (isinstance(r, FitRecord) and isinstance(python, FitRecord) and r.df and python.df):
        return None
    if _WIDER_BY * abs(1 / r.df - 1 / python.df) <= tolerance:
        return None
    sides = f"R's p-values and limits use {_distribution(r.df)}, and Python's {_distribution(python.df)}."
    return explained("t-or-normal", f"The estimates and errors agree. {sides}")
