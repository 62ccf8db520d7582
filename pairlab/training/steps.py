"""The steps that every training script takes: prepare the model, train or resume, save."""

import copy
import logging
import sys
from collections.abc import Mapping, Sequence
from contextlib import redirect_stdout
from typing import Any

import numpy as np
from accelerate import DistributedType
from safetensors import SafetensorError
from transformers import PreTrainedModel
from transformers.trainer_utils import IntervalStrategy

from modeling.backbones import ENCODER_FOLDER, encoder_config, longest_input
from modeling.sentence_encoder import save_sentence_encoder
from modeling.unpadded import use_unpadded_layers
from pairlab.evaluation.records import LOG_FILE, write_json
from pairlab.evaluation.summary import STATISTICS
from pairlab.runtime import peak_memory
from pairlab.training.arguments import RunArguments
from pairlab.training.checkpoints import latest_checkpoint
from pairlab.training.errors import TrainingError, UsageError
from pairlab.training.lora import add_lora
from pairlab.training.run_folder import Run
from pairlab.training.trainer import PairlabTrainer

logger = logging.getLogger(__name__)

UNKNOWN_SHARE = 0.05  # of tokens; more is worth a warning


def input_length(wanted: int, name: str, trust_remote_code: bool) -> int:
    """`wanted`, or as many tokens as the encoder `name` takes."""
    limit = longest_input(encoder_config(name, trust_remote_code))
    if wanted > limit:
        logger.warning(f"{name} takes at most {limit} tokens, so texts are cut there and not at {wanted}.")
    return min(wanted, limit)


def token_counts(processor: Any, rows: Sequence[Mapping[str, Any]]) -> list[int]:
    """The tokens in each row's input. Warns when the model would not see much of the text."""
    counts: list[int] = []
    unknown, cut, tokenizer = 0, 0, processor.tokenizer
    for start in range(0, len(rows), 512):
        batch = processor(*zip(*(row["texts"] for row in rows[start : start + 512]), strict=True))
        mask = batch["attention_mask"]
        counts += mask.flatten(1).sum(1).tolist()
        cut += int((mask.sum(-1, keepdim=True) >= processor.max_length).flatten(1).any(1).sum())
        if tokenizer.unk_token_id is not None:
            unknown += int(((batch["input_ids"] == tokenizer.unk_token_id) & mask.bool()).sum())
    if unknown > UNKNOWN_SHARE * sum(counts):
        logger.warning(
            f"{unknown / sum(counts):.0%} of the tokens are unknown to this tokenizer. "
            "Choose a --model_name_or_path that knows the language."
        )
    if cut > 0.1 * len(rows):
        logger.warning(
            f"{cut / len(rows):.0%} of the rows are cut at {processor.max_length} tokens (--max_seq_length)."
        )
    return counts


def is_sharded(args: RunArguments) -> bool:
    sharded = (DistributedType.FSDP, DistributedType.DEEPSPEED)
    return bool(args.fsdp) or args.distributed_state.distributed_type in sharded


def prepare_model(model: PreTrainedModel, args: RunArguments) -> tuple[Any, Any]:
    """The model to train, and the one to save: the same object, unless training spreads its weights over processes."""
    if args.activation_checkpointing and not model.supports_gradient_checkpointing:
        raise UsageError(f"{type(model).__name__} has no activation checkpointing. Leave out that flag.")
    if is_sharded(args) and model.config.model_type == "pairlab-tsdae":
        raise UsageError("tsdae's decoder needs the encoder's layers whole. Use DDP in place of FSDP or DeepSpeed.")
    if is_sharded(args):
        # accelerate shards the word table itself, and fails if the module around it is sharded already.
        model._no_split_modules = {name for name in model._no_split_modules if not name.endswith("Embeddings")}
    if args.freeze_embeddings:
        for child in model.children():
            if isinstance(child, PreTrainedModel):
                child.get_input_embeddings().requires_grad_(False)
    if args.fast_path and args.device.type == "cpu" and not args.torch_compile:
        use_unpadded_layers(model)
    trained = add_lora(model, args) if args.use_peft else model
    return trained, copy.deepcopy(trained) if is_sharded(args) else trained


def train(trainer: PairlabTrainer) -> dict[str, Any]:
    """Train, going on from the latest whole checkpoint if there is one."""
    args = trainer.args
    if args.early_stopping_patience and args.eval_strategy == IntervalStrategy.NO:
        raise UsageError("--early_stopping_patience needs validation data, and an --eval_strategy other than no.")
    checkpoint = args.resume_from_checkpoint or latest_checkpoint(args.output_dir)
    if checkpoint:
        logger.info(f"Resuming from {checkpoint}")
    with redirect_stdout(sys.stderr), trainer.saver.listening():  # the Trainer logs to standard output
        output = trainer.train(resume_from_checkpoint=checkpoint and str(checkpoint))
    state = trainer.state
    losses = [entry["loss"] for entry in state.log_history if "loss" in entry]
    return {
        "train_loss": sum(losses) / len(losses) if losses else output.training_loss,
        "train_runtime": output.metrics["train_runtime"],  # of this launch only
        "train_peak_memory_gb": peak_memory(args.device) / 1e9,
        "train_steps": state.global_step,
        "kept_step": (args.load_best_model_at_end and state.best_global_step) or state.global_step,
    }


def logged_statistics(trainer: PairlabTrainer, kept_step: int) -> dict[str, float]:
    """The model's statistics: their means over training, and their values on validation at the step that is kept."""
    log, results = trainer.state.log_history, {}
    for name in STATISTICS:
        if entries := [entry for entry in log if name in entry]:
            spans = np.diff([0, *(entry["step"] for entry in entries)]).clip(min=1)
            results[f"train_{name}"] = float(np.average([entry[name] for entry in entries], weights=spans))
    for entry in (entry for entry in log if entry["step"] <= kept_step):
        results |= {f"eval_{name}": entry[f"eval_{name}"] for name in ("loss", *STATISTICS) if f"eval_{name}" in entry}
    return results


def plain_model(trainer: PairlabTrainer, model: Any) -> Any:
    """The second model of `prepare_model`, holding the trained weights, with LoRA merged in."""
    if is_sharded(trainer.args):
        weights = trainer.accelerator.get_state_dict(trainer.model_wrapped)
        if trainer.args.should_save:
            model.load_state_dict(weights)
    return model.merge_and_unload() if trainer.args.use_peft else model


def save_model(run: Run, model: Any, processor: Any, log: list[dict[str, Any]], with_encoder: bool = False) -> None:
    if not run.args.should_save:
        return
    try:
        model.save_pretrained(run.folder, save_original_format=False)
        processor.save_pretrained(run.folder)
        if with_encoder:
            save_sentence_encoder(model.encoder, processor, model.config.pooling, run.folder / ENCODER_FOLDER)
        write_json(run.folder / LOG_FILE, log)
    except (OSError, SafetensorError) as error:
        raise TrainingError(
            f"Cannot write the model to {run.folder}: {error}. Free some disk space, and run the same command again."
        ) from error


def publish(run: Run) -> None:
    """With --push_to_hub, upload the finished run, less the files that quote the data."""
    args = run.args
    if args.push_to_hub and args.should_save:
        from huggingface_hub import HfApi

        hub = HfApi(token=args.hub_token)
        repo = hub.create_repo(
            args.hub_model_id or run.folder.resolve().name, private=args.hub_private_repo, exist_ok=True
        )
        private = ["predictions_*", "*.tsv", "*.csv", "checkpoint-*", "stages/*", "control/*", "run_started.json", ".*"]
        hub.upload_folder(
            repo_id=repo.repo_id, folder_path=run.folder, revision=args.hub_revision, ignore_patterns=private
        )
