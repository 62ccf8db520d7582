class CheckpointError(ValueError):
    """A model cannot be found, or cannot be used as it is stored. The message names the remedy."""

    pairlab_status = 2
