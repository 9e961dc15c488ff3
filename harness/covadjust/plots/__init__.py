"""Figures from plain tables and arrays. Results call these; matplotlib is imported when one is drawn."""
