"""Stream the rows of a file through a model into another file, in constant memory."""

import logging
from functools import partial

from tqdm.auto import tqdm

from data_utils.formats.writers import Output
from data_utils.inputs import InputArguments, OutputArguments
from pairlab.inference.answers import Tally, answer_columns, answered_rows
from pairlab.inference.arguments import PredictArguments
from pairlab.inference.predictor import Predictor
from pairlab.inference.stored_models import ModelInput
from pairlab.markdown import markdown_table

logger = logging.getLogger(__name__)


def check_files(source: InputArguments, target: OutputArguments, reads: ModelInput) -> int:
    """Read the whole input and try the output's folder, before any model is loaded. Returns the number of rows."""
    _, rows = reads.open(source)
    return Output(target.path).check([source.input_file], (cells for cells, _ in rows))


def predict_file(
    predictor: Predictor, args: PredictArguments, source: InputArguments, target: OutputArguments, total: int
) -> str:
    """Write the `total` rows of `source` with their answers, and return a summary."""
    if predictor.rule.rows and not args.plain and args.threshold is None:
        logger.info(predictor.rule.describe())
    table, rows = predictor.input.open(source)
    added = answer_columns(predictor.members[0], predictor.marks_unfamiliar, review=args.review_below is not None)
    output = Output(target.path, table, added, target.escape_formulas)
    tally = Tally()
    with tqdm(total=total, delay=1, smoothing=0, unit=" rows") as bar:
        stream = partial(
            predictor.stream,
            batch_size=args.batch_size,
            both_orders=args.both_orders,
            plain=args.plain,
            threshold=args.threshold,
            review_below=args.review_below,
            progress=bar.update,
        )
        output.write(answered_rows(rows, stream, tally))

    new_columns = output.columns[len(table.columns) :]
    lines = [f"Wrote {tally.rows:,} rows to {output.path}, with: {', '.join(new_columns[:8])}"]
    if predictor.classes:
        counts = [[name, f"{tally.classes[name]:,}"] for name in predictor.classes]
        lines.append(markdown_table([["prediction", "rows"], *counts]))
    if tally.unfamiliar:
        lines.append(f"{tally.unfamiliar:,} rows are unfamiliar: like none of those that the model has learnt from.")
    if args.review_below is not None:
        lines.append(f"{tally.flagged:,} rows are flagged for review.")
    return "\n".join(lines)
