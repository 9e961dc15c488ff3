"""Golden files of scripts: what is safe to store, and storing and replaying it."""
