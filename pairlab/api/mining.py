"""`pairlab mine` as a function."""

from typing import Any

from pairlab.duplicates.arguments import DuplicateSettings, MineArguments
from pairlab.duplicates.mining import mine_table
from pairlab.parsing import parse_table_keywords


def mine(table: Any, return_pairs: bool = False, **flags: Any) -> Any:
    """Find the duplicates among the rows of a table, as `pairlab mine` does.

        groups = pairlab.mine(tickets, text_columns=["title", "body"])
        groups, pairs = pairlab.mine(tickets, top_k=5, return_pairs=True)

    Args:
        table: A path, a DataFrame, a `datasets.Dataset`, a list of dicts or a list of strings.
        return_pairs: Also return the content of the command's pairs file.
        **flags: The command's flags. `against_file` and `verdicts_file` also take tables in memory.

    Returns:
        A new DataFrame with the table's rows and their groups. `attrs["summary"]` is what the command prints.
    """
    source, args, settings = parse_table_keywords([MineArguments, DuplicateSettings], table, flags)
    return mine_table(table, source, args, settings, return_pairs)
