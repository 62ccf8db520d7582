"""The error for data that cannot be used."""


class DataError(ValueError):
    """The data cannot be used as it is. The message names the file, row or column, and the remedy."""

    pairlab_status = 2
