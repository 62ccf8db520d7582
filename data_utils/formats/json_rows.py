"""The objects of a JSON Lines file, or of a JSON array."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ..errors import DataError
from . import limits
from .cells import WrittenFloat
from .text_files import Opener

_HALF_CHARACTER = re.compile(r"[\ud800-\udfff]")  # what is left of an emoji where a text was cut; tokenizers refuse it


def _too_deep(value: Any) -> bool:
    level = [value]
    for _ in range(limits.DEEPEST_JSON):
        children = (one for part in level for one in (part.values() if isinstance(part, dict) else part))
        if not (level := [one for one in children if isinstance(one, list | dict)]):
            return False
    return True


def _parse(text: str, where: str) -> Any:
    try:
        value = json.loads(text, parse_float=WrittenFloat)
        if not (isinstance(value, list | dict) and _too_deep(value)):
            return value
    except ValueError as error:
        raise DataError(f"{where} is not JSON: {error}. JSON Lines has one object on each line.") from error
    except RecursionError:
        pass
    raise DataError(f"{where} is nested deeper than the limit of {limits.DEEPEST_JSON}. Flatten it.")


def json_objects(open_text: Opener, path: Path) -> Iterator[tuple[int, dict[str, Any]]]:
    """Each with its line, or its place in the array. An array is read whole."""
    with open_text() as file:
        is_array = file.read(1000).lstrip().startswith("[")
    with open_text() as file:
        if not is_array:
            rows: Any = (
                (line, _parse(text, f"{path}, line {line}")) for line, text in enumerate(file, 1) if text.strip()
            )
        elif len(whole := file.read(limits.LARGEST_JSON_ARRAY + 1)) <= limits.LARGEST_JSON_ARRAY:
            rows = enumerate(_parse(whole, str(path)), 1)
        else:
            raise DataError(
                f"{path} is an array over the limit of {limits.LARGEST_JSON_ARRAY // 10**6} MB. Use JSON Lines."
            )
        for line, row in rows:
            if not isinstance(row, dict):
                raise DataError(
                    f"{path}, {'item' if is_array else 'line'} {line} is not a JSON object with named fields."
                )
            yield (
                line,
                {
                    name: _HALF_CHARACTER.sub("\ufffd", one) if isinstance(one, str) else one
                    for name, one in row.items()
                },
            )
