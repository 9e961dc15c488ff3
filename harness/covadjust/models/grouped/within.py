"""`WithinLikelihood`: the likelihood of the other columns, with each level's intercept at its best."""

from collections.abc import Iterator

import numpy as np

from covadjust.arrays import Bools, Floats
from covadjust.formula.grouped import GroupedMatrix
from covadjust.kernels.grouped.objective import INTERCEPT, MEANS, WITHIN, GroupedProblem, centre_in_levels
from covadjust.kernels.linalg import CHUNK, aligned_zeros
from covadjust.kernels.objective import W, Work, work_arrays
from covadjust.models.family import Family
from covadjust.models.likelihood import Likelihood
from covadjust.models.memory import padded_zeros
from covadjust.models.separation import Separation, find_separation, nearly_exact_rows, proven_separation

_AS_GOOD_AS_ZERO = 1e-13  # the fitted events, in rows of its usual weight, of a level that has none
_ROUNDING = 1e-12


class WithinLikelihood(Likelihood):
    """Its columns are centred in each level. Every level must have a row of positive weight."""

    def __init__(
        self,
        matrix: GroupedMatrix,
        y: Floats,
        w: Floats,
        offset: Floats | None,
        family: Family,
        firth: bool = False,
        metric: Floats | None = None,
    ) -> None:
        self.matrix = matrix
        self._hold(matrix.others, y, w, offset, family, firth)
        z, rows, n = self._transposed()
        self.codes = matrix.codes[self.used]
        self.count = int(matrix.is_indicator.sum()) + 1
        padded_codes = np.zeros(z.shape[1], np.uint32)
        padded_codes[:n] = self.codes
        self.centres = centre_in_levels(z, n, padded_codes, self.count)  # (columns, codes)
        self._choose_basis(z, n, rows[W] if metric is None else metric)
        self.first_intercepts, self.is_infinite, negligible = self._levels(*rows[:, :n])
        fields = z[: self.rank], rows, n, family.code, family.link_code, firth
        self.problem = GroupedProblem(*fields, padded_codes, negligible)  # type: ignore[assignment]

    def sum_by_level(self, values: Floats | Bools) -> Floats:
        """By code, of a value for each used row."""
        return np.bincount(self.codes, values, self.count).astype(float, copy=False)

    def _levels(self, y: Floats, w: Floats, offset: Floats) -> tuple[Floats, Bools, Floats]:
        """Intercepts that fit each level's mean; which are infinite, as without events; and the slopes to ignore."""
        family = self.family
        sizes = np.maximum(np.bincount(self.codes, minlength=self.count), 1)
        weights = self.sum_by_level(w)
        weights[0] = weights[0] or 1.0
        means = self.sum_by_level(w * y) / weights
        is_infinite = np.zeros(self.count, dtype=bool)
        margin = 0.5 / (sizes + 1) if self.firth else 0.1 * _AS_GOOD_AS_ZERO / sizes
        if family.is_binomial:
            is_infinite = (means == 0) | (self.sum_by_level(y != 1) == 0)
            means = np.clip(means, margin, 1 - np.maximum(margin, 1e-15))
        elif family.link == "log":
            is_infinite = means == 0
            means = np.where(is_infinite, margin, means)
        is_infinite &= not self.firth
        intercepts = family.eta(means) - self.sum_by_level(w * offset) / weights
        intercepts[0], is_infinite[0] = 0.0, False
        return intercepts, is_infinite, is_infinite * _AS_GOOD_AS_ZERO * weights / sizes

    def with_metric(self, metric: Floats) -> "WithinLikelihood":
        return WithinLikelihood(self.matrix, self.y, self.w, self.offset, self.family, self.firth, metric)

    def work(self) -> Work:
        _, vectors, squares, _ = work_arrays(self.x.shape[1], 1)
        scratch = aligned_zeros(MEANS + 2 * self.rank, max(self.count, CHUNK))
        scratch[INTERCEPT, : self.count] = self.first_intercepts
        return Work(padded_zeros(WITHIN + 1, self.n), vectors, squares, scratch)

    def starts(self) -> Iterator[Floats]:
        """The intercepts start at their levels' means. The rows that have none start near the overall mean."""
        y, w, offset = self.problem.rows[:, : self.n]
        level = self.family.eta(float(w @ y / w.sum()))
        if np.isfinite(level) and not self.family.is_least_squares:
            yield self.project((level - offset) * (self.codes == 0), w)
        yield np.zeros(self.width)


@find_separation.register(WithinLikelihood)
def _separation_within(likelihood: WithinLikelihood, eta: Floats) -> Separation | None:
    """Among the levels with finite intercepts. A level's intercept moves so that its other rows stay in place."""
    n, codes = likelihood.n, likelihood.codes
    near, sign = nearly_exact_rows(likelihood, eta)
    has_others = likelihood.sum_by_level(~near) > 0
    anchors = np.where(has_others[codes], ~near, likelihood.family.means(eta[:n])[2] + 1e-300)
    z = likelihood.problem.z[:, :n]
    means = np.array([likelihood.sum_by_level(anchors * row) for row in z])
    means[:, 1:] /= likelihood.sum_by_level(anchors)[1:]
    means[:, 0] = 0
    centred = z - means[:, codes]
    centred[np.abs(centred) < _ROUNDING * np.abs(z).max(axis=1, keepdims=True)] = 0
    is_free = likelihood.is_infinite[codes]
    centred[:, is_free] = 0
    return proven_separation(centred, near & ~is_free, sign)
