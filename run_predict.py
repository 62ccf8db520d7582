"""Add a trained model's answers to the rows of a table. Several models are an ensemble."""

import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import tee
from typing import Any

from tqdm.auto import tqdm

from data_utils.arguments import flag
from data_utils.formats.writers import Output
from data_utils.inputs import InputArguments, OutputArguments
from pairlab import cli
from pairlab.evaluation.summary import markdown_table
from pairlab.inference.errors import InferenceError
from pairlab.inference.predictor import Predictor, texts_per_example
from pairlab.training.parsing import parse_arguments

logger = logging.getLogger("pairlab")

DIGITS = 6


@dataclass
class PredictArguments:
    model_name_or_path: list[str] | None = flag(None, "Run folders, ONNX folders, an ensemble's folder, or Hub names.")
    both_orders: bool = flag(False, "Take the mean over both orders of a pair, so that swapping changes nothing.")
    plain: bool = flag(False, "Leave out the model's temperature and threshold, as the run's own predictions do.")
    threshold: float | None = flag(None, "From which probability the positive class is predicted.")
    review_below: float | None = flag(
        None, "Add a column `review`, true where the prediction is less likely than this."
    )
    batch_size: int | None = flag(None, "Rows in a batch (32).")
    device: str | None = flag(None, "Such as cpu or cuda:1; by default a GPU where there is one.")
    trust_remote_code: bool = flag(False, "Run the code that comes with a model.")


def main(argv: Sequence[str]) -> None:
    args, source, target = parse_arguments((PredictArguments, InputArguments, OutputArguments), argv, __doc__)
    if not args.model_name_or_path:
        raise InferenceError("Name a trained model with --model_name_or_path.")
    # Read the whole file once first, so that a bad row shows now and not after an hour.
    table, rows = source.open(count := texts_per_example(args.model_name_or_path, args.trust_remote_code))
    total = Output(target.path).check([source.input_file], (cells for cells, _ in rows))

    predictor = Predictor(args.model_name_or_path, args.device, args.trust_remote_code)
    classes = predictor.classes or []
    added: dict[str, type] = {"prediction": str if classes else float, "score": float}
    added |= {f"probability_{name}": float for name in classes} | (
        {} if args.review_below is None else {"review": bool}
    )
    if predictor.rule.rows and not args.plain and args.threshold is None:
        logger.info(predictor.rule.describe())

    table, rows = source.open(count)
    ahead, behind = tee(rows)
    options = {name: getattr(args, name) for name in ("both_orders", "plain", "threshold", "review_below")}
    bar = tqdm(total=total, delay=1, smoothing=0, unit=" rows")
    answers = predictor.stream((texts for _, texts in ahead), args.batch_size, progress=bar.update, **options)
    counts: Counter[Any] = Counter()

    def answered() -> Iterator[list[Any]]:
        for answer, (cells, texts) in zip(answers, behind, strict=True):
            score, empty = round(answer["score"], DIGITS), not all(map(str.strip, texts))
            shares = [round(answer["probabilities"][name], DIGITS) for name in classes]
            review = [answer["review"] or empty] if "review" in answer else []
            counts.update(
                {("class", answer["prediction"] if classes else ""): 1, "empty": empty, "review": sum(review)}
            )
            yield [*cells, answer["prediction"] if classes else score, score, *shares, *review]

    output = Output(target.path, table, added, target.escape_formulas)
    with bar:
        output.write(answered())
    if counts["empty"]:
        logger.warning(f"{counts['empty']:,} rows have an empty text, so their predictions mean little.")
    print(f"Wrote {total:,} rows to {output.path}, with: {', '.join(output.columns[len(table.columns) :][:8])}")
    if classes:
        print(markdown_table([["prediction", "rows"], *([name, f"{counts['class', name]:,}"] for name in classes)]))
    if args.review_below is not None:
        print(f"{counts['review']:,} rows are flagged for review.")


if __name__ == "__main__":
    cli.run(main)
