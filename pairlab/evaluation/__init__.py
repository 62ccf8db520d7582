"""Metrics and run records. Nothing here loads a model."""
