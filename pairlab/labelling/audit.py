"""Keep a random sample of a sheet's rows over any number of rounds.

Each row has a fixed place in one random order, from a hash of its text, so sorting the sheet changes nothing.
The sample is the beginning of that order, as far as the user has worked through it.
"""

import hashlib
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from data_utils.rows import copy_key
from pairlab.labelling.sheet import Sheet, rows_with_text

FEWEST_OFFERED, MOST_OFFERED = 20, 200  # audit rows in one round; between these, a quarter of the open rows


class Draw(NamedTuple):
    """The random rows among a sheet's rows with a text.

    Attributes:
        sampled: True for the rows of the sample.
        next_rows: Those to label next, in their order.
        waiting: True for the answered audit rows that lie beyond the sample, and will count once it reaches them.
    """

    sampled: np.ndarray
    next_rows: list[int]
    waiting: np.ndarray

    @property
    def marked(self) -> np.ndarray:
        """True for the rows of all three kinds."""
        marked = self.sampled | self.waiting
        marked[self.next_rows] = True
        return marked


def random_order(texts: Sequence[str], precedence: np.ndarray, seed: int) -> np.ndarray:
    """List the rows in their random order. Copies of a text have places of their own, and take them by `precedence`."""
    keys = [copy_key(text) for text in texts]
    places = {}
    for key, count in Counter(keys).items():
        hashes = [hashlib.sha256(f"{seed} {copy} {key}".encode(errors="replace")).digest() for copy in range(count)]
        places[key] = sorted(hashes, reverse=True)
    place_of = {row: places[keys[row]].pop() for row in np.argsort(-precedence, kind="stable").tolist()}
    return np.array(sorted(place_of, key=place_of.__getitem__), int)


def worked_through(answered: np.ndarray) -> int:
    """Count the rows of a list that a user has been through: up to where their answers most outnumber their gaps."""
    lead = np.concatenate([[0], np.where(answered, 1, -1).cumsum()])
    return int(np.flatnonzero(lead == lead.max())[-1])


def sample_size(answered: np.ndarray, offered: np.ndarray) -> int:
    """Count the rows at the start of the random order that make up the sample. Both arguments are in that order.

    A row that was `offered` as an audit row and passed over is in it. One that is neither answered nor was offered,
    such as a row that is new to the sheet, ends it.
    """
    known = answered | offered
    end = len(known) if known.all() else int(known.argmin())
    asked = np.flatnonzero(offered[:end])
    waiting = asked[worked_through(answered[asked]) :]
    return int(waiting[0]) if len(waiting) else end


def _answered(sheet: Sheet) -> np.ndarray:
    """Mark the rows that have a label, or a placeholder such as `?`."""
    return np.array([bool(sheet.labels[row]) or row in sheet.doubts for row in rows_with_text(sheet)], bool)


def draw_audit(sheet: Sheet, seed: int) -> Draw:
    """Find the sheet's random sample, and draw the rows that will extend it."""
    rows, answered = rows_with_text(sheet), _answered(sheet)
    offered = np.array([sheet.earlier[row].is_audit() for row in rows], bool)
    order = random_order([sheet.texts[row] for row in rows], 2 * answered + offered, seed)
    sampled = np.zeros(len(rows), bool)
    sampled[order[: sample_size(answered[order], offered[order])]] = True
    is_open = ~sampled & ~answered
    count = np.clip(is_open.sum() // 4, FEWEST_OFFERED, MOST_OFFERED)
    return Draw(sampled, order[is_open[order]][:count].tolist(), offered & answered & ~sampled)


def passed_over(sheet: Sheet) -> np.ndarray:
    """Mark the rows that the user has left empty while working down the earlier round's `label_next`."""
    answered = _answered(sheet)
    cells = [sheet.earlier[row].label_next for row in rows_with_text(sheet)]
    ranked = sorted((int(cell), row) for row, cell in enumerate(cells) if cell.isdecimal())
    order = np.array([row for _, row in ranked], int)
    seen = np.zeros(len(answered), bool)
    seen[order[: worked_through(answered[order])]] = True
    return seen & ~answered
