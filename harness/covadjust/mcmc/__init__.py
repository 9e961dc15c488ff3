"""Markov chains: running them, and judging whether they have converged."""
