"""Read another system's predictions from a plain table, as a run that a report can compare with ours."""

import math
from pathlib import Path

from data_utils.columns import id_column
from data_utils.formats.cells import content_of
from data_utils.formats.tables import read_table
from data_utils.labels import label_key
from data_utils.tags import split_tags
from data_utils.tasks import TASKS
from pairlab.errors import RunError
from pairlab.evaluation.records import Record, Records, answer
from pairlab.evaluation.runs import SavedRun

EXTERNAL = "external"  # the method of such a run
PREDICTION_NAMES = ("prediction", "predictions", "pred", "pred_score", "predicted")


def read_answers(file: str) -> dict[str, str]:
    """Read each id's prediction. In a table of two columns, the one beside the ids may have any name."""
    table = read_table(file)
    ids = id_column(table, None)
    others = [name for name in table.columns if name != ids]
    named = [name for name in others if name.strip().casefold() in PREDICTION_NAMES] or others
    if ids is None or len(named) != 1:
        raise RunError(f"{file} needs the columns id and prediction, and has: {', '.join(table.columns)}.")
    id_index = table.columns.index(ids)
    answer_index = table.columns.index(named[0])
    answers = {}
    for line, cells in table.records:
        identifier = content_of(cells[id_index]).strip()
        if identifier in answers:
            raise RunError(f"{file}, line {line}: the id {identifier!r} is repeated.")
        answers[identifier] = content_of(cells[answer_index]).strip()
    return answers


def _class_names(like: SavedRun) -> dict[str, str]:
    """Map each spelling of a class to the class. A known task's classes may also be given by their numbers."""
    task = TASKS.get(like.task)
    names = {str(number): name for number, name in enumerate(task.labels or ())} if task else {}
    return names | {label_key(name): name for name in like.classes or ()}


def _prediction(text: str, like: SavedRun, classes: dict[str, str]) -> Record:
    """Make the prediction's part of a record. A class that is given without probabilities counts as certain."""
    if not like.classes:
        score = float(text.replace(",", "."))
        if not math.isfinite(score):
            raise ValueError(text)
        return {"prediction": score}
    spellings = split_tags(text) if like.tags else [text]
    chosen = {classes[label_key(spelling)] for spelling in spellings}
    return answer({name: float(name in chosen) for name in like.classes}, like.tags)


def covers(answers: dict[str, str], records: Records) -> bool:
    """True if there is an answer for each record."""
    return all(str(record["id"]) in answers for record in records)


def external_run(file: str, like: SavedRun, split: str) -> SavedRun:
    """Join the predictions in `file` with the texts and labels that our run `like` has in `split`."""
    answers = read_answers(file)
    classes = _class_names(like)
    joined = []
    for record in like.labelled(split):
        identifier = str(record["id"])
        if identifier not in answers:
            raise RunError(f"{file} has no prediction for the id {identifier!r}. Use the ids of {like.folder}.")
        try:
            joined.append(record | _prediction(answers[identifier], like, classes))
        except (KeyError, ValueError) as error:
            expected = ", ".join(like.classes[:20]) if like.classes else "a number"
            raise RunError(
                f"{file}: the id {identifier!r} has {answers[identifier]!r}. Expected: {expected}."
            ) from error
    return SavedRun(Path(file), {"method": EXTERNAL, "task": like.task}, {split: joined}, like.positive)
