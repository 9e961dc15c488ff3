"""Kernels for matching."""
