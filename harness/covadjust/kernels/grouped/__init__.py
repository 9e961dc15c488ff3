"""A model with a factor of many levels, as a problem for the one optimiser and profiler."""
