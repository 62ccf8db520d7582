try:
    from pairlab.errors import PairlabError
except ImportError:  # this file is copied into checkpoints, which load without pairlab
    PairlabError = Exception  # type: ignore[assignment, misc]


class CheckpointError(ValueError, PairlabError):
    """A model cannot be found, or cannot be used as it is stored. The message names the remedy."""
