"""Split a CSV file of pairs 70 / 10 / 20 into train, dev and test, so that no text is in two of them.

Usage: split_pairs.py PAIRS.csv FOLDER. The first two columns are the texts.
"""

import csv
import random
import sys
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from scipy.cluster.hierarchy import DisjointSet

from recipes.mistakes import explained

SHARES = {"train": 0.7, "dev": 0.1, "test": 0.2}


def linked_groups(rows: Sequence[list[str]]) -> list[list[list[str]]]:
    """Group the rows that are linked by shared texts, directly or through other rows."""
    texts = DisjointSet(text for row in rows for text in row[:2])
    for row in rows:
        texts.merge(row[0], row[1])
    groups = defaultdict(list)
    for row in rows:
        groups[texts[row[0]]].append(row)
    return list(groups.values())


@explained()
def main(argv: Sequence[str]) -> None:
    source, folder = map(Path, argv)
    with source.open(encoding="utf-8", newline="") as file:
        header, *rows = csv.reader(file)
    groups = linked_groups(rows)
    random.Random(0).shuffle(groups)
    groups.sort(key=lambda group: len(group) < len(rows) / 100)  # large groups first: they would dominate a test set
    folder.mkdir(parents=True, exist_ok=True)
    for split, share in SHARES.items():
        chosen: list[list[str]] = []
        while groups and (len(chosen) < share * len(rows) or split == "test"):
            chosen += groups.pop(0)
        with (folder / f"{split}.csv").open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows([header, *chosen])


if __name__ == "__main__":
    main(sys.argv[1:])
