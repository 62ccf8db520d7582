"""`pairlab label` as a function."""

from typing import Any

import pandas as pd

from pairlab.labelling.answers import label_table
from pairlab.labelling.arguments import LabelArguments
from pairlab.parsing import parse_table_keywords


def label(table: Any, **flags: Any) -> pd.DataFrame:
    """Label every row of a table from those that have a label, as `pairlab label` does.

        labelled = pairlab.label(reviews)
        print(labelled.attrs["summary"])
        labelled.nsmallest(20, "label_next")  # the rows to label next

    Args:
        table: Texts, some with labels: a path, a DataFrame, a `datasets.Dataset` or a list of dicts.
        **flags: The command's flags, such as `label_column="topic"` or `output_dir="out/model"`.

    Returns:
        A new DataFrame with the table's rows and the command's columns. `attrs["summary"]` is what the command prints.
    """
    source, args = parse_table_keywords([LabelArguments], table, flags)
    return label_table(table, source, args)
