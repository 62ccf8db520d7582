"""Add a trained model's answers to the rows of a table. Several models are an ensemble.

example:
  pairlab predict --model_name_or_path out/classifier --input_file new.xlsx --output_file answers.xlsx
"""

from collections.abc import Sequence

from data_utils.inputs import InputArguments, OutputArguments
from pairlab import cli
from pairlab.inference.arguments import PredictArguments
from pairlab.inference.errors import InferenceError
from pairlab.inference.files import check_files, predict_file
from pairlab.inference.predictor import Predictor
from pairlab.inference.processes import run_on_all_processes
from pairlab.inference.stored_models import model_input
from pairlab.parsing import parse_arguments


def predict(args: PredictArguments, source: InputArguments, target: OutputArguments) -> None:
    if not args.model_name_or_path:
        raise InferenceError("Name a trained model with --model_name_or_path.")

    # Read the whole file first, so that a bad row shows now and not after an hour.
    total = check_files(source, target, model_input(args.model_name_or_path, args.trust_remote_code))
    predictor = Predictor(
        args.model_name_or_path, args.device, args.trust_remote_code, args.fast_path, args.prompt, args.dtype
    )
    print(predict_file(predictor, args, source, target, total))


def main(argv: Sequence[str]) -> None:
    args, source, target = parse_arguments((PredictArguments, InputArguments, OutputArguments), argv, __doc__)
    run_on_all_processes(lambda: predict(args, source, target))


if __name__ == "__main__":
    cli.run(main)
