"""The error for data that cannot be used."""

try:
    from pairlab.errors import PairlabError
except ImportError:  # this package also works when it is copied into another project
    PairlabError = Exception  # type: ignore[assignment, misc]


class DataError(ValueError, PairlabError):
    """The data cannot be used as it is. The message names the file, row or column, and the remedy."""
