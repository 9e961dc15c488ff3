"""Effects on a time to an event, at a horizon."""
