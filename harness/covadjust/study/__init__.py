"""The data of a causal analysis: an outcome, an exposure and covariates."""
