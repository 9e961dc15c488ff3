"""Families and links by R's names, and their log-likelihoods by R's conventions."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from covadjust.arrays import Floats
from covadjust.errors import check_choice
from covadjust.kernels import families as kernels

_BINOMIAL_LINKS = ("logit", "probit", "cloglog", "cauchit", "log", "identity")
_POISSON_LINKS = ("log", "identity", "sqrt")
_FAMILIES = {  # the kernel's code, and the links with the default first
    "gaussian": (kernels.GAUSSIAN, ("identity", "log", "inverse")),
    "binomial": (kernels.BINOMIAL, _BINOMIAL_LINKS),
    "quasibinomial": (kernels.BINOMIAL, _BINOMIAL_LINKS),
    "poisson": (kernels.POISSON, _POISSON_LINKS),
    "quasipoisson": (kernels.POISSON, _POISSON_LINKS),
    "Gamma": (kernels.GAMMA, ("inverse", "identity", "log")),
}


def are_counts(trials: Floats, events: Floats) -> bool:
    """Whether both are whole numbers, to the 0.001 at which R's `glm` warns, and each row has a trial."""
    furthest = max(np.abs(values - np.round(values)).max() for values in (trials, events))
    return bool(furthest <= 1e-3 and trials.min() >= 0.5)


def gaussian_log_likelihood(w: Floats, deviance: Floats) -> Floats:
    """At the variance's own maximum, for each of some deviances. It is infinite at a deviance of 0."""
    n = len(w)
    with np.errstate(divide="ignore"):
        return (np.log(w).sum() - n * (np.log(2 * np.pi * deviance / n) + 1)) / 2


@dataclass(frozen=True)
class Family:
    """A distribution and a link."""

    name: str
    link: str
    code: int
    link_code: int

    @property
    def is_binomial(self) -> bool:
        """Whether the response is a proportion."""
        return self.code == kernels.BINOMIAL

    @property
    def is_least_squares(self) -> bool:
        """Whether the log-likelihood is exactly quadratic."""
        return (self.name, self.link) == ("gaussian", "identity")

    @property
    def has_dispersion(self) -> bool:
        """Whether the dispersion is estimated, and not 1."""
        return self.name not in ("binomial", "poisson", "cox")

    def means(self, eta: Floats) -> Floats:
        """Rows mu, 1 - mu, d mu / d eta and the variance function."""
        return kernels.means(self.code, self.link_code, np.array(eta, dtype=np.float64))

    def deviances(self, y: Floats, eta: Floats) -> Floats:
        """Each row's deviance at weight 1."""
        mu, rest = self.means(eta)[:2]
        return kernels.deviances(self.code, np.array(y), mu, rest)

    def eta(self, mu: Floats | float) -> Floats:
        """The link function."""
        mu = np.asarray(mu)
        with np.errstate(all="ignore"):
            match self.link:
                case "logit":
                    return np.log(mu) - np.log1p(-mu)
                case "probit":
                    from scipy.special import ndtri

                    return ndtri(mu)
                case "cloglog":
                    return np.log(-np.log1p(-mu))
                case "cauchit":
                    return np.tan(np.pi * (mu - 0.5))
                case "log":
                    return np.log(mu)
                case "sqrt":
                    return np.sqrt(mu)
                case "inverse":
                    return np.reciprocal(mu)
        return mu

    def log_likelihood(self, y: Floats, w: Floats, trials: Floats | None, eta: Floats, deviance: float) -> float:
        """R's `logLik`, over rows with w > 0. But R rounds fractional binomial weights, and we do not."""
        if self.name.startswith("quasi"):
            return np.nan
        if self.has_dispersion and deviance <= 0:
            return np.inf
        if self.code == kernels.GAUSSIAN:
            return float(gaussian_log_likelihood(w, np.array(deviance)))
        if self.name == "binomial" and np.all((w == 1) & ((y == 0) | (y == 1))):  # the saturated model's is 0
            return -deviance / 2
        from scipy.special import gammaln, xlogy

        if self.code == kernels.GAMMA:
            shape = w.sum() / deviance
            saturated = w @ (shape * np.log(shape) - shape - gammaln(shape) - np.log(y))
            return float(saturated - shape * deviance / 2)
        if self.code == kernels.POISSON:
            counts = np.allclose(y, np.round(y), rtol=1e-7, atol=1e-7)
            return float(w @ (xlogy(y, y) - y - gammaln(y + 1)) - deviance / 2) if counts else -np.inf
        size = trials if trials is not None and trials.max() > 1 else w
        repeats = w / size
        events = size * y
        if are_counts(size, events):  # a proportion such as 0.3333 of 3 stands for one event
            size, events = np.round(size), np.round(events)
        log_ways = gammaln(size + 1) - gammaln(events + 1) - gammaln(size - events + 1)
        mu, one_minus_mu = self.means(eta)[:2]
        return float(repeats @ (log_ways + xlogy(events, mu) + xlogy(size - events, one_minus_mu)))


@cache
def _family(name: str, link: str | None) -> Family:
    code, links = _FAMILIES[name]
    link = link or links[0]
    return Family(name, link, code, getattr(kernels, link.upper()))


def get_family(name: str, link: str | None = None) -> Family:
    """The family with this name, in any letter case."""
    name = next((known for known in _FAMILIES if known.lower() == str(name).lower()), name)
    check_choice("family", name, _FAMILIES)
    if link is not None:
        check_choice(f"For the {name} family, link", link, _FAMILIES[name][1])
    return _family(name, link)


LOGISTIC = get_family("binomial")
PARTIAL = Family("cox", "log", kernels.COX, kernels.LOG)  # its mean is a hazard ratio
