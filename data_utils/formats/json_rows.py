"""Read the objects of a JSON Lines file or a JSON array."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ..errors import DataError
from . import limits
from .cells import WrittenFloat, replace_surrogates
from .headers import KNOWN_NAMES, name_key
from .text_files import Opener

LAYOUT_HINT = 'Write one object for each row: JSON Lines, or an array, as pandas does with orient="records".'


def _is_too_deep(value: Any) -> bool:
    level = [value]
    for _ in range(limits.DEEPEST_JSON + 1):
        containers = [item for item in level if isinstance(item, list | dict)]
        if not containers:
            return False
        level = []
        for container in containers:
            level.extend(container.values() if isinstance(container, dict) else container)
    return True


def _parse(text: str, where: str) -> Any:
    too_deep = f"{where} is nested deeper than the limit of {limits.DEEPEST_JSON}. Flatten it."
    try:
        value = json.loads(text, parse_float=WrittenFloat)
    except ValueError as error:
        raise DataError(f"{where} is not JSON: {error}. JSON Lines has one object on each line.") from error
    except RecursionError as error:
        raise DataError(too_deep) from error
    if _is_too_deep(value):
        raise DataError(too_deep)
    return value


def _array_items(open_text: Opener, path: Path) -> Iterator[tuple[int, Any]]:
    with open_text() as file:
        text = file.read(limits.LARGEST_JSON_ARRAY + 1)
    if len(text) > limits.LARGEST_JSON_ARRAY:
        megabytes = limits.LARGEST_JSON_ARRAY // 10**6
        raise DataError(f"{path} is an array over the limit of {megabytes} MB. Use JSON Lines.")
    return enumerate(_parse(text, str(path)), 1)


def _line_items(open_text: Opener, path: Path) -> Iterator[tuple[int, Any]]:
    with open_text() as file:
        for line, text in enumerate(file, 1):
            if text.strip() == "{":
                raise DataError(f"{path}, line {line} begins an object that spans several lines. {LAYOUT_HINT}")
            if text.strip():
                yield line, _parse(text, f"{path}, line {line}")


def json_objects(open_text: Opener, path: Path) -> Iterator[tuple[int, dict[str, Any]]]:
    """Yield each object with its line, or with its position in the array. An array is read into memory whole."""
    with open_text() as file:
        is_array = file.read(1000).lstrip().startswith("[")
    if is_array:
        unit, items = "item", _array_items(open_text, path)
    else:
        unit, items = "line", _line_items(open_text, path)
    for number, row in items:
        if not isinstance(row, dict):
            raise DataError(f"{path}, {unit} {number} is not a JSON object with named fields. {LAYOUT_HINT}")
        for name, value in row.items():
            if isinstance(value, str):
                row[name] = replace_surrogates(value)
        yield number, row


def _table_layout(row: dict[str, Any]) -> str | None:
    """Name the layout in which one object holds a whole table. None if it is an ordinary row."""
    for name, value in row.items():
        if isinstance(value, str) and name_key(name) in KNOWN_NAMES:
            return None
    if all(name.isdigit() for name in row):
        return 'keyed by row number (orient="index" in pandas)'
    if "columns" in row and "data" in row:
        return 'with its header and rows apart (orient="split" in pandas)'
    for name, value in row.items():
        if isinstance(value, list) and value and isinstance(value[0], dict):
            return f"with its rows under {name!r}"
    if all(isinstance(value, list | dict) for value in row.values()):
        return 'keyed by column or by id (orient="columns", the default of pandas)'
    return None


def json_columns(open_text: Opener, path: Path) -> list[str]:
    """Return the names of all fields, in order of appearance.

    Raises:
        DataError: If there are none, or too many, or the file is one object that holds a whole table.
    """
    columns = limits.collect_columns(path, json_objects(open_text, path))
    if not columns:
        raise DataError(f"{path} is empty. It needs at least one object with fields.")
    objects = json_objects(open_text, path)
    layout = _table_layout(next(objects)[1])
    if layout and next(objects, None) is None:
        raise DataError(f"{path} holds a table in one JSON object, {layout}. {LAYOUT_HINT}")
    return columns
