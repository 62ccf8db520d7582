"""Write a trained model as ONNX, with its pooling, head and decision rule, and check it against PyTorch.

example:
  pairlab export --model_name_or_path out/mrpc --output_dir out/mrpc-onnx --int8
"""

from collections.abc import Sequence
from pathlib import Path

from data_utils.inputs import InputArguments
from pairlab import cli
from pairlab.inference.arguments import ExportArguments
from pairlab.inference.errors import InferenceError
from pairlab.inference.export import check_output_folder, export, graph_megabytes, parity_table, rows_to_check
from pairlab.inference.predictor import Predictor
from pairlab.parsing import parse_arguments


def main(argv: Sequence[str]) -> None:
    args, source = parse_arguments((ExportArguments, InputArguments), argv, __doc__)
    if not args.model_name_or_path or not args.output_dir:
        raise InferenceError("Give --model_name_or_path and --output_dir.")
    if args.max_checked_rows < 1:
        raise InferenceError("--max_checked_rows must be at least 1.")
    folder = Path(args.output_dir).expanduser().resolve()
    check_output_folder(folder)

    records = rows_to_check(args, source)
    try:
        model = Predictor(args.model_name_or_path, "cpu", args.trust_remote_code, prompt=args.prompt)
        about = export(model, folder, args.int8, records)
    except OSError as error:
        raise InferenceError(f"Cannot write {folder}: {error.strerror or error}. Nothing there has changed.") from error
    print(parity_table(about))
    print(f"Wrote {args.output_dir} ({graph_megabytes(folder):.1f} MB).")


if __name__ == "__main__":
    cli.run(main)
