"""A likelihood on arrays, in the well-conditioned basis that the kernels work in."""

from collections.abc import Iterator, Sequence
from copy import copy
from functools import cached_property

import numpy as np

from covadjust.arrays import Floats, Ints
from covadjust.errors import ConvergenceError
from covadjust.kernels.basis import make_basis
from covadjust.kernels.linalg import CHUNK, gram, inverse_root, square
from covadjust.kernels.maxima import maximise
from covadjust.kernels.newton import CONVERGED, FOR_VALUE
from covadjust.kernels.objective import (
    OFFSET,
    ROOT,
    SCORE,
    SPARE,
    FirthProblem,
    Problem,
    W,
    Work,
    Y,
    logistic_score,
    work_arrays,
)
from covadjust.kernels.simd import PAD
from covadjust.models.family import Family
from covadjust.models.information import Information
from covadjust.models.memory import padded_rows, padded_zeros

_MANY_ROWS = 30_000
_SAMPLED = 16  # a fit to many rows starts from the fit to one row in so many
SINGULAR = "The information matrix is singular. Use fewer terms, or rescale the weights."
_BLOCK = 1 << 16  # cells copied at a time, so that transposing stays in the cache


class Likelihood:
    """The log-likelihood of `y` given the columns of `x`, with Firth's penalty if `firth`.

    Rows of weight zero and aliased columns are left out. The basis has coordinates theta, with
    beta = theta @ transform.
    """

    def __init__(
        self,
        x: Floats,
        y: Floats,
        w: Floats,
        offset: Floats | None,
        family: Family,
        firth: bool = False,
        metric: Floats | None = None,
    ) -> None:
        """`metric` weights the used rows when the basis is chosen; by default `w` does."""
        self._hold(x, y, w, offset, family, firth)
        z, rows, n = self._transposed()
        self._choose_basis(z, n, rows[W] if metric is None else metric)
        kind = FirthProblem if firth else Problem
        self.problem = kind(z[: self.rank], rows, n, family.code, family.link_code, firth)

    def _hold(self, x: Floats, y: Floats, w: Floats, offset: Floats | None, family: Family, firth: bool) -> None:
        self.x = x
        self.y = y
        self.w = w
        self.offset = offset
        self.family = family
        self.firth = firth
        has_weight = w != 0
        self.used: Ints | slice = slice(None) if has_weight.all() else np.flatnonzero(has_weight)

    def _transposed(self) -> tuple[Floats, Floats, int]:
        """The used rows as a problem's `z`, `rows` and `n`."""
        x, used = self.x, self.used
        y = self.y[used]
        n, p = len(y), x.shape[1]
        z = padded_rows(p, n)
        rows = padded_zeros(3, n)
        stride = max(_BLOCK // max(p, 1), 64)
        for low in range(0, n, stride):
            block = slice(low, min(low + stride, n))
            z[:, block] = x[block].T if isinstance(used, slice) else x.T.take(used[block], axis=1)
        rows[Y, :n], rows[W, :n] = y, self.w[used]
        if self.offset is not None:
            rows[OFFSET, :n] = self.offset[used]
        return z, rows, n

    def _choose_basis(self, z: Floats, n: int, metric: Floats) -> None:
        p = len(z)
        transform, self.kept, self.plain = make_basis(z, n, metric)
        self.rank = p if self.plain else int(self.kept.sum())
        self.transform: Floats = transform[: self.rank, :p]
        self.width: int = transform.shape[1]  # of the kernels' vectors

    @property
    def n(self) -> int:
        """The number of rows used."""
        return self.problem.n

    @property
    def full_rank(self) -> bool:
        """Whether no column is aliased."""
        return self.rank == len(self.kept)

    def with_columns(self, columns: Sequence[int] | Ints) -> "Likelihood":
        """The same rows with fewer columns."""
        return Likelihood(self.x.T[columns].T, self.y, self.w, self.offset, self.family, self.firth)

    def with_metric(self, metric: Floats) -> "Likelihood":
        """The same in a basis that suits other weights."""
        return Likelihood(self.x, self.y, self.w, self.offset, self.family, self.firth, metric)

    def resampled(self, rows: Ints) -> "Likelihood":
        """A bootstrap replicate. A repeated row becomes a heavier one, unless rows count toward a dispersion."""
        x = self.x
        y = self.y
        w = self.w * np.bincount(rows, minlength=len(self.y))
        offset = self.offset
        if not w.any():
            raise ConvergenceError("No row has a positive weight.")
        if self.family.has_dispersion:
            x, y, w = x[rows], y[rows], self.w[rows]
            offset = None if offset is None else offset[rows]
        return self._like(x, y, w, offset)

    def reweighted(self, w: Floats) -> "Likelihood":
        """With other prior weights."""
        return self._like(self.x, self.y, w, self.offset)

    def _like(self, x: Floats, y: Floats, w: Floats, offset: Floats | None) -> "Likelihood":
        return Likelihood(x, y, w, offset, self.family, self.firth)

    def work(self) -> Work:
        """Room for the kernels. Each computation takes its own, so threads can share a likelihood."""
        n = self.n
        if n <= _MANY_ROWS:
            return Work(*work_arrays(self.x.shape[1], n))
        _, vectors, squares, scratch = work_arrays(self.x.shape[1], CHUNK)
        return Work(padded_zeros(SPARE + 1, n), vectors, squares, scratch)

    def padded(self, values: Floats) -> Floats:
        """One value per used row, as the kernels want it."""
        out = np.zeros(self.problem.z.shape[1])
        out[: self.problem.n] = values
        return out

    def theta(self, beta: Floats) -> Floats:
        """The coordinates of coefficients."""
        theta = np.zeros(self.width)
        if self.plain and self.rank:  # diagonal, but for the column of a constant that comes first
            theta[: self.rank] = beta / self.transform.diagonal()
            theta[0] -= theta[1 : self.rank] @ self.transform[1:, 0] / self.transform[0, 0]
        else:
            theta[: self.rank] = np.linalg.solve(self.transform[:, self.kept].T, beta[self.kept])
        return theta

    def constraints(self, columns: Sequence[int] | Floats) -> Floats:
        """Rows c with c'theta equal to some coefficients, or to a matrix of contrasts times them all."""
        if isinstance(columns, range):
            return self._coefficient_rows[columns.start : columns.stop]
        rows = self._coefficient_rows
        return columns @ rows if isinstance(columns, np.ndarray) else rows[columns]

    @cached_property
    def _coefficient_rows(self) -> Floats:
        rows = np.zeros((self.x.shape[1], self.width))
        rows[:, : self.rank] = self.transform.T
        return rows

    def log_scale(self) -> float:
        """What the basis adds to Firth's penalty."""
        return float(np.log(np.abs(self.transform[:, self.kept].diagonal())).sum()) if self.firth else 0.0

    def inverse_root(self, v: Floats) -> Floats:
        """R with R'R the inverse of z diag(v) z', for padded weights `v`."""
        root = square(self.rank)
        if inverse_root(gram(self.problem.z, v), self.rank, root) == 0:
            raise ConvergenceError(SINGULAR)
        return root[: self.rank, : self.rank]

    def information(self, v: Floats) -> Information:
        """For padded weights `v`."""
        return Information(self.inverse_root(v), self.transform, self.problem.z[:, : self.n])

    def least_squares(self, target: Floats, v: Floats) -> Floats:
        """As `project`, but the coefficients."""
        return self.project(target, v)[: self.rank] @ self.transform

    def project(self, target: Floats, v: Floats) -> Floats:
        """theta of the least-squares fit of `target` with weights `v`, both over the used rows."""
        root = self.inverse_root(self.padded(v))
        theta = np.zeros(self.width)
        theta[: self.rank] = root @ (self.problem.z @ self.padded(v * target)) @ root
        return theta

    def starts(self) -> Iterator[Floats]:
        """Starting points, best first."""
        is_large = self.n > max(_MANY_ROWS, 100 * _SAMPLED * self.rank)
        if is_large and not (self.firth or self.family.is_least_squares):
            yield from self._fit_of_sample()
        yield from self._plain_starts()

    def _fit_of_sample(self) -> Iterator[Floats]:
        """The maximum for some evenly spread runs of rows, if they have one. It saves half of the steps."""
        problem, runs = self.problem, self.n // (_SAMPLED * PAD)
        n = runs * PAD

        def sampled(values: Floats) -> Floats:
            part = padded_zeros(len(values), n)
            for source, out in zip(values, part, strict=True):
                out[:n].reshape(runs, PAD)[:] = source[: n * _SAMPLED].reshape(runs, -1)[:, :PAD]
            return part

        sample = copy(self)
        sample.problem = problem._replace(z=sampled(problem.z), rows=sampled(problem.rows), n=n)
        try:
            theta = next(sample._plain_starts())
        except ConvergenceError:  # as when a rare column is all zero in the sample
            return
        work, free = sample.work(), np.empty((0, self.width))
        if maximise(sample.problem, work, theta, free, FOR_VALUE, -np.inf, True)[0] != CONVERGED:
            return
        if self.family.link == "logit":
            theta[: self.rank] += self._cheap_step(theta, work.squares[ROOT, : self.rank, : self.rank])
        yield theta

    def _cheap_step(self, theta: Floats, root_of_sample: Floats) -> Floats:
        """Newton's step with the score of all rows and the information of a sample. Zero if it is unusually long."""
        work = self.work()
        logistic_score(self.problem, work, theta)
        whitened = root_of_sample @ work.vectors[SCORE, : self.rank] / _SAMPLED  # in the sample's standard errors
        mean_weight = self.problem.rows[W].sum() / self.n
        is_usual = np.abs(whitened).max(initial=0.0) < 5 * np.sqrt(mean_weight)
        return whitened @ root_of_sample if is_usual else np.zeros(self.rank)

    def _plain_starts(self) -> Iterator[Floats]:
        """R's own where it can help, then the mean for every row."""
        family = self.family
        y, w, offset = self.problem.rows[:, : self.problem.n]
        is_poisson = family.name.endswith("poisson")
        if family.is_least_squares:  # one Newton step is exact
            yield np.zeros(self.width)
        if family.link != "logit":
            mu = y  # moved off the bounds, where the link is infinite
            if family.is_binomial:
                mu = (w * y + 0.5) / (w + 1)
            elif is_poisson:
                mu = y + 0.1
            eta = family.eta(mu)
            if np.isfinite(eta).all():
                slope, variance = family.means(eta)[2:]
                v = w * slope**2 / variance
                if v.max() < 1e9 * v.min():
                    yield self.project(eta + (y - mu) / slope - offset, v)
        mean = float(w @ y / w.sum())
        if family.is_binomial:
            mean = min(mean, 1 - 0.5 / len(y))
        if family.is_binomial or is_poisson:
            mean = max(mean, 0.5 / len(y))
        level = family.eta(mean)
        if self.offset is None and self.rank and np.ptp(self.problem.z[0, : len(y)]) == 0:
            theta = np.zeros(self.width)
            theta[0] = level / self.problem.z[0, 0]
            yield theta
        elif np.isfinite(level):
            yield self.project(level - offset, w)
        yield np.zeros(self.width)
