"""Multiple imputation by chained equations, and the pooling of results over imputed sets."""

# Each of these registers its rule of pooling.
from covadjust.imputation import pooled_balance, pooled_characteristics, pooled_effect, pooled_fit  # noqa: F401
