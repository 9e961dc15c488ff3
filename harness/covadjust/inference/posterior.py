"""An effect from posterior draws of the mean potential outcomes."""

from dataclasses import dataclass, replace

import numpy as np

from covadjust.arrays import Floats
from covadjust.inference.contrasts import Contrasts, Quantity, measures_of
from covadjust.inference.effect import Effect
from covadjust.inference.uncertainty import PosteriorDraws
from covadjust.mcmc.sampler import NamedDraws, Sampled
from covadjust.study.study import Study


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class BayesianEffect(Effect, Sampled):
    """An effect with credible limits."""

    draws: NamedDraws  # with "mean", "RD" and any of "log_RR", "log_OR" and "log_cOR"


def posterior_contrasts(study: Study, others: tuple[str, ...] = ()) -> Contrasts:
    """Only risks have ratios, since a draw of another mean may be negative."""
    measures = measures_of("binomial") if study.family == "binomial" else ("RD",)
    return Contrasts(study.exposure.levels, measures, others)


def _draws_name(quantity: Quantity) -> str:
    return quantity.held_as.replace(" ", "_")


def contrast_draws(contrasts: Contrasts, means: Floats) -> dict[str, Floats]:
    """From draws of the means, (chains, draws, levels), to those of their contrasts, by name."""
    values = contrasts.values(np.moveaxis(means, -1, 0))
    return {_draws_name(contrasts.quantities[j]): values[j] for j in range(len(contrasts.levels), len(values))}


def posterior_of(contrasts: Contrasts, draws: NamedDraws, means: Floats | None = None) -> PosteriorDraws:
    """From draws that hold "mean", and each other quantity by name.

    The estimates are posterior means, unless they follow from `means` that no prior has pulled. A ratio that is then
    zero or infinite keeps its posterior mean.
    """
    count = len(contrasts.levels)
    others = [draws.values[_draws_name(quantity)].ravel() for quantity in contrasts.quantities[count:]]
    posterior = PosteriorDraws.of(contrasts, np.column_stack([draws.values["mean"].reshape(-1, count), *others]))
    if means is None:
        return posterior
    values = contrasts.values(means)
    return replace(posterior, values=np.where(np.isfinite(values), values, posterior.values))
