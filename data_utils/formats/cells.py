"""Table cells. Every cell is a string; one that was a number, date or list keeps that value for writing back."""

import json
import re
from typing import Any

from ..errors import DataError

_SURROGATE = re.compile(r"[\ud800-\udfff]")


class Typed(str):
    """The text of a cell whose original `value` is not a string."""

    value: Any
    number_format: str | None = None  # how a workbook showed it


class FormulaError(str):
    """A workbook cell that shows an error, such as `#N/A`. It is written back, but is no text, label or id."""


class Uncomputed(str):
    """A formula whose result is not stored in its workbook. It is written back as text; `place` names its cell."""

    place: str


class WrittenFloat(float):
    """A JSON number that prints as it was written: `1.10` may be a version, and `1e5` an id."""

    def __init__(self, text: str) -> None:
        self.text = text

    def __str__(self) -> str:
        return self.text


def typed_cell(text: str, value: Any) -> Typed:
    """Make a cell that reads as `text` and is written back as `value`."""
    cell = Typed(text)
    cell.value = value
    return cell


_MISSING = typed_cell("", None)


def as_text(value: Any) -> str:
    """Convert any value to a cell. None and NaN become an empty cell; booleans, lists and dicts become JSON."""
    if isinstance(value, str):
        return value
    if value is None or value != value:
        return _MISSING
    if isinstance(value, bool | list | dict):
        return typed_cell(json.dumps(value, ensure_ascii=False, default=str), value)
    return typed_cell(str(value), value)


def value_of(cell: str) -> Any:
    """Return the value that a cell was made from."""
    if isinstance(cell, Typed):
        return cell.value
    return cell


def content_of(cell: str) -> str:
    """Return what a cell means as a text, label or id: an error in a workbook counts as empty."""
    if isinstance(cell, FormulaError):
        return ""
    if isinstance(cell, Uncomputed):
        raise DataError(
            f"{cell.place} is a formula without a stored result. Open the file in a spreadsheet program, and save it."
        )
    return cell


def replace_surrogates(text: str) -> str:
    """Replace lone surrogates, which remain where a text was cut within an emoji. Tokenizers refuse them."""
    return _SURROGATE.sub("\ufffd", str(text))
