"""Fitting the scorers of run_str.py."""
