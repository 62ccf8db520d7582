"""Label a whole sheet from the rows that you have labelled, and say which rows to label or check next.

examples:
  pairlab label --input_file reviews.xlsx --output_file labelled.xlsx
  pairlab label --input_file tickets.csv --output_file labelled.csv --classes delivery billing login
  pairlab label --input_file tickets.csv --output_file labelled.csv --review
"""

from collections.abc import Sequence

from data_utils.formats.writers import Output
from data_utils.inputs import InputArguments, OutputArguments
from pairlab import cli
from pairlab.inference.processes import run_on_all_processes
from pairlab.labelling.answers import label_sheet, lone_label
from pairlab.labelling.arguments import LabelArguments
from pairlab.labelling.output import read_for_output
from pairlab.labelling.vectors import load_frozen_encoder
from pairlab.parsing import parse_arguments


def label(args: LabelArguments, source: InputArguments, target: OutputArguments) -> None:
    if args.review:
        from pairlab.serving.review.labels import review_labels  # needs an extra

        review_labels(source, args, target.path)
    sheet = read_for_output(source, args, target.path)
    if args.review and (label := lone_label(sheet, args)):
        print(f"Your answers are kept. {target.path} is written once a row has another label than {label!r}.")
        return
    labelled = label_sheet(sheet, args)
    Output(target.path, sheet.table, labelled.added, target.escape_formulas, sheet.made_from).write(labelled.rows)
    print(labelled.summary)
    print(f"Wrote {target.path}.")


def main(argv: Sequence[str]) -> None:
    args, source, target = parse_arguments((LabelArguments, InputArguments, OutputArguments), argv, __doc__)
    run_on_all_processes(lambda: label(args, source, target), load_frozen_encoder)


if __name__ == "__main__":
    cli.run(main)
