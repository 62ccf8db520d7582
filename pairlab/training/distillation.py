"""Training on a teacher's answers: the flags, the answers, and the batches that carry them."""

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
from tqdm.auto import tqdm

from modeling.losses import distillation_loss
from pairlab.training.arguments import flag, require_positive
from pairlab.training.errors import UsageError
from pairlab.training.frozen_outputs import cached_outputs, model_version
from pairlab.training.heads import Targets
from pairlab.training.run_folder import parent_run

logger = logging.getLogger(__name__)
Rows = Sequence[Mapping[str, Any]]


@dataclass
class DistillationArguments:
    teacher: list[str] | None = flag(None, "Learn from this trained model's answers, or from the mean of several.")
    unlabelled_file: str | None = flag(None, "Further pairs for the teacher to answer. Labels in it are not read.")
    altered_copies: int = flag(1, "Copies of each training pair, shortened or swapped, for the teacher to answer.")
    teacher_weight: float = flag(0.5, "The teacher's share in the loss of a labelled pair.")
    teacher_temperature: float = flag(2.0, "Divides both models' logits, which brings out the teacher's doubts.")
    teacher_cache_dir: str | None = flag(None, "Where the teacher's answers are kept ($HF_HOME/pairlab).")

    def __post_init__(self) -> None:
        require_positive(self, "teacher_temperature", "teacher_weight")
        if self.teacher_weight > 1 or not 0 <= self.altered_copies <= 100:
            raise UsageError("--teacher_weight must be at most 1, and --altered_copies from 0 to 100.")
        changed = [name for name, field in self.__dataclass_fields__.items() if getattr(self, name) != field.default]
        if changed and not self.teacher:
            raise UsageError(f"--{changed[0]} needs --teacher.")

    def loss(self, logits: torch.Tensor, teacher: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
        return distillation_loss(logits, teacher, labels, self.teacher_weight, self.teacher_temperature)


def matched_classes(teacher: Any, names: Sequence[str] | None, positive: str | None) -> list[str] | None:
    """The teacher's name for each of the data's classes: the same name, or else the same side of two."""
    if teacher.texts == 1:
        raise UsageError("The teacher reads single texts. Name a model of pairs with --teacher.")
    if names is None and teacher.classes is None:
        return None
    spelling = {name.casefold().removeprefix("label_"): name for name in teacher.classes or ()}
    wanted = [name.casefold().removeprefix("label_") for name in names or ()]
    if set(wanted) == set(spelling):
        return [spelling[name] for name in wanted]
    if names and positive and teacher.positive:
        negative = next(name for name in teacher.classes if name != teacher.positive)
        return [teacher.positive if name == positive else negative for name in names]
    have, want = (", ".join(one) if one else "a score" for one in (teacher.classes, names))
    raise UsageError(f"The teacher gives {have}, and the data has {want}. Name a --teacher trained on these labels.")


class Lessons:
    """The rows that a student trains on, and the teacher that answers them: a `pairlab.load` predictor."""

    def __init__(
        self, args: DistillationArguments, teacher: Any, rows: Rows, targets: Targets, trust_remote_code: bool
    ) -> None:
        self.args, self.teacher, self.rows = args, teacher, rows
        self.classes = targets.names and list(targets.names)
        self.teacher_classes = matched_classes(teacher, targets.names, targets.positive)
        self.models = [member.name for member in teacher.members]
        self.versions = [model_version(name, trust_remote_code) for name in self.models]

    def describe(self) -> dict[str, Any]:
        """As a split of the data. The fingerprint changes also when another run takes a teacher's place."""
        digest = hashlib.sha256(
            json.dumps([(parent_run(name) or {}).get("fingerprint") for name in self.models]).encode()
        )
        for row in self.rows:
            digest.update(json.dumps(row["texts"]).encode())
        return {"rows": len(self.rows), "fingerprint": digest.hexdigest()[:32]}

    def _write_answers(self, path: Path) -> None:
        logger.info(f"The teacher is answering {len(self.rows):,} pairs.")
        classes = self.teacher_classes
        with tqdm(desc="Teacher", total=len(self.rows), delay=1, smoothing=0, unit=" pairs") as bar:
            values = [
                [math.log(max(one["probabilities"][name], 1e-30)) for name in classes] if classes else [one["score"]]
                for one in self.teacher.stream((row["texts"] for row in self.rows), plain=True, progress=bar.update)
            ]
        with path.open("wb") as file:
            np.save(file, np.array(values))

    def answered(self, targets: Targets) -> list[dict[str, Any]]:
        """The rows, each with `teacher`: logits or a score, as the student gives them. This frees the teacher."""
        key = (self.versions, self.teacher_classes, *(row["texts"] for row in self.rows))
        values = cached_outputs("teacher", key, self.args.teacher_cache_dir, self._write_answers)
        self.teacher = None
        if self.classes and targets.names:  # a trained student has its own order of classes
            values = values[:, [self.classes.index(name) for name in targets.names]]
        values = (values - targets.mean) / targets.deviation
        return [{**row, "teacher": own} for row, own in zip(self.rows, values.tolist(), strict=True)]


@dataclass
class TeacherCollator:
    """Adds the teacher's answers to a training batch. There, a missing label is NaN."""

    collator: Callable[[Any], dict[str, Any]]
    targets: Targets

    def __call__(self, rows: Rows) -> dict[str, Any]:
        batch = self.collator(rows)
        if "teacher" in rows[0]:
            labels = [math.nan if row["label"] is None else float(self.targets.encode(row["label"])) for row in rows]
            batch |= {"labels": torch.tensor(labels), "teacher": torch.tensor([row["teacher"] for row in rows])}
        return batch
