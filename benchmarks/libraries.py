"""Our own numerical parts beside the libraries that could replace them."""

from timing import cpu_time, ratio, row, seconds  # isort: skip

import numpy as np
from scipy.linalg import blas

from covadjust.kernels.linalg import aligned_zeros, gram
from covadjust.mcmc.convergence import rank_diagnostics


def _information(n, p):
    """X'WX, which is most of a fit. BLAS gets arrays in its own order, and room made beforehand."""
    rng = np.random.default_rng(1)
    z = aligned_zeros(p, n)
    weights = aligned_zeros(1, n)[0]
    z[:, :n] = rng.normal(size=(p, n))
    weights[:n] = rng.random(n)
    scaled = np.empty_like(z)
    peers = {
        "dgemm": lambda: np.multiply(z, weights, out=scaled) @ z.T,
        "dsyrk": lambda: blas.dsyrk(1.0, np.multiply(z, np.sqrt(weights), out=scaled).T, trans=1),
    }
    ours, value = cpu_time(lambda: gram(z, weights))
    times = {}
    for name, peer in peers.items():
        times[name], theirs = cpu_time(peer)
        np.testing.assert_allclose(np.triu(value[:p, :p]), np.triu(theirs), atol=1e-7)
    return f"{seconds(ours)}, {ratio(min(times.values()), ours, 1)}"


def products():
    sizes = (230, 1_900, 19_000, 100_000)
    _information(50, 3)  # compiles
    row("X'WX, beside the faster of BLAS's dsyrk and dgemm", *(f"n = {n:,}" for n in sizes), header=True)
    for p in (5, 15, 50, 300):
        row(f"{p} columns", *(_information(n, p) for n in sizes))


def diagnostics():
    """ArviZ's array interface, which is its fastest."""
    from arviz_stats.base import array_stats

    def arviz(draws):
        axes = {"chain_axis": 0, "draw_axis": 1}
        return np.column_stack([array_stats.rhat(draws, **axes), array_stats.ess(draws, **axes)])

    row("R-hat and effective size of 4 x 1,000 draws", "beside ArviZ", "largest relative difference", header=True)
    for quantities in (10, 200, 2_000):
        noise = np.random.default_rng(1).normal(size=(4, 1001, quantities))
        draws = noise[:, 1:] + 0.7 * noise[:, :-1]
        ours, value = cpu_time(lambda draws=draws: rank_diagnostics(draws))
        peer, theirs = cpu_time(lambda draws=draws: arviz(draws))
        difference = np.abs(value / theirs - 1).max()
        row(f"{quantities:,} quantities", f"{seconds(ours)}, {ratio(peer, ours, 1)}", f"{difference:.0e}")
