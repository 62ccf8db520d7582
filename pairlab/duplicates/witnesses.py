"""Tell what, beside their titles, shows two records to be one thing or two."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pairlab.duplicates.columns import AUTHORS, OWN, POSTCODE, STREET, is_named_like
from pairlab.duplicates.fields import Field
from pairlab.duplicates.signals import Signals

RARE = 0.75  # the rarity of a value that tells which record is meant
MOSTLY_SAME = 0.65  # an agreement


class Witnesses(NamedTuple):
    """Marks of pairs. The second and the third each include the one before.

    Attributes:
        own: They share what relatives and variants do not: a birth date, a product's number, or a code in the title.
        identified: They share a rare identifier, such as a phone. A postcode is none.
        placed: They share an address or their authors.
        refuted: They have two wholly different identifiers.
        renamed: They share a birth date and an address, so another name is a nickname, a married name or a mistake.
    """

    own: np.ndarray
    identified: np.ndarray
    placed: np.ndarray
    refuted: np.ndarray
    renamed: np.ndarray


def is_birth_date(field: Field) -> bool:
    return field.kind == "date" and is_named_like(field.name, OWN)


def find_witnesses(fields: Sequence[Field], signals: Signals, has_relatives: bool | None = None) -> Witnesses:
    """Mark the pairs.

    In a file that `has_relatives`, a birth date is nobody's own, since twins share it. In one that has shown that it
    has none, an address is.
    """
    own = signals["shared code"] > 0.5
    born, identified, placed, refuted = np.zeros((4, len(own)), bool)
    for place, field in enumerate(fields[1:], 1):
        agreement, is_rare = signals[f"agreement {place}"], signals[f"rarity {place}"] >= RARE
        if is_birth_date(field):
            same = (signals[f"same day {place}"] > 0) & is_rare
            born |= same & (not has_relatives)
            identified |= same
        elif field.kind == "identifier" and not is_named_like(field.name, POSTCODE):
            same = (agreement == 1) & is_rare
            own |= same & is_named_like(field.name, OWN)
            identified |= same
            refuted |= agreement == 0
        elif is_named_like(field.name, f"{STREET}|{AUTHORS}") and not is_named_like(field.name, "number|num|no|nr"):
            placed |= agreement >= MOSTLY_SAME
    renamed = placed & (born | (has_relatives is False))
    own |= born | renamed
    return Witnesses(own, own | identified, own | identified | placed, refuted, renamed)
