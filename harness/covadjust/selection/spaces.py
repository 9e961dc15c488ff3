"""BAC's two model spaces on arrays: one for the exposure, and one for the outcome."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from covadjust.arrays import Bools, Floats, Ints
from covadjust.errors import ConvergenceError, InputError
from covadjust.formula.study import Study
from covadjust.kernels.linalg import aligned_zeros, gram
from covadjust.kernels.newton import CONVERGED
from covadjust.kernels.objective import Problem
from covadjust.kernels.subsets import (
    ALIASED,
    EFFECT,
    LOGLIK,
    RANK,
    STATUS,
    Space,
    average_predictions,
    fit_model,
    make_bench,
)
from covadjust.regression.family import get_family

FAILED_FITS = "Some of BAC's models did not converge. Look for extreme covariate values, or for separation."


class Side:
    """Every model for one response. Effects and predictions are on its own scale, once `unscale`d."""

    def __init__(
        self, x: Floats, starts: Ints, y: Floats, w: Floats, family: str, exposure: Floats | None = None
    ) -> None:
        """`x` is (columns, n) with the intercept first; `exposure` makes it an outcome side."""
        self.family, n, size = get_family(family), len(y), float(w.sum())
        self.linear, self.count = family == "gaussian", len(starts) - 1
        p = len(x) + (exposure is not None)
        self._z = z = aligned_zeros(p + 1, n)
        z[: len(x), :n], z[p, :n] = x, y
        binary = exposure is not None and bool(np.all((exposure == 0) | (exposure == 1)))
        if exposure is not None:
            z[p - 1, :n] = exposure
        centres, scales = _standardise(z[:, :n], w, [0, *[p - 1] * binary, *[p] * (not self.linear)])
        self._centre, self._spread, self._drift = centres[p], scales[p], 0.0
        self._effect_scale = 1.0 if exposure is None else scales[p] / scales[p - 1]
        rows = aligned_zeros(3, n)
        rows[0, :n], rows[1, :n] = y, w
        problem = Problem(z[:p], rows, n, self.family.code, self.family.link_code, False)
        level = 0.0 if self.linear else float(self.family.eta(w @ y / size))
        if not np.isfinite(level):
            raise InputError("The outcome or the exposure takes only one value in these rows.")
        self.space = Space(problem, gram(z, rows[1]), starts, size, level, binary)
        self.full, self.columns = self._refer(np.full(n, level) if not self.linear else None)
        if self.linear and exposure is not None and np.isfinite(self.full[EFFECT]):
            # Taking the exposure's effect out of y changes no model's fit, and spares a cancellation.
            self._drift = self.full[EFFECT]
            z[p] -= self._drift * z[p - 1]
            self.space = self.space._replace(gram=gram(z, rows[1]))
            self.full, self.columns = self._refer(None)
        elif not self.linear and self.full[STATUS] == CONVERGED:
            self._refer(self._eta, fit=False)

    def _refer(self, eta: Floats | None, fit: bool = True) -> tuple[Floats, Ints]:
        """Expand the deviance about `eta`, and fit the full model."""
        space, z, n = self.space, self._z, self.space.problem.n
        if eta is not None:
            y, w = space.problem.rows[:2, :n]
            mu, _, slope, _ = self.family.means(eta)
            slope = np.maximum(slope, 1e-10)
            v = np.zeros(z.shape[1])
            z[-1, :n], v[:n] = eta + (y - mu) / slope, w * slope
            self.space = space = space._replace(gram=gram(z, v))
        if not fit:
            return self.full, self.columns
        bench, found = make_bench(space), np.empty(5)
        rank = fit_model(space, np.ones(self.count, dtype=bool), bench, self.linear, found)
        self._eta = bench.theta[:rank] @ z[bench.columns[:rank], :n] if not self.linear else None
        return found, bench.columns[:rank]

    @property
    def fits_exactly(self) -> bool:
        """Whether the full linear model leaves nothing over."""
        total = self.space.size * (1 if self._spread else 0)
        return self.linear and not self.full[LOGLIK] < -0.5 * self.space.size * np.log(
            max(1e-3 * ALIASED * total, 1e-300)
        )

    def fit(self, included: Bools) -> Floats:
        """LOGLIK ... STATUS of one model, with its effect unscaled."""
        found = np.empty(5)
        fit_model(self.space, included, make_bench(self.space), True, found)
        found[EFFECT : EFFECT + 2] = self.unscale(*found[EFFECT : EFFECT + 2])
        return found

    def unscale(self, effect: Floats, variance: Floats) -> tuple[Floats, Floats]:
        """An effect and its variance in the data's units."""
        return (effect + self._drift) * self._effect_scale, variance * self._effect_scale**2

    def predict(self, models: Bools, weights: Floats) -> Floats:
        """Predictions averaged under each column of `weights`: (columns, exposure 0 and 1 or as observed, n)."""
        averages, failed = average_predictions(self.space, models, weights)
        if failed:
            raise ConvergenceError(FAILED_FITS)
        averages = averages[:, :, : self.space.problem.n]
        averages[:, 1:] += self._drift
        return self._centre + self._spread * averages


def _standardise(z: Floats, w: Floats, leave: list[int]) -> tuple[Floats, Floats]:
    """Centre and scale rows in place. A constant one becomes zero."""
    first = z[:, 0].copy()
    first[leave] = 0
    z -= first[:, None]  # exact for a constant row, which the mean is not
    centres = z @ w / w.sum()
    centres[leave] = 0
    z -= centres[:, None]
    scales = np.sqrt(np.einsum("ij,ij,j->i", z, z, w) / w.sum())
    scales[scales <= 1e-13 * np.abs(first)] = np.inf
    scales[leave] = 1
    z /= scales[:, None]
    return first + centres, np.where(np.isfinite(scales), scales, 0.0)


@dataclass(frozen=True, eq=False)
class Layout:
    """A study's columns in the order of a `Space`, and the limits on a model's size."""

    study: Study
    x: Floats  # (columns, n)
    names: list[str]
    starts: Ints
    candidates: list[str]
    sizes: tuple[int, int]

    @classmethod
    def of(cls, study: Study, forced: list[str], min_size: int = 0, max_size: int | None = None) -> "Layout":
        """Terms other than the `forced` ones are candidates."""
        spans = study.design.term_columns
        candidates = [term for term in spans if term not in forced]
        base = study.design.columns_of(forced)
        columns = base + [j for term in candidates for j in spans[term]]
        starts = np.cumsum([len(base), *(len(spans[term]) for term in candidates)], dtype=np.int64)
        sizes = (min_size, len(candidates) if max_size is None else min(max_size, len(candidates)))
        return cls(
            study,
            study.design.matrix.T[columns],
            [study.design.names[j] for j in columns],
            starts,
            candidates,
            sizes,
        )


class Spaces:
    """Both sides, for the whole study or for some of its rows, which may repeat."""

    def __init__(self, layout: Layout, rows: Ints | None = None) -> None:
        self.layout, study = layout, layout.study
        counts = np.ones(len(study.y)) if rows is None else np.bincount(rows, minlength=len(study.y)).astype(float)
        self.used = np.flatnonzero(counts)
        self.w, self.a, self.y = counts[self.used], study.exposure.values[self.used], study.y[self.used]
        self._x = layout.x if rows is None else layout.x.take(self.used, axis=1)
        if np.ptp(self.a) == 0 or np.ptp(self.y) == 0:
            raise InputError("The outcome or the exposure takes only one value in these rows.")

    @cached_property
    def exposure(self) -> Side:
        """The exposure's models."""
        family = "binomial" if self.layout.study.exposure.levels else "gaussian"
        return Side(self._x, self.layout.starts, self.a, self.w, family)

    @cached_property
    def outcome(self) -> Side:
        """The outcome's models."""
        study = self.layout.study
        side = Side(self._x, self.layout.starts, self.y, self.w, study.family, self.a)
        if side.full[RANK] >= len(self.w):
            raise InputError(
                f"BAC needs more rows than columns: there are {len(self.w):,} and {len(self._x) + 1:,}. "
                "Use fewer covariates."
            )
        if side.columns[-1] != len(self._x):
            raise InputError(
                f"The covariates determine the exposure '{study.exposure.name}' exactly. Remove those that do."
            )
        if side.fits_exactly:
            raise InputError("The exposure and the covariates determine the outcome exactly. Remove those that do.")
        return side

    def notes(self) -> list[str]:
        """What the full models show of aliasing and separation."""
        notes, kept = [], set(self.outcome.columns.tolist())
        if aliased := [name for j, name in enumerate(self.layout.names) if j not in kept]:
            notes.append(
                f"Other covariates determine {', '.join(aliased)}. Models count only their independent columns, "
                "so collinear covariates share their inclusion probability."
            )
        for role, side in (("exposure", self.exposure), ("outcome", self.outcome)):
            if side.full[STATUS] != CONVERGED:
                notes.append(
                    f"Separation: the covariates predict the {role} exactly in some rows. "
                    "Such models are scored by the limit of their likelihood."
                )
        return notes
