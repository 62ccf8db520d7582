"""The flags of run_glue_pairs.py's models, and building them."""

from dataclasses import dataclass, replace
from typing import Any, Literal

from transformers import AutoModelForSequenceClassification, PreTrainedModel

from modeling import (
    BiEncoderForSequenceClassification,
    BiEncoderProcessor,
    CrobiForSequenceClassification,
    CrobiProcessor,
    TextProcessor,
    load_checkpoint,
)
from modeling.backbones import load_config, load_stock, load_tokenizer, longest_input
from modeling.sentence_encoder import stored_pooling
from pairlab.training.arguments import BackboneArguments, flag
from pairlab.training.errors import UsageError
from pairlab.training.heads import Targets, fit_head, has_classes
from pairlab.training.probing import Probe, refit_output_layer, start_crobi_head
from pairlab.training.run_folder import parent_run
from pairlab.training.steps import input_length

CROSS_ENCODER = "FacebookAI/roberta-large"
BI_ENCODER = "google-bert/bert-base-uncased"
PAIR_LENGTH, SENTENCE_LENGTH = 128, 35


@dataclass
class PairModelArguments(BackboneArguments):
    model: Literal["crobi", "cross", "bi"] | None = flag(None, "The method: crobi, or that of a given run folder.")
    bi_model_name_or_path: str | None = flag(None, f"crobi's bi-encoder ({BI_ENCODER}).")
    bi_max_seq_length: int | None = flag(None, f"The most tokens in one sentence of a bi-encoder ({SENTENCE_LENGTH}).")
    reuse_head: bool = flag(False, "Start the output layer from what the model's trained head knows, such as NLI.")
    class_weights: list[str] | None = flag(None, "Weigh the loss: balanced, or CLASS=WEIGHT for some classes.")


def trained_method(name: str, trust_remote_code: bool) -> str | None:
    """Which method's trained model `name` holds; None for a plain encoder."""
    config = load_config(name, trust_remote_code)
    stock = any(kind.endswith("ForSequenceClassification") for kind in config.architectures or ())
    return {"crobi": "crobi", "pairlab-bi": "bi"}.get(config.model_type, "cross" if stock else None)


def resolve_models(
    args: PairModelArguments, train: bool, encoders: tuple[str, str] = (CROSS_ENCODER, BI_ENCODER)
) -> PairModelArguments:
    """Fill in the defaults that depend on the method, and check that the models exist before any is loaded.

    `encoders` are the cross-encoder and the bi-encoder to take where the flags name none.
    """
    default_cross, default_bi = encoders
    name, bi_name, trust = args.model_name_or_path, args.bi_model_name_or_path, args.trust_remote_code
    trained = trained_method(name, trust) if name else None
    own_run = trained in ("crobi", "bi") or (not bi_name and (parent_run(name) or not train))
    method: Any = args.model or (trained if trained and own_run else "crobi")
    if not train and trained != method:
        raise UsageError(
            f"Without training data, --model_name_or_path must be a trained {method} model. "
            "Name a run folder, or give --train_file."
        )
    if method == "bi" and not name:
        name, bi_name = bi_name or default_bi, None
    if bi_name and (method != "crobi" or trained == "crobi"):
        raise UsageError("--bi_model_name_or_path is for a new crobi model only. Leave it out.")
    if method == "crobi" and trained != "crobi":
        bi_name = bi_name or default_bi
    args = replace(args, model=method, model_name_or_path=name or default_cross, bi_model_name_or_path=bi_name)
    for source in filter(None, (args.model_name_or_path, bi_name)):
        load_config(source, trust)
    return args


def _go_on_from(name: str, args: PairModelArguments) -> tuple[PreTrainedModel, Any]:
    model, processor = load_checkpoint(name, args.trust_remote_code)
    length = args.max_seq_length or (args.bi_max_seq_length if args.model == "bi" else None)
    if args.model == "cross" and not parent_run(name):
        length = length or PAIR_LENGTH
    processor.max_length = input_length(length or processor.max_length, name, args.trust_remote_code)
    if args.model == "crobi" and args.bi_max_seq_length:
        processor.bi_max_length = min(args.bi_max_seq_length, longest_input(model.config.bi_encoder_config))
    if args.pooling and args.model != "cross":
        model.config.pooling = args.pooling
    return model, processor


def _new_model(name: str, args: PairModelArguments, targets: Targets) -> tuple[PreTrainedModel, Any]:
    trust, pooled = args.trust_remote_code, args.bi_model_name_or_path or name
    settings = {**targets.settings, "pooling": args.pooling or stored_pooling(pooled) or "mean"}
    tokenizer = load_tokenizer(name, trust)
    if args.model == "bi":
        length = input_length(args.bi_max_seq_length or args.max_seq_length or SENTENCE_LENGTH, name, trust)
        model = BiEncoderForSequenceClassification.from_backbone(name, args.loading, **settings)
        return model, BiEncoderProcessor(tokenizer, length)
    length = input_length(args.max_seq_length or PAIR_LENGTH, name, trust)
    if args.model == "cross":
        settings = {**targets.settings, "pad_token_id": tokenizer.pad_token_id}
        stock, _ = load_stock(AutoModelForSequenceClassification, name, **args.loading, **settings)
        return stock, TextProcessor(tokenizer, length)
    bi_name = str(args.bi_model_name_or_path)
    bi_length = input_length(args.bi_max_seq_length or SENTENCE_LENGTH, bi_name, trust)
    processor = CrobiProcessor(tokenizer, load_tokenizer(bi_name, trust), length, bi_length)
    return CrobiForSequenceClassification.from_backbones(name, bi_name, args.loading, **settings), processor


def build_pair_model(
    args: PairModelArguments,
    targets: Targets,
    train: bool,
    reset_output: bool = False,
    probe: Probe | None = None,
) -> tuple[PreTrainedModel, Any]:
    """A new model on pretrained encoders, or a trained one of the same method fitted to `targets`.

    With a `probe`, a new output layer is fitted to what the starting model knows, and is not random.
    """
    name = str(args.model_name_or_path)
    if trained_method(name, args.trust_remote_code) == args.model:
        model, processor = _go_on_from(name, args)
        if args.num_layers and args.num_layers < getattr(model.config, "num_hidden_layers", 0):
            raise UsageError(f"The layers of the trained model {name} cannot be cut. Leave out --num_layers.")
        if probe and (reset_output or not has_classes(model, targets)):
            model = refit_output_layer(model, processor, probe)
        else:
            model = fit_head(model, targets, train, reset_output)
    else:
        model, processor = _new_model(name, args, targets)
        if probe and args.model == "crobi":
            has_head = trained_method(name, args.trust_remote_code) == "cross" and not args.num_layers
            classifier = load_checkpoint(name, args.trust_remote_code)[0] if has_head else None
            start_crobi_head(model, processor, classifier, probe)
    processor.tokenizer.model_max_length = processor.max_length  # for users who load the tokenizer alone
    return model, processor
