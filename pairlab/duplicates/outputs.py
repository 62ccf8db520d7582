"""Write what mining has found: the groups, the pairs, the review sheet and the page."""

import gzip
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from itertools import compress, count
from pathlib import Path
from typing import Any

from data_utils.atomic import atomic_write
from data_utils.errors import DataError
from data_utils.formats.limits import MOST_SHEET_ROWS
from data_utils.formats.tables import read_table, suffix_of
from data_utils.formats.writers import Output
from data_utils.inputs import InputArguments, OutputArguments
from pairlab.duplicates import asking, page, tables
from pairlab.duplicates.finding import Found
from pairlab.duplicates.inputs import MiningInputs
from pairlab.duplicates.listing import list_pairs
from pairlab.duplicates.page_verdicts import move_to_sheet
from pairlab.duplicates.sheets import REVIEW_COLUMNS, Sheet, read_sheets, sheets_beside
from pairlab.duplicates.verdicts import Review
from pairlab.inference.errors import InferenceError
from pairlab.journal import Journal

RELEASED_PAIR_COLUMNS = [list(tables.PAIR_COLUMNS)[:count] for count in (8, 12)]


def _stem(groups: Path) -> str:
    """Return a file's name without its format: `a` for `a.csv.gz`."""
    suffix_length = len(suffix_of(groups))
    if groups.suffix.lower() == ".gz":
        suffix_length += len(".gz")
    return groups.name[:-suffix_length]


def _beside(groups: Path, ending: str, suffix: str | None = None) -> Path:
    """Name a file after the groups file: `a.csv.gz` and `_pairs` give `a_pairs.csv.gz`."""
    stem = _stem(groups)
    return groups.with_name(f"{stem}{ending}{suffix or groups.name.removeprefix(stem)}")


def _can_replace(path: Path, *headers: Sequence[str]) -> bool:
    """True if `path` is new or empty, or has exactly one of these headers."""
    if not path.exists():
        return True
    open_file: Any = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with open_file(path, "rb") as file:
            if not file.read(1):
                return True
        return read_table(path).columns in map(list, headers)
    except (DataError, OSError, EOFError):
        return False


def _is_our_page(path: Path) -> bool:
    return not path.exists() or (path.is_file() and page.GENERATOR.encode() in path.read_bytes()[:200])


def _first_free(groups: Path, ending: str, suffix: str | None, is_free: Callable[[Path], bool], first: int = 1) -> Path:
    names = (_beside(groups, ending if number == 1 else f"{ending}_{number}", suffix) for number in count(first))
    return next(filter(is_free, names))


@dataclass
class OutputFiles:
    """The files that mining writes. A user's file is replaced only if a flag names it.

    `sheets` are the earlier review sheets beside the output, and `--verdicts_file`.
    """

    target: OutputArguments
    pairs: Path
    review: Path
    page: Path
    sheets: list[Sheet]


def check_unique_file(inputs: MiningInputs, source: InputArguments) -> None:
    args = inputs.args
    if args.unique_file:
        read = [source.input_file, args.against_file, args.verdicts_file]
        Output(Path(args.unique_file).expanduser()).check(read, inputs.rows.cells)


def write_unique_file(
    inputs: MiningInputs, found: Found, escape_formulas: bool = True, together: ExitStack | None = None
) -> list[Path]:
    """Write the representatives, or the rows without a match, if a file is named for them. Returns that."""
    if not inputs.args.unique_file:
        return []
    path = Path(inputs.args.unique_file).expanduser()
    values = tables.group_values(found)
    is_kept = (own.representative if isinstance(own, tables.GroupCells) else own.group is None for own in values)
    rows = compress(inputs.rows.cells, is_kept)
    Output(path, replace(inputs.rows.table, origin=None, source=""), {}, escape_formulas).write(rows, together)
    return [path]


def choose_files(inputs: MiningInputs, source: InputArguments, target: OutputArguments) -> OutputFiles:
    """Name the files, and check that they can be written."""
    args = inputs.args
    read = [source.input_file, args.against_file, args.verdicts_file]
    Output(target.path).check([*read, args.pairs_file, args.unique_file], inputs.rows.cells)
    pairs = Path(args.pairs_file or _beside(target.path, "_pairs")).expanduser()
    Output(pairs).check([*read, args.unique_file])
    check_unique_file(inputs, source)
    if not args.pairs_file and not _can_replace(pairs, list(tables.PAIR_COLUMNS), *RELEASED_PAIR_COLUMNS):
        raise InferenceError(
            f"The pairs would replace {pairs}, which has other columns than mining writes. "
            "Move it, or say with --pairs_file where the pairs go."
        )

    not_sheets = {Path(file).expanduser().resolve() for file in (*read[:2], pairs, args.unique_file) if file}
    beside = sheets_beside(target.path.parent, _stem(target.path))
    beside = [(number, path) for number, path in beside if path.resolve() not in not_sheets]
    sheets = read_sheets(args.verdicts_file, [path for _, path in beside])
    filled = [number for (number, _), sheet in zip(beside, sheets, strict=False) if sheet.lines]

    def is_free(path: Path) -> bool:
        return path.resolve() not in not_sheets and _can_replace(path, list(REVIEW_COLUMNS))

    review = _first_free(target.path, "_review", None, is_free, max(filled, default=0) + 1)
    return OutputFiles(target, pairs, review, _first_free(target.path, "", ".html", _is_our_page), sheets)


def gather_files(inputs: MiningInputs, source: InputArguments, target: OutputArguments) -> OutputFiles:
    """Put any new verdicts from the review page into the next review sheet, and then `choose_files`."""
    journal = Journal(target.path)
    files = choose_files(inputs, source, target)
    # It may be open in a spreadsheet program, so even an empty sheet is left alone.
    last = max((number for number, _ in sheets_beside(target.path.parent, _stem(target.path))), default=0)
    path = _first_free(target.path, "_review", None, lambda path: not path.exists(), last + 1)
    if move_to_sheet(journal, files.sheets, path, target.escape_formulas):
        return choose_files(inputs, source, target)
    return files


def write_files(files: OutputFiles, inputs: MiningInputs, found: Found, review: Review) -> str:
    """Write all files, which take the place of older ones together at the end. Returns a summary."""
    values = tables.group_values(found)
    pairs = list_pairs(found, inputs.settings.top_k)
    if suffix_of(files.pairs) == ".xlsx" and len(pairs) > MOST_SHEET_ROWS:
        pairs = pairs[:MOST_SHEET_ROWS]
        found.decider.caps.append(f"A sheet holds only the first {len(pairs):,} pairs (name a CSV as --pairs_file).")
    summary = tables.summarise(found, values, inputs.archive_name)

    table, escape = inputs.rows.table, files.target.escape_formulas
    conventions = replace(table, columns=[], types=None, origin=None)  # such as the delimiter
    written = [files.target.path, files.pairs]
    with ExitStack() as together:
        rows = ([*cells, *own] for cells, own in zip(inputs.rows.cells, values, strict=True))
        Output(files.target.path, table, tables.added_columns(found), escape).write(rows, together)
        Output(files.pairs, conventions, tables.PAIR_COLUMNS, escape).write(tables.pair_rows(found, pairs), together)
        if inputs.settings.review_pairs:
            to_review = asking.review_rows(found, inputs.settings.review_pairs, review)
            Output(files.review, conventions, asking.review_columns(review), escape).write(to_review, together)
            written.append(files.review)
        html = page.as_page(
            found, inputs, tables.summarise(found, values, inputs.archive_name and Path(inputs.archive_name).name)
        )
        together.enter_context(atomic_write(files.page)).write_text(html, "utf-8", "backslashreplace")
        written += [files.page, *write_unique_file(inputs, found, escape, together)]
    return f"{summary}\nWrote {', '.join(map(str, written))}."
