"""Supply the other side of a script: `check` makes its results again, and `port` writes the code that does."""
