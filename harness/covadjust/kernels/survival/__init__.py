"""Sums for adjusted survival curves."""
