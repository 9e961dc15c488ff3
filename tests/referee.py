"""Likelihoods in 60-digit arithmetic, written apart from the kernels, to settle disagreements with R."""

from dataclasses import dataclass

import mpmath as mp
import numpy as np

mp.mp.dps = 60


def _exact(values):
    return np.vectorize(mp.mpf, otypes=[object])(np.asarray(values, dtype=float))


def _row(family, link, y, eta):
    """The log-likelihood at dispersion 1, its slope, and the expected information."""
    if family == "gaussian":
        return -((y - eta) ** 2) / 2, y - eta, 1
    eta = max(min(eta, 10**7 if link == "logit" else 600), -(10**7))
    if family == "poisson":
        return y * eta - mp.exp(eta), y - mp.exp(eta), mp.exp(eta)
    if family == "Gamma":
        return -y * mp.exp(-eta) - eta, y * mp.exp(-eta) - 1, 1
    if link == "logit":
        mean, rest = 1 / (1 + mp.exp(-eta)), 1 / (1 + mp.exp(eta))
        slope = mean * rest
    else:
        mean, rest, slope = mp.ncdf(eta), mp.ncdf(-eta), mp.npdf(eta)
    return y * mp.log(mean) + (1 - y) * mp.log(rest), slope * (y / mean - (1 - y) / rest), slope**2 / (mean * rest)


@dataclass
class Point:
    """The objective; the distance to the maximum in standard errors; and the standard errors."""

    value: float
    distance: float
    se: np.ndarray


@dataclass
class Referee:
    x: np.ndarray
    y: np.ndarray
    w: np.ndarray
    offset: np.ndarray
    family: str = "binomial"
    link: str = "logit"
    firth: bool = False

    def _rows(self, x, beta):
        eta = x @ _exact(beta) + _exact(self.offset)
        parts = [_row(self.family, self.link, y, value) for y, value in zip(_exact(self.y), eta, strict=True)]
        return eta, *(np.array(part, dtype=object) * _exact(self.w) for part in zip(*parts, strict=True))

    def value(self, beta):
        """Of coefficients with NaN for aliased columns."""
        x = _exact(self.x[:, ~np.isnan(beta)])
        _, heights, _, v = self._rows(x, beta[~np.isnan(beta)])
        return heights.sum() + (mp.log(abs(mp.det(mp.matrix(((x.T * v) @ x).tolist())))) / 2 if self.firth else 0)

    def at(self, beta, fixed=None):
        """With the column `fixed` held where it is."""
        kept = ~np.isnan(beta)
        x = _exact(self.x[:, kept])
        eta, _, slopes, v = self._rows(x, beta[kept])

        def inverse(weights, columns=slice(None)):
            return np.array(
                (mp.matrix(((x.T * weights) @ x)[columns][:, columns].tolist()) ** -1).tolist(), dtype=object
            )

        weights, dispersion = v, mp.mpf(1)
        if self.firth:
            h, mean = v * ((x @ inverse(v)) * x).sum(axis=1), np.array([1 / (1 + mp.exp(-value)) for value in eta])
            slopes, weights = slopes + h * (0.5 - mean), v * (1 + h / _exact(self.w))
        elif self.family in ("gaussian", "Gamma") and len(x) > kept.sum():
            dispersion = (slopes**2 / v).sum() / (len(x) - int(kept.sum()))
        free, se = np.arange(kept.sum()) != fixed, np.full(len(beta), np.nan)
        gradient = (slopes @ x)[free]
        se[kept] = [float(mp.sqrt(abs(dispersion * value))) for value in inverse(weights).diagonal()]
        distance = (
            mp.sqrt(abs(gradient @ inverse(weights, free) @ gradient) / dispersion) if free.any() and dispersion else 0
        )
        return Point(self.value(beta), float(distance), se)

    def residuals(self, kept):
        """What the `kept` columns before each leave of it, as a share of its length."""
        basis, shares = [], []
        for column, keep in zip(_exact(self.x * np.sqrt(self.w)[:, None]).T, kept, strict=True):
            rest = column - sum((axis * (axis @ column) for axis in basis), 0 * column)
            shares.append(float(mp.sqrt((rest @ rest) / (column @ column))) if column.any() else 0.0)
            basis += [rest / mp.sqrt(rest @ rest)] if keep and shares[-1] > 1e-30 else []
        return np.array(shares)
