"""Each library's results as the common records."""
