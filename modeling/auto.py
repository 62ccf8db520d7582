"""Loading a checkpoint of any kind."""

from transformers import PreTrainedModel

from .architectures import UNLIMITED, longest_input
from .backbones import backbone_path, load_config, load_own_model, load_stock_classifier
from .base import is_pairlab_config
from .errors import CheckpointError
from .hub import hub_source, loadable
from .processing_text import PairlabProcessor, TextProcessor
from .sentence_files import read_prompts, unsupported
from .stored_files import checkpoint_errors

DEFAULT_LENGTH = 512  # for a stock classifier that names no limit


def load_checkpoint(name: str, trust_remote_code: bool = False) -> tuple[PreTrainedModel, PairlabProcessor]:
    """Load a trained classifier or scorer, and its processor. No weight may be missing.

    Example:
        model, processor = load_checkpoint("out/pairs")
        logits = model(**processor(["A text."], ["Another text."])).logits

    Args:
        name: A run folder, or the folder or Hub name of a stock sequence classifier.
        trust_remote_code: Run the code in the folder, where its backbone or its model class is not installed.
    """
    config = load_config(name, trust_remote_code)
    if backbone_path(name) != name or (is_pairlab_config(config) and not config.has_head):
        raise CheckpointError(f"{name} holds a pre-trained encoder, which gives no labels. Fine-tune it first.")
    if is_pairlab_config(config):
        with checkpoint_errors(name, "model"):
            model = load_own_model(name, config, trust_remote_code)
            options = {"trust_remote_code": trust_remote_code, **hub_source(name)}
            return model, model.processor_class.from_pretrained(loadable(name), **options)
    _, default_prompt = read_prompts(name)
    if default_prompt:
        raise unsupported(name, "a prompt for pairs")
    model, tokenizer = load_stock_classifier(name, trust_remote_code)
    length = min(tokenizer.model_max_length, longest_input(config))
    if length == UNLIMITED:
        length = DEFAULT_LENGTH
    return model, TextProcessor(tokenizer, length)
