"""What all results share: tables, their export, tail probabilities and robust covariance."""
