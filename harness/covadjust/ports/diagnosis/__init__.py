"""Compare one pair, and name the cause of a difference by recomputing under it."""
