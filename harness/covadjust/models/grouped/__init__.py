"""Fits with a factor of many levels, whose indicator columns are never built."""

from covadjust.models.grouped import optimum as optimum  # which teaches `find_optimum` the grouped likelihood
