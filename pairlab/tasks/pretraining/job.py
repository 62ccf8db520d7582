"""Pre-train an encoder on unlabelled text."""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from transformers import set_seed

from data_utils.arguments import SourceArguments
from data_utils.augmentation import RULES, preview
from data_utils.corpus import load_corpus
from data_utils.languages import common_language
from data_utils.pretraining import ContrastiveCollator, DenoisingCollator
from modeling.backbones import load_tokenizer
from modeling.tokenization import lacks_capitals
from pairlab.errors import UsageError
from pairlab.parsing import Flags
from pairlab.runs.folder import Run
from pairlab.runs.identity import older_behaviour
from pairlab.tasks.job import DEFAULT_FOLDER, Job, run_arguments
from pairlab.tasks.models import ModelAndProcessor
from pairlab.tasks.pretraining import guide
from pairlab.tasks.pretraining.arguments import METHODS, PretrainingArguments
from pairlab.tasks.pretraining.callbacks import WarnOfIdleContrast
from pairlab.tasks.pretraining.models import build_pretraining_model, choose_encoders
from pairlab.tasks.reading import follow_data
from pairlab.tasks.self_check import check_saved_encoder
from pairlab.training import presets, steps, tokens
from pairlab.training.arguments import RunArguments


def _check_flags(model_args: PretrainingArguments, args: RunArguments) -> None:
    for rule in model_args.rules:
        if rule not in RULES:
            raise UsageError(f"--augmentations has no rule {rule!r}. Choose from {', '.join(RULES)}, or none.")
    if args.wanted_splits and ("train" not in args.wanted_splits or "test" in args.wanted_splits):
        raise UsageError("Pre-training always trains and never predicts. Leave out the --do_* flags.")
    if (args.metric_for_best_model or "loss").removeprefix("eval_") != "loss":
        raise UsageError("--metric_for_best_model can only be loss in pre-training.")


@dataclass(kw_only=True)
class PretrainingJob(Job):
    """The job of run_contrastive_pretrain.py.

    Attributes:
        guide_vectors: The guide's vector for each row id, once `embed_with_guide` has run.
        threshold: The guide's cosine from which a negative is masked.
    """

    model_args: PretrainingArguments
    preset: presets.PresetArguments = field(default_factory=presets.PresetArguments)
    guide_vectors: np.ndarray | None = None
    threshold: float | None = None

    @classmethod
    def load(cls, flags: Flags) -> Self:
        method = METHODS[flags.values.objective]
        flags.set_defaults({**method.defaults, **older_behaviour(flags.values.output_dir or DEFAULT_FOLDER)})
        preset = flags.build(presets.PresetArguments)
        if preset.preset == "cpu":
            flags.set_defaults(presets.pretraining_settings(flags.values))
        model_args = flags.build(PretrainingArguments)
        args = run_arguments(flags)
        _check_flags(model_args, args)
        if args.load_best_model_at_end or args.early_stopping_patience:
            args.metric_for_best_model = "loss"
            args.greater_is_better = False

        data_args = flags.build(SourceArguments)
        data = load_corpus(data_args, model_args.pairs or "dropout")
        if model_args.preview is None:  # a preview needs no model
            if preset.preset == "paper" and not model_args.model_name_or_path:
                presets.point_to_cpu_preset(args)
            language = common_language([row["texts"][0] for row in data.splits["train"]])
            model_args = choose_encoders(model_args, language, preset.preset)
        job = cls(method=method, model_args=model_args, args=args, data=data, data_args=data_args, preset=preset)
        if model_args.preview is None:
            follow_data(job)
        return job

    @property
    def is_dry_run(self) -> bool:
        return super().is_dry_run or self.model_args.preview is not None

    def flag_groups(self) -> tuple[Any, ...]:
        return self.preset, self.model_args, self.data_args

    def idle_flags(self) -> dict[str, str]:
        idle = super().idle_flags()
        if "nt" not in self.model_args.rules:
            idle["hard_negatives"] = "they come from the rule nt, which is not among --augmentations"
        if not self.model_args.rules:
            idle["augmentation_language"] = "this run rewrites no text by rule"
        name, trust = str(self.model_args.model_name_or_path), self.model_args.trust_remote_code
        if "fold_case" in (self.args.given_flags or ()) and not lacks_capitals(load_tokenizer(name, trust)):
            idle["fold_case"] = "pre-training lower-cases only for a vocabulary without capitals"
        return idle

    def inspect_data(self) -> None:
        """Check the data, or with `--preview` show examples of the augmentation."""
        if self.model_args.preview is None:
            super().inspect_data()
        else:
            texts = [row["texts"][0] for row in self.train_rows]
            print(preview(texts, self.model_args.preview, self.args.seed, self.model_args.augmentation_language))

    def embed_with_guide(self) -> None:
        """Embed the corpus with the frozen guide, if the objective has one."""
        self.guide_vectors, self.threshold = guide.load_guide(self.model_args, self.data, self.args)

    def build_model(self) -> ModelAndProcessor:
        """Build the objective's model and its processor."""
        set_seed(self.args.seed)
        return build_pretraining_model(self.model_args, self.threshold)

    def _collator(self, processor: Any) -> Any:
        flags = self.model_args
        if flags.deletion_ratio is not None:
            return DenoisingCollator(processor, flags.deletion_ratio)
        return ContrastiveCollator(
            processor,
            corpus=self.train_rows,
            rules=flags.rules,
            language=flags.augmentation_language,
            hard_negatives=flags.hard_negatives or 0,
            corpus_negatives=flags.corpus_negatives or 0,
            guide=self.guide_vectors,
        )

    def train(self, model: Any, processor: Any) -> steps.Trained:
        """Train on the corpus."""
        anchors = [{"texts": row["texts"][:1]} for row in self.train_rows]
        return self.run_trainer(
            model,
            processor,
            self.train_rows,
            eval_dataset=self.data.splits.get("validation"),
            data_collator=self._collator(processor),
            callbacks=[WarnOfIdleContrast()],
            lengths=tokens.token_counts(processor, anchors),
        )

    def evaluate(self, trained: steps.Trained) -> dict[str, Any]:
        """Return the results: the loss, and the statistics of the embeddings that were logged."""
        return trained.results | steps.logged_statistics(trained.trainer, trained.results["kept_step"])

    def save(self, run: Run, trained: steps.Trained, results: dict[str, Any]) -> None:
        """Write the model, its stock encoder and the results, check them, and mark the run as finished."""
        trainer = trained.trainer
        model = steps.plain_model(trainer, trained.model)
        steps.save_model(run, model, trainer.processing_class, trainer.state.log_history, with_encoder=True)
        check_saved_encoder(run, model, trainer.processing_class, [row["texts"][0] for row in self.train_rows])
        run.finish(results)

    def complete(self, run: Run) -> None:
        self.embed_with_guide()
        trained = self.train(*self.build_model())
        self.save(run, trained, self.evaluate(trained))
