"""The partial likelihood, as a problem for the one optimiser and profiler."""
