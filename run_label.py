"""Label a whole sheet from the rows that you have labelled, and say which rows to label or check next.

examples:
  pairlab label --input_file reviews.xlsx --output_file labelled.xlsx
  pairlab label --input_file tickets.csv --output_file labelled.csv --classes delivery billing login
"""

from collections.abc import Sequence

from data_utils.formats.writers import Output
from data_utils.inputs import InputArguments, OutputArguments
from pairlab import cli
from pairlab.labelling.answers import label_sheet
from pairlab.labelling.arguments import LabelArguments
from pairlab.labelling.sheet import read_sheet, refuse_losing_labels
from pairlab.parsing import parse_arguments


def main(argv: Sequence[str]) -> None:
    args, source, target = parse_arguments((LabelArguments, InputArguments, OutputArguments), argv, __doc__)
    sheet = read_sheet(source, args)
    Output(target.path).check([source.input_file], sheet.cells)
    refuse_losing_labels(target.path, sheet, args)
    labelled = label_sheet(sheet, args)
    Output(target.path, sheet.table, labelled.added, target.escape_formulas).write(labelled.rows)
    print(labelled.summary)
    print(f"Wrote {target.path}.")


if __name__ == "__main__":
    cli.run(main)
