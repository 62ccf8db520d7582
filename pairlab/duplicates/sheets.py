"""Read what a person has typed into review sheets, and tell which of it still holds after several rounds."""

import logging
import re
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from data_utils.errors import DataError
from data_utils.formats.cells import content_of
from data_utils.formats.headers import name_key
from data_utils.formats.tables import Table, read_table
from data_utils.labels import label_key
from pairlab.duplicates.records import id_of

logger = logging.getLogger(__name__)

REVIEW_COLUMNS = {"id_1": str, "id_2": str, "text_1": str, "text_2": str, "verdict": str}
EARLIER = "earlier_verdict"  # what an earlier sheet said, which shows whether `verdict` has been changed in this one
EARLIER_ANSWERS = {"was yes": True, "was no": False, "": None}  # unlike anything that a person types
YES = {"yes", "y", "1", "duplicate", "same", "是", "对"}
NO = {"no", "n", "0", "not duplicate", "different", "否", "不是"}
UNDECIDED = {"", "?", "unsure", "maybe", "skip"}
SHEET_NAME = r"_review(?:_(\d+))?\.(?:(?:csv|tsv|jsonl)(?:\.gz)?|parquet|xlsx|xls|ods)"


class Mention(NamedTuple):
    """A record as a sheet names it. Either part may be empty."""

    id: str
    text: str


class Line(NamedTuple):
    """A row of a sheet.

    Attributes:
        where: The file and the line, for messages.
        pair: Its two records.
        same: The verdict, or None if there is none.
        earlier: The verdict that mining copied here from an earlier sheet, or None.
        typed: The filled cells of `verdict` and of the columns that the person has added.
        is_ours: True in a sheet that mining wrote, and False in a table that was made for these rows.
    """

    where: str
    pair: tuple[Mention, Mention]
    same: bool | None
    earlier: bool | None
    typed: dict[str, str]
    is_ours: bool

    @property
    def source(self) -> str:
        return self.where.rpartition(", ")[0]


@dataclass
class Sheet:
    """The `lines` that have anything typed or copied into them. `is_given` is true for `--verdicts_file`."""

    source: str
    lines: list[Line]
    is_given: bool


def _answer(cell: str, where: str) -> bool | None:
    key = label_key(cell)
    if key not in YES | NO | UNDECIDED:
        raise DataError(f"{where}: the verdict {cell!r} is neither yes nor no. Put notes in a column of their own.")
    return None if key in UNDECIDED else key in YES


def _column_names(table: Table) -> list[str]:
    """Spell our columns as we write them, and give each of the others a name of its own."""
    ours = {name_key(name): name for name in (*REVIEW_COLUMNS, EARLIER)}
    names: list[str] = []
    for number, given in enumerate(table.columns, 1):
        name = ours.get(name_key(given), given)
        if name == "verdict" and name in names:
            raise DataError(f"{table.source} has two columns named 'verdict'. Rename one.")
        names.append(name if name and name not in names else f"column_{number}")
    return names


def _read_sheet(table: Table, is_given: bool) -> Sheet:
    names = _column_names(table)
    is_ours = bool(re.search(f"{SHEET_NAME}$", table.source, re.I) or {"text_1", "text_2", EARLIER} & set(names))
    has_notes = "decided_by" not in names  # in a copy of the pairs file, the other columns are mining's own
    lines = []
    for number, cells in table.records:
        row = {name: content_of(cell).strip() for name, cell in zip(names, cells, strict=True)}
        where = f"{table.source}, line {number}"
        first, second = (Mention(id_of(row.pop(f"id_{side}", "")), row.pop(f"text_{side}", "")) for side in (1, 2))
        copied = row.pop(EARLIER, "")
        if copied not in EARLIER_ANSWERS:
            raise DataError(f"{where}: {copied!r} stands under {EARLIER}. Move it to verdict, or to a column of notes.")
        earlier = EARLIER_ANSWERS[copied]
        typed = {name: cell for name, cell in row.items() if cell and (has_notes or name == "verdict")}
        if typed and "verdict" not in row:
            raise DataError(f"{where} is filled in, but there is no column 'verdict'. Give your answers that heading.")
        if typed or earlier is not None:
            same = _answer(row["verdict"], where) if "verdict" in row else earlier
            lines.append(Line(where, (first, second), same, earlier, typed, is_ours))
    return Sheet(table.source, lines, is_given)


def _read_given(file: str) -> Sheet:
    table = read_table(file)
    names = _column_names(table)
    for either in (["verdict"], ["id_1", "text_1"], ["id_2", "text_2"]):
        if not set(either) & set(names):
            raise DataError(
                f"{table.source} has no column {either[0]!r}. --verdicts_file needs id_1, id_2 and verdict."
            )
    return _read_sheet(table, is_given=True)


def _read_found(path: Path) -> Sheet:
    """Read a file that has the name of a review sheet. If it is something else, it has no lines."""
    try:
        table = read_table(path)
    except DataError as error:
        logger.warning(f"{path} is not read as a review sheet: {error}")
        return Sheet(str(path), [], is_given=False)
    if not {"id_1", "id_2", "text_1", "text_2"} & set(_column_names(table)):
        return Sheet(str(path), [], is_given=False)
    return _read_sheet(table, is_given=False)


def sheets_beside(folder: Path, stem: str) -> list[tuple[int, Path]]:
    """List the review sheets of the output `stem` with their rounds, in order, in any format they were saved in."""
    found = []
    for path in folder.iterdir():
        if path.is_file() and (name := re.fullmatch(re.escape(stem) + f"(?i:{SHEET_NAME})", path.name)):
            found.append((int(name[1] or 1), path))
    return sorted(found)


def read_sheets(given: str | None, beside: Sequence[Path] = ()) -> list[Sheet]:
    """Read the sheets `beside` the output, and the one that is `given`, which comes last if it is not among them."""
    sheets = []
    for path in beside:
        if given and path.resolve() == Path(given).expanduser().resolve():
            sheets.append(_read_given(given))
        else:
            sheets.append(_read_found(path))
    if given and not any(sheet.is_given for sheet in sheets):
        sheets.append(_read_given(given))
    return sheets


def standing_lines(sheets: Sequence[Sheet], key: Callable[[Line], Hashable]) -> list[Line]:
    """Return the verdicts that hold. `key` tells which lines are about the same pair.

    What is typed in any sheet holds, unless its copy in a later sheet has been changed. An unchanged copy holds only
    in the sheet that is given, or else in the newest, and only if nothing is typed for its pair.
    """
    typed: dict[Hashable, list[Line]] = {}
    for sheet in sheets:
        own = [line for line in sheet.lines if line.same != line.earlier]
        for line in own:
            if line.earlier is not None:
                typed[key(line)] = [other for other in typed.get(key(line), []) if other.same != line.earlier]
        for line in own:
            typed.setdefault(key(line), []).append(line)
    lines = [line for own in typed.values() for line in own]
    leading = [sheet for sheet in sheets if sheet.is_given] or [sheet for sheet in sheets if sheet.lines]
    if leading:
        lines += [line for line in leading[-1].lines if key(line) not in typed]
    return [line for line in lines if line.same is not None]
