"""Find the duplicates among the rows of a file, or their duplicates in another file or an index.

examples:
  pairlab mine --input_file tickets.csv --output_file groups.csv --text_columns title body --top_k 5
  pairlab mine --input_file tickets.csv --output_file groups.csv --verdicts_file groups_review.csv
  pairlab mine --input_file tickets.csv --output_file groups.csv --review
"""

from collections.abc import Sequence

from data_utils.inputs import InputArguments, OutputArguments
from pairlab import cli
from pairlab.duplicates.arguments import DuplicateSettings, MineArguments
from pairlab.duplicates.inputs import read_inputs
from pairlab.duplicates.mining import Miner
from pairlab.duplicates.outputs import gather_files, write_files
from pairlab.inference.processes import run_on_all_processes
from pairlab.parsing import parse_arguments


def mine_file(
    args: MineArguments, source: InputArguments, target: OutputArguments, settings: DuplicateSettings
) -> None:
    inputs = read_inputs(source, args, settings)
    miner = Miner(inputs)
    if args.review:
        from pairlab.serving.review.pairs import review_pairs  # needs an extra

        review_pairs(miner, source, target)
    files = gather_files(inputs, source, target)
    found, review = miner.mine(files.sheets)
    print(write_files(files, inputs, found, review))


def main(argv: Sequence[str]) -> None:
    kinds = (MineArguments, InputArguments, OutputArguments, DuplicateSettings)
    args, source, target, settings = parse_arguments(kinds, argv, __doc__)
    run_on_all_processes(lambda: mine_file(args, source, target, settings))


if __name__ == "__main__":
    cli.run(main)
