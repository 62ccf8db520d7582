"""Find the duplicates among the texts of a file, or their duplicates in another file."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from data_utils.arguments import flag
from data_utils.corpus import main_language
from data_utils.formats.tables import suffix_of
from data_utils.formats.writers import MOST_SHEET_ROWS, Output
from data_utils.inputs import InputArguments, OutputArguments
from data_utils.rows import Row
from pairlab import cli
from pairlab.inference.mining import MiningSettings, mine
from pairlab.inference.predictor import Predictor
from pairlab.training.parsing import parse_arguments

logger = logging.getLogger("pairlab")

ENGLISH, MULTILINGUAL = (
    "sentence-transformers/all-MiniLM-L6-v2",
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
)
PAIR_COLUMNS = {
    **{"row_1": int, "row_2": int, "text_1": str, "text_2": str},
    **{"cosine": float, "score": float, "duplicate": bool, "decided_by": str},
}


@dataclass
class MineArguments:
    model_name_or_path: list[str] | None = flag(None, "A trained pair model, or several. Without one, cosine decides.")
    bi_model_name_or_path: str | None = flag(None, "The sentence encoder that retrieves: a MiniLM for the language.")
    against_file: str | None = flag(None, "Look for each row's duplicate in this file, and not among the rows.")
    against_text_column: str | None = flag(None, "Its column with the text, if that is not --text_columns.")
    against_sheet: str | None = flag(None, "Its sheet, if not the first.")
    pairs_file: str | None = flag(None, "Where the scored pairs go; by default beside --output_file, as NAME_pairs.")
    device: str | None = flag(None, "Such as cpu or cuda:1; by default a GPU where there is one.")
    trust_remote_code: bool = flag(False, "Run the code that comes with a model.")


def load_models(args: MineArguments, texts: Sequence[str]) -> tuple[Predictor, Predictor | None]:
    """The retriever and the pair model. A sentence encoder that is given as the model retrieves."""
    judge = Predictor(args.model_name_or_path, args.device, args.trust_remote_code) if args.model_name_or_path else None
    if judge and not args.bi_model_name_or_path and all(member.encoder_only for member in judge.members):
        return judge, None
    rows = [Row(id="", texts=(text,), label=None, line=0) for text in sorted(set(filter(str.strip, texts)))]
    name = args.bi_model_name_or_path or (MULTILINGUAL if rows and main_language(rows) != "en" else ENGLISH)
    logger.info(f"Retrieving with {name}.")
    return Predictor(name, args.device, args.trust_remote_code), judge


def pairs_path(groups: Path) -> Path:
    ending = len(suffix_of(groups)) + (3 if groups.suffix.lower() == ".gz" else 0)
    return groups.with_name(f"{groups.name[:-ending]}_pairs{groups.name[-ending:]}")


def main(argv: Sequence[str]) -> None:
    kinds = (MineArguments, InputArguments, OutputArguments, MiningSettings)
    args, source, target, settings = parse_arguments(kinds, argv, __doc__)
    inputs = [source.input_file, args.against_file]
    Output(target.path).check([*inputs, args.pairs_file], (cells for cells, _ in source.open(1)[1]))
    pairs = Output(
        Path(args.pairs_file or pairs_path(target.path)).expanduser(), None, PAIR_COLUMNS, target.escape_formulas
    )
    pairs.check(inputs)
    table, rows = source.open(1)
    cells, texts, others = [], [], None
    for row, (text,) in rows:
        cells.append(row)
        texts.append(text)
    if empty := sum(not text.strip() for text in texts):
        logger.warning(f"{empty:,} rows have an empty text. They are kept, in no group.")
    if args.against_file:
        columns = [args.against_text_column] if args.against_text_column else source.text_columns
        other = replace(source, input_file=args.against_file, text_columns=columns, sheet=args.against_sheet)
        others = [text for _, (text,) in other.open(1)[1]]

    retriever, judge = load_models(args, [*texts, *(others or ())])
    mined = mine(texts, retriever, judge, others, settings)

    added: dict[str, type] = {"group": int} | ({} if others is None else {"match_row": int, "match_text": str})
    for place, (row, group) in enumerate(zip(cells, mined.groups, strict=True)):
        match = mined.matches.get(place)
        row += [group] if others is None else [group, match and match.second + 1, match and others[match.second]]
    Output(target.path, table, added, target.escape_formulas).write(cells)
    listed = mined.pairs[: MOST_SHEET_ROWS if suffix_of(pairs.path) == ".xlsx" else None]
    if len(listed) < len(mined.pairs):
        mined.caps.append(f"A sheet holds only the first {len(listed):,} pairs (name a CSV as --pairs_file).")
    replace(pairs, source=replace(table, columns=[], types=None)).write(
        [
            first + 1,
            second + 1,
            texts[first],
            (others or texts)[second],
            round(cosine, 6),
            score and round(score, 6),
            *rest,
        ]
        for first, second, cosine, score, *rest in listed
    )

    sizes, deciders = Counter(filter(None, mined.groups)), Counter(pair.decided_by for pair in mined.pairs)
    found = f"have a duplicate in {args.against_file}" if others is not None else f"are in {len(sizes):,} groups"
    print(
        f"{sizes.total():,} of {len(texts):,} rows {found}; the largest group has {max(sizes.values(), default=0):,}."
    )
    band = f"from {mined.band.low:.3f} to {mined.band.high:.3f}"
    asked = f", {deciders['model']:,} by the model (cosines {band})" if judge else f" (from {mined.band.low:.3f})"
    print(f"Pairs: {deciders['exact']:,} exact copies, {deciders['cosine']:,} decided by cosine{asked}.")
    print("\n".join(f"Cap: {cap}" for cap in mined.caps) or "No cap cut the results.")
    print(f"Wrote {target.path} and {pairs.path}.")


if __name__ == "__main__":
    cli.run(main)
