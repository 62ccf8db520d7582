"""The run folder: its files, its identity, its sub-runs and checkpoints, its model card, and publishing it."""
