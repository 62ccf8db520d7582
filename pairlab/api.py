"""The Python interface: each command that takes data as a function, and `load`."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any

from data_utils.formats.memory import as_source
from pairlab.duplicates.arguments import DuplicateSettings, MineArguments
from pairlab.errors import UsageError
from pairlab.labelling.arguments import LabelArguments
from pairlab.parsing import Flags, as_words, parse_table_keywords, read_flags
from pairlab.runs.files import RESULTS_FILE, read_json
from pairlab.tasks.classification import arguments as classification
from pairlab.tasks.pairs import arguments as pairs
from pairlab.tasks.pretraining import arguments as pretraining
from pairlab.tasks.relatedness import arguments as relatedness

if TYPE_CHECKING:
    import pandas as pd
    from transformers import TrainerCallback

    from pairlab.inference.predictor import Predictor
    from pairlab.tasks.job import Job

PathName = str | os.PathLike[str]
Table = Any  # a path, a DataFrame, a datasets.Dataset, a list of dicts or a dict of columns
TABLE_FLAGS = ("train_file", "validation_file", "test_file", "unlabelled_file")


def load(
    path: PathName | Sequence[PathName],
    device: str | None = None,
    trust_remote_code: bool = False,
    fast_path: bool = True,
    prompt: str | None = None,
    dtype: str = "auto",
) -> "Predictor":
    """Open a model for `predict`, `predict_table` and `embed`.

        pairlab.load("out/pairs").predict([("The shop opens at nine.", "It opens at 9 am.")])

    Args:
        path: A run folder, an ONNX export or a Hub name. A list of them is an ensemble.
        device: Such as `cpu` or `cuda:1`. Default: a GPU if there is one.
        trust_remote_code: Run the code that comes with the model.
        fast_path: Skip padding on a CPU, and encode a repeated sentence once.
        prompt: A sentence encoder's prefix for each text. Default: its stored one.
        dtype: `int8` is faster on a CPU. `auto` is `half` on CUDA, and else `float32`. Fewer bits are
            used only after a check on the first 32 rows.
    """
    from pairlab.inference.predictor import Predictor

    return Predictor(path, device, trust_remote_code, fast_path, prompt, dtype)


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

    def load(self, device: str | None = None, **options: Any) -> "Predictor":
        """Open the saved model. The arguments are those of `pairlab.load`."""
        options.setdefault("trust_remote_code", self.trust_remote_code)
        return load(self.folder, device, **options)


def _read_keywords(arguments: ModuleType, keywords: Mapping[str, Any], **tables: Table) -> Flags:
    """Parse keywords as the job with these `arguments` parses its flags. `tables` are the data of each split."""
    settings = dict(keywords)
    for split, table in tables.items():
        if table is None:
            continue
        if settings.get(f"{split}_file") is not None:
            raise UsageError(f"Give {split} or {split}_file, not both.")
        settings[f"{split}_file"] = table
    sources = {}
    for name in TABLE_FLAGS:
        if settings.get(name) is not None:
            sources[name] = as_source(settings[name], name)
    if settings.get("report_to") == []:  # transformers' way to say "none", which is the default
        del settings["report_to"]
    flags = read_flags(arguments.FLAG_GROUPS, as_words(settings | sources), methods=arguments.METHODS)
    vars(flags.values).update(sources)  # only the names of in-memory tables have passed through the parser
    return flags


def _execute(job_class: "type[Job]", flags: Flags, callbacks: "Sequence[TrainerCallback] | None") -> FinishedRun:
    from transformers import TrainerCallback

    callbacks = callbacks or []
    if not isinstance(callbacks, list | tuple):
        raise UsageError("callbacks must be a list.")
    for callback in callbacks:
        if not issubclass(callback if isinstance(callback, type) else type(callback), TrainerCallback):
            raise UsageError(f"callbacks takes TrainerCallbacks, not {callback!r}.")
    job = job_class.load(flags)
    job.callbacks = callbacks
    job.args.handle_sigterm = False  # the process is the caller's
    job.inspect_data()
    folder = Path(str(job.args.output_dir)).absolute()
    if job.is_dry_run:
        return FinishedRun(folder, {})
    job.execute()
    return FinishedRun(folder, read_json(folder / RESULTS_FILE), job.model_args.trust_remote_code)


def train_pairs(
    train: Table = None,
    output_dir: PathName | None = None,
    validation: Table = None,
    test: Table = None,
    *,
    callbacks: "Sequence[TrainerCallback] | None" = None,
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
    from pairlab.tasks.pairs.job import PairJob

    flags["output_dir"] = output_dir
    parsed = _read_keywords(pairs, flags, train=train, validation=validation, test=test)
    return _execute(PairJob, parsed, callbacks)


def train_relatedness(
    train: Table = None,
    output_dir: PathName | None = None,
    validation: Table = None,
    test: Table = None,
    *,
    callbacks: "Sequence[TrainerCallback] | None" = None,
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
    from pairlab.tasks.relatedness.job import RelatednessJob

    flags["output_dir"] = output_dir
    parsed = _read_keywords(relatedness, flags, train=train, validation=validation, test=test)
    return _execute(RelatednessJob, parsed, callbacks)


def train_classifier(
    train: Table = None,
    output_dir: PathName | None = None,
    validation: Table = None,
    test: Table = None,
    *,
    callbacks: "Sequence[TrainerCallback] | None" = None,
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
    from pairlab.tasks.classification.job import ClassificationJob

    flags["output_dir"] = output_dir
    parsed = _read_keywords(classification, flags, train=train, validation=validation, test=test)
    return _execute(ClassificationJob, parsed, callbacks)


def pretrain(
    train: Table = None,
    output_dir: PathName | None = None,
    validation: Table = None,
    *,
    callbacks: "Sequence[TrainerCallback] | None" = None,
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
    from pairlab.tasks.pretraining.job import PretrainingJob

    flags["output_dir"] = output_dir
    parsed = _read_keywords(pretraining, flags, train=train, validation=validation)
    return _execute(PretrainingJob, parsed, callbacks)


def label(table: Table, **flags: Any) -> "pd.DataFrame":
    """Label every row of a table from those that have a label, as `pairlab label` does.

        labelled = pairlab.label(reviews)
        print(labelled.attrs["summary"])
        labelled.nsmallest(20, "label_next")  # the rows to label next

    Args:
        table: Texts, some with labels: a path, a DataFrame, a `datasets.Dataset` or a list of dicts.
        **flags: The command's flags, such as `label_column="topic"` or `output_dir="out/model"`.

    Returns:
        A new DataFrame with the table's rows and the command's columns. `attrs["summary"]` is what the command prints.
    """
    from pairlab.labelling.job import label_table

    source, args = parse_table_keywords([LabelArguments], table, flags)
    return label_table(table, source, args)


def mine(table: Table, return_pairs: bool = False, **flags: Any) -> Any:
    """Find the duplicates among the rows of a table, as `pairlab mine` does.

        groups = pairlab.mine(tickets, text_columns=["title", "body"])
        groups, pairs = pairlab.mine(tickets, top_k=5, return_pairs=True)

    Args:
        table: A path, a DataFrame, a `datasets.Dataset`, a list of dicts or a list of strings.
        return_pairs: Also return the content of the command's pairs file.
        **flags: The command's flags. `against_file` and `verdicts_file` also take tables in memory.

    Returns:
        A new DataFrame with the table's rows and their groups. `attrs["summary"]` is what the command prints.
    """
    from pairlab.duplicates.mining import mine_table

    source, args, settings = parse_table_keywords([MineArguments, DuplicateSettings], table, flags)
    return mine_table(table, source, args, settings, return_pairs)
