class UsageError(ValueError):
    """A flag or the output folder cannot be used. The message names the remedy."""

    pairlab_status = 2


class TrainingError(RuntimeError):
    """Training cannot go on. The last good checkpoint is kept."""

    pairlab_status = 1


class Interrupted(RuntimeError):
    """SIGTERM arrived, and the run has saved a checkpoint to resume from."""

    pairlab_status = 143
