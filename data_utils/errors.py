"""The error for data that cannot be used."""

from pairlab.errors import PairlabError


class DataError(ValueError, PairlabError):
    """The data cannot be used as it is. The message names the file, row or column, and the remedy."""
