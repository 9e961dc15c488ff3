"""Compare a user's R script with its Python port, and say why they differ. Numba loads only to diagnose."""
