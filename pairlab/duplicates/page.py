"""Show the groups on a self-contained HTML page, with the words marked in which their records differ."""

from collections.abc import Sequence
from importlib.resources import files
from typing import NamedTuple

import regex
from jinja2 import Environment, StrictUndefined

from pairlab.duplicates.finding import Found, Group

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


class Piece(NamedTuple):
    """A word, or what stands between two. A word is marked unless all records of its group have it in that field."""

    text: str
    marked: bool


def _marked(texts: Sequence[str]) -> list[list[Piece]]:
    """Split the texts that a group's records have in one field."""
    split = [_pieces(text) for text in texts]
    shared = set.intersection(*(set(map(str.casefold, pieces[1::2])) for pieces in split))
    marked = []
    for pieces in split:
        own = []
        for place, piece in enumerate(pieces):
            is_word = place % 2 == 1
            own.append(Piece(piece, is_word and piece.casefold() not in shared))
        marked.append(own)
    return marked


def _shown_records(found: Found, group: Group) -> list[tuple[str, tuple[list[Piece], ...]]]:
    """List the id and the marked fields of a group's first records, beginning with its representative."""
    rows = sorted(group.rows, key=lambda row: row != group.representative)[:MOST_RECORDS]
    records = [found.queries.all[row] for row in rows]
    texts_by_field = zip(*(record.fields for record in records), strict=True)
    fields_by_record = zip(*map(_marked, texts_by_field), strict=True)
    return [(record.id, fields) for record, fields in zip(records, fields_by_record, strict=True)]


def as_page(found: Found, source: str, summary: str) -> str:
    """Return the page for the groups of one table, the surest first."""
    numbered = sorted(enumerate(found.groups, 1), key=lambda item: -item[1].confidence)
    groups = []
    for number, group in numbered[:MOST_GROUPS]:
        records = _shown_records(found, group)
        groups.append({"number": number, "size": len(group.rows), "confidence": group.confidence, "records": records})
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    template = environment.from_string(files(__package__).joinpath("page.html").read_text("utf-8"))
    return template.render(source=source, summary=summary.splitlines(), groups=groups, total=len(found.groups))
