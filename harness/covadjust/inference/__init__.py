"""What all methods share: result tables, robust covariance, random numbers and the bootstrap."""
