"""The page of `pairlab mine --review`."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from data_utils.inputs import InputArguments, OutputArguments
from pairlab.duplicates.grouping import Link
from pairlab.duplicates.mining import Miner
from pairlab.duplicates.outputs import choose_files
from pairlab.duplicates.page_verdicts import VERDICTS, Entry, count_moved, page_sheet, verdict_entry
from pairlab.duplicates.sheets import Sheet
from pairlab.errors import UsageError
from pairlab.journal import Journal
from pairlab.serving.review.pair_fit import PairFit, key_of, preview
from pairlab.serving.review.running import review
from pairlab.serving.review.work import QUEUE, SKIP, Answer, Card, Item, Standing

GROUPED = "Grouped"  # the list of the rows that are in a group, or have a match


class Basis(NamedTuple):
    """A `fit`, the `sheets` that it has read, and the number of the journal's entries that had been `moved` there."""

    fit: PairFit
    sheets: list[Sheet]
    moved: int


def _with_page(sheets: list[Sheet], entries: Sequence[Entry]) -> list[Sheet]:
    return [*sheets, page_sheet(entries, sheets)]


class PairWork:
    """Shows the last run of mining, with the verdicts as they are now. See `Work`."""

    basis: Basis  # the one that is shown

    def __init__(self, miner: Miner, source: InputArguments, target: OutputArguments) -> None:
        self.miner, self.source, self.target = miner, source, target
        self.output = target.path
        self.title = f"Duplicates in {Path(str(source.input_file)).name}"
        self.journal = Journal(self.output)
        self.fitted: list[Basis] = []
        self.seen = 0
        self.verdicts: dict[str, str] = {}  # yes, no, or a question mark

    def watched_files(self) -> list[Path]:
        given = self.miner.inputs.args.verdicts_file
        sheets = [*sorted(self.output.parent.glob("*_review*")), *([Path(given).expanduser()] if given else [])]
        return [self.journal.path, *sheets]

    def refit(self) -> None:
        journal, inputs = Journal(self.output), self.miner.inputs
        moved, sheets = count_moved(journal), choose_files(inputs, self.source, self.target).sheets
        found, read = self.miner.mine(_with_page(sheets, journal.entries[moved:]), keep=False)
        self.fitted[:] = [Basis(PairFit(found, read, inputs.archive_name), sheets, moved)]

    def _read_verdicts(self, *further: Entry) -> dict[str, str]:
        """Read the verdicts as the command will, which refuses those that cannot all hold."""
        _, sheets, moved = self.basis
        read = self.miner.read_review(_with_page(sheets, [*self.journal.entries[moved:], *further]))
        verdicts = {}
        for pair, cells in read.carried.items():
            if verdict := cells.get("verdict"):
                verdicts[key_of(pair)] = verdict if verdict in VERDICTS else SKIP[0]
        return verdicts

    def update(self) -> None:
        newest = self.fitted.pop() if self.fitted else None
        self.journal.update()
        if newest or self.seen != len(self.journal.entries):
            self.basis, self.seen = newest or self.basis, len(self.journal.entries)
            self.verdicts = self._read_verdicts()

    def lists(self) -> dict[str, list[str]]:
        fit = self.basis.fit
        return {
            QUEUE: [key for key in fit.asked if key not in self.verdicts],
            GROUPED: list(fit.grouped),
            "Skipped": [key for key, verdict in self.verdicts.items() if verdict not in VERDICTS],
            "Answered": [key for key, verdict in reversed(self.verdicts.items()) if verdict in VERDICTS],
        }

    def _rows(self, key: str) -> Link:
        pair = self.basis.fit.pair(key)
        assert pair
        return pair

    def item(self, key: str, name: str) -> Item:
        fit, verdict = self.basis.fit, self.verdicts.get(key, "")
        if name == GROUPED:
            heading, record = fit.grouped[key]
            return Item(key, preview(record), verdict, heading)
        return Item(key, "\n".join(map(preview, fit.records(self._rows(key)))), verdict)

    def card(self, key: str) -> Card | None:
        fit, verdict = self.basis.fit, self.verdicts.get(key)
        pair = fit.pair(key)
        if pair is None or key != key_of(pair):
            return None
        first, second = fit.records(pair)
        fields, notes = fit.compare(pair, self.miner.inputs.field_names)
        question = f"Are {first.id} and {second.id} duplicates?"
        return Card(key, question, list(VERDICTS), [verdict] if verdict else None, notes, fields=fields)

    def standing(self) -> Standing:
        counts = Counter(self.verdicts.values())
        sentences = [self.basis.fit.outcome]
        if self.basis.fit.found.is_within:
            sentences.append("To split a group, open one of its rows under Grouped, and say no.")
        if self.basis.fit.found.decider.band is None:
            sentences.append("The numbers show what speaks for a duplicate (+) and against (-), in log odds.")
        return Standing(sentences, [(verdict, counts[verdict]) for verdict in VERDICTS])

    def save(self, key: str, answer: Answer | None) -> None:
        if answer not in (None, SKIP, ["yes"], ["no"]):
            raise UsageError("A verdict is yes or no.")
        records = self.basis.fit.records(self._rows(key))
        entry = verdict_entry(records, answer[0] if answer else "", self.verdicts.get(key, ""))
        self._read_verdicts(entry)
        self.journal.add([entry])


def review_pairs(miner: Miner, source: InputArguments, target: OutputArguments) -> None:
    """Let the user judge pairs on the page. `gather_files` then puts their verdicts into a review sheet."""
    review(PairWork(miner, source, target))
