"""Propensity scores, from any model."""
