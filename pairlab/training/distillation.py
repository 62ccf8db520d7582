"""Train a student on a teacher's predictions."""

import hashlib
import json
import logging
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from tqdm.auto import tqdm

from data_utils.arguments import flag
from modeling.losses import distillation_loss
from pairlab.errors import UsageError
from pairlab.inference.caches import cached_outputs, model_version
from pairlab.runs.identity import parent_run
from pairlab.training.arguments import require_positive, require_switch
from pairlab.training.heads import Targets, describe_outputs

logger = logging.getLogger(__name__)
Rows = Sequence[Mapping[str, Any]]


@dataclass
class DistillationArguments:
    """The flags of distillation."""

    teacher: list[str] | None = flag(None, "Learn from this trained model's predictions, or from the mean of several.")
    unlabelled_file: str | None = flag(None, "Further pairs for the teacher to label. Labels in it are not read.")
    altered_copies: int = flag(1, "Copies of each training pair, shortened or swapped, for the teacher to label.")
    teacher_weight: float = flag(0.5, "The teacher's weight in the loss of a labelled pair.")
    teacher_temperature: float = flag(2.0, "Divides both models' logits, which softens their probabilities.")
    teacher_cache_dir: str | None = flag(None, "Where to cache the teacher's predictions. Default: $HF_HOME/pairlab.")

    def __post_init__(self) -> None:
        require_positive(self, "teacher_temperature", "teacher_weight")
        if self.teacher_weight > 1 or not 0 <= self.altered_copies <= 100:
            raise UsageError("--teacher_weight must be at most 1, and --altered_copies from 0 to 100.")
        require_switch(self, "teacher")

    def loss(self, logits: Tensor, teacher: Tensor, labels: Tensor) -> Tensor:
        """Compute the distillation loss with these settings."""
        return distillation_loss(logits, teacher, labels, self.teacher_weight, self.teacher_temperature)


def _class_key(name: str) -> str:
    return name.casefold().removeprefix("label_")


def matched_classes(teacher: Any, names: Sequence[str] | None, positive: str | None) -> list[str] | None:
    """Find the teacher's name for each of the data's classes: the same name, or else the same side of two."""
    if teacher.texts == 1:
        raise UsageError("The teacher reads single texts. Name a model of pairs with --teacher.")
    if names is None and teacher.classes is None:
        return None
    teacher_names = {_class_key(name): name for name in teacher.classes or ()}
    wanted = [_class_key(name) for name in names or ()]
    if set(wanted) == set(teacher_names):
        return [teacher_names[key] for key in wanted]
    if names and positive and teacher.positive:
        negative = next(name for name in teacher.classes if name != teacher.positive)
        return [teacher.positive if name == positive else negative for name in names]
    raise UsageError(
        f"The teacher gives {describe_outputs(teacher.classes)}, and the data has {describe_outputs(names)}. "
        "Name a --teacher trained on these labels."
    )


class Teacher:
    """A trained model, with the rows that it answers for a student.

    Args:
        args: The flags.
        teacher: A predictor, as `pairlab.load` gives.
        rows: The labelled and unlabelled rows.
        targets: The data's classes.
        trust_remote_code: Whether the teacher's own code may run.
    """

    def __init__(
        self, args: DistillationArguments, teacher: Any, rows: Rows, targets: Targets, trust_remote_code: bool
    ) -> None:
        self.args = args
        self.teacher = teacher
        self.rows = rows
        self.classes = list(targets.names or ())
        self.teacher_classes = matched_classes(teacher, targets.names, targets.positive)
        self.models = [member.name for member in teacher.members]
        self.versions = [model_version(name, trust_remote_code) for name in self.models]

    def describe(self) -> dict[str, Any]:
        """Describe the rows as a split of the data. The fingerprint also changes when a teacher's run is replaced."""
        teachers = [(parent_run(name) or {}).get("fingerprint") for name in self.models]
        digest = hashlib.sha256(json.dumps(teachers).encode())
        for row in self.rows:
            digest.update(json.dumps(row["texts"]).encode())
        return {"rows": len(self.rows), "fingerprint": digest.hexdigest()[:32]}

    def _as_logits(self, answer: Mapping[str, Any]) -> list[float]:
        if not self.teacher_classes:
            return [answer["score"]]
        return [math.log(max(answer["probabilities"][name], 1e-30)) for name in self.teacher_classes]

    def _write_logits(self, path: Path) -> None:
        logger.info(f"The teacher is answering {len(self.rows):,} pairs.")
        pairs = (row["texts"] for row in self.rows)
        with tqdm(desc="Teacher", total=len(self.rows), delay=1, smoothing=0, unit=" pairs") as bar:
            logits = [self._as_logits(answer) for answer in self.teacher.stream(pairs, plain=True, progress=bar.update)]
        with path.open("wb") as file:
            np.save(file, np.array(logits))

    def answered(self, targets: Targets) -> list[dict[str, Any]]:
        """Return the rows, each with the teacher's logits or score as the student gives them. Frees the teacher."""
        dtype = self.teacher.members[0].source.dtype
        key = (self.versions, dtype, self.teacher_classes, *(row["texts"] for row in self.rows))
        logits = cached_outputs("teacher", key, self.args.teacher_cache_dir, self._write_logits)
        self.teacher = None
        if self.classes and targets.names:  # a trained student has its own order of classes
            logits = logits[:, [self.classes.index(name) for name in targets.names]]
        logits = (logits - targets.mean) / targets.deviation
        return [{**row, "teacher": own} for row, own in zip(self.rows, logits.tolist(), strict=True)]


@dataclass
class TeacherCollator:
    """Adds the teacher's logits to a training batch. There, a missing label is NaN."""

    collator: Callable[[Any], dict[str, Any]]
    targets: Targets

    def _label(self, row: Mapping[str, Any]) -> float:
        if row["label"] is None:
            return math.nan
        return float(self.targets.encode(row["label"]))

    def __call__(self, rows: Rows) -> dict[str, Any]:
        batch = self.collator(rows)
        if "teacher" in rows[0]:
            batch["labels"] = torch.tensor([self._label(row) for row in rows])
            batch["teacher"] = torch.tensor([row["teacher"] for row in rows])
        return batch
