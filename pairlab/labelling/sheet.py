"""Read a partly labelled sheet, which may be the output of an earlier round."""

import logging
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from data_utils.columns import Columns, quoted, require_column
from data_utils.doubtful_labels import doubtful_labels, is_placeholder
from data_utils.errors import DataError
from data_utils.formats.cells import FormulaError, as_text, content_of
from data_utils.formats.memory import InMemory
from data_utils.formats.tables import Table
from data_utils.inputs import InputArguments
from data_utils.labels import find_tags, label_key
from data_utils.tags import MULTI_LABEL, marked_tags
from data_utils.text_columns import choose_text_columns, header_like, join_texts, unread_columns
from pairlab.journal import Journal
from pairlab.labelling import page_answers, rounds
from pairlab.labelling.arguments import LabelArguments
from pairlab.labelling.counts import counted
from pairlab.labelling.label_columns import (
    columns_of_earlier_labels,
    columns_with_classes,
    find_label_columns,
    refuse_further_labels,
)
from pairlab.labelling.page_answers import SKIPPED, PageAnswer, RowState
from pairlab.labelling.row_names import RowNames

logger = logging.getLogger(__name__)

MOST_UNREPEATED_LABELS = 200  # so many labels that hardly ever repeat are notes or ids
RESTORED_COLUMN = "label"
MOST_NAMED = 10
_LINE_BREAK = re.compile(r"\r\n?|\n")


@dataclass
class Sheet:
    """A table to label. Each list has an entry for every row, blank ones too.

    Attributes:
        table: The table, without the columns of an earlier round.
        cells: The cells of each row.
        lines: The line of each row in its file.
        numbers: The number that a spreadsheet shows for each row.
        kept_columns: The places that the table's columns had in the input. A label column that was deleted has none.
        texts: The text of each row.
        labels: The user's label for each row, as one cell. It is empty where there is none.
        tags: True if the labels are tags.
        label_column: The column with the labels, or None if each tag has its own.
        tag_columns: Those columns.
        corrections: The rows whose label was typed in another column. It has been copied into the label column.
        doubts: For each row whose label is not to be learnt, the reason.
        unread_columns: The columns that may hold text, and are not read.
        earlier: What an earlier round has added to each row.
        states: Each row's label as the file has it.
        answers: What has been answered on the review page.
        answered: The rows that have their label from there. It has been written into the user's own columns.
        made_from: Names the input and its journals, in the note on the output.
    """

    table: Table
    cells: list[list[str]]
    lines: list[int]
    numbers: list[int]
    kept_columns: list[int]
    texts: list[str] = field(default_factory=list)
    labels: list[str] = field(default_factory=list)
    tags: bool = False
    label_column: str | None = None
    tag_columns: list[str] = field(default_factory=list)
    corrections: list[int] = field(default_factory=list)
    doubts: dict[int, str] = field(default_factory=dict)
    unread_columns: list[str] = field(default_factory=list)
    earlier: list[rounds.Cells] = field(default_factory=list)
    states: list[RowState] = field(default_factory=list)
    answers: list[PageAnswer] = field(default_factory=list)
    answered: list[int] = field(default_factory=list)
    made_from: str = ""

    @cached_property
    def row_names(self) -> RowNames:
        """The names by which answers find their rows."""
        skipped = {*self.table.text_columns, self.label_column, *self.tag_columns}
        return RowNames(
            self.texts, {name: column_cells(self, name) for name in self.table.columns if name not in skipped}
        )


def _plain(cell: str) -> str:
    return "" if isinstance(cell, FormulaError) else cell.strip()


def _row_numbers(table: Table, records: Sequence[tuple[int, list[str]]]) -> list[int]:
    """Number the rows as a spreadsheet does, where a CSV file's cell of several lines is in one row."""
    numbers, breaks = [], 0
    for line, cells in records:
        numbers.append(line - breaks)
        if table.delimiter:
            breaks += len(_LINE_BREAK.findall(" ".join(cells)))
    return numbers


def _split_off_earlier_round(table: Table) -> Sheet:
    """Read a table into a sheet that has no texts or labels yet."""
    records = list(table.records)
    columns = [[_plain(cells[index]) for _, cells in records] for index in range(len(table.columns))]
    added = rounds.find_added_columns(table.columns, columns)
    earlier = []
    for row in range(len(records)):
        earlier.append(rounds.Cells(**{name: columns[index][row] for name, index in added.items()}))

    kept = [index for index in range(len(table.columns)) if index not in added.values()]
    lines = [line for line, _ in records]
    cells = [[row[index] for index in kept] for _, row in records]
    own = replace(
        table,
        columns=[table.columns[index] for index in kept],
        types=table.types and [table.types[index] for index in kept],
        records=zip(lines, cells, strict=True),
        header_is_certain=table.header_is_certain or bool(added),
        origin=table.origin and table.origin.without(added),
    )
    return Sheet(own, cells, lines, _row_numbers(table, records), kept, earlier=earlier)


def column_cells(sheet: Sheet, name: str) -> list[str]:
    """Return what each row has in a column."""
    index = sheet.table.columns.index(name)
    return [content_of(row[index]) for row in sheet.cells]


def rows_with_text(sheet: Sheet) -> list[int]:
    """List the rows that get an answer."""
    return [row for row, text in enumerate(sheet.texts) if text]


def name_rows(sheet: Sheet, rows: Sequence[int]) -> str:
    """Name some rows for a message."""
    more = f" and {len(rows) - MOST_NAMED:,} more" if len(rows) > MOST_NAMED else ""
    return f"row {', '.join(str(sheet.numbers[row]) for row in rows[:MOST_NAMED])}{more}"


def _other_columns(sheet: Sheet) -> dict[str, list[str]]:
    """Return the cells of the columns that are not the text, in the rows that have one."""
    rows = rows_with_text(sheet)
    columns: dict[str, list[str]] = {}
    for index, name in enumerate(sheet.table.columns):
        if name not in sheet.table.text_columns and not any(columns.get(name, ())):
            columns[name] = [_plain(sheet.cells[row][index]) for row in rows]
    return columns


def _label_columns(sheet: Sheet, args: LabelArguments) -> list[str]:
    """Find the one column of labels, or those of tags. There is none if it was deleted, or is yet to be made."""
    table = sheet.table
    if args.tag_columns:
        return [require_column(table, name, "--tag_columns") for name in args.tag_columns]
    if args.label_column:
        return [require_column(table, args.label_column, "--label_column")]
    columns = _other_columns(sheet)
    given = [sheet.earlier[row].given_label() for row in rows_with_text(sheet)]
    candidates = columns_of_earlier_labels(columns, given) if any(given) else columns
    if args.classes and not any(given):
        candidates = columns_with_classes(columns, args.described_classes)
    if not candidates:
        return []
    return [require_column(table, name, "--label_column") for name in find_label_columns(candidates, table.source)]


def _own_labels(sheet: Sheet, names: list[str]) -> list[str]:
    """Read the label column, or make one cell of tags from each row's marks."""
    if sheet.label_column is not None:
        return [cell.strip() for cell in column_cells(sheet, sheet.label_column)]
    marks = {name: column_cells(sheet, name) for name in names}
    labels = []
    for row, line in enumerate(sheet.lines):
        labels.append(marked_tags(sheet.table, line, {name: cells[row] for name, cells in marks.items()}))
    return labels


def _restore_label_column(sheet: Sheet) -> None:
    sheet.label_column = RESTORED_COLUMN
    while sheet.label_column in sheet.table.columns:
        sheet.label_column = f"pairlab_{sheet.label_column}"
    sheet.table.columns.append(sheet.label_column)
    if sheet.table.types:
        sheet.table.types.append(None)
    for cells in sheet.cells:
        cells.append("")


def _set_cell(sheet: Sheet, row: int, column: str, cell: str) -> None:
    index = sheet.table.columns.index(column)
    sheet.cells[row][index] = cell
    if sheet.table.origin:
        sheet.table.origin.edit(sheet.lines[row], index)
    if sheet.table.types:
        sheet.table.types[index] = None  # it is text, whatever the column held


def _copy_corrections(sheet: Sheet, own: list[str]) -> None:
    """Copy the labels that were typed elsewhere into the user's own column."""
    for row, label in enumerate(sheet.labels):
        if label and rounds.cell_key(label) != rounds.cell_key(own[row]):
            sheet.corrections.append(row)
    if not sheet.corrections:
        return
    if sheet.label_column is None:
        place = name_rows(sheet, sheet.corrections[:1])
        raise rounds.Conflict(f"{sheet.table.source}, {place}: its tags were changed. Mark the tags' columns too.")
    for row in sheet.corrections:
        _set_cell(sheet, row, sheet.label_column, sheet.labels[row])


def _read_labels(sheet: Sheet, args: LabelArguments) -> None:
    names = _label_columns(sheet, args)
    if not names:
        _restore_label_column(sheet)
    elif len(names) == 1 and not args.tag_columns:
        sheet.label_column = names[0]
    else:
        sheet.tag_columns = names
    own = _own_labels(sheet, names)

    typed = own
    if args.skip_doubtful_labels:  # a placeholder is no label, and does not stand against one in another column
        typed = ["" if is_placeholder(label) else label for label in own]
    places = [f"{sheet.table.source}, row {number}" for number in sheet.numbers]
    labels = rounds.current_labels(typed if names else [None] * len(own), sheet.earlier, places)
    sheet.labels = [label or placeholder for label, placeholder in zip(labels, own, strict=True)]
    _copy_corrections(sheet, own)
    if sheet.label_column and not args.label_column and any(map(any, sheet.earlier)):
        labels = [sheet.labels[row] for row in rows_with_text(sheet)]
        renamed = not any(cells.final_label for cells in sheet.earlier)
        refuse_further_labels(_other_columns(sheet), sheet.label_column, labels, sheet.table.source, renamed)
    sheet.states = list(map(RowState, sheet.labels, map(rounds.Cells.given_label, sheet.earlier)))


def _take_answer(sheet: Sheet, row: int, label: str, args: LabelArguments) -> None:
    """Write an answer from the page into the row, as the user would have."""
    if label == SKIPPED:
        sheet.doubts[row] = "skipped on the page"
        if sheet.tag_columns or not args.skip_doubtful_labels:  # where a placeholder would be no mark, or a class
            label = ""
    if label == sheet.labels[row]:
        return
    sheet.labels[row] = label
    sheet.answered.append(row)
    if sheet.label_column:
        _set_cell(sheet, row, sheet.label_column, label)
    tags = rounds.cell_key(label)
    for name in sheet.tag_columns:
        _set_cell(sheet, row, name, "" if tags is None else as_text(int(label_key(name) in tags)))


def _take_answers(sheet: Sheet, args: LabelArguments) -> None:
    """Lay the answers from the page over the rows that have not been edited since."""
    histories = page_answers.by_row(sheet.answers)
    edited = []
    for key, row in sheet.row_names.rows.items():
        history = histories.pop(key, [])
        if history and page_answers.last_answer_holds(history, sheet.states[row]):
            _take_answer(sheet, row, history[-1].label, args)
        elif history and page_answers.meaning(history[-1].label) != page_answers.meaning(sheet.labels[row]):
            edited.append(row)
    source = sheet.table.source
    if edited:
        logger.warning(f"{source}, {name_rows(sheet, edited)}: what you typed here replaces your answer on the page.")
    labels = [history[-1].label for history in histories.values()]
    if lost := [label for label in labels if label not in ("", SKIPPED)]:
        answers = f"{counted(len(lost), 'answer', 'answers')} from the page ({quoted(list(dict.fromkeys(lost)))})"
        logger.warning(f"Leaving out {answers}: the row is no longer in {source}, or has been changed.")


def _judge_labels(sheet: Sheet, args: LabelArguments) -> None:
    """Tell classes from tags, and find the labels that are not to be learnt."""
    sheet.tags = sheet.label_column is None or args.problem_type == MULTI_LABEL
    if args.problem_type == "auto" and not sheet.tags:
        sheet.tags = find_tags([label for label in dict.fromkeys(sheet.labels) if label]) is not None
    if args.skip_doubtful_labels:
        reasons = doubtful_labels(filter(None, sheet.labels), sheet.tags)
        sheet.doubts |= {row: reasons[label] for row, label in enumerate(sheet.labels) if label in reasons}
        sheet.labels = ["" if is_placeholder(label) else label for label in sheet.labels]


def read_labelled_rows(source: InputArguments, args: LabelArguments, answers: Sequence[PageAnswer] = ()) -> Sheet:
    """Read just this file, with these `answers` from the page."""
    sheet = _split_off_earlier_round(source.read())
    named = [require_column(sheet.table, args.label_column, "--label_column")] if args.label_column else []
    like = header_like("the earlier round", rounds.earlier_text_columns(sheet.earlier), ())
    names = choose_text_columns(sheet.table, source.text_columns, 1, like, skip=named)
    sheet.texts = list(map(join_texts, zip(*(column_cells(sheet, name) for name in names), strict=True)))
    unread = unread_columns(sheet.table, Columns(names))
    _read_labels(sheet, args)
    if answers:
        sheet.answers = page_answers.placed(answers, sheet.row_names)
        _take_answers(sheet, args)
    _judge_labels(sheet, args)
    sheet.unread_columns = [name for name in unread if name != sheet.label_column]
    return sheet


def read_sheet(source: InputArguments, args: LabelArguments, answers: Sequence[PageAnswer] = ()) -> Sheet:
    """Read the texts and labels. Several text columns are joined by line breaks.

    The `answers` from the page are laid over them, after any that were given while this file was the output.
    """
    if source.input_file and not isinstance(source.input_file, InMemory):
        answers = [*page_answers.read_answers(Journal(Path(source.input_file).expanduser())), *answers]
    sheet = read_labelled_rows(source, args, answers)
    if sheet.unread_columns and not source.text_columns:
        logger.warning(f"{sheet.table.source}: not reading {quoted(sheet.unread_columns)}; choose with --text_columns.")
    labels = Counter(map(label_key, filter(None, sheet.labels)))
    if (
        args.problem_type == "auto"
        and not sheet.tags
        and len(labels) > max(MOST_UNREPEATED_LABELS, 0.9 * labels.total())
    ):
        raise DataError(
            f"{sheet.table.source}: {sheet.label_column!r} has {len(labels):,} different labels in {labels.total():,} "
            "rows. Name the column of classes with --label_column, or pass --problem_type classification if this is it."
        )
    return sheet
