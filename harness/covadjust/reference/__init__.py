"""The harness: R in a child process, golden files, and the comparison of results."""
