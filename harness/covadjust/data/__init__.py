"""File readers and example data."""
