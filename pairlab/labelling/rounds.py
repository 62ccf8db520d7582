"""Find what a user has typed into the output of an earlier round.

A label can be typed in the user's own column, over `final_label` or over `prediction`. The column `as_written` keeps
what those cells held, so that the one that has changed can be told from the others.
"""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from data_utils.errors import DataError
from data_utils.labels import label_key
from data_utils.tags import split_tags

FLAG_COLUMNS = ("unfamiliar", "audit", "accept")
COMMON_NAMES = ("prediction", "confidence", "suspect", *FLAG_COLUMNS, "topic")  # which a user's columns may have too
# As spreadsheet programs save it. LibreOffice writes a formula, whose result another program may drop.
TRUE = ("1", "=true()", "wahr", "vrai", "verdadero", "verdadeiro", "vero", "waar", "prawda", "истина")
GIVEN, MODEL = "given", "model"

_GIVEN_RECORD = re.compile(r"(.*) \(given; model: ?(.*); text: (.*)\)", re.DOTALL)
_TOPIC = re.compile(r"\d+: .+")
FEWEST_RENAMED = 3  # rows of one class that have all been changed alike, from which on the class has been renamed

Key = frozenset[str] | None


class Conflict(DataError):
    """The cells of a row give it different labels."""


class Written(NamedTuple):
    """What a round wrote about a row: its final label, whether that was the user's, and the model's.

    The user's rows also name the `text_columns`, joined by ` + `, so that the next round reads the same.
    """

    label: str
    given: bool
    prediction: str
    text_columns: str = ""

    def __str__(self) -> str:
        if self.given:
            return f"{self.label} (given; model: {self.prediction}; text: {self.text_columns})"
        return self.label


class Cells(NamedTuple):
    """A row's cells in the columns that a round adds. Those of a column that has been deleted are empty."""

    final_label: str = ""
    label_source: str = ""
    prediction: str = ""
    confidence: str = ""
    label_next: str = ""
    suspect: str = ""
    unfamiliar: str = ""
    audit: str = ""
    accept: str = ""
    topic: str = ""
    as_written: str = ""

    def written(self) -> Written | None:
        """Read `as_written`, if the row has it."""
        if found := _GIVEN_RECORD.fullmatch(self.as_written):
            return Written(found[1], True, found[2], found[3])
        if self.as_written:
            return Written(self.as_written, False, self.as_written)
        return None

    def is_audit(self) -> bool:
        return label_key(self.audit) in TRUE

    def given_label(self) -> str:
        """Return the label that the user had given this row before the round, if any."""
        if written := self.written():
            return written.label if written.given else ""
        return self.final_label if self.label_source == GIVEN else ""


def cell_key(cell: str) -> Key:
    """Return what all spellings of a class, or of a set of tags, share. An empty cell has None."""
    return frozenset(map(label_key, split_tags(cell))) if cell else None


def earlier_text_columns(rows: Sequence[Cells]) -> list[str]:
    """Return the text columns that the earlier round has read, if it says."""
    for cells in rows:
        written = cells.written()
        if written and written.text_columns:
            return written.text_columns.split(" + ")
    return []


def _is_earlier_round(found: Mapping[str, Sequence[str]]) -> bool:
    if "as_written" in found or "label_next" in found or GIVEN in found.get("label_source", ()):
        return True
    if "final_label" not in found or "prediction" not in found:
        return False
    return list(map(bool, found["final_label"])) == list(map(bool, found["prediction"]))


def _mostly_equal(first: Sequence[str], second: Sequence[str]) -> bool:
    return 2 * sum(one == other for one, other in zip(first, second, strict=True)) > len(first)


def _looks_as_written(name: str, cells: Sequence[str]) -> bool:
    """True if one of the `FLAG_COLUMNS`, or `topic`, holds nothing but what we write there."""
    values = set(cells) - {""}
    return all(map(_TOPIC.fullmatch, values)) if name == "topic" else len(values) <= 2


def find_added_columns(names: Sequence[str], columns: Sequence[Sequence[str]]) -> dict[str, int]:
    """Map each of the `Cells`' columns that an earlier round has left in a table to its index.

    Args:
        names: The table's header.
        columns: The cells of each of its columns.
    """
    found = {}
    for index in sorted(range(len(names)), key=lambda index: len(names[index])):  # ours is the one with a prefix
        name = re.sub("^(pairlab_)+", "", names[index])
        if name in Cells._fields:
            found[name] = index
    if not _is_earlier_round({name: columns[index] for name, index in found.items()}):
        return {}

    # A column with a common name is the user's if it stands before all of ours, unless it repeats our labels.
    first = min(index for name, index in found.items() if name not in COMMON_NAMES)
    labels = columns[found.get("final_label", found.get("as_written", first))]
    for name in COMMON_NAMES:
        if name in found and found[name] < first and not _mostly_equal(columns[found[name]], labels):
            del found[name]
    # A round writes several of these, or in an older sheet none, so a single one is the user's.
    newer = [name for name in (*FLAG_COLUMNS, "topic") if name in found]
    ours = [name for name in newer if _looks_as_written(name, columns[found[name]])]
    for name in newer:
        if name not in ours or len(ours) < 2:
            del found[name]
    return found


def _typed_label(own: str | None, cells: Cells, written: Written) -> str:
    """Return the label that the changed cells give a row, or else the one that it had."""
    before = written.label if written.given else ""
    typed = {}
    if own is not None and cell_key(own) != cell_key(before):
        typed["your own column"] = own
    if cells.final_label and cell_key(cells.final_label) != cell_key(written.label):
        typed["final_label"] = cells.final_label
    # If both have changed, a spreadsheet may have respelt all the labels, as it turns 01 into 1.
    respelt = written.given and len(typed) == 2
    if cells.prediction and cell_key(cells.prediction) != cell_key(written.prediction) and not respelt:
        typed["prediction"] = cells.prediction

    labels = {place: label for place, label in typed.items() if label}
    if len(set(map(cell_key, labels.values()))) > 1:
        raise Conflict(" and ".join(f"{place} has {label!r}" for place, label in labels.items()))
    if typed:
        return next(iter(labels.values()), "")
    if written.given and cells.label_source.casefold() == MODEL:
        raise Conflict(f"label_source says model, but the row has your label {before!r}")
    if cells.label_source.casefold() == GIVEN:  # on a row of the model's, this confirms its label
        return own or written.label
    return own or before


def _label_without_record(own: str | None, cells: Cells, classes: frozenset[str]) -> str:
    """Return the label of a row that has no `as_written`, from how its other cells agree."""
    is_models = cells.label_source == MODEL or cells.label_next
    if is_models or (cells.prediction and not own and cells.label_source != GIVEN):
        guess = cells.prediction
        if not guess and not cells.final_label:  # the round had no labels, and gave none
            return own or ""
        if not guess:
            raise Conflict("there is neither prediction nor as_written to show whether final_label is yours")
        if cells.final_label and not (cell_key(guess) or classes) <= classes:  # the model knew no such class
            guess = cells.final_label
        return _typed_label(own, cells, Written(guess, False, guess))

    if not own:
        is_taken_back = own is not None and cells.suspect
        return "" if is_taken_back else cells.final_label
    if not cells.final_label or cell_key(own) == cell_key(cells.final_label):
        return own
    for label in (own, cells.final_label):  # a suspect label was not the model's, so the one that is must be new
        if label_key(cells.suspect) == "1" and cell_key(label) == cell_key(cells.prediction):
            return label
    raise Conflict(f"your own column has {own!r} and final_label has {cells.final_label!r}")


def _undo_renaming(labels: list[str], own: Sequence[str | None], rows: Sequence[Cells]) -> None:
    """Where all rows of a class have one new name, the model's rows among them have not been labelled by that."""
    members = defaultdict(list)
    for row, cells in enumerate(rows):
        if written := cells.written():
            members[cell_key(written.label)].append(row)
    for old, group in members.items():
        new = {cell_key(labels[row]) for row in group}
        models = [row for row in group if not rows[row].given_label()]
        if len(group) >= FEWEST_RENAMED and len(models) < len(group) and len(new) == 1 and old not in new:
            for row in models:
                labels[row] = own[row] or ""


def current_labels(own: Sequence[str | None], rows: Sequence[Cells], places: Sequence[str]) -> list[str]:
    """Return the user's label for each row, with all that was typed since the earlier round. Empty is none.

    Args:
        own: Each row's cell in the user's own column, or None if that column has been deleted.
        rows: Each row's cells in the added columns.
        places: Each row's file and number, for messages.

    Raises:
        Conflict: If a row has been given two labels.
    """
    classes: frozenset[str] = frozenset()
    for label in {*own, *(cells.given_label() for cells in rows)}:
        classes |= cell_key(label or "") or set()
    has_final_labels = any(cells.final_label for cells in rows)
    labels = []
    for label, cells, place in zip(own, rows, places, strict=True):
        written = cells.written()
        try:
            is_emptied = has_final_labels and not cells.final_label and written and written.given
            if is_emptied and cell_key(label or "") == cell_key(cells.given_label()):
                raise Conflict(f"final_label has been emptied, but your own column has {label!r}")
            labels.append(
                _typed_label(label, cells, written) if written else _label_without_record(label, cells, classes)
            )
        except Conflict as conflict:
            remedy = "Make these cells agree; to take a label back, empty your own column."
            raise Conflict(f"{place}: {conflict}. {remedy}") from None
    _undo_renaming(labels, own, rows)
    return labels
