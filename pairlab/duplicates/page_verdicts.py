"""Make a review sheet of the verdicts from the review page.

They wait in the journal until the next run writes its files, which puts them into a sheet of their own first.
"""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from data_utils.formats.writers import Output
from pairlab.duplicates.records import Record
from pairlab.duplicates.sheets import EARLIER, EARLIER_ANSWERS, REVIEW_COLUMNS, Line, Mention, Sheet
from pairlab.duplicates.verdicts import LONGEST_TEXT
from pairlab.journal import Journal, Overtaken

Entry = Mapping[str, Any]

SOURCE = "the page"
VERDICTS = {"yes": True, "no": False}


def verdict_entry(records: Sequence[Record], verdict: str, earlier: str) -> Entry:
    """Make the journal's entry for a change from one verdict to another. Each is `yes`, `no`, `?` or empty."""
    pair = [Mention(record.id, record.text[:LONGEST_TEXT]) for record in records]
    return {"pair": pair, "verdict": verdict, "earlier": earlier}


def count_moved(journal: Journal) -> int:
    """Count the entries at the start of the journal that a sheet has taken over."""
    return max((entry.get("moved", 0) for entry in journal.entries), default=0)


def page_sheet(entries: Sequence[Entry], earlier_sheets: Sequence[Sheet]) -> Sheet:
    """Make the sheet that follows the earlier ones, with the last word on each pair. It has no lines if none is new."""
    changes: dict[tuple[Mention, Mention], tuple[str, str]] = {}
    for entry in entries:
        if "pair" in entry:
            first, second = map(Mention._make, entry["pair"])
            earlier, _ = changes.get((first, second), (entry["earlier"], ""))
            changes[first, second] = earlier, entry["verdict"]
    lines = []
    for pair, (earlier, verdict) in changes.items():
        if verdict != earlier:
            typed = {"verdict": verdict} if verdict else {}
            lines.append(Line(SOURCE, pair, VERDICTS.get(verdict), VERDICTS.get(earlier), typed, is_ours=True))
    filled = [sheet for sheet in earlier_sheets if sheet.lines]
    if lines and filled:  # the copies of still earlier verdicts hold only in the newest sheet
        changed = {line.pair for line in lines}
        copies = [line for line in filled[-1].lines if line.same is not None and line.same == line.earlier]
        lines += [line for line in copies if line.pair not in changed]
    return Sheet(SOURCE, lines, is_given=False)


def move_to_sheet(journal: Journal, earlier_sheets: Sequence[Sheet], path: Path, escape_formulas: bool) -> bool:
    """Write the verdicts that no sheet has yet to `path`, and note that in the journal. False if there are none."""
    count = len(journal.entries)
    lines = page_sheet(journal.entries[count_moved(journal) :], earlier_sheets).lines
    if not lines:
        return False
    spelling = {same: cell for cell, same in EARLIER_ANSWERS.items()}
    rows = []
    for line in lines:
        first, second = line.pair
        rows.append([first.id, second.id, first.text, second.text, line.typed.get("verdict"), spelling[line.earlier]])
    Output(path, None, {**REVIEW_COLUMNS, EARLIER: str}, escape_formulas).write(rows)
    while count_moved(journal) < count:
        journal.update()
        with suppress(Overtaken):
            journal.add([{"moved": count}])
    return True
