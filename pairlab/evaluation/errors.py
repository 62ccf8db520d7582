class RunError(ValueError):
    """Run folders cannot be read, or cannot be set side by side. The message names them and the remedy."""

    pairlab_status = 2
