"""Our own cases against R, and the strict comparison that judges them."""
