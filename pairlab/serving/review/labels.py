"""The page of `pairlab label --review`."""

from bisect import bisect_right
from collections import Counter
from pathlib import Path

from data_utils.doubtful_labels import is_placeholder
from data_utils.inputs import InputArguments
from data_utils.labels import class_names, label_key
from data_utils.tags import join_tags, split_tags
from pairlab.errors import UsageError
from pairlab.journal import Journal
from pairlab.labelling.answers import check_model_folder
from pairlab.labelling.arguments import LabelArguments
from pairlab.labelling.output import read_for_output
from pairlab.labelling.page_answers import SKIPPED, PageAnswer, placed, read_answers
from pairlab.labelling.summary import describe_waiting
from pairlab.serving.review.label_fit import LOOKS, Claims, LabelFit, fit_sheet
from pairlab.serving.review.running import review
from pairlab.serving.review.work import PREVIEW, QUEUE, SKIP, Answer, Card, Item, Standing

NUMBER_KEYS = 9
LONGEST_NAME = 200


class LabelWork:
    """Shows the last fit, with the answers that have been given since it began. See `Work`."""

    fit: LabelFit  # the one that is shown

    def __init__(self, source: InputArguments, args: LabelArguments, output: Path) -> None:
        self.source, self.args, self.output = source, args, output
        self.input = Path(str(source.input_file)).expanduser()
        self.title = f"Label {self.input.name}"
        self.journal = Journal(output)
        self.claims = Claims()
        self.fitted: list[tuple[LabelFit, int]] = []  # each with the number of the journal's entries that it has seen
        self.seen = 0
        self.labels: dict[str, str] = {}  # of the rows that are labelled or skipped
        self.latest: dict[str, PageAnswer] = {}  # each row's last answer, the newest at the end
        self.kept: set[str] = set()  # the rows whose label has been given again

    def watched_files(self) -> list[Path]:
        return [self.input, self.output, self.journal.path]

    def refit(self) -> None:
        seen = len(Journal(self.output).entries)
        fit = fit_sheet(read_for_output(self.source, self.args, self.output), self.args, self.claims)
        self.claims = fit.claims
        self.fitted[:] = [(fit, seen)]

    def _note(self, answer: PageAnswer) -> None:
        before = self.latest.pop(answer.key, None)
        self.kept.discard(answer.key)
        if answer.label == (before.label if before else answer.found.label):
            self.kept.add(answer.key)
        if answer.key in self.fit.rows:
            self.latest[answer.key] = answer

    def _show(self, fit: LabelFit, seen: int) -> None:
        self.fit, self.seen, self.labels, self.latest = fit, seen, {}, {}
        for key, row in fit.rows.items():
            if fit.sheet.labels[row] or row in fit.sheet.doubts:
                self.labels[key] = fit.sheet.labels[row] or SKIPPED
        for answer in placed(read_answers(self.journal)[:seen], fit.sheet.row_names):
            self._note(answer)

    def update(self) -> None:
        newest = self.fitted.pop() if self.fitted else None
        self.journal.update()
        if newest:
            self._show(*newest)
        for answer in placed(read_answers(self.journal, self.seen), self.fit.sheet.row_names):
            self._note(answer)
            self.labels.pop(answer.key, None)
            if answer.label and answer.key in self.fit.rows:
                self.labels[answer.key] = answer.label
        self.seen = len(self.journal.entries)

    def _names(self, label: str) -> Answer:
        return split_tags(label) if self.fit.sheet.tags else [label]

    def _class_counts(self) -> dict[str, int]:
        """Count the rows of each class. The order is alphabetical, and says nothing about any row."""
        names = [*self.fit.sheet.tag_columns, *self.args.described_classes]
        counts: Counter[str] = Counter()
        for label, count in Counter(self.labels.values()).items():
            for name in self._names(label) if label != SKIPPED else ():
                names.append(name)
                counts[label_key(name)] += count
        return {name: counts[label_key(name)] for name in class_names(names)}

    def _unanswered(self, keys: list[str]) -> list[str]:
        return [key for key in keys if key not in self.labels]

    def _is_audit(self, key: str) -> bool:
        return key in self.fit.audit or (key in self.latest and self.latest[key].audit)

    def _queue(self) -> list[str]:
        """List the open rows. The first is an audit row every second time, whatever the answers were."""
        drawn, telling = self._unanswered(self.fit.drawn), self._unanswered(self.fit.telling)
        last = next(reversed(self.latest.values()), None)
        is_audits_turn = last is not None and last.audit != bool(last.label)  # taking one back returns its turn
        return drawn + telling if is_audits_turn else telling + drawn

    def lists(self) -> dict[str, list[str]]:
        skipped = [key for key, label in self.labels.items() if label == SKIPPED]
        return {
            QUEUE: self._queue(),
            "Suspect": [key for key in self.fit.suspect if key not in self.kept and self._is_as_fitted(key)],
            "Unfamiliar": self._unanswered(self.fit.unfamiliar),
            "Skipped": skipped + self._unanswered(self.fit.passed_over),
            "Answered": [key for key in reversed(self.latest) if self.labels.get(key, SKIPPED) != SKIPPED],
        }

    def _is_as_fitted(self, key: str) -> bool:
        return self.labels.get(key) == self.fit.sheet.labels[self.fit.rows[key]]

    def item(self, key: str, name: str) -> Item:
        label = self.labels.get(key, SKIPPED)
        text = " ".join(self.fit.sheet.texts[self.fit.rows[key]][:PREVIEW].split())
        note = "" if label == SKIPPED else "; ".join(self._names(label))
        if label == SKIPPED and self._is_audit(key):
            note = "audit row"
        return Item(key, text, note)

    def _add_suggestion(self, card: Card) -> None:
        if topic := self.fit.topics.get(card.key):
            card.notes.append(f"Topic {topic}")
        record = self.fit.records.get(card.key)
        if record is None:
            return
        chances = {label_key(name): chance for name, chance in record["probabilities"].items()}
        card.chances = {name: chances[label_key(name)] for name in card.choices if label_key(name) in chances}
        if len(card.choices) > NUMBER_KEYS:  # with fewer, each class keeps its key from row to row
            likeliest = sorted(card.choices, key=lambda name: -card.chances.get(name, 0))[:NUMBER_KEYS]
            card.choices = list(dict.fromkeys([*likeliest, *card.choices]))
        if card.key in self.fit.unfamiliar:
            card.notes.append("Unlike the labelled rows: it may need a new class.")
        predicted = set(map(label_key, record["prediction"] if card.several else [record["prediction"]]))
        card.suggestion = [name for name in card.choices if label_key(name) in predicted]

    def card(self, key: str) -> Card | None:
        sheet, row = self.fit.sheet, self.fit.rows.get(key)
        if row is None:
            return None
        label = self.labels.get(key)
        card = Card(
            key,
            f"Row {sheet.numbers[row]:,}",
            choices=list(self._class_counts()),
            answer=self._names(label) if label else None,
            text=sheet.texts[row],
            is_audit=self._is_audit(key),
            several=sheet.tags,
            extensible=not sheet.tag_columns,
        )
        if card.is_audit:
            card.notes.append("Audit row: drawn at random, so no suggestion. Skipped, it counts as an error.")
        else:
            self._add_suggestion(card)
        return card

    def standing(self) -> Standing:
        labelled = sum(label != SKIPPED for label in self.labels.values())
        sentences = [f"You have labelled {labelled:,} of {len(self.fit.rows):,} rows.", *self.fit.claims.sentences]
        looks = bisect_right(LOOKS, self.fit.sampled)
        if self.fit.drawn and looks < len(LOOKS):
            start = "These are worked out again" if self.fit.claims.looks else "Accuracy is first estimated"
            sentences.append(f"{start} at {LOOKS[looks]:,} audit rows. You have {self.fit.sampled:,}.")
        if self.fit.waiting:
            sentences.append(f"{describe_waiting(self.fit.waiting)} Go on with {QUEUE}.")
        return Standing(sentences, list(self._class_counts().items()))

    def _label(self, answer: Answer) -> str:
        """Check an answer, and make one cell of it. A class that is known keeps its spelling."""
        if answer == SKIP or any(map(is_placeholder, answer)):
            return SKIPPED
        sheet = self.fit.sheet
        known = {label_key(name): name for name in self._class_counts()}
        names = list(dict.fromkeys(known.get(label_key(name), " ".join(name.split())) for name in answer))
        for name in set(names) - set(known.values()):
            if sheet.tag_columns:
                raise UsageError(f"{name!r} has no column. Add one to {self.input.name}, and mark a row there.")
            if not label_key(name) or len(name) > LONGEST_NAME:
                raise UsageError(f"A name must have 1 to {LONGEST_NAME} characters.")
        if not sheet.tags and len(names) != 1:
            raise UsageError("Choose one class.")
        return join_tags(names) if sheet.tags else names[0]

    def save(self, key: str, answer: Answer | None) -> None:
        sheet, row = self.fit.sheet, self.fit.rows[key]
        _, marks, alone = sheet.row_names.names[row]
        label = "" if answer is None else self._label(answer)
        entry = PageAnswer(
            key, label, sheet.label_column, sheet.states[row], self._is_audit(key), marks=marks, alone=alone
        )
        self.journal.add([entry._asdict()])


def review_labels(source: InputArguments, args: LabelArguments, output: Path) -> None:
    """Let the user label rows on the page. `read_for_output` then gives the sheet with their answers."""
    if args.output_dir:
        check_model_folder(Path(args.output_dir).expanduser())
    review(LabelWork(source, args, output))
