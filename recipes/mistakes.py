"""End a recipe's script in one message where its data or its model is missing."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from pairlab import PairlabError


@contextmanager
def explained() -> Iterator[None]:
    """Exit as a pairlab command does on a user's mistake. Unlike `cli.run`, this tunes nothing that is measured."""
    try:
        yield
    except (FileNotFoundError, NotADirectoryError) as error:
        print(f"error: there is no {error.filename}. Set DATA_DIR to the folder of the data sets.", file=sys.stderr)
        raise SystemExit(2) from None
    except PairlabError as error:
        print(f"error: {error}".replace("--data_dir", "DATA_DIR"), file=sys.stderr)
        raise SystemExit(error.pairlab_status) from None
