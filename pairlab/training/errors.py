class UsageError(ValueError):
    """A flag or the output folder cannot be used. The message names the remedy."""


class TrainingError(RuntimeError):
    """Training cannot go on. The last good checkpoint is kept."""


class Interrupted(RuntimeError):
    """SIGTERM arrived, and the run has saved a checkpoint to resume from."""
