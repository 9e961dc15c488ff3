"""The bootstrap, random streams and parallel replicates."""
