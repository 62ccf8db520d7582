"""The steps that every training script takes around its Trainer: prepare the model, resume, save."""

import logging
import shutil
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
from safetensors import SafetensorError
from transformers import PreTrainedModel

from modeling.backbones import ENCODER_FOLDER
from modeling.sentence_encoder import save_sentence_encoder
from modeling.unpadded import use_unpadded_layers
from pairlab.errors import UsageError, cannot_write
from pairlab.runs.checkpoints import latest_checkpoint
from pairlab.runs.checksums import changed_files, files_in, write_checksums
from pairlab.runs.files import LOG_FILE, write_json
from pairlab.runs.folder import Run
from pairlab.runs.machines import from_first, on_this_machine
from pairlab.runs.summary import STATISTICS
from pairlab.runtime import has_amx, peak_memory
from pairlab.training.amx import use_amx_layers
from pairlab.training.arguments import RunArguments
from pairlab.training.lora import add_lora
from pairlab.training.trainer import PairlabTrainer

logger = logging.getLogger(__name__)

STAGING_FOLDER = ".saving"


def prepare_model(model: PreTrainedModel, args: RunArguments) -> Any:
    """Apply freezing, the fast path and LoRA, and return the model to train."""
    if args.activation_checkpointing and not model.supports_gradient_checkpointing:
        raise UsageError(f"{type(model).__name__} has no activation checkpointing. Leave out that flag.")
    if args.is_sharded:
        if not getattr(model, "can_be_sharded", True):
            raise UsageError("tsdae's decoder needs the encoder's layers whole. Use DDP in place of FSDP or DeepSpeed.")
        # accelerate shards the word table itself, and fails if the module around it is sharded already.
        model._no_split_modules = {name for name in model._no_split_modules if not name.endswith("Embeddings")}
    if args.freeze_embeddings:
        for child in model.children():
            if isinstance(child, PreTrainedModel):
                child.get_input_embeddings().requires_grad_(False)
    if args.uses_fast_path:
        use_unpadded_layers(model)
        if args.bf16 and has_amx():
            use_amx_layers(model)
    return add_lora(model, args) if args.use_peft else model


def checkpoint_to_resume(args: RunArguments) -> str | None:
    """Return the checkpoint that the flags name, or else the run's latest complete one, if there is one."""
    if args.resume_from_checkpoint and (changed := changed_files(Path(args.resume_from_checkpoint))):
        raise UsageError(f"{changed[0]} in {args.resume_from_checkpoint} is damaged. Name another checkpoint.")
    checkpoint = args.resume_from_checkpoint
    if not checkpoint:
        latest = from_first(latest_checkpoint(str(args.output_dir)) if args.should_save else None, args)
        if not latest:
            return None
        checkpoint = Path(str(args.output_dir), latest.name)
    logger.info(f"Resuming from {checkpoint}")
    return str(on_this_machine(Path(checkpoint), args))


def training_results(trainer: PairlabTrainer) -> dict[str, Any]:
    """Return the `train_*` results of a Trainer that has trained, or none if it had no rows."""
    if not trainer.train_dataset:
        return {}
    args = trainer.args
    state = trainer.state
    losses = [entry["loss"] for entry in state.log_history if "loss" in entry]
    kept_step = state.global_step
    if args.load_best_model_at_end and state.best_global_step:
        kept_step = state.best_global_step
    return {
        "train_loss": fmean(losses or [trainer.mean_loss]),
        "train_runtime": trainer.training_seconds,
        "train_peak_memory_gb": peak_memory(args.device) / 1e9,
        "train_steps": state.global_step,
        "kept_step": kept_step,
    }


def logged_statistics(trainer: PairlabTrainer, kept_step: int) -> dict[str, float]:
    """Return the means of the model's statistics over training, and their validation values at `kept_step`."""
    log = trainer.state.log_history
    results = {}
    for name in STATISTICS:
        entries = [entry for entry in log if name in entry]
        if entries:
            steps_covered = np.diff([entry["step"] for entry in entries], prepend=0).clip(min=1)
            results[f"train_{name}"] = float(np.average([entry[name] for entry in entries], weights=steps_covered))
    for entry in log:
        for name in ("loss", *STATISTICS):
            if entry["step"] <= kept_step and f"eval_{name}" in entry:
                results[f"eval_{name}"] = entry[f"eval_{name}"]
    return results


def plain_model(trainer: PairlabTrainer) -> Any:
    """Return the trained model in one piece, with LoRA merged into it."""
    model = trainer.whole_model
    if trainer.args.is_sharded:
        weights = trainer.accelerator.get_state_dict(trainer.model_wrapped)
        if trainer.args.should_save:
            model.load_state_dict(weights)
    if trainer.args.use_peft:
        return model.merge_and_unload()
    return model


def _move_files(source: Path, target: Path) -> list[str]:
    """Move all files of a saved model into `target`, and return their names."""
    names = files_in(source)
    usual_mode = (source / "config.json").stat().st_mode  # safetensors makes its files private
    for name in names:
        (target / name).parent.mkdir(parents=True, exist_ok=True)
        (source / name).chmod(usual_mode)
        (source / name).replace(target / name)
    shutil.rmtree(source)
    return names


def save_model(run: Run, model: Any, processor: Any, log: list[dict[str, Any]], with_encoder: bool = False) -> None:
    """Write the model, its processor and the training log, and `with_encoder` also the stock encoder."""
    if not run.args.should_save:
        return
    # Saving apart shows exactly which files are the model's, whatever else the run folder holds.
    staging = run.folder / STAGING_FOLDER
    try:
        shutil.rmtree(staging, ignore_errors=True)
        model.save_pretrained(staging, save_original_format=False)
        processor.save_pretrained(staging)
        if with_encoder:
            save_sentence_encoder(model.encoder, processor, model.config.pooling, staging / ENCODER_FOLDER)
        write_checksums(run.folder, _move_files(staging, run.folder))
        write_json(run.folder / LOG_FILE, log)
    except (OSError, SafetensorError) as error:
        raise cannot_write(f"the model to {run.folder}", error) from error
