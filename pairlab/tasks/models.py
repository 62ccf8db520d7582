"""Build or restore a model on one pretrained encoder. Any row of a table of methods can use these."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from transformers import PreTrainedModel

from modeling import load_checkpoint
from modeling.backbones import load_tokenizer
from modeling.sentence_encoder import change_pooling, stored_pooling
from modeling.tokenization import set_case_folding, set_pair_sorting, set_prompt
from pairlab.errors import UsageError
from pairlab.tasks.arguments import BackboneArguments
from pairlab.tasks.methods import Method, ModelAndProcessor
from pairlab.training.tokens import input_length


def tokenizers_of(processor: Any) -> list[Any]:
    """List the tokenizers that a processor has."""
    found = [getattr(processor, name, None) for name in ("tokenizer", "bi_tokenizer", "second_tokenizer")]
    return [tokenizer for tokenizer in found if tokenizer is not None]


def fold_case(processor: Any, fold: bool | None) -> None:
    """Apply `--fold_case` to each tokenizer of a processor."""
    for tokenizer in tokenizers_of(processor):
        set_case_folding(tokenizer, fold)


def sort_pairs(processor: Any, symmetric: bool | None) -> None:
    """Apply `--symmetric` to each tokenizer of a processor."""
    for tokenizer in tokenizers_of(processor):
        set_pair_sorting(tokenizer, symmetric)


@contextmanager
def unsorted_pairs(processor: Any, symmetric: bool | None) -> Iterator[None]:
    """Within the block, keep each pair's order: a symmetric task is learnt in both orders, and then read in one."""
    sort_pairs(processor, False if symmetric else None)
    yield
    sort_pairs(processor, symmetric)


def build_on_encoder(
    method: Method, args: BackboneArguments, settings: Mapping[str, Any], *_: Any
) -> ModelAndProcessor:
    """Build the model of `method` on the encoder that `args` name. `settings` go to its config."""
    name = str(args.model_name_or_path)
    length = input_length(args.max_seq_length or method.max_length or 0, name, args.trust_remote_code)
    processor = method.model_class.processor_class(load_tokenizer(name, args.trust_remote_code), length)
    set_prompt(processor.tokenizer, args.prompt)
    fold_case(processor, args.fold_case)
    pooling = args.pooling or stored_pooling(name) or method.pooling
    return method.model_class.from_backbone(name, args.loading, pooling=pooling, **settings), processor


def _with_head_settings(model: PreTrainedModel, args: BackboneArguments) -> PreTrainedModel:
    """Give a trained model the dropouts that the flags name. Its head's width has to stay."""
    changes = {name: value for name, value in args.head_settings.items() if getattr(model.config, name) != value}
    if not changes:
        return model
    model.config.update(changes)
    changed = type(model)(model.config)
    try:
        changed.load_state_dict(model.state_dict())
    except RuntimeError as error:
        raise UsageError(
            f"--head_hidden_size cannot change the trained head of {args.model_name_or_path}. Leave it out."
        ) from error
    return changed


def restore_model(method: Method, args: BackboneArguments) -> ModelAndProcessor:
    """Load the trained model that `args` name, and apply their dropouts, pooling, prompt, case and length."""
    name = str(args.model_name_or_path)
    model, processor = load_checkpoint(name, args.trust_remote_code)
    model = _with_head_settings(model, args)
    if "pooling" in method.flags:
        change_pooling(model.config, args.pooling)
    set_prompt(getattr(processor, "bi_tokenizer", processor.tokenizer), args.prompt)
    processor.max_length = args.max_seq_length or processor.max_length
    if method.has_encoder:
        fold_case(processor, args.fold_case)
        processor.max_length = input_length(processor.max_length, name, args.trust_remote_code)
    return model, processor


def record_max_length(processor: Any) -> None:
    """Store the processor's length in its tokenizer, for users who load the tokenizer alone."""
    processor.tokenizer.model_max_length = processor.max_length
