from pairlab.errors import PairlabError


class InferenceError(ValueError, PairlabError):
    """A model cannot do what is asked of it. The message names the remedy."""


def missing_extra(what: str, extra: str) -> InferenceError:
    return InferenceError(f"{what} needs packages that are not installed: pip install 'pairlab[{extra}]'")


def checkpoint_error(message: str) -> Exception:
    """Make a `modeling.CheckpointError`. Importing that class imports torch, so it is put off until it is needed."""
    from modeling import CheckpointError

    return CheckpointError(message)
