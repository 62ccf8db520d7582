"""Classify texts from few labels: frozen sentence vectors and n-grams under a linear head."""
