"""R in a child process, the mapping of its objects, and golden files."""
