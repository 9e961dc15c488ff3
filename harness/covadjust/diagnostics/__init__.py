"""Balance and overlap."""
