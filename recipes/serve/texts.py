"""Texts to mine in the benchmarks."""

import json
from collections.abc import Iterable
from pathlib import Path

from data_utils.arguments import DataArguments
from data_utils.loading import load_data
from recipes.mistakes import explained

TASKS = ("qqp", "stsb", "sst2", "mnli", "mrpc", "paws", "rte")


@explained()
def task_texts(data_dir: str) -> list[str]:
    """Return the distinct texts of seven English tasks. With an empty `data_dir` they come from the Hub."""
    distinct: dict[str, str] = {}
    for task in TASKS:
        data = load_data(DataArguments(task_name=task, data_dir=data_dir or None), 1 if task == "sst2" else 2)
        distinct |= {" ".join(text.casefold().split()): text for row in data.texts() for text in row["texts"]}
    return list(distinct.values())


def write_texts(file: Path, texts: Iterable[str]) -> None:
    with file.open("w") as lines:
        lines.writelines(json.dumps({"text": text}) + "\n" for text in texts)
