from pairlab.errors import PairlabError


class RunError(ValueError, PairlabError):
    """Run folders cannot be read, or cannot be set side by side. The message names them and the remedy."""
