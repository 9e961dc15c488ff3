"""Figure 1 of Luijken et al. (2022): when omitting a confounder from a linear model lowers the squared error."""

from typing import Any

import numpy as np
import pandas as pd

from covadjust.errors import InputError


def omission_mse(
    n: Any,
    on_exposure: float = 0.4,
    on_outcome: float = 0.2,
    effect: float = 0.3,
    variances: tuple[float, float, float] = (8.0, 2.5, 10.0),
) -> pd.DataFrame:
    """The mean squared error of least squares for an exposure's effect, with a covariate (`full`) and without (`omit`).

    The covariate L, exposure A and outcome Y are jointly normal, with those total `variances`;
    A = on_exposure L + noise, and Y = effect A + on_outcome L + noise. The errors are exact at each sample size `n`,
    and inequality (1) of Luijken et al. (2022) holds where `omit` is the smaller. The defaults are their Figure 1's.

    >>> from covadjust.simulation import omission_mse
    >>> errors = omission_mse(range(10, 200))
    >>> int(errors.query("omit < full").index.max())
    62
    """
    sizes = np.atleast_1d(n)
    covariate, exposure, outcome = variances
    if sizes.dtype.kind not in "iuf" or not np.all(sizes > 4):
        raise InputError("n must be one or more sample sizes above 4; at smaller ones the error is infinite.")
    own = exposure - covariate * on_exposure**2  # the variance of A given L
    noise = outcome - exposure * effect**2 - covariate * on_outcome * (on_outcome + 2 * on_exposure * effect)
    if not (covariate > 0 and own > 0 and noise > 0):
        raise InputError("variances leave no room for noise in the exposure or the outcome. Raise them.")
    bias = on_outcome * on_exposure * covariate / exposure
    unexplained = noise + on_outcome**2 * covariate * own / exposure  # the variance of Y given A
    # Given the design, a slope's variance is the residual's over a chi-square, whose reciprocal has mean 1 / (df - 2).
    errors = {"full": noise / own / (sizes - 4), "omit": bias**2 + unexplained / exposure / (sizes - 3)}
    return pd.DataFrame(errors, pd.Index(sizes, name="n"))
