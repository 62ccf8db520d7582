"""Sheets whose words give away their class."""

from tests.helpers import table, write_csv

WORDS = {"food": "tasty soup", "room": "clean bed", "staff": "kind waiter"}


def write_sheet(path, rows=48, labelled=12):
    classes = list(WORDS) * (rows // 3)
    lines = [(f"{WORDS[name]} number {number}", name * (number < labelled)) for number, name in enumerate(classes)]
    return write_csv(path, [("text", "label"), *lines])


def truth(text):
    return next(name for name, words in WORDS.items() if words in text)


def labels(path):
    """Map the text of each row that has something in the user's column to that."""
    return {row["text"]: row["label"] for row in table(path) if row["label"]}


def type_into(path, typed):
    """Change the user's column of a CSV file, and turn the order of its rows round."""
    rows = [row | {"label": typed.get(row["text"], row["label"])} for row in reversed(table(path))]
    write_csv(path, [list(rows[0]), *(row.values() for row in rows)])
