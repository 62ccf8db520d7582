"""The four training commands as functions."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from transformers import TrainerCallback

from pairlab.api import tasks
from pairlab.api.loading import PathName, load
from pairlab.errors import UsageError
from pairlab.inference.predictor import Predictor
from pairlab.parsing import read_keywords
from pairlab.runs.files import RESULTS_FILE, read_json
from pairlab.runs.machines import from_first
from pairlab.tasks.classification import setup as classification
from pairlab.tasks.pairs import setup as pairs
from pairlab.tasks.pretraining import setup as pretraining
from pairlab.tasks.pretraining.steps import preview_augmentation
from pairlab.tasks.reading import inspect_data
from pairlab.tasks.relatedness import setup as relatedness
from pairlab.tasks.setup import Setup, claim_folder

Table = Any  # a path, a DataFrame, a datasets.Dataset, a list of dicts or a dict of columns


@dataclass(frozen=True)
class FinishedRun:
    """What a training function returns. It can stand for its folder, as in `teacher=run`.

    Attributes:
        folder: The run folder, which is also the saved model.
        results: The content of its all_results.json, such as `results["test_f1"]`.
        trust_remote_code: Whether the run was allowed to run a backbone's own code.
    """

    folder: Path
    results: dict[str, Any] = field(repr=False)
    trust_remote_code: bool = field(default=False, repr=False)

    def __fspath__(self) -> str:
        return str(self.folder)

    def load(self, device: str | None = None, **options: Any) -> Predictor:
        """Open the saved model. The arguments are those of `pairlab.load`."""
        options.setdefault("trust_remote_code", self.trust_remote_code)
        return load(self.folder, device, **options)


def _keywords(flags: Mapping[str, Any], output_dir: PathName | None, **tables: Table) -> dict[str, Any]:
    """Add the data of each split to the keywords, as the flag for its file."""
    keywords = {**flags, "output_dir": output_dir}
    for split, table in tables.items():
        if table is None:
            continue
        if keywords.get(f"{split}_file") is not None:
            raise UsageError(f"Give {split} or {split}_file, not both.")
        keywords[f"{split}_file"] = table
    return keywords


def _check_callbacks(callbacks: Sequence[TrainerCallback]) -> None:
    if not isinstance(callbacks, list | tuple):
        raise UsageError("callbacks must be a list.")
    for callback in callbacks:
        if not issubclass(callback if isinstance(callback, type) else type(callback), TrainerCallback):
            raise UsageError(f"callbacks takes TrainerCallbacks, not {callback!r}.")


def _complete(setup: Setup, complete: Callable[..., None], callbacks: Sequence[TrainerCallback] | None) -> FinishedRun:
    """Check the data, claim the folder, and `complete` the run unless it is finished already."""
    setup.callbacks = callbacks or []
    _check_callbacks(setup.callbacks)
    setup.training_args.handle_sigterm = False  # the process is the caller's
    folder = Path(str(setup.training_args.output_dir)).absolute()
    inspect_data(setup)
    if setup.training_args.check_data:
        return FinishedRun(folder, {})
    with claim_folder(setup) as run:
        if not run.finished:
            complete(run, setup)
    results: dict[str, Any] = from_first(read_json(folder / RESULTS_FILE) if run.args.should_save else {}, run.args)
    return FinishedRun(folder, results, setup.model_args.trust_remote_code)


def train_pairs(
    train: Table = None,
    output_dir: PathName | None = None,
    validation: Table = None,
    test: Table = None,
    *,
    callbacks: Sequence[TrainerCallback] | None = None,
    **flags: Any,
) -> FinishedRun:
    """Train and evaluate a model of sentence pairs, as `pairlab glue-pairs` does.

        run = pairlab.train_pairs(pairs, output_dir="out/pairs", test=new_pairs, preset="cpu")
        run.results["test_f1"]

    Args:
        train: Pairs with classes or scores: a path, a DataFrame, a `datasets.Dataset` or a list of dicts.
        output_dir: The run folder. The same call again resumes its run, or returns it if it is finished.
        validation: Pairs to choose the best epoch on. Default: a tenth of `train`.
        test: Pairs to predict, and to score where they have labels.
        callbacks: `TrainerCallback`s for every Trainer of the run, also those of intermediate tasks.
        **flags: The command's flags, such as `model="cross"` or `learning_rate=3e-5`.

    Raises:
        PairlabError: If the data, a flag, a model or the folder cannot be used, or training diverges.
    """
    keywords = _keywords(flags, output_dir, train=train, validation=validation, test=test)
    setup = pairs.set_up(read_keywords(pairs.FLAG_GROUPS, keywords, pairs.METHODS))
    return _complete(setup, tasks.complete_pairs, callbacks)


def train_relatedness(
    train: Table = None,
    output_dir: PathName | None = None,
    validation: Table = None,
    test: Table = None,
    *,
    callbacks: Sequence[TrainerCallback] | None = None,
    **flags: Any,
) -> FinishedRun:
    """Fit a scorer of how related two texts are, as `pairlab str` does.

        run = pairlab.train_relatedness(scored_pairs, output_dir="out/scorer", model="lexical")
        run.results["eval_spearman"]

    Args:
        train: Pairs with scores on any scale. Most methods also work without, from the texts of `test` alone.
        output_dir: The run folder, as in `train_pairs`.
        validation: Pairs to choose the best epoch and the blend on. Default: a tenth of `train`.
        test: Pairs to score.
        callbacks: `TrainerCallback`s for every Trainer of the run. Methods that only count have none.
        **flags: The command's flags, such as `model="bi"` or `folds=5`.

    Raises:
        PairlabError: As `train_pairs` does.
    """
    keywords = _keywords(flags, output_dir, train=train, validation=validation, test=test)
    setup = relatedness.set_up(read_keywords(relatedness.FLAG_GROUPS, keywords, relatedness.METHODS))
    return _complete(setup, tasks.complete_relatedness, callbacks)


def train_classifier(
    train: Table = None,
    output_dir: PathName | None = None,
    validation: Table = None,
    test: Table = None,
    *,
    callbacks: Sequence[TrainerCallback] | None = None,
    **flags: Any,
) -> FinishedRun:
    """Train and evaluate a classifier of single texts, as `pairlab classification` does.

        run = pairlab.train_classifier(reviews, output_dir="out/classifier", class_weights="balanced")
        run.load().predict(["The room was clean."])

    Args:
        train: Texts with labels, in any form that `train_pairs` takes.
        output_dir: The run folder, as in `train_pairs`.
        validation: Texts to choose the best epoch on. Default: a tenth of `train`.
        test: Texts to predict, and to score where they have labels.
        callbacks: `TrainerCallback`s for every Trainer of the run, also that of the control.
        **flags: The command's flags, such as `model="crnn"` or `model_name_or_path=pretraining_run`.

    Raises:
        PairlabError: As `train_pairs` does.
    """
    keywords = _keywords(flags, output_dir, train=train, validation=validation, test=test)
    setup = classification.set_up(read_keywords(classification.FLAG_GROUPS, keywords, classification.METHODS))
    return _complete(setup, tasks.complete_classification, callbacks)


def pretrain(
    train: Table = None,
    output_dir: PathName | None = None,
    validation: Table = None,
    *,
    callbacks: Sequence[TrainerCallback] | None = None,
    **flags: Any,
) -> FinishedRun:
    """Pre-train an encoder on unlabelled text, as `pairlab contrastive-pretrain` does.

        run = pairlab.pretrain(texts, output_dir="out/encoder", preset="cpu")
        run.load().embed(["The room was clean."])

    Args:
        train: The texts: a list of strings, or any form that `train_pairs` takes.
        output_dir: The run folder, as in `train_pairs`.
        validation: Texts to report the loss on.
        callbacks: `TrainerCallback`s for the Trainer.
        **flags: The command's flags, such as `objective="simcse"`.

    Raises:
        PairlabError: As `train_pairs` does.
    """
    keywords = _keywords(flags, output_dir, train=train, validation=validation)
    setup = pretraining.set_up(read_keywords(pretraining.FLAG_GROUPS, keywords, pretraining.METHODS))
    if setup.model_args.preview is not None:
        print(preview_augmentation(setup))
        return FinishedRun(Path(str(setup.training_args.output_dir)).absolute(), {})
    return _complete(setup, tasks.complete_pretraining, callbacks)
