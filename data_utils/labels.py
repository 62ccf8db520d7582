"""From label cells to class names or scores."""

import logging
import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence

from .errors import DataError
from .rows import Row

logger = logging.getLogger(__name__)

MOST_NUMBERED_CLASSES = 20
POSITIVE_NAMES = (
    "1",
    "yes",
    "y",
    "paraphrase",
    "duplicate",
    "equivalent",
    "entailment",
    "same",
    "match",
    "positive",
    "是",
)


def _spelling(cell: object) -> str:
    return re.sub(r"^(-?\d+)[.,]0+$", r"\1", " ".join(str(cell).split()))


def label_key(cell: object) -> str:
    """Equal for spellings of one label: `Yes` and `yes`; `1`, `1.0` and `TRUE`."""
    key = _spelling(unicodedata.normalize("NFKC", str(cell))).casefold()
    return {"true": "1", "false": "0"}.get(key, key)


def _number(cell: object) -> float | None:
    try:
        value = float(unicodedata.normalize("NFKC", str(cell)).replace(",", ".").replace("−", "-").replace("_", " "))
    except ValueError:
        return None
    return value if math.isfinite(value) else None


def look_like_scores(cells: Iterable[object]) -> bool:
    """Numbers are scores if any has a fraction or there are many; a few stray words do not make them classes."""
    numbers = [_number(cell) for cell in set(cells)]
    found = [number for number in numbers if number is not None]
    graded = len(found) > MOST_NUMBERED_CLASSES or any(not number.is_integer() for number in found)
    return graded and len(found) > len(numbers) / 2


def class_names(cells: Iterable[object]) -> list[str]:
    """The commonest spelling of each class; numbers in numeric order, then names in alphabetical order."""
    names: dict[str, str] = {}
    for cell, _ in Counter(cells).most_common():
        names.setdefault(label_key(cell), _spelling(cell))
    return [names[key] for key in sorted(names, key=lambda key: (_number(key) is None, _number(key) or 0, key))]


def usual_positive(names: Sequence[str]) -> str | None:
    """Of two classes, the one whose name marks it as the positive one."""
    if len(names) != 2:
        return None
    for name, other in (names, names[::-1]):
        if re.fullmatch(rf"(not|non|no|不)[ _-]?{re.escape(label_key(name))}", label_key(other)):
            return name
    found = [name for name in names if label_key(name) in POSITIVE_NAMES]
    return found[0] if len(found) == 1 else None


def choose_positive(names: Sequence[str], given: str | None) -> str | None:
    """The class whose precision, recall and F1 stand for a task with two classes."""
    if given is None:
        return usual_positive(names)
    for name in names:
        if len(names) <= 2 and label_key(name) == label_key(given):
            return name
    raise DataError(f"--positive_label must be one of two classes, and the classes are: {', '.join(names[:20])}.")


def apply_labels(rows: Iterable[Row], names: Sequence[str] | None, source: str, numbered: bool = False) -> None:
    """Replace each label cell by its class name, or by its score if `names` is None.

    With `numbered`, a cell may also give a class by its place in `names`.
    """
    known = {label_key(name): name for name in names or ()}
    if numbered:
        known |= {str(index): name for index, name in enumerate(names or ())}
    for row in rows:
        if (cell := row["label"]) is None:
            continue
        row["label"] = _number(cell) if names is None else known.get(label_key(cell))
        if row["label"] is None:
            expected = "a number" if names is None else f"one of the classes ({', '.join(names[:20])})"
            raise DataError(f"{source}, line {row['line']}: the label {cell!r} is not {expected}. Correct or empty it.")
