"""The data sets of the few-shot benchmarks, and their draws of labelled rows."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from pairlab.parsing import as_words, read_flags
from pairlab.runtime import hardware
from pairlab.tasks.classification.methods import METHODS
from pairlab.tasks.classification.setup import FLAG_GROUPS, TextSetup, choose_method

POOL = 3000  # training texts, which are unlabelled unless they are drawn
DRAWS = 5
GOEMOTIONS_ROWS = 2000
SHEET_ROWS = 1500


@dataclass
class Case:
    """One benchmark: each draw of labelled rows, the unlabelled texts and the test rows."""

    draws: list[pd.DataFrame]
    unlabelled: pd.DataFrame
    test: pd.DataFrame
    is_one_sheet: bool = False  # the labelled rows are among the test rows, and are not scored


def read(folder: Path, name: str) -> pd.DataFrame:
    table = pd.read_csv(folder / f"{name}.csv", dtype=str, keep_default_na=False)
    return table.rename(columns={"labels": "label"})


def training_pool(folder: Path) -> pd.DataFrame:
    """Draw the texts that stand for a user's whole sheet."""
    return read(folder, "train").sample(frac=1, random_state=0).head(POOL).reset_index(drop=True)


def is_stray(table: pd.DataFrame) -> pd.Series:
    """Mark the rows that belong to no class."""
    return table["label"].str.startswith("stray_")


def load_sheet(data_dir: Path, name: str) -> pd.DataFrame:
    """Take a task's test rows as a user's sheet. A `name` that ends in `_clean` leaves out the strays."""
    table = read(data_dir / name.removesuffix("_clean"), "test")[["text", "label"]]
    if name.endswith("_clean"):
        table = table[~is_stray(table)]
    return table.sample(frac=1, random_state=0).head(SHEET_ROWS).reset_index(drop=True)


def random_rows(table: pd.DataFrame, count: int, seed: int) -> pd.Index:
    """Draw rows to label at random, and not evenly by class. They are at most half of the table."""
    return table[~is_stray(table)].sample(min(count, len(table) // 2), random_state=seed).index


def load_case(data_dir: Path, name: str) -> Case:
    """Load a case such as `sst2-16`, with 16 labels drawn evenly by class, or one with official splits.

    In `atis-random50`, 50 rows of a sheet are labelled at random, and its other rows are scored.
    """
    task, _, size = name.partition("-")
    folder = data_dir / task
    if size.startswith("random"):
        sheet = load_sheet(data_dir, task)
        draws = [sheet.loc[random_rows(sheet, int(size.removeprefix("random")), seed)] for seed in range(DRAWS)]
        return Case(draws, sheet, sheet[~is_stray(sheet)], is_one_sheet=True)
    test = read(folder, "test")
    if task == "goemotions":
        return Case([read(folder, "train").head(GOEMOTIONS_ROWS)], test[:0], test)
    if task in ("eprstmt", "tnews"):
        draws = [read(folder, f"train_{number}") for number in range(DRAWS)]
        return Case(draws, read(folder, "unlabelled").head(POOL), test)
    pool = training_pool(folder)
    if task == "banking77":
        return Case([read(folder, f"train_{size}")], pool, test)
    per_class = int(size) // pool["label"].nunique()
    return Case([pool.groupby("label").sample(per_class, random_state=seed) for seed in range(DRAWS)], pool, test)


def set_up_fewshot(labelled: pd.DataFrame, unlabelled: pd.DataFrame, flags: list[str], **settings: Any) -> TextSetup:
    """Set up `pairlab classification --model fewshot`, which can be fitted without saving a model."""
    words = as_words({"model": "fewshot", "disable_tqdm": True, **settings})
    parsed = read_flags(FLAG_GROUPS, words + flags, methods=METHODS)
    parsed.values.train_file = pd.concat([labelled[["text", "label"]], unlabelled[["text"]]])
    return choose_method(parsed)


def describe(setup: TextSetup) -> dict[str, Any]:
    """Name the models and the hardware of a run, for its result file."""
    names = (setup.model_args.model_name_or_path, setup.model_args.second_model_name_or_path)
    return {"models": [Path(name).name for name in names if name], "hardware": hardware(setup.training_args.device)}
