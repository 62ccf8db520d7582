"""Find the duplicates among the texts of a file, or their duplicates in another file.

example:
  pairlab mine --input_file tickets.csv --output_file groups.csv
"""

from collections.abc import Sequence

from data_utils.inputs import InputArguments, OutputArguments
from pairlab import cli
from pairlab.inference.arguments import MineArguments, MiningSettings
from pairlab.parsing import parse_arguments


def main(argv: Sequence[str]) -> None:
    kinds = (MineArguments, InputArguments, OutputArguments, MiningSettings)
    args, source, target, settings = parse_arguments(kinds, argv, __doc__)
    # Only now, so that --help does not wait for torch.
    from pairlab.inference.mining import mine
    from pairlab.inference.mining_files import (
        check_outputs,
        load_models,
        read_input,
        summarise,
        write_groups,
        write_pairs,
    )

    data = read_input(args, source)
    pairs_file = check_outputs(args, data, source, target)
    retriever, judge = load_models(args, data.all_texts)
    mined = mine(data.texts, retriever, judge, data.against, settings)

    write_groups(data, mined, target)
    write_pairs(data, mined, pairs_file, target.escape_formulas)
    print(summarise(mined, args.against_file, with_judge=judge is not None))
    print(f"Wrote {target.path} and {pairs_file}.")


if __name__ == "__main__":
    cli.run(main)
