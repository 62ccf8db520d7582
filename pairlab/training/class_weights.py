"""Turn `--class_weights` into a weight for each class."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from pairlab.errors import UsageError


def _parse_weight(entry: str, names: list[str]) -> tuple[str, float]:
    name, _, number = entry.rpartition("=")
    try:
        weight = float(number)
    except ValueError:
        weight = math.nan
    if name not in names or not 0 < weight < math.inf:
        raise UsageError(
            f"--class_weights takes balanced, or CLASS=WEIGHT with a weight above 0, not {entry!r}. "
            f"The classes are: {', '.join(names[:20])}."
        )
    return name, weight


def class_weights(
    given: list[str] | None, names: list[str] | None, train: Sequence[Mapping[str, Any]]
) -> dict[str, float] | None:
    """Return the weight of each class, scaled so that the mean over the training rows is 1.

        class_weights(["spam=5"], ["ham", "spam"], rows)

    Args:
        given: `["balanced"]`, or entries `CLASS=WEIGHT`. Other classes weigh 1.
        names: The classes, or None for scores.
        train: The training rows.
    """
    if not given or not train:
        return None
    if names is None:
        raise UsageError(
            "--class_weights needs classes, and the labels are scores. Pass --problem_type classification."
        )
    if isinstance(train[0]["label"], list):
        raise UsageError("--class_weights is not for tags, each of which gets a threshold of its own. Leave it out.")
    counts = Counter(row["label"] for row in train)
    if given == ["balanced"]:
        weights = {name: 1 / max(counts[name], 1) for name in names}
    else:
        weights = dict.fromkeys(names, 1.0)
        for entry in given:
            name, weight = _parse_weight(entry, names)
            weights[name] = weight
    mean = sum(weights[name] * count for name, count in counts.items()) / len(train)
    return {name: weight / mean for name, weight in weights.items()}
