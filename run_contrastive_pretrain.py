"""Pre-train an encoder on unlabelled text: instance-weighted contrast, SimCSE or TSDAE."""

import logging
from collections.abc import Sequence
from typing import Any

import numpy as np
from transformers import set_seed

from data_utils.arguments import SourceArguments
from data_utils.augmentation import RULES, preview
from data_utils.checks import check_data, show_check
from data_utils.corpus import load_corpus, main_language
from data_utils.loading import Data
from data_utils.pretraining import ContrastiveCollator, DenoisingCollator
from pairlab import cli
from pairlab.training import presets, steps
from pairlab.training.arguments import RunArguments
from pairlab.training.data_check import token_reader
from pairlab.training.errors import UsageError
from pairlab.training.guide import cosine_quantile, guide_vectors
from pairlab.training.parsing import parse_arguments
from pairlab.training.pretraining import (
    PretrainingArguments,
    WarnOfIdleContrast,
    build_pretraining_model,
    resolve_models,
)
from pairlab.training.run_folder import Run, open_run, parent_run
from pairlab.training.trainer import PairlabTrainer

logger = logging.getLogger("pairlab")


def default_settings(given: Any) -> dict[str, Any]:
    shared = {"learning_rate": 3e-5, "num_train_epochs": 3.0, "max_seq_length": 128, "load_best_model_at_end": False}
    settings: dict[str, Any]
    if given.objective == "tsdae":
        settings = {**shared, "per_device_train_batch_size": 8}
    else:  # batches of like length would not give each text a fair sample of negatives
        settings = {**shared, "per_device_train_batch_size": 64, "train_sampling_strategy": "random"}
    if given.preset == "cpu":
        settings |= presets.pretraining_settings(given)
    return settings


def load_guide(method: PretrainingArguments, data: Data, args: RunArguments) -> tuple[np.ndarray | None, float | None]:
    """The guide's vector for each row id, and the threshold of Eq. 3."""
    if not method.guide_model_name_or_path:
        return None, None
    texts = [row["texts"][0] for rows in data.splits.values() for row in rows]
    name, length = method.guide_model_name_or_path, method.max_seq_length or 128
    vectors = guide_vectors(name, texts, length, method.guide_cache_dir, method.trust_remote_code, args)
    if method.threshold_quantile is None:
        return vectors, method.threshold
    threshold = cosine_quantile(vectors[: len(data.splits["train"])], method.threshold_quantile)
    logger.info(f"--threshold_quantile {method.threshold_quantile} is a threshold of {threshold:.3f}.")
    return vectors, threshold


def pretrain(run: Run, method: PretrainingArguments, data: Data) -> None:
    args, train_rows = run.args, data.splits["train"]
    guide, threshold = load_guide(method, data, args)
    set_seed(args.seed)
    model, processor = build_pretraining_model(method, threshold)
    model, to_save = steps.prepare_model(model, args)
    if method.deletion_ratio is not None:
        collator: Any = DenoisingCollator(processor, method.deletion_ratio)
    else:
        collator = ContrastiveCollator(
            processor,
            corpus=train_rows,
            rules=method.rules,
            language=method.augmentation_language,
            hard_negatives=method.hard_negatives or 0,
            corpus_negatives=method.corpus_negatives or 0,
            guide=guide,
        )
    trainer = PairlabTrainer(
        model=model,
        args=args,
        train_dataset=train_rows,
        eval_dataset=data.splits.get("validation"),
        data_collator=collator,
        processing_class=processor,
        callbacks=[WarnOfIdleContrast()],
        lengths=steps.token_counts(processor, [{"texts": row["texts"][:1]} for row in train_rows]),
    )
    results = steps.train(trainer)
    steps.save_model(run, steps.plain_model(trainer, to_save), processor, trainer.state.log_history, with_encoder=True)
    run.finish(results | steps.logged_statistics(trainer, results["kept_step"]))
    steps.publish(run)


def main(argv: Sequence[str]) -> None:
    kinds = (presets.PresetArguments, PretrainingArguments, SourceArguments, RunArguments)
    preset, method, data_args, args = parse_arguments(kinds, argv, __doc__, default_settings)
    if unknown := [rule for rule in method.rules if rule not in RULES]:
        raise UsageError(f"--augmentations has no rule {unknown[0]!r}. Choose from {', '.join(RULES)}, or none.")
    if args.wanted_splits and ("train" not in args.wanted_splits or "test" in args.wanted_splits):
        raise UsageError("Pre-training always trains and never predicts. Leave out the --do_* flags.")
    if (args.metric_for_best_model or "loss").removeprefix("eval_") != "loss":
        raise UsageError("--metric_for_best_model can only be loss in pre-training.")
    if args.load_best_model_at_end or args.early_stopping_patience:
        args.metric_for_best_model, args.greater_is_better = "loss", False

    data = load_corpus(data_args, method.pairs or "dropout")
    if method.preview is not None:
        texts = [row["texts"][0] for row in data.splits["train"]]
        print(preview(texts, method.preview, args.seed, method.augmentation_language))
        return
    if preset.preset == "paper" and not method.model_name_or_path:
        presets.point_to_cpu_preset(args)
    method = resolve_models(method, main_language(data.splits["train"]), preset.preset)
    check = check_data(data.splits, data.label_names, token_reader(method, 128, apart=True))
    show_check(check, alone=args.check_data)
    if args.check_data:
        return

    task, parent = data.task.name if data.task else data_args.dataset_name, parent_run(method.model_name_or_path)
    with open_run(args, (preset, method, data_args), method.objective, task, data.describe(), parent, check) as run:
        if not run.finished:
            pretrain(run, method, data)
        run.print_results()


if __name__ == "__main__":
    cli.run(main)
