"""`pairlab label` as a function."""

from typing import Any

import pandas as pd

from data_utils.formats.writers import Output
from data_utils.inputs import OutputArguments
from pairlab.errors import UsageError
from pairlab.labelling.answers import label_sheet, labelled_frame
from pairlab.labelling.arguments import LabelArguments
from pairlab.labelling.output import read_for_output
from pairlab.labelling.sheet import read_sheet
from pairlab.parsing import parse_table_keywords


def label(table: Any, **flags: Any) -> pd.DataFrame:
    """Label every row of a table from those that have a label, as `pairlab label` does.

        labelled = pairlab.label(reviews)
        print(labelled.attrs["summary"])
        labelled.nsmallest(20, "label_next")  # the rows to label next

    Args:
        table: Texts, some with labels: a path, a DataFrame, a `datasets.Dataset` or a list of dicts.
        **flags: The command's flags, such as `label_column="topic"` or `output_dir="out/model"`. With
            `output_file` the rows are also written, and then `review=True` opens the page until you finish there.

    Returns:
        A new DataFrame with the table's rows and the command's columns. `attrs["summary"]` is what the command prints.
    """
    source, args, target = parse_table_keywords([LabelArguments, OutputArguments], table, flags)
    if args.review:
        if not target.output_file:
            raise UsageError("review=True needs an output_file, beside which your answers are kept.")
        from pairlab.serving.review.labels import review_labels  # needs an extra

        review_labels(source, args, target.path)
    sheet = read_for_output(source, args, target.path) if target.output_file else read_sheet(source, args)
    labelled = label_sheet(sheet, args)
    if target.output_file:
        Output(target.path, sheet.table, labelled.added, target.escape_formulas, sheet.made_from).write(labelled.rows)
    return labelled_frame(table, sheet, labelled)
