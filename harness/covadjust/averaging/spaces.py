"""BAC's two model spaces on arrays: one for the exposure, and one for the outcome."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from covadjust.arrays import Bools, Floats, Ints
from covadjust.errors import ConvergenceError, InputError, SeparationWarning, warn
from covadjust.kernels.linalg import aligned_zeros, gram, square
from covadjust.kernels.newton import CONVERGED
from covadjust.kernels.objective import Problem, W, Y
from covadjust.kernels.subsets import (
    ALIASED,
    EFFECT,
    LOGLIK,
    RANK,
    STATUS,
    Space,
    average_predictions,
    fit_model,
    make_subset_work,
    standardise,
)
from covadjust.models.family import get_family
from covadjust.study.study import Study

FAILED_FITS = "Some of BAC's models did not converge. Look for extreme covariate values, or for separation."
_ONE_VALUE = "The outcome or the exposure takes only one value in these rows."


class SharedColumns(NamedTuple):
    """What both sides share: the intercept, the standardised covariates, and last the exposure."""

    z: Floats  # (columns, padded n)
    starts: Ints
    w: Floats
    unit: float  # of the exposure
    binary: bool  # whether the exposure is 0 and 1, and so left as it is

    @classmethod
    def of(cls, x: Floats, starts: Ints, exposure: Floats, w: Floats) -> "SharedColumns":
        """`x` is (columns, n), with the intercept first."""
        z, binary = aligned_zeros(len(x) + 1, len(w)), bool(np.all((exposure == 0) | (exposure == 1)))
        z[0, : len(w)], z[-1, : len(w)] = 1, exposure
        standardise(x[1:], w, z[1:])
        return cls(z, starts, w, 1.0 if binary else standardise(exposure[None], w, z[-1:])[1, 0], binary)


def _bordered(inner: Floats, z: Floats, v: Floats, response: Floats) -> Floats:
    """z diag(v) z', which is `inner`, with a further row and column for a response."""
    p, whole, weighted = len(z), square(len(z) + 1), v * response
    whole[:p, :p], whole[p, p] = inner[:p, :p], weighted @ response
    whole[p, :p] = whole[:p, p] = z @ weighted
    return whole


class Side:
    """Every model for one response. Effects and predictions are on its own scale, once `unscale`d."""

    def __init__(self, columns: SharedColumns, y: Floats, family: str, with_exposure: bool) -> None:
        z, starts, w, unit, binary = columns
        z, n, size = z if with_exposure else z[:-1], len(y), float(w.sum())
        self.family, self.linear, self.count = get_family(family), family == "gaussian", len(starts) - 1
        rows = aligned_zeros(3, n)
        rows[Y, :n], rows[W, :n] = y, w
        self._centre, self._spread = 0.0, 1.0
        if self.linear:
            self._centre, self._spread = standardise(y[None], w, rows)[:, 0]
        self._drift, self._effect_scale = 0.0, self._spread / unit
        level = 0.0 if self.linear else float(self.family.eta(w @ y / size))
        if not np.isfinite(level):
            raise InputError(_ONE_VALUE)
        problem = Problem(z, rows, n, self.family.code, self.family.link_code, False)
        if self.linear:
            inner = gram(z, rows[W])
            self.space = Space(problem, _bordered(inner, z, rows[W], rows[Y]), starts, size, level, binary)
            self._fit_full()
            if with_exposure and np.isfinite(self.full[EFFECT]):
                # Taking the exposure's effect out of y changes no model's fit, and spares a cancellation.
                self._drift = self.full[EFFECT]
                self.space = self.space._replace(gram=_bordered(inner, z, rows[W], rows[Y] - self._drift * z[-1]))
                self._fit_full()
        else:
            self.space = Space(
                problem, self._expansion(problem, np.full(z.shape[1], level)), starts, size, level, binary
            )
            theta = self._fit_full()
            if self.full[STATUS] == CONVERGED:
                self.space = self.space._replace(gram=self._expansion(problem, theta @ z[self.columns]))

    def _expansion(self, problem: Problem, eta: Floats) -> Floats:
        """The least-squares problem that approximates the deviance about `eta`."""
        mu, _, slope, _ = self.family.means(eta)
        slope = np.maximum(slope, 1e-10)
        v = problem.rows[W] * slope
        return _bordered(gram(problem.z, v), problem.z, v, eta + (problem.rows[Y] - mu) / slope)

    def _fit_full(self) -> Floats:
        """Set `full` to the full model's LOGLIK ... STATUS and `columns` to its own, and return its theta."""
        bench, self.full = make_subset_work(self.space), np.empty(5)
        rank = fit_model(self.space, np.ones(self.count, dtype=bool), bench, self.linear, self.full)
        self.columns: Ints = bench.columns[:rank]
        return bench.theta[:rank]

    @property
    def fits_exactly(self) -> bool:
        """Whether the full linear model leaves nothing over."""
        total = self.space.size * (1 if self._spread else 0)
        negligible = max(1e-3 * ALIASED * total, 1e-300)  # as a residual sum of squares
        return self.linear and not self.full[LOGLIK] < -0.5 * self.space.size * np.log(negligible)

    def fit(self, included: Bools) -> Floats:
        """LOGLIK ... STATUS of one model, with its effect unscaled."""
        found = np.empty(5)
        fit_model(self.space, included, make_subset_work(self.space), True, found)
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


@dataclass(frozen=True, eq=False)
class CandidateColumns:
    """A study's columns in the order of a `Space`, and the limits on a model's size."""

    study: Study
    x: Floats  # (columns, n)
    names: list[str]
    starts: Ints
    candidates: list[str]
    sizes: tuple[int, int]

    @classmethod
    def of(cls, study: Study, forced: list[str], min_size: int = 0, max_size: int | None = None) -> "CandidateColumns":
        """Terms other than the `forced` ones are candidates."""
        spans = study.design.term_columns
        candidates = [term for term in spans if term not in forced]
        base = study.design.columns_of(forced)
        columns = base + [j for term in candidates for j in spans[term]]
        starts = np.cumsum([len(base), *(len(spans[term]) for term in candidates)], dtype=np.int64)
        sizes = (min_size, len(candidates) if max_size is None else min(max_size, len(candidates)))
        return cls(
            study,
            np.ascontiguousarray(study.design.matrix.T[columns] if forced else study.design.matrix.T),
            [study.design.names[j] for j in columns],
            starts,
            candidates,
            sizes,
        )


class Spaces:
    """Both sides, for the whole study or for some of its rows, which may repeat."""

    def __init__(self, layout: CandidateColumns, rows: Ints | None = None) -> None:
        self.layout, study = layout, layout.study
        counts = np.ones(len(study.y)) if rows is None else np.bincount(rows, minlength=len(study.y)).astype(float)
        self.used = np.flatnonzero(counts)
        self.w, self.a, self.y = counts[self.used], study.exposure.values[self.used], study.y[self.used]
        x = layout.x if rows is None else layout.x.take(self.used, axis=1)
        if np.ptp(self.a) == 0 or np.ptp(self.y) == 0:
            raise InputError(_ONE_VALUE)
        self._columns = SharedColumns.of(x, layout.starts, self.a, self.w)

    @cached_property
    def exposure(self) -> Side:
        """The exposure's models."""
        family = "binomial" if self.layout.study.exposure.levels else "gaussian"
        return Side(self._columns, self.a, family, with_exposure=False)

    @cached_property
    def outcome(self) -> Side:
        """The outcome's models."""
        study = self.layout.study
        side = Side(self._columns, self.y, study.family, with_exposure=True)
        if side.full[RANK] >= len(self.w):
            raise InputError(
                f"BAC needs more rows than columns: there are {len(self.w):,} and {len(self.layout.x) + 1:,}. "
                "Use fewer covariates."
            )
        if side.columns[-1] != len(self.layout.x):
            raise InputError(
                f"The covariates determine the exposure '{study.exposure.name}' exactly. Remove those that do."
            )
        if side.fits_exactly:
            raise InputError("The exposure and the covariates determine the outcome exactly. Remove those that do.")
        return side

    def notes(self) -> list[str]:
        """What the full models show of aliasing and separation. Each also warns."""
        notes, kept = list[str](), set(self.outcome.columns.tolist())
        if aliased := [name for j, name in enumerate(self.layout.names) if j not in kept]:
            note = (
                f"Other covariates determine {', '.join(aliased)}. Models count only their independent columns, "
                "so collinear covariates share their inclusion probability."
            )
            notes.append(warn(note))
        for role, side in (("exposure", self.exposure), ("outcome", self.outcome)):
            if side.full[STATUS] != CONVERGED:
                note = (
                    f"Separation: the covariates predict the {role} exactly in some rows. "
                    "Such models are scored by the limit of their likelihood."
                )
                notes.append(warn(note, SeparationWarning))
        return notes
