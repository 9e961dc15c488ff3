"""Multinomial regression against nnet, and against the Poisson glm that has the same likelihood."""

from collections.abc import Iterator
from typing import Any

from covadjust.models.multinomial import multinomial
from covadjust.parity.case import Case
from covadjust.rbridge.tolerances import Tolerance

_SCRIPTS = ("model.R", "glm.R", "multinomial.R")
_QUASI_NEWTON = Tolerance(1e-5, "nnet's quasi-Newton search stops on the likelihood's value")
_MODELS: dict[str, dict[str, Any]] = {
    "plain": {"formula": "site ~ x + z + h"},
    "gaps": {"formula": "g ~ x * h + gappy"},
    "weights": {"formula": "site ~ x + ns(z, 2)", "weights": "ipw"},
}


def _package(data: Any, **model: Any) -> dict[str, Any]:
    fit = multinomial(data=data, **model)
    fitted = fit.predict().to_numpy()[:6]
    return {"coef": fit.params, "se": fit.bse, "deviance": fit.deviance, "aic": fit.aic, "fitted": fitted}


def _poisson(data: Any, cluster: str | None = None, **model: Any) -> dict[str, Any]:
    fit = multinomial(data=data, **model)
    return {
        "coef": fit.params,
        "se": fit.bse,
        "p": fit.pvalues,
        "robust_se": fit.robust(cluster).bse,
        "loglik": fit.llf,
    }


def cases() -> Iterator[Case]:
    """Each model against both witnesses."""
    loose = dict.fromkeys(["coef", "se", "fitted"], _QUASI_NEWTON)
    for name, model in _MODELS.items():
        yield Case(
            f"multinomial/nnet-{name}", _SCRIPTS, "package_multinom", _package, "data/mixed", model, ("nnet",), loose
        )
    others = {"cluster": _MODELS["gaps"] | {"cluster": "id"}, "two-levels": {"formula": "answer ~ x + g"}}
    for name, model in (_MODELS | others).items():
        yield Case(f"multinomial/{name}", _SCRIPTS, "poisson_multinomial", _poisson, "data/mixed", model, ("sandwich",))
