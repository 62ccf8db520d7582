"""Keep a two-class run's probabilities without its texts, and read them back as a run that a report can use."""

import csv
from pathlib import Path

from data_utils.labels import usual_positive
from data_utils.tasks import SPLITS, TASKS
from pairlab.errors import RunError
from pairlab.evaluation.records import Records, answer
from pairlab.evaluation.runs import SavedRun, check_records, reading
from pairlab.runs.files import read_json

# The label is the class's number in its task, or empty if it is hidden. The probability is that of class 1.
COLUMNS = ("split", "id", "label", "probability")


def _two_classes(task_name: str | None) -> tuple[str, ...]:
    task = TASKS.get(task_name or "")
    if task is None or task.labels is None or len(task.labels) != 2:
        raise RunError(f"Probabilities are recorded only for known tasks with two classes, and not for {task_name}.")
    return task.labels


def write_probabilities(run: SavedRun, file: Path) -> None:
    """Write the id, label and probability of each row that `run` has predicted, as CSV."""
    classes = _two_classes(run.task)
    with file.open("w", encoding="utf-8", newline="") as stream:
        writer = csv.writer(stream, lineterminator="\n")
        writer.writerow(COLUMNS)
        for split, records in run.predictions.items():
            for record in records:
                label = "" if record["label"] is None else classes.index(record["label"])
                writer.writerow([split, record["id"], label, record["probabilities"][classes[1]]])


def _read_probabilities(file: Path, classes: tuple[str, ...]) -> dict[str, Records]:
    labels = {"": None, "0": classes[0], "1": classes[1]}
    predictions: dict[str, Records] = {}
    with file.open(encoding="utf-8-sig", newline="") as stream:
        reader = csv.DictReader(stream)
        if not set(COLUMNS) <= set(reader.fieldnames or ()):
            raise RunError(f"{file} needs the columns {', '.join(COLUMNS)}. Record its run again.")
        for row in reader:
            probability = float(row["probability"])
            if row["label"] not in labels or not 0 <= probability <= 1:
                raise ValueError(f"line {reader.line_num} needs a label of 0 or 1, and a probability from 0 to 1")
            probabilities = {classes[0]: 1 - probability, classes[1]: probability}
            record = {"id": row["id"], "texts": [], "label": labels[row["label"]], **answer(probabilities)}
            predictions.setdefault(row["split"], []).append(record)
    for records in predictions.values():
        check_records(records)
    return predictions


def load_recorded(file: Path) -> SavedRun:
    """Read a file of probabilities, and the JSON file of the same name that recipes/record_result.py wrote with it."""
    with reading(file.with_suffix(".json")) as path:
        stored = read_json(path)
        classes = _two_classes(stored["task"])
        official_rows = dict(zip(SPLITS, TASKS[stored["task"]].sizes, strict=True))
        record = {name: stored[name] for name in ("method", "task", "seed", "hardware", "versions")}
        record["arguments"] = stored["settings"]
        record["data"] = {}
        for split, rows in stored["rows"].items():
            record["data"][split] = {"rows": rows, "official_size": rows == official_rows.get(split)}
        results = stored["results"]
    with reading(file):
        predictions = _read_probabilities(file, classes)
    return SavedRun(file, record, predictions, usual_positive(classes), results=results, is_recorded=True)
