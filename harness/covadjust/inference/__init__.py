"""An effect, the quantities that it holds, and the kinds of uncertainty that they can have."""
