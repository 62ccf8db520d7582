"""Find the duplicates among the rows of a file, or their duplicates in another file or an index.

examples:
  pairlab mine --input_file tickets.csv --output_file groups.csv --text_columns title body --top_k 5
  pairlab mine --input_file tickets.csv --output_file groups.csv --verdicts_file groups_review.csv
"""

from collections.abc import Sequence

from data_utils.inputs import InputArguments, OutputArguments
from pairlab import cli
from pairlab.inference.arguments import DuplicateSettings, MineArguments
from pairlab.parsing import parse_arguments


def mine(args: MineArguments, source: InputArguments, target: OutputArguments, settings: DuplicateSettings) -> None:
    # Only now, so that --help does not wait for torch.
    from pairlab.duplicates.job import MiningJob
    from pairlab.duplicates.outputs import OutputFiles

    job = MiningJob.load(source, args, settings)
    files = OutputFiles.choose(job, source, target)
    print(files.write(job, job.run(files.sheets)))


def main(argv: Sequence[str]) -> None:
    kinds = (MineArguments, InputArguments, OutputArguments, DuplicateSettings)
    args, source, target, settings = parse_arguments(kinds, argv, __doc__)
    from pairlab.inference.processes import run_on_all_processes

    run_on_all_processes(lambda: mine(args, source, target, settings))


if __name__ == "__main__":
    cli.run(main)
