"""Every cell is read as text. One that was a number, date or list remembers it, so that it can be written back."""

import json
from typing import Any


class Typed(str):
    value: Any


class WrittenFloat(float):
    """A JSON number that prints as it was written: `1.10` may be a version, and `1e5` an id."""

    def __init__(self, text: str) -> None:
        self.text = text

    def __str__(self) -> str:
        return self.text


def as_text(value: Any) -> str:
    if isinstance(value, str):
        return value
    if value is None or value != value:  # NaN is how a data frame stores an empty cell
        cell, value = Typed(), None
    elif isinstance(value, bool | list | dict):
        cell = Typed(json.dumps(value, ensure_ascii=False, default=str))
    else:
        cell = Typed(value)
    cell.value = value
    return cell


def value_of(cell: str) -> Any:
    return cell.value if isinstance(cell, Typed) else cell
