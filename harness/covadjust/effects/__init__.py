"""Causal effects: standardisation, weighting and doubly robust estimators."""
