"""Keep the labels that are at the place of the output: in the file that a round replaces, and in its journal."""

import hashlib
import logging
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from data_utils.doubtful_labels import is_placeholder
from data_utils.errors import DataError
from data_utils.formats.escapes import unescape
from data_utils.formats.replacing import is_as_written
from data_utils.formats.writers import Output
from data_utils.inputs import InputArguments
from data_utils.rows import copy_key
from pairlab.journal import Journal
from pairlab.labelling import rounds
from pairlab.labelling.arguments import LabelArguments
from pairlab.labelling.counts import counted
from pairlab.labelling.page_answers import SKIPPED, PageAnswer, by_row, is_news, read_answers
from pairlab.labelling.sheet import Sheet, read_labelled_rows, read_sheet

logger = logging.getLogger(__name__)

REMEDY = (
    "To go on from it, give it as --input_file with a new --output_file. "
    "To start again, delete both it and any .review.sqlite file of its name."
)


def _made_from(sheet: Sheet, journal: Journal) -> str:
    """Name the input and the journals that the sheet's labels are from. A journal is known by its first entry."""
    firsts = [*Journal(Path(sheet.table.source).expanduser()).entries[:1], *journal.entries[:1]]
    return sheet.table.source + (f"#{hashlib.sha256(ascii(firsts).encode()).hexdigest()}" if firsts else "")


def _read_output(path: Path, sheet: Sheet, args: LabelArguments) -> Sheet | None:
    """Read the file that is to be replaced, unless it cannot have a label of its own."""
    if not path.is_file() or is_as_written(path, sheet.table.source) or is_as_written(path, sheet.made_from):
        return None
    try:
        return read_labelled_rows(InputArguments(str(path), list(sheet.table.text_columns)), args)
    except rounds.Conflict as error:
        raise DataError(f"You have typed labels into {path}. {REMEDY}") from error
    except DataError:  # it is no sheet of these texts, and is copied before it is replaced
        return None


def _typed_answers(old: Sheet, sheet: Sheet) -> list[PageAnswer]:
    """Turn the labels that were typed into the `old` output into answers for the sheet."""
    if not any(map(any, old.earlier)):  # no round has written it
        return []
    histories = by_row(sheet.answers)
    answers = []
    for name, state in zip(old.row_names.names, old.states, strict=True):
        row = sheet.row_names.find(name)
        if row is None:
            continue
        key, marks, alone = sheet.row_names.names[row]
        if is_news(histories.get(key, []), state):
            label = SKIPPED if is_placeholder(state.label) else state.label
            found = sheet.states[row]
            answers.append(PageAnswer(key, label, sheet.label_column, found, typed=state, marks=marks, alone=alone))
    return answers


def _labelled_texts(sheet: Sheet, rows: Iterable[int]) -> Counter[tuple[str, rounds.Key]]:
    return Counter((copy_key(unescape(sheet.texts[row])), rounds.cell_key(sheet.labels[row])) for row in rows)


def _refuse_losing_labels(old: Sheet, sheet: Sheet) -> None:
    """Refuse to replace an output whose labels for the sheet's texts are unknown to it, or have been taken back."""
    histories = by_row(sheet.answers)
    unknown, emptied = [], 0
    for old_row, (name, state) in enumerate(zip(old.row_names.names, old.states, strict=True)):
        row = sheet.row_names.find(name)
        history = [] if row is None else histories.get(sheet.row_names.names[row].key, [])
        if history and not is_news(history, state):
            continue
        if old.labels[old_row]:
            unknown.append(old_row)
        elif state.is_typed and row is not None and sheet.labels[row]:
            emptied += 1
    ours = _labelled_texts(sheet, range(len(sheet.texts)))
    texts = {text for text, _ in ours}
    output, source = old.table.source, sheet.table.source
    if lost := sum(count for (text, _), count in (_labelled_texts(old, unknown) - ours).items() if text in texts):
        raise DataError(f"{output} has {counted(lost, 'label', 'labels')} of yours that {source} lacks. {REMEDY}")
    if emptied:
        raise DataError(
            f"In {output} you have emptied {counted(emptied, 'label', 'labels')}, which would come back. {REMEDY}"
        )


def _refuse_other_column(journal: Journal, sheet: Sheet) -> None:
    for column in {answer.column for answer in read_answers(journal)} - {sheet.label_column}:
        named = repr(column) if column else "columns of tags"
        raise DataError(
            f"{journal.path} has your answers for {named}, but the labels of {sheet.table.source} are elsewhere. "
            "Name their column with --label_column, or to start again, name a new --output_file."
        )


def read_for_output(source: InputArguments, args: LabelArguments, path: Path) -> Sheet:
    """Read the sheet with the page's answers for the output `path`, and refuse if writing that would fail or lose any.

    With `args.review`, the labels that were typed into the output join those answers.
    """
    journal = Journal(path)
    sheet = read_sheet(source, args, read_answers(journal))
    Output(path).check([source.input_file], sheet.cells)
    _refuse_other_column(journal, sheet)
    if journal.entries:
        logger.info(f"Your answers from the page are in {journal.path}. To start again, delete both it and {path}.")
    sheet.made_from = _made_from(sheet, journal)
    old = _read_output(path, sheet, args)
    if old and args.review and (typed := _typed_answers(old, sheet)):
        journal.add([answer._asdict() for answer in typed])
        logger.info(f"Going on with the {counted(len(typed), 'label', 'labels')} that you typed into {path}.")
        sheet = read_sheet(source, args, read_answers(journal))
        sheet.made_from = _made_from(sheet, journal)
    if old:
        _refuse_losing_labels(old, sheet)
    return sheet
