"""The flags of run_classification.py's models, and building them."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from transformers import PreTrainedModel

from modeling import (
    CrnnConfig,
    CrnnForSequenceClassification,
    EncoderForSequenceClassification,
    LeadProcessor,
    LfcnForSequenceClassification,
    TextProcessor,
    load_checkpoint,
)
from modeling.backbones import encoder_config, load_config, load_tokenizer
from modeling.sentence_encoder import stored_pooling
from pairlab.training.arguments import BackboneArguments, flag
from pairlab.training.errors import UsageError
from pairlab.training.heads import Targets, fit_head
from pairlab.training.steps import input_length
from pairlab.training.vocabulary import build_tokenizer

Rows = Sequence[Mapping[str, Any]]

ENCODERS = {
    "en": "google-bert/bert-base-uncased",
    "zh": "google-bert/bert-base-chinese",
    "other": "FacebookAI/xlm-roberta-base",
}
METHODS = {"pairlab-encoder": "encoder", "pairlab-crnn": "crnn", "pairlab-lfcn": "lfcn"}
TEXT_LENGTH = 512


@dataclass
class TextModelArguments(BackboneArguments):
    model: Literal["encoder", "crnn", "lfcn"] | None = flag(None, "The method: encoder, or that of a given run folder.")
    aeda: bool = flag(False, "Insert random marks into half of the training texts, afresh in each epoch.")
    class_weights: list[str] | None = flag(None, "Weigh the loss: balanced, or CLASS=WEIGHT for some classes.")
    control: bool = flag(True, "After pre-training, also fine-tune the original encoder, and say which did better.")


def trained_method(name: str | None, trust_remote_code: bool) -> str | None:
    return METHODS.get(load_config(name, trust_remote_code).model_type) if name else None


def resolve_model(args: TextModelArguments, language: str, train: bool) -> TextModelArguments:
    """Fill in the method and the encoder, and check that the encoder exists before it is loaded."""
    name = args.model_name_or_path
    trained = trained_method(name, args.trust_remote_code)
    method: Any = args.model or trained or "encoder"
    if not train and trained != method:
        raise UsageError(
            f"Without training data, --model_name_or_path must be a trained {method} model. "
            "Name a run folder, or give --train_file."
        )
    if method == "crnn":
        if (name and trained != "crnn") or args.num_layers or args.pooling:
            raise UsageError(
                "crnn has no pretrained encoder. Leave out --model_name_or_path, --num_layers and --pooling."
            )
        return replace(args, model=method)
    name = name or ENCODERS[language]
    encoder_config(name, args.trust_remote_code)
    pooling: Any = args.pooling or (None if trained == method else stored_pooling(name) or "mean")
    return replace(args, model=method, model_name_or_path=name, pooling=pooling)


def class_weights(given: list[str] | None, names: list[str] | None, train: Rows) -> dict[str, float] | None:
    """The weight of each class, scaled so that the mean over training rows is 1."""
    if not given or not train:
        return None
    if names is None:
        raise UsageError(
            "--class_weights needs classes, and the labels are scores. Pass --problem_type classification."
        )
    counts = Counter(row["label"] for row in train)
    weights = {name: 1 / max(counts[name], 1) if given == ["balanced"] else 1.0 for name in names}
    for entry in given if given != ["balanced"] else ():
        name, _, number = entry.rpartition("=")
        try:
            weights[name] = float(number)
        except ValueError:
            weights[name] = math.nan
        if name not in names or not 0 < weights[name] < math.inf:
            raise UsageError(
                f"--class_weights takes balanced, or CLASS=WEIGHT with a weight above 0, not {entry!r}. "
                f"The classes are: {', '.join(names[:20])}."
            )
    mean = sum(weights[name] * count for name, count in counts.items()) / len(train)
    return {name: weight / mean for name, weight in weights.items()}


def build_text_model(
    args: TextModelArguments, targets: Targets, train: Rows, weights: Mapping[str, float] | None
) -> tuple[PreTrainedModel, Any]:
    """A new model, or a trained one of the same method fitted to `targets`."""
    name, trust = str(args.model_name_or_path), args.trust_remote_code
    if trained_method(args.model_name_or_path, trust) == args.model:
        if args.num_layers and args.num_layers < encoder_config(name, trust).num_hidden_layers:
            raise UsageError(f"The layers of the trained model {name} cannot be cut. Leave out --num_layers.")
        model, processor = load_checkpoint(name, trust)
        model = fit_head(model, targets, bool(train))
        if args.pooling:
            model.config.pooling = args.pooling
    elif args.model == "crnn":
        processor = TextProcessor(build_tokenizer(row["texts"][0] for row in train), TEXT_LENGTH)
        model = CrnnForSequenceClassification(CrnnConfig(vocab_size=len(processor.tokenizer), **targets.settings))
    else:
        lfcn = args.model == "lfcn"
        processor = (LeadProcessor if lfcn else TextProcessor)(load_tokenizer(name, trust), TEXT_LENGTH)
        kind = LfcnForSequenceClassification if lfcn else EncoderForSequenceClassification
        model = kind.from_backbone(name, args.loading, pooling=args.pooling, **targets.settings)
    length = args.max_seq_length or processor.max_length
    processor.max_length = length if args.model == "crnn" else input_length(length, name, trust)
    processor.tokenizer.model_max_length = processor.max_length
    model.config.class_weights = targets.in_label_order(weights)
    return model, processor
