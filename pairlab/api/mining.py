"""`pairlab mine` as a function."""

from typing import Any

from data_utils.inputs import OutputArguments
from pairlab.duplicates import tables
from pairlab.duplicates.arguments import DuplicateSettings, MineArguments
from pairlab.duplicates.inputs import read_inputs
from pairlab.duplicates.mining import Miner
from pairlab.duplicates.outputs import check_unique_file, gather_files, write_files, write_unique_file
from pairlab.duplicates.sheets import read_sheets
from pairlab.errors import UsageError
from pairlab.inference.tables import as_frame
from pairlab.parsing import parse_table_keywords


def mine(table: Any, return_pairs: bool = False, **flags: Any) -> Any:
    """Find the duplicates among the rows of a table, as `pairlab mine` does.

        groups = pairlab.mine(tickets, text_columns=["title", "body"])
        groups, pairs = pairlab.mine(tickets, top_k=5, return_pairs=True)

    Args:
        table: A path, a DataFrame, a `datasets.Dataset`, a list of dicts or a list of strings.
        return_pairs: Also return the content of the command's pairs file.
        **flags: The command's flags. `against_file` and `verdicts_file` also take tables in memory. With
            `output_file` the command's files are written too, and then `review=True` opens the page until you finish.

    Returns:
        A new DataFrame with the table's rows and their groups. `attrs["summary"]` is what the command prints.
    """
    kinds = [MineArguments, DuplicateSettings, OutputArguments]
    source, args, settings, target = parse_table_keywords(kinds, table, flags)
    if args.review and not target.output_file:
        raise UsageError("review=True needs an output_file, beside which your answers are kept.")
    if args.pairs_file and not target.output_file:
        raise UsageError("pairlab.mine writes no pairs file. Pass return_pairs=True in place of pairs_file.")
    inputs = read_inputs(source, args, settings)
    miner = Miner(inputs)
    if args.review:
        from pairlab.serving.review.pairs import review_pairs  # needs an extra

        review_pairs(miner, source, target)
    if target.output_file:
        files = gather_files(inputs, source, target)
        found, review = miner.mine(files.sheets)
        write_files(files, inputs, found, review)
    else:
        check_unique_file(inputs, source)
        found, _ = miner.mine(read_sheets(args.verdicts_file))
        write_unique_file(inputs, found)
    values = tables.group_values(found)
    rows = [[*cells, *own] for cells, own in zip(inputs.rows.cells, values, strict=True)]
    frame = as_frame(table, inputs.rows.table, tables.added_columns(found), rows)
    frame.attrs["summary"] = tables.summarise(found, values, inputs.archive_name)
    if return_pairs:
        return frame, tables.pair_frame(found, settings.top_k)
    return frame
