"""Effects on a time to an event, at a horizon."""

from covadjust.effects.survival import pooled  # noqa: F401  # it says how these effects are pooled
