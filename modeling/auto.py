"""Registration with transformers' Auto classes, and loading a checkpoint of any kind."""

from typing import Any

from transformers import AutoConfig, AutoModel, AutoModelForSequenceClassification, AutoProcessor, PreTrainedModel

from .architectures import UNLIMITED, longest_input
from .backbones import backbone_path, load_config, load_own_model, load_stock_classifier
from .base import PairlabConfig
from .classifier import Classifier
from .errors import CheckpointError
from .hub import hub_source, loadable
from .modeling_bi import BiEncoderForSequenceClassification
from .modeling_bigram import BigramModel
from .modeling_contrastive import SimCSEModel, WeightedContrastModel
from .modeling_crnn import CrnnForSequenceClassification
from .modeling_crobi import CrobiForSequenceClassification
from .modeling_encoder import EncoderForSequenceClassification
from .modeling_fewshot import FewShotForSequenceClassification
from .modeling_lexical import LexicalModel
from .modeling_lfcn import LfcnForSequenceClassification
from .modeling_metric_mlp import MetricMlpModel
from .modeling_ngd import NgdModel
from .modeling_regressor import RegressorModel
from .modeling_stack import StackModel
from .modeling_tsdae import TsdaeModel
from .processing_crobi import CrobiProcessor
from .processing_fewshot import FewShotProcessor
from .processing_lead import LeadProcessor
from .processing_terms import MetricProcessor, StackProcessor, TermProcessor, WordProcessor
from .processing_text import BiEncoderProcessor, TextProcessor
from .sentence_files import read_prompts, unsupported
from .stored_files import checkpoint_errors

DEFAULT_LENGTH = 512  # for a stock classifier that names no limit
PROCESSORS: dict[Any, Any] = {
    CrobiForSequenceClassification: CrobiProcessor,
    BiEncoderForSequenceClassification: BiEncoderProcessor,
    EncoderForSequenceClassification: TextProcessor,
    CrnnForSequenceClassification: TextProcessor,
    LfcnForSequenceClassification: LeadProcessor,
    FewShotForSequenceClassification: FewShotProcessor,
    SimCSEModel: TextProcessor,
    WeightedContrastModel: TextProcessor,
    TsdaeModel: TextProcessor,
    LexicalModel: TermProcessor,
    NgdModel: WordProcessor,
    BigramModel: WordProcessor,
    MetricMlpModel: MetricProcessor,
    RegressorModel: TextProcessor,
    StackModel: StackProcessor,
}


def register() -> None:
    """Make the Auto classes load our checkpoints, and `save_pretrained` copy our code into them."""
    for model, processor in PROCESSORS.items():
        config = model.config_class
        AutoConfig.register(config.model_type, config, exist_ok=True)
        AutoModel.register(config, model, exist_ok=True)
        AutoProcessor.register(config, processor, exist_ok=True)
        config.register_for_auto_class()
        processor.register_for_auto_class()
        if issubclass(model, Classifier):
            AutoModelForSequenceClassification.register(config, model, exist_ok=True)
            model.register_for_auto_class(AutoModelForSequenceClassification)
        else:
            model.register_for_auto_class(AutoModel)


def load_checkpoint(name: str, trust_remote_code: bool = False) -> tuple[PreTrainedModel, Any]:
    """Load a trained classifier or scorer, and its processor. No weight may be missing.

    Example:
        model, processor = load_checkpoint("out/pairs")
        logits = model(**processor(["A text."], ["Another text."])).logits

    Args:
        name: A run folder, or the folder or Hub name of a stock sequence classifier.
        trust_remote_code: Run the code that comes with the model's backbone.
    """
    config = load_config(name, trust_remote_code)
    if backbone_path(name) != name:
        raise CheckpointError(f"{name} holds a pre-trained encoder, which gives no labels. Fine-tune it first.")
    if isinstance(config, PairlabConfig):
        with checkpoint_errors(name, "model"):
            model = load_own_model(name, config)
            options = {"trust_remote_code": trust_remote_code, **hub_source(name)}
            return model, PROCESSORS[type(model)].from_pretrained(loadable(name), **options)
    _, default_prompt = read_prompts(name)
    if default_prompt:
        raise unsupported(name, "a prompt for pairs")
    model, tokenizer = load_stock_classifier(name, trust_remote_code)
    length = min(tokenizer.model_max_length, longest_input(config))
    if length == UNLIMITED:
        length = DEFAULT_LENGTH
    return model, TextProcessor(tokenizer, length)
