"""What the training scripts share: arguments, the Trainer, and the run folder."""
