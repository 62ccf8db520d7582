class InferenceError(ValueError):
    """A model cannot do what is asked of it. The message names the remedy."""

    pairlab_status = 2


def missing_extra(what: str, extra: str) -> InferenceError:
    return InferenceError(f"{what} needs packages that are not installed: pip install 'pairlab[{extra}]'")
