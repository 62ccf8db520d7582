"""What the page shows, and what each kind of work has to provide for it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, Protocol

Answer = list[str]  # a class, any number of tags, or a verdict
SKIP: Answer = ["?"]
QUEUE = "Next"  # the list that the page works through
PREVIEW = 200  # characters of a text in a list


class Field(NamedTuple):
    """A field of two records. Each side is a list of pieces, of which every second one differs from the other side."""

    name: str
    first: list[str]
    second: list[str]
    note: str


@dataclass
class Card:
    """One question.

    Attributes:
        key: Names it in an answer.
        heading: Where it is from.
        choices: The classes, tags or verdicts, in the order of their keys.
        answer: The answer that it has, if any.
        notes: What else to know about it.
        text: A row's text.
        fields: The fields of two records.
        suggestion: The model's answer, unless that must not be shown.
        chances: The model's probability of each choice, likewise.
        is_audit: True if it was drawn at random.
        several: True if any number of choices may be taken.
        extensible: True if a new choice may be typed.
    """

    key: str
    heading: str
    choices: list[str]
    answer: Answer | None
    notes: list[str] = field(default_factory=list)
    text: str = ""
    fields: list[Field] = field(default_factory=list)
    suggestion: Answer | None = None
    chances: dict[str, float] = field(default_factory=dict)
    is_audit: bool = False
    several: bool = False
    extensible: bool = False


class Item(NamedTuple):
    """A line of a list, which opens the card `key`. Lines that follow each other in one `group` are shown together."""

    key: str
    text: str
    note: str = ""
    group: str = ""


class Standing(NamedTuple):
    """How far the work is: some sentences, and a table of counts."""

    sentences: list[str]
    counts: list[tuple[str, int]]


class Work(Protocol):
    """Labelling a sheet, or judging pairs. `refit` runs in the main thread, and all else in that of the server."""

    title: str
    output: Path

    def watched_files(self) -> Sequence[Path]:
        """List the files whose change calls for a refit, the journal among them."""

    def refit(self) -> None:
        """Read the files and fit the model again, and then show the result in place of the one before."""

    def update(self) -> None:
        """Take in the last refit and the newest answers. Each request begins with this."""

    def lists(self) -> dict[str, list[str]]:
        """Map each list's name to its keys. The first is `QUEUE`."""

    def item(self, key: str, name: str) -> Item:
        """Sum up a card for the list of this `name`."""

    def card(self, key: str) -> Card | None:
        """Return a card, or None if there is no such key."""

    def standing(self) -> Standing:
        """Say how far the work is."""

    def save(self, key: str, answer: Answer | None) -> None:
        """Write the answer to a card to disk. None takes an answer back."""
