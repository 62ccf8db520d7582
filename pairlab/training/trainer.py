"""The stock Trainer, with the corrections that exact and honest runs need."""

import copy
import logging
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from statistics import fmean
from typing import Any

import torch
from safetensors import SafetensorError
from torch.utils.data import DataLoader, Sampler, SequentialSampler
from transformers import IntervalStrategy, PrinterCallback, ProgressCallback, Trainer

from modeling.losses import supervised_loss
from pairlab.errors import TrainingError, UsageError, cannot_write
from pairlab.runs import checkpoints
from pairlab.runs.files import read_json, write_json
from pairlab.runs.machines import from_all, from_first, on_this_machine
from pairlab.training.arguments import RunArguments
from pairlab.training.callbacks import EstimateTime, ProgressBar, ProgressLines, SaveInTime, SeedEachStep, TrimHeap
from pairlab.training.sampling import EpochSampler, SeededRows
from pairlab.training.smart import MovingAverage, SmartArguments, smart_losses
from pairlab.training.tokens import token_counts
from pairlab.training.used_rows import UsedRows, word_tables

MOST_OVERFLOWS = 10
UNLOGGED_FILE = "unlogged.json"


def _rows_in(batch: dict[str, Any]) -> int:
    return len(next(iter(batch.values())))


def _is_not_of_best_checkpoint(record: logging.LogRecord) -> bool:
    return not record.getMessage().startswith("The best checkpoint")


class PairlabTrainer(Trainer):
    """A Trainer that takes lists of rows as data sets, and resumes exactly.

        trainer = PairlabTrainer(model=model, args=args, train_dataset=rows, data_collator=collator)

    The teacher's loss, the class-weighted loss and SMART's terms are computed here, as stock classifiers lack them.

    Args:
        model: The model, as `prepare_model` returns it.
        args: The `TrainingArguments`, with pairlab's flags.
        lengths: The training rows' token counts, to group batches by. Default: counted by `processing_class`.
        teacher_loss: Computes the loss of a batch that has `teacher` logits, from (logits, teacher, labels).
        class_weights: Weights for the cross-entropy, in label order.
        smart: The flags of SMART.
        **kwargs: As for `Trainer`.
    """

    def __init__(
        self,
        *,
        model: Any,
        args: RunArguments,
        lengths: Sequence[int] | None = None,
        teacher_loss: Callable[..., torch.Tensor] | None = None,
        class_weights: list[float] | None = None,
        smart: SmartArguments | None = None,
        **kwargs: Any,
    ) -> None:
        if not kwargs.get("eval_dataset") or args.eval_strategy == IntervalStrategy.NO:
            args.eval_strategy = IntervalStrategy.NO
            args.load_best_model_at_end = False
        self.whole_model = copy.deepcopy(model) if args.is_sharded else model  # the one to configure and to save
        super().__init__(model=model, args=args, **kwargs)
        if lengths is None and self.processing_class is not None:
            lengths = token_counts(self.processing_class, self.train_dataset or [])
        self.lengths = lengths
        self.smart = smart or SmartArguments()
        self.average: MovingAverage | None = None
        if self.smart.smart and self.smart.smart_proximal_weight and self.train_dataset:
            self.average = MovingAverage(self.model, self.smart.smart_momentum)
            self.add_callback(self.average)
        self.teacher_loss = teacher_loss
        self.class_weights = class_weights
        self.used_rows: UsedRows | None = None
        self.diverged_batches = 0  # in a row
        self.last_checkpoint: Path | None = None
        self.statistics: dict[str, list[float]] = defaultdict(list)
        self.unlogged: dict[str, Any] | None = None  # from the checkpoint that training resumes
        self.started = time.monotonic()
        self.stopped: float | None = None
        self.data_seed = self.args.seed if self.args.data_seed is None else self.args.data_seed
        if self.train_dataset:
            self.train_dataset: Any = SeededRows(self.train_dataset, self.data_seed)
        self.model_accepts_loss_kwargs = False  # stock classifiers take **kwargs, yet their loss is a plain mean
        for module in self.model.modules():
            if hasattr(module, "_weight_conversions"):  # BERT would save gamma and beta, which resuming skips
                module._weight_conversions = []
        for stock, readable in ((ProgressCallback, ProgressBar), (PrinterCallback, ProgressLines)):
            if self.pop_callback(stock):
                self.add_callback(readable())
        self.saver = SaveInTime(self.accelerator)
        self.add_callback(SeedEachStep())
        self.add_callback(self.saver)
        self.add_callback(EstimateTime())
        self.add_callback(TrimHeap())

    # Batches

    def _get_train_sampler(self, train_dataset: Any = None) -> Sampler[int]:
        strategy = self.args.train_sampling_strategy
        return EpochSampler(
            len(self.train_dataset),
            self.get_total_train_batch_size(self.args),
            seed=None if strategy == "sequential" else self.data_seed,
            epoch=lambda: int(self.state.epoch or 0),
            lengths=self.lengths if strategy == "group_by_length" else None,
        )

    def _get_eval_sampler(self, eval_dataset: Any) -> Sampler[int]:
        return SequentialSampler(eval_dataset)  # grouping by length would shuffle predictions too

    def _get_dataloader(self, *args: Any, is_training: bool = False, **kwargs: Any) -> DataLoader[Any]:
        with self._setting("dataloader_drop_last", self.args.dataloader_drop_last and is_training):
            return super()._get_dataloader(*args, is_training=is_training, **kwargs)

    @contextmanager
    def _setting(self, name: str, value: Any) -> Iterator[None]:
        """Change one of the arguments within the block."""
        previous = getattr(self.args, name)
        setattr(self.args, name, value)
        try:
            yield
        finally:
            setattr(self.args, name, previous)

    # Steps

    def get_batch_samples(self, *args: Any, **kwargs: Any) -> tuple[list[Any], None]:
        batches, _ = super().get_batch_samples(*args, **kwargs)
        self.mean_batch_rows = sum(map(_rows_in, batches)) / max(len(batches), 1)
        return batches, None

    def compute_loss(self, model: Any, inputs: Any, return_outputs: bool = False, **kwargs: Any) -> Any:
        """Compute the loss, weighted by the batch's size: an epoch's last batch must count less than full ones."""
        if self.teacher_loss and "teacher" in inputs:
            teacher = inputs.pop("teacher")
            labels = inputs.pop("labels")
            outputs = model(**inputs)
            loss = self.teacher_loss(outputs["logits"], teacher, labels)
        elif self.class_weights:
            labels = inputs.pop("labels")
            outputs = model(**inputs)
            loss = supervised_loss(outputs["logits"], labels, self.class_weights)
        else:
            loss, outputs = super().compute_loss(model, inputs, return_outputs=True)
        prefix = "eval_" if return_outputs else ""
        for name, value in outputs.get("statistics", {}).items():
            self.statistics[prefix + name].append(value.mean().item())
        if return_outputs:
            return loss, outputs
        if self.smart.smart:
            loss = sum(smart_losses(self.model, inputs, outputs["logits"], self.smart, self.average), start=loss)
        return loss * (_rows_in(inputs) / self.mean_batch_rows)

    def floating_point_ops(self, inputs: Any) -> int:
        """Skip the stock estimate, which counts all weights anew in every step, and counts padding as work."""
        return 0

    def log(self, logs: dict[str, float], *args: Any, **kwargs: Any) -> None:
        """Log, adding the means of the `statistics` that the model has returned since the last such entry."""
        for name in list(self.statistics):
            if name.startswith("eval_") == ("eval_loss" in logs):
                logs[name] = fmean(self.statistics.pop(name))
        super().log(logs, *args, **kwargs)

    def _unlogged_loss(self) -> float:
        """Sum the losses since the last log entry, as a mean over the processes. All must call this."""
        return float(self.accelerator.reduce(self._tr_loss.detach().clone(), "mean").item())

    def _describe_unlogged(self) -> dict[str, Any]:
        """Describe what the stock checkpoint loses: the sums for the next log entry, and the time so far."""
        return {
            "loss": self._unlogged_loss(),
            "since_step": self._globalstep_last_logged,
            "statistics": self.statistics,
            "seconds": self.training_seconds,
        }

    def _restore_unlogged(self) -> None:
        if self.unlogged:
            self._tr_loss += self.unlogged["loss"] or 0.0
            self._globalstep_last_logged = self.unlogged["since_step"]
            self.statistics.update(self.unlogged["statistics"])
            self.unlogged = None

    @property
    def training_seconds(self) -> float:
        """The time since training began, with that of earlier launches up to the checkpoint that it resumed."""
        return (self.stopped or time.monotonic()) - self.started

    @property
    def mean_loss(self) -> float:
        """The mean loss of the steps since the last log entry."""
        return self._unlogged_loss() / max(self.state.global_step - self._globalstep_last_logged, 1)

    def training_step(self, *args: Any, **kwargs: Any) -> torch.Tensor:
        try:
            loss = super().training_step(*args, **kwargs)
        except RuntimeError as error:
            if "without overflow" not in str(error) or not (self.args.fp16 or self.args.bf16):
                raise
            flag = "--fp16" if self.args.fp16 else "--bf16"
            raise UsageError(f"This architecture overflows in half precision. Leave out {flag}.") from error
        if torch.isfinite(loss):
            self.diverged_batches = 0
            return loss
        self.diverged_batches += 1
        # Under fp16 the gradient scaler skips a step that overflows, so one such loss does no harm.
        if self.args.fp16 and self.diverged_batches < MOST_OVERFLOWS:
            return loss
        remedy = "Lower --learning_rate"
        if self.args.fp16:
            remedy += ", or use --bf16 in place of --fp16"
        raise TrainingError(
            f"The loss is {loss.item()} at step {self.state.global_step + 1}, so training has diverged. "
            f"{remedy}, with a new --output_dir."
        )

    # The optimizer

    def train(self, resume_from_checkpoint: Any = None, *args: Any, **kwargs: Any) -> Any:
        if self.args.early_stopping_patience and self.args.eval_strategy == IntervalStrategy.NO:
            raise UsageError("--early_stopping_patience needs validation data, and an --eval_strategy other than no.")
        self.started, self.stopped = time.monotonic(), None
        if isinstance(resume_from_checkpoint, str) and Path(resume_from_checkpoint, UNLOGGED_FILE).is_file():
            self.unlogged = read_json(Path(resume_from_checkpoint, UNLOGGED_FILE))
            self.started -= self.unlogged.get("seconds", 0.0)  # older checkpoints lack it
        try:
            # The Trainer logs to standard output, which is for results.
            with redirect_stdout(sys.stderr), self.saver.listening(self.args.handle_sigterm):
                return super().train(resume_from_checkpoint, *args, **kwargs)
        finally:
            self.stopped = time.monotonic()
            if self.used_rows:
                self.used_rows.sparse(False)

    def create_optimizer(self, *args: Any, **kwargs: Any) -> torch.optim.Optimizer:
        optimizer = super().create_optimizer(*args, **kwargs)
        if not self.args.uses_fast_path or self.args.world_size > 1 or self.args.max_grad_norm <= 0:
            return optimizer
        tables = word_tables(self.model, optimizer)
        if tables:
            self.used_rows = UsedRows(optimizer, tables)
            self.used_rows.sparse(True)
        return optimizer

    def _clip_grad_norm(self, model: Any) -> Any:
        if self.used_rows:
            return self.used_rows.clip(self.args.max_grad_norm)
        return super()._clip_grad_norm(model)

    # The best model, and stopping early. Both follow from the saved state, so they survive a resume.

    def _determine_best_metric(self, metrics: dict[str, float], trial: Any) -> bool:
        improved = super()._determine_best_metric(metrics, trial)
        if improved:
            self.state.best_global_step = self.state.global_step
            self.control.should_save |= self.args.load_best_model_at_end
        self.control.should_training_stop |= self._out_of_patience()
        return improved

    def _out_of_patience(self) -> bool:
        if not self.args.early_stopping_patience:
            return False
        best_step = self.state.best_global_step or 0
        validated = {entry["step"] for entry in self.state.log_history if "eval_loss" in entry}
        return sum(step > best_step for step in validated) >= self.args.early_stopping_patience

    def _run_epoch(self, *args: Any, **kwargs: Any) -> None:
        self._restore_unlogged()
        if self.state.global_step >= self.state.max_steps or self._out_of_patience():  # resumed after the end
            self.control.should_training_stop = True
        else:
            super()._run_epoch(*args, **kwargs)

    def _init_training_state(self, *args: Any, **kwargs: Any) -> tuple[int, int]:
        if not self.args.should_save:  # the Trainer would say that it ignores a best checkpoint on another disk
            logging.getLogger("transformers.trainer").addFilter(_is_not_of_best_checkpoint)
        position = super()._init_training_state(*args, **kwargs)
        if self.state.best_global_step:  # the stored path is stale if the folder has moved
            best = checkpoints.checkpoint_path(self.args.output_dir, self.state.best_global_step)
            if best.is_dir():
                self.state.best_model_checkpoint = str(best)
        self.state.best_model_checkpoint = from_first(self.state.best_model_checkpoint, self.args)
        return position

    def _load_best_model(self) -> None:
        best = Path(self.state.best_model_checkpoint)
        self.state.best_model_checkpoint = str(on_this_machine(best, self.args, leave_out="optimizer.pt"))
        super()._load_best_model()

    # Checkpoints

    def init_hf_repo(self, *args: Any, **kwargs: Any) -> None:
        """Do nothing: the repository is made with the finished run's upload, which decides who may see it."""

    def _push_from_checkpoint(self, checkpoint_folder: str) -> None:
        """Do nothing: only a finished run is published."""

    def _save_checkpoint(self, model: Any, trial: Any) -> None:
        checkpoint = checkpoints.checkpoint_path(self.args.output_dir, self.state.global_step)
        saved_already = checkpoints.is_complete(checkpoint) and checkpoint == self.last_checkpoint
        if from_first(saved_already, self.args):
            return
        if self.state.best_global_step == self.state.global_step:
            self.state.best_model_checkpoint = str(checkpoint)
        try:
            with self._setting("save_total_limit", None):  # old ones go only once this one is complete
                super()._save_checkpoint(model, trial)
            unlogged = self._describe_unlogged()
            self.accelerator.wait_for_everyone()
            if self.args.should_save:
                write_json(checkpoint / UNLOGGED_FILE, unlogged)
                checkpoints.write_manifest(checkpoint)
        except (OSError, RuntimeError, SafetensorError) as error:
            raise cannot_write(checkpoint, error) from error
        if self.args.should_save and self.args.save_total_limit:
            checkpoints.remove_checkpoints(
                self.args.output_dir, self.args.save_total_limit, self.state.best_model_checkpoint
            )
        self.last_checkpoint = checkpoint
        self.accelerator.wait_for_everyone()

    def _save_rng_state(self, output_dir: str) -> None:
        """Let the first process write the state of each, since the others may be on another disk."""
        with tempfile.TemporaryDirectory() as scratch:
            super()._save_rng_state(scratch)
            (own,) = Path(scratch).iterdir()
            states = from_all((own.name, own.read_bytes()), self.args)
        if self.args.should_save:
            for name, state in states:
                Path(output_dir, name).write_bytes(state)

    def _save_optimizer_and_scheduler(self, output_dir: str) -> None:
        super()._save_optimizer_and_scheduler(output_dir)
        if self.average and self.args.should_save:
            self.average.save(output_dir)

    def _load_optimizer_and_scheduler(self, checkpoint: str | None) -> None:
        super()._load_optimizer_and_scheduler(checkpoint)
        if self.average and checkpoint:
            self.average.load(checkpoint, self.args.device)

    def _save(self, output_dir: str, state_dict: dict[str, Any] | None = None) -> None:
        super()._save(output_dir, state_dict)
        if self.args.should_save:  # a pickle, which would hold --hub_token
            Path(output_dir, "training_args.bin").unlink(missing_ok=True)
