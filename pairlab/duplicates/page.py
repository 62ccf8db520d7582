"""Show the groups on a self-contained HTML page: the words in which their records differ, and what decided them."""

import base64
import hashlib
from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple

import pandas as pd
from jinja2 import Environment, StrictUndefined

from pairlab.duplicates.deciding import REASONS
from pairlab.duplicates.finding import Found
from pairlab.duplicates.inputs import MiningInputs
from pairlab.duplicates.listing import list_pairs
from pairlab.duplicates.page_marks import marked_fields
from pairlab.duplicates.records import Record
from pairlab.duplicates.tables import evidence_of

MOST_GROUPS = 1000  # of each section
MOST_RECORDS = 12  # of a group
MOST_CHARACTERS = 400  # of a field
SURE = 0.8  # the least score of a group's weakest link, for it to be sure
GENERATOR = '<meta name="generator" content="pairlab mine">'


class Shown(NamedTuple):
    """A group or a pair on the page.

    Attributes:
        heading: What it is.
        records: All of them, the representative first.
        score: That of its weakest link, if it has any.
        candidate: That link's place among the candidates, or -1.
        reason: What decided it.
    """

    heading: str
    records: list[Record]
    score: float
    candidate: int
    reason: str


def _groups(found: Found, accepted: pd.DataFrame) -> list[Shown]:
    """Show each group with its weakest link: the best one of the member that is the least surely in it."""
    group_of = found.group_of_row
    weakest = {}
    linked: set[int] = set()
    for pair in accepted.itertuples():  # the surest first
        number = group_of.get(pair.row_1)
        if number and number == group_of.get(pair.row_2) and not linked >= {pair.row_1, pair.row_2}:
            linked |= {pair.row_1, pair.row_2}
            weakest[number] = (pair.score, pair.candidate, REASONS[pair.decided_by].accepted)
    shown = []
    for number, group in enumerate(found.groups, 1):
        rows = sorted(group.rows, key=lambda row: row != group.representative)
        records = [found.queries.all[row] for row in rows]
        shown.append(Shown(f"Group {number}", records, *weakest.get(number, (group.confidence, -1, ""))))
    return shown


def _pairs(found: Found, pairs: pd.DataFrame, heading: str) -> list[Shown]:
    shown = []
    for pair in pairs.itertuples():
        reason = REASONS[pair.decided_by].accepted if pair.duplicate else REASONS[pair.decided_by].rejected
        records = [found.queries.all[pair.row_1], found.archive.all[pair.row_2]]
        shown.append(Shown(heading, records, pair.score, pair.candidate, reason))
    return shown


def _section(found: Found, title: str, shown: Sequence[Shown]) -> dict[str, object]:
    entries = []
    places = pd.Series([one.candidate for one in shown[:MOST_GROUPS]], dtype=int).to_numpy()
    for one, evidence in zip(shown, evidence_of(found, places), strict=False):
        records = one.records[:MOST_RECORDS]
        by_field = marked_fields(records, found.decider.matcher.fields, MOST_CHARACTERS)
        rows = zip((record.id for record in records), zip(*by_field, strict=True), strict=True)
        entries.append(one._asdict() | {"rows": list(rows), "evidence": evidence})
    return {"title": title, "entries": entries, "total": len(shown)}


def as_page(found: Found, inputs: MiningInputs, summary: str) -> str:
    """Return the page: the doubtful groups, the sure ones, and the pairs that were nearly accepted."""
    pairs = list_pairs(found, top_k=None)
    accepted, rejected = pairs[pairs["duplicate"]], pairs[~pairs["duplicate"]]
    if found.is_within:
        what, shown = "groups", _groups(found, accepted)
        group_of = found.group_of_row
        rejected = rejected[rejected["row_1"].map(group_of) != rejected["row_2"].map(group_of)]
    else:
        what, shown = "matches", _pairs(found, accepted.drop_duplicates("row_1"), "Match")
    doubtful = [one for one in shown if one.score < SURE and one.reason != REASONS["verdict"].accepted]
    sure = [one for one in shown if not one.score < SURE or one.reason == REASONS["verdict"].accepted]
    sections = [
        _section(found, f"Doubtful {what}", sorted(doubtful, key=lambda one: one.score)),
        _section(found, f"Sure {what}", sorted(sure, key=lambda one: -one.score)),
        _section(found, "Kept apart", _pairs(found, rejected[:MOST_GROUPS], "Pair")) | {"total": len(rejected)},
    ]
    script = files(__package__).joinpath("page.js").read_text("utf-8")
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    return environment.from_string(files(__package__).joinpath("page.html").read_text("utf-8")).render(
        source=Path(inputs.rows.table.source).name,
        summary=summary.splitlines(),
        fields=inputs.field_names,
        sections=sections,
        script=script,
        script_digest=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
