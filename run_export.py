"""Write a trained model as ONNX, with its pooling, head and decision rule, and check it against PyTorch."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from importlib.resources import files
from itertools import islice
from pathlib import Path
from typing import Any

from data_utils.arguments import flag
from data_utils.inputs import InputArguments
from pairlab import cli
from pairlab.evaluation.records import read_predictions
from pairlab.evaluation.summary import markdown_table
from pairlab.inference.errors import InferenceError
from pairlab.inference.export import export
from pairlab.inference.exported import GRAPH_FILE
from pairlab.inference.predictor import Predictor, texts_per_example
from pairlab.training.parsing import parse_arguments

logger = logging.getLogger("pairlab")


@dataclass
class ExportArguments:
    model_name_or_path: str | None = flag(None, "A run folder, or a stock classifier or sentence encoder.")
    output_dir: str | None = flag(None, "A new folder.")
    int8: bool = flag(False, "Store weights in 8 bits: a quarter of the size, and faster on a CPU.")
    max_checked_rows: int = flag(2000, "Rows to check on: of --input_file, or else the run's test or validation data.")
    trust_remote_code: bool = flag(False, "Run the code that comes with a model.")


def rows_to_check(args: ExportArguments, source: InputArguments) -> list[dict[str, Any]]:
    folder, count = (
        Path(str(args.model_name_or_path)).expanduser(),
        texts_per_example([str(args.model_name_or_path)], args.trust_remote_code),
    )
    if not source.input_file:
        for split in ("test", "validation"):
            if (folder / f"predictions_{split}.jsonl").is_file():
                logger.info(f"Checking on the run's {split} rows.")
                return read_predictions(folder, split)[: args.max_checked_rows]
        logger.warning("Checking on the shipped samples. For a check on your own texts, give --input_file.")
        source = replace(
            source,
            input_file=str(files("data_utils") / "samples" / ("reviews_en.csv" if count == 1 else "pairs_test.csv")),
        )
    if rows := [{"texts": texts, "label": None} for _, texts in islice(source.open(count)[1], args.max_checked_rows)]:
        return rows
    raise InferenceError(f"{source.input_file} has no rows to check on.")


def main(argv: Sequence[str]) -> None:
    args, source = parse_arguments((ExportArguments, InputArguments), argv, __doc__)
    if not args.model_name_or_path or not args.output_dir or args.max_checked_rows < 1:
        raise InferenceError("Give --model_name_or_path and --output_dir; --max_checked_rows is at least 1.")
    folder = Path(args.output_dir).expanduser().resolve()
    if folder.is_file() or (folder.is_dir() and any(folder.iterdir())):
        raise InferenceError(
            f"{args.output_dir} exists, and is never overwritten. Delete it, or name a new --output_dir."
        )
    records = rows_to_check(args, source)
    try:
        about = export(Predictor(args.model_name_or_path, "cpu", args.trust_remote_code), folder, args.int8, records)
    except OSError as error:
        raise InferenceError(f"Cannot write {folder}: {error.strerror or error}. Nothing there has changed.") from error
    names = list(dict.fromkeys(name for checked in about["parity"].values() for name in checked))
    rows = [[kind, *(f"{checked[name]:.4g}" for name in names)] for kind, checked in about["parity"].items()]
    print(markdown_table([["against PyTorch", *(name.replace("_", " ") for name in names)], *rows]))
    print(
        f"Wrote {args.output_dir} ({sum(path.stat().st_size for path in folder.glob(f'{GRAPH_FILE}*')) / 1e6:.1f} MB)."
    )


if __name__ == "__main__":
    cli.run(main)
