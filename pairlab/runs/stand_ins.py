"""Tell which splits of a run were a sample or a stand-in, so that its scores are not taken for official ones."""

from collections.abc import Mapping
from typing import Any

from data_utils.semrel import HUB

# The pairs in each language's official train, dev and test files. None where no count is known.
SEMREL_SIZES: dict[str, tuple[int | None, int | None, int]] = {
    "afr": (None, 375, 375),
    "amh": (992, 95, 171),
    "arb": (None, 32, 595),
    "arq": (1261, 97, 583),
    "ary": (924, 71, 426),
    "eng": (5500, 250, 2600),
    "esp": (1562, 140, 600),
    "hau": (1736, 212, 603),
    "hin": (None, 288, 968),
    "ind": (None, None, 360),
    "kin": (778, 102, 222),
    "mar": (1200, 293, 298),
    "pan": (None, None, 634),
    "tel": (1170, 130, 297),
}
SEMREL_SPLITS = {"train": 0, "validation": 1, "dev": 1, "test": 2}


def _has_semrel_size(split: str, about: Mapping[str, Any]) -> bool:
    if split not in SEMREL_SPLITS or "languages" not in about or about.get("source") == HUB:
        return True
    sizes = [SEMREL_SIZES[language][SEMREL_SPLITS[split]] for language in about["languages"]]
    known = sum(size or 0 for size in sizes)
    if None in sizes:
        return about["rows"] >= known
    return about["rows"] == known


def stand_in_splits(record: Mapping[str, Any]) -> list[str]:
    """List the splits in a run's record that were sampled, or that lack the size of the task's official ones."""
    is_semrel = str(record.get("task")).startswith("semrel-")
    splits = []
    for split, about in (record.get("data") or {}).items():
        is_official = _has_semrel_size(split, about) if is_semrel else about.get("official_size", True)
        if about.get("sampled") or not is_official:
            splits.append(split)
    return splits
