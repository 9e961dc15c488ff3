"""One draw of a column's missing values, given its predictors. Each value is that of a donor, an observed row.

`z` holds the predictors as the kernels want them, (columns, padded rows), with the intercept first. The others are
centred, and scaled by their range if they are indicators and else by twice their standard deviation.
"""

import numpy as np

from covadjust.arrays import Floats, Ints
from covadjust.errors import ConvergenceError
from covadjust.kernels.linalg import aligned_zeros, gram, inverse_root, square
from covadjust.models.softmax import Climb, Softmax, log_probabilities

DONORS = 5
# Normal priors on the scale that Gelman et al. (2008) call weakly informative. They keep every estimate finite under
# separation, and let predictors repeat each other.
_SLOPE_SD, _INTERCEPT_SD = 2.5, 10.0
_CLOSE_ENOUGH = 0.1  # the squared length, in standard errors, of the last step, which is taken too
_TIE_DIGITS = 10  # of predictions, in standard deviations of the column


def _precision(columns: int) -> Floats:
    precision = np.full(columns, _SLOPE_SD**-2)
    precision[0] = _INTERCEPT_SD**-2
    return precision


def _of_rows(z: Floats, rows: Ints) -> Floats:
    """The predictors of some rows, padded as the kernels want them."""
    own = aligned_zeros(len(z), len(rows))
    for column, source in zip(own, z, strict=True):
        source.take(rows, out=column[: len(rows)], mode="clip")
    return own


def _among_ties(ordered: Floats, chosen: Ints, generator: np.random.Generator) -> Ints:
    """For each chosen position, any that has the same prediction.

    With categories as the only predictors, a whole cell is equally near. The drawn coefficients then hardly change
    who is chosen, so Bayesian bootstrap weights on the donors carry the uncertainty (Rubin and Schenker 1986).
    """
    starts_group = np.append(True, ordered[1:] != ordered[:-1])
    if starts_group.all():
        return chosen
    starts = np.append(np.flatnonzero(starts_group), len(ordered))
    groups = (np.cumsum(starts_group) - 1)[chosen]
    first, end = starts[groups], starts[groups + 1]
    mass = np.append(0, np.cumsum(generator.standard_exponential(len(ordered))))
    points = mass[first] + generator.random(len(chosen)) * (mass[end] - mass[first])
    return np.clip(np.searchsorted(mass, points, side="right") - 1, first, end - 1)


def near_donors(offered: Floats, wanted: Floats, generator: np.random.Generator) -> Ints:
    """For each `wanted` prediction, the position of one of the `DONORS` nearest that are `offered`."""
    order = np.argsort(offered)
    ordered = offered[order]
    count = min(DONORS, len(ordered))
    # The nearest lie side by side. A window moves up by one once the wanted value is past its ends' midpoint.
    starts = np.searchsorted((ordered[:-count] + ordered[count:]) / 2, wanted)
    if np.any(ordered[1:] == ordered[:-1]):
        order = np.argsort(offered, kind="stable")  # the quicker sort orders ties as the processor likes
    return order[_among_ties(ordered, starts + generator.integers(count, size=len(wanted)), generator)]


def match_means(z: Floats, y: Floats, observed: Ints, missing: Ints, generator: np.random.Generator) -> Ints:
    """Predictive mean matching of type 1 (Little 1988; Morris, White and Royston 2014), for a standardised `y`.

    Donors are predicted by the estimated coefficients, and missing rows by a draw from their posterior.
    """
    width = len(z)
    weights, response = np.zeros((2, z.shape[1]))
    weights[observed] = 1
    response[observed] = y[observed]
    information, diagonal = gram(z, weights), np.arange(width)
    information[diagonal, diagonal] += _precision(width)
    padded_root = square(width)
    if inverse_root(information, width, padded_root) == 0:
        raise ConvergenceError("Its predictors are too extreme for a regression.")
    root = padded_root[:width, :width]

    whitened = root @ (z @ response)
    residual_squares = max(float(response @ response - whitened @ whitened), 0.0)
    sigma = np.sqrt(residual_squares / generator.chisquare(max(len(observed) - width, 1)))
    coefficients = np.array([whitened, whitened + sigma * generator.standard_normal(width)]) @ root
    estimated, drawn = coefficients @ z
    return observed[near_donors(np.round(estimated[observed], _TIE_DIGITS), drawn[missing], generator)]


def draw_levels(
    z: Floats, codes: Ints, observed: Ints, missing: Ints, earlier: Climb | None, generator: np.random.Generator
) -> tuple[Ints, Climb]:
    """From a penalised logistic or multinomial model. It gives the drawn codes, and its fit for the next draw.

    The coefficients are those of a fit with Bayesian bootstrap weights. A normal draw around one fit would, under
    separation or with a rare level, impute values that the data rule out (White, Daniel and Royston 2010).
    """
    own = _of_rows(z, observed)
    weights, padded_codes = np.zeros(own.shape[1]), np.zeros(own.shape[1], dtype=np.int64)
    weights[: len(observed)] = generator.standard_exponential(len(observed))
    padded_codes[: len(observed)] = codes[observed]
    objective = Softmax(own, padded_codes, weights, int(codes.max()) + 1, _precision(len(z)))
    if earlier is None:
        climb = objective.climb(np.zeros((objective.levels - 1, len(z))), _CLOSE_ENOUGH)
    else:
        climb = objective.climb_like(earlier, _CLOSE_ENOUGH)
    eta = (climb.point.theta + climb.step) @ z.take(missing, axis=1)
    cumulative = np.exp(log_probabilities(eta)).cumsum(axis=0)
    return np.sum(cumulative[:-1] < generator.random(len(missing)), axis=0), climb
