"""Tell whether an answer from the review page holds, or what the sheet has in that row.

The page never writes into the user's sheet, which may be open in another program. Its answers are laid over the sheet
whenever that is read, except in the rows that have been edited since.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from data_utils.doubtful_labels import is_placeholder
from pairlab.journal import Journal
from pairlab.labelling.rounds import Key, cell_key
from pairlab.labelling.row_names import RowName, RowNames

SKIPPED = "?"


class RowState(NamedTuple):
    """A row's `label` in a file, and the one that it was `given` when a round wrote that file."""

    label: str
    given: str

    @property
    def is_typed(self) -> bool:
        return meaning(self.label) != meaning(self.given)


class PageAnswer(NamedTuple):
    """An entry of the journal.

    Attributes:
        key: The key of the row's `RowName`.
        label: Its new label as one cell. It is empty if the label was taken back, and may be `SKIPPED`.
        column: The sheet's label column, or None if each tag has its own.
        found: The row in the input, when it was answered.
        audit: True if it was shown as an audit row.
        typed: The row in the output, if the label was typed there and not on the page.
        marks: The marks of the row's name.
        alone: True if no other row had its text.
    """

    key: str
    label: str
    column: str | None
    found: RowState
    audit: bool = False
    typed: RowState | None = None
    marks: Mapping[str, str] = {}
    alone: bool = False


def read_answers(journal: Journal, start: int = 0) -> list[PageAnswer]:
    """List a journal's answers from the entry `start` on."""
    answers = []
    for entry in journal.entries[start:]:
        answer = PageAnswer(**entry)  # whose states JSON has made into lists
        typed = RowState(*answer.typed) if answer.typed else None
        answers.append(answer._replace(found=RowState(*answer.found), typed=typed))
    return answers


def meaning(label: str) -> Key:
    """Return what all spellings of a label share. A placeholder means as little as an empty cell."""
    return None if is_placeholder(label) else cell_key(label)


def placed(answers: Iterable[PageAnswer], names: RowNames) -> list[PageAnswer]:
    """Give each answer the key that its row has now. One whose row is gone keeps its own."""
    found = []
    for answer in answers:
        row = names.find(RowName(answer.key, answer.marks, answer.alone))
        found.append(answer if row is None else answer._replace(key=names.names[row].key))
    return found


def by_row(answers: Iterable[PageAnswer]) -> dict[str, list[PageAnswer]]:
    """Map each row's key to its answers, in their order."""
    histories: dict[str, list[PageAnswer]] = {}
    for answer in answers:
        histories.setdefault(answer.key, []).append(answer)
    return histories


def _has_had(history: Sequence[PageAnswer], label: str) -> bool:
    return any(meaning(label) in (meaning(answer.label), meaning(answer.found.label)) for answer in history)


def last_answer_holds(history: Sequence[PageAnswer], state: RowState) -> bool:
    """True if the row is as the last answer found it, or as a round has written it with any of the answers."""
    is_as_found = list(map(meaning, state)) == list(map(meaning, history[-1].found))
    return is_as_found or (not state.is_typed and _has_had(history, state.label))


def is_news(history: Sequence[PageAnswer], state: RowState) -> bool:
    """True if a row of the output has a label that was typed there, and that the journal has not taken over yet."""
    if any(answer.typed == state for answer in history):
        return False
    if not history:
        return state.is_typed or is_placeholder(state.label)
    return state.is_typed or not _has_had(history, state.label)
