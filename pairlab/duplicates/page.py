"""Show the groups on a self-contained HTML page, with the words marked in which their records differ."""

from collections.abc import Sequence
from importlib.resources import files
from typing import Any

import regex
from jinja2 import Environment, StrictUndefined

from pairlab.duplicates.finding import Found
from pairlab.duplicates.records import Record

MOST_GROUPS = 500
MOST_RECORDS = 12  # of a group
MOST_CHARACTERS = 400  # of a field
GENERATOR = '<meta name="generator" content="pairlab mine">'

_WORD = regex.compile(r"(?V1)(\p{Han}|[[\p{L}\p{M}\p{N}]--\p{Han}]+)")


def _pieces(text: str) -> list[str]:
    """Split the start of a text, so that every second piece is a word."""
    if len(text) > MOST_CHARACTERS:
        text = text[:MOST_CHARACTERS] + "…"
    return _WORD.split(text)


def marked_fields(records: Sequence[Record]) -> list[list[list[tuple[str, bool]]]]:
    """Split each field of each record into pieces, and mark the words that not all of the records have there."""
    fields = [[_pieces(field) for field in record.fields] for record in records]
    common = []
    for column in zip(*fields, strict=True):
        common.append(set.intersection(*({word.casefold() for word in pieces[1::2]} for pieces in column)))
    marked = []
    for own in fields:
        marked.append(
            [
                [(piece, place % 2 == 1 and piece.casefold() not in shared) for place, piece in enumerate(pieces)]
                for pieces, shared in zip(own, common, strict=True)
            ]
        )
    return marked


def as_page(found: Found, source: str, summary: str) -> str:
    """Return the page for the groups of one table, the surest first."""
    numbered = sorted(enumerate(found.groups, 1), key=lambda item: -item[1].confidence)
    groups: list[dict[str, Any]] = []
    for number, group in numbered[:MOST_GROUPS]:
        rows = sorted(group.rows, key=lambda row: row != group.representative)[:MOST_RECORDS]
        records = [found.queries.all[row] for row in rows]
        shown = zip((record.id for record in records), marked_fields(records), strict=True)
        groups.append(
            {"number": number, "size": len(group.rows), "confidence": group.confidence, "records": list(shown)}
        )
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    template = environment.from_string(files(__package__).joinpath("page.html").read_text("utf-8"))
    return template.render(source=source, summary=summary.splitlines(), groups=groups, total=len(found.groups))
