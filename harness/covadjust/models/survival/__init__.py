"""Times to events: the Cox model, and the curves of Kaplan and Meier and of Aalen and Johansen."""

from covadjust.models.survival import monotone as monotone  # which teaches `find_optimum` to prove a likelihood so
