"""What all methods share: result tables, tail probabilities and robust covariance."""
