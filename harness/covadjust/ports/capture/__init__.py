"""Run a script or notebook in a process of its own, and take each fit, test and value as it is made."""
