"""Multiple imputation by chained equations, and the pooling of results over imputed sets."""

from covadjust.imputation import pooled_balance, pooled_effect, pooled_fit  # noqa: F401  # each registers its rule
