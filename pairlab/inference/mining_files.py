"""Mining from file to file: read the texts, choose the models, and write the groups and the pairs."""

import gzip
import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from data_utils.corpus import main_language
from data_utils.errors import DataError
from data_utils.formats.tables import Table, read_table, suffix_of
from data_utils.formats.writers import MOST_SHEET_ROWS, Output
from data_utils.inputs import InputArguments, OutputArguments
from data_utils.rows import Row
from pairlab.inference.arguments import MineArguments
from pairlab.inference.errors import InferenceError
from pairlab.inference.mining import Mined, Pair
from pairlab.inference.predictor import Predictor
from pairlab.inference.tables import DIGITS

logger = logging.getLogger(__name__)

ENGLISH = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
PAIR_COLUMNS = {
    "row_1": int,
    "row_2": int,
    "text_1": str,
    "text_2": str,
    "cosine": float,
    "score": float,
    "duplicate": bool,
    "decided_by": str,
}


@dataclass
class MiningInput:
    """The input `table`, each row's `cells` and text, and the texts of the file to mine `against`, if there is one."""

    table: Table
    cells: list[list[str]]
    texts: list[str]
    against: list[str] | None = None

    @property
    def all_texts(self) -> list[str]:
        return self.texts + (self.against or [])


def read_input(args: MineArguments, source: InputArguments) -> MiningInput:
    """Read the input file, and `args.against_file` if it is given."""
    table, rows = source.open(1)
    data = MiningInput(table, [], [])
    for cells, (text,) in rows:
        data.cells.append(cells)
        data.texts.append(text)
    empty = sum(not text.strip() for text in data.texts)
    if empty:
        logger.warning(f"{empty:,} rows have an empty text. They are kept, in no group.")

    if args.against_file:
        columns = [args.against_text_column] if args.against_text_column else source.text_columns
        against = replace(source, input_file=args.against_file, text_columns=columns, sheet=args.against_sheet)
        _, rows = against.open(1, like=table)
        data.against = [text for _, (text,) in rows]
    return data


def pairs_path(groups: Path) -> Path:
    """Name the pairs file after the groups file: `a.csv.gz` gives `a_pairs.csv.gz`."""
    suffix_length = len(suffix_of(groups))
    if groups.suffix.lower() == ".gz":
        suffix_length += len(".gz")
    return groups.with_name(f"{groups.name[:-suffix_length]}_pairs{groups.name[-suffix_length:]}")


def _is_pairs_file(path: Path) -> bool:
    """True if `path` has exactly the columns that mining writes, or is empty, as JSON Lines without pairs are."""
    open_file: Any = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with open_file(path, "rb") as file:
            if not file.read(1):
                return True
        return read_table(path).columns == list(PAIR_COLUMNS)
    except (DataError, OSError, EOFError):
        return False


def check_outputs(args: MineArguments, data: MiningInput, source: InputArguments, target: OutputArguments) -> Path:
    """Check that both output files can be written without losing a file of the user's. Returns the pairs file."""
    inputs = [source.input_file, args.against_file]
    Output(target.path).check([*inputs, args.pairs_file], data.cells)
    path = Path(args.pairs_file or pairs_path(target.path)).expanduser()
    Output(path).check(inputs)
    if not args.pairs_file and path.exists() and not _is_pairs_file(path):
        raise InferenceError(
            f"The pairs would replace {path}, which has other columns than mining writes. "
            "Move it, or say with --pairs_file where the pairs go."
        )
    return path


def _default_retriever(texts: Sequence[str]) -> str:
    distinct = sorted({text for text in texts if text.strip()})
    rows = [Row(id="", texts=(text,), label=None, line=0) for text in distinct]
    if rows and main_language(rows) != "en":
        return MULTILINGUAL
    return ENGLISH


def load_models(args: MineArguments, texts: Sequence[str]) -> tuple[Predictor, Predictor | None]:
    """Load the retriever and the pair model. A plain encoder that is given as the only model is the retriever."""
    judge = None
    if args.model_name_or_path:
        judge = Predictor(args.model_name_or_path, args.device, args.trust_remote_code)
        if not args.bi_model_name_or_path and all(member.encoder_only for member in judge.members):
            for member in judge.members:
                member.use_prompt(args.prompt)
            return judge, None
    name = args.bi_model_name_or_path or _default_retriever(texts)
    logger.info(f"Retrieving with {name}.")
    return Predictor(name, args.device, args.trust_remote_code, prompt=args.prompt), judge


def _grouped_rows(data: MiningInput, mined: Mined) -> Iterator[list[Any]]:
    for row, (cells, group) in enumerate(zip(data.cells, mined.groups, strict=True)):
        if data.against is None:
            yield [*cells, group]
        elif row in mined.matches:
            match = mined.matches[row].second
            yield [*cells, group, match + 1, data.against[match]]
        else:
            yield [*cells, group, None, None]


def write_groups(data: MiningInput, mined: Mined, target: OutputArguments) -> None:
    """Write the input's rows with their `group`, and against another file with `match_row` and `match_text`."""
    added: dict[str, type] = {"group": int}
    if data.against is not None:
        added |= {"match_row": int, "match_text": str}
    Output(target.path, data.table, added, target.escape_formulas).write(_grouped_rows(data, mined))


def _pair_row(pair: Pair, data: MiningInput) -> list[Any]:
    texts = [data.texts[pair.first], (data.against or data.texts)[pair.second]]
    score = None if pair.score is None else round(pair.score, DIGITS)
    return [pair.first + 1, pair.second + 1, *texts, round(pair.cosine, DIGITS), score, pair.duplicate, pair.decided_by]


def write_pairs(data: MiningInput, mined: Mined, path: Path, escape_formulas: bool = True) -> None:
    """Write the candidate pairs. If a sheet cannot hold them all, that is added to `mined.caps`."""
    pairs = mined.pairs
    if suffix_of(path) == ".xlsx" and len(pairs) > MOST_SHEET_ROWS:
        pairs = pairs[:MOST_SHEET_ROWS]
        mined.caps.append(f"A sheet holds only the first {len(pairs):,} pairs (name a CSV as --pairs_file).")
    no_columns = replace(data.table, columns=[], types=None)  # the file takes only its conventions from the input
    Output(path, no_columns, PAIR_COLUMNS, escape_formulas).write(_pair_row(pair, data) for pair in pairs)


def summarise(mined: Mined, against_file: str | None, with_judge: bool) -> str:
    """Say how many duplicates were found, what decided them, and which limits cut the results."""
    sizes = Counter(group for group in mined.groups if group is not None)
    found = f"have a duplicate in {against_file}" if against_file else f"are in {len(sizes):,} groups"
    largest = max(sizes.values(), default=0)
    lines = [f"{sizes.total():,} of {len(mined.groups):,} rows {found}; the largest group has {largest:,}."]

    counts = Counter(pair.decided_by for pair in mined.pairs)
    decided = f"Pairs: {counts['exact']:,} exact copies, {counts['cosine']:,} decided by cosine"
    low, _, high = mined.band
    if with_judge:
        lines.append(f"{decided}, {counts['model']:,} by the model (cosines from {low:.3f} to {high:.3f}).")
    else:
        lines.append(f"{decided} (from {low:.3f}).")

    lines += [f"Cap: {cap}" for cap in mined.caps] or ["No cap cut the results."]
    return "\n".join(lines)
