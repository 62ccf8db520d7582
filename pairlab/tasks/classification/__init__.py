"""Classify single texts: run_classification.py and `pairlab.train_classifier`."""
