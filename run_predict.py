"""Add a trained model's answers to the rows of a table. Several models are an ensemble."""

from collections.abc import Sequence
from dataclasses import dataclass

from data_utils.arguments import flag
from data_utils.inputs import InputArguments, OutputArguments
from pairlab import cli
from pairlab.inference.errors import InferenceError
from pairlab.inference.predictor import PROMPT_HELP, Predictor, texts_per_example
from pairlab.inference.tables import check_files, predict_file
from pairlab.parsing import parse_arguments


@dataclass
class PredictArguments:
    model_name_or_path: list[str] | None = flag(
        None, "The model: a run folder, an ONNX folder, an ensemble's folder or a Hub name. Several are averaged."
    )
    both_orders: bool = flag(False, "Average over both orders of a pair, so that swapping its texts changes nothing.")
    plain: bool = flag(False, "Ignore the model's temperature and threshold, as the run's own predictions do.")
    threshold: float | None = flag(
        None, "Predict the positive class from this probability on. Default: the model's own threshold."
    )
    review_below: float | None = flag(
        None, "Add a column `review`, which is true where the predicted class is less likely than this."
    )
    batch_size: int | None = flag(None, "Rows in one batch. Default: 32, or 256 for a model that only counts words.")
    device: str | None = flag(None, "The device to run on, such as cpu or cuda:1. Default: a GPU if there is one.")
    trust_remote_code: bool = flag(False, "Allow a model to run the code that comes with it.")
    fast_path: bool = flag(True, "Skip padding on a CPU, and encode a repeated sentence once.")
    prompt: str | None = flag(None, PROMPT_HELP)


def main(argv: Sequence[str]) -> None:
    args, source, target = parse_arguments((PredictArguments, InputArguments, OutputArguments), argv, __doc__)
    if not args.model_name_or_path:
        raise InferenceError("Name a trained model with --model_name_or_path.")

    # Read the whole file first, so that a bad row shows now and not after an hour.
    total = check_files(source, target, texts_per_example(args.model_name_or_path, args.trust_remote_code))
    predictor = Predictor(args.model_name_or_path, args.device, args.trust_remote_code, args.fast_path, args.prompt)
    summary = predict_file(
        predictor,
        source,
        target,
        total,
        batch_size=args.batch_size,
        both_orders=args.both_orders,
        plain=args.plain,
        threshold=args.threshold,
        review_below=args.review_below,
    )
    print(summary)


if __name__ == "__main__":
    cli.run(main)
