"""Time and score `pairlab label` on a large sheet. Usage: DATA_DIR CASE JSON [FLAG ...]

A case is a sheet and its number of rows, such as `emotions-50000`. Each job is a process of its own. If RELEASE_DIR
names the checkout of a release, that labels the same sheet.
"""

import os
import re
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from data_utils.tags import split_tags
from pairlab.runs.files import write_json
from recipes.fewshot.data import GOEMOTIONS_ROWS, describe, read, set_up_fewshot, training_pool
from recipes.fewshot.jobs import label, output_scores, write_sheet
from recipes.mistakes import explained
from recipes.processes import ROOT

SEED = 0
ROWS_PER_LABEL = 100
FEWEST_LABELS = 10


def emotions(data_dir: Path) -> pd.DataFrame:
    """GoEmotions' comments, each under the first of its tags. Those that the constants were chosen on are left out."""
    train, dev, test = (read(data_dir / "goemotions", split) for split in ("train", "dev", "test"))
    table = pd.concat([train[GOEMOTIONS_ROWS:], dev, test])
    return table.assign(label=[split_tags(cell)[0] for cell in table["label"]])


def sources(data_dir: Path) -> pd.DataFrame:
    """The texts of five sets, each under the name of its set."""
    tables = {"goemotions": emotions(data_dir)}
    for name in ("banking77", "sst2"):
        train = read(data_dir / name, "train")
        unseen = train[~train["text"].isin(training_pool(data_dir / name)["text"])]
        tables[name] = pd.concat([unseen, read(data_dir / name, "test")])
    tables |= {name: read(data_dir / name, "test") for name in ("atis", "counterfactual")}
    return pd.concat(table.assign(label=name) for name, table in tables.items())


SHEETS = {"emotions": emotions, "sources": sources, "sst2": lambda data_dir: read(data_dir / "sst2", "train")}


@explained()
def main(argv: Sequence[str]) -> None:
    data_dir, name, result, *flags = argv
    task, rows = name.split("-")
    table = SHEETS[task](Path(data_dir)).drop_duplicates("text").sample(frac=1, random_state=SEED).head(int(rows))
    labelled = max(FEWEST_LABELS, len(table) // ROWS_PER_LABEL)
    found = describe(set_up_fewshot(table[:labelled], table[labelled:], flags))
    found |= {"data": task, "rows": len(table), "labelled": labelled, "seed": SEED, "jobs": {}}

    # Each job's checkout, labels, cache and further flags. Only the first to use a cache finds it empty.
    jobs = {
        "first_round": (ROOT, labelled, "ours", []),
        "next_round": (ROOT, labelled + labelled // 5, "ours", []),
        "every_row": (ROOT, labelled, "ours", ["--estimate_easy_rows", "false"]),
    }
    if release := os.environ.get("RELEASE_DIR"):
        jobs["release"] = (Path(release), labelled, "release", [])
    with tempfile.TemporaryDirectory() as scratch:
        for job, (checkout, labels, cache, more_flags) in jobs.items():
            sheet, output = write_sheet(table, labels, Path(scratch, "sheet.csv")), Path(scratch, f"{job}.csv")
            cost, printed = label(checkout, sheet, output, Path(scratch, cache), [*flags, *more_flags])
            easy = re.search(r"([\d,]+) easy row", printed)
            counts = {"labelled": labels, "easy_rows": int(easy[1].replace(",", "")) if easy else 0}
            found["jobs"][job] = cost | counts | output_scores(table, labels, output)
            print(name, job, found["jobs"][job], file=sys.stderr)
    write_json(Path(result), found)


if __name__ == "__main__":
    main(sys.argv[1:])
