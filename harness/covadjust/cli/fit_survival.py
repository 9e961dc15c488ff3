"""`covadjust fit` for a time to an event."""

import re
from collections.abc import Mapping
from typing import Annotated, Any

from typer import Option

import covadjust as ca
from covadjust.cli.method_options import split_list
from covadjust.cli.options import ModelName
from covadjust.errors import InputError

_PANEL = "Time to an event"
Ties = Annotated[str | None, Option(help="efron (the default) or breslow.", rich_help_panel=_PANEL)]
Cause = Annotated[str | None, Option(help="The event to model, if others compete with it.", rich_help_panel=_PANEL)]
Times = Annotated[
    str | None, Option(help="For kaplan-meier: show the curves at these times, as 1,5,10.", rich_help_panel=_PANEL)
]


def _refuse(given: Mapping[str, Any], names: tuple[str, ...], what: str) -> None:
    for name in names:
        if given[name] not in (None, False):
            raise InputError(f"--{name} does not apply to {what}. Leave it out.")


def chosen_model(given: Mapping[str, Any]) -> tuple[ModelName, bool]:
    """The model, and whether it is one of a time to an event. It refuses the options of the other kind."""
    model = given["model"]
    has_times = bool(re.match(r"\s*(survival::)?Surv\s*\(", given["formula"]))
    if not (has_times or model in (ModelName.cox, ModelName.kaplan_meier)):
        _refuse(given, ("ties", "cause", "times"), "an outcome that is not Surv(time, event)")
        return model or ModelName.glm, False
    model = model or ModelName.cox
    if model not in (ModelName.cox, ModelName.firth, ModelName.kaplan_meier):
        raise InputError(f"--model {model} cannot take a time to an event. Use cox, firth or kaplan-meier.")
    _refuse(given, ("family", "link"), "a time to an event")
    if given["robust"] not in (None, "HC0"):
        raise InputError("A time to an event has one kind of sandwich errors. Write --robust HC0.")
    unsuited = (
        ("ties", "cause", "offset", "interval", "exponentiate") if model == ModelName.kaplan_meier else ("times",)
    )
    _refuse(given, unsuited, f"--model {model}")
    return model, True


def fitted(model: ModelName, data: Any, given: Mapping[str, Any]) -> tuple["ca.CoxFit | ca.KaplanMeier", "ca.Summary"]:
    """The result and its summary."""
    formula, alpha = given["formula"], given["alpha"]
    shared = {"weights": given["weights"], "cluster": given["cluster"], "robust": True if given["robust"] else None}
    if model == ModelName.kaplan_meier:
        curves = ca.kaplan_meier(formula, data, **shared)
        return curves, curves.summary(None if given["times"] is None else split_list([given["times"]]), alpha)
    ties, is_firth = (given["ties"] or "efron").lower(), model == ModelName.firth
    fit = ca.cox(formula, data, ties=ties, firth=is_firth, offset=given["offset"], cause=given["cause"], **shared)
    return fit, fit.summary(alpha, given["interval"], given["exponentiate"])
