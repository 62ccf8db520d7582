"""Edits: the form in which every rule proposes its changes to a text."""

import random
from collections.abc import Iterable, Sequence
from typing import TypeVar

Edit = tuple[int, int, str]  # start, end and replacement
Option = TypeVar("Option")


def apply_edits(text: str, edits: Iterable[Edit]) -> str:
    """Apply edits that do not overlap. Their offsets all refer to the original text."""
    for start, end, replacement in sorted(edits, reverse=True):
        text = text[:start] + replacement + text[end:]
    return text


def choose_option(groups: Iterable[Sequence[Option]], rng: random.Random) -> Option | None:
    """Draw one of the groups that are not empty, and then one of its options. None if there are no options."""
    candidates = [options for options in groups if options]
    if not candidates:
        return None
    return rng.choice(rng.choice(candidates))
