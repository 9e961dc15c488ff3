"""Bayesian Adjustment for Confounding (BAC): averaging over sets of covariates."""
