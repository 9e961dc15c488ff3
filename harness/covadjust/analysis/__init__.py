"""`effect`: any method by its name; and the table of methods behind it."""
