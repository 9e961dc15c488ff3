"""Find the Python counterpart of each of R's results and values."""
