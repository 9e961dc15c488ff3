"""Backward elimination and forward selection."""
