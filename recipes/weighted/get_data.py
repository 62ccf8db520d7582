"""Download the public stand-ins for the weighted-contrast paper's private sets, and split them. Usage: DATA_DIR

Their publishers state no licence, or allow study only. Only texts and labels are kept: the files also name users.
"""

import csv
import io
import random
import sys
import tarfile
import tempfile
from collections.abc import Callable, Iterator, Sequence
from fnmatch import fnmatch
from pathlib import Path
from typing import NamedTuple
from urllib.request import urlopen

from data_utils.errors import DataError
from data_utils.formats.tables import read_table
from data_utils.formats.text_files import text_opener
from recipes.mistakes import explained

Examples = Iterator[tuple[str, str | None]]  # a text, and its class or None

GITHUB = "https://github.com"
SEED = 42
SENTIMENTS = {"0": "negative", "1": "positive"}
STARS = {"1": "very_bad", "2": "very_bad", "3": "poor", "4": "good", "5": "very_good"}


def _reviews(path: Path, text: str, label: str) -> Examples:
    table = read_table(path)
    for _, cells in table.records:
        row = dict(zip(table.columns, cells, strict=True))
        yield row[text], SENTIMENTS.get(row[label])


def _film_reviews(path: Path) -> Examples:
    with text_opener(path)() as file:
        for cells in csv.reader(file):
            if len(cells) > 3:
                yield cells[2], STARS.get(cells[3].strip())


class Source(NamedTuple):
    """Where a set's `files` are, how to `read` one, and the `sizes` of train, dev and test."""

    repository: str
    commit: str
    files: str
    read: Callable[[Path], Examples]
    sizes: tuple[int, int, int]


SOURCES = {
    "takeaway": Source(
        "SophonPlus/ChineseNlpCorpus",
        "a0b781d7",
        "datasets/waimai_10k/waimai_10k.csv",
        lambda path: _reviews(path, "review", "label"),
        (8969, 1000, 2000),
    ),
    "food": Source(
        "wshuyi/demo-chinese-text-classification-lstm-keras",
        "f2dcdfbe",
        "dianping.csv",
        lambda path: _reviews(path, "comment", "sentiment"),
        (1400, 200, 400),
    ),
    "film": Source(
        "bbublm/Douban-Movie-Review-Dataset", "83ce1656", "data_all/*.csv", _film_reviews, (12000, 1000, 2000)
    ),
}


def _download(source: Source, scratch: Path) -> list[tuple[str, str]]:
    """Return the distinct texts of a source that have one class, with that class."""
    address = f"{GITHUB}/{source.repository}/archive/{source.commit}.tar.gz"
    print(f"Downloading {address}", file=sys.stderr)
    try:
        with urlopen(address, timeout=60) as response:
            content = io.BytesIO(response.read())
    except OSError as error:
        raise DataError(f"Cannot download {address}: {error}. Check the connection, or set DATA_DIR.") from error

    classes: dict[str, set[str]] = {}
    with tarfile.open(fileobj=content) as archive:
        for member in archive:
            file = archive.extractfile(member) if member.isfile() else None
            if file is None or not fnmatch(member.name.partition("/")[2], source.files):
                continue
            (scratch / "source.csv").write_bytes(file.read())
            for text, label in source.read(scratch / "source.csv"):
                if label and text.strip():
                    classes.setdefault(text.strip(), set()).add(label)
    return sorted((text, min(labels)) for text, labels in classes.items() if len(labels) == 1)


def _write_splits(examples: list[tuple[str, str]], source: Source, folder: Path) -> None:
    train, dev, test = source.sizes
    if len(examples) <= dev + test:
        raise DataError(f"{source.repository} has only {len(examples)} labelled texts in {source.files}. Set DATA_DIR.")
    random.Random(SEED).shuffle(examples)
    splits = {"test": examples[:test], "dev": examples[test : test + dev], "train": examples[test + dev :][:train]}
    folder.mkdir()
    for split, rows in splits.items():
        with (folder / f"{split}.csv").open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows([("text", "label"), *rows])


@explained()
def main(argv: Sequence[str]) -> None:
    target = Path(argv[0])
    target.mkdir(parents=True, exist_ok=True)
    for name, source in SOURCES.items():
        if (target / name).is_dir():
            continue
        with tempfile.TemporaryDirectory(dir=target) as scratch:  # so that the folder appears whole
            _write_splits(_download(source, Path(scratch)), source, Path(scratch, name))
            Path(scratch, name).rename(target / name)


if __name__ == "__main__":
    main(sys.argv[1:])
