"""Keep the labels that are at the place of the output: in the file that a round replaces, and in its journal."""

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
from pairlab.labelling.page_answers import SKIPPED, PageAnswer, by_row, is_news, read_answers, row_keys
from pairlab.labelling.sheet import Sheet, read_labelled_rows, read_sheet

logger = logging.getLogger(__name__)

REMEDY = "To go on from it, give it as --input_file with a new --output_file. To start again, rename or delete it."


def _read_output(path: Path, sheet: Sheet, args: LabelArguments) -> Sheet | None:
    """Read the file that is to be replaced, unless it cannot have a label of its own."""
    if not path.is_file() or is_as_written(path, sheet.table.source):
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
    found = dict(zip(row_keys(sheet.texts), sheet.states, strict=True))
    answers = []
    for key, state in zip(row_keys(old.texts), old.states, strict=True):
        if key in found and is_news(histories.get(key, []), state):
            label = SKIPPED if is_placeholder(state.label) else state.label
            answers.append(PageAnswer(key, label, sheet.label_column, found[key], typed=state))
    return answers


def _labelled_texts(sheet: Sheet, rows: Iterable[int]) -> Counter[tuple[str, rounds.Key]]:
    return Counter((copy_key(unescape(sheet.texts[row])), rounds.cell_key(sheet.labels[row])) for row in rows)


def _refuse_losing_labels(old: Sheet, sheet: Sheet) -> None:
    """Refuse to replace an output that has labels for the sheet's texts which neither the sheet nor the page has."""
    histories = by_row(sheet.answers)
    unknown = []
    for row, key in enumerate(row_keys(old.texts)):
        if old.labels[row] and (key not in histories or is_news(histories[key], old.states[row])):
            unknown.append(row)
    ours = _labelled_texts(sheet, range(len(sheet.texts)))
    texts = {text for text, _ in ours}
    if lost := sum(count for (text, _), count in (_labelled_texts(old, unknown) - ours).items() if text in texts):
        raise DataError(f"{old.table.source} has {lost:,} labels of yours that {sheet.table.source} lacks. {REMEDY}")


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
        logger.info(f"Your answers from the page are in {journal.path}. To start again, delete it.")
    old = _read_output(path, sheet, args)
    if old and args.review and (typed := _typed_answers(old, sheet)):
        journal.add([answer._asdict() for answer in typed])
        logger.info(f"Going on with the {len(typed):,} labels that you typed into {path}.")
        sheet = read_sheet(source, args, read_answers(journal))
    if old:
        _refuse_losing_labels(old, sheet)
    return sheet
