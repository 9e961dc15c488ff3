"""Times to events: the Cox model, and the curves of Kaplan and Meier and of Aalen and Johansen."""
