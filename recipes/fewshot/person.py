"""A simulated person with a sheet, whose true labels they know. They leave rows that fit no class empty."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from data_utils.formats.memory import as_source
from data_utils.inputs import InputArguments
from pairlab.inference.tables import as_frame
from pairlab.labelling.answers import label_sheet
from pairlab.labelling.arguments import LabelArguments
from pairlab.labelling.findings import Findings
from pairlab.labelling.sheet import read_sheet
from pairlab.parsing import parse_arguments


def label(table: pd.DataFrame, flags: Sequence[str], seed: int) -> tuple[pd.DataFrame, Findings]:
    """Run `pairlab label` on a table, which may be its own output. Also returns what its summary is made from."""
    (args,) = parse_arguments([LabelArguments], [*flags, f"--seed={seed}"], None)
    sheet = read_sheet(InputArguments(as_source(table)), args)
    labelled = label_sheet(sheet, args)
    assert labelled.findings
    return as_frame(table.iloc[:, sheet.kept_columns], sheet.table, labelled.added, labelled.rows), labelled.findings


def with_labels(truth: pd.DataFrame, rows: Any) -> pd.DataFrame:
    """Make the sheet in which only these rows are labelled."""
    return truth[["text"]].assign(label=truth["label"].where(truth.index.isin(rows), ""))
