"""Classify or score pairs of texts: run_glue_pairs.py and `pairlab.train_pairs`."""
