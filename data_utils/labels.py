"""Turn label cells into class names or scores."""

import logging
import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence

from .errors import DataError
from .formats.escapes import unescape
from .formats.headers import name_key
from .rows import Row

logger = logging.getLogger(__name__)

MOST_NUMBERED_CLASSES = 20  # up to this many different whole numbers are always classes
CLASS_COLUMN_NAMES = ("class", "category", "类别")
SCORE_COLUMN_NAMES = ("score", "similarity", "relatedness", "rating")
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

_ZERO_FRACTION = re.compile(r"^(-?\d+)(?:\.0+|,(?!000$)0+)$")  # 1.0 and 1,0, but not 1,000
_THOUSANDS = {
    ",": re.compile(r"[-+−]?[1-9]\d{0,2}(,\d{3})+(\.\d+)?"),
    ".": re.compile(r"[-+−]?[1-9]\d{0,2}(\.\d{3})+(,\d+)?"),
}
_DECIMAL_COMMA = re.compile(r"[-+−]?\d*,\d+")
_LIST = re.compile(r"\[.*,.*\]", re.DOTALL)
TAG_SEPARATOR = re.compile(r"[,;|，；、]|(?<=\S)#(?=[^\W\d])")  # doccano writes a#b; C# is one name


def _normalize_spelling(cell: object) -> str:
    text = unescape(str(cell))  # our CSV may have come here by way of a DataFrame
    return _ZERO_FRACTION.sub(r"\1", " ".join(text.split()))


def label_key(cell: object) -> str:
    """Return a key that all spellings of a label share: `Yes` and `yes`; `1`, `1.0` and `TRUE`."""
    key = _normalize_spelling(unicodedata.normalize("NFKC", str(cell))).casefold()
    return {"true": "1", "false": "0"}.get(key, key)


def _parse_number(cell: object) -> float | None:
    text = unicodedata.normalize("NFKC", str(cell))
    text = text.replace(",", ".").replace("−", "-").replace("_", " ")  # float() would read 1_0 as 10
    try:
        value = float(text)
    except ValueError:
        return None
    return value if math.isfinite(value) else None


def _distinct_numbers(cells: Iterable[object]) -> list[float]:
    """Return the value of each different cell that is a number."""
    return [number for number in map(_parse_number, set(cells)) if number is not None]


def look_like_scores(cells: Iterable[object]) -> bool:
    """True if most different labels are numbers, and either one has a fraction or there are many."""
    distinct = set(cells)
    numbers = _distinct_numbers(distinct)
    if 2 * len(numbers) <= len(distinct):
        return False
    return len(numbers) > MOST_NUMBERED_CLASSES or not all(map(float.is_integer, numbers))


def infer_problem_type(cells: Sequence[object], column: str, texts: int, source: str) -> str:
    """Decide between `classification` and `regression`.

    Args:
        cells: The labels.
        column: The name of their column.
        texts: The number of texts in a row. Pairs are often scored, and single texts are usually classified.
        source: The file, for messages.

    Raises:
        DataError: If the labels of single texts are whole numbers that seldom repeat.
    """
    if not look_like_scores(cells):
        return "classification"
    is_class_column = name_key(column) in CLASS_COLUMN_NAMES
    numbers = _distinct_numbers(cells)
    may_be_codes = texts == 1 and all(map(float.is_integer, numbers)) and name_key(column) not in SCORE_COLUMN_NAMES
    if not is_class_column and not may_be_codes:
        logger.info("Reading the labels as scores. If they are classes, pass --problem_type classification.")
        return "regression"
    if not is_class_column and 2 * len(numbers) > len(cells):
        raise DataError(
            f"{source}: {column!r} has {len(numbers)} different whole numbers in {len(cells)} rows, which may be "
            "class codes or scores. Pass --problem_type classification or --problem_type regression."
        )
    logger.info(f"Reading the numbers in {column!r} as classes. If they are scores, pass --problem_type regression.")
    return "classification"


def _find_numbered_tags(labels: Sequence[str]) -> str | None:
    """Find a label such as `1,3` that lists class numbers, and is not a score with a decimal comma."""
    combinations = [label for label in labels if "," in label]
    for label in combinations:
        if label.count(",") > 1 and not _THOUSANDS[","].fullmatch(label):
            return label
    if all(label.endswith(",5") for label in combinations):  # half points
        return None
    alone = set(labels)
    for label in combinations:
        parts = label.split(",")
        if len(set(parts)) < len(parts) or not alone.issuperset(parts):
            return None
    return combinations[0]


def find_tags(labels: Sequence[str]) -> str | None:
    """Find a label that is a list, or that joins parts which each occur in other labels too."""
    if all(re.fullmatch(r"\d+(,\d+)*", label) for label in labels):
        return _find_numbered_tags(labels)
    parts = {}
    occurrences: Counter[str] = Counter()
    for label in labels:
        parts[label] = {label_key(part) for part in TAG_SEPARATOR.split(label) if part.strip()}
    for combination in set(map(frozenset, parts.values())):
        occurrences.update(combination)
    for label in labels:
        if _LIST.fullmatch(label):
            return label
        is_combination = len(parts[label]) > 1 and _parse_number(label) is None
        if is_combination and all(occurrences[part] > 1 for part in parts[label]):
            return label
    return None


def check_single_labels(rows: Sequence[Row], source: str) -> None:
    """Refuse labels that hold several tags each."""
    first_lines: dict[str, int] = {}
    for row in rows:
        if row["label"] is not None:
            first_lines.setdefault(str(row["label"]), row["line"])
    label = find_tags(list(first_lines))
    if label is None:
        return
    remedy = "pass --problem_type classification to make each combination a class"
    if _parse_number(label) is not None:
        remedy += ", or --problem_type regression if they are scores"
    raise DataError(
        f"{source}, line {first_lines[label]}: the label {label[:60]!r} looks like several tags. For single texts, "
        f"pass --problem_type multi_label_classification. Or give each row one label, or {remedy}."
    )


def check_thousands(rows: Sequence[Row], source: str) -> None:
    """Refuse a label such as `1,000` unless other labels show that the comma is decimal; then refuse `1.000`."""
    labels = {str(row["label"]) for row in rows if row["label"] is not None}
    numeric = [label for label in labels if re.fullmatch(r"[-+−]?[\d.,]+", label)]
    if 2 * len(numeric) <= len(labels):
        return
    has_decimal_comma = any(
        _DECIMAL_COMMA.fullmatch(label) and not _THOUSANDS[","].fullmatch(label) for label in numeric
    )
    thousands = _THOUSANDS["." if has_decimal_comma else ","]
    for row in rows:
        if thousands.fullmatch(str(row["label"])):
            raise DataError(
                f"{source}, line {row['line']}: the label {row['label']!r} may have a thousands separator or a "
                "decimal one. Name the decimal one with --decimal_separator point or --decimal_separator comma."
            )


def remove_thousands_separators(rows: Iterable[Row], decimal_separator: str) -> None:
    """Rewrite numeric labels without thousands separators and with a decimal point.

    Args:
        rows: The rows, which are changed in place.
        decimal_separator: `point` or `comma`.
    """
    separator = "," if decimal_separator == "point" else "."
    for row in rows:
        label = row["label"]
        if not isinstance(label, str):
            continue
        if _THOUSANDS[separator].fullmatch(label):
            label = label.replace(separator, "")
        if decimal_separator == "comma" and _DECIMAL_COMMA.fullmatch(label):
            label = label.replace(",", ".")
        row["label"] = label


def _class_order(key: str) -> tuple[bool, float, str]:
    number = _parse_number(key)
    return number is None, number or 0, key


def class_names(cells: Iterable[object]) -> list[str]:
    """Return the commonest spelling of each class: numbers in numeric order, then names in alphabetical order."""
    names: dict[str, str] = {}
    for cell, _ in Counter(cells).most_common():
        names.setdefault(label_key(cell), _normalize_spelling(cell))
    return [names[key] for key in sorted(names, key=_class_order)]


def usual_positive(names: Sequence[str]) -> str | None:
    """Return the one of two classes whose name marks it as positive, or None."""
    if len(names) != 2:
        return None
    for name, other in (names, names[::-1]):
        if re.fullmatch(rf"(not|non|no|不)[ _-]?{re.escape(label_key(name))}", label_key(other)):
            return name
    found = [name for name in names if label_key(name) in POSITIVE_NAMES]
    return found[0] if len(found) == 1 else None


def choose_positive(names: Sequence[str], given: str | None) -> str | None:
    """Choose the class whose precision, recall and F1 are reported for a task with two classes."""
    if given is None:
        return usual_positive(names)
    for name in names:
        if len(names) <= 2 and label_key(name) == label_key(given):
            return name
    raise DataError(f"--positive_label must be one of two classes, and the classes are: {', '.join(names[:20])}.")


def apply_labels(rows: Iterable[Row], names: Sequence[str] | None, source: str, numbered: bool = False) -> None:
    """Replace each label cell by its class name or its score.

    Args:
        rows: The rows, which are changed in place.
        names: The classes, or None for scores.
        source: The file, for messages.
        numbered: Also accept a class by its index in `names`.
    """
    classes = {label_key(name): name for name in names or ()}
    if numbered:
        for index, name in enumerate(names or ()):
            classes[str(index)] = name
    for row in rows:
        cell = row["label"]
        if cell is None:
            continue
        if names is None:
            row["label"] = _parse_number(cell)
        else:
            row["label"] = classes.get(label_key(cell))
        if row["label"] is None:
            expected = "a number" if names is None else f"one of the classes ({', '.join(names[:20])})"
            raise DataError(f"{source}, line {row['line']}: the label {cell!r} is not {expected}. Correct or empty it.")
